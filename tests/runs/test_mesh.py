import re

import jax
import pytest

from jaxzero.api.config import read_source, shipped_configs
from jaxzero.api.methods import make_learner, with_extras
from jaxzero.api.parts import Named
from jaxzero.api.sizing import new_config
from jaxzero.runs import mesh
from tests.support import tiny_learner

ALIKE = ("tictactoe", "gomoku", "go19", "othello", "checkers", "checkers_muzero_muon", "cube2")
ALIKE += ("connect4_muzero", "connect4_reference", "othello_ppo", "cube3_adi")


@pytest.mark.parametrize("devices", [1, 4])
def test_an_iteration_compiles_once_and_reuses_its_memory(devices):
    program = mesh.Program(tiny_learner(), jax.devices()[:devices], seed=0)
    state, _ = program.step(program.init(), 1, 0.0)
    with jax.no_tracing():
        for index in range(2, 6):
            before = state
            state, _ = program.step(state, index, index / 6)
    assert program.iteration._cache_size() == 1
    assert all(leaf.is_deleted() for leaf in jax.tree.leaves(before))


@pytest.mark.parametrize("name", shipped_configs())
def test_gpu_configs_lower_for_accelerators_with_no_host_traffic(name, request):
    if name in ALIKE and not request.config.getoption("thorough"):
        pytest.skip("Other configs have its game's code, its method and its network.")
    config = new_config(
        name, read_source(name, "gpu") | {"profile": "gpu", "network.precision": "bfloat16"}
    )
    learner = make_learner(config, Named().make_game(config), Named())
    program = mesh.Program(with_extras(config, learner), jax.devices(), seed=0)
    traced = program.iteration.trace(program.abstract_state(), *program.arguments(1, 0.0))
    text = traced.lower(lowering_platforms=("cuda", "tpu")).as_text()
    assert not any(word in text for word in ("callback", "infeed", "outfeed"))
    assert set(re.findall(r"stablehlo\.(all_\w+|collective_\w+|reduce_scatter)", text)) == {
        "all_reduce"
    }
    shared = re.findall(r'(?s)"stablehlo.all_reduce".*?\}\) : \(tensor<((?:\d+x)*)', text)
    assert_only_weights_and_numbers(
        program, [re.findall(r"\d+", shape) for shape in shared], config
    )


def assert_only_weights_and_numbers(program, shapes, config):
    """Gradients and statistics have the shapes of weights, and a metric is one number."""
    weights = program.learner.weights(program.abstract_state())
    allowed = {x.shape for x in jax.tree.leaves(weights)} | {()}
    allowed |= {(2, *shape) for shape in allowed if len(shape) == 1}  # A mean and a mean square.
    if config and config.method == "puzzle":
        allowed.add((config.selfplay.moves,))  # The mean value at each depth.
    if config and config.method == "muzero":  # How many samples count at each imagined move.
        allowed |= {(config.muzero.unroll,), (config.muzero.unroll + 1,)}
    assert shapes and {tuple(map(int, shape)) for shape in shapes} <= allowed


def test_the_compiler_adds_no_traffic_of_its_own():
    program = mesh.Program(tiny_learner(), jax.devices(), seed=0)
    lowered = program.iteration.lower(program.abstract_state(), *program.arguments(1, 0.0))
    kinds = "all-[a-z-]+|collective-[a-z-]+|reduce-scatter|send|recv"
    found = re.findall(rf"= (.*?) ({kinds})\(", lowered.compile().as_text())
    assert {kind for _, kind in found} == {"all-reduce"}
    shapes = [shape for outputs, _ in found for shape in re.findall(r"\[([\d,]*)\]", outputs)]
    assert_only_weights_and_numbers(program, [re.findall(r"\d+", shape) for shape in shapes], None)


def test_a_gpu_that_jax_cannot_use_is_pointed_out(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    monkeypatch.setattr(mesh.shutil, "which", lambda name: f"/usr/bin/{name}")
    assert 'pip install -e ".[cuda13]"' in mesh.unused_gpu_warning()
    monkeypatch.setattr(mesh.shutil, "which", lambda name: None)
    assert mesh.unused_gpu_warning() is None

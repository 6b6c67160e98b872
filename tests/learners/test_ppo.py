"""PPO: worked numbers, probe tasks on the device and in Gymnasium, and that it learns."""

import dataclasses
import json
import math
import runpy

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from PIL import Image

import jaxzero
from jaxzero import UsageError
from jaxzero.cli import main
from jaxzero.learners import Lesson
from jaxzero.learners.actor import Cut, Moves
from jaxzero.learners.batches import Batches
from jaxzero.learners.optimizer import OptimizerSettings
from jaxzero.learners.ppo import Step
from jaxzero.learners.replay import Replay, ReplaySettings
from jaxzero.networks import Prediction
from jaxzero.search import SearchResult
from tests.learners import probes
from tests.support import (
    QUIET,
    REPOSITORY,
    checkpoint,
    interrupt_at,
    on_one_device,
    rows_of,
    tiny_learner,
)

PROBING = QUIET | {"ppo.discount": 0.8, "selfplay.longest": 3, "selfplay.moves": 8}
KL_PENALTY = f"{REPOSITORY / 'examples' / 'kl_penalty.py'}:KLPenalty"


def moves_of(values, rewards, discounts, cut_values=None):
    def column(numbers):
        return jnp.array(numbers, jnp.float32)[:, None]

    found = SearchResult(None, column(values), *[None] * 5)
    cut = cut_values and Cut(None, column(cut_values), None)
    return Moves(None, None, found, None, None, column(rewards), column(discounts), None, None, cut)


def advantages(moves, last, discount, lookahead):
    ppo = tiny_learner(method="ppo", ppo__discount=discount, targets__lookahead=lookahead)
    return (ppo.returns(moves, jnp.full(1, float(last))) - moves.search.value)[:, 0].tolist()


def test_gae_matches_worked_numbers():
    # The errors r + 0.9 V' - V are 1.4, -1.9 (an end), 1.3 and 0.6. Each passes back 0.45.
    moves = moves_of([0.5, 1, 0.5, 2], [1, -0.9, 0, -1], [1, 0, 1, 1])
    assert advantages(moves, 4, 0.9, 0.5) == pytest.approx([0.545, -1.9, 1.57, 0.6])


def test_gae_changes_sign_with_the_turn_but_not_on_a_double_move():
    # A moves twice, then B, then A wins.
    moves = moves_of([0.1, 0.2, 0.3, 0.4], [0, 0, 0, 1], [1, -1, -1, 0])
    assert advantages(moves, 9, 1, 1) == pytest.approx([0.9, 0.8, -1.3, 0.6])


def test_a_time_limit_is_valued_by_the_last_observation_and_not_the_next_start():
    moves = moves_of([0, 7], [0, 0], [0, 0], cut_values=[0.8, 0])
    assert advantages(moves, 9, 0.99, 0.95) == pytest.approx([0.792, -7])


def test_the_clipped_loss_matches_worked_numbers():
    ppo = tiny_learner(
        method="ppo", game__name="tictactoe", ppo__temperature=2, optimizer__value_weight=0.5
    )
    # At that temperature the two legal moves have chances of 3/4 and 1/4.
    logits = jnp.tile(jnp.array([2 * math.log(3), 0] + [50] * 7), (4, 1))
    actions, old = jnp.array([0, 0, 1, 1]), jnp.log(jnp.full(4, 0.5))
    steps = Step(None, actions, old, jnp.array([2.0, -2, 2, -2]), jnp.array([3.0, 1, 1, 1]))
    lesson = Lesson(steps, jnp.tile(jnp.arange(9) < 2, (4, 1)), jnp.float32(2))

    def loss(logits):
        return ppo.loss(Prediction(logits, jnp.ones(4), None), lesson)

    (total, metrics), slope = jax.jit(jax.value_and_grad(loss, has_aux=True))(logits)
    # The ratios are 1.5, 1.5, 0.5 and 0.5. Only those that moved the way of their gain are clipped.
    policy = -(1.2 * 2 - 1.5 * 2 + 0.5 * 2 - 0.8 * 2) / 4
    entropy = -0.75 * math.log(0.75) - 0.25 * math.log(0.25)
    assert metrics["policy_loss"] == pytest.approx(policy, abs=1e-6)
    assert total == pytest.approx(policy + 0.5 * 0.25 - 0.01 * entropy, abs=1e-6)
    assert (np.abs(slope[:, 0]) > 0.01).tolist() == [False, True, True, False]
    assert not slope[:, 2:].any()


def test_each_epoch_deals_every_move_once():
    replay = Replay.empty(jnp.int32(0), 4, 6).add(jnp.arange(24).reshape(6, 4))
    batches = Batches(jaxzero.make("cartpole"), ReplaySettings(), ())
    sizes = OptimizerSettings(epochs=3, batch=8)
    draws = on_one_device(lambda: batches.draw_epochs(replay, jax.random.key(0), sizes))
    epochs = replay.read(draws.slots, draws.times).reshape(3, 24).tolist()
    assert [sorted(epoch) for epoch in epochs] == 3 * [list(range(24))]
    assert len(set(map(tuple, epochs))) == 3


@pytest.fixture(scope="module", params=["device", "gymnasium"])
def probed(request, tmp_path_factory):
    """The chances of each action, and the value, that PPO learns for each room."""
    game = probes.Rooms() if request.param == "device" else "gym:Rooms-v0"
    out, before = tmp_path_factory.mktemp("probe"), probes.GymRooms.steps_taken
    counts = {}

    def count(row):
        counts[row["iteration"]] = probes.GymRooms.steps_taken

    jaxzero.train(game, out=out, iterations=150, overrides=PROBING, devices=2, on_metrics=count)
    if probes.GymRooms.steps_taken > before:
        assert counts[12] - counts[2] == 10 * 32 * 8  # No frame went on a reset.
    logits, values = jaxzero.load(out, game=game).predict(jnp.eye(8)[:7])
    return np.asarray(jax.nn.softmax(logits)), np.asarray(values)


def test_probe_value(probed):
    assert probed[1][0] == pytest.approx(1, abs=0.05)


def test_probe_discount(probed):
    assert probed[1][1] == pytest.approx(0.8, abs=0.05)


def test_probe_policy(probed):
    assert min(probed[0][2, 0], probed[0][3, 1]) > 0.95


def test_probe_mask(probed):
    assert probed[1][4] == pytest.approx(-1, abs=0.05)


def test_probe_time_limit(probed):
    # Had they been ends, no value could pass 2.44.
    assert probed[1][5:] == pytest.approx([5, 5], abs=0.2)


@pytest.fixture(scope="module")
def balanced(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "cartpole"
    return out, jaxzero.train("cartpole", out=out, iterations=30, devices=1)


def test_cartpole_is_learned_and_its_return_plotted(balanced):
    out, row = balanced
    assert rows_of(out)[0]["episode_return"] < 30 and row["mean_return"] >= 475
    assert "<h2>Return</h2>" in (out / "report.html").read_text()
    with pytest.raises(UsageError, match="cannot use 8 simulations"):
        jaxzero.evaluate(out, simulations=8)


def test_eval_gives_an_interval_and_a_gif(balanced, tmp_path, capsys):
    gif = tmp_path / "episode.gif"
    main(["eval", f"{balanced[0]}@1", "--gif", str(gif), "--json"])
    found = json.loads(capsys.readouterr().out)
    assert 8 < found["return_low"] < found["mean_return"] < found["return_high"] < 475
    with Image.open(gif) as film:
        assert film.n_frames >= 8
    with pytest.raises(UsageError, match="already exists"):
        jaxzero.evaluate(balanced[0], gif=gif)


def test_the_export_takes_raw_observations_and_gives_real_values(balanced, tmp_path):
    jaxzero.export(balanced[0], tmp_path / "export")
    agent, seen = jaxzero.load(balanced[0]), np.float32([[0, 0, 0, 0], [2, 1, 0.2, 99]])
    chex.assert_trees_all_equal(jaxzero.load(tmp_path / "export").weights, agent.weights)
    with torch.no_grad():
        outputs = runpy.run_path(tmp_path / "export" / "model.py")["load"]()(torch.tensor(seen))
    chex.assert_trees_all_close([x.numpy() for x in outputs], [*agent.predict(seen)], atol=1e-4)
    assert 50 < outputs[1][0] < 110  # Balancing for ever is worth 100.


def test_a_loss_of_ones_own_learns_and_must_be_named_to_resume(tmp_path):
    overrides = QUIET | {"learner": KL_PENALTY}
    row = jaxzero.train("cartpole", out=tmp_path, iterations=30, overrides=overrides, devices=1)
    assert row["mean_return"] > 300 and "penalty_loss" in row and "clipped_share" not in row
    assert jaxzero.load(tmp_path).game == jaxzero.make("cartpole")
    with pytest.raises(UsageError, match="Add learner="):
        jaxzero.train(out=tmp_path, iterations=31)


@dataclasses.dataclass(frozen=True)
class Counter:
    """A whole learner, written against the contract alone. It learns nothing."""

    method: jaxzero.Learner

    def init(self, key, weights=None):
        return {"weights": self.method.weights(self.method.init(key)), "tally": jnp.zeros(4)}

    def split(self):
        return {"weights": False, "tally": True}

    def collect(self, state, key, progress):
        return state | {"tally": state["tally"] + 1}, {}

    def update(self, state, key, progress):
        return state, {"loss": jax.lax.psum(state["tally"].sum(), jaxzero.learners.AXIS)}

    def weights(self, state):
        return state["weights"]

    def work(self):
        return {"frames": 4, "evaluations": 0, "updates": 1}


def test_anything_that_keeps_the_contract_trains_and_resumes(tmp_path):
    for iterations in (2, 3):
        row = jaxzero.train(
            "cartpole", out=tmp_path, iterations=iterations, learner=Counter, devices=2
        )
    assert (row["loss"], row["frames"]) == (12, 12)


def test_self_play_learns_and_resumes_exactly_on_two_devices(tmp_path):
    overrides = QUIET | {"method": "ppo", "selfplay.moves": 16, "optimizer.epochs": 2}
    common = {"iterations": 80, "overrides": overrides, "devices": 2}
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    row = jaxzero.train("tictactoe", out=whole, **common)
    jaxzero.train("tictactoe", out=parts, on_metrics=interrupt_at(30), **common)
    jaxzero.train("tictactoe", out=parts, **common)
    chex.assert_trees_all_equal(checkpoint(whole, 80), checkpoint(parts, 80))
    assert row["score_vs_random"] > 0.9 and row["mistake_rate"] < 0.1
    with pytest.raises(UsageError, match=r"selfplay\.moves"):
        jaxzero.train(out=whole, overrides={"selfplay.moves": 32})


@pytest.mark.parametrize(
    ("config", "overrides", "message"),
    [
        ("cartpole", {"method": "searchfree"}, "needs two players"),
        ("cartpole", {"method": "alphazero"}, "method=ppo"),
        ("cartpole", {"optimizer.batch": 99_999}, "one iteration alone"),
        ("cartpole", {"play.simulations": 8}, "only 0"),
        ("cartpole", {"learner": "ppo"}, "did you mean method"),
        ("cartpole", {"learner": "fractions:Fraction"}, "lacks init"),
        ("othello", {"learner": KL_PENALTY}, "add method=ppo"),
        ("othello", {"network.separate": True}, "for method=ppo"),
        ("othello_ppo", {"gate.enabled": True}, "gate.enabled=false"),
        ("othello_ppo", {"selfplay.longest": 9}, "two players"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(config, overrides, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        jaxzero.train(config, out=tmp_path / "run", overrides=overrides)
    assert not (tmp_path / "run").exists()

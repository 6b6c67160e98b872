"""Export folders and generations."""

import json
import shutil
import subprocess
import sys

import chex
import jax
import numpy as np
import pytest
from safetensors.numpy import load_file

import jaxzero
from jaxzero import UsageError
from jaxzero.storage import RunFolder
from tests.support import NIM, REPOSITORY, TINY, TINY_NET

WITHOUT_JAX = """
import sys
sys.modules.update(dict.fromkeys(["jax", "jaxlib", "flax", "jaxzero"]))  # Blocks them.
sys.path.insert(0, sys.argv[1])
import json, torch, model
network = model.load(sys.argv[1])
assert not network.training
print(json.dumps([x.tolist() for x in network(torch.tensor(json.load(sys.stdin)))]))
"""


@pytest.mark.parametrize("network", ["mlp", "resnet"])
def test_pytorch_alone_gives_the_outputs_of_jax(tmp_path, network):
    overrides = TINY | {"network": network, "network.blocks": 2, "optimizer.learning_rate": 0.05}
    jaxzero.train(out=tmp_path / "run", iterations=6, overrides=overrides, devices=1)
    jaxzero.export(tmp_path / "run", tmp_path / "export")
    agent = jaxzero.load(tmp_path / "run")
    boards = jax.vmap(agent.game.observe)(agent.game.parse_positions(["", "4453", "1122337"]))
    command = [sys.executable, "-I", "-B", "-c", WITHOUT_JAX, tmp_path / "export"]
    printed = subprocess.check_output(command, input=json.dumps(boards.tolist()), text=True)
    for from_torch, from_jax in zip(json.loads(printed), agent.predict(boards), strict=True):
        assert np.ptp(from_jax) > 0.005
        np.testing.assert_allclose(from_torch, from_jax, atol=5e-5)

    samples = load_file(tmp_path / "export" / "samples.safetensors")
    again = jaxzero.load(tmp_path / "export")
    chex.assert_trees_all_equal(again.weights, agent.weights)
    np.testing.assert_allclose(
        again.predict(samples["observations"])[1], samples["value"], atol=1e-6
    )


def test_own_code_is_exported_as_weights_and_imported_only_when_named(tmp_path):
    run, out = tmp_path / "run", tmp_path / "export"
    overrides = TINY | {"game.options.stones": 9, "network.options.hidden": 20}
    jaxzero.train(NIM, out=run, iterations=1, overrides=overrides, network=TINY_NET, devices=1)
    assert "no model.py" in jaxzero.export(run, out, game=NIM, network=TINY_NET)["note"]
    assert "no model.py" in json.loads((out / "config.json").read_text())["note"]
    assert not (out / "model.py").exists()
    assert load_file(out / "model.safetensors")["params/Dense_0/kernel"].shape == (10, 20)
    for folder in (run, out):
        with pytest.raises(UsageError, match="Add --game"):
            jaxzero.load(folder)
        with pytest.raises(UsageError, match="Add --network"):
            jaxzero.load(folder, game=NIM)
        assert jaxzero.load(folder, game=NIM, network=TINY_NET).game.stones == 9
    with pytest.raises(UsageError, match="Add --game"):
        jaxzero.train(out=run, iterations=2)


def test_an_export_overwrites_nothing(tiny_run, tmp_path):
    (tmp_path / "model.py").write_text("mine")
    with pytest.raises(UsageError, match="already holds"):
        jaxzero.export(tiny_run, tmp_path)
    assert (tmp_path / "model.py").read_text() == "mine"


def test_a_newer_format_is_refused_by_name(tiny_run, tmp_path):
    config = shutil.copytree(tiny_run, tmp_path / "run") / "config.toml"
    config.write_text(config.read_text().replace("format = 1", "format = 99"))
    with pytest.raises(UsageError, match="format 99"):
        jaxzero.load(tmp_path / "run")


def test_generations_stay_few_and_evenly_spaced(tmp_path):
    folder = RunFolder(tmp_path)
    with folder.locked():
        for iteration in [*range(10, 3000, 10), 3003]:
            folder.save_generation(iteration, {"params": {"w": np.zeros(1)}})
            folder.thin_generations(10)
    assert folder.generations() == [*range(160, 3000, 160), 3003]


def test_a_stored_run_and_export_of_format_1_open_whole(tmp_path):
    stored = shutil.copytree(REPOSITORY / "tests" / "storage" / "format_1", tmp_path / "stored")
    samples = load_file(stored / "export" / "samples.safetensors")
    for folder in ("run", "export"):
        logits, value = jaxzero.load(stored / folder).predict(samples["observations"])
        np.testing.assert_allclose(logits, samples["policy_logits"], atol=1e-4)
        np.testing.assert_allclose(value, samples["value"], atol=1e-4)
    assert jaxzero.train(out=stored / "run", iterations=3, devices=1)["frames"] == 3 * 16

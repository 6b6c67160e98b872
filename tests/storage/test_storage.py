"""Export folders and generations."""

import json
import runpy
import shutil
import subprocess
import sys

import chess
import chex
import jax
import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.numpy import load_file

import jaxzero
from jaxzero import UsageError
from jaxzero.api.parts import observation_of
from jaxzero.games import GAMES, NamedMoves
from jaxzero.storage import RunFolder
from tests.support import CORRIDOR, NIM, REPOSITORY, TINY, TINY_NET, stored_run

WITHOUT_JAX = """
import sys
sys.modules.update(dict.fromkeys(["jax", "jaxlib", "flax", "jaxzero"]))  # Blocks them.
sys.path.insert(0, sys.argv[1])
import json, torch, model
network = model.load(sys.argv[1])
assert not network.training
print(json.dumps([x.tolist() for x in network(torch.tensor(json.load(sys.stdin)))]))
"""


@pytest.mark.parametrize("network", ["mirrored", "resnet"])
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


@pytest.mark.parametrize(
    "settings",
    [
        {"game": "connect4_blocked", "network": "nested", "tactics": True},
        {"game": "connect4_blocked", "network": "columns", "tactics": True},
        {"game": "connect4", "network": "nested", "network.options.pooling": False},
        {"game": "connect4", "network": "columns"},
        {"game": "othello", "network": "nested", "network.ownership": True},
        {"game": "othello", "network": "resnet", "network.ownership": True},
        {"game": "othello", "network": "mlp", "network.ownership": True},
        {"game": "othello", "network": "mirrored", "network.ownership": True, "network.width": 18},
    ],
    ids=lambda settings: f"{settings['game']}-{settings['network']}",
)
def test_every_network_exports_with_its_training_heads(tmp_path, settings):
    run = stored_run(tmp_path / "run", **{"network.reply": True} | settings)
    jaxzero.export(run, out := tmp_path / "export")
    again = jaxzero.load(out)
    chex.assert_trees_all_equal(again.weights, jaxzero.load(run).weights)
    assert again.tactics == settings.get("tactics", False)

    model = runpy.run_path(out / "model.py")
    network, samples = model["load"](), model["load_file"](out / "samples.safetensors")
    boards, expected = samples["observations"], (samples["policy_logits"], samples["value"])
    assert min(np.ptp(x.numpy()) for x in expected) > 0.005
    with torch.no_grad():
        torch.testing.assert_close(network(boards), expected, atol=1e-4, rtol=0)
        if settings["game"] == "connect4_blocked":
            smallest = boards[..., 3].sum(dim=(1, 2)).argmin()
            rows, columns = (boards[smallest, ..., 3].any(dim=d).sum() for d in (1, 0))
            assert max(rows, columns) < 12
            unpadded = network(boards[smallest, None, -rows:, :columns])
            alone = expected[0][smallest, None, :columns], expected[1][smallest, None]
            torch.testing.assert_close(unpadded, alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("game", "network"),
    [("connect4", "resnet"), ("othello", "resnet"), ("checkers", "mlp"), (CORRIDOR, "mlp")],
)
def test_muzero_exports_its_three_networks(tmp_path, game, network):
    settings = {"game": game, "network": network, "model.representation_blocks": 1}
    run = stored_run(tmp_path / "run", method="muzero", **settings)
    jaxzero.export(run, out := tmp_path / "export", game=game)
    chex.assert_trees_all_equal(*(jaxzero.load(x, game=game).weights for x in (out, run)))

    model = runpy.run_path(out / "model.py")
    twin, samples = model["load"](), model["load_file"](out / "samples.safetensors")
    with torch.no_grad():
        logits, value = twin(samples["observations"])
        move = twin.recurrent(twin.initial(samples.pop("observations"))[0], samples.pop("actions"))
    found = {f"next_{name}": x for name, x in move._asdict().items()}
    found |= {"policy_logits": logits, "value": value}
    torch.testing.assert_close(found, samples, atol=1e-4, rtol=1e-4)


def test_onnx_runtime_gives_the_outputs_of_jax_at_any_batch(tmp_path):
    settings = {"game": "connect4_blocked", "network": "nested", "network.blocks": 1}
    jaxzero.export(stored_run(tmp_path / "run", **settings), tmp_path / "out", onnx=True)
    session = onnxruntime.InferenceSession(tmp_path / "out" / "model.onnx")
    samples = load_file(tmp_path / "out" / "samples.safetensors")
    for rows in ([3], np.arange(64) % 16):
        boards = {"observations": samples["observations"][rows].astype(np.float32)}
        for name in ("policy_logits", "value"):
            np.testing.assert_allclose(
                session.run([name], boards)[0], samples[name][rows], atol=1e-4
            )


def test_pytorch_trains_an_export_which_then_plays_and_starts_a_run(tmp_path, capsys, monkeypatch):
    settings = {"network": "mlp", "network.blocks": 1, "network.reply": True}
    jaxzero.export(stored_run(tmp_path / "run", **settings), out := tmp_path / "export")
    model = runpy.run_path(out / "model.py")
    network, boards = (
        model["load"]().train(),
        model["load_file"](out / "samples.safetensors")["observations"],
    )
    optimizer = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(30):
        optimizer.zero_grad()
        logits, value = network(boards)
        (value.sub(0.5).square().mean() - logits.log_softmax(1)[:, 6].mean()).backward()
        optimizer.step()
    model["save"](network)
    logits, value = jaxzero.load(out).predict(boards.numpy())
    assert (logits.argmax(axis=1) == 6).all() and abs(value.mean() - 0.5) < 0.2

    monkeypatch.setattr(sys, "argv", ["", str(out)])
    runpy.run_path(REPOSITORY / "examples" / "torch_player.py")
    printed = capsys.readouterr().out
    assert printed.startswith("PyTorch plays 7") and "PyTorch scores" in printed
    still = TINY | settings | {"optimizer.learning_rate": 1e-9, "optimizer.muon_rate": 1e-9}
    jaxzero.train(out=tmp_path / "new", iterations=1, overrides=still, init_from=out, devices=1)
    np.testing.assert_allclose(
        jaxzero.load(tmp_path / "new").predict(boards.numpy())[1], value, atol=1e-4
    )


def test_the_config_says_enough_to_play_chess_with_no_jaxzero(tmp_path):
    jaxzero.export(stored_run(tmp_path / "run", game="chess"), tmp_path / "out")
    config = json.loads((tmp_path / "out" / "config.json").read_text())
    game, fen = jaxzero.make("chess"), "r3k2r/8/8/8/8/8/1p6/R3K2R b KQkq - 0 1"
    state, names = game.parse_position(fen), config["moves"]["names"]
    board, seen = chess.Board(fen), np.asarray(jax.jit(game.observe)(state))
    actions = [
        names[f"Black moves a {'pawn' if move.uci()[:2] == 'b2' else 'piece'}"].index(move.uci())
        for move in board.legal_moves
    ]
    assert sorted(actions) == np.flatnonzero(jax.jit(game.legal_actions)(state)).tolist()
    plane = config["observation"]["last_axis"].index("the mover's pawns")
    assert np.argwhere(seen[..., plane]).tolist() == [[1, 1]]


@pytest.mark.parametrize("name", GAMES)
def test_each_game_s_legend_fits_it(name):
    game = jaxzero.make(name)
    shape = observation_of(game).shape[1:]
    assert (len(game.legend.axes), len(game.legend.entries)) == (len(shape), shape[-1])
    if isinstance(game, NamedMoves):
        assert len(game.legend.namings) * game.num_actions == len(game.move_names())


def test_own_code_is_exported_as_weights_and_imported_only_when_named(tmp_path):
    run, out = tmp_path / "run", tmp_path / "export"
    overrides = TINY | {"game.options.stones": 9, "network.options.hidden": 20}
    jaxzero.train(NIM, out=run, iterations=1, overrides=overrides, network=TINY_NET, devices=1)
    with pytest.raises(UsageError, match="Leave out --onnx"):
        jaxzero.export(run, out, onnx=True, game=NIM, network=TINY_NET)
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
    config = (
        shutil.copytree(REPOSITORY / "tests/storage/format_1/export", tmp_path / "out")
        / "config.json"
    )
    config.write_text(config.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(UsageError, match="format 2"):
        jaxzero.load(tmp_path / "out")


def test_generations_stay_few_and_evenly_spaced(tmp_path):
    folder = RunFolder(tmp_path)
    with folder.locked():
        for iteration in [*range(10, 3000, 10), 3003]:
            folder.save_generation(iteration, {"params": {"w": np.zeros(1)}})
            folder.thin_generations(10, iteration)
    assert folder.generations() == [*range(160, 3000, 160), 3003]


def test_a_stored_run_and_export_of_format_1_open_whole(tmp_path):
    stored = shutil.copytree(REPOSITORY / "tests" / "storage" / "format_1", tmp_path / "stored")
    samples = load_file(stored / "export" / "samples.safetensors")
    for folder in ("run", "export"):
        logits, value = jaxzero.load(stored / folder).predict(samples["observations"])
        np.testing.assert_allclose(logits, samples["policy_logits"], atol=1e-4)
        np.testing.assert_allclose(value, samples["value"], atol=1e-4)
    assert jaxzero.train(out=stored / "run", iterations=3, devices=1)["frames"] == 3 * 16

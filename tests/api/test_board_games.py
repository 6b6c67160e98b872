"""Whole runs on the larger games, and on the guide's."""

import re
import runpy

import jax
import numpy as np
import pytest
import torch

import jaxzero
from jaxzero.api.config import read_source
from jaxzero.api.sizing import new_config
from tests.support import BREAKTHROUGH, NIM, QUIET, REPOSITORY, SQUARES, TINY, tiny_learner


@pytest.mark.parametrize("game", [SQUARES, BREAKTHROUGH], ids=["placing", "moving"])
def test_the_guides_games_learn(game, tmp_path):
    small = {"network.width": 64, "network.blocks": 1, "selfplay.games": 64, "optimizer.batch": 256}
    jaxzero.train(game, out=tmp_path, iterations=50, overrides=QUIET | small, devices=1)
    # Even an untrained network beats random moves at Breakthrough, so that is the opponent here.
    result = jaxzero.match(tmp_path, f"{tmp_path}@0", game=game, games=256, simulations=0)
    assert result["score"] > 0.8


def test_the_guide_shows_the_examples_as_they_are():
    blocks = re.findall(
        r"```python\n(from jax import Array.*?)```",
        (REPOSITORY / "docs" / "own-game.md").read_text(),
        re.S,
    )
    for name, block in zip(("squares", "breakthrough"), blocks, strict=True):
        assert (REPOSITORY / "examples" / f"{name}.py").read_text().endswith(block)


def test_a_moving_game_names_and_draws_the_board_from_player_0s_side():
    game = jaxzero.make(BREAKTHROUGH)
    lines = game.draw(game.parse_position("a2a3 b5b4 a3b4")).splitlines()
    assert lines[1:5] == [" 5 O . O O O O", " 4 . X . . . .", " 3 . . . . . .", " 2 . X X X X X"]


def test_defaults_follow_the_games_size_and_yield_to_what_is_asked():
    small, large = (new_config(name, read_source(name, "cpu")) for name in (NIM, "pgx:shogi"))
    assert small.network.width < large.network.width
    assert small.replay.positions > large.replay.positions
    asked = new_config(
        NIM, read_source(NIM, "cpu") | {"network.width": 24, "selfplay.games": 50_000}
    )
    assert (asked.network.width, asked.replay.positions) == (24, 800_000)


def test_a_stored_chess_sample_has_only_legal_moves_and_no_history():
    learner = tiny_learner(game__name="chess")
    replay = jax.eval_shape(learner.init, jax.random.key(0)).replay.data
    assert replay.policy.shape[-1] == 218
    assert sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(replay)) / 320 < 1500


@pytest.mark.parametrize(
    ("game", "network", "options"),
    [("chess", "mlp", {}), ("checkers", "resnet", {}), ("go9", "resnet", {"size": 5})],
)
def test_board_heads_train_and_export(game, network, options, tmp_path, monkeypatch):
    overrides = TINY | {"network": network, "game.options": options, "monitor.evaluate_every": 9}
    monkeypatch.setattr("jaxzero.api.evaluation._GAMES_AGAINST_RANDOM", 2)
    jaxzero.train(game, out=tmp_path / "run", iterations=2, overrides=overrides, devices=1)
    jaxzero.export(tmp_path / "run", tmp_path / "export")
    agent = jaxzero.load(tmp_path / "export")
    assert max(x.shape[-1] for x in jax.tree.leaves(agent.weights)) < max(
        agent.game.num_actions, 17
    )

    model = runpy.run_path(tmp_path / "export" / "model.py")
    samples = model["load_file"](tmp_path / "export" / "samples.safetensors")
    with torch.no_grad():
        logits, value = model["load"]()(samples["observations"])
    assert np.ptp(logits.numpy()) > 0.05
    np.testing.assert_allclose(logits, samples["policy_logits"], atol=1e-4)
    np.testing.assert_allclose(value, samples["value"], atol=1e-4)

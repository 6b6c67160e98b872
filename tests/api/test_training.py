"""Runs: resuming, training on, and refusing to lose anything."""

import json
import shutil
import signal

import chex
import pytest

import jaxzero
from jaxzero import TrainingError, UsageError
from jaxzero.api.plan import plan
from jaxzero.storage import RunFolder
from tests.support import NIM, TINY, checkpoint, interrupt_at, rows_of


def train(out, overrides=None, **options):
    options = {"devices": 1} | options
    return jaxzero.train("connect4", out=out, overrides=TINY | (overrides or {}), **options)


@pytest.mark.parametrize("devices", [1, 4])
def test_a_run_stopped_and_resumed_equals_a_whole_one(tmp_path, devices):
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    usual = signal.getsignal(signal.SIGINT)
    train(whole, iterations=10, devices=devices)
    stopped = train(parts, iterations=10, devices=devices, on_metrics=interrupt_at(5))
    assert (stopped["iteration"], stopped["finished"]) == (5, False)
    assert train(parts, iterations=10, devices=devices)["finished"]
    chex.assert_trees_all_equal(checkpoint(whole, 10), checkpoint(parts, 10))
    assert rows_of(whole) == rows_of(parts)
    assert signal.getsignal(signal.SIGINT) is usual


def test_rows_newer_than_the_checkpoint_are_dropped(tiny_run, tmp_path):
    train(tmp_path, iterations=6, on_metrics=interrupt_at(3))
    train(tmp_path, iterations=6)
    shutil.rmtree(tmp_path / "checkpoints" / "6")
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"iteration": 7, "sec')
    train(tmp_path, iterations=6)
    assert rows_of(tmp_path) == rows_of(tiny_run)


def test_a_finished_run_rests_until_its_budget_grows(copy):
    before = rows_of(copy, without=())
    assert jaxzero.train(out=copy, devices=1)["iteration"] == 6
    assert rows_of(copy, without=()) == before
    changes = {"search.simulations": 2, "optimizer.muon_rate": 0.01}
    assert jaxzero.train(out=copy, iterations=7, overrides=changes, devices=2)["iteration"] == 7
    assert rows_of(copy, without=())[:6] == before
    assert checkpoint(copy, 7)["replay"]["filled"] == 7 * 8
    logged = [json.loads(line) for line in (copy / "changes.jsonl").read_text().splitlines()]
    assert {"iteration": 6, "key": "search.simulations", "old": 4, "new": 2} in logged


def test_rows_count_the_work_and_show_strength(tiny_run):
    rows = rows_of(tiny_run)
    assert [row["frames"] for row in rows] == [128 * n for n in range(1, 7)]
    assert rows[0]["evaluations"] == 4 * 128 + 2 * 16
    assert [row["iteration"] for row in rows if "mistake_rate" in row] == [1, 2, 4, 6]
    assert b"mistake_rate" in next((tiny_run / "tensorboard").iterdir()).read_bytes()


def test_counters_pass_32_bits(copy):
    file = copy / "checkpoints" / "6" / "counters" / "metadata"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"frames": 2**40}))
    assert train(copy, iterations=7)["frames"] == 2**40 + 128


def test_minutes_are_a_total(copy):
    assert train(copy, minutes=1e-6)["iteration"] == 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"overrides": {"network.width": 32}}, "network.width = 16, and cannot resume with 32"),
        ({"config": "tictactoe"}, "game.name = 'connect4', and cannot resume with 'tictactoe'"),
        ({"seed": 3}, "seed = 0"),
    ],
)
def test_resuming_as_something_else_is_refused(copy, arguments, message):
    before = (copy / "config.toml").read_text()
    with pytest.raises(UsageError, match=message):
        jaxzero.train(out=copy, **arguments)
    assert (copy / "config.toml").read_text() == before


@pytest.mark.parametrize("name", ["thesis.tex", "config.toml"])
def test_a_folder_that_holds_something_else_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("mine = 1")
    with pytest.raises(UsageError, match="not a run"):
        train(tmp_path, iterations=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine = 1"]


def test_a_second_trainer_is_kept_out(copy):
    with RunFolder(copy).locked(), pytest.raises(UsageError, match="Another process"):
        train(copy, iterations=7)


def test_a_nan_stops_the_run_and_keeps_the_last_checkpoint(tiny_run, copy):
    with pytest.raises(TrainingError, match=r"NaN.*iteration 6 is intact"):
        train(copy, {"optimizer.learning_rate": 1e38}, iterations=9)
    chex.assert_trees_all_equal(jaxzero.load(copy).weights, jaxzero.load(tiny_run).weights)
    assert train(copy, {"optimizer.learning_rate": 0.003}, iterations=7)["finished"]


def test_init_from_starts_with_those_weights(tiny_run, tmp_path):
    still = {"optimizer.learning_rate": 1e-9, "optimizer.muon_rate": 1e-9}
    train(tmp_path / "a", still, iterations=1, seed=1, init_from=f"{tiny_run}@4")
    weights = (jaxzero.load(player).weights for player in (tmp_path / "a", f"{tiny_run}@4"))
    chex.assert_trees_all_close(*weights, atol=1e-6)
    with pytest.raises(UsageError, match="do not fit"):
        train(tmp_path / "b", {"network.width": 32}, iterations=1, init_from=tiny_run)
    assert not (tmp_path / "b").exists()


def test_default_folders_follow_the_settings_but_not_the_budget(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def folder(source="connect4", init_from=None, **overrides):
        flat = {key.replace("__", "."): value for key, value in overrides.items()}
        return plan(source, flat, None, "cpu", init_from).folder.path.as_posix()

    assert folder() == folder(None) == folder(seed=0, budget__minutes=9) == "runs/connect4"
    assert folder(seed=2, search__simulations=8) == "runs/connect4-search.simulations=8-seed=2"
    names = {folder(), folder(init_from="a"), folder(init_from="b"), folder(NIM)}
    for width in (16, 32):
        (tmp_path / "connect4.toml").write_text(f"network.width = {width}")
        names.add(folder("connect4.toml"))
    assert len(names) == 6


def test_a_run_without_its_checkpoints_is_not_started_over(copy):
    shutil.rmtree(copy / "checkpoints")
    with pytest.raises(UsageError, match="--init-from"):
        train(copy, iterations=7)
    assert len(rows_of(copy)) == 6


def test_a_start_that_saved_nothing_can_be_repeated_with_other_sizes(tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, {"network.width": 999}, on_start=lambda _: 1 / 0)
    assert train(tmp_path, iterations=1)["finished"]


def test_a_game_object_is_stored_with_its_options(tmp_path):
    jaxzero.train(
        jaxzero.make(NIM, stones=5), out=tmp_path, iterations=1, overrides=TINY, devices=1
    )
    assert jaxzero.load(tmp_path, game=NIM).game.stones == 5

"""What can go wrong in a long run, and that nothing is lost to it."""

import errno
import os
import resource
import shutil
import signal

import chex
import pytest

import jaxzero
from jaxzero import TrainingError, UsageError
from jaxzero.runs import memory
from jaxzero.storage import RunFolder
from tests.support import TINY, checkpoint, rows_of


def train(out, iterations, **options):
    return jaxzero.train(out=out, iterations=iterations, devices=1, **options)


def flip_a_bit(folder):
    for file in folder.glob("state/ocdbt.process_0/d/*"):
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content)


DAMAGES = {
    "flipped": flip_a_bit,
    "emptied": lambda folder: shutil.rmtree(folder / "state"),
    "counters": lambda folder: (folder / "counters" / "metadata").write_text("{"),
    "checksum": lambda folder: (file := folder / "counters" / "metadata").write_text(
        file.read_text().replace('"checksum": ', '"checksum": 1')
    ),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_newest_checkpoint_gives_way_to_the_one_before(tiny_run, copy, damage):
    DAMAGES[damage](copy / "checkpoints" / "6")
    with pytest.warns(UserWarning, match="iteration 6 is damaged.*Going on from iteration 1"):
        train(copy, 6)
    chex.assert_trees_all_equal(checkpoint(copy, 6), checkpoint(tiny_run, 6))
    assert rows_of(copy) == rows_of(tiny_run) and (copy / "checkpoints" / "damaged").is_dir()


def test_with_no_sound_checkpoint_nothing_is_changed(copy):
    for folder in (copy / "checkpoints").iterdir():
        DAMAGES["emptied"](folder)
    with pytest.raises(TrainingError, match=r"No checkpoint.*--init-from"):
        train(copy, 7)
    assert RunFolder(copy).checkpointed() == [1, 6] and len(rows_of(copy)) == 6


@pytest.mark.parametrize("room", [100, 16_000], ids=["for the log", "for the checkpoint"])
def test_a_disk_that_fills_up_stops_the_run_with_its_checkpoint_intact(copy, room):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_up(row):  # No file may grow past this, which a writer meets as it would a full disk.
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))

    try:
        with pytest.raises(TrainingError, match=r"Cannot write to .* iteration 6 is intact"):
            train(copy, 8, on_metrics=fill_up)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert train(copy, 8)["finished"] and len(rows_of(copy)) == 8


def test_a_read_only_folder_is_refused_but_can_be_read(copy, monkeypatch):
    def refuse(*_, **__):  # Permissions would not bind a test that runs as root.
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr(os, "replace", refuse)
    with pytest.raises(UsageError, match=r"Cannot write to .*Read-only"):
        train(copy, 7)
    assert jaxzero.load(copy).game.num_actions == 7


def test_sigterm_saves_and_a_reader_is_welcome_meanwhile(copy):
    def read_and_stop(row):
        jaxzero.load(copy)
        signal.raise_signal(signal.SIGTERM)

    assert not train(copy, 99, on_metrics=read_and_stop)["finished"]
    assert RunFolder(copy).checkpointed() == [6, 7]


def test_saves_by_time_leave_a_bounded_folder(copy):
    train(copy, 14, overrides={"monitor.save_seconds": 0, "monitor.evaluate_every": 1000})
    assert RunFolder(copy).checkpointed() == [13, 14]
    assert RunFolder(copy).generations() == [0, 1, 4, 14]


def test_a_search_that_cannot_fit_is_refused_before_the_state_exists(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_host_bytes", lambda: 100_000)
    with pytest.raises(UsageError, match=r"lower selfplay\.games, search\.simulations"):
        train(tmp_path, 1, overrides=TINY)
    assert not RunFolder(tmp_path).generations()

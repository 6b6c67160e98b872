"""Orbax checkpoints of a run's whole state. Every host writes its own share."""

import contextlib
import errno
import functools
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from jaxzero import hosts
from jaxzero.errors import TrainingError

_MODULUS = 2**24  # Float32 holds any number below it.


class Checkpoints:
    """Keeps the newest two. Each is whole or absent, however the process ends.

    A save copies the state and returns, and is written in the background. If that fails, a later
    call raises an OSError.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        options = ocp.CheckpointManagerOptions(max_to_keep=2, cleanup_tmp_directories=True)
        handlers = {
            "state": ocp.StandardCheckpointHandler(),
            "counters": ocp.JsonCheckpointHandler(),
        }
        self._manager = ocp.CheckpointManager(
            folder.resolve(), options=options, item_handlers=handlers
        )

    def newest(self) -> int | None:
        """It may still be on its way to the disk."""
        return self._manager.latest_step()

    def save(self, iteration: int, state: Any, counters: dict[str, Any]) -> None:
        counters = counters | {"checksum": _checksum(state)}
        items = {"state": ocp.args.StandardSave(state), "counters": ocp.args.JsonSave(counters)}
        with _as_os_errors():
            self._manager.save(iteration, args=ocp.args.Composite(**items))

    def check(self) -> None:
        with _as_os_errors():
            self._manager.check_for_errors()

    def wait(self) -> None:
        with _as_os_errors():
            self._manager.wait_until_finished()

    def restore(self, like: Any, tell: Callable[[str], object]) -> tuple[Any, dict[str, Any]]:
        """Reads the newest sound state, laid out on devices as `like` says, and its counters."""
        faults: dict[int, str] = {}
        for iteration in sorted(self._manager.all_steps(), reverse=True):
            try:
                restored = self._read(iteration, like)
                break
            except Exception as error:  # Orbax and TensorStore raise many kinds.
                faults[iteration] = f"{type(error).__name__}: {' '.join(str(error).split())[:120]}"
        else:
            found = "; ".join(f"{number} ({fault})" for number, fault in faults.items())
            raise TrainingError(
                f"No checkpoint in {self._folder} can be read: {found}. Nothing was changed. To go "
                f"on from its weights, choose another --out, with --init-from {self._folder.parent}"
            )
        for number, fault in faults.items():
            aside = self._folder / "damaged"
            if hosts.leads():
                shutil.rmtree(aside, ignore_errors=True)
                (self._folder / str(number)).rename(aside)
                tell(
                    f"The checkpoint of iteration {number} is damaged ({fault}), and is now in "
                    f"{aside}. Going on from iteration {iteration}."
                )
        if faults:
            hosts.gather(0)
            self._manager.reload()
        return restored

    def _read(self, iteration: int, like: Any) -> tuple[Any, dict[str, Any]]:
        """Arrays are matched by their paths, so a field that is None need not be stored."""
        stored = _filled_from(like, self._manager.item_metadata(iteration)["state"].tree)
        items = {"state": ocp.args.StandardRestore(stored), "counters": ocp.args.JsonRestore()}
        restored = self._manager.restore(iteration, args=ocp.args.Composite(**items))
        state, counters = _filled_from(restored["state"], like), restored["counters"]
        if "checksum" in counters and counters.pop("checksum") != _checksum(state):
            raise ValueError("its checksum does not match")
        return state, counters

    def close(self) -> None:
        with _as_os_errors():
            self._manager.close()


def _checksum(state: Any) -> int:
    """The sum of all bytes, which is the same however they are laid out. Orbax keeps none."""
    shards = (shard for leaf in jax.tree.leaves(state) for shard in leaf.addressable_shards)
    parts = (np.asarray(shard.data).ravel() for shard in shards if shard.replica_id == 0)
    own = sum(int(part.view(np.uint8).sum(dtype=np.uint64)) for part in parts)
    return int(hosts.gather(own % _MODULUS).astype(int).sum() % _MODULUS)


@contextlib.contextmanager
def _as_os_errors() -> Iterator[None]:
    """TensorStore reports a failed write as a ValueError, with the reason somewhere in its text."""
    try:
        yield
    except ValueError as error:
        for code in sorted(errno.errorcode):
            if os.strerror(code) in str(error):
                raise OSError(code, os.strerror(code)) from None
        raise


def _filled_from(source: Any, frame: Any) -> Any:
    """Returns `frame`, with each leaf replaced by the one at the same path in `source`."""
    name = functools.partial(jax.tree_util.keystr, simple=True, separator="/")
    leaves = {name(path): leaf for path, leaf in jax.tree.leaves_with_path(source)}
    return jax.tree.map_with_path(lambda path, _: leaves[name(path)], frame)

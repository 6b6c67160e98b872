"""Orbax checkpoints of a run's whole state."""

from pathlib import Path
from typing import Any

import orbax.checkpoint as ocp


class Checkpoints:
    """Keeps the newest two. Each is whole or absent, however the process ends."""

    def __init__(self, folder: Path) -> None:
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        self._manager = ocp.CheckpointManager(folder.resolve(), options=options)

    def newest(self) -> int | None:
        return self._manager.latest_step()

    def save(self, iteration: int, state: Any, counters: dict[str, Any]) -> None:
        items = {"state": ocp.args.StandardSave(state), "counters": ocp.args.JsonSave(counters)}
        self._manager.save(iteration, args=ocp.args.Composite(**items))

    def restore(self, like: Any) -> tuple[Any, dict[str, Any]]:
        """Reads the newest state, laid out on devices as `like` says, and its counters."""
        items = {"state": ocp.args.StandardRestore(like), "counters": ocp.args.JsonRestore()}
        restored = self._manager.restore(self.newest(), args=ocp.args.Composite(**items))
        return restored["state"], restored["counters"]

    def close(self) -> None:
        self._manager.close()

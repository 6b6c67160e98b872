"""Writes a run's metrics, as JSON lines and as TensorBoard events."""

import json
import os
import sys
import time
from typing import Any

from jaxzero.storage import RunFolder

type Row = dict[str, Any]

# TensorBoard gets 2^11 rows each time that the run doubles, and all measured ones.
_DENSE_BITS = 12


class MetricsLog:
    def __init__(self, folder: RunFolder, last_iteration: int) -> None:
        # Where PyTorch is installed, tensorboardX loads it for one type hint: three seconds and
        # hundreds of megabytes. A None in sys.modules makes that optional import fail at once.
        hidden = sys.modules.setdefault("torch", None) is None  # type: ignore[arg-type]
        try:
            from tensorboardX.event_file_writer import EventsWriter
            from tensorboardX.proto.event_pb2 import Event
        finally:
            if hidden:
                del sys.modules["torch"]

        self._lines = folder.metrics_file.open("a", encoding="utf-8", buffering=1)
        (events := folder.path.resolve() / "tensorboard").mkdir(exist_ok=True)
        # SummaryWriter has a thread of its own, which on a full disk dies and blocks its caller.
        self._events = EventsWriter(str(events / "events"), f".{last_iteration}")
        self._event = Event
        # This makes TensorBoard drop events that a killed run wrote after its checkpoint.
        self._add(last_iteration + 1, session_log={"status": "START"})
        self._usual = 0  # The fewest numbers in a row so far.

    def _add(self, step: int, **content: Any) -> None:
        self._events.write_event(self._event(wall_time=time.time(), step=step, **content))
        self._events.flush()

    def write(self, row: Row) -> None:
        self._lines.write(json.dumps(row) + "\n")
        iteration, self._usual = row["iteration"], min(self._usual or len(row), len(row))
        stride = 1 << max(iteration.bit_length() - _DENSE_BITS, 0)
        if iteration % stride == 0 or len(row) > self._usual:
            values = [{"tag": k, "simple_value": v} for k, v in row.items() if k != "iteration"]
            self._add(iteration, summary={"value": values})

    def flush(self) -> None:
        """Makes the rows outlast a loss of power."""
        os.fsync(self._lines.fileno())

    def close(self) -> None:
        try:
            self._lines.close()
        finally:
            self._events.close()

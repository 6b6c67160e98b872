"""All that a run writes beside its checkpoints. Only the leading host keeps one."""

from collections.abc import Callable
from typing import Any

from jaxzero.networks import Weights
from jaxzero.runs import report
from jaxzero.runs.history import History
from jaxzero.runs.metrics import MetricsLog, Row
from jaxzero.runs.monitor import Monitor, Stopwatch

_FIRST_REPORT_SECONDS = 30
_WORTH_COMPILING = 10  # Once training has lasted this many start-ups, its parts are timed.


class Journal:
    def __init__(
        self, monitor: Monitor, watch: Stopwatch, row: Row, changes: dict[str, tuple[Any, Any]]
    ) -> None:
        """Forgets all that is newer than `row`, which is the checkpoint's."""
        self._monitor, self._folder, self._watch = monitor, monitor.folder, watch
        self._folder.rewind(row["iteration"], row.get("best_iteration"))
        for key, (old, new) in changes.items():
            self._folder.log_change(row["iteration"], key, old, new)
        self._log = MetricsLog(self._folder, row["iteration"])
        self._history = History.read(self._folder.metrics_file)
        self._report_every = monitor.settings.report_seconds
        self._report_at = row["seconds"] + min(_FIRST_REPORT_SECONDS, self._report_every)
        self._earlier = self._saved = row  # Of the two checkpoints that are kept.

    def record(self, row: Row, before: Row, weights: Weights, last: bool) -> Row:
        """Returns the row, with any measurement or rating that was due."""
        row = row | self._monitor.look(row, before, weights, last, self._watch)
        if row.get("best_iteration") != before.get("best_iteration"):
            self._folder.mark_best(row["best_iteration"])
        self._log.write(row)
        self._history.add(row)
        return row

    def prepare_checkpoint(self, row: Row, weights: Weights) -> None:
        """Writes what resuming from `row` needs. The checkpoint before it must be whole by now."""
        self._folder.save_generation(row["iteration"], weights)
        self._log.flush()
        self._folder.write_times(self._watch.seconds)
        self._earlier, self._saved = self._saved, row
        self._thin(self._earlier["iteration"])

    def finish(self) -> None:
        """Is called once the last checkpoint is whole."""
        self._thin(self._saved["iteration"])

    def _thin(self, up_to: int) -> None:
        every = self._monitor.settings.evaluate_every
        self._folder.thin_generations(every, up_to, self._earlier.get("best_iteration"))

    def is_report_due(self, row: Row) -> bool:
        return bool(self._report_every) and row["seconds"] > self._report_at

    def report(self, row: Row, time_update: Callable[[], float] | None = None) -> None:
        if not self._report_every:
            return
        with self._watch.timing("reporting"):
            spent = self._watch.seconds
            long_enough = spent["training"] > _WORTH_COMPILING * spent["starting"]
            if time_update and long_enough and "one_update" not in spent:
                spent["one_update"] = time_update()
            self._folder.write_times(spent)
            report.write_own(self._folder, self._history)
        self._report_at = row["seconds"] + min(row["seconds"], self._report_every)

    def close(self) -> None:
        self._log.close()

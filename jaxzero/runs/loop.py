"""The host loop. Between calls of the compiled iteration it only measures, logs and saves."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import jax

from jaxzero.errors import TrainingError
from jaxzero.networks import Weights
from jaxzero.runs.mesh import Program
from jaxzero.runs.metrics import MetricsLog
from jaxzero.runs.settings import BudgetSettings, MonitorSettings
from jaxzero.storage import RunFolder
from jaxzero.storage.checkpoints import Checkpoints

Row: TypeAlias = dict[str, Any]


def run(
    program: Program,
    folder: RunFolder,
    budget: BudgetSettings,
    monitor: MonitorSettings,
    *,
    changes: dict[str, tuple[Any, Any]],
    measure: Callable[[Weights, int], Row],
    on_metrics: Callable[[Row], object],
    first_weights: Weights | None,
    started: float,
) -> Row:
    """Trains until the budget is spent or a signal asks it to stop, and returns the last row.

    `measure` gives the strength of the weights after some iteration. `started` is when, on the
    monotonic clock, this process began to spend the budget.
    """
    learner = program.learner
    with contextlib.ExitStack() as stack:
        checkpoints = stack.enter_context(contextlib.closing(Checkpoints(folder.checkpoints)))
        row: Row
        if checkpoints.newest() is None:
            state, row = program.init(first_weights), {"iteration": 0, "seconds": 0.0}
        else:
            state, row = checkpoints.restore(program.abstract_state())
        folder.rewind(row["iteration"])
        for key, (old, new) in changes.items():
            folder.log_change(row["iteration"], key, old, new)
        log = stack.enter_context(contextlib.closing(MetricsLog(folder, row["iteration"])))
        stop = stack.enter_context(_stop_request())
        started -= row["seconds"]
        saved_at = time.monotonic()

        def progress() -> float:
            return budget.progress(row["iteration"], row["seconds"])

        def save() -> None:
            folder.save_generation(row["iteration"], learner.weights(state))
            checkpoints.save(row["iteration"], state, row)
            folder.thin_generations(monitor.evaluate_every)

        while progress() < 1 and not stop.is_set():
            iteration = row["iteration"] + 1
            state, metrics = program.step(state, iteration, progress())
            metrics = {name: x.item() for name, x in jax.device_get(metrics).items()}
            _check_finite(metrics, iteration, checkpoints.newest())
            work = {name: row.get(name, 0) + count for name, count in learner.work().items()}
            row = {"iteration": iteration, "seconds": time.monotonic() - started, **work, **metrics}
            if iteration == 1 or iteration % monitor.evaluate_every == 0 or progress() >= 1:
                row |= measure(learner.weights(state), iteration)
                folder.save_generation(iteration, learner.weights(state))
            log.write(row)
            try:
                on_metrics(dict(row))
            except BaseException:
                save()
                raise
            if iteration == 1 or time.monotonic() - saved_at > monitor.save_seconds:
                save()
                saved_at = time.monotonic()
        if row["iteration"] != (checkpoints.newest() or 0):
            save()
        return row | {"finished": progress() >= 1}


def _check_finite(metrics: Row, iteration: int, saved: int | None) -> None:
    if broken := [name for name, value in metrics.items() if not math.isfinite(value)]:
        kept = f"The checkpoint of iteration {saved} is intact." if saved else "Nothing was saved."
        raise TrainingError(
            f"Training stopped at iteration {iteration}: {', '.join(broken)} turned NaN or "
            f"infinite. {kept} Lower the optimizer's rates and run again."
        )


@contextlib.contextmanager
def _stop_request() -> Iterator[threading.Event]:
    """Turns the first Ctrl-C or SIGTERM into an event. A second one acts as usual."""
    stop = threading.Event()
    on_main_thread = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    usual = {number: signal.getsignal(number) for number in signals}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def request(*_: object) -> None:
        stop.set()
        restore()

    for number in signals:
        signal.signal(number, request)
    try:
        yield stop
    finally:
        restore()

"""The host loop. Between calls of the compiled iteration it only measures, logs and saves."""

import contextlib
import errno
import functools
import math
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxzero import hosts
from jaxzero.errors import TrainingError
from jaxzero.networks import Weights
from jaxzero.runs.journal import Journal
from jaxzero.runs.mesh import Program
from jaxzero.runs.metrics import Row
from jaxzero.runs.monitor import Monitor, Stopwatch
from jaxzero.runs.settings import BudgetSettings
from jaxzero.storage import RunFolder

_WRITE_FAULTS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EIO


def run(
    program: Program,
    budget: BudgetSettings,
    monitor: Monitor,
    *,
    changes: dict[str, tuple[Any, Any]],
    on_metrics: Callable[[Row], object],
    on_warning: Callable[[str], object],
    check_memory: Callable[[int], object],
    first_weights: Weights | None,
    started: float,
) -> Row:
    """Trains until the budget is spent or a signal asks it to stop, and returns the last row.

    `started` is when, on the monotonic clock, this process began to spend the budget.
    `check_memory` is told the bytes that an iteration works in, before the state is allocated.
    """
    learner, folder, settings = program.learner, monitor.folder, monitor.settings
    program.start_compiling()
    from jaxzero.storage.checkpoints import Checkpoints  # Orbax is slow to import.

    with _explaining_faults(folder), contextlib.ExitStack() as stack:
        checkpoints = Checkpoints(folder.checkpoints)
        stack.push(lambda failed, *_: _close(checkpoints, failed is not None))
        new = checkpoints.newest() is None
        if new and program.is_compiling() and hosts.leads():  # Meanwhile, this compiles too.
            shapes = learner.weights(program.abstract_state())
            monitor.measure(jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes), 0)
        check_memory(program.working_bytes())
        row: Row
        if new:
            state, row = program.init(first_weights), {"iteration": 0, "seconds": 0.0}
        else:
            state, row = checkpoints.restore(program.abstract_state(), on_warning)
        first, watch = row["iteration"] + 1, Stopwatch({} if new else folder.read_times())
        if changes:
            watch.seconds.pop("one_update", None)
        journal = None
        if hosts.leads():
            journal = stack.enter_context(contextlib.closing(Journal(monitor, watch, row, changes)))
            if new:
                folder.save_generation(0, learner.weights(state))
        stop = stack.enter_context(_stop_request())
        saved_at, raised = time.monotonic(), None
        watch.seconds["starting"] += saved_at - started
        started -= row["seconds"]

        def progress() -> float:
            return budget.progress(row["iteration"], row["seconds"])

        @watch.timing("saving")
        def save() -> None:
            checkpoints.wait()
            if journal:
                journal.prepare_checkpoint(row, learner.weights(state))
            checkpoints.save(row["iteration"], state, row)

        while True:
            # All hosts must do the same, so they go by the leader's clock, and anyone's signal.
            due = row["iteration"] == 1 or time.monotonic() - saved_at > settings.save_seconds
            said = hosts.gather(progress(), progress() >= 1, due, stop.is_set())
            done, finished, due = said[0, :3]
            if finished or said[:, 3].any():
                break
            if due and row["iteration"] >= first:
                save()
                saved_at = time.monotonic()
                if row["iteration"] == 1:  # Later weights with no checkpoint could not resume.
                    checkpoints.wait()
            if journal and journal.is_report_due(row):
                timer = (
                    None if hosts.are_several() else functools.partial(program.time_update, state)
                )
                journal.report(row, timer)

            iteration, before = row["iteration"] + 1, row
            with watch.timing("starting" if iteration == first else "training"):
                state, metrics = program.step(state, iteration, done)
                metrics = {name: x.item() for name, x in jax.device_get(metrics).items()}
            checkpoints.check()
            if broken := [name for name, value in metrics.items() if not math.isfinite(value)]:
                checkpoints.wait()
                raise TrainingError(
                    f"Training stopped at iteration {iteration}: {', '.join(broken)} turned NaN or "
                    f"infinite. {_kept(folder)} Lower the optimizer's rates and run again."
                )
            work = {name: row.get(name, 0) + count for name, count in learner.work().items()}
            row = {"iteration": iteration, "seconds": time.monotonic() - started, **work, **metrics}
            if journal:
                row = journal.record(row, before, learner.weights(state), progress() >= 1)
                try:
                    on_metrics(dict(row))
                except BaseException as error:
                    raised = error
                    stop.set()

        if row["iteration"] >= first:
            save()
            checkpoints.wait()
            if raised:
                raise raised
            if journal:
                journal.finish()
                journal.report(row)
        return row | {"finished": bool(finished)}


def _close(checkpoints: Any, failed: bool) -> None:
    """After a fault, closing could hide it behind another, or wait for a host that is gone."""
    if not failed:
        checkpoints.close()
    elif not hosts.are_several():
        with contextlib.suppress(Exception):
            checkpoints.close()


def _kept(folder: RunFolder) -> str:
    saved = folder.checkpointed()
    return f"The checkpoint of iteration {saved[-1]} is intact." if saved else "Nothing was saved."


@contextlib.contextmanager
def _explaining_faults(folder: RunFolder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _WRITE_FAULTS:
            raise
        raise TrainingError(
            f"Cannot write to {folder.path}: {error.strerror}. {_kept(folder)} Once that is put "
            "right, the same command goes on."
        ) from None
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        reason = " ".join(str(error).split())[:200]
        if reason.startswith("RESOURCE_EXHAUSTED"):
            fault, advice = "ran out of memory", "Lower optimizer.batch or search.simulations"
        elif hosts.are_several() and re.search("Gloo|NCCL|UNAVAILABLE|DEADLINE", str(error)):
            fault, advice = "lost one of its hosts", "Start all of them again to go on"
        else:
            raise
        raise TrainingError(f"The run {fault} ({reason}). {_kept(folder)} {advice}.") from None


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

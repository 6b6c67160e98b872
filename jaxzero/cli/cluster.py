"""The options that make `train` one of several hosts."""

import contextlib
import dataclasses
import os
import subprocess
import sys
from collections.abc import Iterator

from cyclopts import Parameter

from jaxzero.errors import UsageError

_ABORTED = (
    "Error: The run lost one of its hosts: this one was killed, or another is dead, silent or "
    "never came. Its last checkpoint is intact. Start all of them again to go on."
)


@Parameter(name="*")
@dataclasses.dataclass
class Cluster:
    coordinator: str | None = None
    """To train on several hosts: HOST:PORT on the first of them, or auto to ask the cluster."""
    hosts: int | None = None
    """How many processes run this command."""
    host_index: int | None = None
    """Which of them this is, from 0."""

    @contextlib.contextmanager
    def joined(self) -> Iterator[bool]:
        """Says whether this process leads."""
        import jax

        from jaxzero import hosts

        if self.coordinator is None:
            if (self.hosts, self.host_index) != (None, None):
                raise UsageError("--hosts and --host-index need --coordinator HOST:PORT.")
            yield True
            return
        with _last_words(), _stdout_kept_clean():
            hosts.join(self.coordinator, self.hosts, self.host_index)
            yield hosts.leads()
            jax.distributed.shutdown()


@contextlib.contextmanager
def _last_words() -> Iterator[None]:
    """JAX aborts a process whose peer is silent, so another process is left behind to say why."""
    code = "import sys; sys.stdin.read() or print(sys.argv[1], file=sys.stderr)"
    command = [sys.executable, "-I", "-c", code, _ABORTED]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as witness:
        try:
            yield
        finally:
            witness.communicate(b"no need")


@contextlib.contextmanager
def _stdout_kept_clean() -> Iterator[None]:
    """Gloo, which joins CPUs, prints to standard output from C++."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def leave_at_once(status: int) -> None:
    """Exiting as usual would wait for the other hosts, which may be dead or waiting for this."""
    if "jax" in sys.modules and sys.modules["jax"].distributed.is_initialized():
        sys.stderr.flush()
        os._exit(status)

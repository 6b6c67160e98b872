"""A child process that is spoken to in lines, and never waited for without limit."""

import contextlib
import os
import queue
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import IO

from jaxzero.errors import PlayerError, UsageError

_LONGEST_LINE = 2**16
_LINES_WAITING = 2**10  # Beyond these, a talkative engine waits for us.
_GRACE_SECONDS = 1


def find_program(name: str, command: str) -> list[str]:
    """Splits a command into words, as a shell would. No shell runs it."""
    try:
        words = [command] if shutil.which(command) else shlex.split(command, posix=os.name != "nt")
    except ValueError as error:
        raise UsageError(f"The command of {name} cannot be read: {error}.") from None
    if not words:
        raise UsageError(f"{name} needs a command after its colon, as in uci:stockfish.")
    # Debian puts engines in /usr/games, which is not on every PATH.
    wanted = os.path.expanduser(words[0])  # noqa: PTH111 (a Path would drop a leading ./)
    program = shutil.which(wanted) or shutil.which(wanted, path="/usr/games")
    if program is None:
        raise UsageError(
            f"{name} cannot start: there is no program {words[0]!r}. Install it, or give its path."
        )
    return [program, *words[1:]]


class Process:
    def __init__(self, name: str, words: list[str], timeout: float) -> None:
        self._name, self._timeout = name, timeout
        self._replies: queue.Queue[str | None] = queue.Queue(_LINES_WAITING)
        self._complaint = ""  # Its last line on standard error.
        self._closed = False
        try:
            # In a session of its own, it can be killed along with any processes that it starts.
            self._child = subprocess.Popen(
                words,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            raise UsageError(f"{name} cannot start: {error.strerror}.") from None
        self._commands: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        jobs: list[Callable[[], None]] = [self._read_errors, self._read_replies, self._write]
        self._threads = [threading.Thread(target=job, daemon=True) for job in jobs]
        for thread in self._threads:
            thread.start()

    def tell(self, command: str) -> None:
        self._commands.put(command)

    def ask(self, command: str) -> Iterator[str]:
        """Sends a command, and yields the lines that follow until the caller has had enough."""
        self.tell(command)
        deadline = time.monotonic() + self._timeout
        while not self._closed and time.monotonic() < deadline:
            with contextlib.suppress(queue.Empty):
                if (line := self._replies.get(timeout=0.1)) is None:
                    self.close()
                else:
                    yield line
        if self._closed:
            raise self.error(f"ended with status {self._child.wait()} during {command!r}")
        raise self.error(
            f"gave no answer to {command!r} in {self._timeout:g} seconds. Check its command, or "
            "allow it longer with ,timeout=SECONDS"
        )

    def error(self, fault: str) -> PlayerError:
        said = f" It last wrote: {self._complaint[:200]!r}" if self._complaint else ""
        return PlayerError(f"{self._name} {fault}.{said}")

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._commands.put("quit")
        self._commands.put(None)
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(_GRACE_SECONDS)
        finally:
            if sys.platform != "win32":
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._child.pid, signal.SIGKILL)
            self._child.kill()
            self._child.wait()
        self._threads[0].join(_GRACE_SECONDS)

    def _write(self) -> None:
        # In a thread, since an engine that has stopped reading would block the writer.
        assert self._child.stdin is not None
        with contextlib.suppress(OSError), self._child.stdin as pipe:
            for command in iter(self._commands.get, None):
                print(command, file=pipe, flush=True)

    def _read_errors(self) -> None:
        for line in _lines(self._child.stderr):
            self._complaint = line or self._complaint

    def _read_replies(self) -> None:
        def hand_over(line: str | None) -> None:
            while not self._closed:
                with contextlib.suppress(queue.Full):
                    return self._replies.put(line, timeout=0.1)

        for line in _lines(self._child.stdout):
            hand_over(line)
        hand_over(None)


def _lines(pipe: IO[str] | None) -> Iterator[str]:
    assert pipe is not None
    with pipe:
        yield from map(str.strip, iter(lambda: pipe.readline(_LONGEST_LINE), ""))

"""The errors that jaxzero explains in words, with no traceback on the command line."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any


class UsageError(ValueError):
    """A mistake in what the user asked for. The message names the cause and the fix."""


class TrainingError(RuntimeError):
    """A run that cannot go on. Its last checkpoint is intact."""


class PlayerError(RuntimeError):
    """A player that died, hung or moved illegally. `result` has the games that were finished."""

    result: dict[str, Any] | None = None


def suggest(name: str, known: Iterable[str]) -> str:
    """Returns a sentence that offers the known name nearest to `name`, or lists a few of them."""
    names = {other.lower(): other for other in sorted(known)}
    if nearest := difflib.get_close_matches(name.lower(), names, n=1):
        return f"Did you mean {names[nearest[0]]!r}?"
    if len(names) == 1:
        return f"Did you mean {names.popitem()[1]!r}?"
    return f"Choose from: {', '.join(names.values())}." if 0 < len(names) <= 20 else ""


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """Returns the error for a name that is not among the known ones."""
    return UsageError(f"Unknown {kind} {name!r}. {suggest(name, known)}".strip())


@contextlib.contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Explains a place that the user chose, and that cannot be written."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot write to {path}: {error.strerror}.") from None

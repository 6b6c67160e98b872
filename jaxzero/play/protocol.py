"""Reads a protocol's commands, none of which may take more than a bounded memory."""

from collections.abc import Iterator
from typing import TextIO

LONGEST_LINE = 2**16


def commands(source: TextIO) -> Iterator[tuple[str, bool]]:
    """Yields each line, and whether it is whole. Of one that is too long, only the start."""
    while line := source.readline(LONGEST_LINE):
        whole = len(line) < LONGEST_LINE or line.endswith("\n")
        rest = line
        while len(rest) == LONGEST_LINE and not rest.endswith("\n"):
            rest = source.readline(LONGEST_LINE)
        yield line, whole

"""Reads the main line of an SGF game record, and writes records."""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxzero.errors import UsageError
from jaxzero.games.records import Record

_VALUE = r"\[((?:[^\\\]]|\\.)*+)\]"
_TOKEN = re.compile(rf"[\s(;]*+(?:(?P<name>[A-Za-z]++)(?P<values>(?:\s*+{_VALUE})++)|\))", re.S)
_SET_STONES = {"AB": 1, "AW": -1, "AE": 0}
_PLAYERS = {"B": 0, "W": 1}


class MainLine(NamedTuple):
    stones: Int[np.ndarray, "size size"]  # Set before play: 1 for Black and -1 for White.
    first_player: int
    moves: list[int]  # Cells, by rows from the top left. A pass is one past the last.


def read(text: str, size: int) -> MainLine:
    stones, player = np.zeros((size, size), np.int8), 0
    moves: list[int] = []
    properties = list(_main_line(text))
    for name, value in properties:
        if name == "GM" and value != "1":
            raise UsageError(f"'GM[{value[:20]}]' is not a game of Go.")
        if name == "SZ" and set(value.split(":")) != {str(size)}:
            raise UsageError(f"'SZ[{value[:20]}]' does not fit this game, whose size is {size}.")
    for name, value in properties:
        token = repr(f"{name}[{value[:20]}]")
        if name in _SET_STONES:
            if moves:
                raise UsageError(
                    f"{token} sets stones after move {len(moves)}; they must come first."
                )
            corners = np.array([_point(corner, size, token) for corner in value.split(":", 1)])
            (top, left), (bottom, right) = corners.min(axis=0), corners.max(axis=0)
            stones[top : bottom + 1, left : right + 1] = _SET_STONES[name]
        elif name == "PL" and not moves:
            if value.upper() not in _PLAYERS:
                raise UsageError(f"{token} must name B or W.")
            player = _PLAYERS[value.upper()]
        elif name == "HA" and value not in ("0", "1") and "PL" not in dict(properties):
            player = player if moves else 1
        elif name in _PLAYERS:
            player = player if moves else _PLAYERS[name]
            if _PLAYERS[name] != (player + len(moves)) % 2:
                raise UsageError(f"Move {len(moves) + 1}, {token}, is out of turn.")
            row, column = (size, 0) if value.lower() in ("", "tt") else _point(value, size, token)
            moves.append(row * size + column)
    return MainLine(stones, player, moves)


def write(record: Record, size: int, komi: float, lead: float) -> str:
    """The record is of a game from the empty board, which Black ends `lead` points ahead."""
    margin = "R" if record.resigned else f"{abs(lead):g}"
    result = f"{'B' if record.result > 0 else 'W'}+{margin}" if record.result else "0"
    black, white = (re.sub(r"[\\\]]", r"\\\g<0>", name) for name in record.players)
    letters = string.ascii_lowercase[:size]
    points = [*(column + row for row in letters for column in letters), ""]
    moves = [f";{'BW'[ply % 2]}[{points[move]}]" for ply, move in enumerate(record.moves)]
    lines = ["".join(moves[start : start + 12]) for start in range(0, len(moves), 12)]
    root = (
        f"(;FF[4]GM[1]CA[UTF-8]SZ[{size}]KM[{komi:g}]RU[Chinese]GN[{record.number}]"
        f"PB[{black}]PW[{white}]RE[{result}]"
    )
    return "\n".join([root, *lines]) + ")\n"


def _main_line(text: str) -> Iterator[tuple[str, str]]:
    """Yields each property's values. The first closing bracket ends the first variation."""
    root = re.search(r"\(\s*;", text)
    if root is None:
        raise UsageError("An SGF record begins with '(;'.")
    place = root.start()
    while token := _TOKEN.match(text, place):
        if not token["name"]:
            return
        # Old files spell names out, as in AddBlack. Only the capitals count.
        name = re.sub("[a-z]", "", token["name"]) or token["name"].upper()
        for value in re.findall(_VALUE, token["values"], re.S):
            yield name, value.strip()
        place = token.end()
    rest = text[place:].strip()
    raise UsageError(
        f"The SGF cannot be read at {rest[:20]!r}." if rest else "The SGF lacks its ')'."
    )


def _point(text: str, size: int, token: str) -> tuple[int, int]:
    numbers = [string.ascii_lowercase[:size].find(letter) for letter in text.lower()]
    if len(numbers) != 2 or min(numbers) < 0:
        raise UsageError(f"{token} is not a point of a board of size {size}.")
    return numbers[1], numbers[0]

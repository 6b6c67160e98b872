"""Checkers: `rules.py` plays it, and this file reads and writes Portable Draughts Notation."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from jaxzero.errors import UsageError
from jaxzero.games.checkers.rules import STEPS, CheckersRules, Pieces, must_jump
from jaxzero.games.contract import BOARD_AXES, Diagram, Legend
from jaxzero.games.grid import Grid
from jaxzero.games.notation import scoresheet_moves
from jaxzero.games.squares import DARK, board_of, planes

_GRID = Grid(8, 8)
# Where each player sees the squares numbered 1 to 32. Black, who starts, sets up on 1 to 12.
_NUMBERED = DARK[::-1], DARK
_FEN = re.compile(r'\s*(?:\[\s*FEN\s*)?"?([^"\]]*:[^"\]]*)"?\s*\]?(.*)', re.S | re.I)


@dataclasses.dataclass(frozen=True)
class Checkers(CheckersRules):
    """English draughts. A move is 11-15 or 15x24; a position is moves, or a PDN FEN."""

    legend = Legend(
        BOARD_AXES,
        (
            *(
                f"the {side}'s {kind}"
                for side in ("mover", "opponent")
                for kind in ("men", "kings")
            ),
            "the piece that must jump on",
            "plies since a capture or a move of a man, over 80",
        ),
        "4 * (8 * row + column) + diagonal: up left, up right, down left, down right. "
        "It is a jump whenever there is one to make.",
        "The board is turned so that the mover goes up it.",
        [f"{side} {does}" for side in ("Black", "White") for does in ("steps", "jumps")],
    )

    def move_names(self) -> Sequence[str]:
        names = []
        for squares in _NUMBERED:
            number = {square: index + 1 for index, square in enumerate(squares.tolist())}
            for sign, steps in (("-", STEPS), ("x", 2 * STEPS)):
                names += [
                    f"{number[start]}{sign}{number[goal]}" if start in number and goal >= 0 else ""
                    for (start, _), goal in np.ndenumerate(_GRID.neighbours(steps))
                ]
        return names

    def naming(self, state: Pieces) -> Int[Array, ""]:
        return 2 * state.player + must_jump(state)

    def split_moves(self, text: str) -> Sequence[str]:
        return scoresheet_moves(text)

    def spell_out(self, state: Pieces, text: str) -> Sequence[str]:
        """Reads a chain of jumps, written in full as 9x18x27 or by its ends as 9x27."""
        stops = re.split("[-x]", text.lower())
        routes = [route for route in self._routes(state) if route[0] == stops[0]]
        fitting = [route for route in routes if route[: len(stops)] == stops][:1]
        if fitting and len(stops) > 1:
            fitting = [stops]
        else:
            fitting = [route for route in routes if [route[0], route[-1]] == stops]
        if len(fitting) > 1:
            raise UsageError(f"{text!r} could be {' or '.join(map('x'.join, fitting))}.")
        return [f"{a}x{b}" for route in fitting for a, b in itertools.pairwise(route)]

    def _routes(self, state: Pieces) -> Iterator[list[str]]:
        """Yields the squares of each whole chain of jumps."""
        for name, action in self.legal_names(state).items():
            if "x" in name:
                start, goal = name.split("x")
                after = _step(self, state, action)
                onward = list(self._routes(after)) if self.is_mid_move(after) else []
                yield from ([start, *route] for route in onward or [[goal]])

    def set_up(self, text: str) -> tuple[Pieces | None, str]:
        if ":" not in text or not (fen := _FEN.match(text)):
            return None, text
        turn, *sides = "".join(fen[1].upper().split()).removesuffix(".").split(":")
        if turn not in ("B", "W"):
            raise UsageError(f"{turn[:20]!r} should be B or W, for the side to move.")
        if sorted(side[:1] for side in sides) != ["B", "W"]:
            raise UsageError(
                f"{':'.join(sides)[:40]!r} should list each side once, as in W21,K30:B1-4."
            )
        marks = _read_pieces(sides)
        player = "BW".index(turn)
        own, other, kings = (
            board_of(int(_NUMBERED[player][n - 1]) for n, mark in marks.items() if part in mark)
            for part in (turn, "WB"[player], "K")
        )
        start = self.init(jax.random.key(0))
        start = dataclasses.replace(
            start, own=own, other=other, kings=kings, player=jnp.int8(player)
        )
        return jax.jit(self.judge)(start), fen[2]

    def format_position(self, state: Pieces) -> str:
        """Returns a FEN, which cannot show a chain under way or how near a draw is."""
        marks = list(enumerate(self._marks(state), 1))
        white, black = (
            ",".join(f"{'K' * mark.isupper()}{n}" for n, mark in marks if mark.lower() == side)
            for side in "wb"
        )
        return f"{'BW'[state.player]}:W{white}:B{black}"

    def _marks(self, state: Pieces) -> list[str]:
        """Returns what stands on the squares 1 to 32: b or w, in capitals for a king, or a dot."""
        seen = np.asarray(jax.jit(planes)(state.own, state.other, state.kings)).reshape(64, 3)
        own, other = "wb" if state.player else "bw"
        return [
            (str.upper if king else str)(own if mine else other if theirs else ".")
            for mine, theirs, king in seen[_NUMBERED[state.player]]
        ]

    def diagram(self, state: Pieces) -> Diagram:
        marks, names = np.full(64, "."), np.full(64, "  ")
        marks[_NUMBERED[0]], names[_NUMBERED[0]] = self._marks(state), np.arange(1, 33)
        return Diagram(
            marks.reshape(8, 8), np.char.strip(names).reshape(8, 8), "checkers", ("Black", "White")
        )

    def draw(self, state: Pieces) -> str:
        """Draws Black at the top, beside the numbers of each row's squares."""
        marks = np.full(64, " ")
        marks[DARK] = self._marks(state)
        rows = enumerate(marks.reshape(8, 8))
        return "\n".join(f"{' '.join(row)}  {4 * i + 1}-{4 * i + 4}" for i, row in rows)


_step = jax.jit(Checkers.step, static_argnums=0)


def _read_pieces(sides: Sequence[str]) -> dict[int, str]:
    """Returns B, W, BK or WK for each square that a FEN's lists fill."""
    marks: dict[int, str] = {}
    for side, listed in ((side[0], side[1:]) for side in sides):
        for token in filter(None, listed.split(",")):
            piece = re.fullmatch(r"(K?)([0-9]{1,2})(?:-([0-9]{1,2}))?", token)
            if not piece or not 1 <= int(piece[2]) <= int(piece[3] or piece[2]) <= 32:
                raise UsageError(f"{token[:20]!r} is not a square from 1 to 32.")
            for number in range(int(piece[2]), int(piece[3] or piece[2]) + 1):
                if number in marks:
                    raise UsageError(f"{token!r} puts a second piece on {number}.")
                if not piece[1] and (number > 28 if side == "B" else number < 5):
                    raise UsageError(
                        f"{token!r} is a man on the far row, where it would be a king."
                    )
                marks[number] = side + piece[1]
        if sum(side in mark for mark in marks.values()) > 12:
            raise UsageError(f"{side + listed[:40]!r} lists more than 12 pieces.")
    if not marks:
        raise UsageError("The board has no pieces.")
    return marks

"""Chess: `moves.py` and `rules.py` play it, `fen.py` and `pgn.py` are its formats, and this
file reads moves.
"""

import dataclasses
import re
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from jaxzero.errors import UsageError
from jaxzero.games.chess import fen, pgn
from jaxzero.games.chess.moves import KINDS, STEPS, UNDERPROMOTIONS
from jaxzero.games.chess.rules import ChessRules, Position
from jaxzero.games.contract import BOARD_AXES, Diagram, Legend
from jaxzero.games.notation import scoresheet_moves
from jaxzero.games.records import Record
from jaxzero.games.squares import planes

_ALGEBRAIC = re.compile(
    r"(?P<piece>[NBRQK]?)(?P<file>[a-h]?)(?P<rank>[1-8]?)[-x]?(?P<goal>[a-h][1-8])=?(?P<new>[NBRQnbrq]?)"
)


@dataclasses.dataclass(frozen=True)
class Chess(ChessRules):
    """Chess, with all its draws. A move is e2e4, e7e8q or Nf3; a position is a FEN, or moves."""

    record_suffix = ".pgn"
    legend = Legend(
        BOARD_AXES,
        (
            *(
                f"the {side}'s {piece}"
                for side in ("mover", "opponent")
                for piece in ("pawns", "knights", "bishops", "rooks", "queens", "king")
            ),
            "rooks that may castle",
            "the en passant square, and the pawns that can take there",
            "all ones if the position has come up before",
            "plies since a capture or a pawn move, over 100",
        ),
        "73 * (8 * row + column) + kind, for the square that is left. Directions and leaps are "
        "(rows down, columns right) in sorted order. Kinds 0 to 55 are 8 * (distance - 1) + "
        "direction, 56 to 63 are the knight's leaps, and 64 to 72 are 3 * (knight, bishop, rook) "
        "+ direction for a promotion. Any other promotion is to a queen.",
        "Black sees the board upside down, with the a-file still on the left.",
        [f"{side} moves {what}" for side in ("White", "Black") for what in ("a piece", "a pawn")],
    )

    def move_names(self) -> Sequence[str]:
        """For each player, the names of moves by pieces and then by pawns."""
        squares = fen.GRID.cell_names()

        def name(start: int, kind: int, goal: int, flip: int, queen: str) -> str:
            new = queen if kind < UNDERPROMOTIONS else "nbr"[(kind - UNDERPROMOTIONS) // 3]
            promoting = (start < 16 and goal < 8 and kind < 3) or kind >= UNDERPROMOTIONS
            return (
                squares[start ^ flip] + squares[goal ^ flip] + new * promoting if goal >= 0 else ""
            )

        goals = list(np.ndenumerate(fen.GRID.neighbours(STEPS)))
        return [
            name(start, kind, int(goal), flip, queen)
            for flip in (0, 56)
            for queen in ("", "q")
            for (start, kind), goal in goals
        ]

    def naming(self, state: Position) -> Int[Array, " actions"]:
        return 2 * state.player + jnp.repeat(planes(state.board.pawns).ravel(), KINDS)

    def split_moves(self, text: str) -> Sequence[str]:
        return scoresheet_moves(text)

    def set_up(self, text: str) -> tuple[Position | None, str]:
        """A FEN may be followed by the word "moves" and moves, as in UCI."""
        board, *moves = re.split(r"\bmoves\b", text, maxsplit=1, flags=re.IGNORECASE)
        fields = board.split()
        if [field.lower() for field in fields] == ["startpos"]:
            return None, "".join(moves)
        if not fields or "/" not in fields[0]:
            return None, text
        if len(fields) > 6:
            raise UsageError(
                f"{fields[6][:20]!r} follows a whole FEN. Put 'moves' before any moves."
            )
        return fen.read(self, fields), "".join(moves)

    def spell_out(self, state: Position, text: str) -> Sequence[str]:
        """Reads standard algebraic notation. Case matters only where b could be a bishop."""
        bare, rank = text.rstrip("+#!?"), "18"[state.player]
        castles = {"o-o": f"Ke{rank}g{rank}", "o-o-o": f"Ke{rank}c{rank}"}
        bare = castles.get(bare.lower().replace("0", "o"), bare)
        pieces = dict(zip(fen.GRID.cell_names(), fen.marks_of(state).ravel(), strict=True))
        legal = self.legal_names(state)
        for spelling in (bare[:1] + bare[1:].lower(), bare.lower(), bare.capitalize()):
            if not (wanted := _ALGEBRAIC.fullmatch(spelling)):
                continue
            piece, file, rank, goal, new = wanted.groups()
            # A pawn that names no file stays on its own. A whole origin needs no letter.
            pattern = f"{file or ('.' if piece else goal[0])}{rank or '.'}{goal}{new.lower()}"
            letters = piece or ("PNBRQK" if file and rank else "P")
            fitting = [
                n for n in legal if re.fullmatch(pattern, n) and pieces[n[:2]].upper() in letters
            ]
            if len(fitting) > 1:
                raise UsageError(f"{text[:20]!r} could be {' or '.join(fitting)}.")
            if fitting:
                return fitting
        return []

    def format_position(self, state: Position) -> str:
        return fen.write(state)

    format_fen = format_position

    def unclaimed(self, state: Position) -> Position:
        return ChessRules.judge(dataclasses.replace(self, draws=False), state)

    def diagram(self, state: Position) -> Diagram:
        return fen.GRID.diagram(fen.marks_of(state), "chess", ("White", "Black"))

    def write_record(self, record: Record) -> str:
        return pgn.write(self, record)

    def draw(self, state: Position) -> str:
        return fen.GRID.draw(fen.marks_of(state))

"""Forsyth-Edwards Notation. Boards here have White at the bottom, whoever is to move."""

import re

import jax
import numpy as np

from jaxzero.errors import UsageError
from jaxzero.games.bitboard import Bitboard
from jaxzero.games.chess.moves import Board, count_checks, with_passant
from jaxzero.games.chess.rules import ChessRules, Position, piece_boards
from jaxzero.games.grid import Grid
from jaxzero.games.squares import SQUARES, board_of, planes

GRID = Grid(8, 8)
_NAMES = GRID.cell_names()
_CASTLING = {"K": (60, 63), "Q": (60, 56), "k": (4, 7), "q": (4, 0)}  # The king and the rook.
_COLOURS = "White", "Black"
_MAX_COUNT = 20_000


def read(rules: ChessRules, fields: list[str]) -> Position:
    """Reads a FEN's fields, and refuses what is plainly impossible. The counters are optional."""
    if len(fields) < 4:
        raise UsageError(
            f"After {fields[-1][:80]!r} the FEN stops short. It needs the pieces, the side to "
            "move, the castling rights and the en passant square."
        )
    placement, turn, rights, passed, *counters = fields
    marks = _read_placement(placement)
    if turn.lower() not in ("w", "b"):
        raise UsageError(f"{turn[:20]!r} should be w or b, for the side to move.")
    player = "wb".index(turn.lower())
    for counter in counters:
        if not re.fullmatch("[0-9]{1,5}", counter) or int(counter) > _MAX_COUNT:
            raise UsageError(f"{counter[:20]!r} should be a count of moves, up to {_MAX_COUNT:,}.")
    quiet, move_number = [*map(int, counters), *[0, 1][len(counters) :]]

    def seen(squares: list[int]) -> Bitboard:
        return board_of(square ^ 56 * player for square in squares)

    def pieces(letters: str) -> Bitboard:
        return seen([square for square, mark in enumerate(marks) if mark in letters])

    sides = pieces("PNBRQK"), pieces("pnbrqk")
    board = Board(
        sides[player],
        sides[1 - player],
        pieces("Pp"),
        pieces("Nn"),
        pieces("BbQq"),
        pieces("RrQq"),
        seen(_read_castlers(rights, marks)),
        seen(_read_passed(passed, marks, player)),
    )
    kings = np.divmod([marks.index("K"), marks.index("k")], 8)
    if np.ptp(kings, axis=1).max() == 1:
        raise UsageError(f"In {placement!r} the kings touch.")
    board, checks, exposed = _complete(board)
    if checks > 2:
        raise UsageError(f"In {placement!r} {checks} pieces give check, and no move leads to that.")
    if exposed:
        raise UsageError(
            f"{turn!r} gives {_COLOURS[player]} the move, but {_COLOURS[1 - player]} is in check."
        )
    return _judge(rules, rules.arrange(board, player, quiet, max(move_number, 1)))


_judge = jax.jit(ChessRules.judge, static_argnums=0)


@jax.jit
def _complete(board: Board) -> tuple[Board, jax.Array, jax.Array]:
    return with_passant(board, board.passant), count_checks(board), count_checks(board.turned())


def _read_placement(placement: str) -> str:
    """Returns a letter or a dot for each square."""
    ranks = placement.split("/")
    if len(ranks) != 8:
        raise UsageError(f"{placement[:80]!r} has {len(ranks)} ranks, not 8.")
    marks = ""
    for number, rank in zip(range(8, 0, -1), ranks, strict=True):
        if stray := re.search("[^1-8PNBRQKpnbrqk]", rank):
            raise UsageError(f"{stray[0]!r}, in rank {number}, is not a piece.")
        row = re.sub("[1-8]", lambda run: "." * int(run[0]), rank)
        if len(row) != 8:
            raise UsageError(f"{rank[:20]!r}, rank {number}, covers {len(row)} squares, not 8.")
        if number in (1, 8) and "p" in row.lower():
            raise UsageError(f"{rank!r} puts a pawn on rank {number}.")
        marks += row
    for colour, side in zip(_COLOURS, (marks, marks.swapcase()), strict=True):
        if side.count("K") != 1:
            raise UsageError(f"In {placement!r} {colour} has {side.count('K')} kings.")
        usual = {"P": 0, "N": 2, "B": 2, "R": 2, "Q": 1}
        if sum(max(side.count(piece) - count, 0) for piece, count in usual.items()) > 8:
            raise UsageError(
                f"In {placement!r} {colour} has more pawns and promoted pieces than 8."
            )
    return marks


def _read_castlers(rights: str, marks: str) -> list[int]:
    if not re.fullmatch("-|[KQkq]{1,4}", rights):
        raise UsageError(f"{rights[:20]!r} should be - or some of KQkq, for the castling rights.")
    for right in rights.strip("-"):
        king, rook = _CASTLING[right]
        if marks[king] + marks[rook] != ("KR" if right.isupper() else "kr"):
            raise UsageError(
                f"The castling right {right!r} needs the king on {_NAMES[king]} "
                f"and a rook on {_NAMES[rook]}."
            )
    return [_CASTLING[right][1] for right in rights.strip("-")]


def _read_passed(name: str, marks: str, player: int) -> list[int]:
    if name == "-":
        return []
    if not re.fullmatch(f"[a-h]{'63'[player]}", name.lower()):
        raise UsageError(
            f"{name[:20]!r} should be - or an en passant square on rank {'63'[player]}."
        )
    square, ahead = _NAMES.index(name.lower()), (8, -8)[player]
    if marks[square - ahead] + marks[square] + marks[square + ahead] != ".." + "pP"[player]:
        raise UsageError(f"No pawn can just have crossed the en passant square {name!r}.")
    return [square]


@jax.jit
def _planes(board: Board) -> jax.Array:
    return planes(board.own, board.castlers, board.passant, *piece_boards(board))


def _unflipped(state: Position) -> np.ndarray:
    return np.asarray(_planes(state.board))[:: -1 if state.player else 1]


def marks_of(state: Position) -> np.ndarray:
    """Returns 8 x 8 letters and dots."""
    seen = _unflipped(state)
    letters = np.select(list(np.moveaxis(seen[..., 3:], -1, 0)), list("pnbrqk"), ".")
    return np.where(seen[..., 0] != state.player, np.char.upper(letters), letters)


def write(state: Position) -> str:
    """The en passant square is shown only if a pawn can legally take there."""
    ranks = "/".join(map("".join, marks_of(state)))
    _, castlers, passant = _unflipped(state).reshape(64, -1).T[:3]
    rights = "".join(right for right, (_, rook) in _CASTLING.items() if castlers[rook])
    passed = "".join(_NAMES[square] for square in SQUARES[2::3].ravel() if passant[square])
    placement = re.sub(r"\.+", lambda run: str(len(run[0])), ranks)
    turn = "wb"[state.player]
    return f"{placement} {turn} {rights or '-'} {passed or '-'} {state.quiet} {state.move_number}"

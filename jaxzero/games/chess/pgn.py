"""Writes games in Portable Game Notation."""

import datetime
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jaxzero.games.chess.moves import count_checks
from jaxzero.games.chess.rules import Position, piece_boards
from jaxzero.games.records import Record, replay
from jaxzero.games.squares import planes


class _Sight(NamedTuple):
    """What it takes to spell a move."""

    pieces: Int[Array, " 64"]  # From the mover's side: 0 for none, and 1 to 6 for PNBRQK.
    legal: Int[Array, " slots"]
    namings: Int[Array, " slots"]
    checked: Bool[Array, ""]


def _look(game: Any, state: Position, _: Array) -> _Sight:
    kinds = planes(*piece_boards(state.board)).reshape(64, 6)
    legal = game.list_actions(state)
    pieces = jnp.sum(kinds * jnp.arange(1, 7)[None], axis=1)
    return _Sight(pieces, legal, game.naming_of(state, legal), count_checks(state.board) > 0)


def write(game: Any, record: Record) -> str:
    """The record is of a game from the usual start."""
    seen, words = replay(game, record, _look), []
    for ply, action in enumerate(record.moves.tolist()):
        listed = seen.legal[ply] < game.num_actions
        legal = seen.legal[ply][listed]
        names = game.format_moves(legal, seen.namings[ply][listed])
        pieces = seen.pieces[ply].reshape(8, 8)[:: 1 if ply % 2 else -1].tolist()
        mate = ply + 1 == len(record.moves) and record.result and not record.resigned
        sign = ("#" if mate else "+") * bool(seen.checked[ply + 1])
        words += [f"{ply // 2 + 1}."] * (ply % 2 == 0)
        words.append(_algebraic(names[legal.tolist().index(action)], names, pieces) + sign)
    tags = {
        "Event": "jaxzero match",
        "Site": "?",
        "Date": f"{datetime.date.today():%Y.%m.%d}",
        "Round": str(record.number),
        "White": record.players[0],
        "Black": record.players[1],
        "Result": record.score,
    }
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"'})
    head = "".join(f'[{tag} "{value.translate(escapes)}"]\n' for tag, value in tags.items())
    moves = textwrap.fill(" ".join([*words, record.score]), 79, break_on_hyphens=False)
    return f"{head}\n{moves}\n\n"


def _algebraic(move: str, legal: Sequence[str], pieces: list[list[int]]) -> str:
    """Respells a move such as g1f3. `pieces` are by rank and file, from a1."""

    def piece_on(square: str) -> str:
        return " PNBRQK"[pieces[int(square[1]) - 1][ord(square[0]) - ord("a")]].strip()

    origin, goal, new = move[:2], move[2:4], move[4:]
    piece = piece_on(origin)
    if piece == "K" and origin[0] + goal[0] in ("eg", "ec"):
        return "O-O" if goal[0] == "g" else "O-O-O"
    if piece == "P":
        return f"{origin[0]}x" * (origin[0] != goal[0]) + goal + f"={new.upper()}" * bool(new)
    rivals = [m[:2] for m in legal if m[2:4] == goal and m != move and piece_on(m[:2]) == piece]
    hint = next(h for h in ("", *origin, origin) if not any(h in rival for rival in rivals))
    return piece + hint + "x" * bool(piece_on(goal)) + goal

"""Writes the position suites that ship with jaxzero. Needs the `test` extra.

Solvers label the positions: bitbully for Connect Four, and minimax on OpenSpiel's rules for
tic-tac-toe. Only positions where some legal move is a mistake are kept. The suites measure
players, and never feed training.
"""

import csv
import functools
import random
from collections.abc import Iterator
from pathlib import Path

import bitbully
import pyspiel

SUITES = Path(__file__).parents[1] / "jaxzero" / "arena" / "suites"
CONNECT4_SETS = {"opening": range(3, 14), "middle": range(14, 26), "end": range(26, 37)}
CONNECT4_SET_SIZE = 1000

Row = tuple[str, str, int, str]


def row(name: str, position: str, results: dict[str, int]) -> Iterator[Row]:
    """Yields the position's row, given each move's result, unless all moves are as good."""
    value = max(results.values())
    if min(results.values()) < value:
        yield name, position, value, " ".join(sorted(m for m in results if results[m] == value))


def quiet_line(rng: random.Random, length: int) -> list[int] | None:
    """Plays random moves that never leave the opponent a win in one. It may get stuck."""
    board, line = bitbully.Board(), []
    while len(line) < length:
        safe = [m for m in sorted(board.legal_moves()) if not board.play_on_copy(m).can_win_next()]
        if not safe:
            return None
        line.append(rng.choice(safe))
        board.play(line[-1])
    return line


def connect4() -> Iterator[Row]:
    rng, solver = random.Random(0), bitbully.BitBully()
    for name, lengths in CONNECT4_SETS.items():
        rows: dict[Row, None] = {}
        while len(rows) < CONNECT4_SET_SIZE:
            if line := quiet_line(rng, rng.choice(lengths)):
                scores = solver.score_all_moves(bitbully.Board(line))
                results = {str(move + 1): (s > 0) - (s < 0) for move, s in scores.items()}
                rows |= dict.fromkeys(row(name, "".join(str(m + 1) for m in line), results))
        yield from rows


def tictactoe() -> Iterator[Row]:
    game = pyspiel.load_game("tic_tac_toe")
    names = [f"{column}{rank}" for rank in "321" for column in "abc"]
    rows: list[Row] = []

    @functools.cache
    def solve(crosses: tuple[int, ...], noughts: tuple[int, ...]) -> int:
        """Returns the result for the player to move."""
        state = game.new_initial_state()
        for ply in range(len(crosses) + len(noughts)):
            state.apply_action((crosses, noughts)[ply % 2][ply // 2])
        results = {}
        for move in state.legal_actions():
            after, sides = state.child(move), [crosses, noughts]
            sides[state.current_player()] = tuple(sorted((*sides[state.current_player()], move)))
            over = after.is_terminal()
            results[names[move]] = int(abs(after.returns()[0])) if over else -solve(*sides)
        rows.extend(row("all", " ".join(names[move] for move in state.history()), results))
        return max(results.values())

    solve((), ())
    yield from rows


if __name__ == "__main__":
    for make in (connect4, tictactoe):
        with (SUITES / f"{make.__name__}.csv").open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerows([("set", "position", "value", "best"), *make()])

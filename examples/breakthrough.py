"""A game that moves pieces: Breakthrough on 6 x 6. The first to reach the far row wins.

jaxzero check examples/breakthrough.py:Breakthrough
jaxzero train examples/breakthrough.py:Breakthrough --minutes 1
"""

from jax import Array

from jaxzero.games import Grid, MovingGame, look


class Breakthrough(MovingGame):
    grid = Grid(rows=6, columns=6)
    steps = ((-1, -1), (-1, 0), (-1, 1))
    symmetric = True

    def start(self) -> list[list[int]]:
        return [[piece] * 6 for piece in (-1, -1, 0, 0, 1, 1)]

    def can_move(self, board: Array, step: tuple[int, int]) -> Array:
        ahead = look(board, step)
        # A plain `if` may test `step`, which is fixed, but never `board`.
        if step == (-1, 0):
            return (board == 1) & (ahead == 0)
        return (board == 1) & (ahead != 1)

    def has_won(self, board: Array) -> Array:
        return (board[0] == 1).any()

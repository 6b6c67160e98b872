"""A game that places pieces: four in a row on 5 x 5, where a square of four also wins.

jaxzero check examples/squares.py:Squares
jaxzero train examples/squares.py:Squares --minutes 1
"""

from jax import Array

from jaxzero.games import Grid, PlacingGame, has_line, look


class Squares(PlacingGame):
    grid = Grid(rows=5, columns=5)
    symmetric = True

    def has_won(self, board: Array) -> Array:
        mine = board == 1
        square = mine & look(mine, (0, 1)) & look(mine, (1, 0)) & look(mine, (1, 1))
        return has_line(mine, 4) | square.any()

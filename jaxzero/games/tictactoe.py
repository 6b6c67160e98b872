"""Tic-tac-toe: small enough to solve in a test."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from jaxzero.games.contract import Symmetry
from jaxzero.games.grid import Grid
from jaxzero.games.in_a_row import InARow, Stones


@dataclasses.dataclass(frozen=True)
class TicTacToe(InARow):
    """Tic-tac-toe. A move is a cell, a1 to c3; a position is moves with spaces between."""

    grid = Grid(rows=3, columns=3)
    line = 3
    num_actions = 9
    max_steps = 9

    def action_cells(self) -> list[Int[np.ndarray, " cells"]]:
        return list(self.grid.cells.reshape(-1, 1))

    def symmetries(self) -> list[Symmetry]:
        return [Symmetry(cells, cells) for cells in self.grid.turnings()]

    def move_names(self) -> Sequence[str]:
        return self.grid.cell_names()

    def draw(self, state: Stones) -> str:
        return self.grid.draw(self.marks(state), "abc", number_rows=True)

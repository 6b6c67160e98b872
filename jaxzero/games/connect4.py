"""Connect Four: drop stones into 7 columns of 6, and line up four."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from jaxzero.games.bitboard import Bitboard
from jaxzero.games.contract import BOARD_AXES, STONES, Diagram, Legend, Symmetry
from jaxzero.games.grid import Grid
from jaxzero.games.in_a_row import InARow, Stones, upright


@dataclasses.dataclass(frozen=True)
class Connect4(InARow):
    """Connect Four on 6 rows and 7 columns. A move is a column, 1 to 7; a position is 4453."""

    grid = Grid(rows=6, columns=7)
    line = 4
    num_actions = 7
    max_steps = 42
    legend = Legend(BOARD_AXES, STONES, "The column, from 0.")

    def action_cells(self) -> list[Int[np.ndarray, " cells"]]:
        return list(self.grid.cells.T)

    def open_cells(self, state: Stones) -> Bitboard:
        supported = (state.own | state.other) << 1 | self.board_of(self.grid.cells[-1])
        return super().open_cells(state) & supported

    def symmetries(self) -> list[Symmetry]:
        return [Symmetry(cells, cells[: self.num_actions]) for cells in self.grid.mirrorings()]

    def move_names(self) -> Sequence[str]:
        return tuple("1234567")

    def split_moves(self, text: str) -> Sequence[str]:
        return "".join(super().split_moves(text))

    def draw(self, state: Stones) -> str:
        return self.grid.draw(self.marks(state), self.move_names(), number_rows=False)

    def diagram(self, state: Stones) -> Diagram:
        return upright(self.marks(state))

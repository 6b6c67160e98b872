"""Freestyle Gomoku: five or more in a row win, and no opening is barred."""

import dataclasses

from jaxzero.games.contract import Diagram
from jaxzero.games.grid import Grid, check_size
from jaxzero.games.in_a_row import FreePlacement, Stones


@dataclasses.dataclass(frozen=True)
class Gomoku(FreePlacement):
    """Gomoku, five or more in a row on 15 x 15. A move is a cell such as h8."""

    size: int = 15
    line = 5
    moves_per_cell = 1

    def __post_init__(self) -> None:
        check_size(self.size, 5, 19)

    @property
    def grid(self) -> Grid:
        return Grid(self.size, self.size)

    @property
    def num_actions(self) -> int:  # type: ignore[override]
        return self.grid.size

    @property
    def max_steps(self) -> int:  # type: ignore[override]
        return self.grid.size

    def diagram(self, state: Stones) -> Diagram:
        return self.grid.diagram(self.marks(state), "go", ("Black", "White"))

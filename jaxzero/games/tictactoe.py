"""Tic-tac-toe: small enough to solve in a test."""

import dataclasses

from jaxzero.games.contract import Diagram
from jaxzero.games.grid import Grid
from jaxzero.games.in_a_row import FreePlacement, Stones


@dataclasses.dataclass(frozen=True)
class TicTacToe(FreePlacement):
    """Tic-tac-toe. A move is a cell, a1 to c3; a position is moves with spaces between."""

    grid = Grid(rows=3, columns=3)
    line = 3
    num_actions = 9
    max_steps = 9

    def diagram(self, state: Stones) -> Diagram:
        return self.grid.diagram(self.marks(state), "noughts")

"""The rules that Connect Four, tic-tac-toe and Gomoku share: place stones, and win with a line."""

import abc
import dataclasses
import functools
import itertools
import operator
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, Int8, PRNGKeyArray

from jaxzero.games.bitboard import Bitboard, pick, unpack
from jaxzero.games.contract import BOARD_AXES, BY_CELL, STONES, Diagram, Legend, Symmetry
from jaxzero.games.duel import GOING, Duel, status_of
from jaxzero.games.fusion import unfused
from jaxzero.games.grid import Grid, placements, stone_marks


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Stones:
    own: Bitboard  # The stones of the player to move.
    other: Bitboard
    player: Int8[Array, ""]
    status: Int8[Array, ""]

    @property
    def over(self) -> Bool[Array, ""]:
        return self.status != GOING


Position = TypeVar("Position", bound=Stones)


class InARow(Duel):
    """Bits run up each column in turn, with one spare bit on top so that no line wraps around."""

    line: int  # How many stones in a row win.

    @property
    @abc.abstractmethod
    def grid(self) -> Grid: ...

    @abc.abstractmethod
    def action_cells(self) -> list[Int[np.ndarray, " cells"]]:
        """Returns, for each action, the cells where it may put a stone."""

    def all_cells(self, state: Stones) -> Bitboard:
        return self.board_of(self.grid.cells)

    def open_cells(self, state: Stones) -> Bitboard:
        """Returns the cells that can take a stone now."""
        return self.all_cells(state) & ~(state.own | state.other)

    @property
    def bits(self) -> Int[np.ndarray, "rows columns"]:
        row, column = np.divmod(self.grid.cells, self.grid.columns)
        return column * (self.grid.rows + 1) + self.grid.rows - 1 - row

    def board_of(self, cells: Int[np.ndarray, "..."]) -> Bitboard:
        return Bitboard.of(self.bits.ravel()[cells].ravel(), int(self.bits.max()) + 1)

    def init(self, key: PRNGKeyArray) -> Stones:
        empty = jax.tree.map(jnp.asarray, self.board_of(self.grid.cells[:0]))
        return Stones(empty, empty, jnp.int8(0), jnp.int8(GOING))

    def move(self, state: Position, action: Int[Array, ""]) -> Position:
        reach = pick([self.board_of(cells) for cells in self.action_cells()], action)
        placed = state.own | reach & self.open_cells(state)
        full = ~(self.all_cells(state) & ~(placed | state.other)).any()
        won = self._has_line(placed)
        status = status_of(won | full, -1 * won)
        return dataclasses.replace(
            state, own=state.other, other=placed, player=1 - state.player, status=status
        )

    @property
    def _strides(self) -> tuple[int, ...]:
        """How many bits apart the cells of a line are, in each direction."""
        return 1, self.grid.rows, self.grid.rows + 1, self.grid.rows + 2

    def _has_line(self, stones: Bitboard) -> Bool[Array, ""]:
        def starts(stride: int) -> Bitboard:
            return functools.reduce(operator.and_, (stones >> stride * i for i in range(self.line)))

        return functools.reduce(operator.or_, map(starts, self._strides)).any()

    def _completing(self, stones: Bitboard) -> Bitboard:
        """Returns the bits where one more stone would make a line."""

        def runs(stride: int) -> list[Bitboard]:
            """Entry n marks the bits that have n stones next to them in this direction."""
            beside = (stones >> stride * distance for distance in range(1, self.line))
            return [~stones, *itertools.accumulate(beside, operator.and_)]

        gaps = (
            ahead & behind
            for stride in self._strides
            for ahead, behind in zip(runs(stride), reversed(runs(-stride)), strict=True)
        )
        return functools.reduce(operator.or_, gaps)

    def urgent_actions(self, state: Stones) -> Bool[Array, " actions"]:
        def urgent_cells(state: Stones) -> Bitboard:
            reachable = self.open_cells(state)
            wins, blocks = (self._completing(s) & reachable for s in (state.own, state.other))
            return wins | blocks.only_if(~wins.any())

        # Fused with what follows, all of that would be worked out anew for each action.
        return self.actions_into(unfused(urgent_cells, state))

    def actions_into(self, cells: Bitboard) -> Bool[Array, " actions"]:
        """Marks the actions that may put a stone on one of these cells."""
        reach = np.array([self.board_of(cells).words for cells in self.action_cells()])
        return (cells & Bitboard(tuple(reach.T))).any()

    def legal_actions(self, state: Stones) -> Bool[Array, " actions"]:
        # An action stays legal until the first of its cells, the highest, is taken.
        last_bits = self.bits.ravel()[[cells[0] for cells in self.action_cells()]]
        return ~unpack([state.own | state.other], last_bits)[:, 0] & ~state.over

    def observe(self, state: Stones) -> Bool[Array, "rows columns 2"]:
        """The planes are the mover's stones and the opponent's."""
        return unpack([state.own, state.other], self.bits)

    def marks(self, state: Stones) -> np.ndarray:
        return stone_marks(self, state)


def upright(marks: np.ndarray) -> Diagram:
    """A frame that stones are dropped into. Every cell is named after its column."""
    columns = 1 + np.indices(marks.shape)[1]
    return Diagram(marks, columns.astype(str), "frame", ("Red", "Yellow"))


class FreePlacement(InARow):
    """A stone may go on any empty cell."""

    legend = Legend(BOARD_AXES, STONES, BY_CELL)

    def action_cells(self) -> list[Int[np.ndarray, " cells"]]:
        return list(self.grid.cells.reshape(-1, 1))

    def symmetries(self) -> list[Symmetry]:
        return placements(self.grid.turnings(), self.num_actions)

    def move_names(self) -> list[str]:
        return self.grid.cell_names()

    def draw(self, state: Stones) -> str:
        return self.grid.draw(self.marks(state))

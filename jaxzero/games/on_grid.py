"""Ready-made halves of games on a grid, to which a user adds only the rules.

The rules see a board of int8 from the side of the player concerned: its own pieces are positive,
the opponent's negative and empty cells 0. Turns, rewards, the draw at `max_steps`, observations,
notation and drawing are done here.
"""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, Int8, PRNGKeyArray

from jaxzero.errors import UsageError
from jaxzero.games.contract import BOARD_AXES, BY_CELL, Diagram, Legend, Symmetry
from jaxzero.games.duel import GOING, Duel, status_of
from jaxzero.games.grid import Grid, placements

Board = Int8[Array, "rows columns"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class OnGrid:
    board: Board  # From the mover's side.
    ply: Int[Array, ""]
    player: Int8[Array, ""]
    status: Int8[Array, ""]


class GridGame(Duel):
    moves_per_cell: int
    pieces: str = "XO"  # A letter for each kind of piece 1, 2, ...: player 0's, then player 1's.
    stuck_loses: bool = False  # Otherwise having no legal move is a draw.
    _style = "plain"

    @property
    @abc.abstractmethod
    def grid(self) -> Grid: ...

    @abc.abstractmethod
    def has_won(self, board: Board) -> Bool[Array, ""]:
        """Says whether the positive side has won. It is asked for both sides after each move."""

    @abc.abstractmethod
    def _mask(self, board: Board) -> Bool[Array, " actions"]: ...

    @abc.abstractmethod
    def _play(self, board: Board, action: Int[Array, ""]) -> Board: ...

    def _turn(self, board: Any) -> Any:
        """Returns an array of cells as the other player sees it."""
        return board

    def start(self) -> Any:
        """Returns the first board, from player 0's side."""
        return np.zeros(self.grid.cells.shape)

    def _checked(self, method: str, board: Any) -> Array:
        if (shape := np.shape(board)) != self.grid.cells.shape:
            raise UsageError(
                f"{type(self).__name__}.{method} must return {self.grid.rows} rows of "
                f"{self.grid.columns} cells, not the shape {list(shape)}."
            )
        return jnp.asarray(board)

    @property
    def num_actions(self) -> int:  # type: ignore[override]
        if not isinstance(self.grid, Grid):
            raise UsageError(
                f"{type(self).__name__}.grid must be Grid(rows, columns), not {self.grid!r}."
            )
        return self.grid.size * self.moves_per_cell

    def init(self, key: PRNGKeyArray) -> OnGrid:
        board = self._checked("start", self.start()).astype(jnp.int8)
        return OnGrid(board, jnp.int32(0), jnp.int8(0), jnp.int8(GOING))

    def move(self, state: OnGrid, action: Int[Array, ""]) -> OnGrid:
        played = self._play(state.board, action).astype(jnp.int8)
        board, ply = -self._turn(played), state.ply + 1
        stuck = ~self._mask(board).any()
        # If a move completes a win for both sides, its maker has it.
        lost, won = map(self.has_won, (played, board))
        if np.shape(lost):
            raise UsageError(
                f"{type(self).__name__}.has_won must return one truth value: end it with .any()."
            )
        lead = jnp.where(lost, -1, jnp.where(won, 1, -1 * (stuck & self.stuck_loses)))
        ended = (lead != 0) | stuck | (ply >= self.max_steps)
        return OnGrid(board, ply, 1 - state.player, status_of(ended, lead))

    def legal_actions(self, state: OnGrid) -> Bool[Array, " actions"]:
        return self._mask(state.board) & ~self.is_terminal(state)

    def observe(self, state: OnGrid) -> Bool[Array, "rows columns planes"]:
        """A plane for each kind of the mover's pieces, then for each of the opponent's."""
        kinds = np.arange(1, len(self.pieces) // 2 + 1)
        return state.board[..., None] == np.r_[kinds, -kinds].astype(np.int8)[None, None]

    def _planes(self) -> list[str]:
        kinds = range(1, len(self.pieces) // 2 + 1)
        return [f"the {side}'s pieces of kind {n}" for side in ("mover", "opponent") for n in kinds]

    def _marks(self, state: OnGrid) -> np.ndarray:
        board, kinds = np.asarray(state.board), len(self.pieces) // 2
        marks = np.array([".", *self.pieces[:kinds], *self.pieces[kinds:][::-1]])
        return marks[-self._turn(board) if state.player else board]

    def diagram(self, state: OnGrid) -> Diagram:
        kinds = len(self.pieces) // 2
        sides = self.pieces[:kinds], self.pieces[kinds:]
        return self.grid.diagram(self._marks(state), self._style, sides)

    def draw(self, state: OnGrid) -> str:
        return self.grid.draw(self._marks(state))


class PlacingGame(GridGame):
    """A move puts a piece on a cell, and is named after it: c3."""

    moves_per_cell = 1
    symmetric: bool = False  # Whether the rules hold when the board is turned or flipped.

    @property
    def max_steps(self) -> int:  # type: ignore[override]
        return self.grid.size

    @property
    def legend(self) -> Legend:
        return Legend(BOARD_AXES, self._planes(), BY_CELL)

    def can_place(self, board: Board) -> Bool[Array, "rows columns"]:
        return board == 0

    def place(self, board: Board, row: Array, column: Array) -> Board:
        return board.at[row, column].set(1)

    def _mask(self, board: Board) -> Bool[Array, " actions"]:
        return self._checked("can_place", self.can_place(board)).ravel() != 0

    def _play(self, board: Board, action: Int[Array, ""]) -> Board:
        return self._checked("place", self.place(board, *jnp.divmod(action, self.grid.columns)))

    def symmetries(self) -> list[Symmetry]:
        return placements(self.grid.turnings()[: None if self.symmetric else 1], self.num_actions)

    def move_names(self) -> Sequence[str]:
        return self.grid.cell_names()


class MovingGame(GridGame):
    """A move takes a piece by one of `steps`, and is named after both cells: b2c3.

    Player 1 sees the board upside down, so each side's forward is (-1, 0).
    """

    max_steps = 200
    stuck_loses = True
    _style = "squares"
    symmetric: bool = False  # Whether the rules hold when the board is mirrored left to right.

    @property
    @abc.abstractmethod
    def steps(self) -> Sequence[tuple[int, int]]:
        """Each is (rows down, columns right)."""

    @abc.abstractmethod
    def can_move(self, board: Board, step: tuple[int, int]) -> Bool[Array, "rows columns"]:
        """Marks the pieces that may take `step`. Steps off the board are dropped afterwards."""

    def move_piece(self, board: Board, origin: tuple[Array, ...], goal: tuple[Array, ...]) -> Board:
        """Moves a piece between two (row, column) pairs, replacing whatever was there."""
        return board.at[goal].set(board[origin]).at[origin].set(0)

    @property
    def moves_per_cell(self) -> int:  # type: ignore[override]
        return len(self.steps)

    @property
    def legend(self) -> Legend:
        actions = (
            f"{len(self.steps)} * ({BY_CELL}) + step, for the cell that is left. The steps, as "
            f"(rows down, columns right), are {list(self.steps)}."
        )
        view, namings = "Player 1 sees the board upside down.", ("player 0 moves", "player 1 moves")
        return Legend(BOARD_AXES, self._planes(), actions, view, namings)

    def _turn(self, board: Any) -> Any:
        return board[::-1]

    def _mask(self, board: Board) -> Bool[Array, " actions"]:
        movers = [self._checked("can_move", self.can_move(board, step)) for step in self.steps]
        return (
            jnp.stack(movers, axis=-1).ravel().astype(bool)
            & (self.grid.neighbours(self.steps) >= 0).ravel()
        )

    def _play(self, board: Board, action: Int[Array, ""]) -> Board:
        cells = (
            action // len(self.steps),
            jnp.asarray(self.grid.neighbours(self.steps).ravel())[action],
        )
        origin, goal = (jnp.divmod(cell, self.grid.columns) for cell in cells)
        return self._checked("move_piece", self.move_piece(board, origin, goal))

    def symmetries(self) -> list[Symmetry]:
        (same, mirrored), steps = self.grid.mirrorings(), list(map(tuple, self.steps))
        found = [Symmetry(same, np.arange(self.num_actions))]
        if self.symmetric:
            if lone := [(down, right) for down, right in steps if (down, -right) not in steps]:
                raise UsageError(
                    f"{type(self).__name__} is not symmetric: "
                    f"the step {lone[0]} has no mirror image."
                )
            kinds = np.array([steps.index((down, -right)) for down, right in steps])
            found.append(Symmetry(mirrored, (mirrored[:, None] * len(steps) + kinds).ravel()))
        return found

    def move_names(self) -> Sequence[str]:
        names = np.reshape(self.grid.cell_names(), self.grid.cells.shape)
        return [
            view[start] + view[goal] if goal >= 0 else ""
            for view in (names.ravel(), self._turn(names).ravel())
            for (start, _), goal in np.ndenumerate(self.grid.neighbours(self.steps))
        ]

    def naming(self, state: OnGrid) -> Int[Array, ""]:
        return state.player

"""A rectangular board: the names of its cells, its symmetries and its drawing."""

import dataclasses
import functools
import operator
import string
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, Shaped

from jaxzero.errors import UsageError
from jaxzero.games.contract import Diagram, Game, State, Symmetry

# Steps of (rows down, columns right).
ORTHOGONAL = ((-1, 0), (0, -1), (0, 1), (1, 0))
DIAGONAL = ((-1, -1), (-1, 1), (1, -1), (1, 1))
AROUND = tuple(sorted(ORTHOGONAL + DIAGONAL))


@dataclasses.dataclass(frozen=True)
class Grid:
    """Cells are counted by rows from the top left, as they lie in an observation."""

    rows: int
    columns: int
    letters: str = string.ascii_lowercase  # The names of the columns.
    count_down: bool = False  # Whether row 1 is at the top. In chess it is at the bottom.

    @property
    def size(self) -> int:
        return self.rows * self.columns

    @property
    def cells(self) -> Int[np.ndarray, "rows columns"]:
        return np.arange(self.size).reshape(self.rows, self.columns)

    def neighbours(
        self, steps: Sequence[Sequence[int]] | np.ndarray
    ) -> Int[np.ndarray, "cells steps"]:
        """Returns where each step leads from each cell, or -1 if that is off the board."""
        row, column = np.divmod(self.cells.reshape(-1, 1), self.columns)
        row, column = row + np.array(steps)[:, 0], column + np.array(steps)[:, 1]
        inside = (row >= 0) & (row < self.rows) & (column >= 0) & (column < self.columns)
        return np.where(inside, row * self.columns + column, -1)

    def cell_names(self) -> list[str]:
        if self.columns > len(self.letters):
            raise UsageError(f"Only {len(self.letters)} columns have letters, not {self.columns}.")
        letters = self.letters[: self.columns]
        return [f"{letter}{row}" for row in self._row_numbers() for letter in letters]

    def _row_numbers(self) -> range:
        return range(1, self.rows + 1)[:: 1 if self.count_down else -1]

    def mirrorings(self) -> list[Int[np.ndarray, " cells"]]:
        """Returns where each cell goes if left alone, and if mirrored left to right."""
        return [self.cells.ravel(), self.cells[:, ::-1].ravel()]

    def turnings(self) -> list[Int[np.ndarray, " cells"]]:
        """Returns where each cell goes under each turn or flip: 8 on a square, else 4."""
        turns = range(0, 4, 1 if self.rows == self.columns else 2)
        turned = [np.rot90(self.cells, turn) for turn in turns]
        return [view.ravel() for board in turned for view in (board, board[:, ::-1])]

    def draw(
        self, marks: np.ndarray, columns: Sequence[str] | None = None, *, number_rows: bool = True
    ) -> str:
        """Draws one character for each cell, above the names of the columns."""
        columns = self.letters[: self.columns] if columns is None else columns
        lines = [" ".join(row) for row in [*marks, columns]]
        if number_rows:
            labels = [*self._row_numbers(), ""]
            lines = [f"{label:>2} {line}" for label, line in zip(labels, lines, strict=True)]
        return "\n".join(lines)

    def diagram(self, marks: np.ndarray, style: str = "plain", sides: Any = ("X", "O")) -> Diagram:
        return Diagram(marks, np.reshape(self.cell_names(), self.cells.shape), style, sides)


def check_size(size: int, least: int, most: int) -> None:
    if not least <= size <= most:
        raise UsageError(f"The board's size must be from {least} to {most}, not {size}.")


def placements(turnings: Sequence[np.ndarray], num_actions: int) -> list[Symmetry]:
    """Returns symmetries for actions that are cells. Further ones, such as a pass, stay put."""
    return [Symmetry(cells, np.r_[cells, len(cells) : num_actions]) for cells in turnings]


@functools.partial(jax.jit, static_argnums=0)
def observed(game: Game, state: State) -> Array:
    """For the host, where each operation of `observe` would be compiled and called on its own."""
    return game.observe(state)


def stone_marks(game: Game, state: State) -> np.ndarray:
    """Returns X for player 0, O for player 1 and dots, from the mover's plane and the other's."""
    own, other = "OX" if jax.device_get(state).player else "XO"
    planes = np.asarray(observed(game, state))
    return np.where(planes[..., 1], other, np.where(planes[..., 0], own, "."))


def look(board: Shaped[Array, "rows columns"], step: Sequence[int], outside: int = 0) -> Array:
    """Returns, for each cell, what lies a step of (rows down, columns right) away from it."""
    step = np.clip(step, np.negative(board.shape), board.shape).tolist()
    return jax.lax.pad(board, jnp.array(outside, board.dtype), [(-n, n, 0) for n in step])


def has_line(cells: Bool[Array, "rows columns"], length: int) -> Bool[Array, ""]:
    """Says whether `length` marked cells lie in a row, a column or a diagonal."""

    def starts(down: int, right: int) -> Array:
        ahead = (look(cells, (down * i, right * i)) for i in range(length))
        return functools.reduce(operator.and_, ahead)

    return jnp.any(starts(0, 1) | starts(1, -1) | starts(1, 0) | starts(1, 1))

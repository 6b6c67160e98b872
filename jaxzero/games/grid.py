"""A rectangular board: the names of its cells, its symmetries and its drawing."""

import dataclasses
import string
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int


@dataclasses.dataclass(frozen=True)
class Grid:
    """Cells are counted by rows from the top left, as they lie in an observation."""

    rows: int
    columns: int

    @property
    def cells(self) -> Int[np.ndarray, "rows columns"]:
        return np.arange(self.rows * self.columns).reshape(self.rows, self.columns)

    def cell_names(self) -> list[str]:
        """Names the cells as chess does: a1 is at the bottom left."""
        letters = string.ascii_lowercase[: self.columns]
        return [f"{letter}{row}" for row in range(self.rows, 0, -1) for letter in letters]

    def mirrorings(self) -> list[Int[np.ndarray, " cells"]]:
        """Returns where each cell goes if left alone, and if mirrored left to right."""
        return [self.cells.ravel(), self.cells[:, ::-1].ravel()]

    def turnings(self) -> list[Int[np.ndarray, " cells"]]:
        """Returns where each cell goes under each turn or flip: 8 on a square, else 4."""
        turns = range(0, 4, 1 if self.rows == self.columns else 2)
        turned = [np.rot90(self.cells, turn) for turn in turns]
        return [view.ravel() for board in turned for view in (board, board[:, ::-1])]

    def draw(self, marks: np.ndarray, columns: Sequence[str], *, number_rows: bool) -> str:
        """Draws one character for each cell, above the names of the columns."""
        lines = [" ".join(row) for row in [*marks, columns]]
        if number_rows:
            labels = [*range(self.rows, 0, -1), ""]
            lines = [f"{label:>2} {line}" for label, line in zip(labels, lines, strict=True)]
        return "\n".join(lines)

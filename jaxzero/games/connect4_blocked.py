"""Connect Four on boards of many sizes, each with one cell that no stone can fill."""

import dataclasses
import re
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, Int8, Int16, PRNGKeyArray

from jaxzero.errors import UsageError
from jaxzero.games.bitboard import Bitboard, pick, unpack
from jaxzero.games.contract import BOARD_AXES, STONES, Diagram, Legend, Symmetry
from jaxzero.games.duel import GOING
from jaxzero.games.grid import Grid, check_size, observed
from jaxzero.games.in_a_row import InARow, Stones, upright

_NO_STONE = -1
_SET_UP = re.compile(r"\s*([0-9]{1,4})\s*[x\u00d7]\s*([0-9]{1,4})[\s,]+([a-z][0-9]{1,4})\b", re.I)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Frame(Stones):
    cells: Bitboard  # All of the board but its blocked cell.
    size: Int8[Array, ""]  # Its place in `sizes`.
    other_last: Int16[Array, ""]  # The bit of the opponent's newest stone.
    own_last: Int16[Array, ""]


@dataclasses.dataclass(frozen=True)
class Connect4Blocked(InARow):
    """Connect Four with 9 to 12 rows and columns and a blocked cell. A position is 10x12 c4 6 6 7.

    Every board lies in the bottom left corner of the largest, so all sizes share one batch.
    """

    smallest: int = 9
    largest: int = 12
    line = 4
    landing_plane = 2
    board_plane = 3
    legend = Legend(
        BOARD_AXES,
        (
            *STONES,
            "where a stone would land",
            "the board, without its blocked cell",
            "the opponent's last stone",
            "the mover's last stone",
        ),
        "The column, from 0.",
        "A smaller board lies at the bottom left, among zeros.",
    )

    def __post_init__(self) -> None:
        check_size(self.largest, 4, 14)
        check_size(self.smallest, 4, self.largest)

    @property
    def grid(self) -> Grid:
        return Grid(self.largest, self.largest)

    @property
    def num_actions(self) -> int:  # type: ignore[override]
        return self.largest

    @property
    def max_steps(self) -> int:  # type: ignore[override]
        return self.grid.size - 1

    @property
    def sizes(self) -> list[tuple[int, int]]:
        sides = range(self.smallest, self.largest + 1)
        return [(rows, columns) for rows in sides for columns in sides]

    def size_of(self, state: Frame) -> Int[Array, ""]:
        return state.size.astype(jnp.int32)

    def init(self, key: PRNGKeyArray) -> Frame:
        fractions = jax.random.uniform(key, (3,))
        size = (fractions[0] * len(self.sizes)).astype(jnp.int32)
        return self._empty(size, *(fractions[1:] * jnp.array(self.sizes)[size]).astype(jnp.int32))

    def _empty(self, size: Array | int, row: Array | int, column: Array | int) -> Frame:
        """The blocked cell's row and column count from 0, at the bottom left."""
        boards = [self.board_of(self.grid.cells[-rows:, :columns]) for rows, columns in self.sizes]
        cells = pick(boards, jnp.int32(size)) & ~self._stone(column * (self.largest + 1) + row)
        empty, none = cells.map(jnp.zeros_like), jnp.int16(_NO_STONE)
        return Frame(empty, empty, jnp.int8(0), jnp.int8(GOING), cells, jnp.int8(size), none, none)

    def _stone(self, bit: Array | int) -> Bitboard:
        return Bitboard.single(jnp.int32(bit), int(self.bits.max()) + 1)

    def action_cells(self) -> list[Int[np.ndarray, " cells"]]:
        return list(self.grid.cells.T)

    def all_cells(self, state: Frame) -> Bitboard:  # type: ignore[override]
        return state.cells

    def open_cells(self, state: Frame) -> Bitboard:  # type: ignore[override]
        supported = (state.own | state.other) << 1 | self.board_of(self.grid.cells[-1])
        # What would rest on the blocked cell rests above it.
        return super().open_cells(state) & (supported | (supported & ~state.cells) << 1)

    def move(self, state: Frame, action: Int[Array, ""]) -> Frame:  # type: ignore[override]
        after = super().move(state, action)
        newest = (after.other ^ state.own).lowest().astype(jnp.int16)
        return dataclasses.replace(after, other_last=newest, own_last=state.other_last)

    def legal_actions(self, state: Frame) -> Bool[Array, " actions"]:  # type: ignore[override]
        return self.actions_into(state.cells & ~(state.own | state.other)) & ~state.over

    def observe(self, state: Frame) -> Bool[Array, "rows columns 6"]:  # type: ignore[override]
        """Own stones, the opponent's, landing cells, the board, their last stone, and own last."""
        last = self._stone(state.other_last), self._stone(state.own_last)
        planes = state.own, state.other, self.open_cells(state), state.cells, *last
        return unpack(planes, self.bits)

    def symmetries_at(self, size: int) -> list[Symmetry]:
        columns, width = np.arange(self.largest), self.sizes[size][1]
        mirrored = np.where(columns < width, width - 1 - columns, columns)
        return [Symmetry(self.grid.cells[:, order].ravel(), order) for order in (columns, mirrored)]

    def move_names(self) -> Sequence[str]:
        return [str(column + 1) for column in range(self.largest)]

    def set_up(self, text: str) -> tuple[Frame, str]:
        if not (found := _SET_UP.match(text)):
            raise UsageError(
                "It must begin with the rows, the columns and the blocked cell, as in "
                f"'{self.smallest}x{self.largest} c4'."
            )
        size, cell = (int(found[1]), int(found[2])), found[3].lower()
        for side in size:
            check_size(side, self.smallest, self.largest)
        row, column = int(cell[1:]) - 1, ord(cell[0]) - ord("a")
        if not (0 <= row < size[0] and 0 <= column < size[1]):
            raise UsageError(f"The blocked cell {cell} is not on a board of {size[0]}x{size[1]}.")
        return _set_up(self, self.sizes.index(size), row, column), text[found.end() :]

    def format_start(self, state: Frame) -> str:
        marks = self.marks(state)
        name = Grid(*marks.shape).cell_names()[np.argmax(marks == "#")]
        return f"{marks.shape[0]}x{marks.shape[1]} {name}"

    def marks(self, state: Frame) -> np.ndarray:  # type: ignore[override]
        rows, columns = self.sizes[int(state.size)]
        board = np.asarray(observed(self, state))[..., self.board_plane]
        return np.where(board, super().marks(state), "#")[-rows:, :columns]

    def diagram(self, state: Frame) -> Diagram:
        return upright(self.marks(state))

    def draw(self, state: Frame) -> str:
        marks = self.marks(state)
        lines = [*marks, self.move_names()[: marks.shape[1]]]
        return "\n".join(" ".join(f"{mark:>2}" for mark in line) for line in lines)


_set_up = jax.jit(Connect4Blocked._empty, static_argnums=0)

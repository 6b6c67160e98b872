"""Hex: player 0 joins the top to the bottom, and player 1 the left to the right.

Player 1 sees the board transposed, so that each plays from top to bottom and one network serves
both. Actions are cells of the mover's view.
"""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, Int8, PRNGKeyArray

from jaxzero.games.bitboard import Bitboard, unpack
from jaxzero.games.contract import BOARD_AXES, BY_CELL, STONES, Diagram, Legend, Symmetry
from jaxzero.games.duel import GOING, Duel, status_of
from jaxzero.games.grid import Grid, check_size, placements, stone_marks

_TOUCHING = ((-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Chains:
    # The mover's stones and the opponent's, then the same two as the opponent sees them. Setting
    # a bit in both views is far cheaper than transposing.
    stones: Bitboard
    # For each cell as player 0 sees it, then each of the four edges: the number of its chain,
    # positive for player 0 and negative for player 1. Numbers spare us a flood fill.
    chains: Int[Array, " places"]
    ply: Int[Array, ""]
    status: Int8[Array, ""]

    @property
    def player(self) -> Int[Array, ""]:
        return self.ply % 2


@dataclasses.dataclass(frozen=True)
class Hex(Duel):
    """Hex on 11 x 11, with the swap rule. A move is a cell such as f6, or swap."""

    size: int = 11
    moves_per_cell = 1
    legend = Legend(
        BOARD_AXES,
        STONES,
        f"{BY_CELL} in the mover's view. The last action swaps.",
        "Player 1 sees the board transposed, so the mover always joins the top to the bottom. "
        "A stone that may be swapped is in both planes.",
        ("player 0 moves", "player 1 moves"),
    )

    def __post_init__(self) -> None:
        check_size(self.size, 2, 19)

    @property
    def grid(self) -> Grid:
        return Grid(self.size, self.size, count_down=True)

    @property
    def num_actions(self) -> int:  # type: ignore[override]
        return self.grid.size + 1

    @property
    def max_steps(self) -> int:  # type: ignore[override]
        return self.grid.size + 1

    def _bare_edges(self) -> Int[np.ndarray, " places"]:
        cells = self.grid.size
        edges = (cells + np.arange(1, 5)) * [1, 1, -1, -1]
        chains = np.r_[np.zeros(cells), edges, np.zeros(-(cells + 4) % 16)]  # Whole vectors.
        return chains.astype(np.min_scalar_type(-cells - 4))

    def _around(self) -> Int[np.ndarray, "players cells 7"]:
        """For each action: its place in `chains`, then those of the cells and edges it touches."""
        cells, own = self.grid.size, self.grid.cells.reshape(-1, 1)
        row = own // self.size + np.array(_TOUCHING)[:, 0]
        near = self.grid.neighbours(_TOUCHING)
        near = np.select([row < 0, row == self.size, near < 0], [cells, cells + 1, own], near)
        first = np.hstack([own, near])
        return np.stack([first, np.r_[self.grid.cells.T.ravel(), cells + 2, cells + 3][first]])

    def init(self, key: PRNGKeyArray) -> Chains:
        stones = Bitboard.of([], self.grid.size).map(lambda word: jnp.full(4, word))
        return Chains(stones, jnp.asarray(self._bare_edges()), jnp.int16(0), jnp.int8(GOING))

    def move(self, state: Chains, action: Int[Array, ""]) -> Chains:
        cells, edges = self.grid.size, self._bare_edges()
        # To swap is to clear the board and make the opponent's opening from one's own side. That
        # lone stone's chain is numbered after its cell.
        swap = action == cells
        opening = jnp.max(state.chains[:cells]).astype(jnp.int32) - 1
        cell = jnp.where(swap, opening, action)
        chains = jnp.where(swap, edges, state.chains)

        around = jnp.asarray(self._around(), jnp.int32)[state.player, cell]
        side = (1 - 2 * state.player).astype(edges.dtype)
        number = side * (around[0] + 1).astype(edges.dtype)
        touched = jnp.where(chains[around] * side > 0, chains[around], number)
        joined = np.arange(len(edges), dtype=edges.dtype) == around[0].astype(edges.dtype)
        for neighbour in range(1, 7):
            joined |= chains == touched[neighbour]
        top, bottom = (chains[cells + 2 * state.player + end] for end in range(2))
        won = jnp.any(touched == top) & jnp.any(touched == bottom)
        chains = jnp.where(joined, number, chains)

        transposed = cell % self.size * self.size + cell // self.size
        stone = Bitboard.single(jnp.array([cell, -1, transposed, -1]), cells)
        stones = state.stones.only_if(~swap) | stone
        return Chains(stones[::-1], chains, state.ply + 1, status_of(won, jnp.int8(-1)))

    def legal_actions(self, state: Chains) -> Bool[Array, " actions"]:
        actions = np.arange(self.num_actions)
        empty = ~unpack([state.stones[0] | state.stones[1]], actions)[:, 0]
        return jnp.where(actions == self.grid.size, state.ply == 1, empty) & ~self.is_terminal(
            state
        )

    def observe(self, state: Chains) -> Bool[Array, "size size 2"]:
        """The planes are the mover's stones and the opponent's. One open to a swap is in both."""
        own, other = state.stones[0], state.stones[1]
        return unpack([own | other.only_if(state.ply == 1), other], self.grid.cells)

    def symmetries(self) -> list[Symmetry]:
        cells = self.grid.cells.ravel()
        return placements([cells, cells[::-1]], self.num_actions)

    def move_names(self) -> Sequence[str]:
        names = np.reshape(self.grid.cell_names(), (self.size, self.size))
        return [*names.ravel(), "swap", *names.T.ravel(), "swap"]

    def naming(self, state: Chains) -> Int[Array, ""]:
        return state.player

    def gtp_setup(self) -> Sequence[str]:
        return [f"boardsize {self.size}"]

    def handed_to(self, state: Chains, player: Int[Array, ""]) -> Chains:
        """The ply goes on by three, past the one at which a swap is offered."""
        skipped = dataclasses.replace(state, stones=state.stones[::-1], ply=state.ply + 3)
        return jax.tree.map(functools.partial(jnp.where, state.player == player), state, skipped)

    def diagram(self, state: Chains) -> Diagram:
        marks = stone_marks(self, state)
        return self.grid.diagram(
            marks.T if int(state.ply) % 2 else marks, "hex", ("Black", "White")
        )

    def draw(self, state: Chains) -> str:
        lines = self.grid.draw(self.diagram(state).marks).splitlines()
        return "\n".join(" " * row + line for row, line in enumerate(lines))

"""The rules of Go: area scoring, positional superko, and no suicide."""

import dataclasses
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, Int8, Int16, PRNGKeyArray, UInt32

from jaxzero.errors import UsageError
from jaxzero.games.contract import Symmetry
from jaxzero.games.duel import GOING, Duel, status_of
from jaxzero.games.fusion import unfused
from jaxzero.games.grid import ORTHOGONAL, Grid, check_size, placements


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Goban:
    # Each stone's chain: one of its cells, counted from 1. The mover's are positive.
    chains: Int16[Array, " cells"]
    playable: Bool[Array, " cells"]
    history: UInt32[Array, "2 plies"]  # The hash of the board after each ply so far.
    ply: Int16[Array, ""]
    passed: Bool[Array, ""]  # Whether the last move was a pass.
    player: Int8[Array, ""]
    status: Int8[Array, ""]


@dataclasses.dataclass(frozen=True)
class GoRules(Duel):
    """Two passes in a row end the game, and so does `max_steps`. Either way the board is scored."""

    size: int = 9
    komi: float = 7.5
    moves_per_cell = 1

    def __post_init__(self) -> None:
        check_size(self.size, 2, 19)
        if not math.isfinite(self.komi):
            raise UsageError(f"The komi must be a finite number, not {self.komi}.")

    @property
    def grid(self) -> Grid:
        return Grid(self.size, self.size, letters="ABCDEFGHJKLMNOPQRST")

    @property
    def num_actions(self) -> int:  # type: ignore[override]
        return self.grid.size + 1

    @property
    def max_steps(self) -> int:  # type: ignore[override]
        return 2 * self.grid.size

    def init(self, key: PRNGKeyArray) -> Goban:
        return Goban(
            chains=jnp.zeros(self.grid.size, jnp.int16),
            playable=jnp.ones(self.grid.size, bool),
            history=jnp.zeros((2, self.max_steps + 1), jnp.uint32),
            ply=jnp.int16(0),
            passed=jnp.bool_(False),
            player=jnp.int8(0),
            status=jnp.int8(GOING),
        )

    def arrange(self, stones: Int[np.ndarray, "size size"], player: int) -> Goban:
        """Starts a game from set stones: 1 for Black and -1 for White. Runs on the host."""
        from scipy import ndimage  # Slow to import.

        chains = np.zeros_like(stones, np.int16)
        for colour in (1, -1):
            labels, count = ndimage.label(stones == colour)
            for chain in (labels == label for label in range(1, count + 1)):
                if not np.any(ndimage.binary_dilation(chain) & (stones == 0)):
                    point = self.grid.cell_names()[chain.argmax()]
                    raise UsageError(f"The stone set on {point!r} has no liberty.")
                chains[chain] = colour * (1 - 2 * player) * (chain.argmax() + 1)
        start = self.init(jax.random.key(0))
        return self._settle(
            dataclasses.replace(start, chains=jnp.ravel(chains), player=jnp.int8(player))
        )

    def move(self, state: Goban, action: Int[Array, ""]) -> Goban:
        chains, passing = state.chains, action == self.grid.size
        table = np.vstack([self.grid.neighbours(ORTHOGONAL), [-1] * 4])
        near = jnp.asarray(table, jnp.int32)[action]
        touched = jnp.where(near >= 0, chains[near], 0)[:, None]
        members = (chains[None] == touched) & (touched != 0)

        here = jnp.arange(self.grid.size) == action
        breathing = self._beside((chains == 0) & ~here, operator.or_)
        alive = jnp.any(members & breathing[None], axis=1, keepdims=True)
        joined = here | jnp.any(members & (touched > 0), axis=0)
        captured = jnp.any(members & (touched < 0) & ~alive, axis=0)
        chains = jnp.where(joined, (action + 1).astype(jnp.int16), jnp.where(captured, 0, chains))

        after = dataclasses.replace(
            state, chains=-chains, ply=state.ply + 1, passed=passing, player=1 - state.player
        )
        ended = passing & state.passed | (after.ply >= self.max_steps)
        scoring = ended & ~self.is_terminal(state)  # A batch waits for any game that is scored.
        komi = jnp.where(after.player == 0, -self.komi, self.komi)
        lead = self._territory(after.chains, scoring).sum(dtype=jnp.int32) + komi
        return dataclasses.replace(self._settle(after), status=status_of(ended, lead))

    def handed_to(self, state: Goban, player: Int[Array, ""]) -> Goban:
        """Also lets a game go on past its end: near `max_steps`, it forgets the oldest boards."""
        same = state.player == player
        excess = jnp.maximum(state.ply - 3 * self.max_steps // 4, 0)
        handed = Goban(
            chains=jnp.where(same, state.chains, -state.chains),
            playable=state.playable,
            history=jnp.roll(state.history, -excess, axis=1),
            ply=state.ply - excess,
            passed=state.passed & same,
            player=jnp.int8(player),
            status=jnp.int8(GOING),
        )
        return self._settle(handed)

    def _beside(self, values: Array, join: Callable[[Array, Array], Array]) -> Array:
        """Joins, for each cell, the values of its four neighbours. Off the board they are 0."""
        size, inside = self.size, self.grid.neighbours(ORTHOGONAL).T >= 0

        def joined(padded: Array) -> Array:
            starts = [size + size * down + right for down, right in ORTHOGONAL]
            sides = (padded[start : start + size * size] for start in starts)
            return functools.reduce(join, map(operator.mul, sides, inside, strict=True))

        # On its own, a concatenation is a plain copy. A pad goes number by number.
        edge = jnp.zeros(size, values.dtype)
        return unfused(joined, unfused(jnp.concatenate, [edge, values, edge]))

    def _keys(self) -> UInt32[np.ndarray, "players 2 cells"]:
        """A board's hash is the sum of its stones' keys.

        The first word adds up Black's cell numbers in its low half and White's in its high half,
        which `_repeating` relies on. The second is random.
        """
        numbers = np.arange(1, self.grid.size + 1)
        random = np.random.RandomState(0).randint(2**32, size=(2, self.grid.size), dtype=np.uint32)
        return np.stack([[numbers, numbers << 16], random], axis=1).astype(np.uint32)

    @functools.partial(jax.jit, static_argnums=0, inline=True)
    def _settle(self, state: Goban) -> Goban:
        """Adds the board to the history, and works out where the mover may play."""
        chains, cells = state.chains, self.grid.size
        own_keys, other_keys = jnp.where(state.player == 0, self._keys(), self._keys()[::-1])
        present = jnp.sum(own_keys * (chains > 0)[None] + other_keys * (chains < 0)[None], axis=1)
        now = jnp.arange(self.max_steps + 1) == state.ply
        history = jnp.where(now[None], present[:, None], state.history)

        # A chain is in atari if its first liberty is also its last.
        def furthest_liberty(numbers: np.ndarray) -> Array:
            beside = self._beside((chains == 0) * numbers.astype(np.int16), jnp.maximum)
            return jnp.zeros(cells + 1, jnp.int16).at[abs(chains)].max(beside)[abs(chains)]

        last = furthest_liberty(np.arange(1, cells + 1))
        atari = last + furthest_liberty(np.arange(cells, 0, -1)) == cells + 1
        doomed = (chains < 0) & atari
        air = (chains == 0) | (chains > 0) & ~atari | doomed
        playable = (chains == 0) & self._beside(air, operator.or_)

        hashes = (present[:, None] + own_keys).at[:, jnp.where(doomed, last - 1, cells)]
        repeating = self._repeating(hashes.subtract(other_keys), history, present, state.player)
        return dataclasses.replace(state, playable=playable & ~repeating, history=history)

    def _repeating(
        self, hashes: UInt32[Array, "2 cells"], history: Array, present: Array, player: Array
    ) -> Bool[Array, " cells"]:
        """Marks the moves that bring back a board, given the hash that each leads to.

        A move adds one of the mover's stones and removes none. So only one move could bring back
        a given board: the cell by which the sums of the mover's cell numbers differ.
        """

        def movers_sum(word: Array) -> Array:
            return (word >> 16 * player.astype(jnp.uint32) & 0xFFFF).astype(jnp.int32)

        cells = self.grid.size
        cell = jnp.clip(movers_sum(history[0]) - movers_sum(present[0]) - 1, 0, cells - 1)
        same = (hashes[0, cell] == history[0]) & (hashes[1, cell] == history[1])
        return jnp.zeros(cells, bool).at[jnp.where(same, cell, cells)].set(True)

    def _territory(self, chains: Array, wanted: Any) -> Int8[Array, " cells"]:
        """Gives each empty cell to the one colour that reaches it. It is quick if not `wanted`."""

        def spread(flood: tuple[Array, Array]) -> tuple[Array, Array]:
            reach = flood[0]
            wider = jnp.where(chains == 0, reach | self._beside(reach, operator.or_), reach)
            return wider, jnp.any(wider != reach)

        reach = ((chains > 0) + 2 * (chains < 0)).astype(jnp.int8)
        reach = jax.lax.while_loop(lambda flood: flood[1], spread, (reach, wanted))[0]
        return (reach & 1) - (reach >> 1)

    def legal_actions(self, state: Goban) -> Bool[Array, " actions"]:
        return jnp.append(state.playable, True) & ~self.is_terminal(state)

    def observe(self, state: Goban) -> Bool[Array, "size size 5"]:
        """The mover's stones, the opponent's, barred points, Black to move, and after a pass."""
        chains = state.chains
        planes = (
            chains > 0,
            chains < 0,
            (chains == 0) & ~state.playable,
            state.player == 0,
            state.passed,
        )
        return jnp.stack(jnp.broadcast_arrays(*planes), axis=-1).reshape(self.size, self.size, -1)

    def without_history(self, state: Goban) -> Goban:
        return dataclasses.replace(state, history=None)  # type: ignore[arg-type]

    def ownership(self, state: Goban) -> Int[Array, "size size"]:
        return self._territory(state.chains, True).reshape(self.size, self.size)

    def symmetries(self) -> list[Symmetry]:
        return placements(self.grid.turnings(), self.num_actions)

"""Applies a game's symmetries to observations and moves."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, Shaped

from jaxzero.games.contract import Game, ManySizes, State, Symmetric, Symmetry


@dataclasses.dataclass(frozen=True, eq=False)
class Turns:
    """A game's symmetries as tables, so that a traced row number can pick one."""

    game: Game
    sources: Int[np.ndarray, "rows cells"]  # The cell that each cell is filled from.
    actions: Int[np.ndarray, "rows actions"]
    count: int  # The symmetries of one position. Each size of board has that many rows.

    @classmethod
    def of(cls, game: Game) -> Turns | None:
        """Returns None for a game that declares no symmetries."""
        if isinstance(game, ManySizes):
            by_size = [game.symmetries_at(size) for size in range(len(game.sizes))]
        elif isinstance(game, Symmetric):
            by_size = [game.symmetries()]
        else:
            return None
        return cls(
            game,
            np.stack([np.argsort(symmetry.cells) for group in by_size for symmetry in group]),
            np.stack([symmetry.actions for group in by_size for symmetry in group]),
            len(by_size[0]),
        )

    def row(self, state: State, which: Array) -> Array:
        """Finds a position's symmetry number `which`."""
        sized = self.game if isinstance(self.game, ManySizes) else None
        return sized.size_of(state) * self.count + which if sized else which

    def observation(self, row: Array | int, board: Shaped[Array, "..."]) -> Shaped[Array, "..."]:
        cells, planes = self.sources.shape[1], board.size // self.sources.shape[1]
        entries = np.arange(board.size).reshape(cells, planes)[self.sources].reshape(-1, board.size)
        turned = board.ravel().at[jnp.asarray(entries)[row]]
        return turned.get(mode="promise_in_bounds", wrap_negative_indices=False).reshape(
            board.shape
        )

    def moves(self, row: Array | int, moves: Int[Array, "..."]) -> Int[Array, "..."]:
        return jnp.asarray(self.actions)[row, moves]

    def by_action(self, row: Array | int, entries: Shaped[Array, " actions"]) -> Array:
        """Turns something that has an entry for each action, such as a mask."""
        return entries[jnp.asarray(np.argsort(self.actions))[row]]


def reflections(game: Game) -> list[Symmetry]:
    """Returns as many symmetries as can be had that undo themselves and commute with each other.

    The identity is first, and doing numbers i and j in turn gives number i ^ j.
    """
    if isinstance(game, ManySizes) or not isinstance(game, Symmetric):
        return []
    identity, *others = game.symmetries()
    group = [identity]
    for cells, actions in ((other.cells, other.actions) for other in others):
        is_new = not any(np.array_equal(cells, old.cells) for old in group)
        commutes = all(np.array_equal(cells[old.cells[cells]], old.cells) for old in group)
        if is_new and commutes:
            group += [Symmetry(cells[old.cells], actions[old.actions]) for old in group]
    return group

"""Applies a game's symmetries to observations and moves."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, Shaped

from jaxzero.games.contract import Game, Symmetric


@dataclasses.dataclass(frozen=True, eq=False)
class Turns:
    """A game's symmetries as tables, so that a traced index can pick one."""

    sources: Int[np.ndarray, "symmetries cells"]  # The cell that each cell is filled from.
    actions: Int[np.ndarray, "symmetries actions"]

    @classmethod
    def of(cls, game: Game) -> "Turns | None":
        """Returns None for a game that declares no symmetries."""
        if not isinstance(game, Symmetric):
            return None
        symmetries = game.symmetries()
        return cls(
            np.stack([np.argsort(symmetry.cells) for symmetry in symmetries]),
            np.stack([symmetry.actions for symmetry in symmetries]),
        )

    def __len__(self) -> int:
        return len(self.actions)

    def observation(self, which: Array | int, board: Shaped[Array, "..."]) -> Shaped[Array, "..."]:
        cells, planes = self.sources.shape[1], board.size // self.sources.shape[1]
        entries = np.arange(board.size).reshape(cells, planes)[self.sources].reshape(len(self), -1)
        turned = board.ravel().at[jnp.asarray(entries)[which]]
        return turned.get(mode="promise_in_bounds", wrap_negative_indices=False).reshape(
            board.shape
        )

    def moves(self, which: Array | int, moves: Int[Array, "..."]) -> Int[Array, "..."]:
        return jnp.asarray(self.actions)[which, moves]

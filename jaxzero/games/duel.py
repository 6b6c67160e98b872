"""What two-player games share: whose turn it is, how a game ends, and what that pays."""

import abc
import dataclasses
import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Int8

from jaxzero.games.contract import State
from jaxzero.games.notation import NamedMoves

# A status. A win or a loss is that of the player to move, and lasts for the one step that pays it.
GOING, OVER, LOST, WON = range(4)


def status_of(ended: Bool[Array, ""], lead: Array) -> Int8[Array, ""]:
    """The sign of `lead` is the result for the player to move, if the game has ended."""
    result = jnp.where(lead > 0, WON, jnp.where(lead < 0, LOST, OVER))
    return jnp.where(ended, result, GOING).astype(jnp.int8)


class Duel(NamedMoves):
    """A game whose state is a dataclass with the fields `player` and `status`."""

    @abc.abstractmethod
    def move(self, state: State, action: Int[Array, ""]) -> State:
        """Plays a legal move in a game that is not over."""

    def step(self, state: State, action: Int[Array, ""]) -> State:
        rested = dataclasses.replace(state, status=jnp.int8(OVER))
        moved = self.move(state, jnp.asarray(action, jnp.int32))
        return jax.tree.map(functools.partial(jnp.where, self.is_terminal(state)), rested, moved)

    def player(self, state: State) -> Int[Array, ""]:
        return state.player.astype(jnp.int32)

    def rewards(self, state: State) -> Float[Array, " players"]:
        movers = jnp.where(state.status == WON, 1, jnp.where(state.status == LOST, -1, 0))
        first = jnp.where(state.player == 0, movers, -movers)
        return (first * jnp.array([1, -1])).astype(jnp.float32)

    def is_terminal(self, state: State) -> Bool[Array, ""]:
        return state.status != GOING

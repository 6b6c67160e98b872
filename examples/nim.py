"""A game and a network of one's own.

jaxzero check examples/nim.py:Nim
jaxzero train examples/nim.py:Nim network=examples/nim.py:TinyNet --iterations 100
"""

import dataclasses
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

import jaxzero


class Heap(NamedTuple):
    stones: Array
    player: Array
    just_won: Array


@dataclasses.dataclass(frozen=True)
class Nim(jaxzero.Game):
    """Take one, two or three stones from a heap. Whoever takes the last one wins."""

    stones: int = 13
    num_actions = 3

    @property
    def max_steps(self) -> int:
        return self.stones

    def init(self, key: Array) -> Heap:
        return Heap(jnp.int32(self.stones), jnp.int32(0), jnp.bool_(False))

    def step(self, state: Heap, action: Array) -> Heap:
        over = self.is_terminal(state)
        left = jnp.where(over, 0, state.stones - (action + 1))
        return Heap(left, jnp.where(over, state.player, 1 - state.player), ~over & (left == 0))

    def legal_actions(self, state: Heap) -> Array:
        return jnp.arange(1, 4) <= state.stones

    def player(self, state: Heap) -> Array:
        return state.player

    def rewards(self, state: Heap) -> Array:
        # The turn has already passed to the loser.
        return jnp.where(jnp.arange(2) == state.player, -1.0, 1.0) * state.just_won

    def is_terminal(self, state: Heap) -> Array:
        return state.stones == 0

    def observe(self, state: Heap) -> Array:
        return jax.nn.one_hot(state.stones, self.stones + 1)


class TinyNet(nn.Module):
    num_actions: int  # jaxzero fills this in.
    hidden: int = 32  # Set it with network.options.hidden=64.

    @nn.compact
    def __call__(self, observations: Array) -> tuple[Array, Array]:
        x = nn.relu(nn.Dense(self.hidden)(observations.reshape(len(observations), -1)))
        return nn.Dense(self.num_actions)(x), jnp.tanh(nn.Dense(1)(x))

"""The replay store: a [game slot, time] ring, so that a slot's moves lie in order."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxzero.settings import Count, Settings


class ReplaySettings(Settings):
    positions: Count = 524_288  # How many of the newest are kept, over all devices.
    symmetry: bool = True  # Turn each sample by a random symmetry of the game.


class Replay(NamedTuple):
    data: Any  # Leaves are [slots, time, ...].
    cursor: Int[Array, ""]  # The time that is written next.
    filled: Int[Array, ""]  # Times below this hold data.

    @classmethod
    def empty(cls, example: Any, slots: int, length: int) -> "Replay":
        """Makes room for `slots` x `length` items, shaped and typed like `example`."""
        data = jax.tree.map(lambda x: jnp.zeros((slots, length, *x.shape), x.dtype), example)
        return cls(data, jnp.int32(0), jnp.int32(0))

    @property
    def shape(self) -> tuple[int, int]:
        return jax.tree.leaves(self.data)[0].shape[:2]

    def add(self, items: Any) -> "Replay":
        """Appends [time, slots, ...] items, over the oldest."""
        length, count = self.shape[1], len(jax.tree.leaves(items)[0])
        times = (self.cursor + jnp.arange(count)) % length

        def write(store: Array, new: Array) -> Array:
            return store.at[:, times].set(new.swapaxes(0, 1).astype(store.dtype))

        data = jax.tree.map(write, self.data, items)
        return Replay(
            data, (self.cursor + count) % length, jnp.minimum(self.filled + count, length)
        )

    def times(self, uniform: Float[Array, "2 count"]) -> Int[Array, " count"]:
        """Turns random numbers into filled times: one from each of `count` stretches, shuffled.

        So drawing as many times as there are is exactly one pass over the data.
        """
        within, order = uniform
        # Stopping short of 1 keeps rounding from carrying a draw into the next stretch.
        places = jnp.argsort(order, stable=False) + 0.999 * within
        return jnp.minimum((places * (self.filled / len(order))).astype(jnp.int32), self.filled - 1)

    def read(self, slots: Int[Array, "*batch"], times: Int[Array, "*batch"]) -> Any:
        return jax.tree.map(lambda store: store[slots, times], self.data)

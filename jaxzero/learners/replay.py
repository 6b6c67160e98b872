"""The replay store: a [game slot, time] ring, so that a slot's moves lie in order."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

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
        return Replay(data, (self.cursor + count) % length, jnp.minimum(self.filled + count, length))

    def draw_times(self, key: PRNGKeyArray, count: int) -> Int[Array, " count"]:
        """Picks filled times of one slot: one from each of `count` equal stretches, shuffled.

        So drawing as many as there are is exactly one pass over the data.
        """
        place_key, order_key = jax.random.split(key)
        # Stopping short of 1 keeps rounding from carrying a draw into the next stretch.
        places = jnp.arange(count) + jax.random.uniform(place_key, (count,), maxval=0.999)
        times = (places * (self.filled / count)).astype(jnp.int32)
        return jax.random.permutation(order_key, jnp.minimum(times, self.filled - 1))

    def read(self, slots: Int[Array, "*batch"], times: Int[Array, "*batch"]) -> Any:
        return jax.tree.map(lambda store: store[slots, times], self.data)

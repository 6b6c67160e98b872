"""What a search concludes about its root."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxzero.search.node import Node


class SearchResult(NamedTuple):
    """Values are from the side of the root's mover."""

    action: Int[Array, "*batch"]
    value: Float[Array, "*batch"]  # The mean Q under `policy`, not under the visits.
    action_value: Float[Array, "*batch"]  # The Q of `action`.
    moves: Int[Array, "*batch slots"]  # The action in each slot.
    policy: Float[Array, "*batch slots"]  # The improved policy: a training target.
    visits: Int[Array, "*batch slots"]  # Made by this search; reused ones are left out.
    qvalues: Float[Array, "*batch slots"]  # The network's value of the root, where unvisited.


def conclude(root: Node, slot: Array, policy: Array, visits: Array) -> SearchResult:
    """Sums up one root, given the slot to play and the improved policy."""
    seen = root.child_visits > 0
    qvalues = jnp.where(seen, root.qvalues, root.raw_value)
    weights = jnp.where(seen, policy, 0) + 1e-20 * (jnp.arange(len(policy)) == slot)
    moves = jnp.arange(len(policy)) if root.moves is None else root.moves
    value = jnp.sum(weights * qvalues) / jnp.sum(weights)
    return SearchResult(moves[slot], value, qvalues[slot], moves, policy, visits, qvalues)

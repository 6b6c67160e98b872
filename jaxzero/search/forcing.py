"""Forced playouts: noise gets a move looked at, and the policy target then forgets the looking.

See section 3.2 of "Accelerating Self-Play Learning in Go" (Wu, 2020). With k = 0 nothing changes.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxzero.search.node import Node

_PUCT_BASE = 19652  # mctx's: the weight of the prior grows with log(1 + visits / this).


def prior_weight(visits: Array, exploration: float) -> Array:
    """PUCT adds this, times a move's prior, over one more than its visits, to its Q."""
    return (exploration + jnp.log1p((visits + 1) / _PUCT_BASE)) * jnp.sqrt(visits)


def forced_visits(root: Node, k: float) -> Float[Array, " slots"]:
    return jnp.sqrt(k * jax.nn.softmax(root.logits) * jnp.sum(root.child_visits))


def force(root: Node, k: float, otherwise: Int[Array, ""]) -> Int[Array, ""]:
    """Picks a move that has been tried but is still owed visits, if there is one."""
    if not k:
        return otherwise
    visits = root.child_visits
    owed = root.open_slots() & (visits > 0) & (visits < forced_visits(root, k))
    return jnp.where(owed.any(), jnp.argmax(owed), otherwise)


def pruned_visits(root: Node, k: float, exploration: float) -> Array:
    """Takes back each move's forced visits, as far as PUCT would not have made them anyway.

    A move that this leaves with one visit loses that too. The most visited move keeps all.
    """
    visits = root.child_visits
    if not k:
        return visits
    pull = prior_weight(root.visits, exploration) * jax.nn.softmax(root.logits)
    best = jnp.argmax(jnp.where(root.open_slots(), visits, -1))
    gap = (root.qvalues + pull / (1 + visits))[best] - root.qvalues
    # With n visits a move scores Q + pull / (1 + n), which must stay below the best move's score.
    earned = jnp.where(gap > 0, jnp.floor(pull / gap), jnp.inf)
    left = jnp.minimum(visits, jnp.maximum(earned, visits - jnp.floor(forced_visits(root, k))))
    return jnp.where((left < visits) & (left <= 1), 0, left).at[best].set(visits[best])

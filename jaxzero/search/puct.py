"""PUCT search, as in AlphaZero: one leaf at a time, by prior, value and visit count."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jaxtyping import Array, Int, PRNGKeyArray

from jaxzero.search.node import ILLEGAL, ROOT, Node
from jaxzero.search.result import SearchResult, conclude
from jaxzero.search.settings import SearchSettings
from jaxzero.search.tree import Trees
from jaxzero.search.walk import Expand, each, simulate


def puct_rule(node: mctx.Tree, **options: Any) -> Int[Array, ""]:
    """mctx's PUCT rule at a tree's root, with its tie-breaking noise drawn once, while tracing.

    Drawing it for every visit costs more than the rest of the rule.
    """
    with jax.ensure_compile_time_eval():
        return mctx.muzero_action_selection(jax.random.key(0), node, ROOT, 0, **options)


def qtransform(settings: SearchSettings) -> Callable[..., Array]:
    """Q as it is, with unvisited moves a little below their parent."""

    def first_play_values(tree: mctx.Tree, node: Array) -> Array:
        unvisited = tree.node_values[node] - settings.first_play_penalty
        values = jnp.where(tree.children_visits[node] > 0, tree.qvalues(node), unvisited)
        return jnp.where(tree.children_prior_logits[node] > ILLEGAL, values, ILLEGAL)

    return first_play_values


def with_noise(root: Node, key: PRNGKeyArray, settings: SearchSettings) -> Node:
    """Mixes Dirichlet noise into the prior of the legal moves."""
    draws = jax.random.loggamma(key, settings.dirichlet_alpha, root.logits.shape)
    noise = jax.nn.softmax(jnp.where(root.legal, draws, ILLEGAL))
    share = settings.dirichlet_fraction
    prior = (1 - share) * jax.nn.softmax(root.logits) + share * noise
    return root.replace(logits=jnp.where(root.legal, jnp.log(prior + 1e-30), ILLEGAL))


def puct_search(
    trees: Trees, keys: PRNGKeyArray, expand: Expand, settings: SearchSettings, budget: Array | int
) -> tuple[SearchResult, Trees]:
    noise_keys, move_keys = jax.vmap(jax.random.split, out_axes=1)(keys)
    if settings.dirichlet_fraction:
        noisy = jax.vmap(with_noise, (0, 0, None))(trees.roots, noise_keys, settings)
        trees = trees.with_roots(noisy)
    reused, start = trees.roots.child_visits, trees.capacity

    def select(node: Node) -> Array:
        return puct_rule(
            node.alone(invalid=~node.open_slots()),
            pb_c_init=settings.exploration,
            qtransform=qtransform(settings),
        )

    def one_simulation(index: Array, trees: Trees) -> Trees:
        slots = each(select, trees.roots)[:, None]
        active = jnp.ones(slots.shape, bool)
        return simulate(
            trees, slots, active, select=select, expand=expand, first_free=start + index
        )

    trees = jax.lax.fori_loop(0, budget, one_simulation, trees.grow(settings.simulations))

    def decide(root: Node, key: PRNGKeyArray, reused: Array) -> SearchResult:
        # The prior, being less than one visit, settles ties and roots with no open move visited.
        counts = root.child_visits + 1e-3 * jax.nn.softmax(root.logits) + 1e-9
        logits = jnp.where(root.open_slots(), jnp.log(counts), -jnp.inf)
        slot = jnp.argmax(logits + settings.temperature * jax.random.gumbel(key, logits.shape))
        return conclude(root, slot, jax.nn.softmax(logits), root.child_visits - reused)

    return jax.vmap(decide)(trees.roots, move_keys, reused), trees

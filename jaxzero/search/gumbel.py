"""Gumbel search: sequential halving at the root, each pass over the survivors being one wave.

See "Policy improvement by planning with Gumbel" (Danihelka and others, 2022).
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jaxtyping import Array, Float, PRNGKeyArray

from jaxzero.search.node import ILLEGAL, ROOT, Node
from jaxzero.search.result import SearchResult, conclude
from jaxzero.search.settings import SearchSettings
from jaxzero.search.tree import Trees
from jaxzero.search.walk import Expand, each, simulate


def halving_rounds(considered: int, budget: Any) -> list[tuple[int, Any]]:
    """Shares out a budget, which may be traced. Returns each round's width and its simulations.

    As in mctx, rounds get equal shares, and the last, between two moves, gets what is left.
    """
    least, most = (min, max) if isinstance(budget, int) else (jnp.minimum, jnp.maximum)
    shares = math.ceil(math.log2(considered))
    rounds, width, left = [], considered, budget
    while width > 2:
        spent = least(left, width * most(1, budget // (shares * width)))
        rounds.append((width, spent))
        width, left = max(2, width // 2), left - spent
    return [*rounds, (width, left)]


def first_width(settings: SearchSettings, slots: int) -> int:
    return min(settings.considered, settings.simulations, slots)


def is_one_wave(settings: SearchSettings, slots: int) -> bool:
    return first_width(settings, slots) == settings.simulations


def qtransform(settings: SearchSettings) -> Callable[..., Array]:
    return functools.partial(
        mctx.qtransform_completed_by_mix_value,
        value_scale=settings.value_scale,
        rescale_values=settings.rescale_values,
    )


def gumbel_search(
    trees: Trees, keys: PRNGKeyArray, expand: Expand, settings: SearchSettings, budget: Array | int
) -> tuple[SearchResult, Trees]:
    slots, transform = trees.layout.slots, qtransform(settings)
    noise = settings.gumbel_scale * jax.vmap(lambda key: jax.random.gumbel(key, (slots,)))(keys)
    reused = trees.roots.child_visits

    def improved_logits(node: Node) -> Float[Array, " slots"]:
        return jnp.where(node.open_slots(), node.logits + transform(node.alone(), ROOT), ILLEGAL)

    def select(node: Node) -> Array:
        if trees.capacity == 1 and is_one_wave(settings, slots):
            return node.choice  # No search will ever descend through these nodes.
        shunned = jnp.where(node.open_slots(), 0.0, -1e9)
        return mctx.gumbel_muzero_interior_action_selection(
            None, node.alone(), ROOT, 1, qtransform=lambda *at: transform(*at) + shunned
        )

    def survivors(root: Node, noise: Array, reused: Array) -> Float[Array, " slots"]:
        """Scores the open moves that are still in the running: those visited most."""
        visits = jnp.where(root.open_slots(), root.child_visits - reused, -1)
        running = root.open_slots() & (visits == jnp.max(visits))
        return jnp.where(running, noise + improved_logits(root), -jnp.inf)

    def wave(width: int, start: Any, end: Any, index: Any, trees: Trees) -> Trees:
        scores, chosen = jax.lax.top_k(each(survivors, trees.roots, noise, reused), width)
        first_free = start + index * width
        return simulate(
            trees,
            chosen,
            (scores > -jnp.inf) & (first_free + jnp.arange(width) < end),
            select=select,
            expand=expand,
            first_free=first_free,
            # The first wave from a bare root cannot go deeper, and saying so drops both loops.
            max_depth=1 if isinstance(first_free, int) and first_free == 1 else None,
        )

    start, grown = trees.capacity, trees.grow(settings.simulations)
    for width, spent in halving_rounds(first_width(settings, slots), budget):
        one_wave, waves = functools.partial(wave, width, start, start + spent), -(-spent // width)
        if isinstance(waves, int) and waves <= 1:
            grown = one_wave(0, grown) if waves else grown
        else:
            grown = jax.lax.fori_loop(0, waves, one_wave, grown)
        start += spent

    def decide(root: Node, noise: Array, reused: Array) -> SearchResult:
        slot = jnp.argmax(survivors(root, noise, reused))
        policy = jax.nn.softmax(improved_logits(root))
        return conclude(root, slot, policy, root.child_visits - reused)

    return each(decide, grown.roots, noise, reused), grown

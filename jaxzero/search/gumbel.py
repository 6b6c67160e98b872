"""Gumbel search: sequential halving at the root, each pass over the survivors being one wave.

See "Policy improvement by planning with Gumbel" (Danihelka and others, 2022).
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jaxtyping import Array, Float, PRNGKeyArray

from jaxzero.search.node import ILLEGAL, ROOT, Node
from jaxzero.search.result import SearchResult, conclude
from jaxzero.search.settings import SearchSettings
from jaxzero.search.tree import Trees
from jaxzero.search.walk import Expand, each, likeliest, simulate

_MANY = 32  # Games, and moves in each.


class Round(NamedTuple):
    """Any of these may be traced."""

    width: Any  # How many root moves are still in the running.
    start: Any  # The first node that it may fill.
    spent: Any  # Its simulations.


def _repeat(count: Any, step: Callable[[Any, Trees], Trees], trees: Trees) -> Trees:
    """A loop, unless it is known to run once: then `step` gets a plain 0."""
    once = isinstance(count, int) and count == 1
    return step(0, trees) if once else jax.lax.fori_loop(0, count, step, trees)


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
    trees: Trees,
    keys: PRNGKeyArray,
    expand: Expand,
    settings: SearchSettings,
    budget: Array | int,
    heat: Float[Array, " batch"],
) -> tuple[SearchResult, Trees]:
    slots, transform = trees.layout.slots, qtransform(settings)
    noise = jax.vmap(lambda key: jax.random.gumbel(key, (slots,)))(keys)
    noise *= settings.gumbel_scale * heat[:, None]
    reused = trees.roots.child_visits
    shallow = trees.capacity == 1 and is_one_wave(settings, slots)  # No search will ever descend.

    def improved_logits(node: Node) -> Float[Array, " slots"]:
        return jnp.where(node.open_slots(), node.logits + transform(node.alone(), ROOT), ILLEGAL)

    def select(node: Node) -> Array:
        shunned = jnp.where(node.open_slots(), 0.0, -1e9)
        return mctx.gumbel_muzero_interior_action_selection(
            None, node.alone(), ROOT, 1, qtransform=lambda *at: transform(*at) + shunned
        )

    def survivors(root: Node, noise: Array, reused: Array) -> Float[Array, " slots"]:
        """Scores the open moves that are still in the running: those visited most."""
        visits = jnp.where(root.open_slots(), root.child_visits - reused, -1)
        running = root.open_slots() & (visits == jnp.max(visits))
        return jnp.where(running, noise + improved_logits(root), -jnp.inf)

    def run_wave(lanes: int, most: int, turn: Round, index: Any, trees: Trees) -> Trees:
        """Sends a simulation through each survivor, `lanes` at a time. There are `most` at most."""
        scores, chosen = jax.lax.top_k(each(survivors, trees.roots, noise, reused), most)
        first_free = turn.start + index * turn.width
        room = jnp.minimum(turn.width, turn.start + turn.spent - first_free)
        active = (scores > -jnp.inf) & (jnp.arange(most) < room)[None]
        padded = [jnp.pad(x, [(0, 0), (0, -most % lanes)]) for x in (chosen, active)]

        def run_lanes(part: Any, trees: Trees) -> Trees:
            return simulate(
                trees,
                *(jax.lax.dynamic_slice_in_dim(x, part * lanes, lanes, axis=1) for x in padded),
                select=select,
                expand=expand,
                first_free=first_free + part * lanes,
                # The first wave from a bare root cannot go deeper, and saying so drops both loops.
                max_depth=1 if isinstance(first_free, int) and first_free == 1 else None,
                select_first=(lambda node: node.choice) if shallow else likeliest,
            )

        return _repeat(1 if lanes == most else -(-room // lanes), run_lanes, trees)

    def run_round(lanes: int, most: int, turn: Round, trees: Trees) -> Trees:
        waves = -(-turn.spent // turn.width)
        return _repeat(waves, functools.partial(run_wave, lanes, most, turn), trees)

    rounds, start = [], trees.capacity
    for width, spent in halving_rounds(first_width(settings, slots), budget):
        if not isinstance(spent, int) or spent:
            rounds.append(Round(width, start, spent))
        start += spent
    grown = trees.grow(settings.simulations)
    # Each width is a copy of the game, the network and the walk to compile. A CPU with many large
    # games gains little from wide waves, so there all but a lone first wave share one loop.
    apart = len(rounds)
    if jax.default_backend() == "cpu" and min(len(keys), slots) >= _MANY:
        apart = int(isinstance(budget, int) and rounds[0].spent <= rounds[0].width)
    for turn in rounds[:apart]:
        lanes = min(turn.width, turn.spent) if isinstance(turn.spent, int) else turn.width
        grown = run_round(lanes, lanes, turn, grown)
    if shared := rounds[apart:]:
        run = functools.partial(run_round, min(2, shared[0].width), shared[0].width)
        table = Round(*map(jnp.array, zip(*shared, strict=True)))
        grown = jax.lax.scan(lambda trees, turn: (run(turn, trees), None), grown, table)[0]

    def decide(root: Node, noise: Array, reused: Array) -> SearchResult:
        slot = jnp.argmax(survivors(root, noise, reused))
        policy = jax.nn.softmax(improved_logits(root))
        return conclude(root, slot, policy, root.child_visits - reused)

    return each(decide, grown.roots, noise, reused), grown

"""Runs the search that the settings ask for."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxzero.search.gumbel import gumbel_search, is_one_wave
from jaxzero.search.node import ILLEGAL, Node
from jaxzero.search.puct import puct_search
from jaxzero.search.result import SearchResult, conclude
from jaxzero.search.settings import SearchSettings
from jaxzero.search.stock import stock_search
from jaxzero.search.tree import Trees
from jaxzero.search.walk import Expand


class Heat(NamedTuple):
    """Factors on a search's temperatures, for each game, so that they can follow a schedule."""

    root: Float[Array, " batch"] | None = None  # On `root_temperature`.
    move: Float[Array, " batch"] | None = None  # On `temperature`, or Gumbel's `gumbel_scale`.


@jax.named_scope("search")
def search(
    trees: Trees,
    keys: PRNGKeyArray,
    expand: Expand,
    settings: SearchSettings,
    budget: Int[Array, ""] | None = None,
    heat: Heat | None = None,
) -> tuple[SearchResult, Trees]:
    """Searches on from `trees`, with one key for each, and returns them grown.

    `budget` may be traced. It lowers the number of simulations with no new compilation, on the
    jaxzero backend.
    """
    if settings.simulations == 0:
        return jax.vmap(_follow_prior)(trees.roots), trees
    root_heat, move_heat = (jnp.ones(len(keys)) if x is None else x for x in heat or Heat())
    if settings.root_temperature != 1 or (heat and heat.root is not None):
        roots, temperature = trees.roots, settings.root_temperature * root_heat[:, None]
        logits = jnp.where(roots.legal, roots.logits / temperature, ILLEGAL)
        trees = trees.with_roots(roots.replace(logits=logits))
    if settings.backend == "mctx":
        return stock_search(trees, keys[0], expand, settings, move_heat), trees
    most = settings.simulations
    method = gumbel_search if settings.method == "gumbel" else puct_search
    spend = most if budget is None else budget.clip(0, most)
    return method(trees, keys, expand, settings, spend, move_heat)


def kept_nodes(settings: SearchSettings, slots: int) -> int:
    """Says how many nodes of a tree outlive a move, if it is reused."""
    if settings.backend == "mctx" or settings.simulations == 0:
        return 0
    if settings.method == "gumbel" and is_one_wave(settings, slots):
        return 1  # One wave leaves nothing below the root's children.
    return settings.simulations


def _follow_prior(root: Node) -> SearchResult:
    visits = jnp.zeros_like(root.child_visits)
    return conclude(root, jnp.argmax(root.logits), jax.nn.softmax(root.logits), visits)

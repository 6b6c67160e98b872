"""Faster replacements for `mctx.gumbel_muzero_policy` and `mctx.muzero_policy`.

They take the same arguments, use the key in the same way and return the same results.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jaxtyping import Array, Float, PRNGKeyArray

from jaxzero.search.node import ROOT, Node
from jaxzero.search.puct import puct_rule
from jaxzero.search.tree import Trees
from jaxzero.search.walk import each, simulate

# These look at one node only. The fast walk relies on that when it works out a node's next move
# in advance, so any other Q-transform goes to mctx itself.
_LOCAL_QTRANSFORMS = (
    mctx.qtransform_by_min_max,
    mctx.qtransform_by_parent_and_siblings,
    mctx.qtransform_completed_by_mix_value,
)


def gumbel_policy(
    params: Any,
    rng_key: PRNGKeyArray,
    root: mctx.RootFnOutput,
    recurrent_fn: mctx.RecurrentFn,
    num_simulations: int,
    invalid_actions: Array | None = None,
    max_depth: int | None = None,
    loop_fn: mctx.LoopFn = jax.lax.fori_loop,
    *,
    qtransform: Callable[..., Array] = mctx.qtransform_completed_by_mix_value,
    max_num_considered_actions: int = 16,
    gumbel_scale: Array | float = 1.0,
) -> mctx.PolicyOutput:
    """Runs Gumbel MuZero search. See `mctx.gumbel_muzero_policy` for the arguments."""
    if not _is_local(qtransform):
        return mctx.gumbel_muzero_policy(
            *(params, rng_key, root, recurrent_fn, num_simulations),
            *(invalid_actions, max_depth, loop_fn),
            qtransform=qtransform,
            max_num_considered_actions=max_num_considered_actions,
            gumbel_scale=gumbel_scale,
        )
    logits = _masked(root.prior_logits, invalid_actions)
    rng_key, noise_key = jax.random.split(rng_key)
    gumbel = gumbel_scale * jax.random.gumbel(noise_key, logits.shape, logits.dtype)
    at_root = functools.partial(
        mctx.gumbel_muzero_root_action_selection,
        None,
        node_index=ROOT,
        num_simulations=num_simulations,
        max_num_considered_actions=max_num_considered_actions,
        qtransform=qtransform,
    )
    tree = _search(
        root.replace(prior_logits=logits),
        invalid_actions,
        mctx.GumbelMuZeroExtraData(root_gumbel=gumbel),
        rng_key,
        functools.partial(recurrent_fn, params),
        at_root,
        lambda node: mctx.gumbel_muzero_interior_action_selection(
            None, node, ROOT, 1, qtransform=qtransform
        ),
        num_simulations,
        max_depth,
        loop_fn,
    )
    qvalues = jax.vmap(qtransform, (0, None))(tree, ROOT)
    visits = tree.children_visits[:, ROOT]
    finalists = (visits == visits.max(-1, keepdims=True)) & (tree.root_invalid_actions == 0)
    score = jnp.maximum(gumbel + (logits - logits.max(-1, keepdims=True)) + qvalues, -1e9)
    return mctx.PolicyOutput(
        action=jnp.argmax(jnp.where(finalists, score, -jnp.inf), axis=-1),
        action_weights=jax.nn.softmax(_masked(logits + qvalues, invalid_actions)),
        search_tree=tree,
    )


def puct_policy(
    params: Any,
    rng_key: PRNGKeyArray,
    root: mctx.RootFnOutput,
    recurrent_fn: mctx.RecurrentFn,
    num_simulations: int,
    invalid_actions: Array | None = None,
    max_depth: int | None = None,
    loop_fn: mctx.LoopFn = jax.lax.fori_loop,
    *,
    qtransform: Callable[..., Array] = mctx.qtransform_by_parent_and_siblings,
    dirichlet_fraction: Array | float = 0.25,
    dirichlet_alpha: Array | float = 0.3,
    pb_c_init: Array | float = 1.25,
    pb_c_base: Array | float = 19652,
    temperature: Array | float = 1.0,
) -> mctx.PolicyOutput:
    """Runs MuZero's PUCT search. See `mctx.muzero_policy` for the arguments.

    Scores within 1e-7 of each other count as tied. mctx draws new noise for every tree and visit
    to break ties; this breaks them in one fixed order.
    """
    options = {"pb_c_init": pb_c_init, "pb_c_base": pb_c_base, "qtransform": qtransform}
    if not _is_local(qtransform):
        return mctx.muzero_policy(
            *(params, rng_key, root, recurrent_fn, num_simulations),
            *(invalid_actions, max_depth, loop_fn),
            dirichlet_fraction=dirichlet_fraction,
            dirichlet_alpha=dirichlet_alpha,
            temperature=temperature,
            **options,
        )
    move_key, noise_key, search_key = jax.random.split(rng_key, 3)
    batch, actions = root.prior_logits.shape
    noise = jax.random.dirichlet(noise_key, jnp.full(actions, dirichlet_alpha), (batch,))
    prior = (1 - dirichlet_fraction) * jax.nn.softmax(root.prior_logits)
    logits = _masked(_log(prior + dirichlet_fraction * noise), invalid_actions)
    select = functools.partial(puct_rule, **options)
    tree = _search(
        root.replace(prior_logits=logits),
        invalid_actions,
        None,
        search_key,
        functools.partial(recurrent_fn, params),
        select,
        select,
        num_simulations,
        max_depth,
        loop_fn,
    )
    weights = tree.summary().visit_probs
    scores = _log(weights) - _log(weights).max(-1, keepdims=True)
    scores /= jnp.maximum(temperature, jnp.finfo(scores.dtype).tiny)
    action = jax.random.categorical(move_key, scores)
    return mctx.PolicyOutput(action=action, action_weights=weights, search_tree=tree)


def _is_local(qtransform: Callable[..., Array]) -> bool:
    bare = qtransform.func if isinstance(qtransform, functools.partial) else qtransform
    return bare in _LOCAL_QTRANSFORMS


def _log(probabilities: Array) -> Array:
    return jnp.log(jnp.maximum(probabilities, jnp.finfo(probabilities.dtype).tiny))


def _masked(logits: Float[Array, "batch actions"], invalid: Array | None) -> Array:
    if invalid is None:
        return logits
    return jnp.where(invalid, jnp.finfo(logits.dtype).min, logits - logits.max(-1, keepdims=True))


def _search(
    root: mctx.RootFnOutput,
    invalid: Array | None,
    extra_data: Any,
    key: PRNGKeyArray,
    recurrent_fn: Callable[..., Any],
    at_root: Callable[[mctx.Tree], Array],
    below_root: Callable[[mctx.Tree], Array],
    simulations: int,
    max_depth: int | None,
    loop_fn: mctx.LoopFn,
) -> mctx.Tree:
    """Runs waves of one lane."""
    invalid = jnp.zeros_like(root.prior_logits) if invalid is None else invalid

    def one_simulation(index: Array, search: tuple[Array, Trees]) -> tuple[Array, Trees]:
        key, trees = search
        key, _, expand_key = jax.random.split(key, 3)
        slots = each(lambda *root: at_root(Node.alone(*root)), trees.roots, invalid, extra_data)
        return key, simulate(
            trees,
            slots[:, None],
            jnp.ones((len(slots), 1), bool),
            select=lambda node: below_root(node.alone()),
            expand=functools.partial(recurrent_fn, expand_key),
            first_free=index + 1,
            max_depth=max_depth,
        )

    _, trees = loop_fn(0, simulations, one_simulation, (key, Trees.plant(root).grow(simulations)))
    return trees.nodes.as_mctx(trees.embeddings, invalid, extra_data)

"""The drop-in policies, against mctx itself."""

import functools
import inspect

import chex
import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest

from jaxzero.search import gumbel_policy, puct_policy

PAIRS = {
    "gumbel": (gumbel_policy, mctx.gumbel_muzero_policy),
    "puct": (puct_policy, mctx.muzero_policy),
}


def run(policy, actions, simulations, masked, batch=16, **options):
    """Searches a random model that has rewards, both signs of discount, ends and chance."""
    keys = jax.random.split(jax.random.key(actions), 3)
    table = jax.random.normal(keys[0], (997, actions + 2))

    def recurrent(params, key, action, embedding):
        state = (embedding["state"] * 31 + action + jax.random.randint(key, (batch,), 1, 3)) % 997
        row = params[state]
        return mctx.RecurrentFnOutput(
            reward=row[:, 0] / 4,
            discount=jnp.array([-1, -1, 0.9, -1, 0])[state % 5],
            prior_logits=row[:, 2:],
            value=row[:, 1],
        ), {"state": state, "pair": jnp.stack([state, action], axis=1)}

    states = jnp.arange(batch) % 997
    embedding = {"state": states, "pair": jnp.zeros((batch, 2), int)}
    root = mctx.RootFnOutput(
        prior_logits=table[states, 2:], value=table[states, 1], embedding=embedding
    )
    invalid = None
    if masked:  # From one legal move up to all of them.
        ranks = jnp.argsort(jax.random.uniform(keys[1], (batch, actions)))
        invalid = ranks > (jnp.arange(batch) % actions)[:, None]
    search = functools.partial(
        policy, recurrent_fn=recurrent, num_simulations=simulations, **options
    )
    return jax.jit(search)(table, keys[2], root, invalid_actions=invalid)


def assert_same(method, *arguments, **options):
    ours, theirs = (run(policy, *arguments, **options) for policy in PAIRS[method])
    np.testing.assert_array_equal(ours.action, theirs.action)
    np.testing.assert_array_equal(
        ours.search_tree.children_visits, theirs.search_tree.children_visits
    )
    chex.assert_trees_all_equal_shapes_and_dtypes(ours, theirs)
    chex.assert_trees_all_close(ours, theirs, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("method", PAIRS)
@pytest.mark.parametrize(
    ("actions", "simulations", "masked", "max_depth"),
    [
        (2, 40, False, None),
        (7, 64, True, None),
        (7, 32, True, 1),
        (3, 50, False, 3),
        (82, 48, True, 2),
    ],
)
def test_whole_trees_equal_those_of_mctx(method, actions, simulations, masked, max_depth):
    assert_same(method, actions, simulations, masked, max_depth=max_depth)


@pytest.mark.parametrize("method", PAIRS)
def test_a_batch_that_is_worked_through_in_groups(method):
    assert_same(method, 7, 16, True, batch=1024)


def test_other_options():
    bounded = functools.partial(mctx.qtransform_by_min_max, min_value=-4, max_value=4)
    assert_same(
        "gumbel", 9, 20, True, max_num_considered_actions=3, gumbel_scale=0.3, qtransform=bounded
    )
    assert_same(
        "puct", 9, 20, True, dirichlet_alpha=1.5, pb_c_init=3.0, temperature=0.0, qtransform=bounded
    )


@pytest.mark.parametrize("method", PAIRS)
def test_a_qtransform_that_reads_the_whole_tree(method):
    def by_tree_range(tree, node):
        return tree.qvalues(node) / (1 + jnp.ptp(tree.node_values))

    assert_same(method, 4, 20, False, qtransform=by_tree_range)


@pytest.mark.parametrize("method", PAIRS)
def test_signatures_are_those_of_mctx(method):
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(policy).parameters.values()]
        for policy in PAIRS[method]
    )
    assert ours == theirs


def test_an_embedding_with_a_key_logits_of_minus_infinity_and_a_traced_depth_limit():
    def recurrent(params, key, action, keys):
        keys = jax.vmap(jax.random.fold_in)(keys, action)
        row = jax.vmap(lambda key: jax.random.normal(key, (4,)))(keys)
        logits = row[:, 1:].at[:, 0].set(-jnp.inf)
        return mctx.RecurrentFnOutput(
            reward=jnp.zeros(2), discount=-jnp.ones(2), prior_logits=logits, value=row[:, 0]
        ), keys

    key = jax.random.key(0)
    root = mctx.RootFnOutput(
        prior_logits=jnp.zeros((2, 3)), value=jnp.zeros(2), embedding=jax.random.split(key)
    )
    ours, theirs = (
        jax.jit(functools.partial(policy, None, key, root, recurrent, 20, None))
        for policy in PAIRS["gumbel"]
    )
    for depth in (1, 3, 99):
        visits = (search(depth).search_tree.children_visits for search in (ours, theirs))
        np.testing.assert_array_equal(*visits)

"""Waves, budgets, slots and subtrees, on models whose answers are known."""

import chex
import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest

from jaxzero.search import ILLEGAL, SearchSettings, Trees, search
from jaxzero.search.gumbel import halving_rounds
from jaxzero.search.node import Listed
from jaxzero.search.puct import with_noise

ACTIONS, BATCH = 8, 6
TABLE = jax.random.normal(jax.random.key(0), (499, ACTIONS + 1))
KEYS = jax.random.split(jax.random.key(1), BATCH)


def evaluate(states):
    return {"prior_logits": TABLE[states, 1:], "value": jnp.tanh(TABLE[states, 0])}


def expand(actions, states):
    states, zeros = (states * 31 + actions + 1) % 499, jnp.zeros(len(states))
    return mctx.RecurrentFnOutput(reward=zeros, discount=zeros - 1, **evaluate(states)), states


def planted(**options):
    states = jnp.arange(BATCH)
    return Trees.plant(mctx.RootFnOutput(embedding=states, **evaluate(states)), **options)


def searched(trees, model=expand, budget=None, **settings):
    settings = SearchSettings(**settings)
    return jax.jit(lambda t, b: search(t, KEYS, model, settings, b))(trees, budget)


def test_halving_matches_a_worked_example():
    # Figure 1 of the Gumbel MuZero paper: 3, 6, 12 and then the rest of the visits each.
    assert halving_rounds(16, 200) == [(16, 48), (8, 48), (4, 48), (2, 56)]
    assert halving_rounds(4, 4) == [(4, 4), (2, 0)]


@pytest.mark.parametrize(("simulations", "considered"), [(4, 4), (24, 8), (33, 4)])
def test_waves_visit_as_mctx_does(simulations, considered):
    settings = {"simulations": simulations, "considered": considered, "gumbel_scale": 0}
    ours, theirs = (searched(planted(), backend=b, **settings)[0] for b in ("jaxzero", "mctx"))
    np.testing.assert_array_equal(np.sort(ours.visits), np.sort(theirs.visits))
    if simulations == considered:
        chex.assert_trees_all_close(ours, theirs, atol=1e-5)


def test_a_four_simulation_search_is_one_call_of_four_lanes():
    calls = []

    def counted(actions, states):
        jax.debug.callback(lambda a: calls.append(len(a)), actions)
        return expand(actions, states)

    jax.block_until_ready(searched(planted(), counted, simulations=4, considered=4))
    jax.effects_barrier()
    assert calls == [4 * BATCH]


@pytest.mark.parametrize("method", ["gumbel", "puct"])
def test_a_traced_budget_equals_the_same_fixed_one(method):
    settings = {"method": method, "considered": 8}
    traced, _ = searched(planted(), budget=jnp.int32(21), simulations=50, **settings)
    fixed, _ = searched(planted(), simulations=21, **settings)
    chex.assert_trees_all_close(traced, fixed, atol=1e-6)
    assert (traced.visits.sum(axis=1) == 21).all()


def as_nested(trees, game, node):
    """A subtree, free of node numbers."""
    nodes = jax.tree.map(lambda x: np.asarray(x[game]), trees.nodes)

    def nest(i):
        fields = nodes.visits, nodes.value, nodes.logits, nodes.child_visits, nodes.child_values
        children = [nest(child) if child >= 0 else None for child in nodes.children[i]]
        return [field[i].tolist() for field in fields], int(trees.embeddings[game, i]), children

    return nest(node)


@pytest.mark.parametrize("method", ["gumbel", "puct"])
def test_a_kept_subtree_is_unchanged_and_its_visits_are_counted_apart(method):
    settings = {"method": method, "simulations": 40, "dirichlet_fraction": 0}
    result, trees = searched(planted(), **settings)
    tops = trees.roots.children[np.arange(BATCH), result.action]
    kept = trees.subtrees(tops, 40)
    for game, top in enumerate(tops):
        assert as_nested(kept, game, 0) == as_nested(trees, game, top)
    again, grown = searched(kept, **settings)
    assert (again.visits.sum(axis=1) == 40).all()
    np.testing.assert_array_equal(grown.roots.visits, kept.roots.visits + 40)


def test_a_subtree_that_is_cut_short_keeps_its_statistics_and_can_be_searched():
    settings = {"method": "puct", "simulations": 40, "dirichlet_fraction": 0}
    result, trees = searched(planted(), **settings)
    tops = trees.roots.children[np.arange(BATCH), result.action]
    kept = trees.subtrees(tops, 3)
    np.testing.assert_array_equal(
        kept.roots.child_visits, trees.nodes.child_visits[np.arange(BATCH), tops]
    )
    grown = searched(kept, **settings)[1]
    nodes, states = jax.device_get((grown.nodes, grown.embeddings))
    for game, node, slot in np.argwhere(nodes.children >= 0):
        assert (
            states[game, nodes.children[game, node, slot]]
            == (states[game, node] * 31 + slot + 1) % 499
        )


def listed(logits, moves, complete):
    return Listed(
        logits[:, moves], jnp.tile(moves, (len(logits), 1)), jnp.full(len(logits), complete)
    )


def with_priors(form, model=expand):
    """Returns roots and a model whose logits have passed through `form`."""

    def changed(actions, states):
        step, states = model(actions, states)
        return step.replace(prior_logits=form(step.prior_logits)), states

    step, states = changed(jnp.arange(BATCH), jnp.arange(BATCH))
    root = mctx.RootFnOutput(prior_logits=step.prior_logits, value=step.value, embedding=states)
    return Trees.plant(root, proofs=True), changed


def test_slots_for_only_the_legal_moves_give_the_same_search():
    legal = jnp.arange(ACTIONS) % 3 == 1

    def masked(logits):
        return jnp.where(legal, logits, ILLEGAL)

    settings = {"method": "puct", "simulations": 30, "dirichlet_fraction": 0, "temperature": 0}
    full, few = (
        searched(*with_priors(form), **settings)[0]
        for form in (masked, lambda logits: listed(logits, np.flatnonzero(legal), True))
    )
    np.testing.assert_array_equal(few.action, full.action)
    np.testing.assert_array_equal(few.visits, np.take_along_axis(full.visits, few.moves, axis=1))


@pytest.mark.parametrize(("slots", "solved"), [(8, True), (3, False)])
def test_a_loss_is_proven_only_if_every_legal_move_has_a_slot(slots, solved):
    def every_move_loses(actions, states):
        step, states = expand(actions, states)
        return step.replace(reward=step.discount, discount=step.reward), states

    setting = with_priors(lambda logits: listed(logits, np.arange(slots), solved), every_move_loses)
    roots = searched(*setting, method="puct", simulations=12)[1].roots
    assert roots.proven.all()
    assert (jax.vmap(type(roots).solve)(roots)[0] == solved).all()
    assert ((roots.value == -1) == solved).all()


def test_dirichlet_noise_goes_to_legal_moves_only():
    root = jax.tree.map(lambda x: x[0], planted().roots)
    root = root.replace(logits=jnp.array([0.0, 0.0, *[ILLEGAL] * 6]))
    settings = SearchSettings(dirichlet_fraction=1, dirichlet_alpha=0.03)
    priors = np.exp(jax.vmap(lambda key: with_noise(root, key, settings).logits)(KEYS))
    np.testing.assert_allclose(priors[:, :2].sum(axis=1), 1, rtol=1e-5)
    assert not priors[:, 2:].any()

"""Search in one position: against mctx, against minimax, and its own bookkeeping."""

import functools

import jax
import numpy as np
import pyspiel
import pytest

import jaxzero
from jaxzero.agents import Thinker, thinker
from jaxzero.search.lone_tree import LoneTree
from jaxzero.search.lone_walk import search_on
from tests.support import first, fixed_agent, stored_run

TICTACTOE = jaxzero.make("tictactoe")
KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def small():
    """Its tree is too small for all of tic-tac-toe, so it gets thinned."""
    return Thinker(fixed_agent(TICTACTOE), megabytes=0)


def test_one_leaf_at_a_time_is_mctx_s_search(tmp_path):
    options = ",proofs=false,first_play_reduction=0.3,root_first_play=0.5,simulations=150"
    agent = jaxzero.load(f"{stored_run(tmp_path)}{options}")
    states = agent.game.parse_positions(["4453"])
    root = agent.root(states, None)

    def search(tree):
        return search_on(tree.planted(root), agent.expand, agent.settings, False, 151, 999, (1,))

    expected = first(agent.with_settings(backend="mctx").think(KEY, states))
    found = jax.jit(search)(LoneTree.with_room(root, 0, 200)).edges_of(0)
    np.testing.assert_array_equal(found.visits, expected.visits)
    seen = np.asarray(expected.visits) > 0
    np.testing.assert_allclose(found.q[seen], expected.qvalues[seen], atol=1e-5)


@functools.cache
def minimax(cells):
    """Returns OpenSpiel's value of a position for its mover."""
    state = pyspiel.load_game("tic_tac_toe").new_initial_state()
    for cell in cells:
        state.apply_action(cell)
    if state.is_terminal():
        return state.returns()[len(cells) % 2]
    return max(-minimax((*cells, cell)) for cell in state.legal_actions())


@pytest.mark.parametrize("position", ["a1 b2 c3", "b2 a2", "a1 a2 b2", "b2 a1"])
def test_proofs_agree_with_minimax(small, position):
    cells = tuple(TICTACTOE.move_names().index(name) for name in position.split())
    small.forget()
    thought = small.think(TICTACTOE.parse_position(position), simulations=30_000)
    proven = [option for option in thought.options if option.proof]
    assert thought.options[0] in proven and thought.value == minimax(cells)
    for option in proven:
        assert option.value == -minimax((*cells, option.action))


def test_a_lost_player_holds_out_and_a_winner_does_not_wait(small):
    small.forget()
    lost = small.think(TICTACTOE.parse_position("a1 a2 b2"), seconds=1000)
    assert (TICTACTOE.move_names()[lost.action], lost.value) == ("c3", -1)
    won = small.think(TICTACTOE.parse_position("a1 a2 b2 b1"), seconds=1000)
    assert (won.line, won.options[0].proof) == ([TICTACTOE.move_names().index("c3")], 1)


def test_budgets_are_exact_the_subtree_is_kept_and_nothing_recompiles(small):
    start = TICTACTOE.parse_position("")
    small.warm_up(start)
    compiled = thinker._search._cache_size()
    for budget in (0, 1, 37, 700, 3000):
        small.forget()
        thought = small.think(start, budget)
        assert thought.simulations == sum(option.visits for option in thought.options) == budget

    tree = small._tree
    used = np.arange(tree.used)
    nodes, edges = jax.device_get((tree.node(used), tree.edges_of(used)))
    live = nodes.visits > 0
    assert tree.used < 3000 and not edges.pending.any()
    np.testing.assert_array_equal(nodes.visits[live], 1 + edges.visits[live].sum(axis=1))
    for parent, slot in np.argwhere((edges.child >= 0) & live[:, None]):
        child = int(edges.child[parent, slot])
        assert (nodes.parent[child], nodes.slot[child]) == (parent, slot)

    after = small.think(TICTACTOE.step(start, thought.action), 10)
    kept = sum(option.visits for option in after.options) - 10
    assert 100 < kept < thought.options[0].visits
    assert small.think(start, seconds=0.01, only=[3]).options[0].action == 3
    assert len(small.think(start, 5).options) == 9
    assert small.think(start, seconds=1000, stop=lambda: True).simulations == 0
    assert thinker._search._cache_size() == compiled

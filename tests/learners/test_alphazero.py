import chex
import jax
import jax.numpy as jnp
import numpy as np
import pyspiel
import pytest

import jaxzero
from jaxzero.learners.batches import Draws, Sample
from jaxzero.learners.devices import AXIS
from jaxzero.learners.replay import Replay
from jaxzero.runs.mesh import Program
from tests.support import NIM, QUIET, TINY_NET, tiny_learner


def after_iterations(learner, count, devices=1):
    program = Program(learner, jax.devices()[:devices], seed=0)
    state = program.init()
    for index in range(1, count + 1):
        state, metrics = program.step(state, index, 0.0)
    return jax.device_get((state, metrics))


def test_a_trained_tictactoe_player_loses_to_no_line_of_play(tmp_path):
    jaxzero.train("tictactoe", out=tmp_path, overrides=QUIET, devices=1)
    agent = jaxzero.load(tmp_path)
    names = agent.game.move_names()
    start = pyspiel.load_game("tic_tac_toe").new_initial_state()
    games, ends = [(start, 0), (start, 1)], 0
    while games:
        lines = [" ".join(names[move] for move in state.history()) for state, _ in games]
        states = agent.game.parse_positions(lines + [""] * (1024 - len(lines)))
        # The network alone, so that search cannot cover for it.
        chosen = agent.act(jax.random.key(0), states, simulations=0).tolist()
        games = [
            (state.child(move), side)
            for (state, side), own in zip(games, chosen, strict=False)
            for move in ([own] if state.current_player() == side else state.legal_actions())
        ]
        assert all(state.returns()[side] >= 0 for state, side in games)
        ends += sum(state.is_terminal() for state, _ in games)
        games = [(state, side) for state, side in games if not state.is_terminal()]
    assert ends > 300


@pytest.mark.parametrize(
    "overrides",
    [
        {"search.backend": "mctx"},
        {"search.method": "puct", "search.simulations": 16, "search.prior_scale": 1},
        {"search.simulations": 8, "network": TINY_NET, "optimizer.name": "adam"},
    ],
    ids=["mctx", "puct", "own network"],
)
def test_it_learns_nim(tmp_path, overrides):
    sizes = {
        "network.width": 32,
        "selfplay.games": 64,
        "selfplay.opening": 4,
        "optimizer.batch": 128,
    }
    overrides = QUIET | sizes | {"replay.positions": 4096} | overrides
    row = jaxzero.train(NIM, out=tmp_path, iterations=100, overrides=overrides, devices=1)
    assert row["score_vs_random"] > 0.95
    agent = jaxzero.load(tmp_path, game=NIM, network=overrides.get("network"))
    stones = np.arange(1, 12)
    logits, values = agent.predict(jax.nn.one_hot(stones, 14))
    wins = stones % 4 != 0  # The winning move leaves a multiple of four.
    np.testing.assert_array_equal(values > 0, wins)
    taken = np.argmax(np.where(np.arange(1, 4) <= stones[:, None], logits, -np.inf), axis=1) + 1
    np.testing.assert_array_equal(taken[wins], stones[wins] % 4)


def test_the_store_holds_whole_games_in_order_across_iterations():
    learner = tiny_learner(game__name="tictactoe", selfplay__moves=5, selfplay__opening=0)
    state, _ = after_iterations(learner, 4)
    samples, game = state.replay.data, learner.game
    after = jax.vmap(jax.vmap(game.step))(samples.state, samples.action)
    np.testing.assert_array_equal(samples.ended, after.over)
    assert samples.ended.any(axis=1).all()
    assert not samples.state.over.any()
    follows = jax.tree.map(
        lambda going, new: np.where(samples.ended, new, going), after, game.init(None)
    )
    chex.assert_trees_all_equal(
        jax.tree.map(lambda x: x[:, :-1], follows), jax.tree.map(lambda x: x[:, 1:], samples.state)
    )


def test_a_symmetry_turns_the_board_the_mask_and_the_policy_together():
    learner = tiny_learner()
    game, policy = learner.game, np.array([0, 0.5, 0.3, 0.2, 0, 0, 0], np.float32)
    states = game.parse_positions(["1111112"])
    stored = Sample(states, None, None, jnp.arange(7)[None], policy[None], jnp.zeros((1, 3)))
    replay, zeros = (
        Replay(jax.tree.map(lambda x: jnp.array(x)[None], stored), 0, 1),
        np.zeros(2, int),
    )
    batch = learner.batches.read(replay, Draws(zeros, zeros, np.array([0, 1])))
    expected = game.parse_positions(["1111112", "7777776"])
    np.testing.assert_array_equal(batch.observations, jax.vmap(game.observe)(expected))
    legal, policies = (
        np.take_along_axis(x, np.argsort(batch.policy.moves), 1) for x in batch.policy[1:]
    )
    np.testing.assert_array_equal(legal, jax.vmap(game.legal_actions)(expected))
    np.testing.assert_array_equal(policies, [policy, policy[::-1]])


@pytest.mark.parametrize("network", ["mlp", "resnet"])
def test_four_devices_make_the_same_update_as_one(network):
    learner = tiny_learner(network__name=network, network__precision="float32")
    state, _ = after_iterations(learner, 2)
    specs = jax.tree.map(lambda split: jax.P(AXIS) if split else jax.P(), learner.split())

    def updated(devices):
        def update(state):
            state, metrics = learner.update(state, jax.random.key(5), 0.0)
            return jax.tree.map(lambda x: x[None], (state.student, metrics))

        mesh = jax.sharding.Mesh(jax.devices()[:devices], (AXIS,))
        each = jax.shard_map(
            update, mesh=mesh, in_specs=(specs,), out_specs=jax.P(AXIS), check_vma=False
        )
        return jax.device_get(jax.jit(each)(state))

    one, four = updated(1), updated(4)
    chex.assert_trees_all_close(
        four, jax.tree.map(lambda x: x.repeat(4, 0), one), rtol=1e-3, atol=2e-5
    )
    assert largest_change(one[0].weights, state.student.weights) > 1e-3


def largest_change(a, b):
    return max(np.abs(x - y).max() for x, y in zip(*map(jax.tree.leaves, (a, b)), strict=True))


def test_four_devices_play_different_games():
    state, metrics = after_iterations(tiny_learner(), 2, devices=4)
    assert len(np.unique(state.replay.data.action, axis=0)) == 16
    assert metrics["games_finished"] == state.replay.data.ended[:, 8:16].sum()

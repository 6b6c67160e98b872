"""Targets, replay, losses and the optimizer, on worked numbers."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxzero
from jaxzero.games.batch import play_moves
from jaxzero.learners import losses
from jaxzero.learners.optimizer import OptimizerSettings, make_optimizer
from jaxzero.learners.replay import Replay
from jaxzero.learners.targets import lambda_returns, win_draw_loss


def test_results_alternate_along_1212121():
    game = jaxzero.make("connect4")
    states = game.parse_positions(["1212121"[:ply] for ply in range(7)])
    _, rewards, discounts = play_moves(game, states, jnp.array([0, 1, 0, 1, 0, 1, 0]))
    returns = lambda_returns(jnp.full(7, 0.3), rewards, discounts, jnp.float32(0.5), 1.0)
    assert returns.tolist() == [1, -1, 1, -1, 1, -1, 1]


def test_returns_stop_at_an_end_keep_their_sign_on_a_second_move_and_bootstrap_at_the_edge():
    values, rewards = jnp.array([0.2, 0.6, 0.4, -0.2]), jnp.array([0.0, 1.0, 0.0, 0.0])
    returns = lambda_returns(values, rewards, jnp.array([1.0, 0, -1, -1]), jnp.float32(0.8), 0.5)
    # -0.1 - 0.4 = -0.5; 0.2 + 0.25 = 0.45; 0.3 + 0.5 = 0.8; 0.1 + 0.4 = 0.5
    np.testing.assert_allclose(returns, [0.5, 0.8, 0.45, -0.5], rtol=1e-6)


def test_win_draw_loss():
    chances = win_draw_loss(jnp.array([0.2, -0.9, 1.3]), jnp.array([0.4, 0.5, 0.0]))
    np.testing.assert_allclose(chances, [[0.4, 0.4, 0.2], [0, 0.1, 0.9], [1, 0, 0]], atol=1e-6)


def filled_with(count):
    replay = Replay.empty(jnp.int32(0), slots=2, length=10)
    for start in range(1, count + 1, 3):
        replay = replay.add(jnp.arange(start, start + 3)[:, None] * jnp.array([1, -1]))
    return replay


@pytest.mark.parametrize(("count", "kept"), [(3, range(1, 4)), (12, range(3, 13))])
def test_samples_are_the_newest_items_and_never_empty_places(count, kept):
    replay = filled_with(count)
    times = replay.times(jax.random.uniform(jax.random.key(0), (2, 100)))
    assert set(replay.read(0, times).tolist()) == set(kept)
    np.testing.assert_array_equal(replay.read(1, times), -replay.read(0, times))


def test_drawing_as_many_as_are_stored_is_one_shuffled_pass():
    times = filled_with(12).times(jax.random.uniform(jax.random.key(0), (2, 10))).tolist()
    assert sorted(times) == list(range(10)) != times


def test_the_policy_loss_ignores_illegal_moves():
    def loss(logits):
        return losses.policy_loss(logits, jnp.array([[0.75, 0.25, 0]]), jnp.array([[1, 1, 0]]) > 0)[
            0
        ]

    value, gradient = jax.value_and_grad(loss)(jnp.array([[1.0, 1.0, 50.0]]))
    np.testing.assert_allclose(value, np.log(2), rtol=1e-6)
    np.testing.assert_allclose(gradient, [[-0.25, 0.25, 0]], atol=1e-6)


@pytest.mark.parametrize("shape", [(48, 16), (16, 48), (3, 3, 4, 16)])
def test_muon_takes_the_step_that_optax_takes(shape):
    params = {"kernel": jax.random.normal(jax.random.key(0), shape)}
    gradients = {"kernel": jax.random.normal(jax.random.key(1), shape)}
    axes = optax.contrib.MuonDimensionNumbers(tuple(range(len(shape) - 1)), len(shape) - 1)
    ours = make_optimizer(OptimizerSettings(muon_rate=0.1, weight_decay=0.3), jnp.float32)
    theirs = optax.contrib.muon(
        0.1, weight_decay=0.3, muon_weight_dimension_numbers={"kernel": axes}
    )
    steps = [o.update(gradients, o.init(params), params)[0]["kernel"] for o in (ours, theirs)]
    np.testing.assert_allclose(*steps, atol=1e-5)

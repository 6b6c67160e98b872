"""Padding must never show in the networks that take any size of board."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero
from jaxzero.api.config import Config, read_source
from jaxzero.api.methods import make_learner
from jaxzero.api.parts import Named, board_facts, weight_shapes
from jaxzero.networks import ColumnNet, NestedNet, Network
from jaxzero.networks.boards import MaskedNorm, global_pool
from tests.support import random_weights

GAME = jaxzero.make("connect4_blocked")
FACTS = {key: fact for key, fact in board_facts(GAME).items() if "mirrors" not in key}
POSITIONS = ["9x10 c1 3 3 10 4 4", "9x10 j9 10 10 1", "12x12 l12 12 1", "11x9 a2 1 1 9"]
BOARDS = jax.vmap(GAME.observe)(GAME.parse_positions(POSITIONS))
MODULES = {
    "nested": NestedNet(width=16, blocks=2, extra_heads=("reply",), **FACTS),
    "columns": ColumnNet(rows=12, width=16, blocks=2, board_plane=3, extra_heads=("reply",)),
}


@pytest.fixture(params=MODULES)
def network(request):
    return Network(MODULES[request.param], 12, ("reply",))


@pytest.fixture
def weights(network):
    return random_weights(GAME, network)


def cropped(prediction, columns):
    return prediction._replace(
        logits=prediction.logits[:, :columns], reply=prediction.reply[:, :columns]
    )


def test_outputs_are_the_same_padded_or_not_and_in_any_batch(network, weights):
    predict = jax.jit(network.predict)
    together = predict(weights, BOARDS)
    assert np.ptp(together.wdl, axis=0).min() > 0.01
    for index, (rows, columns) in {0: (9, 10), 3: (11, 9)}.items():
        alone = predict(weights, BOARDS[index, None, -rows:, :columns])
        padded = jax.tree.map(lambda x, i=index: x[i, None], cropped(together, columns))
        chex.assert_trees_all_close(alone, padded, atol=1e-4)


def test_training_statistics_and_gradients_are_the_same_padded_or_not(network, weights):
    @jax.jit
    def trained(boards):
        def loss(params):
            prediction, kept = network.train(
                weights | {"params": params}, boards, jax.random.key(0)
            )
            return jnp.sin(prediction.logits[:, :10]).sum() + prediction.value.sum(), kept

        return jax.grad(loss, has_aux=True)(weights["params"])

    chex.assert_trees_all_close(trained(BOARDS[:2]), trained(BOARDS[:2, -9:, :10]), atol=2e-3)


def test_devices_with_unequal_boards_share_one_set_of_statistics():
    x = np.arange(8, dtype=np.float32).reshape(2, 1, 1, 4, 1)
    mask = np.array([1, 0, 0, 0, 1, 1, 1, 0], bool).reshape(x.shape)  # Leaves 0, and 4, 5 and 6.
    norm = MaskedNorm("devices")
    start = norm.init(jax.random.key(0), x[0], mask[0], False)
    apply = jax.vmap(lambda *a: norm.apply(start, *a, True, mutable=True), axis_name="devices")
    out, kept = apply(x, mask)
    np.testing.assert_allclose(kept["batch_stats"]["mean"], 0.1 * 3.75, rtol=1e-6)
    expected = np.array([0, 0, 0, 0, 0.25, 1.25, 2.25, 0]) / np.std([0, 4, 5, 6])
    np.testing.assert_allclose(out.ravel(), expected, atol=1e-5)


def test_pooling_matches_a_worked_example():
    x, mask = np.zeros((1, 3, 12, 1), np.float32), np.zeros((1, 3, 12, 1), bool)
    mask[0, 1:, :9], x[0, 2, :2, 0] = True, (3, 6)
    # 9 over 18 cells; times (9 - 10.5) / 3; the largest.
    np.testing.assert_allclose(global_pool(x, mask), [[0.5, -0.25, 6]])


def test_the_published_network_has_about_600_000_parameters():
    config = Config.from_flat(read_source("connect4_blocked_katago", "cpu"))
    shapes = weight_shapes(GAME, make_learner(config, GAME, Named()).network)
    assert sum(x.size for x in jax.tree.leaves(shapes["params"])) == pytest.approx(6e5, rel=0.03)

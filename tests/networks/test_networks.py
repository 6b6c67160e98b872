import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero
from jaxzero import UsageError
from jaxzero.api.config import Config
from jaxzero.api.parts import Named, observation_of
from jaxzero.networks import NETWORKS, Network
from jaxzero.networks.matmul import convolve, look_up, matmul
from tests.support import random_weights

KEYS = jax.random.split(jax.random.key(0), 2)


def network_for(game, name, settings=None, **offered):
    flat = {"game.name": game, "network.name": name, "network.width": 16, "network.blocks": 1}
    config, game = Config.from_flat(flat | (settings or {})), jaxzero.make(game)
    return game, Named().make_network(config, game, **offered)


def with_gradients(function, a, b):
    return jax.jit(jax.value_and_grad(lambda a, b: jnp.sin(function(a, b)).sum(), (0, 1)))(a, b)


@pytest.mark.parametrize(("dtype", "tolerance"), [(jnp.float32, 1e-4), (jnp.bfloat16, 0.06)])
def test_matmul_and_its_gradients(dtype, tolerance):
    a, b = jax.random.normal(KEYS[0], (5, 12)), jax.random.normal(KEYS[1], (12, 3)) / 4
    ours = with_gradients(lambda a, b: matmul(a, b, dtype), a, b)
    chex.assert_trees_all_close(ours, with_gradients(jnp.dot, a, b), atol=tolerance)


@pytest.mark.parametrize("size", [1, 3])
def test_convolution_and_its_gradients(size):
    def plain(boards, kernel):
        return nn.Conv(4, (size, size), use_bias=False).apply(
            {"params": {"kernel": kernel}}, boards
        )

    boards = jax.random.normal(KEYS[0], (2, 6, 7, 3))
    kernel = jax.random.normal(KEYS[1], (size, size, 3, 4)) / 4
    ours = with_gradients(lambda b, k: convolve(b, k, jnp.float32), boards, kernel)
    chex.assert_trees_all_close(ours, with_gradients(plain, boards, kernel), atol=1e-4)


def test_flax_convolutions_train_as_flax_has_them_and_plain_ones_by_our_gradient():
    plain = [nn.Conv(4, (3, 3)), nn.Conv(4, (1, 1))]
    options = [{"kernel_dilation": 2}, {"feature_group_count": 2}, {"padding": "CIRCULAR"}]
    others = [nn.Conv(4, (3, 3), **x) for x in [*options, {"strides": 2}]] + [nn.Conv(4, (2, 2))]
    module = nn.Sequential([*plain, *others, lambda x: (x.reshape(2, -1), x[:, 0, 0, 0])])
    network, boards = Network(module, 48), jax.random.normal(KEYS[0], (2, 6, 7, 3))
    weights = jax.jit(network.init)(KEYS[1], boards)

    def ours(weights, boards):
        return network.train(weights, boards, KEYS[0])[0].logits

    theirs = with_gradients(lambda *both: module.apply(*both)[0], weights, boards)
    chex.assert_trees_all_close(with_gradients(ours, weights, boards), theirs, atol=1e-4)
    assert str(jax.make_jaxpr(ours)(weights, boards)).count("= custom_vjp_call") == len(plain)
    assert plain[0].conv_general_dilated is None


@pytest.mark.parametrize("name", NETWORKS)
def test_bfloat16_keeps_float32_weights_and_close_outputs(name):
    boards = jax.random.bernoulli(KEYS[0], shape=(4, 6, 7, 3))
    exact, fast = (
        network_for("connect4", name, dtype=dtype)[1] for dtype in (jnp.float32, jnp.bfloat16)
    )
    weights = fast.init(KEYS[1], boards)
    assert {x.dtype.name for x in jax.tree.leaves((weights, fast.predict(weights, boards)))} == {
        "float32"
    }
    chex.assert_trees_all_close(*(n.predict(weights, boards) for n in (exact, fast)), atol=0.02)


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (lambda x: x, "must return"),
        (lambda x: (x, x[:, 0]), r"policy head .* \(2, 7\), not \(2, 3\)"),
        (lambda x: {"policy": np.zeros((2, 7)), "value": x}, "value head"),
    ],
)
def test_outputs_of_the_wrong_shape_are_explained(outputs, message):
    with pytest.raises(UsageError, match=message):
        Network(nn.Sequential([outputs]), 7).predict({}, jnp.zeros((2, 3)))


def test_looking_one_hot_rows_up_is_multiplying_them():
    random = np.random.default_rng(0)
    rows = np.eye(6, dtype=np.float32)[random.integers(6, size=(9, 7))]
    kernel, slope = (random.normal(size=size).astype(np.float32) for size in [(7, 6, 5), (9, 5)])
    found, back = jax.vjp(lambda kernel: look_up(rows, kernel, np.float32), kernel)
    np.testing.assert_allclose(found, np.einsum("brc,rco->bo", rows, kernel), atol=1e-5)
    np.testing.assert_allclose(back(slope)[0], np.einsum("brc,bo->rco", rows, slope), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "reflections"),
    [
        ("connect4", [np.fliplr]),
        ("go9", [np.fliplr, np.flipud]),
        ("othello", [lambda x: x.swapaxes(0, 1), lambda x: np.rot90(x, 2)]),
    ],
)
def test_a_mirrored_network_reflects_its_outputs_with_the_board(name, reflections):
    game, network = network_for(name, "mirrored", {"network.ownership": name != "connect4"})
    board = np.random.default_rng(0).random(observation_of(game).shape[1:]) < 0.4
    boards = np.stack([board, *(reflect(board) for reflect in reflections), np.roll(board, 1, 0)])
    found = jax.device_get(jax.jit(network.predict)(random_weights(game, network), boards))
    on_cells = found.logits[:, : game.num_actions - (name != "connect4")]
    on_cells = on_cells.reshape(len(boards), -1, board.shape[1])
    for row, reflect in enumerate(reflections, 1):
        np.testing.assert_allclose(found.wdl[row], found.wdl[0], atol=1e-5)
        for head in (on_cells, found.ownership)[: 1 + len(network.heads)]:
            np.testing.assert_allclose(head[row], reflect(head[0]), atol=1e-5)
            assert np.abs(head[row] - head[0]).max() > 0.05
    assert np.abs(found.wdl[-1] - found.wdl[0]).max() > 0.05


@pytest.mark.parametrize("game", ["chess", "connect4_blocked"])
def test_a_mirrored_network_refuses_what_it_cannot_reflect(game):
    with pytest.raises(UsageError, match="a game of one size that has a reflection"):
        network_for(game, "mirrored")

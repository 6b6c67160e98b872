"""The reference recipe: AlphaZero as pgx's example does it, on pgx and stock mctx.

A pre-activation ResNet with batch norm plays a batch of games with Gumbel search. It then makes
one pass over those moves with Adam, learning the search's policy and each game's result. There
is no replay and no symmetry. This file uses nothing of jaxzero.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import mctx
import optax
import pgx
import pgx.experimental
from jax import Array


@dataclasses.dataclass(frozen=True)
class Recipe:
    """The published sizes are 6 blocks of 128, 32 simulations, 1,024 x 256 moves, batch 4,096."""

    blocks: int = 2
    width: int = 32
    simulations: int = 8
    games: int = 256
    moves: int = 64
    batch: int = 256
    learning_rate: float = 1e-3


class Net(nn.Module):
    actions: int
    blocks: int
    width: int

    @nn.compact
    def __call__(self, boards: Array, train: bool = False) -> tuple[Array, Array]:
        def activate(x: Array) -> Array:
            return nn.relu(nn.BatchNorm(not train, momentum=0.9)(x))

        def squeeze(x: Array, planes: int) -> Array:
            return activate(nn.Conv(planes, (1, 1))(x)).reshape(len(x), -1)

        x = nn.Conv(self.width, (3, 3))(boards.astype(jnp.float32))
        for _ in range(self.blocks):
            x += nn.Conv(self.width, (3, 3))(activate(nn.Conv(self.width, (3, 3))(activate(x))))
        x = activate(x)
        value = nn.Dense(1)(nn.relu(nn.Dense(self.width)(squeeze(x, 1))))
        return nn.Dense(self.actions)(squeeze(x, 2)), jnp.tanh(value[:, 0])


def search(
    env: pgx.Env, net: nn.Module, weights: Any, key: Array, states: Any, simulations: int
) -> Any:
    def recurrent(weights: Any, _: Array, actions: Array, before: Any) -> Any:
        after = jax.vmap(env.step)(before, actions)
        logits, value = net.apply(weights, after.observation)
        return mctx.RecurrentFnOutput(
            reward=after.rewards[jnp.arange(len(actions)), before.current_player],
            discount=jnp.where(after.terminated, 0.0, -1.0),
            prior_logits=jnp.where(after.legal_action_mask, logits, jnp.finfo(logits.dtype).min),
            value=jnp.where(after.terminated, 0.0, value),
        ), after

    logits, value = net.apply(weights, states.observation)
    root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=states)
    illegal = ~states.legal_action_mask
    return mctx.gumbel_muzero_policy(weights, key, root, recurrent, simulations, illegal)


def iterations(env: pgx.Env, net: nn.Module, recipe: Recipe, seed: int) -> Iterator[Any]:
    """Trains for ever, and yields the weights after each iteration."""
    adam = optax.adam(recipe.learning_rate)
    step = jax.vmap(pgx.experimental.auto_reset(env.step, env.init))

    @jax.jit
    def self_play(weights: Any, key: Array) -> tuple[Array, ...]:
        def move(states: Any, key: Array) -> Any:
            search_key, reset_key = jax.random.split(key)
            found = search(env, net, weights, search_key, states, recipe.simulations)
            after = step(states, found.action, jax.random.split(reset_key, recipe.games))
            reward = after.rewards[jnp.arange(recipe.games), states.current_player]
            return after, (states.observation, found.action_weights, reward, after.terminated)

        def result(later: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
            value = now[0] - jnp.where(now[1], 0.0, later)
            return value, value

        start_key, moves_key, order_key = jax.random.split(key, 3)
        states = jax.vmap(env.init)(jax.random.split(start_key, recipe.games))
        keys = jax.random.split(moves_key, recipe.moves)
        boards, policies, rewards, ended = jax.lax.scan(move, states, keys)[1]
        values = jax.lax.scan(result, jnp.zeros(recipe.games), (rewards, ended), reverse=True)[1]
        finished = jax.lax.cummax(ended.astype(jnp.float32), reverse=True)
        order = jax.random.permutation(order_key, ended.size).reshape(-1, recipe.batch)
        return tuple(
            x.reshape(-1, *x.shape[2:])[order] for x in (boards, policies, values, finished)
        )

    @jax.jit
    def update(weights: Any, state: Any, data: tuple[Array, ...], index: int) -> tuple[Any, Any]:
        boards, policies, values, finished = (x[index] for x in data)

        def loss(params: Any) -> tuple[Array, Any]:
            (logits, value), statistics = net.apply(
                weights | {"params": params}, boards, train=True, mutable=["batch_stats"]
            )
            policy_loss = optax.softmax_cross_entropy(logits, policies).mean()
            return policy_loss + jnp.mean(finished * optax.l2_loss(value, values)), statistics

        gradients, statistics = jax.grad(loss, has_aux=True)(weights["params"])
        steps, state = adam.update(gradients, state)
        return {"params": optax.apply_updates(weights["params"], steps), **statistics}, state

    key, init_key = jax.random.split(jax.random.key(seed))
    weights = jax.jit(net.init)(init_key, jnp.zeros((1, *env.observation_shape)))
    state = adam.init(weights["params"])
    while True:
        key, play_key = jax.random.split(key)
        data = self_play(weights, play_key)
        for index in range(len(data[0])):
            weights, state = update(weights, state, data, index)
        yield jax.block_until_ready(weights)

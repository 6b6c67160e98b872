"""Simulations a second on real games with a trivial network: jaxzero against pgx with mctx."""

import functools
import resource
from collections.abc import Callable
from itertools import product
from typing import Any, Literal

import cyclopts
import flax.linen as nn
import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pgx
from race import PGX_NAMES, Side, pgx_random_games, race

import jaxzero
from jaxzero.agents import Agent
from jaxzero.api.bench import random_games
from jaxzero.networks import Network
from jaxzero.search import SearchSettings

KEY = jax.random.key(0)
# mctx's tree has a column for every action, and at 1,024 these would not fit in memory.
SMALLER_BATCHES = {"go9": 256, "go19": 64, "chess": 64}


class Table(nn.Module):
    """Hashes the whole observation to one of 61 rows of random logits and values."""

    num_actions: int

    def __call__(self, observations: jax.Array) -> tuple[jax.Array, jax.Array]:
        flat, random = observations.reshape(len(observations), -1), np.random.default_rng(0)
        rows = (flat @ random.integers(61, size=flat.shape[1]).astype(np.float32)).astype(int) % 61
        logits = jnp.asarray(random.normal(size=(61, self.num_actions)))
        return logits[rows], jnp.tanh(random.normal(size=61) / 2)[rows]


def our_search(name: str, method: str, simulations: int, batch: int, plies: int) -> Side:
    """Has mctx's default constants, and neither proofs nor reuse. Counts the visits really made."""
    game = jaxzero.make(name)
    like_mctx = {"considered": 16, "value_scale": 0.1, "rescale_values": True, "prior_scale": 1}
    settings = SearchSettings(
        method=method, simulations=simulations, proofs=False, reuse=False, **like_mctx
    )
    agent = Agent({}, game, Network(Table(game.num_actions), game.num_actions), settings)
    states = random_games(game, batch, plies)[0]
    visits = int(agent.think(KEY, states).visits.sum())
    return Side(functools.partial(agent.think, KEY), states, visits)


def their_search(name: str, method: str, simulations: int, batch: int, plies: int) -> Side:
    env = pgx.make(PGX_NAMES[name])
    table = Table(env.num_actions)
    policy: Callable[..., Any] = (
        mctx.gumbel_muzero_policy if method == "gumbel" else mctx.muzero_policy
    )

    def evaluate(states: pgx.State) -> dict[str, jax.Array]:
        logits, value = table.apply({}, states.observation.astype(jnp.float32))
        logits = jnp.where(states.legal_action_mask, logits, jnp.finfo(logits.dtype).min)
        return {"prior_logits": logits, "value": jnp.where(states.terminated, 0, value)}

    def recurrent(_: None, key: jax.Array, actions: jax.Array, states: pgx.State) -> Any:
        after = jax.vmap(env.step)(states, actions)
        reward = after.rewards[jnp.arange(batch), states.current_player]
        discount = jnp.where(after.terminated, 0.0, -1.0)
        return mctx.RecurrentFnOutput(reward=reward, discount=discount, **evaluate(after)), after

    def search(states: pgx.State) -> Any:
        root = mctx.RootFnOutput(embedding=states, **evaluate(states))
        output = policy(None, KEY, root, recurrent, simulations, ~states.legal_action_mask)
        return output.action, output.action_weights

    return Side(search, pgx_random_games(env, batch, plies)[0], batch * simulations)


def main(
    *names: str,
    simulations: tuple[int, ...] = (32, 200),
    method: Literal["gumbel", "puct"] = "gumbel",
    batch: int | None = None,
    rounds: int = 3,
    memory: bool = False,
) -> None:
    """Both sides search positions from early in random games.

    Args:
        names: The games. By default, all that both have.
        simulations: For each position.
        method: The kind of search.
        batch: How many positions at once. By default 1,024, or fewer for the large games.
        rounds: How often each side is timed.
        memory: Run only jaxzero's side, and print the peak memory of the process, on Linux.
    """
    for name, count in product(names or PGX_NAMES, simulations):
        size = batch or SMALLER_BATCHES.get(name, 1024)
        job = name, method, count, size, min(16, jaxzero.make(name).max_steps // 7)
        title, ours = f"{name}, {method}, {count} x {size}", our_search(*job)
        if memory:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
            print(f"{title}: the process peaked at {peak / 1e9:.2f} GB")
        else:
            race(title, ours, their_search(*job), rounds)


if __name__ == "__main__":
    cyclopts.run(main)

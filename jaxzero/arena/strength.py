"""How well an agent plays."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxzero.agents import Agent
from jaxzero.arena.positions import Suite
from jaxzero.games import State
from jaxzero.games.batch import choose_rows, random_actions

_SLOTS_AT_ONCE = 2**22  # Bounds the memory of a batch of search trees, at about 150 MB.


def batch_limit(agent: Agent) -> int:
    """Says how many positions to search at once: a power of two."""
    fitting = _SLOTS_AT_ONCE // ((agent.settings.simulations + 1) * agent.slots)
    return min(1024, 1 << max(fitting.bit_length() - 1, 0))


def score_suite(agent: Agent, suite: Suite, key: PRNGKeyArray) -> dict[str, Any]:
    """Returns the share of positions where the agent's move gives up some of the result."""
    count = len(suite.best)
    size = min(batch_limit(agent), count)
    moves = []
    for start in range(0, count, size):
        chunk = np.minimum(np.arange(start, start + size), count - 1)
        states = jax.tree.map(lambda x, chunk=chunk: x[chunk], suite.states)
        moves.append(np.asarray(agent.act(key, states)))
    wrong = ~suite.best[np.arange(count), np.concatenate(moves)[:count]]
    names, members = np.unique(suite.sets, return_inverse=True)
    rates = np.bincount(members, wrong) / np.bincount(members)
    return {
        "positions": count,
        "mistake_rate": float(wrong.mean()),
        "sets": {str(name): float(rate) for name, rate in zip(names, rates, strict=True) if name},
    }


@functools.partial(jax.jit, static_argnums=2)
def score_against_random(agent: Agent, key: PRNGKeyArray, games: int) -> Float[Array, ""]:
    """Plays each side in half the games. A win counts 1 and a draw a half."""
    game, side = agent.game, jnp.arange(games) % 2

    def unfinished(match: tuple[Array, State, Array]) -> Array:
        time, states, _ = match
        return (time < game.max_steps) & ~jnp.all(jax.vmap(game.is_terminal)(states))

    def play(player: Callable[..., Array], own: bool, key: PRNGKeyArray, states: State) -> Any:
        due = (jax.vmap(game.player)(states) == side) == own
        after = jax.vmap(game.step)(states, player(key, states))
        paid = jax.vmap(game.rewards)(after)[jnp.arange(games), side]
        return choose_rows(due, after, states), paid * due

    # Random moves first, so that nearly every position searched is one where the agent is to move.
    def turn(match: tuple[Array, State, Array]) -> tuple[Array, State, Array]:
        time, states, total = match
        own_key, other_key = jax.random.split(jax.random.fold_in(moves_key, time))
        states, early = play(functools.partial(random_actions, game), False, other_key, states)
        states, late = play(agent.act, True, own_key, states)
        return time + 1, states, total + early + late

    start_key, moves_key = jax.random.split(key)
    states = jax.vmap(game.init)(jax.random.split(start_key, games))
    total = jax.lax.while_loop(unfinished, turn, (jnp.int32(0), states, jnp.zeros(games)))[2]
    return (jnp.mean(total) + 1) / 2

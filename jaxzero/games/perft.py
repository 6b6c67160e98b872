"""Counts move sequences, to check rules against published numbers."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxzero.games.contract import Game, State

_CHUNK = 16_384


def perft(game: Game, state: State, depth: int) -> int:
    """Counts the sequences of exactly `depth` moves. A game that ends sooner is not counted."""

    def count(states: State, legal: np.ndarray, depth: int) -> int:
        if depth == 1:
            return int(legal.sum())
        parents, actions = np.nonzero(legal)
        total = 0
        for start in range(0, len(parents), _CHUNK):
            size = min(_CHUNK, len(parents) - start)
            # Every chunk has one shape, so that the step compiles once.
            chunk = np.minimum(np.arange(start, start + _CHUNK), len(parents) - 1)
            chosen = jax.tree.map(lambda x, rows=parents[chunk]: x[rows], states)
            children, moves = jax.device_get(_step(game, chosen, actions[chunk].astype(np.int32)))
            total += count(children, moves[:size], depth - 1)
        return total

    root, legal = jax.tree.map(lambda x: np.asarray(x)[None], (state, _moves(game, state)))
    return count(root, legal, depth) if depth else 1


def _moves(game: Game, state: State) -> Array:
    return game.legal_actions(state) & jnp.logical_not(game.is_terminal(state))


@functools.partial(jax.jit, static_argnums=0)
def _step(game: Game, states: State, actions: Array) -> tuple[State, Array]:
    states = jax.vmap(game.step)(states, actions)
    return states, jax.vmap(functools.partial(_moves, game))(states)

"""Counts move sequences, to check rules against published numbers."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxzero.games.contract import Chained, Game, State


def perft(game: Game, state: State, depth: int) -> int:
    """Counts the sequences of exactly `depth` moves. A game that ends sooner is not counted."""
    at_once = 16_384 if game.max_legal_actions < 64 else 2048

    def count(states: State, moves: np.ndarray, left: np.ndarray) -> int:
        """`moves` lists the legal moves of each state, which has `left` more to make."""
        legal = moves < game.num_actions
        # A last move need not be made to be counted, unless it may branch on the way.
        last = left == (0 if isinstance(game, Chained) else 1)
        total = int(last.sum() if isinstance(game, Chained) else legal[last].sum())
        parents, slots = np.nonzero(legal & ~last[:, None])
        for start in range(0, len(parents), at_once):
            size = min(at_once, len(parents) - start)
            # Every chunk has one shape, so that the step compiles once.
            chunk = np.minimum(np.arange(start, start + at_once), len(parents) - 1)
            rows = parents[chunk]
            chosen = jax.tree.map(lambda x, rows=rows: x[rows], states)
            children, onward, made = jax.device_get(_step(game, chosen, moves[rows, slots[chunk]]))
            total += count(children, onward[:size], (left[rows] - made)[:size])
        return total

    root = jax.tree.map(lambda x: np.asarray(x)[None], (state, _moves(game, state), depth))
    return count(*root) if depth else 1


@functools.partial(jax.jit, static_argnums=0)
def _moves(game: Game, state: State) -> Array:
    return jnp.where(game.is_terminal(state), game.num_actions, game.list_actions(state))


@functools.partial(jax.jit, static_argnums=0)
def _step(game: Game, states: State, actions: Array) -> tuple[State, Array, Array | bool]:
    """Also returns the new states' moves, and whether each step finished a move."""
    states = jax.vmap(game.step)(states, actions)
    made = ~jax.vmap(game.is_mid_move)(states) if isinstance(game, Chained) else True
    return states, jax.vmap(functools.partial(_moves, game))(states), made

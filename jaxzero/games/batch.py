"""Helpers for batches of positions, written once for every game."""

from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxzero.games.contract import Game, State

Tree = TypeVar("Tree")


def choose_rows(condition: Bool[Array, " batch"], chosen: Tree, otherwise: Tree) -> Tree:
    """`jnp.where` along the first axis of every leaf."""

    def where(a: Array, b: Array) -> Array:
        return jnp.where(jnp.expand_dims(condition, range(1, a.ndim)), a, b)

    return jax.tree.map(where, chosen, otherwise)


class Transition(NamedTuple):
    """One move, valued from its mover's side: `reward + discount * value(states)`."""

    states: State
    reward: Float[Array, " batch"]
    discount: Float[Array, " batch"]  # -1 where the turn changes, 1 where it stays, 0 at the end


def play_moves(game: Game, states: State, actions: Int[Array, " batch"]) -> Transition:
    def play(state: State, action: Array) -> Transition:
        mover, after = game.player(state), game.step(state, action)
        sign = jnp.where(game.player(after) == mover, 1.0, -1.0)
        discount = jnp.where(game.is_terminal(after), 0.0, sign).astype(jnp.float32)
        return Transition(after, game.rewards(after)[mover].astype(jnp.float32), discount)

    return jax.vmap(play)(states, actions)


def nth_legal_action(game: Game, state: State, fraction: Float[Array, ""]) -> Int[Array, ""]:
    """Returns the legal move that lies `fraction`, in [0, 1), of the way through them."""
    listed = game.max_legal_actions < game.num_actions
    moves = game.list_actions(state) if listed else jnp.arange(game.num_actions)
    seen = jnp.cumsum(moves < game.num_actions if listed else game.legal_actions(state))
    chosen = moves[jnp.argmax(seen > jnp.floor(fraction * seen[-1]).astype(seen.dtype))]
    return jnp.minimum(chosen, game.num_actions - 1)


def random_actions(game: Game, key: PRNGKeyArray, states: State) -> Int[Array, " batch"]:
    """Picks uniformly among the legal moves of each position."""
    fractions = jax.random.uniform(key, jax.tree.leaves(states)[0].shape[:1])
    return jax.vmap(nth_legal_action, (None, 0, 0))(game, states, fractions)


def random_opening(game: Game, key: PRNGKeyArray, longest: int) -> tuple[State, Int[Array, ""]]:
    """Plays 0 to `longest` random moves, leaving out any that would end the game.

    Returns the position and the number of moves that led to it.
    """
    start_key, moves_key = jax.random.split(key)
    fractions = jax.random.uniform(moves_key, (longest + 1,))
    wanted = jnp.floor(fractions[0] * (longest + 1)).astype(jnp.int32)

    def extend(line: tuple[State, Array], fraction: Array) -> tuple[tuple[State, Array], None]:
        state, moves = line
        after = game.step(state, nth_legal_action(game, state, fraction))
        go = (moves < wanted) & ~game.is_terminal(after)
        return jax.tree.map(lambda a, b: jnp.where(go, a, b), (after, moves + 1), line), None

    return jax.lax.scan(extend, (game.init(start_key), jnp.int32(0)), fractions[1:])[0]

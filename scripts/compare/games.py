"""Steps a second, with the legal mask and the observation: jaxzero against pgx."""

import functools
from typing import Any

import cyclopts
import jax
import pgx
from race import race

import jaxzero
from jaxzero.api.bench import record_moves, replay_moves

PGX_NAMES = {"connect4": "connect_four", "tictactoe": "tic_tac_toe"}


def replay_in_pgx(env: pgx.Env, moves: jax.Array) -> Any:
    def move(states: pgx.State, actions: jax.Array) -> Any:
        states = jax.vmap(env.step)(states, actions)
        seen = states.legal_action_mask, states.observation, states.rewards, states.terminated
        return states, seen

    starts = jax.vmap(env.init)(jax.random.split(jax.random.key(0), moves.shape[1]))
    return jax.lax.scan(move, starts, moves)[1]


def main(*, batch: tuple[int, ...] = (1, 1024, 4096), rounds: int = 9) -> None:
    """Both sides replay the same recorded random games."""
    for name, pgx_name in PGX_NAMES.items():
        game = jaxzero.make(name)
        ours = functools.partial(replay_moves, game)
        theirs = functools.partial(replay_in_pgx, pgx.make(pgx_name))
        for size in batch:
            moves = record_moves(game, size)
            race(f"{name}, batch {size}", moves.size, ours, theirs, moves, rounds)


if __name__ == "__main__":
    cyclopts.run(main)

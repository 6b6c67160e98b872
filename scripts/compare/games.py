"""Steps a second, with the legal mask and the observation: jaxzero against pgx."""

import functools
import operator
from itertools import product
from typing import Any

import cyclopts
import jax
import pgx
from race import race

import jaxzero
from jaxzero.api.bench import record_moves, replay, replay_moves

PGX_NAMES = {"connect4": "connect_four", "tictactoe": "tic_tac_toe"}


def replay_in_pgx(env: pgx.Env, moves: jax.Array, keep_all: bool) -> Any:
    view = operator.attrgetter("legal_action_mask", "observation", "rewards", "terminated")
    starts = jax.vmap(env.init)(jax.random.split(jax.random.key(0), moves.shape[1]))
    return replay(env.step, view, starts, moves, keep_all)


def main(*, batch: tuple[int, ...] = (1, 1024, 4096), rounds: int = 9) -> None:
    """Both sides replay the same recorded random games, keeping the last outputs, then all."""
    for (name, pgx_name), size, keep_all in product(PGX_NAMES.items(), batch, (False, True)):
        game = jaxzero.make(name)
        ours = functools.partial(replay_moves, game, keep_all=keep_all)
        theirs = functools.partial(replay_in_pgx, pgx.make(pgx_name), keep_all=keep_all)
        moves = record_moves(game, size)
        title = f"{name}, batch {size}, keeping {'all' if keep_all else 'the last'}"
        race(title, moves.size, ours, theirs, moves, rounds)


if __name__ == "__main__":
    cyclopts.run(main)

"""What the comparisons share: timing two sides in turn, and training from a cold start."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import pgx

from jaxzero.api.bench import compile_timed, time_in_turn

PGX_NAMES = {
    "tictactoe": "tic_tac_toe",
    "connect4": "connect_four",
    "othello": "othello",
    "hex": "hex",
    "go9": "go_9x9",
    "go19": "go_19x19",
    "chess": "chess",
}


def pgx_starts(env: pgx.Env, batch: int) -> pgx.State:
    return jax.vmap(env.init)(jax.random.split(jax.random.key(0), batch))


def pgx_random_games(env: pgx.Env, batch: int, plies: int) -> tuple[pgx.State, jax.Array]:
    """Returns where random games lead, and their moves."""

    def move(states: pgx.State, key: jax.Array) -> tuple[pgx.State, jax.Array]:
        actions = jax.random.categorical(key, jnp.log(states.legal_action_mask))
        return jax.vmap(env.step)(states, actions), actions

    return jax.lax.scan(move, pgx_starts(env, batch), jax.random.split(jax.random.key(1), plies))


def train_cold(
    config: str, minutes: float, seed: int, folder: Path, settings: Sequence[str] = ()
) -> Path:
    """Runs the command with an empty compilation cache. A run that is finished stays as it is."""
    out = folder / "-".join([config, *settings, f"{minutes:g}-{seed}"])
    words = [config, *settings, "--minutes", str(minutes), "--seed", str(seed), "--out", out]
    with tempfile.TemporaryDirectory() as cache:
        subprocess.run(
            [sys.executable, "-m", "jaxzero", "train", *words, "--json"],
            env=os.environ | {"JAX_COMPILATION_CACHE_DIR": cache},
            stdout=subprocess.DEVNULL,
            check=True,
        )
    return out


def spread(ratios: Sequence[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


class Side(NamedTuple):
    function: Callable[[Any], Any]
    argument: Any
    count: int  # Of the things that one call does.


def race(title: str, ours: Side, theirs: Side, rounds: int, compiles: int = 1) -> None:
    """Prints each side's median rate and time to compile, and the ratios round by round."""

    def compiled(side: Side) -> tuple[Callable[[], Any], float]:
        jax.clear_caches()  # So that compiling includes tracing.
        return compile_timed(side.function, side.argument)

    jax.block_until_ready((ours.argument, theirs.argument))
    attempts = [[compiled(side) for side in (ours, theirs)] for _ in range(compiles)]
    calls = [call for call, _ in attempts[-1]]
    compiling = [statistics.median(pair[side][1] for pair in attempts) for side in (0, 1)]
    times = time_in_turn(calls, rounds, least=0.3)
    rates = [[side.count / t for t in ts] for side, ts in zip((ours, theirs), times, strict=True)]
    ratios = [own / peer for own, peer in zip(*rates, strict=True)]
    own_rate, peer_rate = map(statistics.median, rates)
    print(
        f"{title:<40} {own_rate:>11,.0f}/s against {peer_rate:>10,.0f}/s  "
        f"{spread(ratios)} times  "
        f"compiling {compiling[0]:.2f} s against {compiling[1]:.2f} s",
        flush=True,
    )

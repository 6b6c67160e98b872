"""Seconds for one iteration of the reference recipe: in jaxzero, and on pgx with mctx.

Both sides get the same Linen module, games, simulations and updates. Time outside the network is
that of the same iteration with a module that costs next to nothing, which is steadier than the
difference of two large times.
"""

import dataclasses
import statistics
import timeit
from collections.abc import Callable
from typing import Any

import cyclopts
import flax.linen as nn
import jax
import jax.numpy as jnp
import pgx
import reference
from race import PGX_NAMES, spread

import jaxzero
from jaxzero.api.bench import time_in_turn
from jaxzero.api.config import Config, read_source
from jaxzero.api.methods import make_learner
from jaxzero.api.parts import Named, observation_of
from jaxzero.runs.mesh import Program


class Thin(nn.Module):
    actions: int

    @nn.compact
    def __call__(self, boards: jax.Array, train: bool = False) -> tuple[jax.Array, jax.Array]:
        feature = nn.Dense(1)(boards.reshape(len(boards), -1).astype(jnp.float32))
        return nn.Dense(self.actions)(feature), jnp.tanh(feature[:, 0])


def ours(name: str, module: nn.Module, recipe: reference.Recipe) -> Callable[[], Any]:
    frames = recipe.games * recipe.moves
    sizes = {
        "game.name": name,
        "network.name": "reference.py:Net",
        "selfplay.games": recipe.games,
        "selfplay.moves": recipe.moves,
        "search.simulations": recipe.simulations,
        "replay.positions": frames,
        "optimizer.batch": recipe.batch,
        "optimizer.updates": frames // recipe.batch,
    }
    config = Config.from_flat(read_source("connect4_reference", "cpu") | sizes)
    learner = make_learner(config, jaxzero.make(name), Named(network=module))
    program = Program(learner, jax.devices()[:1], 0)
    state = program.init()

    def iterate() -> None:
        nonlocal state
        state = jax.block_until_ready(program.step(state, 0, 0.0))[0]

    return iterate


def peak_flops() -> float:
    square, product = jnp.ones((2048, 2048)), jax.jit(jnp.dot)
    times = timeit.repeat(lambda: product(square, square).block_until_ready(), number=1, repeat=5)
    return 2 * 2048**3 / min(times)


def trunk_flops(name: str, recipe: reference.Recipe) -> float:
    """Of the 3 x 3 convolutions, padding included. A training sample costs three evaluations."""
    _, rows, columns, planes = observation_of(jaxzero.make(name)).shape
    inputs = planes + 2 * recipe.blocks * recipe.width
    passes = recipe.games * (recipe.moves * (recipe.simulations + 1 + 3) + 2)
    return passes * 2 * 9 * rows * columns * inputs * recipe.width


def main(*names: str, recipe: reference.Recipe | None = None, rounds: int = 3) -> None:
    """Times the two sides in turn, compiling aside.

    Args:
        names: The games. By default connect4, othello, hex, go9 and chess.
        recipe: The sizes.
        rounds: How often each side is timed.
    """
    recipe = recipe or dataclasses.replace(reference.Recipe(), moves=4)
    for name in names or ("connect4", "othello", "hex", "go9", "chess"):
        env = pgx.make(PGX_NAMES[name])
        resnet = reference.Net(env.num_actions, recipe.blocks, recipe.width)
        for part, module in {"outside": Thin(env.num_actions), "whole": resnet}.items():
            theirs = reference.iterations(env, module, recipe, 0)
            calls = [ours(name, module, recipe), theirs.__next__]
            time_in_turn(calls, 1)
            own, peer = time_in_turn(calls, rounds)
            seconds = statistics.median(own)
            print(
                f"{name}, {part}: {seconds:.3f} s against {statistics.median(peer):.3f} s, "
                f"{spread([b / a for a, b in zip(own, peer, strict=True)])} times as fast",
                flush=True,
            )
        print(f"{name}: {trunk_flops(name, recipe) / seconds / peak_flops():.0%} of matmul peak")


if __name__ == "__main__":
    cyclopts.run(main)

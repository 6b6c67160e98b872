"""What several test files share."""

import dataclasses
import json
import signal
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp

import jaxzero
from jaxzero.agents import Agent
from jaxzero.api.config import Config, flatten
from jaxzero.api.methods import make_learner
from jaxzero.api.parts import Named, weight_shapes
from jaxzero.learners import AXIS
from jaxzero.networks import Network
from jaxzero.search import PlaySettings
from jaxzero.storage import RunFolder

REPOSITORY = Path(__file__).parents[1]
NIM = f"{REPOSITORY / 'examples' / 'nim.py'}:Nim"
TINY_NET = f"{REPOSITORY / 'examples' / 'nim.py'}:TinyNet"
SQUARES = f"{REPOSITORY / 'examples' / 'squares.py'}:Squares"
BREAKTHROUGH = f"{REPOSITORY / 'examples' / 'breakthrough.py'}:Breakthrough"
CORRIDOR = f"{REPOSITORY / 'examples' / 'corridor.py'}:Corridor"
TINY = {
    "network.width": 16,
    "network.blocks": 1,
    "selfplay.games": 16,
    "selfplay.moves": 8,
    "replay.positions": 320,
    "optimizer.batch": 32,
    "optimizer.updates": 2,
    "monitor.evaluate_every": 2,
    "monitor.games": 0,
    "monitor.report_seconds": 0,
    "play.simulations": 8,
}
QUIET = {"monitor.games": 0, "monitor.report_seconds": 0, "monitor.evaluate_every": 1000}
RATED = TINY | {"monitor.games": 16}
TINY_WORDS = [f"{key}={value}" for key, value in TINY.items()]


class Fixed(nn.Module):
    """Has one opinion of every position."""

    logits: tuple[float, ...]
    value: float

    def __call__(self, observations):
        batch = len(observations)
        return jnp.tile(jnp.array(self.logits), (batch, 1)), jnp.full(batch, self.value)


def fixed_agent(game, logits=None, value=0.0, **settings):
    module = Fixed(logits or (0.0,) * game.num_actions, value)
    return Agent({}, game, Network(module, game.num_actions), PlaySettings(**settings))


def random_weights(game, network, seed=0):
    """Unlike starting weights, these leave no bias at 0 and no norm doing nothing."""
    random = np.random.default_rng(seed)

    def draw(like):
        spread = 0.3 if like.ndim == 1 else np.prod(like.shape[:-1]) ** -0.5
        return random.normal(0, spread, like.shape).astype(like.dtype)

    def leaf(path, like):
        return draw(like) + (path[-1].key in ("scale", "var")) * np.float32(1.5)

    return jax.tree.map_with_path(leaf, weight_shapes(game, network))


def tiny_learner(**changes):
    config = Config.from_flat(TINY | {k.replace("__", "."): v for k, v in changes.items()})
    return make_learner(config, Named().make_game(config), Named())


def on_one_device(function, *arguments):
    mapped = jax.vmap(lambda _, *rest: function(*rest), (0, *[None] * len(arguments)), 0, AXIS)
    return first(jax.jit(mapped)(jnp.zeros(1), *arguments))


def first(tree):
    return jax.tree.map(lambda x: x[0], tree)


def interrupt_at(iteration):
    return lambda row: row["iteration"] == iteration and signal.raise_signal(signal.SIGINT)


def checkpoint(run, iteration):
    with ocp.StandardCheckpointer() as reader:
        folder = run / "checkpoints" / str(iteration) / "state"
        stored = reader.metadata(folder).item_metadata.tree
        like = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), stored)
        return jax.device_get(reader.restore(folder, like))


def rows_of(run, without=("seconds",)):
    rows = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [{key: value for key, value in row.items() if key not in without} for row in rows]


def changed(game, **methods):
    """Returns a game like `game`, but for some methods or attributes."""
    return dataclasses.dataclass(frozen=True)(type("Changed", (type(game),), methods))()


def stored_run(path, generations=(1,), **settings):
    """Writes a run that was never trained, whose generations have different random weights."""
    config, run = Config.from_flat(flatten({"network.width": 16} | settings)), RunFolder(path)
    game = jaxzero.make(config.game.name, **config.game.options)
    network = Named().make_network(config, game)
    with run.locked():
        run.write_config(config.model_dump())
        for iteration in generations:
            run.save_generation(iteration, random_weights(game, network, iteration - 1))
    return path

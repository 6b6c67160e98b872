"""Writes a player out for PyTorch."""

import contextlib
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxzero.agents import Planner
from jaxzero.api.parts import Named, board_facts
from jaxzero.api.players import open_player
from jaxzero.games import Game, Legend, NamedMoves
from jaxzero.games.batch import random_opening
from jaxzero.games.from_gym import Environments, GymTask
from jaxzero.storage import ExportFolder


def export(
    player: str | Path,
    out: str | Path,
    *,
    onnx: bool = False,
    game: str | Game | None = None,
    network: str | nn.Module | None = None,
) -> dict[str, Any]:
    """Writes a folder that PyTorch loads. Returns "out", "iteration" and any "note"."""
    opened = open_player(player, Named(game, network))
    agent, rules = opened.agent, opened.agent.game

    observations = _some_observations(rules)
    # A GPU rounds float32 products by default, and the samples should be exact.
    with jax.default_matmul_precision("highest"):
        logits, value = agent.predict(observations)
        samples = {"observations": observations, "policy_logits": logits, "value": value}
        if isinstance(agent, Planner):
            actions = jnp.arange(len(observations)) % rules.num_actions
            move = agent.recurrent(agent.initial(observations)[0], actions)
            samples |= {"actions": actions} | {f"next_{k}": x for k, x in move._asdict().items()}
    config = {
        "iteration": opened.iteration,
        "observation_shape": observations.shape[1:],
        "num_players": rules.num_players,
        "scaled": getattr(agent.network, "scaled", ()),
        **board_facts(rules),
        **opened.config.model_dump(include={"game", "method", "network", "model", "solver"}),
        "play": agent.settings.model_dump(),
        "tactics": agent.tactics,
        **_layout(rules, observations),
    }
    note = ExportFolder(Path(out)).write(config, jax.device_get(agent.weights), samples, onnx)
    return {"out": str(out), "iteration": opened.iteration, "note": note}


def _layout(game: Game, observations: jax.Array) -> dict[str, Any]:
    """Says what the inputs and outputs mean, as far as the game does."""
    shape = observations.shape[1:]
    seen: dict[str, Any] = {"shape": shape, "dtype": observations.dtype.name}
    moves: dict[str, Any] = {"count": game.num_actions}
    legend = getattr(game, "legend", None)
    # A subclass may observe more than the game that it has its legend from.
    if isinstance(legend, Legend) and (len(legend.axes), len(legend.entries)) == (
        len(shape),
        shape[-1],
    ):
        seen |= {"axes": legend.axes, "last_axis": legend.entries, "view": legend.view}
    if isinstance(legend, Legend):
        moves["numbering"] = legend.actions
    if isinstance(game, NamedMoves):
        names = np.reshape(game.move_names(), (-1, game.num_actions)).tolist()
        cases = legend.namings if isinstance(legend, Legend) else ()
        if len(cases) != len(names):
            cases = [f"naming {number}" for number in range(len(names))]
        moves["names"] = dict(zip(cases, names, strict=True))
    return {"observation": seen, "moves": moves}


def _some_observations(game: Game, count: int = 16) -> jax.Array:
    if isinstance(game, GymTask):
        with contextlib.closing(Environments(game, count, [0])) as envs:
            return jnp.asarray(envs.states.observation)

    def sample(key: PRNGKeyArray) -> jax.Array:
        return game.observe(random_opening(game, key, min(game.max_steps // 2, 60))[0])

    return jax.jit(jax.vmap(sample))(jax.random.split(jax.random.key(0), count))

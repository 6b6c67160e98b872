"""Opens what was trained, and puts it to use."""

import dataclasses
import re
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxzero.agents import Agent
from jaxzero.api.config import PlayerConfig
from jaxzero.api.games import position as parse_position
from jaxzero.api.parts import Named, weight_shapes
from jaxzero.api.plan import read_stored
from jaxzero.arena.positions import read_suite, shipped_suite
from jaxzero.arena.strength import batch_limit, score_against_random, score_suite
from jaxzero.errors import UsageError, suggest
from jaxzero.games import Drawable, Game, Notation
from jaxzero.games.batch import random_opening
from jaxzero.storage import ExportFolder, RunFolder

_PLAYER = re.compile(
    r"(?P<path>.*?)(@(?P<iteration>\d{1,10}))?(?P<options>(,\s*\w+\s*=[^,/\\]*)*)", re.S
)
_GAMES_AGAINST_RANDOM = 512


@dataclasses.dataclass(frozen=True)
class Opened:
    agent: Agent
    config: PlayerConfig
    iteration: int


def _open(player: str | Path, named: Named, simulations: int | None = None) -> Opened:
    path, iteration, options = _parse_player(str(player))
    run, exported = RunFolder(path), ExportFolder(path)
    config: PlayerConfig
    if run.exists():
        config = read_stored(run)[1]
    elif exported.exists():
        tables = exported.read_config()
        config = PlayerConfig.checked({key: tables.get(key) for key in PlayerConfig.model_fields})
        if iteration not in (None, tables.get("iteration")):
            raise UsageError(
                f"{path} is an export, which holds one iteration. Leave out @{iteration}."
            )
    else:
        nearby = [
            str(file.parent)
            for file in (*path.parent.glob("*/config.*"), *Path().glob("runs/*/config.*"))
        ]
        raise UsageError(f"{str(path)!r} is no run or export. {suggest(str(path), nearby)}".strip())
    game = named.make_game(config)
    network = named.make_network(config, game, dtype=np.float32, axis_name=None)
    shapes = weight_shapes(game, network)
    if run.exists():
        iteration, weights = run.load_generation(iteration, shapes)
    else:
        iteration, weights = (
            tables.get("iteration", 0),
            exported.load_weights(shapes, config.network.name),
        )
    if simulations is not None:
        options["simulations"] = simulations
    agent = Agent(jax.device_put(weights), game, network, config.play).with_settings(**options)
    return Opened(agent, config, iteration)


def _parse_player(text: str) -> tuple[Path, int | None, dict[str, Any]]:
    """Splits FOLDER[@ITERATION][,KEY=VALUE...]."""
    parts = _PLAYER.fullmatch(text)
    if parts is None or Path(text).is_dir():
        return Path(text), None, {}
    pairs = (option.partition("=") for option in parts["options"].split(",")[1:])
    options = {key.strip().lower(): value.strip() for key, _, value in pairs}
    return Path(parts["path"]), int(parts["iteration"]) if parts["iteration"] else None, options


def load(
    player: str | Path, *, game: str | Game | None = None, network: str | nn.Module | None = None
) -> Agent:
    """Returns the player in a run or an export: "runs/c4", "runs/c4@500,simulations=64".

    It computes in float32. A run of your own game or network opens only if you pass them again.
    """
    return _open(player, Named(game, network)).agent


class Yardstick:
    """Measures by a positions file, else by the game's shipped suite, else against random moves."""

    def __init__(self, config: PlayerConfig, game: Game, positions: Path | None) -> None:
        if positions is None and not config.game.options:
            positions = shipped_suite(config.game.name)
        self._suite = read_suite(game, positions) if positions else None

    def measure(self, agent: Agent, seed: int) -> dict[str, Any]:
        key = jax.random.key(seed)
        if self._suite:
            return score_suite(agent, self._suite, key)
        games = max(2, min(_GAMES_AGAINST_RANDOM, batch_limit(agent)))
        return {"games": games, "score_vs_random": float(score_against_random(agent, key, games))}


def evaluate(
    player: str | Path,
    positions: str | Path | None = None,
    *,
    simulations: int | None = None,
    game: str | Game | None = None,
    network: str | nn.Module | None = None,
) -> dict[str, Any]:
    """Scores a player's moves against known best moves, or its games against random moves."""
    opened = _open(player, Named(game, network), simulations)
    agent = opened.agent
    yardstick = Yardstick(opened.config, agent.game, None if positions is None else Path(positions))
    about = {"iteration": opened.iteration, "simulations": agent.settings.simulations}
    return about | yardstick.measure(agent, 0)


def analyze(
    player: str | Path,
    position: str | None = None,
    *,
    simulations: int | None = None,
    game: str | Game | None = None,
    network: str | nn.Module | None = None,
) -> dict[str, Any]:
    """Returns the best move, and the legal moves best first. Values are from the mover's side."""
    agent = _open(player, Named(game, network), simulations).agent
    rules = agent.game
    state = parse_position(rules, position)
    if rules.is_terminal(state):
        raise UsageError(f"The game is over in the position {position!r}, so there is no move.")
    states = jax.tree.map(lambda x: x[None], state)
    found = jax.tree.map(lambda x: np.asarray(x)[0], agent.think(jax.random.key(0), states))
    legal = np.asarray(rules.legal_actions(state))
    prior = np.asarray(jax.nn.softmax(agent.predict(rules.observe(state)[None])[0][0], where=legal))

    def name(action: int) -> str:
        return rules.format_move(state, action) if isinstance(rules, Notation) else str(action)

    slots = zip(found.moves.tolist(), found.visits.tolist(), found.qvalues.tolist(), strict=True)
    ranked = sorted(slots, key=lambda s: (s[0] == found.action, s[1], prior[s[0]]), reverse=True)
    return {
        "best": name(int(found.action)),
        "value": float(found.action_value),
        "moves": [
            {"move": name(a), "prior": float(prior[a]), "visits": n, "value": q if n else None}
            for a, n, q in ranked
            if legal[a]
        ],
        "board": rules.draw(state) if isinstance(rules, Drawable) else None,
    }


def export(
    player: str | Path,
    out: str | Path,
    *,
    game: str | Game | None = None,
    network: str | nn.Module | None = None,
) -> dict[str, Any]:
    """Writes a folder that PyTorch loads. Returns "out", "iteration" and any "note"."""
    opened = _open(player, Named(game, network))
    agent, rules = opened.agent, opened.agent.game

    def sample(key: PRNGKeyArray) -> jax.Array:
        return rules.observe(random_opening(rules, key, rules.max_steps // 2)[0])

    observations = jax.jit(jax.vmap(sample))(jax.random.split(jax.random.key(0), 16))
    # A GPU rounds float32 products by default, and the samples should be exact.
    with jax.default_matmul_precision("highest"):
        logits, value = agent.predict(observations)
    config = {
        "iteration": opened.iteration,
        "observation_shape": observations.shape[1:],
        "num_actions": rules.num_actions,
        **opened.config.model_dump(include={"game", "network"}),
        "play": agent.settings.model_dump(),
    }
    samples = {"observations": observations, "policy_logits": logits, "value": value}
    note = ExportFolder(Path(out)).write(config, jax.device_get(agent.weights), samples)
    return {"out": str(out), "iteration": opened.iteration, "note": note}

"""Measures a player's strength."""

from pathlib import Path
from typing import Any

import flax.linen as nn
import jax

from jaxzero.agents import Agent
from jaxzero.api.config import PlayerConfig
from jaxzero.api.parts import Named
from jaxzero.api.players import open_player
from jaxzero.arena.positions import read_suite, shipped_suite
from jaxzero.arena.strength import batch_limit, score_against_random, score_suite
from jaxzero.errors import UsageError
from jaxzero.games import Game

_GAMES_AGAINST_RANDOM = 512
MAX_GAMES = 10_000


class Yardstick:
    """Measures by a positions file, else by the game's shipped suite, else against random moves."""

    def __init__(
        self, config: PlayerConfig, game: Game, positions: Path | None, games: int | None = None
    ) -> None:
        if games is not None and positions is not None:
            raise UsageError("Give --positions or --games, not both.")
        if games is not None and not 1 <= games <= MAX_GAMES:
            raise UsageError(f"--games must be from 1 to {MAX_GAMES:,}, not {games}.")
        self._games = games
        if positions is None and games is None and not config.game.options:
            positions = shipped_suite(config.game.name)
        self._suite = read_suite(game, positions) if positions else None

    def measure(self, agent: Agent, seed: int) -> dict[str, Any]:
        key = jax.random.key(seed)
        if self._suite:
            return score_suite(agent, self._suite, key)
        games = self._games or max(2, min(_GAMES_AGAINST_RANDOM, batch_limit(agent)))
        return {"games": games, "score_vs_random": float(score_against_random(agent, key, games))}


def evaluate(
    player: str | Path,
    positions: str | Path | None = None,
    *,
    simulations: int | None = None,
    games: int | None = None,
    game: str | Game | None = None,
    network: str | nn.Module | None = None,
) -> dict[str, Any]:
    """Scores a player's moves against known best moves, or its games against random moves."""
    opened = open_player(player, Named(game, network), simulations)
    agent = opened.agent
    yardstick = Yardstick(
        opened.config, agent.game, None if positions is None else Path(positions), games
    )
    about = {"iteration": opened.iteration, "simulations": agent.settings.simulations}
    return about | yardstick.measure(agent, 0)

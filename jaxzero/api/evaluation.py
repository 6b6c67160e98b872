"""Measures a player's strength."""

import contextlib
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax

from jaxzero.agents import Searcher, Solver
from jaxzero.api.games import describe_game
from jaxzero.api.lineup import Entrant, line_up, searcher_of
from jaxzero.arena.depths import score_depths
from jaxzero.arena.engines import EnginePlayer
from jaxzero.arena.episodes import score_episodes
from jaxzero.arena.players import OnDevice, Player
from jaxzero.arena.positions import read_suite, shipped_suite
from jaxzero.arena.strength import score_against_random, score_suite
from jaxzero.errors import UsageError, writing_to
from jaxzero.games import Game
from jaxzero.games.contract import SpeaksUci
from jaxzero.games.from_gym import GymTask
from jaxzero.storage import files

_GAMES_AGAINST_RANDOM = 512
_DEEPEST = 20
MAX_GAMES = 10_000


class Yardstick:
    """Measures by a positions file, else by the game's shipped suite, else by playing games."""

    def __init__(self, game: Game, positions: Path | None, games: int | None = None) -> None:
        if games is not None and positions is not None:
            raise UsageError("Give --positions or --games, not both.")
        if games is not None and not 1 <= games <= MAX_GAMES:
            raise UsageError(f"--games must be from 1 to {MAX_GAMES:,}, not {games}.")
        self._game, self._games = game, games
        if positions is None and games is None:
            positions = shipped_suite(describe_game(game)["game.name"])
        self._suite = read_suite(game, positions) if positions else None

    def measure(self, player: Player, seed: int) -> dict[str, Any]:
        key, outside = jax.random.key(seed), isinstance(player, EnginePlayer)
        if self._suite:
            if outside and not isinstance(self._game, SpeaksUci):
                raise UsageError(f"{player.name} cannot be given a position: GTP takes only moves.")
            return score_suite(player, self._suite, key)
        slow = outside or isinstance(self._game, GymTask)
        games = self._games or (100 if slow else _usual_games(searcher_of(player)))
        if self._game.num_players == 1:
            return score_episodes(self._game, player, key, games)
        found = score_against_random(self._game, player, key, games).summary()
        shares = {"score_vs_random": found["score"], "wins_vs_random": found["wins"] / games}
        return {"games": games} | shares | {key: found[key] for key in ("score_low", "score_high")}


def _usual_games(searcher: Searcher | None) -> int:
    """A large search gets fewer."""
    fitting = searcher.trees_in(2**22) if searcher else _GAMES_AGAINST_RANDOM
    return max(2, min(_GAMES_AGAINST_RANDOM, fitting))


def evaluate(
    player: Entrant,
    positions: str | Path | None = None,
    *,
    simulations: int | None = None,
    games: int | None = None,
    gif: str | Path | None = None,
    game: str | Game | None = None,
    network: str | nn.Module | None = None,
) -> dict[str, Any]:
    """Scores a player's moves against known best ones, its games against random moves, or its
    episodes of a task. `gif` is a new file for one episode, or one game against itself.
    """
    if gif is not None and Path(gif).exists():
        raise UsageError(f"{gif} already exists. Choose another --gif.")
    lineup = line_up([player], game, network)
    (seated,), (iteration,) = lineup.players, lineup.iterations
    if isinstance(searcher_of(seated), Solver) and simulations is None:
        simulations = 0  # A hundred searches for each of hundreds of cubes would take minutes.
    if (searcher := searcher_of(seated)) and simulations is not None:
        seated = OnDevice(seated.name, searcher := searcher.with_settings(simulations=simulations))
    yardstick = Yardstick(lineup.game, None if positions is None else Path(positions), games)
    about: dict[str, Any] = {
        "iteration": iteration,
        "simulations": searcher and searcher.settings.simulations,
    }
    with contextlib.closing(seated):
        if gif is not None:
            about["gif"] = _save_film(lineup.game, seated, Path(gif))
        found = about | yardstick.measure(seated, 0)
    if isinstance(searcher, Solver):
        depths = score_depths(searcher, _DEEPEST, games or 256)
        sets = {
            key.replace("solved_at_", "depth "): x for key, x in depths.items() if "_at_" in key
        }
        found |= {"solved_rate": depths["solved_rate"], "sets": sets}
    return found


def _save_film(game: Game, player: Player, path: Path) -> str:
    from jaxzero.arena.film import film

    if isinstance(player, EnginePlayer):
        raise UsageError("--gif takes no outside engine. Keep its games with: match --save")
    content = film(game, player, jax.random.key(0))
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write_whole(path, content)
    return str(path)

"""A run rates itself: now and then its newest network plays a few of the earlier ones."""

import dataclasses
from typing import Any

import jax

from jaxzero.agents import Agent
from jaxzero.arena import ratings
from jaxzero.arena.baselines import RandomMover
from jaxzero.arena.match import play_match
from jaxzero.arena.players import OnDevice
from jaxzero.arena.ratings import Rating, Score
from jaxzero.networks import Weights
from jaxzero.runs.settings import MonitorSettings
from jaxzero.storage import RunFolder
from jaxzero.storage.run_folder import is_milestone

ANCHOR = "random"
_SHARE = 0.1  # Of the training's work, that rating may take.
_SETUP_TURNS = 50  # What a match costs before its first move and after its last.
_OUTCLASSED = 400  # Elo. Above this, games against the anchor say little.


def fit_rungs(rungs: list[dict[str, Any]]) -> dict[Any, Rating]:
    """Rates the iterations in a run's ratings file."""
    matches = [
        (rung["iteration"], match["opponent"], Score(**match["score"]))
        for rung in rungs
        for match in rung["matches"]
    ]
    return ratings.fit(matches, ANCHOR) if matches else {}


@dataclasses.dataclass(frozen=True)
class Ladder:
    """All it decides follows from counts and never from a clock, so a resumed run repeats it."""

    folder: RunFolder
    settings: MonitorSettings
    agent: Agent  # Any weights are put into it.
    lanes: int  # The games that one device plays side by side in training.
    work: int  # One device's share of an iteration, in evaluations of the network.

    def is_due(self, iteration: int) -> bool:
        """Says whether the iteration is one to keep, and training has paid for the last rating."""
        if not is_milestone(iteration, iteration, self.settings.evaluate_every):
            return False
        for last in self.folder.read_ratings()[-1:]:
            # A turn has the overheads of a search, so count each evaluation in it twice.
            turn = 2 * max(self.settings.games, self.lanes) * (self.settings.simulations + 1)
            return last["turns"] * turn <= _SHARE * self.work * (iteration - last["iteration"])
        return True

    def rate(
        self, iteration: int, seconds: float, weights: Weights, best: int | None
    ) -> tuple[Rating, int]:
        """Returns the rating of these weights, and the iteration that is now rated highest."""
        rungs = self.folder.read_ratings()
        rated, every = fit_rungs(rungs), self.settings.evaluate_every
        earlier = [
            kept
            for kept in self.folder.generations()
            if kept in rated and (kept == best or is_milestone(kept, iteration, every))
        ]
        opponents: list[Any] = [*earlier[-1:], *earlier[-4:-3], *({best} & {*earlier})]
        if not earlier or rated[earlier[-1]].elo < _OUTCLASSED:
            opponents.append(ANCHOR)

        game, own = self.agent.game, self._player(weights)
        rung: dict[str, Any] = {
            "iteration": iteration,
            "seconds": seconds,
            "turns": 0,
            "matches": [],
        }
        for number, opponent in enumerate(dict.fromkeys(opponents)):
            if opponent == ANCHOR:
                other = OnDevice(ANCHOR, RandomMover(game))
            else:
                other = self._player(self.folder.load_generation(opponent, weights)[1])
            key = jax.random.fold_in(jax.random.key(iteration), number)
            games = list(play_match(game, (own, other), self.settings.games, key, None))
            score = dataclasses.asdict(Score.of(games))
            rung["matches"].append({"opponent": opponent, "score": score})
            rung["turns"] += _SETUP_TURNS + max(len(played.moves) for played in games)
        self.folder.add_rating(rung)
        rated = fit_rungs([*rungs, rung])
        return rated[iteration], max([iteration, *earlier], key=lambda kept: rated[kept].elo)

    def _player(self, weights: Weights) -> OnDevice:
        return OnDevice("", dataclasses.replace(self.agent, weights=jax.device_put(weights)))

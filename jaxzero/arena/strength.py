"""How well one player plays, by itself or against random moves."""

from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxzero.arena.baselines import RandomMover
from jaxzero.arena.match import play_match
from jaxzero.arena.players import OnDevice, Player
from jaxzero.arena.positions import Suite
from jaxzero.arena.ratings import Score
from jaxzero.games import Game


def score_suite(player: Player, suite: Suite, key: PRNGKeyArray) -> dict[str, Any]:
    """Returns the share of positions where the player's move gives up some of the result."""
    count = len(suite.best)
    size = min(player.most_games, count)
    moves = []
    for start in range(0, count, size):
        chunk = np.minimum(np.arange(start, start + size), count - 1)
        states = jax.tree.map(lambda x, chunk=chunk: x[chunk], suite.states)
        rows = np.arange(min(size, count - start))
        player.begin(len(rows))
        moves.append(player.choose(key, states, rows))
    wrong = ~suite.best[np.arange(count), np.concatenate(moves)]
    names, members = np.unique(suite.sets, return_inverse=True)
    rates = np.bincount(members, wrong) / np.bincount(members)
    return {
        "positions": count,
        "mistake_rate": float(wrong.mean()),
        "sets": {str(name): float(rate) for name, rate in zip(names, rates, strict=True) if name},
    }


def score_against_random(game: Game, player: Player, key: PRNGKeyArray, games: int) -> Score:
    """Plays each side in half the games, from the start."""
    players = player, OnDevice("random", RandomMover(game))
    return Score.of(play_match(game, players, games, key, opening=0))

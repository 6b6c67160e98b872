"""Self-play: a batch of games that goes on from one iteration to the next."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxzero.agents import Agent
from jaxzero.games import Game, State
from jaxzero.games.batch import choose_rows, play_moves, random_opening
from jaxzero.search import SearchResult, Trees
from jaxzero.search.node import ROOT
from jaxzero.settings import Count, Settings, Whole


class SelfPlaySettings(Settings):
    games: Count = 512  # Played side by side, over all devices.
    moves: Count = 16  # Made in each of them in one iteration.
    opening: Whole = 0  # A game starts after 0 to this many random moves, which are not stored.


class Games(NamedTuple):
    """The games in play. None of them is over."""

    states: State
    length: Int[Array, " slots"]  # Moves so far.


class Moves(NamedTuple):
    """What happened in each slot. Values are from each mover's side."""

    states: State  # Before the move, without their history.
    player: Int[Array, "time slots"]
    search: SearchResult
    draw: Float[Array, "time slots"]  # The network's chance of a draw, before the move.
    reward: Float[Array, "time slots"]
    discount: Float[Array, "time slots"]
    length: Int[Array, "time slots"]  # Of the game, after the move.

    @property
    def ended(self) -> Bool[Array, "time slots"]:
        return self.discount == 0


def new_games(game: Game, keys: PRNGKeyArray, settings: SelfPlaySettings) -> Games:
    longest = min(settings.opening, game.max_steps)
    return Games(*jax.vmap(lambda key: random_opening(game, key, longest))(keys))


@jax.named_scope("self_play")
def play(
    agent: Agent, games: Games, keys: PRNGKeyArray, settings: SelfPlaySettings
) -> tuple[Games, Moves, tuple[Array, Array]]:
    """Makes `settings.moves` moves in every slot, given a key for each slot.

    Also returns the network's value and chance of a draw for the positions reached.
    """
    keys = jax.vmap(lambda key: jax.random.split(key, settings.moves + 1), out_axes=1)(keys)
    # New games are set up and evaluated in advance, so a restart is only a copy. They pass from
    # slot to slot with each move, or a short one would be replayed over and over.
    slots, spare = len(games.length), new_games(agent.game, keys[0], settings)
    both = jax.tree.map(lambda *halves: jnp.concatenate(halves), games, spare)
    pool = both, agent.start(both.states)

    def take(places: Array | slice) -> tuple[Games, Trees]:
        return jax.tree.map(lambda x: x[places], pool)

    def move(carry: tuple[Games, Trees], now: tuple[Array, Array]) -> tuple[Any, Moves]:
        (games, trees), (time, keys) = carry, now
        result, trees = agent.choose(keys, trees)
        states, reward, discount = play_moves(agent.game, games.states, result.action)
        draw, length = trees.embeddings.draw[:, ROOT], games.length + 1
        mover = jax.vmap(agent.game.player)(games.states)
        before = jax.vmap(agent.game.without_history)(games.states)
        record = Moves(before, mover, result, draw, reward, discount, length)
        going_on = Games(states, length), agent.advance(trees, result.action, states)
        restarts = take(slots + (jnp.arange(slots) + time) % slots)
        return choose_rows(record.ended, restarts, going_on), record

    times = jnp.arange(settings.moves)
    (games, trees), moves = jax.lax.scan(move, take(slice(slots)), (times, keys[1:]))
    return games, moves, (trees.roots.raw_value, trees.embeddings.draw[:, ROOT])

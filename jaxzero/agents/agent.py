"""The player that self-play, evaluation and analysis all use."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxzero.games import Game, State
from jaxzero.games.batch import choose_rows, play_moves
from jaxzero.networks import Network, Weights
from jaxzero.search import ILLEGAL, SearchResult, SearchSettings, Trees, kept_nodes, search
from jaxzero.search.node import NOWHERE, ROOT, Listed

_CPU_SLOTS = 2**19  # About 15 MB of trees.
_CPU_LEAST = 32  # Positions. With fewer, the network would be the slower for it.


class Position(NamedTuple):
    """What a search node remembers."""

    state: State
    draw: Float[Array, "*batch"]  # The network's chance of a draw.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Agent:
    """A pytree whose leaves are the weights, so it can be passed to jitted functions.

    To play whole games, `start` once, then `choose` and `advance` for each move: the tree under
    the move played is kept. `act` does one move from scratch.
    """

    weights: Weights
    game: Game = dataclasses.field(metadata={"static": True})
    network: Network = dataclasses.field(metadata={"static": True})
    settings: SearchSettings = dataclasses.field(metadata={"static": True})

    def with_settings(self, **changes: Any) -> "Agent":
        """Returns the same player with other search settings, such as `simulations`."""
        settings = type(self.settings).checked(dict(self.settings) | changes)
        return dataclasses.replace(self, settings=settings)

    @jax.jit
    def predict(self, observations: Array) -> tuple[Float[Array, "batch actions"], Array]:
        """Returns the network's policy logits, unmasked, and its values from the mover's side."""
        return self.network.predict(self.weights, observations)[:2]

    def act(self, key: PRNGKeyArray, states: State, simulations: int | None = None) -> Array:
        """Returns a move for each of a batch of positions."""
        agent = self if simulations is None else self.with_settings(simulations=simulations)
        return agent._act(key, states)

    @jax.jit
    def _act(self, key: PRNGKeyArray, states: State) -> Array:
        # A finished game has only left-over slots, whose number is no action.
        return jnp.minimum(self.think(key, states).action, self.game.num_actions - 1)

    @jax.jit
    def think(self, key: PRNGKeyArray, states: State) -> SearchResult:
        """Searches each of a batch of positions from scratch. Finished games get no answer."""

        @jax.jit
        def search_all(job: tuple[PRNGKeyArray, State]) -> SearchResult:
            return self.choose(job[0], self._plant(job[1]))[0]

        batch = len(jax.tree.leaves(states)[0])
        job, size = (jax.random.split(key, batch), states), self._part_size(batch)
        if size == batch:
            return search_all(job)

        def search_part(job: tuple[PRNGKeyArray, State]) -> SearchResult:
            blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(search_all, job))
            over = jax.vmap(self.game.is_terminal)(job[1]).all()
            return jax.lax.cond(over, lambda _: blank, search_all, job)

        # Finished games go last, so that late in a match most parts are skipped.
        order = jnp.argsort(jax.vmap(self.game.is_terminal)(states))
        rows = order[np.minimum(np.arange(batch + -batch % size), batch - 1).reshape(-1, size)]
        results = jax.lax.map(search_part, jax.tree.map(lambda x: x[rows], job))
        return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:])[jnp.argsort(order)], results)

    def _part_size(self, batch: int) -> int:
        """A CPU searches a large batch in parts, which use the same memory while it is in cache."""
        if jax.default_backend() != "cpu" or self.settings.backend == "mctx":
            return batch
        fitting = _CPU_SLOTS // ((self.settings.simulations + 1) * self.slots)
        return min(batch, 1 << max(fitting, _CPU_LEAST).bit_length() - 1)

    def start(self, states: State) -> Trees:
        return self._plant(states).grow(max(self._kept - 1, 0))

    def choose(
        self, keys: PRNGKeyArray, trees: Trees, budget: Int[Array, ""] | None = None
    ) -> tuple[SearchResult, Trees]:
        """Searches, with one key for each game. `budget` may lower the simulations, traced."""
        return search(trees, keys, self._expand, self.settings, budget)

    def advance(self, trees: Trees, actions: Int[Array, " batch"], states: State) -> Trees:
        """Moves the roots to `states`, which `actions` led to. Either side may have chosen them."""
        if not self._kept:
            return self.start(states)
        roots = trees.roots
        moves = jnp.arange(trees.layout.slots)[None] if roots.moves is None else roots.moves
        child = jnp.max(jnp.where(moves == actions[:, None], roots.children, NOWHERE), axis=1)
        missing = child == NOWHERE
        kept = trees.subtrees(jnp.where(missing, ROOT, child), self._kept)
        return jax.lax.cond(
            jnp.any(missing), lambda: choose_rows(missing, self.start(states), kept), lambda: kept
        )

    @property
    def evaluations_per_move(self) -> int:
        return self.settings.simulations + (self._kept == 0)

    @property
    def slots(self) -> int:
        stock = self.settings.backend == "mctx"
        return (
            self.game.num_actions
            if stock
            else min(self.game.max_legal_actions, self.game.num_actions)
        )

    @property
    def _kept(self) -> int:
        return kept_nodes(self.settings, self.slots)

    def _plant(self, states: State) -> Trees:
        return Trees.plant(self._evaluate(states), proofs=self.settings.proofs)

    def _evaluate(self, states: State) -> mctx.RootFnOutput:
        prediction = self.network.predict(self.weights, jax.vmap(self.game.observe)(states))
        return mctx.RootFnOutput(
            prior_logits=jax.vmap(self._prior)(states, prediction.logits),
            value=prediction.value,
            embedding=Position(states, prediction.draw),
        )

    def _prior(self, state: State, logits: Float[Array, " actions"]) -> Array | Listed:
        scale, actions = self.settings.prior_scale, self.game.num_actions
        if self.slots == actions:
            return jnp.where(self.game.legal_actions(state), scale * logits, ILLEGAL)
        listed = self.game.list_actions(state)
        moves = listed[:-1]
        logits = jnp.where(moves < actions, scale * logits.at[moves].get(mode="clip"), ILLEGAL)
        return Listed(logits, moves, complete=listed[-1] == actions)

    def _expand(self, actions: Array, parents: Position) -> tuple[mctx.RecurrentFnOutput, Position]:
        move = play_moves(self.game, parents.state, actions)
        child = self._evaluate(move.states)
        step = mctx.RecurrentFnOutput(
            reward=move.reward,
            discount=move.discount,
            prior_logits=child.prior_logits,
            value=child.value,
        )
        return step, child.embedding

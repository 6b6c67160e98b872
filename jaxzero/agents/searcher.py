"""A player that searches a game's tree. How it judges the leaves is left to a subclass."""

import abc
import dataclasses
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from jaxzero.games import Game, State
from jaxzero.games.batch import choose_rows, play_moves
from jaxzero.games.tactics import sensible_actions
from jaxzero.networks import Prediction
from jaxzero.search import ILLEGAL, Heat, SearchResult, SearchSettings, Trees, kept_nodes, search
from jaxzero.search.node import NOWHERE, ROOT, Listed
from jaxzero.settings import Settings

_CPU_LEAST = 32  # Positions. With fewer, the network would be the slower for it.
_MOST_SLOTS = 2**24  # Bounds the memory of a batch of trees, at about 500 MB.


class Position(NamedTuple):
    """What a search node remembers."""

    state: State  # Or a model's latent.
    draw: Float[Array, "*batch"] | None  # The judged chance of a draw.
    luck: UInt32[Array, "*batch 2"] | None  # A key's words, if judging draws random numbers.


class _Tactics(Settings):
    tactics: bool


class Searcher(abc.ABC):
    """Subclasses are frozen dataclasses and pytrees, so they can be passed to jitted functions.

    To play whole games, `start` once, then `choose` and `advance` for each move: the tree under
    the move played is kept. `act` does one move from scratch.
    """

    game: Game
    settings: SearchSettings
    tactics: bool  # Whether moves are pruned to wins and forced blocks.
    judges_at_random = False
    can_search = True
    cpu_slots = 2**19  # In the trees that a CPU searches at once: about 15 MB.

    @abc.abstractmethod
    def judge(self, states: State, keys: PRNGKeyArray | None) -> Prediction:
        """Values a batch of positions. It gets a key for each only if it `judges_at_random`."""

    def with_settings(self, **changes: Any) -> Self:
        """Returns the same player with other settings, such as `simulations` or `tactics`."""
        tactics = _Tactics.checked({"tactics": changes.pop("tactics", self.tactics)}).tactics
        settings = type(self.settings).checked(dict(self.settings) | changes)
        return dataclasses.replace(self, settings=settings, tactics=tactics)  # type: ignore[type-var]

    def act(self, key: PRNGKeyArray, states: State, simulations: int | None = None) -> Array:
        """Returns a move for each of a batch of positions."""
        player = self if simulations is None else self.with_settings(simulations=simulations)
        return player._act(key, states)

    @jax.jit
    def _act(self, key: PRNGKeyArray, states: State) -> Array:
        # A finished game has only left-over slots, whose number is no action.
        return jnp.minimum(self.think(key, states).action, self.game.num_actions - 1)

    @jax.jit
    def think(self, key: PRNGKeyArray, states: State) -> SearchResult:
        """Searches each of a batch of positions from scratch. Finished games get no answer."""

        @jax.jit
        def search_all(job: tuple[PRNGKeyArray, State]) -> SearchResult:
            keys, states = job
            return self.choose(keys, self._plant(states, keys))[0]

        batch = len(jax.tree.leaves(states)[0])
        job, size = (jax.random.split(key, batch), states), self._part_size(batch)
        if size == batch:
            return search_all(job)

        def search_part(job: tuple[PRNGKeyArray, State]) -> SearchResult:
            blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(search_all, job))
            over = jax.vmap(self.game.is_terminal)(job[1]).all()
            return jax.lax.cond(over, lambda _: blank, search_all, job)

        # Finished games go last, so that late in a batch of games most parts are skipped.
        order = jnp.argsort(jax.vmap(self.game.is_terminal)(states))
        rows = order[np.minimum(np.arange(batch + -batch % size), batch - 1).reshape(-1, size)]
        results = jax.lax.map(search_part, jax.tree.map(lambda x: x[rows], job))
        return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:])[jnp.argsort(order)], results)

    def _part_size(self, batch: int) -> int:
        """A CPU searches a large batch in parts, which use the same memory while it is in cache."""
        if jax.default_backend() != "cpu" or self.settings.backend == "mctx":
            return batch
        return min(batch, max(self.trees_in(self.cpu_slots), _CPU_LEAST))

    @property
    def batch_size(self) -> int:
        """Says how many positions it does best to search at once."""
        # On a CPU a larger batch is hardly faster, and a match would have more of it to fill up.
        on_cpu = 128 if self.settings.simulations else 256
        most = on_cpu if jax.default_backend() == "cpu" else 1024
        return self._part_size(min(most, self.trees_in(_MOST_SLOTS)))

    @property
    def effort(self) -> int:
        return self.settings.simulations + 1

    def trees_in(self, slots: int) -> int:
        """Says how many of its trees have at most this many slots: a power of two, or 1."""
        fitting = slots // ((self.settings.simulations + 1) * self._node_size)
        return 1 << max(fitting.bit_length() - 1, 0)

    def start(self, states: State) -> Trees:
        return self._plant(states, None).grow(max(self._kept - 1, 0))

    def choose(
        self,
        keys: PRNGKeyArray,
        trees: Trees,
        budget: Int[Array, ""] | None = None,
        heat: Heat | None = None,
    ) -> tuple[SearchResult, Trees]:
        """Searches, with one key for each game. `budget` may lower the simulations, traced."""
        return search(trees, keys, self.expand, self.settings, budget, heat)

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

    def opinion(self, trees: Trees) -> tuple[Array, Array | None]:
        """Returns the value of each root before any search, and its chance of a draw if known."""
        draw = trees.embeddings.draw
        return trees.roots.raw_value, None if draw is None else draw[:, ROOT]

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
    def _node_size(self) -> int:
        """In slots, of eight numbers each."""
        return self.slots

    @property
    def _kept(self) -> int:
        return kept_nodes(self.settings, self.slots) if self.reuses else 0

    @property
    def proves(self) -> bool:
        return self.settings.proofs

    @property
    def reuses(self) -> bool:
        return self.settings.reuse

    def root(self, states: State, keys: PRNGKeyArray | None) -> mctx.RootFnOutput:
        return self._evaluate(states, keys if self.judges_at_random else None)

    def _plant(self, states: State, keys: PRNGKeyArray | None) -> Trees:
        return Trees.plant(self.root(states, keys), proofs=self.proves)

    def _evaluate(self, states: State, keys: PRNGKeyArray | None) -> mctx.RootFnOutput:
        luck = None
        if keys is not None:
            keys, onward = jax.vmap(jax.random.split, out_axes=1)(keys)
            luck = jax.random.key_data(onward)
        prediction = self.judge(states, keys)
        return mctx.RootFnOutput(
            prior_logits=jax.vmap(self._prior)(states, prediction.logits),
            value=prediction.value,
            embedding=Position(states, prediction.draw, luck),
        )

    def _prior(self, state: State, logits: Float[Array, " actions"]) -> Array | Listed:
        scale, actions = self.settings.prior_scale, self.game.num_actions
        logits = scale * logits
        if self.tactics:
            logits = jnp.where(sensible_actions(self.game, state), logits, ILLEGAL)
        if self.slots == actions:
            return jnp.where(self.game.legal_actions(state), logits, ILLEGAL)
        return Listed.of(logits, self.game.list_actions(state))

    def expand(self, actions: Array, parents: Position) -> tuple[mctx.RecurrentFnOutput, Position]:
        move = play_moves(self.game, parents.state, actions)
        keys = None
        if parents.luck is not None:
            keys = jax.vmap(jax.random.fold_in)(jax.random.wrap_key_data(parents.luck), actions)
        child = self._evaluate(move.states, keys)
        step = mctx.RecurrentFnOutput(
            reward=move.reward,
            discount=move.discount,
            prior_logits=child.prior_logits,
            value=child.value,
        )
        return step, child.embedding

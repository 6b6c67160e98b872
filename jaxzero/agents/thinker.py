"""Thinks about one position at a time, for as long as it is asked to."""

import functools
import math
import time
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from jaxzero.agents.searcher import Searcher
from jaxzero.games import State
from jaxzero.search import ILLEGAL, PlaySettings
from jaxzero.search.lone_tree import LoneTree, Vertex
from jaxzero.search.lone_walk import WIDTHS, search_on
from jaxzero.search.node import NOWHERE, WIN, Listed

MOST_VISITS = 10_000_000  # Of a root. Much beyond this, float32 stops counting.
MEGABYTES = 64  # Of a tree, by default.
_FEWEST_NODES = 4 * WIDTHS[-1]
_SLICE = 0.01  # Seconds between looks at the clock.
# The settings that a thinker takes to be at their defaults.
_UNREAD = (
    "method",
    "backend",
    "rescale_values",
    "root_temperature",
    "forced_playouts",
    "dirichlet_fraction",
    "temperature",
)


class Option(NamedTuple):
    """One move, from its mover's side."""

    action: int
    visits: int = 0
    value: float | None = None  # None if it has no visits.
    proof: int = 0  # If the value is exact, in how many plies the game ends, and else 0.


class Thought(NamedTuple):
    options: list[Option]  # The best first.
    value: float  # Of the best, or the network's value of the position if it has no visits.
    line: list[int]  # What it expects both sides to play.
    simulations: int  # Made this time. The options' visits include those that were kept.
    seconds: float

    @property
    def action(self) -> int:
        return self.options[0].action


class Thinker:
    """PUCT search with many leaves to a call of the network, in a tree that outlives the move.

    One thread at a time may use it.
    """

    def __init__(self, searcher: Searcher, megabytes: float = MEGABYTES) -> None:
        self.searcher, self._bytes = searcher, int(megabytes * 2**20)
        self._tree: Any = None
        self._reusable = False
        self._rate = 0.0  # Simulations a second, lately.

    @staticmethod
    def follows(searcher: Searcher) -> bool:
        """Says whether the player's own search is the same kind as a thinker's."""
        plain = PlaySettings()
        same = all(getattr(searcher.settings, key) == getattr(plain, key) for key in _UNREAD)
        return same and searcher.game.num_players == 2

    def forget(self) -> None:
        self._reusable = False

    def warm_up(self, state: State) -> None:
        """Compiles all that thinking needs."""
        for _ in range(2):
            self.think(state, simulations=2)
            self._tree = _thin(self._tree)
        self.forget()

    def think(
        self,
        state: State,
        simulations: int | None = None,
        seconds: float | None = None,
        *,
        only: Collection[int] | None = None,
        stop: Callable[[], bool] | None = None,
    ) -> Thought:
        """Searches on from whatever the tree holds of `state`, until the first limit is reached.

        With no limit, it makes the player's own number of simulations. With `seconds`, it also
        stops once the result is proven. `only` restricts the moves. `stop` is asked between
        waves, and may call `thought`.
        """
        self._began = time.monotonic()
        if simulations is None and seconds is None:
            simulations = self.searcher.settings.simulations
        # The number is part of what JAX compiles for, so all budgets share this one.
        searcher = self.searcher.with_settings(simulations=0)
        simulations = simulations if searcher.can_search else 0
        visits = self._before = self._move_to(searcher, state, only)
        goal = min(visits + (MOST_VISITS if simulations is None else simulations), MOST_VISITS)
        deadline, waves = self._began + (math.inf if seconds is None else seconds), 16
        while visits < goal and (now := time.monotonic()) < deadline and not (stop and stop()):
            affordable = math.inf if seconds is None else 1 + self._rate * (deadline - now) * 0.8
            aim = int(min(goal, visits + affordable))
            self._tree, status = _search(searcher, self._tree, aim, waves)
            (reached, used, solved), spent = status.tolist(), time.monotonic() - now + 1e-6
            self._rate, visits = (reached - visits) / spent, reached
            waves = int(np.clip(waves * _SLICE / spent, 1, min(2 * waves, 256)))
            if used + WIDTHS[-1] > self._tree.capacity:
                self._tree = _thin(self._tree)
            if solved and seconds is not None:
                break
        return self.thought()

    def thought(self) -> Thought:
        """Sums up the search so far."""
        node, edges, merit, line = jax.device_get(_summary(self._tree))
        options = [
            Option(int(move), int(visits), float(q) if visits else None, int(proof))
            for slot in np.argsort(-merit, kind="stable")
            for move, _, _, visits, _, q, proof in [(field[slot] for field in edges)]
            if q >= -WIN or visits
        ]
        best, made = options[0], int(node.visits) - self._before
        return Thought(
            options,
            float(node.value) if best.value is None else best.value,
            line[line != NOWHERE].tolist() or [best.action],
            made,
            time.monotonic() - self._began,
        )

    def _move_to(self, searcher: Searcher, state: State, only: Collection[int] | None) -> int:
        """Makes `state` the root, and returns how many visits it has."""
        state = jax.device_get(state)
        reusable, self._reusable = self._reusable, only is None and searcher.reuses
        if reusable and only is None:
            node, visits = jax.device_get(_find(self._tree, state))
            if visits:
                self._tree = self._tree.replace(root=jnp.asarray(node))
                return int(visits)
        allowed = np.full(searcher.game.num_actions, only is None)
        allowed[list(only or ())] = True
        root = _root(searcher, state, allowed)
        if self._tree is None:
            self._tree = LoneTree.with_room(root, self._bytes, least=_FEWEST_NODES)
        self._tree = _plant(self._tree, root)
        return 1


@jax.jit
def _root(searcher: Searcher, state: State, allowed: Bool[Array, " actions"]) -> Any:
    states = jax.tree.map(lambda x: x[None], state)
    root = searcher.root(states, jax.random.split(jax.random.key(0), 1))
    prior = root.prior_logits
    if isinstance(prior, Listed):
        logits = jnp.where(allowed.at[prior.moves].get(mode="clip"), prior.logits, ILLEGAL)
        return root.replace(prior_logits=prior._replace(logits=logits))
    return root.replace(prior_logits=jnp.where(allowed[None], prior, ILLEGAL))


@functools.partial(jax.jit, donate_argnums=1)
def _search(searcher: Searcher, tree: LoneTree, goal: Array, waves: Array) -> Any:
    tree = search_on(tree, searcher.expand, searcher.settings, searcher.proves, goal, waves)
    return tree, jnp.stack([tree.visits, tree.used, tree.node(tree.root).solved])


@jax.jit
def _find(tree: LoneTree, state: State) -> tuple[Int[Array, ""], Array]:
    """Returns the node of this position that has the most visits, and those: 0 if there is none."""
    size = _FEWEST_NODES  # So a part always fits in the tree.

    def look(part: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
        first = jnp.minimum(part * size, tree.capacity - size)
        nodes, states = jax.tree.map(
            lambda x: jax.lax.dynamic_slice_in_dim(x, first, size),
            (tree.nodes, tree.embeddings.state),
        )
        same = first + jnp.arange(size) < tree.used
        for stored, wanted in zip(*map(jax.tree.leaves, (states, state)), strict=True):
            same &= (stored == wanted[None]).reshape(size, -1).all(axis=1)
        visits = Vertex(*nodes.T).visits * same
        found = first + jnp.argmax(visits), jnp.max(visits)
        return jax.tree.map(functools.partial(jnp.where, found[1] > best[1]), found, best)

    return jax.lax.fori_loop(0, -(-tree.used // size), look, (jnp.int32(0), jnp.float32(0)))


@jax.jit
def _summary(tree: LoneTree) -> Any:
    edges = tree.edges_of(tree.root)
    return tree.node(tree.root), edges, edges.merit, tree.best_line()


_plant = jax.jit(LoneTree.planted, donate_argnums=0)
_thin = jax.jit(LoneTree.thinned, donate_argnums=0)

"""Players that make one call of the network for a move, and never search."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxzero.agents.agent import Agent
from jaxzero.errors import UsageError
from jaxzero.games import State
from jaxzero.search import SearchResult
from jaxzero.search.node import Listed, first_largest


class Glance(NamedTuple):
    """What a sampler carries from move to move, where a searcher has trees."""

    moves: Int[Array, "batch slots"]
    logits: Float[Array, "batch slots"]
    qvalues: Float[Array, "batch slots"]
    value: Float[Array, " batch"]
    draw: Float[Array, " batch"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Sampler(Agent):
    """Draws its moves from softmax(`prior_scale` x logits + `q_scale` x Q), at `temperature`.

    With a `q_scale`, a position is worth its mean Q under that policy.
    """

    q_scale: float = dataclasses.field(default=0.0, metadata={"static": True})

    def start(self, states: State) -> Any:
        seen = self.judge(states, None)
        logits, qvalues = seen.logits, jnp.zeros_like(seen.logits) + seen.value[:, None]
        if seen.q is not None:
            qvalues += seen.q
            logits += self.q_scale / self.settings.prior_scale * qvalues
        prior = jax.vmap(self._prior)(states, logits)
        moves = jnp.broadcast_to(jnp.arange(self.slots), (len(qvalues), self.slots))
        if isinstance(prior, Listed):
            logits, moves = prior.logits, prior.moves
            qvalues = jnp.take_along_axis(qvalues, moves, axis=1, mode="clip")
        else:
            logits = prior
        value = seen.value if seen.q is None else jnp.sum(jax.nn.softmax(logits) * qvalues, axis=1)
        return Glance(moves, logits, qvalues, value, seen.draw)

    def choose(
        self, keys: PRNGKeyArray, trees: Any, budget: Any = None, heat: Any = None
    ) -> tuple[SearchResult, Any]:
        def one(key: PRNGKeyArray, glance: Glance) -> SearchResult:
            moves, logits, qvalues, value, _ = glance
            noise = self.settings.temperature * jax.random.gumbel(key, logits.shape)
            slot, policy = first_largest(logits + noise), jax.nn.softmax(logits)
            visits = jnp.zeros_like(moves)
            return SearchResult(moves[slot], value, qvalues[slot], moves, policy, visits, qvalues)

        return jax.vmap(one)(keys, trees), trees

    def opinion(self, trees: Any) -> tuple[Array, Array | None]:
        return trees.value, trees.draw

    def _plant(self, states: State, keys: PRNGKeyArray | None) -> Any:
        return self.start(states)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Reflex(Agent):
    """PPO's player where there is nothing sound to search: a state may hold the dice to come."""

    can_search = False

    def __post_init__(self) -> None:
        if self.settings.simulations:
            raise UsageError(
                f"This player cannot use {self.settings.simulations} simulations, only 0. Search "
                "needs two players who see everything, and moves whose results are certain."
            )

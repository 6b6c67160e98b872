"""MuZero's player. It sees the real position at the root, and below that only its model."""

import dataclasses

import jax
import jax.numpy as jnp
import mctx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxzero.agents.agent import Agent
from jaxzero.agents.searcher import Position
from jaxzero.games import State
from jaxzero.games.bitboard import pack, set_bits
from jaxzero.networks import Imagined, Model
from jaxzero.search import ILLEGAL
from jaxzero.search.node import Listed


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Planner(Agent):
    """A model proves nothing, and a real position beats an imagined one: no proofs, no reuse."""

    network: Model = dataclasses.field(metadata={"static": True})
    proves = reuses = False

    @jax.jit
    def initial(self, observations: Array) -> tuple[Array, Array, Array]:
        """Returns the latents, policy logits and values of a batch of observations."""
        latents, prediction = self.network.initial(self.weights, observations)
        return latents, prediction.logits, prediction.value

    @jax.jit
    def recurrent(self, latents: Array, actions: Int[Array, " batch"]) -> Imagined:
        return self.network.recurrent(self.weights, latents, actions)

    @property
    def _node_size(self) -> int:
        return self.slots + self.network.latent_size // 8

    def root(self, states: State, keys: PRNGKeyArray | None) -> mctx.RootFnOutput:
        latents, logits, value = self.initial(jax.vmap(self.game.observe)(states))
        return mctx.RootFnOutput(
            prior_logits=jax.vmap(self._prior)(states, logits),
            value=value,
            embedding=Position(latents, None, None),
        )

    def expand(self, actions: Array, parents: Position) -> tuple[mctx.RecurrentFnOutput, Position]:
        move = self.recurrent(parents.state, actions)
        step = mctx.RecurrentFnOutput(
            reward=move.reward,
            discount=move.discount,
            prior_logits=jax.vmap(self._imagined_prior)(move.legal, move.policy_logits),
            value=move.value,
        )
        return step, Position(move.latent, None, None)

    def _imagined_prior(
        self, legal: Bool[Array, " actions"], logits: Float[Array, " actions"]
    ) -> Array | Listed:
        logits = self.settings.prior_scale * logits
        if self.slots == len(logits):
            return jnp.where(legal, logits, ILLEGAL)
        return Listed.of(logits, jnp.minimum(set_bits(pack(legal), self.slots + 1), len(logits)))

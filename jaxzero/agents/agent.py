"""The player that self-play, evaluation, matches and analysis all use."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxzero.agents.searcher import Searcher
from jaxzero.games import Game, State
from jaxzero.games.fusion import unfused
from jaxzero.networks import Model, Network, Prediction, Weights
from jaxzero.search import SearchSettings


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Agent(Searcher):
    """A search guided by a network. Its leaves, as a pytree, are the weights."""

    weights: Weights
    game: Game = dataclasses.field(metadata={"static": True})
    network: Network | Model = dataclasses.field(metadata={"static": True})
    settings: SearchSettings = dataclasses.field(metadata={"static": True})
    tactics: bool = dataclasses.field(default=False, metadata={"static": True})

    @jax.jit
    def predict(self, observations: Array) -> tuple[Float[Array, "batch actions"], Array]:
        """Returns the network's policy logits, unmasked, and its values from the mover's side."""
        return self.network.predict(self.weights, observations)[:2]

    def judge(self, states: State, keys: PRNGKeyArray | None) -> Prediction:
        def observe(states: State) -> Array:
            return jax.vmap(self.game.observe)(states).astype(jnp.float32)

        return self.network.predict(self.weights, unfused(observe, states))

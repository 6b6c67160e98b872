"""Self-play with no search: a head that values every move improves the policy in its place.

The rule is KLENT's. See "Resource-efficient model-free reinforcement learning for board games"
(Ota and others, 2026).
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxzero.agents import Sampler
from jaxzero.games import Game, State
from jaxzero.learners import losses, targets
from jaxzero.learners.actor import Actor
from jaxzero.learners.batches import Batches, Draws, Sample
from jaxzero.learners.contract import Metrics, count_work
from jaxzero.learners.optimizer import OptimizerSettings
from jaxzero.learners.replay import ReplaySettings
from jaxzero.learners.schedules import FastSettings, SelfPlaySettings
from jaxzero.learners.student import Loss, TrainingState, study
from jaxzero.networks import Network, Weights
from jaxzero.search import SearchSettings
from jaxzero.settings import Amount, Positive, Settings


class SearchFreeSettings(Settings):
    """The better policy has the most Q + a x entropy - b x its KL divergence from the old one."""

    entropy_weight: Amount = 0.03  # a
    shift_weight: Positive = 0.1  # b
    temperature: Amount = 1.0  # Of the moves that are drawn from it.


@dataclasses.dataclass(frozen=True)
class SearchFree:
    game: Game
    network: Network
    dtype: Any  # Of the optimizer's own products.
    tactics: bool
    selfplay: SelfPlaySettings
    targets: targets.TargetSettings
    replay: ReplaySettings
    optimizer: OptimizerSettings
    settings: SearchFreeSettings

    @property
    def actor(self) -> Actor:
        return Actor(self.game, self.selfplay, FastSettings())

    def init(self, key: PRNGKeyArray, weights: Weights | None = None) -> TrainingState:
        def example(state: State) -> Sample:
            blank = Sample.blank(self.actor, self.agent({}), state)
            return blank._replace(returns=jnp.float32(0))

        return TrainingState.new(self, key, weights, example, self.selfplay.moves)

    def split(self) -> TrainingState:
        return TrainingState.split()

    def weights(self, state: TrainingState) -> Weights:
        return state.student.weights

    def agent(self, weights: Weights) -> Sampler:
        """It plays softmax((Q + b x logits) / (a + b))."""
        own = self.settings
        scale = 1 / (own.entropy_weight + own.shift_weight)
        settings = SearchSettings(
            simulations=0, prior_scale=own.shift_weight * scale, temperature=own.temperature
        )
        return Sampler(weights, self.game, self.network, settings, self.tactics, scale)

    def work(self) -> dict[str, int]:
        frames, evaluations = self.selfplay.frames, self.actor.evaluations(self.agent({}))
        return count_work(frames, evaluations, self.optimizer.updates_in_epochs(frames))

    def collect(
        self, state: TrainingState, key: PRNGKeyArray, progress: Float[Array, ""]
    ) -> tuple[TrainingState, Metrics]:
        games, moves, last = self.actor.play(self.agent(state.student.weights), state.games, key)
        worth = targets.position_returns(moves, last.value, self.targets)
        returns = moves.reward + moves.discount * jnp.vstack([worth[1:], last.value[None]])
        samples = Sample.of(moves, targets.result_chances(moves, last, self.targets))
        replay = state.replay.add(samples._replace(returns=returns))
        return state._replace(games=games, replay=replay), moves.metrics()

    @jax.named_scope("update")
    def update(
        self, state: TrainingState, key: PRNGKeyArray, progress: Float[Array, ""]
    ) -> tuple[TrainingState, Metrics]:
        batches = Batches(self.game, self.replay, self.network.heads)

        def loss_of(draws: Draws, key: PRNGKeyArray) -> Loss:
            batch = batches.read(state.replay, draws)
            return losses.of_weights(self.network, batch, key, self.optimizer)

        draws = batches.draw_epochs(state.replay, key, self.optimizer)
        return study(self, state, loss_of, draws, key, progress)

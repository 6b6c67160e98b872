"""AlphaZero: search makes a better policy and value than the network's, and the network copies."""

import dataclasses
import functools
from typing import Any

import jax
from jaxtyping import Array, Float, PRNGKeyArray

from jaxzero.agents import Agent
from jaxzero.games import Game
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


@dataclasses.dataclass(frozen=True)
class AlphaZero:
    game: Game
    network: Network
    dtype: Any  # Of the optimizer's own products.
    search: SearchSettings
    tactics: bool
    selfplay: SelfPlaySettings
    fast: FastSettings
    targets: targets.TargetSettings
    replay: ReplaySettings
    optimizer: OptimizerSettings

    @property
    def actor(self) -> Actor:
        return Actor(self.game, self.selfplay, self.fast)

    @property
    def batches(self) -> Batches:
        return Batches(self.game, self.replay, self.network.heads)

    def init(self, key: PRNGKeyArray, weights: Weights | None = None) -> TrainingState:
        example = functools.partial(Sample.blank, self.actor, self.agent({}))
        length = self.replay.positions // self.selfplay.games
        return TrainingState.new(self, key, weights, example, length)

    def split(self) -> TrainingState:
        return TrainingState.split()

    def weights(self, state: TrainingState) -> Weights:
        return state.student.weights

    def agent(self, weights: Weights) -> Agent:
        return Agent(weights, self.game, self.network, self.search, self.tactics)

    def work(self) -> dict[str, int]:
        evaluations = self.actor.evaluations(self.agent({}))
        return count_work(self.selfplay.frames, evaluations, self.optimizer.updates)

    def collect(
        self, state: TrainingState, key: PRNGKeyArray, progress: Float[Array, ""]
    ) -> tuple[TrainingState, Metrics]:
        return self.collect_with(state.student.weights, state, key)

    def collect_with(
        self, weights: Weights, state: TrainingState, key: PRNGKeyArray
    ) -> tuple[TrainingState, Metrics]:
        games, moves, last = self.actor.play(self.agent(weights), state.games, key)
        samples = Sample.of(moves, targets.result_chances(moves, last, self.targets))
        return state._replace(games=games, replay=state.replay.add(samples)), moves.metrics()

    @jax.named_scope("update")
    def update(
        self, state: TrainingState, key: PRNGKeyArray, progress: Float[Array, ""]
    ) -> tuple[TrainingState, Metrics]:
        def loss_of(draws: Draws, key: PRNGKeyArray) -> Loss:
            batch = self.batches.read(state.replay, draws)
            return losses.of_weights(self.network, batch, key, self.optimizer)

        draws = self.batches.draw(state.replay, key, self.optimizer.updates, self.optimizer.batch)
        return study(self, state, loss_of, draws, key, progress)

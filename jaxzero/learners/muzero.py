"""MuZero: AlphaZero whose search runs in a learned model, and never asks the rules.

See "Mastering Atari, Go, chess and shogi by planning with a learned model" (Schrittwieser and
others, 2020).
"""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxzero.agents import Planner
from jaxzero.games import Game, State
from jaxzero.learners import targets
from jaxzero.learners.actor import Actor
from jaxzero.learners.batches import Batches, Draws, Sample
from jaxzero.learners.contract import Metrics, count_work
from jaxzero.learners.devices import AXIS, slot_keys
from jaxzero.learners.model_loss import MuZeroSettings, model_loss
from jaxzero.learners.optimizer import OptimizerSettings
from jaxzero.learners.replay import Replay, ReplaySettings
from jaxzero.learners.schedules import FastSettings, SelfPlaySettings
from jaxzero.learners.stretches import Step, read_stretches
from jaxzero.learners.student import Loss, TrainingState, study
from jaxzero.networks import Model, Weights
from jaxzero.search import SearchSettings
from jaxzero.search.node import ROOT


@dataclasses.dataclass(frozen=True)
class MuZero:
    game: Game
    network: Model
    dtype: Any  # Of the optimizer's own products.
    search: SearchSettings
    selfplay: SelfPlaySettings
    fast: FastSettings
    targets: targets.TargetSettings
    replay: ReplaySettings
    optimizer: OptimizerSettings
    settings: MuZeroSettings

    @property
    def actor(self) -> Actor:
        return Actor(self.game, self.selfplay, self.fast)

    @property
    def batches(self) -> Batches:
        return Batches(self.game, self.replay, ())

    def init(self, key: PRNGKeyArray, weights: Weights | None = None) -> TrainingState:
        def example(state: State) -> Step:
            blank = Sample.blank(self.actor, self.agent({}), state)
            return Step(state, blank.action, blank.ended, blank.moves, blank.policy, *jnp.zeros(3))

        length = self.replay.positions // self.selfplay.games
        return TrainingState.new(self, key, weights, example, length)

    def split(self) -> TrainingState:
        return TrainingState.split()

    def weights(self, state: TrainingState) -> Weights:
        return state.student.weights

    def agent(self, weights: Weights) -> Planner:
        return Planner(weights, self.game, self.network, self.search)

    def work(self) -> dict[str, int]:
        games, moves = self.selfplay.games, self.selfplay.moves
        again = games * self.settings.reanalysed(moves) * (self.search.simulations + 2)
        evaluations = self.actor.evaluations(self.agent({})) + again
        return count_work(self.selfplay.frames, evaluations, self.optimizer.updates)

    def collect(
        self, state: TrainingState, key: PRNGKeyArray, progress: Float[Array, ""]
    ) -> tuple[TrainingState, Metrics]:
        return self.collect_with(state.student.weights, state, key)

    def collect_with(
        self, weights: Weights, state: TrainingState, key: PRNGKeyArray
    ) -> tuple[TrainingState, Metrics]:
        agent, replay = self.agent(weights), state.replay
        play_key, again_key = jax.random.split(key)
        if self.settings.reanalysed(self.selfplay.moves):
            replay = self.reanalyse(agent, replay, again_key)
        games, moves, (last, _) = self.actor.play(agent, state.games, play_key)
        found, reward, turn = moves.search, moves.reward, moves.discount
        if moves.cut is not None:
            # A time limit is no end: what would have followed is worth what the network says.
            reward += self.network.discount * moves.cut.value
            turn = jnp.where(moves.cut.truncated, 1, turn)
        value = self._returns(found.value, found.action_value, reward, moves.discount, last)
        steps = Step(
            moves.states,
            found.action,
            moves.ended,
            found.moves,
            moves.policy,
            value,
            moves.reward,
            turn,
        )
        largest = {"largest_target": jax.lax.pmax(jnp.abs(value).max(), AXIS)}
        metrics = moves.metrics() | ({} if moves.cut is None else largest)
        return state._replace(games=games, replay=replay.add(steps)), metrics

    def _returns(
        self, value: Array, action_value: Array, reward: Array, turn: Array, last: Array
    ) -> Array:
        if self.targets.forgive_exploration:
            reward += value - action_value
        discount = self.network.discount * turn
        return targets.lambda_returns(value, reward, discount, last, self.targets.lookahead)

    @jax.named_scope("reanalyse")
    def reanalyse(self, agent: Planner, replay: Replay, key: PRNGKeyArray) -> Replay:
        """Searches a run of old positions in each slot again, and replaces their targets."""
        (slots, length), count = replay.shape, self.settings.reanalysed(self.selfplay.moves)
        keys = jax.vmap(lambda key: jax.random.split(key, count + 1), out_axes=1)(
            slot_keys(key, slots)
        )
        # The step after the run must be there too, since the returns start from its target.
        span = jnp.minimum(replay.filled, length)
        start = (jax.vmap(jax.random.uniform)(keys[0]) * 0.99999 * (span - count)).astype(jnp.int32)
        times = (replay.cursor - span + start + jnp.arange(count + 1)[:, None]) % length
        places = jnp.arange(slots)[None], times[:-1]
        old: Step = replay.read(*places)

        def search(job: tuple[Step, PRNGKeyArray]) -> tuple[Array, Array, Array]:
            steps, keys = job
            found, trees = agent.choose(keys, agent.start(steps.state))
            # The move that was played need not be one that this search tries.
            move = agent.recurrent(trees.embeddings.state[:, ROOT], steps.action)
            return found.policy, found.value, move.reward + move.discount * move.value

        policy, value, action_value = jax.lax.map(search, (old, keys[1:]))
        # The observation at a time limit is gone, so the move before one keeps its target.
        cut = old.ended & (old.turn != 0)
        reward = jnp.where(cut, old.value, old.reward)
        last = replay.data.value[jnp.arange(slots), times[-1]]
        action_value = jnp.where(cut, value, action_value)
        value = self._returns(value, action_value, reward, old.turn * ~old.ended, last)

        def write(store: Array, new: Array) -> Array:
            return store.at[places].set(jnp.where(span > count, new, store[places]))

        data = replay.data
        data = data._replace(policy=write(data.policy, policy), value=write(data.value, value))
        return replay._replace(data=data)

    @jax.named_scope("update")
    def update(
        self, state: TrainingState, key: PRNGKeyArray, progress: Float[Array, ""]
    ) -> tuple[TrainingState, Metrics]:
        def loss_of(draws: Draws, _: PRNGKeyArray) -> Loss:
            batch = read_stretches(self.batches, state.replay, draws, self.settings.unroll)
            value_weight = self.optimizer.value_weight
            return functools.partial(model_loss, self.network, self.settings, value_weight, batch)

        draws = self.batches.draw(state.replay, key, self.optimizer.updates, self.optimizer.batch)
        return study(self, state, loss_of, draws, key, progress)

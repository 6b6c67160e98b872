"""Learns a puzzle from scrambles of its goal, where every arrangement on the way is a sample.

Targets come from the scramble itself (Takano, 2023), or by autodidactic iteration (McAleer and
others, 2018). Either way a move pays -1 and the solving move +1, so an arrangement that is d moves
from the goal is worth 2 - d.
"""

import dataclasses
import functools
from typing import Annotated, Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray
from pydantic import Field

from jaxzero.agents import Solver
from jaxzero.learners import losses
from jaxzero.learners.batches import Batches, Draws
from jaxzero.learners.contract import Metrics, count_work
from jaxzero.learners.devices import AXIS, slot_keys
from jaxzero.learners.optimizer import OptimizerSettings
from jaxzero.learners.replay import Replay, ReplaySettings
from jaxzero.learners.schedules import SelfPlaySettings
from jaxzero.learners.student import Loss, Student, study
from jaxzero.networks import ActorCritic, Weights
from jaxzero.search import PlaySettings
from jaxzero.search.near_goal import children_of
from jaxzero.settings import Count, Settings, Share


class PuzzleSettings(Settings):
    targets: Literal["scramble", "adi"] = "scramble"
    # The rest is for autodidactic iteration. Its budget is cut into `stages` equal parts.
    stages: Annotated[Count, Field(le=1000)] = 10
    gamma: Share = 0.8  # Multiplies the rates at each new stage.
    tau: Share = 0.3  # The generator moves this share of the way to the network each iteration.

    def alpha(self, progress: Float[Array, ""]) -> Float[Array, ""]:
        """It steps from 0 in the first stage to 1 in the last."""
        return jnp.minimum(jnp.floor(progress * self.stages) / max(self.stages - 1, 1), 1)


class Sample(NamedTuple):
    arrangement: Array
    action: Int[Array, "*batch"]
    value: Float[Array, "*batch"]
    weight: Float[Array, "*batch"]


class PuzzleState(NamedTuple):
    student: Any
    generator: Any  # Weights, under autodidactic iteration.
    replay: Any  # One iteration's scrambles.
    first: Any  # The parameters as they began,
    measured: Any  # and as they were at the last evaluation.
    iteration: Any


@dataclasses.dataclass(frozen=True)
class Unscrambler:
    """An iteration makes `selfplay.games` scrambles of `selfplay.moves` moves."""

    game: Any  # A `Puzzle`.
    network: ActorCritic
    dtype: Any  # Of the optimizer's own products.
    selfplay: SelfPlaySettings
    optimizer: OptimizerSettings
    settings: PuzzleSettings
    evaluate_every: int

    def init(self, key: PRNGKeyArray, weights: Weights | None = None) -> PuzzleState:
        goal, depth = jnp.asarray(self.game.goal), self.selfplay.moves
        if weights is None:
            usual = {"mean": jnp.full(1, 2 - depth / 2), "var": jnp.full(1, (depth / 4) ** 2)}
            weights = self.network.init(key, self.game.view(goal)[None])
            weights |= {"scales": {"returns": jax.tree.map(jnp.float32, usual)}}
        return PuzzleState(
            Student.new(weights, self.optimizer, self.dtype),
            weights if self.settings.targets == "adi" else None,
            Replay.empty(Sample(goal, jnp.int32(0), *jnp.zeros(2)), self.selfplay.games, depth),
            weights["params"],
            weights["params"],
            jnp.int32(0),
        )

    def split(self) -> PuzzleState:
        return PuzzleState(False, False, Replay._make([True, False, False]), False, False, False)

    def weights(self, state: PuzzleState) -> Weights:
        return state.student.weights

    def agent(self, weights: Weights) -> Solver:
        return Solver(weights, self.game, self.network, PlaySettings())

    def work(self) -> dict[str, int]:
        frames = self.selfplay.frames
        evaluations = frames * self.game.num_actions * (self.settings.targets == "adi")
        return count_work(frames, evaluations, self.optimizer.updates_in_epochs(frames))

    @jax.named_scope("scramble")
    def collect(
        self, state: PuzzleState, key: PRNGKeyArray, progress: Float[Array, ""]
    ) -> tuple[PuzzleState, Metrics]:
        scramble = functools.partial(self.game.scramble, depth=self.selfplay.moves)
        keys = slot_keys(key, state.replay.shape[0])
        arrangements, last_moves = jax.vmap(scramble, out_axes=1)(keys)
        depths = jnp.broadcast_to(jnp.arange(1.0, len(last_moves) + 1)[:, None], last_moves.shape)
        metrics = {}
        if state.generator is None:
            action, value, weight = self.game.undoing(last_moves), 2 - depths, jnp.ones_like(depths)
        else:
            action, value = jax.lax.map(
                functools.partial(self.look_ahead, state.generator), arrangements
            )
            alpha = metrics["alpha"] = self.settings.alpha(progress)
            weight = (1 - alpha) / depths / jnp.mean(1 / depths) + alpha
        means = jax.lax.pmean(value.mean(axis=1), AXIS)
        metrics |= {f"value_target_{depth}": mean for depth, mean in enumerate(means, 1)}
        replay = state.replay.add(Sample(arrangements, action, value, weight))
        return state._replace(replay=replay), metrics

    def look_ahead(self, generator: Weights, arrangements: Array) -> tuple[Array, Array]:
        """Returns the best move from each, and its reward plus its child's value."""
        children = children_of(self.game, arrangements)
        solved = jnp.all(children == self.game.goal[None], axis=1)
        # The goal's own value is pinned at 0. Left to the network, all values would drift.
        worth = jnp.where(solved, 1, self.agent(generator).opinion_of(children)[1] - 1)
        worth = worth.reshape(len(arrangements), -1)
        return worth.argmax(axis=1), worth.max(axis=1)

    @jax.named_scope("update")
    def update(
        self, state: PuzzleState, key: PRNGKeyArray, progress: Float[Array, ""]
    ) -> tuple[PuzzleState, Metrics]:
        def loss_of(draws: Draws, key: PRNGKeyArray) -> Loss:
            return functools.partial(self.loss, state.replay.read(draws.slots, draws.times), key)

        batches = Batches(self.game, ReplaySettings(symmetry=False), ())
        draws = batches.draw_epochs(state.replay, key, self.optimizer)
        stepped = dataclasses.replace(self, optimizer=self._stepped_optimizer)
        state, metrics = study(stepped, state, loss_of, draws, key, progress)
        state = state._replace(iteration=state.iteration + 1)
        if state.generator is not None:
            weights = state.student.weights
            follower = optax.incremental_update(weights, state.generator, self.settings.tau)
            state = state._replace(generator=follower)
        state, seen = self._diagnose(state)
        return state, metrics | seen

    @property
    def _stepped_optimizer(self) -> OptimizerSettings:
        own = self.settings
        if own.targets != "adi" or self.optimizer.rate_stages:
            return self.optimizer
        stages = tuple((stage / own.stages, own.gamma**stage) for stage in range(1, own.stages))
        return self.optimizer.model_copy(update={"rate_stages": stages})

    def loss(
        self, batch: Sample, key: PRNGKeyArray, weights: Weights
    ) -> tuple[Array, tuple[Weights, Metrics]]:
        seen = jax.vmap(self.game.view)(batch.arrangement)
        prediction, statistics = self.network.train(weights, seen, key)
        legal = jnp.ones(prediction.logits.shape, bool)
        best = jax.nn.one_hot(batch.action, self.game.num_actions)
        policy = losses.policy_loss(prediction.logits, best, legal)
        value = jnp.square((prediction.value - batch.value) / self.network.spread(weights))
        total, metrics = losses.weighted_sum(
            {
                "policy": (1.0, jnp.mean(batch.weight * policy)),
                "value": (self.optimizer.value_weight, jnp.mean(batch.weight * value)),
            }
        )
        entropy = losses.policy_entropy(prediction.logits, legal).mean()
        return total, (statistics, metrics | {"policy_entropy": entropy})

    def _diagnose(self, state: PuzzleState) -> tuple[PuzzleState, Metrics]:
        weights = state.student.weights
        near = self.agent(weights).opinion_of(
            children_of(self.game, jnp.asarray(self.game.goal)[None])
        )
        metrics = {f"near_value_{action}": value for action, value in enumerate(near[1])}
        for name, then in {"total_change": state.first, "recent_change": state.measured}.items():
            metrics[name] = optax.tree.norm(optax.tree.sub(weights["params"], then))
        due = (state.iteration == 1) | (state.iteration % self.evaluate_every == 0)
        measured = optax.tree.where(due, weights["params"], state.measured)
        return state._replace(measured=measured), metrics

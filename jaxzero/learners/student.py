"""Weights with their optimizer, and how they take steps down a loss."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from jaxzero.games import State
from jaxzero.learners.batches import Draws
from jaxzero.learners.contract import Metrics
from jaxzero.learners.devices import AXIS, pooled_mean
from jaxzero.learners.optimizer import OptimizerSettings, make_optimizer, rate_factor
from jaxzero.learners.replay import Replay
from jaxzero.networks import Weights

# From weights to the loss of this device's batch, the new batch statistics, and metrics.
type Loss = Callable[[Weights], tuple[Array, tuple[Weights, Metrics]]]


class Student(NamedTuple):
    weights: Weights
    optimizer: optax.OptState

    @classmethod
    def new(cls, weights: Weights, settings: OptimizerSettings, dtype: Any) -> Student:
        return cls(weights, make_optimizer(settings, dtype).init(weights["params"]))

    def step(
        self, loss: Loss, settings: OptimizerSettings, dtype: Any, progress: Float[Array, ""]
    ) -> tuple[Student, Metrics]:
        """Takes one step on the batch that all devices hold between them."""
        params = self.weights["params"]
        slope = jax.grad(lambda params: loss(self.weights | {"params": params}), has_aux=True)
        gradients, (statistics, metrics) = slope(params)
        gradients, statistics = jax.lax.pmean((gradients, statistics), AXIS)
        with jax.named_scope("optimizer"):
            if settings.clip_norm:
                gradients = optax.projections.projection_l2_ball(gradients, settings.clip_norm)
            steps, state = make_optimizer(settings, dtype).update(gradients, self.optimizer, params)
            factor = rate_factor(settings, self.optimizer, progress)
            params = optax.tree.add_scale(params, factor, steps)
        return Student({"params": params, **statistics}, state), metrics


def study[Whole: Any](
    method: Any,
    state: Whole,
    loss_of: Callable[[Draws, PRNGKeyArray], Loss],
    draws: Draws,
    key: PRNGKeyArray,
    progress: Float[Array, ""],
) -> tuple[Whole, Metrics]:
    """Steps the state's student once for each row of `draws`, and averages the metrics.

    `loss_of` reads one batch. Its key is for dropout.
    """

    def one_update(student: Student, job: tuple[Draws, PRNGKeyArray]) -> tuple[Student, Metrics]:
        return student.step(loss_of(*job), method.optimizer, method.dtype, progress)

    # Slot keys fold in the numbers below `games`, so these differ from all of them.
    key = jax.random.fold_in(key, method.selfplay.games + jax.lax.axis_index(AXIS))
    jobs = draws, jax.random.split(key, len(draws.slots))
    student, metrics = jax.lax.scan(one_update, state.student, jobs)
    metrics = {name: pooled_mean(values) for name, values in metrics.items()}
    metrics["weight_norm"] = optax.tree.norm(student.weights)
    return state._replace(student=student), metrics


class TrainingState(NamedTuple):
    """The state of a learner that plays, stores and replays."""

    student: Any
    games: Any
    replay: Any

    @classmethod
    def new(
        cls,
        learner: Any,
        key: PRNGKeyArray,
        weights: Weights | None,
        example: Callable[[State], Any],
        length: int,
    ) -> TrainingState:
        """Each game gets room for `length` samples, like the `example` made of a stored state."""
        game, slots = learner.game, learner.selfplay.games
        keys = jax.random.split(key, 1 + slots)
        state = game.init(keys[1])
        weights = weights or learner.network.init(keys[0], game.observe(state)[None])
        return cls(
            Student.new(weights, learner.optimizer, learner.dtype),
            learner.actor.new_games(keys[1:], random_moves=False),
            Replay.empty(example(game.without_history(state)), slots, length),
        )

    @classmethod
    def split(cls) -> TrainingState:
        return cls(student=False, games=True, replay=Replay._make([True, False, False]))

"""PPO: make the moves that turned out better than expected more likely, but only by so much.

See "Proximal policy optimization algorithms" (Schulman and others, 2017).
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxzero.agents import Sampler
from jaxzero.games import Game, State
from jaxzero.learners import losses, targets
from jaxzero.learners.actor import Actor, Moves, Opinion
from jaxzero.learners.batches import Batches, Draws
from jaxzero.learners.contract import Metrics, count_work
from jaxzero.learners.devices import pooled_moments
from jaxzero.learners.optimizer import OptimizerSettings
from jaxzero.learners.replay import ReplaySettings
from jaxzero.learners.schedules import FastSettings, SelfPlaySettings
from jaxzero.learners.student import Loss, TrainingState, study
from jaxzero.networks import ActorCritic, Prediction, Weights
from jaxzero.search import SearchSettings
from jaxzero.settings import Amount, Positive, Settings, Share

_LONGEST_MEMORY = 1000  # Iterations that the running means and variances reach back, about.


class PPOSettings(Settings):
    discount: Share = 0.99
    clip: Positive = 0.2  # A move's chance may change by this share before its gain stops counting.
    entropy_weight: Amount = 0.01
    temperature: Positive = 1.0  # Divides the logits, in play and in the loss.


class Step(NamedTuple):
    """One stored move. Its numbers are from its mover's side, and stay as they are all update."""

    state: State
    action: Int[Array, "*batch"]
    log_chance: Float[Array, "*batch"]  # Of that action, when it was played.
    advantage: Float[Array, "*batch"]  # Standardized over the iteration.
    returns: Float[Array, "*batch"]


class Lesson(NamedTuple):
    """A batch, as `PPO.loss` gets it."""

    steps: Step
    legal: Bool[Array, "batch actions"]
    spread: Float[Array, ""]  # How widely returns vary. The value's error is in this unit.


@dataclasses.dataclass(frozen=True)
class PPO:
    game: Game
    network: ActorCritic
    dtype: Any  # Of the optimizer's own products.
    selfplay: SelfPlaySettings
    targets: targets.TargetSettings
    optimizer: OptimizerSettings
    settings: PPOSettings

    @property
    def actor(self) -> Actor:
        return Actor(self.game, self.selfplay, FastSettings())

    def init(self, key: PRNGKeyArray, weights: Weights | None = None) -> TrainingState:
        def example(state: State) -> Step:
            return Step(state, jnp.int32(0), *jnp.zeros(3))

        return TrainingState.new(self, key, weights, example, self.selfplay.moves)

    def split(self) -> TrainingState:
        return TrainingState.split()

    def weights(self, state: TrainingState) -> Weights:
        return state.student.weights

    def agent(self, weights: Weights) -> Sampler:
        settings = SearchSettings(simulations=0, prior_scale=1 / self.settings.temperature)
        return Sampler(weights, self.game, self.network, settings)

    def work(self) -> dict[str, int]:
        frames, evaluations = self.selfplay.frames, self.actor.evaluations(self.agent({}))
        return count_work(frames, evaluations, self.optimizer.updates_in_epochs(frames))

    def collect(
        self, state: TrainingState, key: PRNGKeyArray, progress: Float[Array, ""]
    ) -> tuple[TrainingState, Metrics]:
        games, moves, last = self.actor.play(self.agent(state.student.weights), state.games, key)
        return self.store(state._replace(games=games), moves, last)

    def store(
        self, state: TrainingState, moves: Moves, last: Opinion
    ) -> tuple[TrainingState, Metrics]:
        """Turns moves, played on the device or on the host, into what the update needs."""
        found, returns = moves.search, self.returns(moves, last.value)
        advantage = returns - found.value
        mean, variance = pooled_moments(advantage.ravel())
        advantage = (advantage - mean) / jnp.sqrt(variance + 1e-12)
        chance = jnp.sum(found.policy, axis=-1, where=found.moves == found.action[..., None])
        steps = Step(moves.states, found.action, jnp.log(chance), advantage, returns)

        replay, weights = state.replay.add(steps), state.student.weights
        iterations = jnp.minimum(replay.filled / self.selfplay.moves, _LONGEST_MEMORY)
        weights = self._rescaled(weights, steps, 1 / iterations)
        metrics = {name: x for name, x in moves.metrics().items() if name != "target_entropy"}
        return TrainingState(state.student._replace(weights=weights), state.games, replay), metrics

    def returns(self, moves: Moves, last_value: Array) -> Float[Array, "time slots"]:
        """Less the value of its position, each is GAE's estimate of a move's advantage."""
        discount, reward = self.settings.discount, moves.reward
        if moves.cut is not None:
            # A time limit is no end: what would have followed is worth what the network says.
            reward += discount * moves.cut.value
        return targets.action_returns(
            moves.search.value,
            reward,
            discount * moves.discount,
            last_value,
            self.targets.lookahead,
        )

    def _rescaled(self, weights: Weights, steps: Step, share: Array) -> Weights:
        """Mixes that share of the newest steps into the running means and variances."""
        scales = {}
        for name, old in weights.get("scales", {}).items():
            seen = steps.returns
            if name == "observations":
                seen = jax.vmap(jax.vmap(self.game.observe))(steps.state).astype(jnp.float32)
            mean, variance = pooled_moments(seen.reshape(steps.returns.size, -1))
            gap = mean - old["mean"]
            variance = (1 - share) * (old["var"] + share * gap**2) + share * variance
            scales[name] = {"mean": old["mean"] + share * gap, "var": variance}
        return weights | ({"scales": scales} if scales else {})

    @jax.named_scope("update")
    def update(
        self, state: TrainingState, key: PRNGKeyArray, progress: Float[Array, ""]
    ) -> tuple[TrainingState, Metrics]:
        def loss_of(draws: Draws, key: PRNGKeyArray) -> Loss:
            steps = state.replay.read(draws.slots, draws.times)
            legal = jax.vmap(self.game.legal_actions)(steps.state)
            lesson = Lesson(steps, legal, self.network.spread(state.student.weights))
            observations = jax.vmap(self.game.observe)(steps.state)

            def loss(weights: Weights) -> tuple[Array, tuple[Weights, Metrics]]:
                prediction, statistics = self.network.train(weights, observations, key)
                total, metrics = self.loss(prediction, lesson)
                return total, (statistics, {"loss": total} | metrics)

            return loss

        # A turned position was never played, so it has no old chances to stay close to.
        batches = Batches(self.game, ReplaySettings(symmetry=False), ())
        draws = batches.draw_epochs(state.replay, key, self.optimizer)
        return study(self, state, loss_of, draws, key, progress)

    def loss(self, prediction: Prediction, lesson: Lesson) -> tuple[Float[Array, ""], Metrics]:
        """Returns the mean loss of this device's share of a batch, and numbers to log."""
        steps, clip = lesson.steps, self.settings.clip
        logits = prediction.logits / self.settings.temperature
        played = steps.action[:, None] == jnp.arange(self.game.num_actions)[None]
        shift = -losses.policy_loss(logits, played, lesson.legal) - steps.log_chance
        ratio, entropy = jnp.exp(shift), losses.policy_entropy(logits, lesson.legal).mean()
        gain = jnp.minimum(
            ratio * steps.advantage, ratio.clip(1 - clip, 1 + clip) * steps.advantage
        )
        error = jnp.square((prediction.value - steps.returns) / lesson.spread)
        terms = {
            "policy": (1.0, -gain.mean()),
            "value": (self.optimizer.value_weight, error.mean()),
        }
        total, metrics = losses.weighted_sum(terms)
        total -= self.settings.entropy_weight * entropy
        return total, metrics | {
            "loss": total,
            "policy_entropy": entropy,
            "policy_shift": jnp.mean(ratio - 1 - shift),  # It estimates the KL divergence.
            "clipped_share": jnp.mean(jnp.abs(ratio - 1) > clip),
        }

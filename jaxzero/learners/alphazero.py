"""AlphaZero: search makes a better policy and value than the network's, and the network copies."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxzero.agents import Agent
from jaxzero.games import Game, State
from jaxzero.games.symmetry import Turns
from jaxzero.learners import actor, losses, targets
from jaxzero.learners.contract import Metrics
from jaxzero.learners.devices import AXIS, pooled_mean, slot_keys
from jaxzero.learners.optimizer import OptimizerSettings, make_optimizer, rate_factor
from jaxzero.learners.replay import Replay, ReplaySettings
from jaxzero.networks import Network, Weights
from jaxzero.search import SearchSettings


class Sample(NamedTuple):
    """One stored move. Targets are from its mover's side."""

    state: State
    action: Int[Array, "*batch"]
    ended: Bool[Array, "*batch"]  # The next sample of this slot belongs to another game.
    moves: Int[Array, "*batch slots"]
    policy: Float[Array, "*batch slots"]  # The weight of each of `moves`.
    wdl: Float[Array, "*batch 3"]


class Batch(NamedTuple):
    observations: Array
    moves: Int[Array, "batch slots"]
    legal: Bool[Array, "batch slots"]
    policy: Float[Array, "batch slots"]
    wdl: Float[Array, "batch 3"]


class Student(NamedTuple):
    weights: Weights
    optimizer: optax.OptState


class AlphaZeroState(NamedTuple):
    student: Any
    games: Any
    replay: Any


@dataclasses.dataclass(frozen=True)
class AlphaZero:
    game: Game
    network: Network
    dtype: Any  # Of the optimizer's own products.
    search: SearchSettings
    selfplay: actor.SelfPlaySettings
    targets: targets.TargetSettings
    replay: ReplaySettings
    optimizer: OptimizerSettings

    def init(self, key: PRNGKeyArray, weights: Weights | None = None) -> AlphaZeroState:
        slots = self.selfplay.games
        keys = jax.random.split(key, 1 + slots)
        network_key, state = keys[0], self.game.init(keys[1])
        weights = weights or self.network.init(network_key, self.game.observe(state)[None])
        width = self.agent(weights).slots
        example = Sample(
            state=self.game.without_history(state),
            action=jnp.int32(0),
            ended=jnp.bool_(False),
            moves=jnp.zeros(width, np.min_scalar_type(self.game.num_actions)),
            policy=jnp.zeros(width),
            wdl=jnp.zeros(3),
        )
        return AlphaZeroState(
            Student(weights, make_optimizer(self.optimizer, self.dtype).init(weights["params"])),
            actor.Games(jax.vmap(self.game.init)(keys[1:]), jnp.zeros(slots, jnp.int32)),
            Replay.empty(example, slots, self.replay.positions // slots),
        )

    def split(self) -> AlphaZeroState:
        replay: Any = Replay._make([True, False, False])
        return AlphaZeroState(student=False, games=True, replay=replay)

    def weights(self, state: AlphaZeroState) -> Weights:
        return state.student.weights

    def agent(self, weights: Weights) -> Agent:
        return Agent(weights, self.game, self.network, self.search)

    def work(self) -> dict[str, int]:
        frames = self.selfplay.games * self.selfplay.moves
        roots = 2 * self.selfplay.games  # The games in play and their successors.
        evaluations = frames * self.agent({}).evaluations_per_move + roots
        return {"frames": frames, "evaluations": evaluations, "updates": self.optimizer.updates}

    def collect(
        self, state: AlphaZeroState, key: PRNGKeyArray, progress: Float[Array, ""]
    ) -> tuple[AlphaZeroState, Metrics]:
        return self.collect_with(state.student.weights, state, key)

    def collect_with(
        self, weights: Weights, state: AlphaZeroState, key: PRNGKeyArray
    ) -> tuple[AlphaZeroState, Metrics]:
        keys = slot_keys(key, len(state.games.length))
        games, moves, last = actor.play(self.agent(weights), state.games, keys, self.selfplay)
        result = moves.search
        wdl = self.value_targets(moves, *last)
        samples = Sample(moves.states, result.action, moves.ended, result.moves, result.policy, wdl)
        first_players = moves.reward * (1 - 2 * moves.player)
        return state._replace(games=games, replay=state.replay.add(samples)), {
            "games_finished": jax.lax.psum(jnp.sum(moves.ended), AXIS),
            "game_length": pooled_mean(moves.length, moves.ended),
            "draw_rate": pooled_mean(moves.reward == 0, moves.ended),
            "first_player_wins": pooled_mean(first_players > 0, moves.ended),
            "second_player_wins": pooled_mean(first_players < 0, moves.ended),
            "target_entropy": pooled_mean(jnp.sum(jax.scipy.special.entr(result.policy), axis=-1)),
        }

    def value_targets(self, moves: actor.Moves, last_value: Array, last_draw: Array) -> Array:
        """Returns the chances of a win, a draw and a loss that each position is taught."""
        result, reward, lookahead = moves.search, moves.reward, self.targets.lookahead
        drawn = (moves.ended & (reward == 0)).astype(jnp.float32)
        if self.targets.forgive_exploration:
            reward += result.value - result.action_value
        return targets.win_draw_loss(
            targets.lambda_returns(result.value, reward, moves.discount, last_value, lookahead),
            targets.lambda_returns(
                moves.draw, drawn, jnp.abs(moves.discount), last_draw, lookahead
            ),
        )

    @jax.named_scope("update")
    def update(
        self, state: AlphaZeroState, key: PRNGKeyArray, progress: Float[Array, ""]
    ) -> tuple[AlphaZeroState, Metrics]:
        # Slot keys fold in the numbers from 0 up, so these differ from all of them.
        dropout_key = jax.random.fold_in(key, self.selfplay.games + jax.lax.axis_index(AXIS))

        def one_update(student: Student, drawn: tuple[Array, ...]) -> tuple[Student, Metrics]:
            key, slots, times, turns = drawn
            batch = self.batch(state.replay.read(slots, times), turns)
            return self.learn(student, batch, key, progress)

        keys = jax.random.split(dropout_key, self.optimizer.updates)
        drawn = (keys, *self._draw(state.replay, key))
        student, metrics = jax.lax.scan(one_update, state.student, drawn)
        metrics = {name: pooled_mean(values) for name, values in metrics.items()}
        metrics["weight_norm"] = optax.tree.norm(student.weights)
        return state._replace(student=student), metrics

    def _draw(self, replay: Replay, key: PRNGKeyArray) -> tuple[Int[Array, "updates batch"], ...]:
        """Picks this device's slots, times and symmetries for all updates, evenly over slots."""
        slots, turns = replay.shape[0], self._turns
        shape = (self.optimizer.updates, self.optimizer.batch // jax.lax.axis_size(AXIS))
        total = shape[0] * shape[1]
        each = -(-total // slots)

        # One draw serves all purposes, since each call of the generator is slow to compile.
        keys = slot_keys(key, slots)
        uniform = jax.vmap(lambda key: jax.random.uniform(key, (4, each)))(keys)
        times = jax.vmap(replay.times, out_axes=1)(uniform[:, :2])
        which = (uniform[:, 2].T * (len(turns) if turns else 1)).astype(jnp.int32)
        # Draws that are left over are dropped from a random place, so no slot is always short.
        skip = (uniform[0, 3, 0] * slots).astype(jnp.int32) if total % slots else 0
        order = ((skip + jnp.arange(total)) % (each * slots)).reshape(shape)
        return order % slots, times.ravel()[order], which.ravel()[order]

    @property
    def _turns(self) -> Turns | None:
        return Turns.of(self.game) if self.replay.symmetry else None

    def batch(self, samples: Sample, which: Int[Array, " batch"]) -> Batch:
        """Unpacks stored samples, each under the symmetry that `which` names."""
        turns = self._turns

        def unpack(sample: Sample, which: Array) -> Batch:
            board, moves = self.game.observe(sample.state), sample.moves.astype(jnp.int32)
            # A slot that is left over holds a number past the last action.
            legal = (
                self.game.legal_actions(sample.state).at[moves].get(mode="fill", fill_value=False)
            )
            if turns:
                board, moves = turns.observation(which, board), turns.moves(which, moves)
            return Batch(board, moves, legal, sample.policy, sample.wdl)

        return jax.vmap(unpack)(samples, which)

    def learn(
        self, student: Student, batch: Batch, key: PRNGKeyArray, progress: Float[Array, ""]
    ) -> tuple[Student, Metrics]:
        """Takes one step on the batch that all devices hold between them."""

        def loss(params: Any) -> tuple[Array, tuple[Weights, Metrics]]:
            weights = student.weights | {"params": params}
            prediction, statistics = self.network.train(weights, batch.observations, key)
            logits = jnp.take_along_axis(prediction.logits, batch.moves, axis=1, mode="clip")
            policy = losses.policy_loss(logits, batch.policy, batch.legal).mean()
            value = losses.value_loss(prediction, batch.wdl).mean()
            total = policy + self.optimizer.value_weight * value
            metrics = {"loss": total, "policy_loss": policy, "value_loss": value}
            entropy = losses.policy_entropy(logits, batch.legal).mean()
            return total, (statistics, metrics | {"policy_entropy": entropy})

        params = student.weights["params"]
        gradients, (statistics, metrics) = jax.grad(loss, has_aux=True)(params)
        gradients, statistics = jax.lax.pmean((gradients, statistics), AXIS)
        with jax.named_scope("optimizer"):
            optimizer = make_optimizer(self.optimizer, self.dtype)
            steps, optimizer_state = optimizer.update(gradients, student.optimizer, params)
            factor = rate_factor(self.optimizer, student.optimizer, progress)
            params = optax.tree.add_scale(params, factor, steps)
        return Student({"params": params, **statistics}, optimizer_state), metrics

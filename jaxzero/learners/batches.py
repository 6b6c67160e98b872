"""From the replay store to training batches: which positions, turned how, with what targets."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Int8, PRNGKeyArray

from jaxzero.agents import Agent
from jaxzero.games import Game, ManySizes, State
from jaxzero.games.symmetry import Turns
from jaxzero.learners.actor import Actor, Moves
from jaxzero.learners.devices import AXIS, slot_keys
from jaxzero.learners.optimizer import OptimizerSettings
from jaxzero.learners.replay import Replay, ReplaySettings, evenly

_CHOICE = 2  # To draw evenly over sizes, this many candidates are drawn for each one needed.


class Sample(NamedTuple):
    """One stored move. Targets are from its mover's side."""

    state: State
    action: Int[Array, "*batch"]
    ended: Bool[Array, "*batch"]  # The next sample of this slot belongs to another game.
    moves: Int[Array, "*batch slots"]
    policy: Float[Array, "*batch slots"]  # The weight of each of `moves`; all 0 for no target.
    wdl: Float[Array, "*batch 3"]
    owners: Int8[Array, "*batch rows columns"] | None = None  # After the move; 1 is player 0.
    returns: Float[Array, "*batch"] | None = None  # What `action` turned out to be worth.

    @classmethod
    def of(cls, moves: Moves, wdl: Float[Array, "time slots 3"]) -> Sample:
        found = moves.search
        return cls(
            moves.states, found.action, moves.ended, found.moves, moves.policy, wdl, moves.owners
        )

    @classmethod
    def blank(cls, actor: Actor, agent: Agent, state: State) -> Sample:
        """Returns one with the shapes and types in which samples are stored."""
        return cls(
            state=state,
            action=jnp.int32(0),
            ended=jnp.bool_(False),
            moves=jnp.zeros(agent.slots, np.min_scalar_type(actor.game.num_actions)),
            policy=jnp.zeros(agent.slots),
            wdl=jnp.zeros(3),
            owners=actor.owners(state) if "ownership" in agent.network.heads else None,
        )


class Policy(NamedTuple):
    """A target for a policy head. A sample whose weights are all 0 has none."""

    moves: Int[Array, "batch slots"]
    legal: Bool[Array, "batch slots"]
    weights: Float[Array, "batch slots"]


class Ownership(NamedTuple):
    owners: Int8[Array, "batch rows columns"]  # At the end of the game; 1 is the mover.
    known: Bool[Array, " batch"]  # False while the game is still being played.


class Played(NamedTuple):
    action: Int[Array, " batch"]
    returns: Float[Array, " batch"]


class Batch(NamedTuple):
    observations: Array
    policy: Policy
    wdl: Float[Array, "batch 3"]
    reply: Policy | None = None
    ownership: Ownership | None = None
    played: Played | None = None


class Draws(NamedTuple):
    slots: Int[Array, "*batch"]
    times: Int[Array, "*batch"]
    turns: Int[Array, "*batch"]  # Which of the position's symmetries to apply.
    endings: Int[Array, "*batch"] | None = None  # The time of the game's last move, or -1.


@dataclasses.dataclass(frozen=True)
class Batches:
    game: Game
    settings: ReplaySettings
    heads: tuple[str, ...]  # The network's further heads, which need targets.

    @property
    def turns(self) -> Turns | None:
        return Turns.of(self.game) if self.settings.symmetry else None

    def draw(self, replay: Replay, key: PRNGKeyArray, updates: int, batch: int) -> Draws:
        """Picks this device's share of `updates` batches, evenly over its slots."""
        devices, slots, turns = jax.lax.axis_size(AXIS), replay.shape[0], self.turns
        sized = self.game if isinstance(self.game, ManySizes) and self.settings.even_sizes else None
        needed = updates * (batch // devices)
        total = needed * (_CHOICE if sized else 1)
        each = -(-total // slots)

        # One draw serves all purposes, since each call of the generator is slow to compile.
        uniform = jax.vmap(lambda key: jax.random.uniform(key, (4, each)))(slot_keys(key, slots))
        window = self.settings.window_for(replay.filled, slots * devices)
        times = jax.vmap(replay.times, (0, None), 1)(uniform[:, :2], window)
        which = (uniform[:, 2].T * (turns.count if turns else 1)).astype(jnp.int32)
        # Draws that are left over are dropped from a random place, so no slot is always short.
        skip = (uniform[0, 3, 0] * slots).astype(jnp.int32) if total % slots else 0
        order = (skip + jnp.arange(total)) % (each * slots)
        if sized:
            states = replay.read(order % slots, times.ravel()[order]).state
            order = order[evenly(jax.vmap(sized.size_of)(states), len(sized.sizes))[:needed]]
        order = order.reshape(updates, -1)
        draws = Draws(order % slots, times.ravel()[order], which.ravel()[order])
        if "ownership" not in self.heads:
            return draws
        endings = replay.next_marked(replay.data.ended)
        return draws._replace(endings=endings[draws.slots, draws.times])

    def draw_epochs(self, replay: Replay, key: PRNGKeyArray, sizes: OptimizerSettings) -> Draws:
        """Deals all of a full store into batches, afresh for each epoch. A remainder sits out."""
        epochs, batch = sizes.epochs, sizes.batch
        updates = replay.shape[0] * replay.shape[1] * jax.lax.axis_size(AXIS) // batch
        draws = jax.vmap(lambda key: self.draw(replay, key, updates, batch))(
            jax.random.split(key, epochs)
        )
        return jax.tree.map(lambda x: x.reshape(epochs * updates, -1), draws)

    def policy_of(self, sample: Any, row: Array | int) -> Policy:
        """Returns one stored move's policy target, under that row of the symmetries."""
        moves, turns = sample.moves.astype(jnp.int32), self.turns
        # A slot that is left over holds a number past the last action.
        legal = self.game.legal_actions(sample.state).at[moves].get(mode="fill", fill_value=False)
        return Policy(turns.moves(row, moves) if turns else moves, legal, sample.policy)

    def read(self, replay: Replay, draws: Draws) -> Batch:
        """Unpacks one batch. The board and all its targets turn together."""
        game, turns = self.game, self.turns

        def unpack(draw: Draws) -> Batch:
            sample = replay.read(draw.slots, draw.times)
            row = turns.row(sample.state, draw.turns) if turns else 0

            def turned(board: Array) -> Array:
                return turns.observation(row, board) if turns else board

            policy = self.policy_of(sample, row)
            batch = Batch(turned(game.observe(sample.state)), policy, sample.wdl)
            mover = game.player(sample.state)
            if sample.returns is not None:
                action = turns.moves(row, sample.action) if turns else sample.action
                batch = batch._replace(played=Played(action, sample.returns))
            if "reply" in self.heads:
                then = (draw.times + 1) % replay.shape[1]
                later = replay.read(draw.slots, then)
                replies = (then != replay.cursor) & (game.player(later.state) != mover)
                reply = self.policy_of(later, row)
                weights = reply.weights * (replies & ~sample.ended)
                batch = batch._replace(reply=reply._replace(weights=weights))
            if draw.endings is not None:
                owners = replay.read(draw.slots, draw.endings).owners
                owners *= (1 - 2 * mover).astype(owners.dtype)
                batch = batch._replace(ownership=Ownership(turned(owners), draw.endings >= 0))
            return batch

        return jax.vmap(unpack)(draws)

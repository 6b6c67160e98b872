"""Optimizers, whose rate follows the run's progress."""

from typing import Annotated, Any, Literal

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float
from pydantic import Field

from jaxzero.networks.matmul import matmul, transposed
from jaxzero.settings import Amount, Count, Positive, Settings, Share, Whole

Decay = Annotated[Share, Field(lt=1)]


class OptimizerSettings(Settings):
    name: Literal["muon", "adam", "sgd"] = "muon"
    batch: Count = 2048  # Positions in one update, over all devices.
    updates: Count = 5  # In one iteration.
    epochs: Count = 2  # In their place, for a method with no replay: passes over the new moves.
    learning_rate: Positive = 0.003  # Adam's or SGD's. Under Muon, Adam trains heads and biases.
    muon_rate: Positive = 0.035
    momentum: Share = 0.9  # Muon's or SGD's.
    betas: tuple[Decay, Decay] = (0.9, 0.999)  # Adam's.
    clip_norm: Amount = 0.0  # A gradient longer than this is cut down to it. 0 is no limit.
    weight_decay: Amount = 0.02  # Of the hidden layers' kernels, or under SGD of all weights.
    final_rate: Share = 0.0  # Rates fall in a straight line to this share of themselves.
    # Pairs of a number of updates, and the share of the rates that applies once they are made.
    rate_steps: tuple[tuple[Whole, Amount], ...] = ()
    rate_stages: tuple[tuple[Share, Amount], ...] = ()  # The same, from a share of the budget on.
    value_weight: Amount = 3.0  # Of the value loss, against the policy loss.
    q_weight: Amount = 3.0
    reply_weight: Amount = 0.15
    ownership_weight: Amount = 1.5

    def updates_in_epochs(self, frames: int) -> int:
        return self.epochs * (frames // self.batch)


def rate_factor(
    settings: OptimizerSettings, state: optax.OptState, progress: Float[Array, ""]
) -> Float[Array, ""]:
    """Returns the share of the full rates for the update that follows `state`."""
    updates = optax.tree.get_all_with_path(state, "count")[0][1]
    share = _stepped(settings.rate_steps, updates) * _stepped(settings.rate_stages, progress)
    return share * (1 - (1 - settings.final_rate) * progress)


def _stepped(steps: tuple[tuple[float, float], ...], now: Array) -> Float[Array, ""]:
    share = jnp.float32(1)
    for start, later in sorted(steps):
        share = jnp.where(now >= start, later, share)
    return share


def make_optimizer(settings: OptimizerSettings, dtype: Any) -> optax.GradientTransformation:
    """Returns the optimizer at full rate. Multiply its updates by `rate_factor`."""
    if settings.name == "sgd":
        # Given as a schedule, the rate makes the optimizer count its updates.
        sgd = optax.sgd(optax.constant_schedule(settings.learning_rate), settings.momentum)
        return optax.chain(optax.add_decayed_weights(settings.weight_decay), sgd)
    hidden = optax.adamw(
        settings.learning_rate, *settings.betas, weight_decay=settings.weight_decay
    )
    if settings.name == "muon":
        hidden = optax.chain(
            optax.trace(settings.momentum, nesterov=True),
            optax.stateless_with_tree_map(lambda update, _: orthogonalize(update, dtype)),
            optax.add_decayed_weights(settings.weight_decay),
            optax.scale_by_learning_rate(settings.muon_rate),
        )
    other = optax.adam(settings.learning_rate, *settings.betas)
    return optax.partition({"hidden": hidden, "other": other}, _labels)


def _labels(params: Any) -> Any:
    def label(path: Any, weight: Array) -> str:
        # A narrow kernel is a head even if its name does not say so.
        wide = weight.ndim >= 2 and weight.shape[-1] >= 16
        return "hidden" if wide and "head" not in jax.tree_util.keystr(path) else "other"

    return jax.tree.map_with_path(label, params)


def orthogonalize(update: Float[Array, "... outputs"], dtype: Any) -> Float[Array, "... outputs"]:
    """Muon's step: five Newton-Schulz iterations that push every singular value towards 1.

    It is `optax.contrib.muon`'s, on our own `matmul`, which on a CPU takes half the time.
    """
    x = update.reshape(-1, update.shape[-1])
    inputs, outputs = x.shape
    x = x.T if inputs > outputs else x

    def iterate(_: Array, x: Array) -> Array:
        gram = matmul(x, transposed(x, dtype), dtype)
        return 3.4445 * x + matmul(-4.775 * gram + 2.0315 * matmul(gram, gram, dtype), x, dtype)

    x = jax.lax.fori_loop(0, 5, iterate, x / (jnp.linalg.norm(x) + 1e-8))
    x = x.T if inputs > outputs else x
    return max(1, outputs / inputs) ** 0.5 * x.reshape(update.shape)

"""Losses, for each sample of a batch."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float

from jaxzero.networks import Prediction


def policy_loss(
    logits: Float[Array, "batch actions"],
    target: Float[Array, "batch actions"],
    legal: Bool[Array, "batch actions"],
) -> Float[Array, " batch"]:
    """Cross-entropy over the legal moves. The logits of illegal ones are never trained."""
    return -jnp.sum(jnp.where(legal, target * _log_policy(logits, legal), 0), axis=-1)


def policy_entropy(
    logits: Float[Array, "batch actions"], legal: Bool[Array, "batch actions"]
) -> Float[Array, " batch"]:
    log_policy = _log_policy(logits, legal)
    return -jnp.sum(jnp.exp(log_policy) * log_policy, axis=-1)


def _log_policy(logits: Array, legal: Array) -> Array:
    return jax.nn.log_softmax(jnp.where(legal, logits, -1e9))


def value_loss(prediction: Prediction, target: Float[Array, "batch 3"]) -> Float[Array, " batch"]:
    """Cross-entropy for a win/draw/loss head, and squared error for a plain value."""
    if prediction.wdl is not None:
        return optax.softmax_cross_entropy(prediction.wdl, target)
    return jnp.square(prediction.value - (target[:, 0] - target[:, 2]))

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
    log_policy = jax.nn.log_softmax(jnp.where(legal, logits, -1e9))
    return -jnp.sum(jnp.where(legal, target * log_policy, 0), axis=-1)


def value_loss(prediction: Prediction, target: Float[Array, "batch 3"]) -> Float[Array, " batch"]:
    """Cross-entropy for a win/draw/loss head, and squared error for a plain value."""
    if prediction.wdl is not None:
        return optax.softmax_cross_entropy(prediction.wdl, target)
    return jnp.square(prediction.value - (target[:, 0] - target[:, 2]))

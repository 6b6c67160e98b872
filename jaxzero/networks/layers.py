"""Layers with float32 weights and outputs, whose products run in a chosen type."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxzero.networks.matmul import convolve, look_up, matmul


class Dense(nn.Module):
    features: int
    dtype: Any = jnp.float32
    gain: float = 1.0  # Scales the initial weights.
    choices: int = 0  # If the inputs are one-hot in groups, the size of a group.

    @nn.compact
    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch features"]:
        start = nn.initializers.normal(self.gain / x.shape[-1] ** 0.5)
        kernel = self.param("kernel", start, (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        if self.choices:
            groups = kernel.reshape(-1, self.choices, self.features)
            rows = look_up(x.reshape(-1, *groups.shape[:2]), groups, self.dtype)
        else:
            rows = matmul(x.reshape(-1, x.shape[-1]), kernel, self.dtype)
        return (rows + bias[None]).reshape(*x.shape[:-1], self.features)


class Conv(nn.Module):
    """It has no bias, since a normalization always follows."""

    features: int
    size: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Float[Array, "batch rows columns inputs"]) -> Array:
        start = nn.initializers.normal(1 / (self.size * x.shape[-1] ** 0.5))
        kernel = self.param("kernel", start, (self.size, self.size, x.shape[-1], self.features))
        return convolve(x, kernel, self.dtype)


def with_quick_gradients(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
    """A Linen interceptor that has `convolve` stand in for Flax's convolution where it can.

    Without it, a module of the user's would train at a crawl on a CPU.
    """
    layer = context.module
    if type(layer) is nn.Conv and layer.conv_general_dilated is None:
        # This is the copy that one call of `apply` has bound, and not the user's own object.
        object.__setattr__(layer, "conv_general_dilated", _convolve_if_plain)
    return call(*args, **kwargs)


def _convolve_if_plain(x: Array, kernel: Array, strides: Any, padding: Any, **rest: Any) -> Array:
    steps = {*strides, *rest["lhs_dilation"], *rest["rhs_dilation"], rest["feature_group_count"]}
    odd_square = kernel.ndim == 4 and len(kernel) == kernel.shape[1] and len(kernel) % 2
    usual = padding == "SAME" and rest["precision"] is None and x.dtype == jnp.float32
    if odd_square and usual and steps == {1}:
        return convolve(x, kernel, jnp.float32)
    return jax.lax.conv_general_dilated(x, kernel, strides, padding, **rest)


def rms_norm(x: Float[Array, "batch features"]) -> Float[Array, "batch features"]:
    """Scales each row to unit size. The next layer's weights make a learned gain needless."""
    return x * (jnp.mean(jnp.square(x), axis=-1, keepdims=True) + 1e-6) ** -0.5

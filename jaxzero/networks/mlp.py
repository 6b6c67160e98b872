"""A residual MLP: on small boards, the most strength for the arithmetic."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array

from jaxzero.networks.layers import Dense, rms_norm


class ResidualMLP(nn.Module):
    num_actions: int
    width: int
    blocks: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, observations: Array) -> dict[str, Array]:
        x = Dense(self.width, self.dtype, name="stem")(observations.reshape(len(observations), -1))
        for block in range(self.blocks):
            hidden = Dense(self.width, self.dtype, name=f"block{block}_in")(rms_norm(x))
            # Squaring lets a unit multiply its inputs, as spotting a line of stones needs.
            x += Dense(self.width, self.dtype, 0.5, name=f"block{block}_out")(nn.relu(hidden) ** 2)
        # One product serves both heads.
        heads = Dense(self.num_actions + 3, self.dtype, 0.1, name="head")(rms_norm(x))
        return {"policy": heads[:, :-3], "wdl": heads[:, -3:]}

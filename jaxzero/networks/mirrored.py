"""The residual MLP with a game's reflections built in, at a half or a quarter of the arithmetic.

Each unit has a twin that does the same on the reflected board. A layer between twins maps their
sums to sums and their differences to differences, so in those terms it is two small products in
place of one large. A second reflection halves it again. See "Flopping for FLOPs" (Bökman and
others, 2025).
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxzero.networks.layers import Dense
from jaxzero.networks.matmul import matmul
from jaxzero.networks.mlp import plane_totals

# Where each index goes under each reflection. Doing rows i and j in turn gives row i ^ j.
type Mirrors = tuple[tuple[int, ...], ...]
# A row for each reflection, or as many sums and differences. The first of those is the sum of all.
type Parts = Float[Array, "parts batch features"]


def butterfly(x: Parts) -> Parts:
    """Turns twins into sums and differences, and those back: the Walsh-Hadamard transform."""
    signs = _signs(len(x)) / len(x) ** 0.5
    first, *others = (signs[:, part, None, None] * x[part, None] for part in range(len(x)))
    return sum(others, first)


def _signs(count: int) -> np.ndarray:
    part = np.arange(count)
    return np.float32(-1) ** np.bitwise_count(part[:, None] & part[None])


def _into_sum(row: Float[Array, "batch features"], count: int) -> Parts:
    """Whatever is the same for all twins adds to their sum alone."""
    return row[None] * (np.arange(count) == 0)[:, None, None]


def _normalized(x: Parts) -> Parts:
    square = jnp.square(x).mean(axis=2, keepdims=True).mean(axis=0, keepdims=True)
    return x * (square + 1e-6) ** -0.5


def _leaders(mirrors: Mirrors) -> np.ndarray:
    """Returns [reflections, orbits]: one index of each orbit, under each reflection."""
    table = np.array(mirrors)
    return table[:, np.unique(table.min(axis=0))]


class SplitDense(nn.Module):
    features: int  # Of each part.
    dtype: Any = jnp.float32
    gain: float = 1.0

    @nn.compact
    def __call__(self, x: Parts) -> Parts:
        count, _, inputs = x.shape
        # Muon shares one step out among the parts, which the factor makes up for.
        start = nn.initializers.normal(self.gain / (count * inputs) ** 0.5)
        kernel = self.param("kernel", start, (count, inputs, self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return (matmul(x, kernel, self.dtype) + _into_sum(bias[None], count)) * count**0.5


class MirroredMLP(nn.Module):
    num_actions: int
    width: int
    blocks: int
    cell_mirrors: Mirrors
    action_mirrors: Mirrors
    dtype: Any = jnp.float32
    moves_per_cell: int = 0
    extra_heads: tuple[str, ...] = ()

    @nn.compact
    def __call__(self, boards: Float[Array, "batch rows columns planes"]) -> dict[str, Array]:
        batch, count = len(boards), len(self.cell_mirrors)
        width, cells = -(-self.width // count), _leaders(self.cell_mirrors)
        views = boards.reshape(batch, len(self.cell_mirrors[0]), -1)[:, cells]
        # Without the barrier, a CPU would move the cells anew for each term of the sums.
        views = views.reshape(batch, count, -1).swapaxes(0, 1).reshape(count * batch, -1)
        views = jax.lax.optimization_barrier(views).reshape(count, batch, -1)
        x = SplitDense(width, self.dtype, name="stem")(butterfly(views))
        if self.moves_per_cell:
            x += _into_sum(Dense(width, name="totals")(plane_totals(boards)), count)

        for block in range(self.blocks):
            twins = butterfly(
                SplitDense(width, self.dtype, name=f"block{block}_in")(_normalized(x))
            )
            hidden = butterfly(nn.relu(twins) ** 2)
            x += SplitDense(width, self.dtype, 0.5, name=f"block{block}_out")(hidden)

        x = _normalized(x)
        outputs = {"wdl": Dense(3, self.dtype, 0.1, name="value_head")(x[0])}
        for head in ("policy", *self.extra_heads):
            mirrors = self.cell_mirrors if head == "ownership" else self.action_mirrors
            outputs[head] = self._spread(x, mirrors, f"{head}_head")
        if "ownership" in outputs:
            outputs["ownership"] = outputs["ownership"].reshape(boards.shape[:3])
        return outputs

    @nn.nowrap
    def _spread(self, x: Parts, mirrors: Mirrors, name: str) -> Array:
        """Returns a number for each cell or action."""
        leaders = _leaders(mirrors)
        parts = SplitDense(leaders.shape[1], self.dtype, 0.1, name=name)(x)
        # What lies on an axis is its own twin, so its difference across that axis must be 0.
        kept = _signs(len(x)) @ (leaders == leaders[0]) != 0
        twins = butterfly(parts * kept[:, None]).swapaxes(0, 1).reshape(x.shape[1], -1)
        return twins[:, np.unique(leaders, return_index=True)[1]]

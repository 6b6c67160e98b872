"""The residual MLP with a game's reflections built in, at a half or a quarter of the arithmetic.

Each unit has a twin that does the same on the reflected board. A layer between twins maps their
sums to sums and their differences to differences, so in those terms it is two small products in
place of one large. A second reflection halves it again. See "Flopping for FLOPs" (Bökman and
others, 2025).
"""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxzero.networks.layers import Dense
from jaxzero.networks.matmul import matmul
from jaxzero.networks.mlp import plane_totals

# Where each index goes under each reflection. Doing rows i and j in turn gives row i ^ j.
type Mirrors = tuple[tuple[int, ...], ...]
# An array for each reflection, or as many sums and differences. The first of those is the sum.
type Parts = list[Float[Array, "batch features"]]


def butterfly(parts: list[Any]) -> list[Any]:
    """Turns twins into sums and differences, and those back: the Walsh-Hadamard transform."""
    if len(parts) == 1:
        return parts
    pairs = list(zip(butterfly(parts[0::2]), butterfly(parts[1::2]), strict=True))
    return [(a + sign * b) * 0.5**0.5 for a, b in pairs for sign in (1, -1)]


def _normalized(parts: Parts) -> Parts:
    square = sum(jnp.mean(jnp.square(x), axis=1, keepdims=True) for x in parts) / len(parts)
    return [x * (square + 1e-6) ** -0.5 for x in parts]


def _leaders(mirrors: Mirrors) -> np.ndarray:
    """Returns [reflections, orbits]: one index of each orbit, under each reflection."""
    table = np.array(mirrors)
    return table[:, np.unique(table.min(axis=0))]


class SplitDense(nn.Module):
    features: int  # Of each part.
    dtype: Any = jnp.float32
    gain: float = 1.0

    @nn.compact
    def __call__(self, parts: Parts) -> Parts:
        count, inputs = len(parts), parts[0].shape[1]
        # Muon shares one step out among the parts, which the factor makes up for.
        start = nn.initializers.normal(self.gain / (count * inputs) ** 0.5)
        kernel = self.param("kernel", start, (count, inputs, self.features)) * count**0.5
        bias = self.param("bias", nn.initializers.zeros, (self.features,)) * count**0.5
        total, *others = (matmul(x, k, self.dtype) for x, k in zip(parts, kernel, strict=True))
        return [total + bias[None], *others]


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
        batch, width = len(boards), self.width // len(self.cell_mirrors)
        cells = boards.reshape(batch, len(self.cell_mirrors[0]), -1)
        views = [cells[:, seen].reshape(batch, -1) for seen in _leaders(self.cell_mirrors)]
        x = SplitDense(width, self.dtype, name="stem")(butterfly(views))
        if self.moves_per_cell:
            x[0] += Dense(width, name="totals")(plane_totals(boards))

        for block in range(self.blocks):
            hidden = SplitDense(width, self.dtype, name=f"block{block}_in")(_normalized(x))
            hidden = butterfly([nn.relu(twin) ** 2 for twin in butterfly(hidden)])
            more = SplitDense(width, self.dtype, 0.5, name=f"block{block}_out")(hidden)
            x = [a + b for a, b in zip(x, more, strict=True)]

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
        kept = np.array(butterfly(list(1.0 * (leaders == leaders[0])))) != 0
        twins = butterfly([part * keep[None] for part, keep in zip(parts, kept, strict=True)])
        return jnp.hstack(twins)[:, np.unique(leaders, return_index=True)[1]]

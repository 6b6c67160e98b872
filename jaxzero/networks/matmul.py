"""Matrix products and convolutions, in the forms that each device runs fastest.

Inputs may be rounded to bfloat16. Sums and results are always float32.
"""

import functools
import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from numpy._core._multiarray_umath import __cpu_features__

_CELLS_AT_ONCE = 400


def fastest_dtype() -> Any:
    """Returns bfloat16 on accelerators and on CPUs that multiply it natively, else float32."""
    native = jax.default_backend() != "cpu" or __cpu_features__.get("AVX512BF16", False)
    return jnp.bfloat16 if native else jnp.float32


def transposed(matrix: Float[Array, "... m n"], dtype: Any) -> Float[Array, "... n m"]:
    """Transposes and rounds a matrix that is about to be multiplied.

    XLA folds a transposition into the product, and on a CPU then loses its fastest kernels, so
    there a barrier makes it copy instead.
    """

    def copied(x: Array) -> Array:
        return jax.lax.optimization_barrier(x.mT.ravel()).reshape(x.mT.shape)

    return jax.lax.platform_dependent(
        matrix.astype(dtype), cpu=copied, default=jnp.matrix_transpose
    )


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def matmul(
    a: Float[Array, "*stack m k"], b: Float[Array, "*stack k n"], dtype: Any
) -> Float[Array, "*stack m n"]:
    """Multiplies in `dtype`, and so does its gradient. Use it on float32 matrices."""
    return jnp.matmul(a.astype(dtype), b.astype(dtype), preferred_element_type=jnp.float32)


def _matmul_forward(a: Array, b: Array, dtype: Any) -> tuple[Array, tuple[Array, Array]]:
    return matmul(a, b, dtype), (a.astype(dtype), b.astype(dtype))


def _matmul_backward(dtype: Any, inputs: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    a, b = inputs
    return matmul(slope, transposed(b, dtype), dtype), matmul(transposed(a, dtype), slope, dtype)


matmul.defvjp(_matmul_forward, _matmul_backward)


def look_up(
    rows: Float[Array, "batch rows choices"],
    kernel: Float[Array, "rows choices outputs"],
    dtype: Any,
) -> Float[Array, "batch outputs"]:
    """Multiplies one-hot rows. A CPU adds up the chosen weights, ten times as fast."""

    def product(rows: Array, kernel: Array) -> Array:
        return matmul(rows.reshape(len(rows), -1), kernel.reshape(-1, kernel.shape[2]), dtype)

    def chosen_sum(rows: Array, kernel: Array) -> Array:
        def add(total: Array, row: tuple[Array, Array]) -> tuple[Array, None]:
            entries = row[0].at[row[1]]
            return total + entries.get(mode="promise_in_bounds", wrap_negative_indices=False), None

        start = jnp.zeros((len(rows), kernel.shape[2]))
        return jax.lax.scan(add, start, (kernel, rows.argmax(axis=2).T), unroll=4)[0]

    return jax.lax.platform_dependent(rows, kernel, cpu=chosen_sum, default=product)


def convolve(
    boards: Float[Array, "batch rows columns inputs"],
    kernel: Float[Array, "size size inputs outputs"],
    dtype: Any,
) -> Float[Array, "batch rows columns outputs"]:
    """A convolution with zero padding, that keeps the board's size."""
    native = functools.partial(_native, dtype=dtype)
    return jax.lax.platform_dependent(boards, kernel, cpu=_on_cpu, default=native)


def _native(boards: Array, kernel: Array, dtype: Any) -> Array:
    inputs, layout = (boards.astype(dtype), kernel.astype(dtype)), ("NHWC", "HWIO", "NHWC")
    result = jax.lax.conv_general_dilated(*inputs, (1, 1), "SAME", dimension_numbers=layout)
    return result.astype(jnp.float32)


# Inside a compiled loop on a CPU, XLA's own gradient is some thirty times slower than this one.
# Convolutions there gain nothing from bfloat16.
@jax.custom_vjp
def _on_cpu(boards: Array, kernel: Array) -> Array:
    return _native(boards, kernel, jnp.float32)


def _on_cpu_forward(boards: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    return _on_cpu(boards, kernel), (boards, kernel)


def _on_cpu_backward(inputs: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    boards, kernel = inputs
    (batch, rows, columns, _), size = boards.shape, len(kernel)

    def add_part(total: Array, part: tuple[Array, ...]) -> tuple[Array, None]:
        edge, places = (size // 2, size // 2), itertools.product(range(size), repeat=2)
        padded = jnp.pad(part[0], [(0, 0), edge, edge, (0, 0)])
        shifts = [padded[:, i : i + rows, j : j + columns] for i, j in places]
        patches = jnp.concatenate(shifts, axis=-1).reshape(-1, total.shape[1])
        # The slope is the narrower of the two, so it is the one to transpose.
        return total + transposed(part[1].reshape(len(patches), -1), jnp.float32) @ patches, None

    # A few boards at a time keep their patches in the cache, which is three times as fast.
    few = math.gcd(batch, 1 << (_CELLS_AT_ONCE // (rows * columns)).bit_length())
    parts = tuple(x.reshape(-1, few, *x.shape[1:]) for x in (boards, slope))
    total = jnp.zeros((kernel.shape[-1], kernel[..., 0].size))
    by_output = jax.lax.scan(add_part, total, parts)[0]
    backwards = jax.lax.optimization_barrier(kernel[::-1, ::-1].swapaxes(2, 3))
    return _native(slope, backwards, jnp.float32), by_output.T.reshape(kernel.shape)


_on_cpu.defvjp(_on_cpu_forward, _on_cpu_backward)

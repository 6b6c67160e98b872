"""Matrix products and convolutions, in the forms that each device runs fastest.

Inputs may be rounded to bfloat16. Sums and results are always float32.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from numpy._core._multiarray_umath import __cpu_features__


def fastest_dtype() -> Any:
    """Returns bfloat16 on accelerators and on CPUs that multiply it natively, else float32."""
    native = jax.default_backend() != "cpu" or __cpu_features__.get("AVX512BF16", False)
    return jnp.bfloat16 if native else jnp.float32


def transposed(matrix: Float[Array, "m n"], dtype: Any) -> Float[Array, "n m"]:
    """Transposes and rounds a matrix that is about to be multiplied.

    XLA folds a transposition into the product, and on a CPU then loses its fastest kernels, so
    there a barrier makes it copy instead.
    """

    def copied(x: Array) -> Array:
        return jax.lax.optimization_barrier(x.T.ravel()).reshape(x.T.shape)

    return jax.lax.platform_dependent(matrix.astype(dtype), cpu=copied, default=jnp.transpose)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def matmul(a: Float[Array, "m k"], b: Float[Array, "k n"], dtype: Any) -> Float[Array, "m n"]:
    """Multiplies in `dtype`, and so does its gradient. Use it on float32 matrices."""
    return jnp.dot(a.astype(dtype), b.astype(dtype), preferred_element_type=jnp.float32)


def _matmul_forward(a: Array, b: Array, dtype: Any) -> tuple[Array, tuple[Array, Array]]:
    return matmul(a, b, dtype), (a.astype(dtype), b.astype(dtype))


def _matmul_backward(dtype: Any, inputs: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    a, b = inputs
    return matmul(slope, transposed(b, dtype), dtype), matmul(transposed(a, dtype), slope, dtype)


matmul.defvjp(_matmul_forward, _matmul_backward)


def convolve(
    boards: Float[Array, "batch rows columns inputs"],
    kernel: Float[Array, "size size inputs outputs"],
    dtype: Any,
) -> Float[Array, "batch rows columns outputs"]:
    """A convolution with zero padding, that keeps the board's size."""
    (batch, rows, columns, _), size = boards.shape, len(kernel)

    def native(boards: Array, kernel: Array, dtype: Any = dtype) -> Array:
        inputs = boards.astype(dtype), kernel.astype(dtype)
        layout = ("NHWC", "HWIO", "NHWC")
        result = jax.lax.conv_general_dilated(*inputs, (1, 1), "SAME", dimension_numbers=layout)
        return result.astype(jnp.float32)

    # Inside a compiled loop on a CPU, the native gradient is some thirty times slower than this.
    def as_matmul(boards: Array, kernel: Array) -> Array:
        edge = (size // 2, size // 2)
        padded = jnp.pad(boards, [(0, 0), edge, edge, (0, 0)])
        shifts = [
            padded[:, i : i + rows, j : j + columns] for i in range(size) for j in range(size)
        ]
        patches = jnp.concatenate(shifts, axis=-1).reshape(batch * rows * columns, -1)
        result = matmul(patches, kernel.reshape(-1, kernel.shape[-1]), dtype)
        return result.reshape(batch, rows, columns, -1)

    # With no gradient to take, the native form is the faster one on a CPU too.
    on_cpu = jax.custom_vjp(lambda boards, kernel: native(boards, kernel, jnp.float32))
    on_cpu.defvjp(functools.partial(jax.vjp, as_matmul), lambda pull_back, slope: pull_back(slope))
    return jax.lax.platform_dependent(boards, kernel, cpu=on_cpu, default=native)

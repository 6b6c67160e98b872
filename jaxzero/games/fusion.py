"""A way to keep XLA from fusing, where on a CPU that costs far more than it saves."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def unfused(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls `function`, and on a CPU has its arguments and results stored as they are shaped.

    Fused with a reshape, a loop works out every index by division and loses its vector
    instructions. XLA drops barriers before it fuses, but it cannot fuse across a branch.
    """

    def in_a_branch(*arguments: Any) -> Any:
        shapes = jax.eval_shape(function, *arguments)
        never = functools.partial(jax.tree.map, jnp.zeros_like, shapes)
        always = jax.lax.optimization_barrier(True)
        return jax.lax.cond(always, function, lambda *_: never(), *arguments)

    return jax.lax.platform_dependent(*arguments, cpu=in_a_branch, default=function)

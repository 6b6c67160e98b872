"""Simulations a second with a trivial network: jaxzero's drop-in policies against mctx's."""

import functools
from collections.abc import Callable
from typing import Any

import cyclopts
import jax
import jax.numpy as jnp
import mctx
from race import Side, race

from jaxzero.search import gumbel_policy, puct_policy

POLICIES = {
    "gumbel": (gumbel_policy, mctx.gumbel_muzero_policy),
    "puct": (puct_policy, mctx.muzero_policy),
}
STATES = 4093


def search(policy: Callable[..., Any], simulations: int, table: jax.Array, batch: int) -> Any:
    """A state is a number. The network is a table of random logits and values, read by state."""

    def network(states: jax.Array) -> dict[str, jax.Array]:
        return {"prior_logits": table[states, 1:], "value": jnp.tanh(table[states, 0] / 2)}

    def recurrent(_: None, key: jax.Array, actions: jax.Array, states: jax.Array) -> Any:
        states = (states * 31 + actions + 1) % STATES
        zeros = jnp.zeros(len(states))
        return mctx.RecurrentFnOutput(reward=zeros, discount=zeros - 1, **network(states)), states

    states = jnp.arange(batch) % STATES
    root = mctx.RootFnOutput(embedding=states, **network(states))
    output = policy(None, jax.random.key(0), root, recurrent, simulations)
    return output.action, output.action_weights


def main(
    *,
    simulations: tuple[int, ...] = (32, 200, 800),
    actions: int = 7,
    batch: int = 1024,
    rounds: int = 5,
) -> None:
    """Both sides get the same root, recurrent function and key, and build the same trees."""
    table = jax.random.normal(jax.random.key(1), (STATES, 1 + actions))
    for count in simulations:
        for name, policies in POLICIES.items():
            ours, theirs = (functools.partial(search, p, count, batch=batch) for p in policies)
            title = f"{name}, {count} x {batch}, {actions} actions"
            race(
                title, Side(ours, table, count * batch), Side(theirs, table, count * batch), rounds
            )


if __name__ == "__main__":
    cyclopts.run(main)

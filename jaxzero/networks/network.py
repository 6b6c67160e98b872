"""One way to call any policy-value module, built in or the user's own."""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray
from pydantic import Field

from jaxzero.errors import UsageError
from jaxzero.networks.columns import ColumnNet
from jaxzero.networks.layers import with_quick_gradients
from jaxzero.networks.mirrored import MirroredMLP
from jaxzero.networks.mlp import ResidualMLP
from jaxzero.networks.nested import NestedNet
from jaxzero.networks.resnet import ResNet
from jaxzero.settings import Count, Name, Settings

NETWORKS: dict[str, type[nn.Module]] = {
    "mlp": ResidualMLP,
    "mirrored": MirroredMLP,
    "resnet": ResNet,
    "nested": NestedNet,
    "columns": ColumnNet,
}

# Linen's variables: "params", and whatever else the module keeps, such as "batch_stats".
type Weights = dict[str, Any]


class NetworkSettings(Settings):
    name: Name = "mlp"  # A key of NETWORKS, or FILE.py:Class.
    width: Annotated[Count, Field(le=16_384)] = 256
    blocks: Annotated[Count, Field(le=256)] = 2
    precision: Literal["auto", "float32", "bfloat16"] = "auto"  # Of the products in training.
    reply: bool = False  # A head that learns the opponent's next move.
    ownership: bool = False  # A head that learns who holds each cell when the game ends.
    separate: bool = False  # PPO: the policy and the value each get a network of their own.
    normalize: bool = False  # PPO: standardize observations by their running mean and variance.
    options: dict[str, Any] = Field(default_factory=dict)  # Further arguments for the module.

    @property
    def heads(self) -> tuple[str, ...]:
        """Names the heads that only training uses."""
        return tuple(head for head in ("reply", "ownership") if getattr(self, head))


class Prediction(NamedTuple):
    """From the mover's side."""

    logits: Float[Array, "batch actions"]
    value: Float[Array, " batch"]
    wdl: Float[Array, "batch 3"] | None  # Logits of a win, a draw and a loss, if it has that head.
    reply: Float[Array, "batch actions"] | None = None
    ownership: Float[Array, "batch rows columns"] | None = None  # Logits of the mover's holding.
    q: Float[Array, "batch actions"] | None = None  # What each move is worth beyond `value`.

    @property
    def draw(self) -> Float[Array, " batch"]:
        return jnp.zeros_like(self.value) if self.wdl is None else jax.nn.softmax(self.wdl)[:, 1]


@dataclasses.dataclass(frozen=True)
class Network:
    """Wraps a module that maps float32 observations to `(logits, value)` or to named heads.

    The heads are "policy" and either "wdl" or "value", and those in `heads`. If the module's
    `__call__` has a `train` argument, it is set.
    """

    module: nn.Module
    num_actions: int
    heads: tuple[str, ...] = ()

    def __hash__(self) -> int:
        return hash(type(self.module))  # A module with a list among its fields has no hash.

    def init(self, key: PRNGKeyArray, observations: Array) -> Weights:
        return dict(self.module.init(key, observations.astype(jnp.float32), **self._mode(False)))

    @jax.named_scope("network")
    def predict(self, weights: Weights, observations: Array) -> Prediction:
        output = self.module.apply(weights, observations.astype(jnp.float32), **self._mode(False))
        return self._read(output, observations.shape)

    @jax.named_scope("network")
    def train(
        self, weights: Weights, observations: Array, key: PRNGKeyArray
    ) -> tuple[Prediction, Weights]:
        """Also returns the collections other than "params", as the batch leaves them."""
        with nn.intercept_methods(with_quick_gradients):
            output, changed = self.module.apply(
                weights,
                observations.astype(jnp.float32),
                mutable=[name for name in weights if name != "params"],
                rngs={"dropout": key},
                **self._mode(True),
            )
        return self._read(output, observations.shape), dict(changed)

    def _mode(self, train: bool) -> dict[str, Any]:
        takes_it = "train" in inspect.signature(type(self.module).__call__).parameters
        return {"train": train} if takes_it else {}

    def _read(self, output: Any, shape: tuple[int, ...]) -> Prediction:
        name, batch = type(self.module).__name__, shape[0]
        if isinstance(output, tuple) and len(output) == 2:
            output = {"policy": output[0], "value": output[1]}
        if not (
            isinstance(output, Mapping) and "policy" in output and {"wdl", "value"} & {*output}
        ):
            raise UsageError(
                f"{name} must return (policy_logits, value), or a dict with 'policy' and either "
                "'wdl' or 'value'."
            )

        def head(key: str, *shapes: tuple[int, ...]) -> Array:
            if key not in output:
                reason = "method = searchfree" if key == "q" else f"network.{key} = true"
                raise UsageError(f"With {reason}, {name} must also return {key!r}.")
            if output[key].shape not in shapes:
                raise UsageError(
                    f"For a batch of {batch}, the {key} head of {name} must have the shape "
                    f"{shapes[0]}, not {output[key].shape}."
                )
            return output[key].astype(jnp.float32).reshape(shapes[0])

        # These two also take a small board with no padding, which has fewer moves.
        any_size = isinstance(self.module, NestedNet | ColumnNet)
        moves = output["policy"].shape if any_size else (batch, self.num_actions)
        logits = head("policy", moves)
        further = {key: head(key, shape[:3] if key == "ownership" else moves) for key in self.heads}
        if "wdl" not in output:
            return Prediction(logits, head("value", (batch,), (batch, 1)), None, **further)
        wdl = head("wdl", (batch, 3))
        chances = jax.nn.softmax(wdl)
        return Prediction(logits, chances[:, 0] - chances[:, 2], wdl, **further)

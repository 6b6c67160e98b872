"""One way to call any policy-value module, built in or the user's own."""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray
from pydantic import Field

from jaxzero.errors import UsageError
from jaxzero.networks.mlp import ResidualMLP
from jaxzero.networks.resnet import ResNet
from jaxzero.settings import Count, Name, Settings

NETWORKS: dict[str, type[nn.Module]] = {"mlp": ResidualMLP, "resnet": ResNet}

# Linen's variables: "params", and whatever else the module keeps, such as "batch_stats".
Weights: TypeAlias = dict[str, Any]


class NetworkSettings(Settings):
    name: Name = "mlp"  # A key of NETWORKS, or FILE.py:Class.
    width: Annotated[Count, Field(le=16_384)] = 256
    blocks: Annotated[Count, Field(le=256)] = 2
    precision: Literal["auto", "float32", "bfloat16"] = "auto"  # Of the products in training.
    options: dict[str, Any] = Field(default_factory=dict)  # Arguments for a user's own module.


class Prediction(NamedTuple):
    """From the mover's side."""

    logits: Float[Array, "batch actions"]
    value: Float[Array, " batch"]
    wdl: Float[Array, "batch 3"] | None  # Logits of a win, a draw and a loss, if it has that head.

    @property
    def draw(self) -> Float[Array, " batch"]:
        return jnp.zeros_like(self.value) if self.wdl is None else jax.nn.softmax(self.wdl)[:, 1]


@dataclasses.dataclass(frozen=True)
class Network:
    """Wraps a module that maps float32 observations to `(logits, value)` or to named heads.

    The heads are "policy" and either "wdl" or "value". If the module's `__call__` has a `train`
    argument, it is set.
    """

    module: nn.Module
    num_actions: int

    def __hash__(self) -> int:
        return hash(type(self.module))  # A module with a list among its fields has no hash.

    def init(self, key: PRNGKeyArray, observations: Array) -> Weights:
        return dict(self.module.init(key, observations.astype(jnp.float32), **self._mode(False)))

    @jax.named_scope("network")
    def predict(self, weights: Weights, observations: Array) -> Prediction:
        output = self.module.apply(weights, observations.astype(jnp.float32), **self._mode(False))
        return self._read(output, len(observations))

    @jax.named_scope("network")
    def train(
        self, weights: Weights, observations: Array, key: PRNGKeyArray
    ) -> tuple[Prediction, Weights]:
        """Also returns the collections other than "params", as the batch leaves them."""
        output, changed = self.module.apply(
            weights,
            observations.astype(jnp.float32),
            mutable=[name for name in weights if name != "params"],
            rngs={"dropout": key},
            **self._mode(True),
        )
        return self._read(output, len(observations)), dict(changed)

    def _mode(self, train: bool) -> dict[str, Any]:
        takes_it = "train" in inspect.signature(type(self.module).__call__).parameters
        return {"train": train} if takes_it else {}

    def _read(self, output: Any, batch: int) -> Prediction:
        name = type(self.module).__name__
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
            if output[key].shape not in shapes:
                raise UsageError(
                    f"For a batch of {batch}, the {key} head of {name} must have the shape "
                    f"{shapes[0]}, not {output[key].shape}."
                )
            return output[key].astype(jnp.float32).reshape(shapes[0])

        logits = head("policy", (batch, self.num_actions))
        if "wdl" not in output:
            return Prediction(logits, head("value", (batch,), (batch, 1)), None)
        wdl = head("wdl", (batch, 3))
        chances = jax.nn.softmax(wdl)
        return Prediction(logits, chances[:, 0] - chances[:, 2], wdl)

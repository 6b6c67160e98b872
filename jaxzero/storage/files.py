"""What both kinds of folder share: whole-or-nothing writes, weights files and format versions."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from flax import traverse_util

from jaxzero.errors import UsageError
from jaxzero.networks import Weights

type Tensors = dict[str, np.ndarray]


def write_whole(path: Path, content: bytes) -> None:
    """Readers, and a run that is killed, see the old file or the new one and never a part."""
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_format(folder: Path, found: Any, known: int) -> None:
    if found != known:
        raise UsageError(
            f"{folder} has format {found!r}, and this jaxzero reads format {known}. "
            "Upgrade jaxzero to open it."
        )


def flatten(weights: Weights) -> dict[str, Any]:
    return traverse_util.flatten_dict(weights, sep="/")


def save_tensors(path: Path, tensors: Mapping[str, Any]) -> None:
    # safetensors writes an array's memory as it lies, so a transposed view must be copied.
    plain = {name: np.array(tensor, order="C") for name, tensor in tensors.items()}
    write_whole(path, safetensors.numpy.save(plain))


def load_weights(path: Path, like: Weights, rename: Callable[[Tensors], Tensors] = dict) -> Weights:
    """Reads weights that must have the names and shapes of `like`, after `rename`."""
    try:
        tensors = rename(safetensors.numpy.load_file(path))
    except (OSError, safetensors.SafetensorError) as error:
        raise UsageError(f"The weights in {path} cannot be read: {error}") from None
    check_shapes(path, tensors, flatten(like))
    return traverse_util.unflatten_dict(tensors, sep="/")


def check_shapes(source: object, found: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    for name in sorted({*found, *wanted}):
        has, needs = (side[name].shape if name in side else "absent" for side in (found, wanted))
        if has != needs:
            raise UsageError(
                f"The weights of {source} do not fit this network: {name} is {has} there and "
                f"{needs} here. Use the same game and network settings."
            )

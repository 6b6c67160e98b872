"""An export folder: a network that PyTorch loads, with no JAX and no jaxzero."""

import dataclasses
import json
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from jaxzero.errors import UsageError, writing_to
from jaxzero.networks import NETWORKS, Weights
from jaxzero.storage import files
from jaxzero.storage.files import Tensors
from jaxzero.storage.onnx import check_installed, write_onnx

FORMAT = 1
NO_MODEL = (
    "There is no model.py, because the network is your own Linen module, which jaxzero cannot "
    "translate. model.safetensors holds its weights under their Flax names, in Flax's layout."
)
_TORCH_NAMES = {
    ("params", "kernel"): "weight",
    ("params", "scale"): "weight",
    ("params", "bias"): "bias",
    ("batch_stats", "mean"): "running_mean",
    ("batch_stats", "var"): "running_var",
    ("scales", "mean"): "mean",
    ("scales", "var"): "var",
}
# By rank. PyTorch puts outputs before inputs.
_TORCH_AXES = {1: (0,), 2: (1, 0), 3: (0, 2, 1), 4: (3, 2, 0, 1)}


@dataclasses.dataclass(frozen=True)
class ExportFolder:
    path: Path

    def exists(self) -> bool:
        return all((self.path / name).is_file() for name in ("config.json", "model.safetensors"))

    def write(
        self, config: dict[str, Any], weights: Weights, samples: Tensors, onnx: bool = False
    ) -> str | None:
        """Writes the folder whole or not at all. Returns a note if it has no model.py."""
        if self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
            raise UsageError(f"{self.path} already holds something. Choose another --out.")
        tensors, note = files.flatten(weights), None
        if config["network"]["name"] in NETWORKS:
            tensors = {
                _torch_name(k): np.transpose(v, _TORCH_AXES[v.ndim]) for k, v in tensors.items()
            }
        else:
            note = NO_MODEL
        if onnx and note:
            raise UsageError("Your own Linen module cannot be written as ONNX. Leave out --onnx.")
        if onnx:
            check_installed()
        config = {"format": FORMAT} | config | ({"note": note} if note else {})
        with writing_to(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.path.parent) as scratch:
                draft = Path(scratch) / "export"
                draft.mkdir()
                files.save_tensors(draft / "model.safetensors", tensors)
                files.save_tensors(draft / "samples.safetensors", samples)
                (draft / "config.json").write_text(_as_json(config))
                if not note:
                    source = Path(__file__).with_name("torch_model.py")
                    (draft / "model.py").write_bytes(source.read_bytes())
                if onnx:
                    write_onnx(draft)
                self.path.mkdir(exist_ok=True)
                for file in sorted(draft.iterdir()):
                    file.rename(self.path / file.name)
        return note

    def read_config(self) -> dict[str, Any]:
        try:
            config = dict(json.loads((self.path / "config.json").read_bytes()))
        except (ValueError, TypeError) as error:
            raise UsageError(f"{self.path / 'config.json'} is damaged: {error}") from None
        if "format" not in config:
            raise UsageError(f"{self.path} holds a model, but not one that jaxzero exported.")
        files.check_format(self.path, config.pop("format"), FORMAT)
        return config

    def load_weights(self, like: Weights, network_name: str) -> Weights:
        def from_torch(tensors: Tensors) -> Tensors:
            names = {_torch_name(name): name for name in files.flatten(like)}
            return {
                names.get(name, name): tensor.transpose(
                    np.argsort(_TORCH_AXES[tensor.ndim]).tolist()
                )
                for name, tensor in tensors.items()
                if tensor.ndim in _TORCH_AXES  # PyTorch adds scalar counters when it saves.
            }

        rename = from_torch if network_name in NETWORKS else dict
        return files.load_weights(self.path / "model.safetensors", like, rename)


def _as_json(config: dict[str, Any]) -> str:
    """Keeps each list on one line: chess has thousands of moves. No JSON string spans lines."""
    text = json.dumps(config, indent=2)
    return (
        re.sub(
            r"(?s)\[\n.*?\n *\]", lambda x: re.sub(r"\n *", "", x[0].replace(",\n", ", \n")), text
        )
        + "\n"
    )


def _torch_name(flax_name: str) -> str:
    collection, *network, layer, kind = flax_name.split("/")  # There may be several networks.
    return ".".join([*network, "layers", layer, _TORCH_NAMES[collection, kind]])

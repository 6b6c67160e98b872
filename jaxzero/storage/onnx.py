"""Writes an export's PyTorch module as ONNX. Both libraries are extras."""

import importlib.util
import logging
import warnings
from pathlib import Path

from jaxzero.errors import UsageError


def check_installed() -> None:
    if missing := [name for name in ("torch", "onnxscript") if not importlib.util.find_spec(name)]:
        raise UsageError(
            f"--onnx needs {' and '.join(missing)}. In jaxzero's folder, run: pip install '.[onnx]'"
        )


def write_onnx(folder: Path) -> None:
    """The graph maps a batch of float32 `observations` to `policy_logits` and `value`."""
    import torch

    from jaxzero.storage import torch_model

    examples = torch_model.load_file(folder / "samples.safetensors")["observations"].float()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It would miss torchvision aloud.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        torch.onnx.export(
            torch_model.load(folder),
            (examples,),
            folder / "model.onnx",
            input_names=["observations"],
            output_names=["policy_logits", "value"],
            dynamic_shapes=({0: "batch"},),
            external_data=False,
            verbose=False,
        )

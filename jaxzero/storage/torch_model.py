"""A network trained by jaxzero, in PyTorch. It needs only torch and safetensors.

    from model import load
    network = load("path/to/this/folder")
    policy_logits, value = network(observations)

Observations are a batch in the shape that config.json gives, from the side of the player to move.
The value is from that side too, between -1 and 1. The logits of illegal moves mean nothing: mask
them. samples.safetensors holds a few observations with the outputs that JAX gave for them.
"""

import json
import math
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

CELL_FEATURES = 16


def expected_result(wdl_logits: Tensor) -> Tensor:
    win, _, loss = wdl_logits.softmax(dim=-1).unbind(dim=-1)
    return win - loss


class ResidualMLP(nn.Module):
    def __init__(
        self, shape: list[int], actions: int, per_cell: int, width: int, blocks: int
    ) -> None:
        super().__init__()
        self.blocks = blocks
        self.layers = nn.ModuleDict({"stem": nn.Linear(math.prod(shape), width)})
        if per_cell:
            self.layers["totals"] = nn.Linear(shape[2], width)
        for block in range(blocks):
            self.layers[f"block{block}_in"] = nn.Linear(width, width)
            self.layers[f"block{block}_out"] = nn.Linear(width, width)
        if per_cell > CELL_FEATURES:
            self.layers["cells"] = nn.Linear(width, shape[0] * shape[1] * CELL_FEATURES)
            self.layers["cell_head"] = nn.Linear(CELL_FEATURES, per_cell)
            actions -= shape[0] * shape[1] * per_cell
        self.layers["head"] = nn.Linear(width, actions + 3)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        def norm(x: Tensor) -> Tensor:
            return functional.rms_norm(x, [x.shape[-1]], eps=1e-6)

        x = self.layers["stem"](observations.flatten(1).float())
        if "totals" in self.layers:
            totals = observations.float().sum(dim=(1, 2))
            x = x + self.layers["totals"](totals / math.prod(observations.shape[1:3]) ** 0.25)
        for block in range(self.blocks):
            hidden = self.layers[f"block{block}_in"](norm(x)).relu().square()
            x = x + self.layers[f"block{block}_out"](hidden)
        heads = self.layers["head"](norm(x))
        logits = heads[:, :-3]
        if "cells" in self.layers:
            features = self.layers["cells"](norm(x)).unflatten(1, (-1, CELL_FEATURES))
            logits = torch.cat([self.layers["cell_head"](features).flatten(1), logits], dim=1)
        return logits, expected_result(heads[:, -3:])


class ResNet(nn.Module):
    def __init__(
        self, shape: list[int], actions: int, per_cell: int, width: int, blocks: int
    ) -> None:
        super().__init__()
        rows, columns, planes = shape
        self.blocks = blocks
        layers: dict[str, nn.Module] = {"stem": nn.Conv2d(planes, width, 3, padding=1, bias=False)}
        for name in (f"block{block}_{half}" for block in range(blocks) for half in ("in", "out")):
            layers[f"{name}_norm"] = nn.BatchNorm2d(width)
            layers[name] = nn.Conv2d(width, width, 3, padding=1, bias=False)
        layers["trunk_norm"] = nn.BatchNorm2d(width)
        for head, narrow in [("value", 1)] if per_cell else [("value", 1), ("policy", 2)]:
            layers[f"{head}_conv"] = nn.Conv2d(width, narrow, 1, bias=False)
            layers[f"{head}_norm"] = nn.BatchNorm2d(narrow)
        if per_cell:
            layers["cell_head"] = nn.Linear(width, per_cell)
        if rest := actions - rows * columns * per_cell:
            layers["policy_head"] = nn.Linear(width if per_cell else 2 * rows * columns, rest)
        layers["value_hidden"] = nn.Linear(rows * columns, width)
        layers["value_head"] = nn.Linear(width, 3)
        self.layers = nn.ModuleDict(layers)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        layers = self.layers

        def squeeze(x: Tensor, head: str) -> Tensor:
            x = layers[f"{head}_norm"](layers[f"{head}_conv"](x)).relu()
            return x.permute(0, 2, 3, 1).flatten(1)  # The weights expect planes last.

        x = layers["stem"](observations.float().permute(0, 3, 1, 2))
        for block in range(self.blocks):
            branch = x
            for name in (f"block{block}_in", f"block{block}_out"):
                branch = layers[name](layers[f"{name}_norm"](branch).relu())
            x = x + branch
        x = layers["trunk_norm"](x).relu()
        wdl = layers["value_head"](layers["value_hidden"](squeeze(x, "value")).relu())
        if "cell_head" not in layers:
            return layers["policy_head"](squeeze(x, "policy")), expected_result(wdl)
        logits = layers["cell_head"](x.permute(0, 2, 3, 1)).flatten(1)
        if "policy_head" in layers:
            logits = torch.cat([logits, layers["policy_head"](x.mean(dim=(2, 3)))], dim=1)
        return logits, expected_result(wdl)


def load(folder: str | Path = Path(__file__).parent) -> nn.Module:
    """Returns the folder's network, in eval mode."""
    config = json.loads((Path(folder) / "config.json").read_text())
    network = config["network"]
    kind = {"mlp": ResidualMLP, "resnet": ResNet}[network["name"]]
    shape, actions = config["observation_shape"], config["num_actions"]
    module = kind(shape, actions, config["moves_per_cell"], network["width"], network["blocks"])
    module.load_state_dict(load_file(Path(folder) / "model.safetensors"))
    return module.eval()


if __name__ == "__main__":
    samples = load_file(Path(__file__).with_name("samples.safetensors"))
    with torch.no_grad():
        outputs = load()(samples["observations"])
    for name, output in zip(("policy_logits", "value"), outputs, strict=True):
        print(f"{name}: differs from JAX by at most {(output - samples[name]).abs().max():.1e}")

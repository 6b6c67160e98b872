"""A network trained by jaxzero, in PyTorch. It needs only torch and safetensors.

    from model import load
    network = load("path/to/this/folder")
    policy_logits, value = network(observations)

Observations are a batch in the shape that config.json gives, from the side of the player to move.
The value is from that side too: between -1 and 1, or a task's discounted return. The logits of
illegal moves mean nothing: mask them. samples.safetensors holds a few observations with the outputs
that JAX gave for them.

A MuZero model also plans:

    latent, policy_logits, value = network.initial(observations)
    imagined = network.recurrent(latent, actions)
"""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, cast

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

CELL_FEATURES = 16
MOVE_PLANES = 2
TRAINING_HEADS = ("layers.reply_", "layers.ownership_", "layers.q_")  # Play has no use for these.


def expected_result(wdl_logits: Tensor) -> Tensor:
    win, _, loss = wdl_logits.softmax(dim=-1).unbind(dim=-1)
    return win - loss


def mean_atom(logits: Tensor) -> Tensor:
    """Returns the mean of a distribution over evenly spaced numbers from -1 to 1."""
    return logits.softmax(dim=-1) @ torch.linspace(-1, 1, logits.shape[-1], device=logits.device)


def norm(x: Tensor) -> Tensor:
    return functional.rms_norm(x, [x.shape[-1]], eps=1e-6)


def plane_totals(boards: Tensor) -> Tensor:
    return boards.sum(dim=(1, 2)) / math.prod(boards.shape[1:3]) ** 0.25


def board_mask(observations: Tensor, plane: int | None) -> Tensor:
    """Returns [batch, rows, columns]: 1 on the board, and 0 in its padding."""
    if plane is None:
        return torch.ones(observations.shape[:3], device=observations.device)
    marks = observations[..., plane] != 0
    return (marks.any(dim=1, keepdim=True) & marks.any(dim=2, keepdim=True)).float()


def sizes(config: dict[str, Any]) -> tuple[list[int], int, int, int, int]:
    """Returns the observation's shape, the actions, those of a cell, the width and the blocks."""
    game = config["observation_shape"], config["num_actions"], config["moves_per_cell"]
    return *game, config["network"]["width"], config["network"]["blocks"]


class PolicyValue(nn.Module):
    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        logits, wdl = self.heads(observations)
        return logits, expected_result(wdl)

    heads: Callable[[Tensor], tuple[Tensor, Tensor]]  # The policy's logits, and the result's.


class Body(PolicyValue):
    """A stem, a tower of blocks, and heads. Each of MuZero's networks has only some of them."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.shape, self.actions, self.per_cell, self.width, self.blocks = sizes(config)
        self.layers = nn.ModuleDict()

    def whole(self) -> "Body":
        self.add_stem(None)
        self.add_tower(self.blocks)
        self.add_heads(3, "")
        return self

    def heads(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        wdl, logits = self.read_out(self.tower(self.enter(observations.float())), "")
        return logits, wdl

    add_stem: Callable[[int | None], None]  # Takes the number of inputs, if they are no board.
    add_tower: Callable[[int], None]
    add_heads: Callable[..., None]  # Takes the value's outputs, and a prefix for each move head.
    enter: Callable[[Tensor], Tensor]
    tower: Callable[[Tensor], Tensor]
    read_out: Callable[..., list[Tensor]]  # Returns the value's outputs, then those heads'.


class ResidualMLP(Body):
    def add_stem(self, inputs: int | None) -> None:
        self.layers["stem"] = nn.Linear(inputs or math.prod(self.shape), self.width)
        if self.per_cell and not inputs:
            self.layers["totals"] = nn.Linear(self.shape[2], self.width)

    def add_tower(self, blocks: int) -> None:
        self.blocks = blocks
        for name in (f"block{block}_{half}" for block in range(blocks) for half in ("in", "out")):
            self.layers[name] = nn.Linear(self.width, self.width)

    def add_heads(self, values: int, *prefixes: str) -> None:
        self.values = values
        for prefix in prefixes:
            outputs = self.actions + (0 if prefix else values)
            if self.per_cell > CELL_FEATURES:
                cells = self.shape[0] * self.shape[1]
                self.layers[f"{prefix}cells"] = nn.Linear(self.width, cells * CELL_FEATURES)
                self.layers[f"{prefix}cell_head"] = nn.Linear(CELL_FEATURES, self.per_cell)
                outputs -= cells * self.per_cell
            self.layers[f"{prefix}head"] = nn.Linear(self.width, outputs)

    def enter(self, observations: Tensor) -> Tensor:
        x = self.layers["stem"](observations.flatten(1))
        if "totals" not in self.layers:
            return x
        return x + self.layers["totals"](plane_totals(observations))

    def tower(self, x: Tensor) -> Tensor:
        for block in range(self.blocks):
            hidden = self.layers[f"block{block}_in"](norm(x)).relu().square()
            x = x + self.layers[f"block{block}_out"](hidden)
        return x

    def read_out(self, x: Tensor, *prefixes: str) -> list[Tensor]:
        def head(prefix: str) -> Tensor:
            rest = self.layers[f"{prefix}head"](norm(x))
            if f"{prefix}cells" not in self.layers:
                return rest
            features = self.layers[f"{prefix}cells"](norm(x)).unflatten(1, (-1, CELL_FEATURES))
            return torch.cat([self.layers[f"{prefix}cell_head"](features).flatten(1), rest], dim=1)

        first, *others = map(head, prefixes)
        return [first[:, -self.values :], first[:, : -self.values], *others]


class SplitLinear(nn.Module):
    """A product for each part of [parts, batch, inputs]. Only the first part has a bias."""

    def __init__(self, parts: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(parts, outputs, inputs))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        x = x @ self.weight.mT
        return torch.cat([x[:1] + self.bias, x[1:]]) * len(self.weight) ** 0.5


class MirroredMLP(PolicyValue):
    """Each unit has a twin for each reflection. Layers work on their sums and differences."""

    butterfly: Tensor  # Turns twins into those, and those back.
    cells: Tensor  # [reflections, orbits]: one cell of each orbit, under each reflection.
    kept: Tensor  # 0 for the differences between a move and itself.
    order: Tensor  # Where each action is among the head's outputs.

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        (_, _, planes), actions, per_cell, width, self.blocks = sizes(config)
        tables = (torch.tensor(config[f"{kind}_mirrors"]) for kind in ("cell", "action"))
        cells, moves = (table[:, table.amin(dim=0).unique()] for table in tables)
        parts, width = len(cells), math.ceil(width / len(cells))
        signs = torch.tensor(
            [[(-1.0) ** (i & j).bit_count() for i in range(parts)] for j in range(parts)]
        )
        order = torch.tensor([moves.flatten().tolist().index(move) for move in range(actions)])
        kept = (signs @ (moves == moves[0]).float() != 0).float()
        fixed = {"butterfly": signs / parts**0.5, "cells": cells, "kept": kept, "order": order}
        for name, tensor in fixed.items():
            self.register_buffer(name, tensor, persistent=False)

        self.layers = nn.ModuleDict({"stem": SplitLinear(parts, cells.shape[1] * planes, width)})
        if per_cell:
            self.layers["totals"] = nn.Linear(planes, width)
        for block in range(self.blocks):
            for half in ("in", "out"):
                self.layers[f"block{block}_{half}"] = SplitLinear(parts, width, width)
        self.layers["value_head"] = nn.Linear(width, 3)
        self.layers["policy_head"] = SplitLinear(parts, width, moves.shape[1])

    def heads(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        layers, boards = self.layers, observations.float()

        def mixed(x: Tensor) -> Tensor:
            return torch.einsum("pq,qbf->pbf", self.butterfly, x)

        def normalized(x: Tensor) -> Tensor:
            return x * (x.square().mean(dim=(0, 2), keepdim=True) + 1e-6).rsqrt()

        x = layers["stem"](mixed(boards.flatten(1, 2)[:, self.cells].flatten(2).transpose(0, 1)))
        if "totals" in layers:
            x = torch.cat([x[:1] + layers["totals"](plane_totals(boards)), x[1:]])
        for block in range(self.blocks):
            twins = mixed(layers[f"block{block}_in"](normalized(x)))
            x = x + layers[f"block{block}_out"](mixed(twins.relu().square()))
        x = normalized(x)
        twins = mixed(layers["policy_head"](x) * self.kept[:, None])
        return twins.transpose(0, 1).flatten(1)[:, self.order], layers["value_head"](x[0])


class ResNet(Body):
    """Between its stages, planes come last, as in an observation."""

    def add_stem(self, inputs: int | None) -> None:
        planes = inputs or self.shape[2]
        self.layers["stem"] = nn.Conv2d(planes, self.width, 3, padding=1, bias=False)

    def add_tower(self, blocks: int) -> None:
        self.blocks = blocks
        for name in (f"block{block}_{half}" for block in range(blocks) for half in ("in", "out")):
            self.layers[f"{name}_norm"] = nn.BatchNorm2d(self.width)
            self.layers[name] = nn.Conv2d(self.width, self.width, 3, padding=1, bias=False)

    def add_heads(self, values: int, *prefixes: str) -> None:
        layers, width, cells = self.layers, self.width, self.shape[0] * self.shape[1]
        layers["trunk_norm"] = nn.BatchNorm2d(width)
        squeezed = {} if self.per_cell else {f"{prefix}policy": 2 for prefix in prefixes}
        for head, narrow in ({"value": 1} | squeezed).items():
            layers[f"{head}_conv"] = nn.Conv2d(width, narrow, 1, bias=False)
            layers[f"{head}_norm"] = nn.BatchNorm2d(narrow)
        for prefix in prefixes:
            if self.per_cell:
                layers[f"{prefix}cell_head"] = nn.Linear(width, self.per_cell)
            if rest := self.actions - cells * self.per_cell:
                inputs = width if self.per_cell else 2 * cells
                layers[f"{prefix}policy_head"] = nn.Linear(inputs, rest)
        layers["value_hidden"] = nn.Linear(cells, width)
        layers["value_head"] = nn.Linear(width, values)

    def enter(self, observations: Tensor) -> Tensor:
        return self.layers["stem"](observations.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

    def tower(self, x: Tensor) -> Tensor:
        x = x.permute(0, 3, 1, 2)
        for block in range(self.blocks):
            branch = x
            for name in (f"block{block}_in", f"block{block}_out"):
                branch = self.layers[name](self.layers[f"{name}_norm"](branch).relu())
            x = x + branch
        return x.permute(0, 2, 3, 1)

    def read_out(self, x: Tensor, *prefixes: str) -> list[Tensor]:
        layers = self.layers
        x = layers["trunk_norm"](x.permute(0, 3, 1, 2)).relu()

        def squeeze(head: str) -> Tensor:
            narrow = layers[f"{head}_norm"](layers[f"{head}_conv"](x)).relu()
            return narrow.permute(0, 2, 3, 1).flatten(1)

        def head(prefix: str) -> Tensor:
            if not self.per_cell:
                return layers[f"{prefix}policy_head"](squeeze(f"{prefix}policy"))
            parts = [layers[f"{prefix}cell_head"](x.permute(0, 2, 3, 1)).flatten(1)]
            if f"{prefix}policy_head" in layers:
                parts.append(layers[f"{prefix}policy_head"](x.mean(dim=(2, 3))))
            return torch.cat(parts, dim=1)

        value = layers["value_head"](layers["value_hidden"](squeeze("value")).relu())
        return [value, *map(head, prefixes)]


class Imagined(NamedTuple):
    """A move as MuZero's model sees it. It is worth `reward + discount * value` to its mover."""

    latent: Tensor
    reward: Tensor
    discount: Tensor  # Near -1 if the turn passes, 1 if it stays and 0 at the end.
    policy_logits: Tensor
    value: Tensor
    legal_logits: Tensor  # Above 0 for the moves that it takes to be legal.


class MuZero(nn.Module):
    def __init__(self, config: dict[str, Any], kind: type[Body]) -> None:
        super().__init__()
        self.settings, self.alone = config["model"], config["num_players"] == 1
        self.atoms = [self.settings["atoms"]] * 2 if self.alone else [2, 3]  # Value's, reward's.
        self.representation, self.dynamics, self.prediction = (kind(config) for _ in range(3))
        self.representation.add_stem(None)
        self.representation.add_tower(self.settings["representation_blocks"])
        self.prediction.add_tower(self.prediction.blocks)
        self.prediction.add_heads(sum(self.atoms) + 3, "", "legal_")

        body, cells = self.dynamics, 1
        move_inputs = body.actions
        if kind is ResNet:
            cells, move_inputs = body.shape[0] * body.shape[1], body.per_cell
            if rest := body.actions - cells * body.per_cell:
                body.layers["moves"] = nn.Linear(rest, cells * MOVE_PLANES)
                move_inputs += MOVE_PLANES
        body.add_stem(body.width + move_inputs)
        body.add_tower(self.settings["dynamics_blocks"])
        body.layers["head"] = nn.Linear(cells * body.width, self.atoms[1] + 3)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self.initial(observations)[1:]

    def initial(self, observations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the latents, policy logits and values."""
        body = self.representation
        latent = norm(body.tower(body.enter(observations.float())))
        return latent, *self._predict(latent)[:2]

    def recurrent(self, latent: Tensor, actions: Tensor) -> Imagined:
        body = self.dynamics
        moves = functional.one_hot(actions.long(), body.actions) * (body.width**0.5 / 2)
        if latent.dim() > 2:
            on_cells = latent.shape[1] * latent.shape[2] * body.per_cell
            planes = [moves[:, :on_cells]] if on_cells else []
            planes += [body.layers["moves"](moves[:, on_cells:])] if "moves" in body.layers else []
            moves = torch.cat([x.reshape(*latent.shape[:3], -1) for x in planes], dim=-1)
        latent = norm(body.tower(body.enter(torch.cat([latent, moves], dim=-1))))
        logits, value, legal, outcome = self._predict(latent)
        outcome = outcome + body.layers["head"](latent.flatten(1))
        discount = mean_atom(outcome[:, -3:]) * (self.settings["discount"] if self.alone else 1)
        return Imagined(latent, self._number(outcome[:, :-3]), discount, logits, value, legal)

    def _predict(self, latent: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        rest, logits, legal = self.prediction.read_out(self.prediction.tower(latent), "", "legal_")
        return logits, self._number(rest[:, : self.atoms[0]]), legal, rest[:, self.atoms[0] :]

    def _number(self, logits: Tensor) -> Tensor:
        if not self.alone:
            return mean_atom(logits)
        # Atoms are evenly spaced in sign(x) * (sqrt(|x| + 1) - 1) + x / 1000. This undoes that.
        largest = self.settings["largest_return"]
        squashed = mean_atom(logits) * ((largest + 1) ** 0.5 - 1 + largest / 1000)
        shifted = squashed.abs() + 1.001
        return squashed.sign() * ((2 * shifted / (1 + (1 + 0.004 * shifted).sqrt())) ** 2 - 1)


class NestedNet(PolicyValue):
    """Where moves follow cells or columns, it takes boards of any size, padded or not."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        (rows, columns, planes), actions, per_cell, width, self.blocks = sizes(config)
        self.landing_plane, self.board_plane = config["landing_plane"], config["board_plane"]
        pooling = bool(config["network"]["options"].get("pooling", True))
        half, quarter = max(width // 2, 1), max(width // 4, 1)
        self.layers = layers = nn.ModuleDict()

        def conv(name: str, inputs: int, outputs: int, size: int = 3, pools: bool = False) -> None:
            if pools:
                layers[f"{name}_pool_norm"] = nn.BatchNorm2d(quarter)
                layers[f"{name}_pool"] = nn.Linear(3 * quarter, outputs)
            outputs += quarter * pools
            layers[name] = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)

        def step(name: str, inputs: int, outputs: int, size: int = 3, pools: bool = False) -> None:
            layers[f"{name}_norm"] = nn.BatchNorm2d(inputs)
            conv(name, inputs, outputs, size, pools)

        conv("stem", planes, width)
        for block in range(self.blocks):
            step(f"block{block}_down", width, half, 1)
            for pair, pools in (("first", pooling and block % 2 == 1), ("second", False)):
                inner = quarter if pools else half
                step(f"block{block}_{pair}_in", half, inner, pools=pools)
                step(f"block{block}_{pair}_out", inner, half)
            step(f"block{block}_up", half, width, 1)
        layers["trunk_norm"] = nn.BatchNorm2d(width)
        for head in ("moves", "value"):
            conv(head, width, quarter, pools=pooling and head == "moves")
            layers[f"{head}_norm"] = nn.BatchNorm2d(quarter)
        layers["value_head"] = nn.Linear(3 * quarter, 3)
        if per_cell or self.landing_plane is not None:
            layers["policy_cell_head"] = nn.Linear(quarter, per_cell or 1)
        rest = actions - rows * columns * per_cell
        if rest and self.landing_plane is None:
            layers["policy_head"] = nn.Linear(quarter * (3 if per_cell else rows * columns), rest)

    def heads(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        layers, boards = self.layers, observations.float().permute(0, 3, 1, 2)
        mask = board_mask(observations, self.board_plane)[:, None]

        def activate(x: Tensor, name: str) -> Tensor:
            return layers[f"{name}_norm"](x).relu() * mask

        def pool(x: Tensor) -> Tensor:
            mean, width = x.sum(dim=(2, 3)) / mask.sum(dim=(2, 3)), mask.amax(dim=2).sum(dim=2)
            return torch.cat([mean, mean * (width - 10.5) / 3, x.amax(dim=(2, 3))], dim=1)

        def conv(x: Tensor, name: str) -> Tensor:
            x = layers[name](x)
            if f"{name}_pool" not in layers:
                return x
            planes = cast(nn.Linear, layers[f"{name}_pool"]).out_features
            bias = layers[f"{name}_pool"](pool(activate(x[:, planes:], f"{name}_pool")))
            return x[:, :planes] + bias[:, :, None, None]

        def step(x: Tensor, name: str) -> Tensor:
            return conv(activate(x, name), name)

        x = conv(boards * mask, "stem")
        for block in range(self.blocks):
            branch = step(x, f"block{block}_down")
            for pair in (f"block{block}_first", f"block{block}_second"):
                branch = branch + step(step(branch, f"{pair}_in"), f"{pair}_out")
            x = x + step(branch, f"block{block}_up")
        x = activate(x, "trunk")
        moves, value = (activate(conv(x, head), head) for head in ("moves", "value"))
        result, cells = layers["value_head"](pool(value)), moves.permute(0, 2, 3, 1)
        if "policy_cell_head" not in layers:
            return layers["policy_head"](cells.flatten(1)), result
        logits = layers["policy_cell_head"](cells)
        if self.landing_plane is not None:
            return (logits[..., 0] * boards[:, self.landing_plane]).sum(dim=1), result
        others = [layers["policy_head"](pool(moves))] if "policy_head" in layers else []
        return torch.cat([logits.flatten(1), *others], dim=1), result


class ColumnNet(PolicyValue):
    """It takes boards of any size, padded or not."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        (self.rows, _, planes), _, _, width, self.blocks = sizes(config)
        self.board_plane = config["board_plane"]
        self.layers = nn.ModuleDict({"stem": nn.Linear(3 * self.rows * planes, width)})
        for block in range(self.blocks):
            for name, inputs in {"pool": width, "in": 3 * width, "out": width}.items():
                self.layers[f"block{block}_{name}"] = nn.Linear(inputs, width)
        for name, outputs in {"value": width, "value_head": 3, "policy_head": 1}.items():
            self.layers[name] = nn.Linear(width, outputs)

    def heads(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        layers, boards = self.layers, observations.float()
        mask = board_mask(boards, self.board_plane).amax(dim=1)[..., None]

        def with_neighbours(x: Tensor) -> Tensor:
            padded = functional.pad(x, (0, 0, 1, 1))
            return torch.cat([padded[:, :-2], x, padded[:, 2:]], dim=-1)

        def mean(x: Tensor) -> Tensor:
            return (x * mask).sum(dim=1) / mask.sum(dim=1)

        boards = functional.pad(boards, (0, 0, 0, 0, self.rows - boards.shape[1], 0))
        x = layers["stem"](with_neighbours(boards.transpose(1, 2).flatten(2)))
        for block in range(self.blocks):
            seen = norm(x) * mask
            hidden = layers[f"block{block}_in"](with_neighbours(seen))
            hidden = hidden + layers[f"block{block}_pool"](mean(seen))[:, None]
            x = x + layers[f"block{block}_out"](hidden.relu().square())
        wdl = layers["value_head"](mean(layers["value"](norm(x)).relu().square()))
        return layers["policy_head"](norm(x))[..., 0], wdl


class Scale(nn.Module):
    """A running mean and variance, as training left them."""

    mean: Tensor
    var: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("var", torch.ones(size))

    def forward(self, rows: Tensor) -> Tensor:
        return ((rows - self.mean) / (self.var + 1e-8).sqrt()).clamp(-10, 10)

    def undo(self, standard: Tensor) -> Tensor:
        return self.mean + (self.var + 1e-8).sqrt() * standard


class ActorCritic(nn.Module):
    """For PPO or a puzzle. It takes raw observations, and gives values in real units."""

    def __init__(self, config: dict[str, Any], make: Callable[[], PolicyValue]) -> None:
        super().__init__()
        self.policy, self.value = make(), make() if config["network"]["separate"] else None
        sizes = {"observations": math.prod(config["observation_shape"]), "returns": 1}
        self.layers: Any = nn.ModuleDict({name: Scale(sizes[name]) for name in config["scaled"]})

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        x = observations.float()
        if "observations" in self.layers:
            x = self.layers["observations"](x.flatten(1)).reshape(x.shape)
        logits, wdl = self.policy.heads(x)
        if self.value is not None:
            wdl = self.value.heads(x)[1]
        if "returns" in self.layers:
            return logits, self.layers["returns"].undo(wdl[:, 0] - wdl[:, 2])
        return logits, expected_result(wdl)


def load(folder: str | Path = Path(__file__).parent) -> nn.Module:
    """Returns the folder's network, in eval mode."""
    config = json.loads((Path(folder) / "config.json").read_text())
    kinds = {"mlp": ResidualMLP, "resnet": ResNet, "nested": NestedNet, "columns": ColumnNet}
    kind: Any = (kinds | {"mirrored": MirroredMLP})[config["network"]["name"]]

    def make() -> PolicyValue:
        return kind(config).whole() if issubclass(kind, Body) else kind(config)

    module: nn.Module
    if config["method"] == "muzero":
        module = MuZero(config, kind)
    else:
        module = ActorCritic(config, make) if config["method"] in ("ppo", "puzzle") else make()
    tensors = load_file(Path(folder) / "model.safetensors")
    module.load_state_dict({k: v for k, v in tensors.items() if not k.startswith(TRAINING_HEADS)})
    return module.eval()


def save(module: nn.Module, folder: str | Path = Path(__file__).parent) -> None:
    """Replaces the folder's weights with the module's, for jaxzero to play or train with."""
    path = Path(folder) / "model.safetensors"
    changed = {name: x.detach().cpu().contiguous() for name, x in module.state_dict().items()}
    save_file(load_file(path) | changed, draft := path.with_suffix(".part"))
    draft.replace(path)


if __name__ == "__main__":
    samples = load_file(Path(__file__).with_name("samples.safetensors"))
    network = load()
    with torch.no_grad():
        outputs = dict(
            zip(("policy_logits", "value"), network(samples["observations"]), strict=True)
        )
        if isinstance(network, MuZero):
            move = network.recurrent(
                network.initial(samples["observations"])[0], samples["actions"]
            )
            outputs |= {f"next_{name}": x for name, x in move._asdict().items()}
    for name, output in outputs.items():
        print(f"{name}: differs from JAX by at most {(output - samples[name]).abs().max():.1e}")

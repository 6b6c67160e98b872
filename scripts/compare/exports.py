"""Exports trained runs, and compares PyTorch and ONNX Runtime with JAX on positions of play."""

import runpy
import tempfile
from pathlib import Path

import cyclopts
import jax
import numpy as np
import onnxruntime
import torch

import jaxzero
from jaxzero.games import ManySizes
from jaxzero.games.batch import random_opening


def main(*runs: Path) -> None:
    """Prints the largest difference in any logit or value, over batches of 1 and 64."""
    for run in runs:
        with tempfile.TemporaryDirectory() as out:
            iteration = jaxzero.export(run, out, onnx=True)["iteration"]
            module = runpy.run_path(f"{out}/model.py")["load"]()
            session = onnxruntime.InferenceSession(f"{out}/model.onnx")
        print(f"{run.name:<24} iteration {iteration:<5}", gaps(run, module, session), flush=True)


def gaps(run: Path, module: torch.nn.Module, session: onnxruntime.InferenceSession) -> str:
    agent = jaxzero.load(run)
    game, found = agent.game, {"PyTorch": [], "ONNX": []}

    def position(key: jax.Array) -> tuple[jax.Array, jax.Array]:
        state = random_opening(game, key, min(game.max_steps // 2, 60))[0]
        return game.observe(state), game.size_of(state) if isinstance(game, ManySizes) else 0

    count = 2048 if isinstance(game, ManySizes) else 64
    keys = jax.random.split(jax.random.key(1), count)
    boards, sizes = jax.device_get(jax.jit(jax.vmap(position))(keys))
    for size in np.unique(sizes):
        for batch in (1, 64):
            inputs = boards[sizes == size][:batch].astype(np.float32)
            with jax.default_matmul_precision("highest"):
                logits, value = jax.device_get(agent.predict(inputs))
            with torch.no_grad():
                outputs = [("PyTorch", module(torch.tensor(inputs)))]
                if isinstance(game, ManySizes):
                    rows, columns = game.sizes[size]
                    outputs.append(("PyTorch", module(torch.tensor(inputs[:, -rows:, :columns]))))
            outputs.append(("ONNX", session.run(None, {"observations": inputs})))
            for name, (theirs, worth) in outputs:
                found[name].append(abs(np.asarray(theirs) - logits[:, : theirs.shape[1]]).max())
                found[name].append(abs(np.asarray(worth) - value).max())
    largest = "  ".join(f"{name} {max(each):.1e}" for name, each in found.items())
    return f"{largest}  on {len(np.unique(sizes))} size(s)"


if __name__ == "__main__":
    cyclopts.run(main)

"""Tries what a long run must stand: being killed, moved, made larger, and going on for long."""

import json
import random
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import cyclopts
import jax
import numpy as np
import orbax.checkpoint as ocp
import psutil

from jaxzero.api.config import Config, read_source

TRAIN = [sys.executable, "-m", "jaxzero", "train", "--json"]
SMALL = """tictactoe network.width=16 selfplay.games=32 replay.positions=4096 optimizer.batch=64
monitor.evaluate_every=5 monitor.games=16 monitor.report_seconds=0 monitor.save_seconds=0.2"""
app = cyclopts.App(help=__doc__)


def rows_of(run: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def state_of(run: Path, iteration: int) -> list[np.ndarray]:
    with ocp.StandardCheckpointer() as reader:
        return jax.tree.leaves(reader.restore(run / "checkpoints" / str(iteration) / "state"))


@app.command
def kill(*, kills: int = 50, iterations: int = 4000, seed: int = 0) -> None:
    """Kills a run at random moments, and compares its end with that of a run never stopped.

    One kill in five comes while it starts, two in five as a checkpoint is being written, and the
    rest at any time in training.
    """
    chance, in_saves = random.Random(seed), 0
    with tempfile.TemporaryDirectory() as scratch:
        whole, killed = Path(scratch, "whole"), Path(scratch, "killed")
        command = [*TRAIN, *SMALL.split(), "--iterations", str(iterations), "--out"]
        subprocess.run([*command, whole], check=True, capture_output=True)
        for number in range(1, kills + 1):
            with subprocess.Popen([*command, killed], stderr=subprocess.PIPE, text=True) as run:
                moment = chance.choice(["start", "save", "save", "training", "training"])
                if moment == "start":
                    time.sleep(chance.uniform(0, 8))
                else:
                    next(line for line in run.stderr if "% " in line and "iteration" in line)
                    time.sleep(chance.uniform(0, 1))
                while moment == "save" and run.poll() is None and not _saving(killed):
                    time.sleep(0.002)
                time.sleep(chance.uniform(0, 0.05))
                if run.poll() is not None:
                    sys.exit(f"It ended by itself before kill {number}: {run.stderr.read()}")
                run.kill()
            in_saves += _saving(killed)
            print(f"Kill {number}: {moment}, {in_saves} in saves so far", flush=True)
        subprocess.run([*command, killed], check=True, capture_output=True)

        logs = [[row | {"seconds": 0} for row in rows_of(run)] for run in (whole, killed)]
        states = zip(*(state_of(run, iterations) for run in (whole, killed)), strict=True)
        same = {
            "metrics": logs[0] == logs[1],
            "state": all(np.array_equal(*pair) for pair in states),
        }
    print(f"After {kills} kills, {in_saves} of them inside a save, these are equal: {same}")
    sys.exit(not all(same.values()))


def _saving(run: Path) -> bool:
    return any((run / "checkpoints").glob("*tmp*"))


@app.command
def move(*words: str, then: tuple[int, ...] = (1, 8)) -> None:
    """Trains a config on two hosts of two CPU devices, resumes it there, and then on one host.

    Args:
        words: The config and its settings.
        then: The numbers of devices that the one host has, in turn.
    """
    with tempfile.TemporaryDirectory() as run:
        command = [*TRAIN, *words, "--out", run, "--iterations"]
        for total in ("2", "4"):
            with socket.create_server(("127.0.0.1", 0)) as probe:
                address = f"127.0.0.1:{probe.getsockname()[1]}"
            host = [*command, total, "--devices", "2", "--coordinator", address, "--hosts", "2"]
            hosts = [
                subprocess.Popen([*host, "--host-index", index], stdout=subprocess.PIPE)
                for index in "01"
            ]
            # Each host works out the norm of its own copy of the weights.
            norms = [json.loads(host.communicate()[0])["weight_norm"] for host in hosts]
            print(f"Two hosts, iteration {total}: weight norms {norms}", flush=True)
            if norms[0] != norms[1]:
                sys.exit("The hosts differ.")
        for last, devices in enumerate(then, 5):
            row = json.loads(subprocess.check_output([*command, f"{last}", f"--devices={devices}"]))
            print(f"{devices} devices, iteration {row['iteration']}: loss {row['loss']:.3f}")


@app.command
def tenfold(config: str = "connect4", *, iterations: int = 4) -> None:
    """Prints the time and peak memory of a run as it is, and with ten times its store or batch."""
    usual = Config.from_flat(read_source(config, "cpu")).flat()
    for key in (None, "replay.positions", "optimizer.batch"):
        with tempfile.TemporaryDirectory() as run:
            words = [config, "monitor.games=0", *([f"{key}={10 * usual[key]}"] if key else [])]
            peak = _peak([*TRAIN, *words, "--iterations", str(iterations), "--out", run])
            gap = np.median(np.diff([row["seconds"] for row in rows_of(Path(run))]))
            saving = json.loads(Path(run, "times.json").read_text())["saving"]
        print(f"{key or 'usual'}: {gap:.2f} s an iteration, {saving:.1f} s saving, {peak:,.0f} MB")


def _peak(command: list[Any]) -> float:
    """Runs a command, and returns the most megabytes that it was seen to use."""
    peak = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.1)
    return peak / 1e6


def _machine_pace() -> float:
    """Times a fixed sum, in ms of processor time, to show if the machine has slowed."""
    square, began = np.ones((256, 256), np.float32), time.thread_time()
    np.einsum("ij,jk->ik", square, square)
    return 1000 * (time.thread_time() - began)


@app.command
def long(*words: str, minutes: float = 30, out: Path | None = None) -> None:
    """Trains a config, and prints its memory, disk use and time for an iteration by fifths."""
    with tempfile.TemporaryDirectory() as scratch:
        run, samples = out or Path(scratch, "run"), []
        command = [*TRAIN, *words, "--minutes", str(minutes), "--out", run]
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
            for _ in range(int(minutes * 12) - 2):
                time.sleep(5)
                size = subprocess.run(["du", "-sk", run], capture_output=True).stdout.split()
                disk = int(size[0]) / 1e3 if size else 0
                samples.append((process.memory_info().rss / 1e6, disk, _machine_pace()))
        ends = [row["seconds"] for row in rows_of(run)]
        gaps = np.split(np.diff(ends), np.searchsorted(ends[1:], 12 * minutes * np.arange(1, 5)))
        for times, sizes in zip(gaps, np.array_split(samples, 5), strict=True):
            memory, disk, pace = np.median(sizes, axis=0)
            print(
                f"{np.median(times):.3f} s an iteration, {memory:,.0f} MB, {disk:.0f} MB on disk; "
                f"the fixed sum took {pace:.1f} ms"
            )
        spent = json.loads((run / "times.json").read_text())
        print({task: f"{seconds / 60 / minutes:.2%}" for task, seconds in spent.items()})


if __name__ == "__main__":
    app()

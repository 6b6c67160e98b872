"""A run's folder: its config, its metrics, and the weights of its generations."""

import contextlib
import dataclasses
import json
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import tomli_w

from jaxzero.errors import UsageError
from jaxzero.networks import Weights
from jaxzero.storage import files

FORMAT = 1
_LOCK = ".lock"
_GENERATIONS_KEPT = 32


@dataclasses.dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.toml"

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    def exists(self) -> bool:
        # Other programs have a config.toml too.
        return self.config_file.is_file() and self._generations.is_dir()

    def can_resume(self) -> bool:
        return self.exists() and any(path.name.isdigit() for path in self.checkpoints.glob("*"))

    def check_usable(self) -> None:
        """Refuses a path that holds anything but a run that can go on, or one barely begun."""
        if self.exists() and not self.can_resume() and max(self.generations(), default=0) > 1:
            raise UsageError(
                f"{self.path} has weights but no checkpoint, so it cannot resume. Choose another "
                f"--out, with --init-from {self.path} to go on from those weights."
            )
        if not self.path.exists() or self.exists():
            return
        traces = {_LOCK, self._generations.name, f".{self.config_file.name}.part"}
        if not self.path.is_dir() or {entry.name for entry in self.path.iterdir()} - traces:
            raise UsageError(
                f"{self.path} holds something that is not a run. Choose another --out."
            )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Makes the folder, and keeps other trainers out of it. Readers need no lock."""
        lock = filelock.FileLock(self.path / _LOCK, blocking=False)
        try:
            self._generations.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise UsageError(f"Another process is training in {self.path}.") from None
        except OSError as error:
            raise UsageError(f"Cannot write to {self.path}: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()

    def read_config(self) -> dict[str, Any]:
        try:
            config = tomllib.loads(self.config_file.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise UsageError(f"{self.config_file} is damaged: {error}") from None
        files.check_format(self.path, config.pop("format", None), FORMAT)
        return config

    def write_config(self, config: dict[str, Any]) -> None:
        files.write_whole(self.config_file, tomli_w.dumps({"format": FORMAT} | config).encode())

    def log_change(self, iteration: int, key: str, old: Any, new: Any) -> None:
        with (self.path / "changes.jsonl").open("a", encoding="utf-8") as file:
            print(
                json.dumps({"iteration": iteration, "key": key, "old": old, "new": new}), file=file
            )

    def rewind(self, iteration: int) -> None:
        """Forgets the metrics and generations that are newer than a checkpoint."""
        with self.metrics_file.open("a+b") as file:
            file.seek(0)
            # Row n is on line n.
            file.truncate(sum(len(line) for _, line in zip(range(iteration), file, strict=False)))
        for later in self.generations():
            if later > iteration:
                self._generation_file(later).unlink()

    def generations(self) -> list[int]:
        return sorted(int(path.stem) for path in self._generations.glob("[0-9]*.safetensors"))

    def save_generation(self, iteration: int, weights: Weights) -> None:
        files.save_tensors(self._generation_file(iteration), files.flatten(weights))

    def thin_generations(self, every: int) -> None:
        """Leaves the newest generation, and a few evenly spaced on multiples of `every`."""
        *older, newest = self.generations()
        stride = every << (newest // (every * _GENERATIONS_KEPT)).bit_length()
        for iteration in older:
            if iteration % stride:
                self._generation_file(iteration).unlink()

    def load_generation(self, iteration: int | None, like: Weights) -> tuple[int, Weights]:
        """Reads one generation, by default the newest, and says which it is."""
        kept = self.generations()
        if not kept:
            raise UsageError(f"{self.path} has saved no weights yet. Train it for longer.")
        if iteration is None:
            iteration = kept[-1]
        elif iteration not in kept:
            nearest = min(kept, key=lambda other: abs(other - iteration))
            raise UsageError(
                f"{self.path} kept no iteration {iteration}. Did you mean {self.path}@{nearest}? "
                f"It has: {' '.join(map(str, kept))}."
            )
        return iteration, files.load_weights(self._generation_file(iteration), like)

    @property
    def _generations(self) -> Path:
        return self.path / "generations"

    def _generation_file(self, iteration: int) -> Path:
        return self._generations / f"{iteration:07d}.safetensors"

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

from jaxzero.errors import UsageError, writing_to
from jaxzero.networks import Weights
from jaxzero.storage import files

FORMAT = 1
_LOCK = ".lock"
_GENERATIONS_KEPT = 32


def is_milestone(iteration: int, newest: int, every: int) -> bool:
    """Says whether a run that has got to `newest` keeps the weights of an iteration.

    It keeps a few evenly spaced multiples of `every`, and before them 1, 4, 16 and so on.
    """
    stride = every << (newest // (every * _GENERATIONS_KEPT)).bit_length()
    power_of_4 = iteration.bit_count() == 1 and iteration.bit_length() % 2 == 1
    return iteration % stride == 0 or (power_of_4 and iteration < every)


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
    def report_file(self) -> Path:
        return self.path / "report.html"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    def exists(self) -> bool:
        # Other programs have a config.toml too.
        return self.config_file.is_file() and self._generations.is_dir()

    def checkpointed(self) -> list[int]:
        """Lists the iterations whose checkpoints were written to the end."""
        return sorted(int(path.name) for path in self.checkpoints.glob("*") if path.name.isdigit())

    def can_resume(self) -> bool:
        return self.exists() and bool(self.checkpointed())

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
        with writing_to(self.path):
            self._generations.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except filelock.Timeout:
                raise UsageError(f"Another process is training in {self.path}.") from None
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
        with writing_to(self.path):
            files.write_whole(self.config_file, tomli_w.dumps({"format": FORMAT} | config).encode())

    def log_change(self, iteration: int, key: str, old: Any, new: Any) -> None:
        with (self.path / "changes.jsonl").open("a", encoding="utf-8") as file:
            print(
                json.dumps({"iteration": iteration, "key": key, "old": old, "new": new}), file=file
            )

    def read_ratings(self) -> list[dict[str, Any]]:
        return self._read_json("ratings.json", [])

    def add_rating(self, rating: dict[str, Any]) -> None:
        self._write_json("ratings.json", [*self.read_ratings(), rating])

    def read_times(self) -> dict[str, float]:
        return self._read_json("times.json", {})

    def write_times(self, seconds: dict[str, float]) -> None:
        self._write_json("times.json", seconds)

    def best(self) -> int | None:
        return self._read_json("best.json", None)

    def mark_best(self, iteration: int | None) -> None:
        self._write_json("best.json", iteration)

    def _read_json(self, name: str, absent: Any) -> Any:
        try:
            return json.loads((self.path / name).read_bytes())
        except FileNotFoundError:
            return absent
        except ValueError as error:
            raise UsageError(f"{self.path / name} is damaged: {error}") from None

    def _write_json(self, name: str, content: Any) -> None:
        files.write_whole(self.path / name, f"{json.dumps(content)}\n".encode())

    def rewind(self, iteration: int, best: int | None) -> None:
        """Forgets all that is newer than a checkpoint, at which `best` was the best iteration."""
        with self.metrics_file.open("a+b") as file:
            file.seek(0)
            # Row n is on line n.
            file.truncate(sum(len(line) for _, line in zip(range(iteration), file, strict=False)))
        ratings = [rating for rating in self.read_ratings() if rating["iteration"] <= iteration]
        self._write_json("ratings.json", ratings)
        self.mark_best(best)
        for path in self._weights_files():
            if int(path.stem) > iteration:
                path.unlink()

    def generations(self) -> list[int]:
        return sorted({int(path.stem) for path in self._weights_files()})

    def _weights_files(self) -> list[Path]:
        return list(self._generations.glob("**/[0-9]*.safetensors"))

    def save_generation(self, iteration: int, weights: Weights, archived: bool = False) -> None:
        """One that is archived is never thinned out."""
        path = self._generation_file(iteration, archived)
        path.parent.mkdir(exist_ok=True)
        files.save_tensors(path, files.flatten(weights))

    def thin_generations(self, every: int, up_to: int, spared: int | None = None) -> None:
        """Of those before `up_to`, leaves the best, one more, and the milestones as of then.

        So a run that resumes from `up_to` finds all that it had at the time.
        """
        best = self.best()
        for path in list(self._generations.glob("[0-9]*.safetensors")):
            iteration = int(path.stem)
            wanted = iteration in (best, spared) or is_milestone(iteration, up_to, every)
            if iteration < up_to and not wanted:
                path.unlink()

    def load_generation(self, iteration: int | None, like: Weights) -> tuple[int, Weights]:
        """Reads one generation, by default the newest, and says which it is."""
        kept = self.generations()
        if not kept or (kept == [0] and iteration is None):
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

    def _generation_file(self, iteration: int, archived: bool = False) -> Path:
        name = f"{iteration:07d}.safetensors"
        archive = self._generations / "promoted" / name
        return archive if archived or archive.exists() else self._generations / name

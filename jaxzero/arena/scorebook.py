"""Keeps the games of matches, in a file if one is asked for."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from jaxzero.arena.match import Played
from jaxzero.errors import UsageError, writing_to
from jaxzero.games import Game
from jaxzero.games.records import Record, Recorded, write_record


class Scorebook:
    """Each game is written as it ends. With no path, games are held in case the match breaks."""

    def __init__(self, game: Game, path: Path | None) -> None:
        if path is not None and (path.exists() or path.is_symlink()):
            raise UsageError(f"{path} already exists. Choose another file to --save to.")
        self.path, self._game, self._count = path, game, 0
        self._held: list[Record] = []
        self._file: TextIO | None = None
        if path is not None:
            with writing_to(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                self._file = path.open("x", encoding="utf-8")

    def add(self, played: Played, names: Sequence[str]) -> None:
        """`names` are A's and B's."""
        first, second = (" ".join(name.split()) for name in names[:: (-1) ** played.number])
        self._count += 1
        ending = played.start, played.moves, played.result, played.resigned
        self._held.append(Record(self._count, (first, second), *ending))
        self._write()

    def rescue(self) -> None:
        """Writes the games that are held to a new temporary file, which becomes the path."""
        if self._held and self._file is None:
            suffix = self._game.record_suffix if isinstance(self._game, Recorded) else ".txt"
            self.path = Path(tempfile.mkdtemp(prefix="jaxzero-")) / f"games{suffix}"
            self._file = self.path.open("x", encoding="utf-8")
            self._write()

    def _write(self) -> None:
        if self._file is not None:
            self._file.writelines(write_record(self._game, record) for record in self._held)
            self._file.flush()
            self._held.clear()

    def close(self) -> None:
        if self._file is not None and self.path is not None:
            self._file.close()
            if not self._count:
                self.path.unlink()
                self.path = None

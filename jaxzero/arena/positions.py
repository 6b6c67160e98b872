"""Reads files of positions whose best moves are known."""

import csv
import dataclasses
import re
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Bool

from jaxzero.errors import UsageError, suggest
from jaxzero.games import Game, State
from jaxzero.games.notation import PositionError, notation_of, parse_positions

MAX_FILE_BYTES = 64 * 2**20
MAX_LINES = 250_000
_SHIPPED = Path(__file__).parent / "suites"
_TITLE_LINES = 20  # How far down the header may be.


@dataclasses.dataclass(frozen=True)
class Suite:
    states: State
    best: Bool[np.ndarray, "positions actions"]  # The moves that keep the result.
    sets: np.ndarray  # The name of each position's set, or "".


def shipped_suite(game_name: str) -> Path | None:
    return {path.stem: path for path in _SHIPPED.glob("*.csv")}.get(game_name)


def read_suite(game: Game, path: Path) -> Suite:
    notation, rows = notation_of(game), _read_rows(path)
    lines = list(rows)
    try:
        states = jax.device_get(parse_positions(game, [row["position"] for row in rows.values()]))
    except PositionError as error:
        raise UsageError(f"{path}, line {lines[error.index]}: {error}") from None
    best = np.zeros((len(rows), game.num_actions), bool)
    for index, (line, row) in enumerate(rows.items()):
        state = jax.tree.map(lambda x, index=index: x[index], states)
        try:
            best[index, [notation.parse_move(state, move) for move in row["best"].split()]] = True
        except ValueError as error:
            raise UsageError(f"{path}, line {line}, column 'best': {error}") from None
        if not best[index].any():
            raise UsageError(f"{path}, line {line}: the column 'best' is empty.")
    return Suite(states, best, np.array([row.get("set", "") for row in rows.values()], "T"))


def _read_rows(path: Path) -> dict[int, dict[str, str]]:
    """Returns the rows under the header, by line number."""
    if not path.is_file():
        nearby = suggest(str(path), map(str, path.parent.glob("*.csv")))
        raise UsageError(f"There is no positions file {str(path)!r}. {nearby}".strip())
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB for positions.")
    try:
        lines = path.read_text(encoding="utf-8-sig").rstrip().split("\n", MAX_LINES)
        if len(lines) > MAX_LINES:
            raise UsageError(f"{path} is over the limit of {MAX_LINES:,} lines. Split it.")
        if path.suffix.lower() == ".epd":
            return _read_epd(path, lines)
        top, separator, header = _find_header(path, lines)
        reader = csv.reader(lines[top + 1 :], delimiter=separator, skipinitialspace=True)
        table = [(top + 1 + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except (UnicodeDecodeError, csv.Error) as error:
        raise UsageError(f"{path} cannot be read: {error}. Save it as CSV in UTF-8.") from None
    rows = {}
    for line, cells in table:
        if any(cells[len(header) :]):
            raise UsageError(
                f"{path}, line {line}: more cells than the header has columns. "
                "Put spaces between the moves of one cell."
            )
        if any(cells):
            rows[line] = dict(zip(header, cells + [""] * len(header), strict=False))
    if not rows:
        raise UsageError(f"{path} has no positions under its header.")
    return rows


def _read_epd(path: Path, lines: list[str]) -> dict[int, dict[str, str]]:
    """A line is four fields of a FEN, then operations. Lines with no board are skipped."""
    rows = {}
    for number, line in enumerate(lines, 1):
        fields = line.split(maxsplit=4)
        if fields and "/" in fields[0] and not line.lstrip().startswith(("#", "//")):
            operations = re.sub(r'"[^"]*"', "", "".join(fields[4:]))
            if not (best := re.search(r"\bbm\s([^;]*)", operations, re.IGNORECASE)):
                raise UsageError(f"{path}, line {number}: there is no 'bm' with the best moves.")
            rows[number] = {"position": " ".join(fields[:4]), "best": best[1].replace(",", " ")}
    if not rows:
        raise UsageError(f"{path} has no line that begins with a chess board.")
    return rows


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:_TITLE_LINES]):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            header = [cell.strip().lower() for cell in cells]
            if header.count("position") == header.count("best") == 1:
                return number, separator, header
    raise UsageError(f"{path} needs a header line with one column 'position' and one 'best'.")

"""A position as the page needs it: what stands where, and which clicks make which move."""

import re
from typing import Any

import numpy as np

from jaxzero.games import Diagram, Diagrammed, Drawable, Game, Grid, State
from jaxzero.play.line import Line


def diagram_of(game: Game, state: State) -> Diagram | None:
    """A game with only a `grid` and a drawing has its marks read back from that drawing."""
    if isinstance(game, Diagrammed):
        return game.diagram(state)
    if not (isinstance(grid := getattr(game, "grid", None), Grid) and isinstance(game, Drawable)):
        return None
    rows = [line.split()[-grid.columns :] for line in game.draw(state).splitlines()[: grid.rows]]
    fits = [len(row) for row in rows] == [grid.columns] * grid.rows
    return grid.diagram(np.array(rows)) if fits else None


def sides_of(diagram: Diagram | None) -> tuple[str, str]:
    return diagram.sides if diagram else ("First", "Second")


def clicks(diagram: Diagram, move: str) -> list[int]:
    """Returns the cells that a move's name holds, in order: none for a pass.

    Of cells that share a name, as a column's do, the move's is the lowest that is empty.
    """
    names, empty = np.char.lower(diagram.names.ravel()), diagram.marks.ravel() == "."
    found = [np.flatnonzero(names == name) for name in re.findall(r"[a-wyz]?[0-9]+", move.lower())]
    if not all(map(len, found)):
        return []
    return [int(max(cells, key=lambda cell: (empty[cell], cell))) for cells in found]


def describe(line: Line, played: list[str], movers: list[int]) -> dict[str, Any]:
    game, diagram = line.game, diagram_of(line.game, line.state)
    view = line.standing._asdict() | {
        "sides": sides_of(diagram),
        "played": played,
        "movers": movers,
        "moves": [
            {"action": action, "name": name, "cells": clicks(diagram, name) if diagram else []}
            for name, action in line.legal().items()
        ],
    }
    if diagram is None:
        return view | {"drawing": game.draw(line.state) if isinstance(game, Drawable) else ""}
    before = diagram_of(game, line.states[-2]) if played else None
    board = {"marks": diagram.marks.tolist(), "names": diagram.names.tolist()}
    last = clicks(before, played[-1]) if before else []
    return view | {"board": board | {"style": diagram.style, "last": last}}

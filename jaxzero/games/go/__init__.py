"""Go: `rules.py` plays it, and `sgf.py` reads and writes game records."""

import dataclasses
from collections.abc import Sequence

from jaxtyping import Array

from jaxzero.games.contract import BOARD_AXES, BY_CELL, STONES, Diagram, Legend
from jaxzero.games.go import sgf
from jaxzero.games.go.rules import Goban, GoRules
from jaxzero.games.grid import stone_marks
from jaxzero.games.records import Record, replay


def _area(game: GoRules, state: Goban, _: Array) -> Array:
    """The mover's points, less the opponent's."""
    return game.ownership(state).sum(dtype=int)


@dataclasses.dataclass(frozen=True)
class Go9(GoRules):
    """Go on 9 x 9, with komi 7.5. A move is E5 or pass; a position is moves, or SGF."""

    record_suffix = ".sgf"
    legend = Legend(
        BOARD_AXES,
        (
            *STONES,
            "empty points where the mover may not play",
            "all ones if Black is to move",
            "all ones after a pass",
        ),
        f"{BY_CELL}. The last action passes.",
    )

    def move_names(self) -> Sequence[str]:
        return [*self.grid.cell_names(), "pass"]

    def set_up(self, text: str) -> tuple[Goban | None, str]:
        if "(" not in text:
            return None, text
        record = sgf.read(text, self.size)
        names = self.move_names()
        moves = " ".join(names[move] for move in record.moves)
        return self.arrange(record.stones, record.first_player), moves

    def write_record(self, record: Record) -> str:
        area = replay(self, record, _area)[-1]
        lead = (-1) ** len(record.moves) * int(area) - self.komi
        return sgf.write(record, self.size, self.komi, lead)

    def gtp_setup(self) -> Sequence[str]:
        return f"boardsize {self.size}", f"komi {self.komi}"

    def diagram(self, state: Goban) -> Diagram:
        return self.grid.diagram(stone_marks(self, state), "go", ("Black", "White"))

    def draw(self, state: Goban) -> str:
        return self.grid.draw(stone_marks(self, state))


@dataclasses.dataclass(frozen=True)
class Go19(Go9):
    """Go on 19 x 19, with the rules and notation of go9."""

    size: int = 19

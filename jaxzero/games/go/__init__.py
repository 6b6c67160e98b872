"""Go: `rules.py` plays it, and `sgf.py` reads game records."""

import dataclasses
from collections.abc import Sequence

from jaxzero.games.go import sgf
from jaxzero.games.go.rules import Goban, GoRules
from jaxzero.games.grid import stone_marks


@dataclasses.dataclass(frozen=True)
class Go9(GoRules):
    """Go on 9 x 9, with komi 7.5. A move is E5 or pass; a position is moves, or SGF."""

    def move_names(self) -> Sequence[str]:
        return [*self.grid.cell_names(), "pass"]

    def set_up(self, text: str) -> tuple[Goban | None, str]:
        if "(" not in text:
            return None, text
        record = sgf.read(text, self.size)
        names = self.move_names()
        moves = " ".join(names[move] for move in record.moves)
        return self.arrange(record.stones, record.first_player), moves

    def draw(self, state: Goban) -> str:
        return self.grid.draw(stone_marks(self.observe(state), state.player))


@dataclasses.dataclass(frozen=True)
class Go19(Go9):
    """Go on 19 x 19, with the rules and notation of go9."""

    size: int = 19

"""How long to think."""

import dataclasses
import math
from typing import NamedTuple

from jaxzero.agents import Searcher
from jaxzero.errors import UsageError

OVERHEAD = 0.03  # Seconds that a move may lose on its way.
_MOVES_AHEAD = 25


class Budget(NamedTuple):
    """For one move. With neither limit, the player makes its own number of simulations."""

    simulations: int | None = None
    seconds: float | None = None

    @classmethod
    def checked(cls, searcher: Searcher, simulations: int | None, seconds: float | None) -> Budget:
        if seconds is not None and not 0 < seconds < math.inf:
            raise UsageError(f"--seconds must be above 0, not {seconds}.")
        # This refuses a number out of range, and a player who must not search.
        searcher.with_settings(
            simulations=int(bool(seconds)) if simulations is None else simulations
        )
        return cls(simulations, seconds)


def allot(left: float, increment: float = 0, moves: int = 0, overhead: float = OVERHEAD) -> float:
    """Returns the seconds for this move. `left` must last for `moves`, or with 0 for the game."""
    usable = left - overhead
    share = usable / (moves or _MOVES_AHEAD) + 0.75 * increment
    # The increment comes only after the move, and some of the clock is kept against a stall.
    return max(min(share, usable * (0.85 if moves == 1 else 0.5)), 0)


@dataclasses.dataclass
class GoClock:
    """GTP's Canadian overtime: after the main time, each `period` must see `stones` moves."""

    main: float
    period: float
    stones: int
    left: float = 0
    owed: int = 0  # Moves still due in this period. 0 in the main time.

    def rewound(self) -> GoClock:
        return dataclasses.replace(self, left=self.main, owed=0)

    def allot(self) -> float:
        if self.owed or not self.stones:
            return allot(self.left, moves=self.owed)
        return allot(self.left) + allot(self.period, moves=self.stones)

    def spend(self, seconds: float) -> None:
        """Keeps the time, for a controller that does not say what is left."""
        self.left -= seconds + OVERHEAD / 3
        if self.stones and not self.owed and self.left < 0:
            self.left, self.owed = self.left + self.period, self.stones
        if self.owed == 1:
            self.left, self.owed = self.period, self.stones
        elif self.owed:
            self.owed -= 1

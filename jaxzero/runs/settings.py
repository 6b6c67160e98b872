"""How long a run lasts, and how often it measures and saves."""

from typing import Annotated

from pydantic import Field

from jaxzero.settings import Amount, Count, Settings, Whole


class BudgetSettings(Settings):
    """Totals for the run, over all its starts. It ends at the first one reached; 0 is no limit."""

    minutes: Amount = 5.0
    iterations: Whole = 0

    def progress(self, iteration: int, seconds: float) -> float:
        by_time = seconds / (60 * self.minutes) if self.minutes else 0.0
        return max(by_time, iteration / self.iterations if self.iterations else 0.0)


class MonitorSettings(Settings):
    evaluate_every: Count = 50  # Iterations between measurements of strength.
    simulations: Whole = 0  # Of the search that is measured and rated.
    # In each match by which the run rates itself. 0 plays none.
    games: Annotated[Whole, Field(multiple_of=2, le=100_000)] = 256
    report_seconds: Amount = 120.0  # At most this long between reports. 0 writes none.
    save_seconds: Amount = 60.0  # Between checkpoints.

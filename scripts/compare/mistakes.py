"""Mistakes on solved Connect Four positions, against minutes of training from a cold start."""

import statistics
from pathlib import Path
from typing import Annotated

import cyclopts
from race import train_cold

import jaxzero

Several = cyclopts.Parameter(consume_multiple=True)


def main(
    *settings: str,
    positions: Path | None = None,
    minutes: Annotated[tuple[float, ...], Several] = (1.5, 5, 20),
    seeds: int = 3,
    simulations: int = 600,
    out: Path = Path("runs/mistakes"),
) -> None:
    """Prints the median rate for each budget, and each seed's.

    Args:
        settings: Changes to the config, as KEY=VALUE.
        positions: A positions file. By default, the shipped suite.
        minutes: The budgets.
        seeds: How many runs each gets.
        simulations: For each position.
        out: Where runs are kept, so that a second call trains only those that are missing.
    """
    for budget in minutes:
        runs = [train_cold("connect4", budget, seed, out, settings) for seed in range(seeds)]
        for count in (0, simulations):
            rates = [
                jaxzero.evaluate(r, positions, simulations=count)["mistake_rate"] for r in runs
            ]
            each = ", ".join(f"{rate:.2%}" for rate in rates)
            median = statistics.median(rates)
            print(f"{budget:g} minutes, {count} simulations: {median:.2%} ({each})", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)

"""Time to strength on Connect Four: jaxzero against the reference recipe on pgx and mctx.

Both networks are scored by the very same search: stock mctx Gumbel search with its default
Q-transform and no noise, on the same rules and observations. So
 only the training differs.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated, Any

import cyclopts
import jax
import reference

import jaxzero
from jaxzero.agents import Agent
from jaxzero.arena.players import OnDevice
from jaxzero.arena.positions import read_suite, shipped_suite
from jaxzero.arena.strength import score_suite
from jaxzero.networks import Network
from jaxzero.search import PlaySettings

STOCK = PlaySettings(
    backend="mctx", method="gumbel", prior_scale=1, value_scale=0.1, rescale_values=True
)


def main(
    *,
    positions: Path | None = None,
    reference_minutes: float = 10,
    minutes: Annotated[tuple[float, ...], cyclopts.Parameter(consume_multiple=True)] = (0.5, 1),
    simulations: int = 32,
    seed: int = 0,
    recipe: reference.Recipe | None = None,
) -> None:
    """Prints one JSON line for each player scored.

    Args:
        positions: A positions file. By default, the shipped suite.
        reference_minutes: How long the reference trains. It is scored ten times on the way.
        minutes: jaxzero trains afresh, with no compilation cache, for each of these. 0 skips it.
        simulations: Of the search that scores both.
        seed: For both.
        recipe: The reference's sizes.
    """
    game = jaxzero.make("connect4")
    suite = read_suite(game, positions or shipped_suite("connect4"))

    def score(name: str, seconds: float, network: Network, weights: Any) -> None:
        row = {"player": name, "seconds": round(seconds, 1)}
        for count in (0, simulations):
            agent = Agent(weights, game, network, STOCK).with_settings(simulations=count)
            row[f"mistakes_at_{count}"] = score_suite(
                OnDevice("", agent), suite, jax.random.key(0)
            )["mistake_rate"]
        print(json.dumps(row), flush=True)

    if reference_minutes:
        tenths = {}

        def keep(seconds: float, weights: Any) -> None:
            tenths.setdefault(int(seconds / (6 * reference_minutes)), (seconds, weights))

        sizes = recipe or reference.Recipe()
        net = reference.train("connect_four", sizes, 60 * reference_minutes, seed, keep)
        for seconds, weights in tenths.values():
            score("reference", seconds, Network(net, game.num_actions), weights)

    for budget in filter(None, minutes):
        with tempfile.TemporaryDirectory() as out:
            code = f"import jaxzero; jaxzero.train(out={out!r}, minutes={budget}, seed={seed})"
            began = time.monotonic()
            subprocess.run([sys.executable, "-c", code], check=True)
            seconds, agent = time.monotonic() - began, jaxzero.load(out)
            score("jaxzero", seconds, agent.network, agent.weights)


if __name__ == "__main__":
    cyclopts.run(main)

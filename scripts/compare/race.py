"""Times jaxzero and a peer in turn, on the same input."""

import statistics
from collections.abc import Callable
from typing import Any

from jaxzero.api.bench import compile_timed, time_in_turn


def race(
    title: str,
    count: int,
    ours: Callable[[Any], Any],
    theirs: Callable[[Any], Any],
    argument: Any,
    rounds: int,
) -> None:
    """Prints each side's median rate of `count` things a call, and the ratios round by round."""
    calls, compiling = zip(*(compile_timed(side, argument) for side in (ours, theirs)), strict=True)
    times = time_in_turn(list(calls), rounds, least=0.3)
    ratios = [peer / own for own, peer in zip(*times, strict=True)]
    own_rate, peer_rate = (count / statistics.median(side) for side in times)
    print(
        f"{title:<40} {own_rate:>11,.0f}/s against {peer_rate:>10,.0f}/s  "
        f"{statistics.median(ratios):5.1f}x ({min(ratios):.1f} to {max(ratios):.1f})  "
        f"compiling {compiling[0]:.1f} s against {compiling[1]:.1f} s",
        flush=True,
    )

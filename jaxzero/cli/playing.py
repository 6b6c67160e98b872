"""The commands that seat a player against a person or a GUI."""

import contextlib
import dataclasses
import io
import sys
from typing import Any

from cyclopts import Parameter

from jaxzero.cli.app import Json, Own, app, report, working


@Parameter(name="*")
@dataclasses.dataclass
class Effort:
    simulations: int | None = None
    """For each move. By default, the player's own number."""
    seconds: float | None = None
    """For each move."""


def _seated(player: str, effort: Effort | None, own: Own | None) -> tuple[Any, Any]:
    from jaxzero.api.playing import opponent
    from jaxzero.play.clock import Budget

    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    searcher = opponent(player, **vars(own or Own()))
    return searcher, Budget.checked(searcher, **vars(effort or Effort()))


@app.command
def serve(
    run: str,
    /,
    *,
    port: int = 8000,
    host: str = "127.0.0.1",
    allow_host: list[str] | None = None,
    own: Own | None = None,
    as_json: Json = False,
) -> None:
    """Play against a run in a browser, and see what it thinks.

    Args:
        run: A run, which may still be training, or an export.
        port: With 0, any that is free.
        host: The address to listen on. With 0.0.0.0, anyone who reaches this machine can play.
        allow_host: A name by which browsers reach this machine, beside localhost and its address.
    """
    with working():
        from jaxzero.api.playing import open_server, opponent

        searcher = opponent(run, **vars(own or Own()))
        print("Compiling.", file=sys.stderr)
        server, url = open_server(run, searcher, host, port, allow_host or ())
    report({"url": url}, as_json, f"Play at {url} and stop with Ctrl-C.")
    with working(), contextlib.closing(server):
        server.run()


@app.command
def play(
    player: str,
    /,
    *,
    side: str = "first",
    position: str | None = None,
    effort: Effort | None = None,
    own: Own | None = None,
    as_json: Json = False,
) -> None:
    """Play in the terminal, with hints and undo.

    Args:
        player: A run, RUN@ITERATION, an export, rollouts or zero.
        side: Yours: first, second, or its name, such as black.
        position: Where to start, in the game's notation.
    """
    out = sys.stderr if as_json else sys.stdout
    with working():
        from jaxzero.api import playing

        result = playing.play(*_seated(player, effort, own), side, position, sys.stdin, out)
    report(result, as_json, " ".join(result["moves"]))


@app.command
def engine(player: str, /, *, effort: Effort | None = None, own: Own | None = None) -> None:
    """Speak UCI for chess, or GTP for Go, Othello and Hex. A GUI's limits come before these.

    Args:
        player: A run, RUN@ITERATION, an export, rollouts or zero.
    """
    out = sys.stdout
    with working():
        from jaxzero.api import playing

        playing.engine(*_seated(player, effort, own), sys.stdin, out)

"""Seats a player against a person or a GUI."""

import dataclasses
import functools
import socket
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TextIO

import jax

from jaxzero.agents import Searcher, Thinker
from jaxzero.api.games import position as parse_position
from jaxzero.api.lineup import Entrant, Networks, line_up, searcher_of
from jaxzero.api.players import parse_player
from jaxzero.errors import UsageError, unknown
from jaxzero.games import Game
from jaxzero.games.contract import SpeaksGtp, SpeaksUci
from jaxzero.games.from_gym import GymTask
from jaxzero.play import terminal
from jaxzero.play.board import diagram_of, sides_of
from jaxzero.play.clock import Budget
from jaxzero.play.gtp import GtpEngine
from jaxzero.play.line import Line
from jaxzero.play.uci import UciEngine
from jaxzero.storage import RunFolder


def opponent(player: Entrant, game: str | Game | None, network: Networks) -> Searcher:
    """It computes as it does in a match."""
    searcher = searcher_of(line_up([player], game, network, exact=False).players[0])
    if searcher is None:
        raise UsageError(f"{player} has no search. Name a run, an export, rollouts or zero.")
    if isinstance(searcher.game, GymTask) or searcher.game.num_players != 2:
        raise UsageError(f"{player} is not for a game of two. Watch it with: jaxzero eval --gif")
    return searcher


def play(
    searcher: Searcher, budget: Budget, side: str, position: str | None, source: TextIO, out: TextIO
) -> dict[str, Any]:
    line = Line(searcher.game, parse_position(searcher.game, position))
    names = sides_of(diagram_of(line.game, line.state))
    players = {"first": 0, "second": 1} | {name.lower(): n for n, name in enumerate(names)}
    if side.lower() not in players:
        raise unknown("side", side, players)
    thinker = Thinker(searcher)
    if budget.seconds:
        thinker.warm_up(parse_position(searcher.game, None))
    return terminal.play(thinker, line, players[side.lower()], budget, source, out)


def engine(searcher: Searcher, budget: Budget, source: TextIO, out: TextIO) -> None:
    if isinstance(searcher.game, SpeaksUci):
        UciEngine(searcher, budget, out).run(source)
    elif isinstance(searcher.game, SpeaksGtp):
        GtpEngine(searcher, budget, out).run(source)
    else:
        raise UsageError(
            "An engine speaks UCI for chess, and GTP for Go, Othello and Hex. To play "
            f"{type(searcher.game).__name__}, use jaxzero serve or jaxzero play."
        )


def open_server(
    player: str | Path, searcher: Searcher, host: str, port: int, names: Collection[str] = ()
) -> tuple[Any, str]:
    """Returns a server that is compiled and listening, but not yet running, and its address."""
    from jaxzero.play import server  # Flask is slow to import.

    path, wanted, _ = parse_player(str(player))
    run = RunFolder(path)
    generations: Callable[[], list[int]] = run.generations if run.exists() else list
    iteration = run.best() if wanted == "best" else None if wanted is None else int(wanted)
    at = functools.partial(_generation, run, searcher)
    exhibit = server.Exhibit(path.name, searcher, iteration, generations, at, parse_position)
    listener = server.listen(host, port)
    app = server.make_app(exhibit, [host, *names])
    address, port = listener.getsockname()[:2]
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    address = f"[{address}]" if listener.family == socket.AF_INET6 else address
    return server.make_server(app, listener), f"http://{address}:{port}/"


def _generation(run: RunFolder, agent: Any, iteration: int) -> Searcher:
    if not run.exists():
        raise UsageError("Only a run has generations.")
    weights = run.load_generation(iteration, agent.weights)[1]
    return dataclasses.replace(agent, weights=jax.device_put(weights))

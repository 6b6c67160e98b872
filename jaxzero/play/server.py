"""The page's server. It keeps no games: each request holds its own, so tabs cannot meet."""

import dataclasses
import ipaddress
import socket
import threading
from collections.abc import Callable, Collection
from typing import Annotated, Any
from urllib.parse import urlsplit

import flask
import jax
import waitress
from pydantic import Field
from werkzeug.exceptions import HTTPException

from jaxzero.agents import Searcher, Thinker
from jaxzero.errors import UsageError
from jaxzero.games import Game, State
from jaxzero.play.advice import advise
from jaxzero.play.board import describe
from jaxzero.play.line import Line
from jaxzero.search.settings import MAX_SIMULATIONS, Simulations
from jaxzero.settings import Settings, Whole

MOST_BYTES = 2**18  # Of a request.
MOST_SECONDS = 10  # Of a search.
_MOST_MOVES = 10_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@dataclasses.dataclass(frozen=True)
class Exhibit:
    """What is served: a player, and its earlier selves."""

    name: str
    searcher: Searcher
    iteration: int | None  # The player's. None if it is to follow the newest.
    generations: Callable[[], list[int]]  # Asked each time, since the run may still be training.
    at: Callable[[int], Searcher]
    read_position: Callable[[Game, str], State]


class _Request(Settings):
    position: str = ""  # Where the game began, if not at the start.
    seed: Whole = 0  # For a start that is drawn at random.
    actions: Annotated[list[Whole], Field(max_length=_MOST_MOVES)] = Field(default_factory=list)
    generation: Whole | None = None
    simulations: Simulations = 0


class _Desk:
    def __init__(self, exhibit: Exhibit) -> None:
        self._exhibit, self._game = exhibit, exhibit.searcher.game
        self._thinker, self._thinking = Thinker(exhibit.searcher), threading.Lock()
        self._generation: int | None = None

    def warm_up(self) -> None:
        self._thinker.warm_up(self._replay(_Request())[0].state)
        self.position(_Request(actions=[self.position(_Request())["moves"][0]["action"]]))
        self.think(_Request())

    def about(self) -> dict[str, Any]:
        exhibit = self._exhibit
        return {
            "name": exhibit.name,
            "generations": exhibit.generations(),
            "generation": exhibit.iteration,
            "simulations": exhibit.searcher.settings.simulations,
            "most_simulations": MAX_SIMULATIONS * exhibit.searcher.can_search,
        }

    def position(self, request: _Request) -> dict[str, Any]:
        return describe(*self._replay(request))

    def think(self, request: _Request) -> dict[str, Any]:
        line = self._replay(request)[0]
        if line.standing.over:
            raise UsageError("The game is over, so there is no move.")
        with self._thinking:
            if (wanted := request.generation) != self._generation:
                searcher = self._exhibit.searcher if wanted is None else self._exhibit.at(wanted)
                self._thinker.searcher, self._generation = searcher, wanted
            self._thinker.forget()  # Or one tab's search would strengthen another's opponent.
            thought = self._thinker.think(line.state, request.simulations, MOST_SECONDS)
            advice = advise(self._thinker.searcher, line.state, thought)
        return advice | {"simulations": thought.simulations, "seconds": thought.seconds}

    def _replay(self, request: _Request) -> tuple[Line, list[str], list[int]]:
        if request.position.strip():
            line = Line(self._game, self._exhibit.read_position(self._game, request.position))
        else:
            line = Line(self._game, _start(self._game, request.seed))
        played, movers = [], []
        for action in request.actions:
            movers.append(line.standing.player)
            played.append(line.play(action))
        return line, played, movers


def make_app(exhibit: Exhibit, names: Collection[str] = ()) -> flask.Flask:
    """`names` are host names that it answers to, beside localhost and addresses in numbers."""
    app, desk = flask.Flask(__name__, static_folder="page", static_url_path=""), _Desk(exhibit)
    app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES
    desk.warm_up()

    @app.before_request
    def refuse_other_sites() -> None:
        # Another site can point its own name at this machine, and can post to it from its pages.
        request = flask.request
        if not _is_ours(request.headers.get("Host", ""), {"localhost", *map(str.lower, names)}):
            flask.abort(403, "Unknown host name. To use it, start the server with --allow-host.")
        if request.origin is not None and request.origin.partition("://")[2] != request.host:
            flask.abort(403, "Only this server's own page may call it.")

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    def asked() -> _Request:
        try:
            return _Request.checked(flask.request.get_json())
        except RecursionError:
            raise UsageError("The request is nested too deeply.") from None

    app.add_url_rule("/", "page", lambda: app.send_static_file("index.html"))
    app.add_url_rule("/api/about", "about", desk.about)
    app.add_url_rule("/api/position", "position", lambda: desk.position(asked()), methods=["POST"])
    app.add_url_rule("/api/think", "think", lambda: desk.think(asked()), methods=["POST"])
    app.register_error_handler(UsageError, lambda error: ({"error": str(error)[:2000]}, 400))
    app.register_error_handler(HTTPException, lambda x: ({"error": x.description}, x.code))
    return app


def _is_ours(host: str, names: Collection[str]) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name in names or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        raise UsageError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port."
        ) from None


def make_server(app: flask.Flask, listener: socket.socket) -> Any:
    """Its `run` serves until Ctrl-C."""
    return waitress.create_server(app, sockets=[listener], max_request_body_size=MOST_BYTES)


_start = jax.jit(lambda game, seed: game.init(jax.random.key(seed)), static_argnums=0)

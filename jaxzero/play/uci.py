"""The Universal Chess Interface (April 2006), from the engine's side."""

import contextlib
import dataclasses
import itertools
import math
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.metadata import version
from typing import Any, TextIO

import jax

from jaxzero.agents import Searcher, Thinker, Thought
from jaxzero.agents.thinker import MEGABYTES
from jaxzero.errors import UsageError
from jaxzero.games import State
from jaxzero.play.clock import OVERHEAD, Budget, allot
from jaxzero.play.line import Line
from jaxzero.play.protocol import LONGEST_LINE, commands
from jaxzero.search.settings import MAX_SIMULATIONS

# The default, the least and the most.
_SPINS = {"Hash": (MEGABYTES, 1, 4096), "Move Overhead": (round(1000 * OVERHEAD), 0, 5000)}
_NUMBERS = "wtime", "btime", "winc", "binc", "movestogo", "depth", "nodes", "mate", "movetime"
_INFO_SECONDS = 0.5


@dataclasses.dataclass(frozen=True)
class _Go:
    """One order to search."""

    state: State
    budget: Budget
    only: list[int] | None
    depth: int | None
    infinite: bool
    ponder: bool


class UciEngine:
    """The thread that calls `run` reads commands, and another searches."""

    def __init__(self, searcher: Searcher, budget: Budget, out: TextIO) -> None:
        """`budget` is for a `go` that sets no limit."""
        self._searcher, self._budget, self._out = searcher, budget, out
        self._game: Any = searcher.game
        self._options = {name: limits[0] for name, limits in _SPINS.items()}
        self._thinker: Thinker | None = None
        self._start, self._moves = "", list[str]()  # As `position` last gave them.
        self._line: Line | None = None
        self._refused = False  # Whether that command was.
        self._pool, self._speaking = ThreadPoolExecutor(1), threading.Lock()
        self._search: Future[None] | None = None
        self._stop, self._ponder_over = threading.Event(), threading.Event()
        self._endless = False

    def run(self, source: TextIO) -> None:
        handlers: dict[str, Callable[[list[str]], object]] = {
            "uci": self._identify,
            "isready": self._get_ready,
            "setoption": self._set_option,
            "ucinewgame": self._new_game,
            "position": self._position,
            "go": self._go,
            "stop": lambda _: self._halt(),
            "ponderhit": lambda _: self._ponder_over.set(),
            **dict.fromkeys(("debug", "register", "quit"), lambda _: None),
        }
        try:
            for line, whole in commands(source):
                # Unknown words are skipped, and the rest of the line is read.
                words = line.split()
                start = next((i for i, word in enumerate(words) if word in handlers), None)
                if start is None:
                    continue
                if words[start] == "quit":
                    return
                try:
                    if not whole:
                        self._refused |= words[start] == "position"
                        raise UsageError(f"A line may have at most {LONGEST_LINE:,} characters.")
                    handlers[words[start]](words[start + 1 :])
                except UsageError as error:
                    self._say(f"info string {' '.join(str(error).split())}")
            if self._search and not self._endless:  # A script's last search may finish.
                self._search.result()
        finally:
            self._halt()
            self._pool.shutdown()

    def _say(self, line: str) -> None:
        with self._speaking:
            print(line.encode("ascii", "replace").decode(), file=self._out, flush=True)

    def _identify(self, _: list[str]) -> None:
        self._say(f"id name jaxzero {version('jaxzero')}\nid author the jaxzero project")
        for name, (default, least, most) in _SPINS.items():
            self._say(f"option name {name} type spin default {default} min {least} max {most}")
        self._say("option name Ponder type check default false\nuciok")

    def _get_ready(self, _: list[str]) -> None:
        self._compile()
        self._say("readyok")

    def _compile(self) -> Thinker:
        if self._thinker is None:
            line = Line(self._game, self._read(self._game.format_fen(self._read("startpos"))))
            self._play(line, "e2e4")
            thinker = Thinker(self._searcher, self._options["Hash"])
            thinker.warm_up(line.state)
            self._thinker = thinker
        return self._thinker

    def _set_option(self, words: list[str]) -> None:
        name, _, value = " ".join(words[1:]).partition(" value ")
        if (name := name.title()) == "Ponder":
            return
        if name not in _SPINS:
            raise UsageError(f"There is no option {name[:40]!r}.")
        _, least, most = _SPINS[name]
        if not (re.fullmatch("[0-9]{1,9}", value) and least <= int(value) <= most):
            raise UsageError(f"{name} must be {least} to {most}, not {value[:20]!r}.")
        if name == "Hash" and int(value) != self._options[name]:
            self._halt()
            self._thinker = None
        self._options[name] = int(value)

    def _new_game(self, _: list[str]) -> None:
        self._halt()
        if self._thinker:
            self._thinker.forget()

    def _read(self, start: str) -> State:
        return _unclaimed(self._game, self._game.parse_position(start))

    def _play(self, line: Line, move: str) -> None:
        line.play(line.parse(move))
        line.state = _unclaimed(self._game, line.state)

    def _position(self, words: list[str]) -> None:
        split = words.index("moves") if "moves" in words else len(words)
        start, moves, self._refused = " ".join(words[:split]), words[split + 1 :], True
        if start.split()[:1] != ["startpos"] and not re.match(r"fen \S*/", start):
            raise UsageError("position takes startpos, or fen and a FEN, and then any moves.")
        start = start.removeprefix("fen ") if start.startswith("fen") else "startpos"
        # A GUI sends the whole game each time. Only the new moves need playing.
        if not (self._line and start == self._start and moves[: len(self._moves)] == self._moves):
            self._line, self._start, self._moves = Line(self._game, self._read(start)), start, []
        for move in moves[len(self._moves) :]:
            self._play(self._line, move)
            self._moves.append(move)
        self._refused = False

    def _go(self, words: list[str]) -> None:
        self._halt()
        thinker = self._compile()
        if self._line is None and not self._refused:
            self._position(["startpos"])
        self._stop.clear()
        self._ponder_over.clear()
        self._endless = "infinite" in words or "ponder" in words
        order = None if self._refused or not self._line else self._read_order(self._line, words)
        self._search = self._pool.submit(self._answer, thinker, order)

    def _read_order(self, line: Line, words: list[str]) -> _Go | None:
        if not (legal := line.legal()):
            return None
        given = {
            key: int(value)
            for key, value in itertools.pairwise(words)
            if key in _NUMBERS and re.fullmatch("-?[0-9]{1,18}", value)
        }
        side, limits = "wb"[line.standing.player], []
        if "movetime" in given:
            limits.append(given["movetime"] / 1000)
        if f"{side}time" in given:
            left, increment = (given.get(side + key, 0) / 1000 for key in ("time", "inc"))
            moves, overhead = max(given.get("movestogo", 0), 0), self._options["Move Overhead"]
            limits.append(allot(left, increment, moves, overhead / 1000) * (len(legal) > 1))
        # A tree search has no depth of its own. That of its best line stands in, up to a point.
        depth = given.get("depth", 2 * given["mate"] + 32 if "mate" in given else None)
        nodes = given.get("nodes", None if depth is None or limits else MAX_SIMULATIONS)
        budget = Budget(nodes, min(limits, default=None))
        wanted = words[words.index("searchmoves") :] if "searchmoves" in words else []
        return _Go(
            line.state,
            self._budget if budget == Budget() else budget,
            [legal[word] for word in wanted if word in legal] or None,
            depth,
            "infinite" in words,
            "ponder" in words,
        )

    def _halt(self) -> None:
        self._stop.set()
        self._ponder_over.set()
        if self._search:
            self._search.result()

    def _answer(self, thinker: Thinker, order: _Go | None) -> None:
        """Every `go` gets one `bestmove`, and an endless one not before it is told to end."""
        best = "0000"
        try:
            if order:
                moves = self._think(thinker, order)
                best = " ponder ".join(moves[:2])
            elif self._endless:
                self._ponder_over.wait()
        finally:
            self._say(f"bestmove {best}")

    def _think(self, thinker: Thinker, order: _Go) -> list[str]:
        said = time.monotonic()

        def think(budget: Budget, signal: threading.Event, depth: int | None = None) -> Thought:
            def stop() -> bool:
                nonlocal said
                if time.monotonic() - said > _INFO_SECONDS:
                    self._report(order.state, thinker.thought())
                    said = time.monotonic()
                if depth is not None and (so_far := thinker.thought()).simulations:
                    return (
                        signal.is_set() or len(so_far.line) >= depth or so_far.options[0].proof > 0
                    )
                return signal.is_set()

            return thinker.think(order.state, *budget, only=order.only, stop=stop)

        if order.infinite or order.ponder:
            signal = self._stop if order.infinite else self._ponder_over
            thought = think(Budget(seconds=math.inf), signal)
            if not signal.is_set():
                self._report(order.state, thought)
                signal.wait()
        if not (order.infinite or (order.ponder and self._stop.is_set())):
            thought = think(order.budget, self._stop, order.depth)
        return self._report(order.state, thought)

    def _report(self, state: State, thought: Thought) -> list[str]:
        """Sends an `info` line, and returns the best line's moves."""
        line, moves = Line(self._game, state), []
        with contextlib.suppress(UsageError):  # A learned model can imagine illegal moves.
            for action in thought.line:
                moves.append(line.play(action))
        self._say(
            f"info depth {len(moves)} score {_score(thought)} nodes {thought.simulations} "
            f"nps {thought.simulations / thought.seconds:.0f} time {1000 * thought.seconds:.0f} "
            f"pv {' '.join(moves)}"
        )
        return moves


def _score(thought: Thought) -> str:
    plies, value = thought.options[0].proof, thought.value
    if plies and abs(value) >= 1:
        return f"mate {(plies + 1) // 2 * round(value)}"
    # The usual reading of centipawns: 400 of them are odds of ten to one.
    return f"cp {round(800 / math.log(10) * math.atanh(0.999 * max(min(value, 1), -1)))}"


_unclaimed = jax.jit(lambda game, state: game.unclaimed(state), static_argnums=0)

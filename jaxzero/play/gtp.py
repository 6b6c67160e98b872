"""The Go Text Protocol, version 2, from the engine's side. It also serves Othello and Hex."""

import dataclasses
import inspect
import re
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, TextIO

import jax
import numpy as np

from jaxzero.agents import Searcher, Thinker
from jaxzero.errors import UsageError
from jaxzero.games import Owned, State
from jaxzero.games.contract import GTP_SPELLINGS
from jaxzero.games.go import Go9
from jaxzero.games.go.handicap import fixed_handicap
from jaxzero.games.notation import start_of
from jaxzero.play.clock import Budget, GoClock
from jaxzero.play.line import Line
from jaxzero.play.protocol import commands

_COLOURS = {"b": 0, "black": 0, "w": 1, "white": 1}
_SYNTAX = "syntax error"


class GtpEngine:
    """A method named `on_NAME` is the command NAME. A UsageError is its failure."""

    def __init__(self, searcher: Searcher, budget: Budget, out: TextIO) -> None:
        """`budget` is for a move with no clock."""
        self._budget, self._out = budget, out
        self._clocks: list[GoClock] = []
        self._handlers: dict[str, Callable[..., str | None]] = {
            name.removeprefix("on_"): method
            for name, method in inspect.getmembers(self)
            if name.startswith("on_") and (isinstance(searcher.game, Go9) or "handicap" not in name)
        }
        self._seat(searcher)
        self.on_clear_board()

    def _seat(self, searcher: Searcher) -> None:
        """Compiles all that a move needs, so that none of it happens on the clock."""
        self._game: Any = searcher.game
        self._thinker = Thinker(searcher)
        line = Line(self._game, start_of(self._game))
        line.state = _handed_to(self._game, line.state, 0)
        self._thinker.warm_up(line.state)
        line.play(min(line.legal().values()))
        line.standing  # noqa: B018

    def run(self, source: TextIO) -> None:
        for line, whole in commands(source):
            text = re.sub(r"[\x00-\x08\x0a-\x1f\x7f]", "", line).partition("#")[0]
            if not (words := text.split()):
                continue
            number = words.pop(0) if re.fullmatch("[0-9]+", words[0]) else ""
            try:
                reply = f"={number} {self._answer(words, whole or '#' in line) or ''}"
            except UsageError as error:
                reply = f"?{number} {error}"
            print(reply, end="\n\n", file=self._out, flush=True)
            if words[:1] == ["quit"]:
                return

    def _answer(self, words: list[str], whole: bool) -> str | None:
        if not whole:
            raise UsageError("line too long")
        if not words or (handler := self._handlers.get(words[0])) is None:
            raise UsageError("unknown command")
        try:
            inspect.signature(handler).bind(*words[1:])
        except TypeError:
            raise UsageError(_SYNTAX) from None
        return handler(*words[1:])

    def on_protocol_version(self, *_: str) -> str:
        return "2"

    def on_name(self, *_: str) -> str:
        return "jaxzero"

    def on_version(self, *_: str) -> str:
        return version("jaxzero")

    def on_known_command(self, name: str = "", *_: str) -> str:
        return str(name in self._handlers).lower()

    def on_list_commands(self, *_: str) -> str:
        return "\n".join(self._handlers)

    def on_quit(self, *_: str) -> None:
        pass

    def on_boardsize(self, size: str, rows: str | None = None) -> None:
        """Hex programs give both sides."""
        if {_whole(size), _whole(rows or size)} != {self._game.grid.rows}:
            raise UsageError("unacceptable size")
        self.on_clear_board()

    def on_clear_board(self, *_: str) -> None:
        self._begin(start_of(self._game))
        self._clocks = [clock.rewound() for clock in self._clocks]

    def _begin(self, state: State) -> None:
        self._line = Line(self._game, state)
        self._thinker.forget()

    def on_komi(self, text: str) -> None:
        if not re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", text):
            raise UsageError(_SYNTAX)
        komi = min(max(float(text), -1e9), 1e9)
        if isinstance(self._game, Go9) and komi != self._game.komi:
            game = dataclasses.replace(self._game, komi=komi)
            self._seat(dataclasses.replace(self._thinker.searcher, game=game))  # type: ignore[type-var]
            self._line.game = game

    def on_fixed_handicap(self, stones: str) -> str:
        if not (cells := fixed_handicap(self._game.size, _whole(stones))):
            raise UsageError("invalid number of stones")
        return self._place(cells)

    def on_place_free_handicap(self, stones: str) -> str:
        """It may place fewer than it is asked for, and places the most that are fixed."""
        if not 2 <= (count := _whole(stones)) < self._game.grid.size:
            raise UsageError("invalid number of stones")
        fitting = (fixed_handicap(self._game.size, n) for n in range(min(count, 9), 1, -1))
        return self._place(next(filter(None, fitting), [0, self._game.grid.size - 1]))

    def on_set_free_handicap(self, *vertices: str) -> None:
        cells = {name: cell for cell, name in enumerate(self._game.grid.cell_names())}
        wanted = {vertex.upper() for vertex in vertices}
        if not (2 <= len(wanted) == len(vertices) < len(cells) and wanted <= cells.keys()):
            raise UsageError("bad vertex list")
        self._place([cells[name] for name in wanted])

    def _place(self, cells: list[int]) -> str:
        if self._stones():
            raise UsageError("board not empty")
        self._begin(self._game.arrange(np.isin(self._game.grid.cells, cells).astype(np.int8), 1))
        return " ".join(self._game.grid.cell_names()[cell] for cell in cells)

    def _stones(self) -> list[str]:
        marks, names, *_ = self._game.diagram(self._line.state)
        return names[marks != "."].tolist()

    def _turn_of(self, colour: str) -> Line:
        """Returns a line that starts here, with `colour` to move."""
        if (player := _COLOURS.get(colour.lower())) is None:
            raise UsageError(_SYNTAX)
        return Line(self._game, _handed_to(self._game, self._line.state, player))

    def _make(self, turn: Line, action: int | None) -> None:
        """With no action, the game is over and the move a pass that changes nothing."""
        if action is not None:
            turn.play(action)
        self._line.states.append(turn.state)
        self._line.actions.append(-1 if action is None else action)

    def on_play(self, colour: str, vertex: str) -> None:
        turn, vertex = self._turn_of(colour), vertex.lower()
        if not re.fullmatch("[a-z][0-9]{1,2}|pass|swap(-pieces)?", vertex):
            raise UsageError(_SYNTAX)
        legal = {_spelled(name).lower(): action for name, action in turn.legal().items()}
        if (action := legal.get(_spelled(vertex))) is None and (legal or vertex != "pass"):
            raise UsageError("illegal move")
        self._make(turn, action)

    def on_genmove(self, colour: str) -> str:
        began, turn = time.monotonic(), self._turn_of(colour)
        action, name = self._choose(turn, colour)
        self._make(turn, action)
        if self._clocks:
            self._clocks[_COLOURS[colour.lower()]].spend(time.monotonic() - began)
        return name

    def on_reg_genmove(self, colour: str) -> str:
        return self._choose(self._turn_of(colour), colour)[1]

    def _choose(self, turn: Line, colour: str) -> tuple[int | None, str]:
        names = {action: _spelled(name) for name, action in turn.legal().items()}
        if len(names) < 2:
            return next(iter(names.items()), (None, "pass"))
        budget = self._budget
        if self._clocks:
            budget = Budget(seconds=self._clocks[_COLOURS[colour.lower()]].allot())
        action = self._thinker.think(turn.state, *budget).action
        return action, names[action]

    def on_undo(self, *_: str) -> None:
        if not self._line.actions:
            raise UsageError("cannot undo")
        self._line.undo()

    def on_time_settings(self, main: str, period: str, stones: str) -> None:
        clock = GoClock(_whole(main), _whole(period), _whole(stones))
        unlimited = clock.period > 0 and clock.stones == 0
        self._clocks = [] if unlimited else [clock.rewound(), clock.rewound()]

    def on_time_left(self, colour: str, seconds: str, stones: str) -> None:
        left, owed = _whole(seconds.partition(".")[0]), _whole(stones)
        if (player := _COLOURS.get(colour.lower())) is None:
            raise UsageError(_SYNTAX)
        if self._clocks:
            self._clocks[player].left, self._clocks[player].owed = left, owed

    def on_final_score(self, *_: str) -> str:
        """Every stone on the board counts as alive."""
        player, over, result = self._line.standing
        if isinstance(self._game, Owned):
            held = int(np.sum(_ownership(self._game, self._line.state), dtype=int))
            lead = held * (-1) ** player - getattr(self._game, "komi", 0)
            return f"{'BW'[lead < 0]}+{abs(lead):g}" if lead else "0"
        if not over:
            raise UsageError("cannot score")
        return f"{'BW'[result < 0]}+"

    def on_final_status_list(self, status: str) -> str:
        if status not in ("alive", "dead", "seki"):
            raise UsageError(_SYNTAX)
        return " ".join(self._stones()) if status == "alive" else ""

    def on_showboard(self, *_: str) -> str:
        return f"\n{self._game.draw(self._line.state)}"


def _whole(text: str) -> int:
    if not re.fullmatch("[0-9]{1,10}", text):
        raise UsageError(_SYNTAX)
    return int(text)


def _spelled(name: str) -> str:
    return GTP_SPELLINGS.get(name, name)


_handed_to = jax.jit(lambda game, state, player: game.handed_to(state, player), static_argnums=0)
_ownership = jax.jit(lambda game, state: game.ownership(state), static_argnums=0)

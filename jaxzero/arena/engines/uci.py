"""The Universal Chess Interface, from the side that runs the match."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from jaxzero.arena.engines.player import Engine, EngineSettings
from jaxzero.errors import UsageError, unknown
from jaxzero.games import State
from jaxzero.games.contract import SpeaksUci
from jaxzero.settings import Count

_LIMITS = ("movetime", "nodes", "depth")
_OPTION = re.compile(r"option\s+name\s+(.+?)\s+type\s+(\w+)(?:.*\smin\s+(-?\d+)\s+max\s+(-?\d+))?")


class UciSettings(EngineSettings):
    movetime: Count | None = None  # Milliseconds. 100, if no limit is given.
    nodes: Count | None = None
    depth: Count | None = None
    own: dict[str, str] = Field(default_factory=dict)  # The engine's options, in lower case.


class Uci(Engine):
    ability, suits = SpeaksUci, "chess"

    @classmethod
    def read_settings(cls, options: Mapping[str, Any]) -> UciSettings:
        ours = {key: options[key] for key in options.keys() & {*_LIMITS, "timeout", "processes"}}
        own = {key: options[key] for key in options if key not in ours}
        if not ours.keys() & _LIMITS:
            ours["movetime"] = 100
        settings = UciSettings.checked(ours | {"own": own})
        return settings.model_copy(
            update={"timeout": settings.timeout + (settings.movetime or 0) / 1000}
        )

    def greet(self) -> None:
        offered = {}
        for line in self.process.ask("uci"):
            if line == "uciok":
                break
            if option := _OPTION.match(line):
                offered[option[1].lower()] = option
        # An engine ignores an option that it cannot take, and would play at another strength.
        for key, value in self.settings.own.items():
            if key not in offered:
                names = [option[1] for option in offered.values()]
                raise unknown("engine option", key, [*names, *_LIMITS, "timeout", "processes"])
            name, kind, least, most = offered[key].groups()
            if kind == "check" and (value := value.lower()) not in ("true", "false"):
                raise UsageError(f"The engine's {name} must be true or false, not {value!r}.")
            whole = re.fullmatch(r"-?[0-9]{1,18}", value)
            if most and not (whole and int(least) <= int(value) <= int(most)):
                raise UsageError(f"The engine's {name} must be {least} to {most}, not {value!r}.")
            self.process.tell(f"setoption name {name} value {value}")

    def new_game(self) -> None:
        self.process.tell("ucinewgame")
        next(line for line in self.process.ask("isready") if line == "readyok")

    def move(self, state: State) -> str:
        line = " ".join(name for _, name in self.moves)
        position = f"startpos moves {line}" if line else f"fen {self.game.format_fen(state)}"
        self.process.tell(f"position {position}")
        limits = [f"{key} {value}" for key in _LIMITS if (value := getattr(self.settings, key))]
        replies = map(str.split, self.process.ask(f"go {' '.join(limits)}"))
        return next("".join(words[1:2]) for words in replies if words[:1] == ["bestmove"])

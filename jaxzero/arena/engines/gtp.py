"""The Go Text Protocol, version 2, from the controller's side."""

import itertools

from jaxzero.arena.engines.player import Engine
from jaxzero.games import State
from jaxzero.games.contract import GTP_SPELLINGS, SpeaksGtp

_COLOURS = ("black", "white")
_CLEAN_UP = "kgs-genmove_cleanup"


class Gtp(Engine):
    ability, suits = SpeaksGtp, "Go, Othello and Hex"

    def greet(self) -> None:
        self._cleans_up = {"undo", _CLEAN_UP} <= {*self._require("list_commands").split()}

    def new_game(self) -> None:
        self._told = 0  # How many of the moves the engine has on its board.
        for command in (*self.game.gtp_setup(), "clear_board"):
            self._require(command)

    def move(self, state: State) -> str | None:
        # Some Othello engines pass by themselves, and take no command that says so.
        if list(self.game.legal_names(state)) == ["pass"]:
            return "pass"
        for player, name in self.moves[self._told :]:
            command = f"play {_COLOURS[player]} {GTP_SPELLINGS.get(name, name)}"
            (self._ask if name == "pass" else self._require)(command)
        self._told = len(self.moves) + 1
        colour = _COLOURS[self.game.player(state)]
        name = self._require(f"genmove {colour}").lower()
        # Stones left on the board count as alive, so it must take the dead ones before it passes.
        if name == "pass" and self._cleans_up and self._ask("undo")[0]:
            name = self._require(f"{_CLEAN_UP} {colour}").lower()
        ours = {theirs: ours for ours, theirs in GTP_SPELLINGS.items()}
        return None if name == "resign" else ours.get(name, name)

    def _ask(self, command: str) -> tuple[bool, str]:
        """A reply begins with = for success or ? for failure, and ends with an empty line."""
        lines = itertools.dropwhile(lambda x: x[:1] not in ("=", "?"), self.process.ask(command))
        reply = "\n".join(itertools.islice(itertools.takewhile(bool, lines), 10_000))
        return reply[0] == "=", reply[1:].strip()

    def _require(self, command: str) -> str:
        succeeded, reply = self._ask(command)
        if not succeeded:
            raise self.process.error(f"refused {command!r}, saying {reply[:200]!r}")
        return reply

"""Seats outside engines at a batch of games, one process to each game."""

import abc
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, ClassVar

import jax
import numpy as np
from jaxtyping import PRNGKeyArray
from pydantic import Field

from jaxzero.arena.engines.process import Process, find_program
from jaxzero.arena.players import RESIGN, Numbers, Player
from jaxzero.errors import UsageError
from jaxzero.games import Game, State
from jaxzero.games.notation import notation_of
from jaxzero.settings import Count, Positive, Settings


class EngineSettings(Settings):
    timeout: Positive = 60.0  # Seconds that an answer may take.
    processes: Annotated[Count, Field(le=256)] = 1  # Games played at once.


class Engine(abc.ABC):
    """One side of a protocol, in one game at a time. Moves are in the game's notation."""

    ability: ClassVar[type]  # What a game needs in order to be played this way.
    suits: ClassVar[str]  # The built-in games that have it, in words.

    def __init__(self, process: Process, game: Any, settings: Any) -> None:
        self.process, self.game, self.settings = process, game, settings
        self.moves: list[tuple[int, str]] = []  # The game so far: who moved, and how.

    @classmethod
    def read_settings(cls, options: Mapping[str, Any]) -> EngineSettings:
        return EngineSettings.checked(options)

    @abc.abstractmethod
    def greet(self) -> None:
        """Checks that the engine speaks the protocol, and sets it up."""

    @abc.abstractmethod
    def new_game(self) -> None: ...

    @abc.abstractmethod
    def move(self, state: State) -> str | None:
        """Returns its move in `state`, where `moves` have led, or None if it resigns."""


class EnginePlayer(Player):
    """Starts its processes when first needed. `close` ends them."""

    def __init__(
        self, name: str, kind: type[Engine], command: str, options: Mapping[str, Any], game: Game
    ) -> None:
        if not isinstance(game, kind.ability):
            raise UsageError(f"{name} cannot play this game: its protocol is for {kind.suits}.")
        super().__init__(name)
        self._kind, self._game, self._notation = kind, game, notation_of(game)
        self._settings, self._words = kind.read_settings(options), find_program(name, command)
        self._engines: list[Engine] = []
        self.most_games = self._settings.processes

    def begin(self, games: int) -> None:
        while len(self._engines) < games:
            process = Process(self.name, self._words, self._settings.timeout)
            self._engines.append(self._kind(process, self._game, self._settings))
            self._engines[-1].greet()
        for engine in self._engines:
            engine.moves.clear()
            engine.new_game()

    def see(self, states: State, actions: Numbers) -> None:
        for row in np.flatnonzero(actions >= 0).tolist():
            state = _row(states, row)
            name = self._notation.format_move(state, actions[row])
            self._engines[row].moves.append((int(self._game.player(state)), name))

    def choose(self, key: PRNGKeyArray, states: State, rows: Numbers) -> Numbers:
        def ask(row: int) -> int:
            engine, state = self._engines[row], _row(states, row)
            if (name := engine.move(state)) is None:
                return RESIGN
            try:
                return self._notation.parse_move(state, name)
            except ValueError:
                line = " ".join(name for _, name in engine.moves)
                fault = f"played the illegal move {name[:20]!r}{f' after {line}' * bool(line)}"
                raise engine.process.error(fault) from None

        pool = ThreadPoolExecutor(len(rows))
        try:
            return np.array(list(pool.map(ask, rows)))
        finally:
            pool.shutdown(wait=False)  # After a fault, `close` ends the other waits.

    def close(self) -> None:
        with ThreadPoolExecutor(max(len(self._engines), 1)) as pool:
            list(pool.map(lambda engine: engine.process.close(), self._engines))
        self._engines.clear()


def _row(states: State, row: int) -> State:
    return jax.tree.map(lambda x: np.asarray(x)[row], states)

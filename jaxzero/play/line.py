"""One game in progress, on the host: its moves by name, and taking them back."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxzero.errors import UsageError
from jaxzero.games import Game, NamedMoves, Notation, State


class Standing(NamedTuple):
    player: int
    over: bool
    result: int  # For player 0, once it is over: 1, 0 or -1.


class Line:
    def __init__(self, game: Game, start: State) -> None:
        self.game = game
        self.states = [jax.device_get(start)]  # The start, and one after each move.
        self.actions: list[int] = []

    @property
    def state(self) -> State:
        return self.states[-1]

    @state.setter
    def state(self, state: State) -> None:
        self.states[-1] = jax.device_get(state)

    @property
    def standing(self) -> Standing:
        player, over, rewards, _ = jax.device_get(_look(self.game, self.state))
        return Standing(int(player), bool(over), int(np.sign(rewards[0])))

    def legal(self) -> dict[str, int]:
        return legal_moves(self.game, self.state)

    def parse(self, text: str) -> int:
        if isinstance(self.game, Notation):
            try:
                return self.game.parse_move(self.state, text)
            except ValueError as error:
                raise UsageError(str(error)) from None
        if (action := self.legal().get(text.strip())) is None:
            raise UsageError(f"{text[:20]!r} is not the number of a legal move.")
        return action

    def play(self, action: int) -> str:
        """Returns the move's name."""
        if action not in _legal_actions(self.game, self.state):
            raise UsageError(f"Move {len(self.actions) + 1}, the action {action}, is illegal.")
        name = move_name(self.game, self.state, action)
        self.states.append(jax.device_get(_step(self.game, self.state, np.int32(action))))
        self.actions.append(action)
        return name

    def undo(self, moves: int = 1) -> None:
        kept = len(self.actions) - moves
        del self.states[kept + 1 :], self.actions[kept:]


def move_name(game: Game, state: State, action: int) -> str:
    return game.format_move(state, action) if isinstance(game, Notation) else str(action)


def legal_moves(game: Game, state: State) -> dict[str, int]:
    """Returns the action of each legal move, by name."""
    if isinstance(game, NamedMoves):
        return game.legal_names(state)
    return {move_name(game, state, action): action for action in _legal_actions(game, state)}


def _legal_actions(game: Game, state: State) -> list[int]:
    return np.flatnonzero(_look(game, state)[3]).tolist()


@functools.partial(jax.jit, static_argnums=0)
def _look(game: Game, state: State) -> Any:
    over = game.is_terminal(state)
    return game.player(state), over, game.rewards(state), game.legal_actions(state) & ~over


@functools.partial(jax.jit, static_argnums=0)
def _step(game: Game, state: State, action: Any) -> State:
    return game.step(state, action)

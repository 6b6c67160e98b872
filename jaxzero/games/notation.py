"""Notation for games whose moves have fixed names and whose positions are lists of moves."""

import abc
import functools
import itertools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from jaxzero.errors import UsageError
from jaxzero.games.contract import Game, Notation, State

_END, _UNKNOWN = -1, -2  # Stand for a move in a line.


class PositionError(UsageError):
    """One of several texts is no position."""

    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


class NamedMoves(Game):
    """Gives a game the `Notation` ability, from the names of its moves."""

    @abc.abstractmethod
    def move_names(self) -> Sequence[str]:
        """Returns the lower-case name of each action."""

    def split_moves(self, text: str) -> Sequence[str]:
        return text.replace(",", " ").split()

    def format_move(self, state: State, action: int) -> str:
        return self.move_names()[int(action)]

    def parse_move(self, state: State, text: str) -> int:
        names, name = self.move_names(), text.strip().lower()
        playable = np.asarray(_playable(self, state))
        if name in names and playable[names.index(name)]:
            return names.index(name)
        if not playable.any():
            raise UsageError(f"{text[:20]!r} comes after the end of the game.")
        fault = "is illegal here" if name in names else "is not a move"
        choices = " ".join(itertools.compress(names, playable))
        raise UsageError(f"{text[:20]!r} {fault}. The legal moves are: {choices}.")

    def parse_position(self, text: str) -> State:
        return jax.tree.map(lambda x: x[0], self.parse_positions([text]))

    def parse_positions(self, texts: Sequence[str]) -> State:
        """Replays all the lines at once, on the device."""
        numbers = {name: action for action, name in enumerate(self.move_names())}
        tokens = [self.split_moves(text)[: self.max_steps + 1] for text in texts]
        lines = np.full((len(texts), self.max_steps + 1), _END, np.int32)
        for line, moves in zip(lines, tokens, strict=True):
            line[: len(moves)] = [numbers.get(move.lower(), _UNKNOWN) for move in moves]
        states, played = _replay(self, lines)
        for index, count in enumerate(played.tolist()):
            if count < len(tokens[index]):
                try:
                    self.parse_move(
                        jax.tree.map(lambda x, i=index: x[i], states), tokens[index][count]
                    )
                except UsageError as error:
                    place = f"Move {count + 1} of the position {texts[index][:200]!r}"
                    raise PositionError(index, f"{place}: {error}") from None
        return states


def notation_of(game: Game) -> Notation:
    if not isinstance(game, Notation):
        raise UsageError(
            f"{type(game).__name__} has no notation. Give it parse_position, parse_move and "
            "format_move, or derive it from NamedMoves."
        )
    return game


def parse_positions(game: Game, texts: Sequence[str]) -> State:
    """Returns a batch of positions, or raises a PositionError."""
    if isinstance(game, NamedMoves):
        return game.parse_positions(texts)
    notation, states = notation_of(game), []
    for index, text in enumerate(texts):
        try:
            states.append(notation.parse_position(text))
        except ValueError as error:
            raise PositionError(index, str(error)) from None
    return jax.tree.map(lambda *leaves: np.stack(leaves), *states)


@functools.partial(jax.jit, static_argnums=0)
def _playable(game: Game, state: State) -> Array:
    return game.legal_actions(state) & ~game.is_terminal(state)


@functools.partial(jax.jit, static_argnums=0)
def _replay(game: Game, lines: Int[Array, "batch moves"]) -> tuple[State, Int[Array, " batch"]]:
    """Plays each line as far as it is legal. Also returns how far that is."""

    def replay(line: Array) -> tuple[State, Array]:
        def play(_: Array, so_far: tuple[State, Array]) -> tuple[State, Array]:
            state, played = so_far
            action = jnp.maximum(line[played], 0)
            legal = (line[played] >= 0) & _playable(game, state)[action]
            after = game.step(state, action), played + 1
            return jax.tree.map(functools.partial(jnp.where, legal), after, so_far)

        return jax.lax.fori_loop(0, len(line), play, (game.init(jax.random.key(0)), jnp.int32(0)))

    return jax.vmap(replay)(lines)

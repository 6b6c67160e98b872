"""Notation for games whose moves have names and whose positions are lists of moves."""

import abc
import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from jaxzero.errors import UsageError
from jaxzero.games.contract import Game, Notation, State

MAX_POSITION_CHARACTERS = 2**20
_NO_NAME = -1
_MOVES_SHOWN = 40
_MOVES_AT_ONCE = 256


class PositionError(UsageError):
    """One of several texts is no position."""

    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


class NamedMoves(Game):
    """Gives a game the `Notation` ability, from the names of its moves.

    Only `move_names` is needed. The other hooks are for notations with more to them.
    """

    @abc.abstractmethod
    def move_names(self) -> Sequence[str]:
        """Returns the name of each action: for each naming in turn, if there are several."""

    def naming(self, state: State) -> Int[Array, "*actions"] | int:
        """Says which naming applies, to all actions or to each. It is traced.

        An action counted from the mover's side has another name for each player.
        """
        return 0

    def split_moves(self, text: str) -> Sequence[str]:
        return text.replace(",", " ").split()

    def set_up(self, text: str) -> tuple[State | None, str]:
        """Reads any board that the text begins with, and returns it with the moves that follow."""
        return None, text

    def format_start(self, state: State) -> str:
        """Writes a starting position for `set_up` to read, in a game that has more than one."""
        return ""

    def spell_out(self, state: State, text: str) -> Sequence[str]:
        """Returns the names of the legal moves that a shorthand stands for, if it is one."""
        return []

    def legal_names(self, state: State) -> dict[str, int]:
        """Returns the action of each legal move, by name."""
        names, numbers = _names(self).distinct, np.asarray(_playable_names(self, state))
        return {names[numbers[a]]: a for a in np.flatnonzero(numbers != _NO_NAME).tolist()}

    def format_move(self, state: State, action: int) -> str:
        return _names(self).distinct[np.asarray(_name_numbers(self, state))[int(action)]]

    def naming_of(self, state: State, actions: Int[Array, "*moves"]) -> Int[Array, "*moves"]:
        """Says which naming applies to some actions. It is traced."""
        return jnp.broadcast_to(self.naming(state), self.num_actions).at[actions].get(mode="clip")

    def format_moves(self, actions: Int[np.ndarray, " moves"], namings: np.ndarray) -> list[str]:
        """Names many moves at once, given what `naming_of` says of each."""
        names = _names(self)
        return [names.distinct[number] for number in names.by_action[namings, actions].tolist()]

    def parse_move(self, state: State, text: str) -> int:
        legal = self.legal_names(state)
        names = self._meaning(state, legal, text.strip())
        if len(names) > 1:
            raise UsageError(f"{text[:20]!r} is more than one step here. The first is {names[0]}.")
        return legal[names[0]]

    def _meaning(self, state: State, legal: dict[str, int], text: str) -> Sequence[str]:
        """Returns the names of the moves that a token stands for. The first is legal."""
        name = text.lower()
        if not legal:
            raise UsageError(f"{text[:20]!r} comes after the end of the game.")
        if meant := [known for known in legal if known.lower() == name] or self.spell_out(
            state, text
        ):
            return meant
        fault = "is illegal here" if name in _names(self).by_lower_case else "is not a move"
        choices = " ".join(list(legal)[:_MOVES_SHOWN])
        more = f" and {len(legal) - _MOVES_SHOWN} more" if len(legal) > _MOVES_SHOWN else ""
        raise UsageError(f"{text[:20]!r} {fault}. The legal moves are: {choices}{more}.")

    def parse_position(self, text: str) -> State:
        return jax.tree.map(lambda x: x[0], self.parse_positions([text]))

    def parse_positions(self, texts: Sequence[str]) -> State:
        """Replays all the lines at once, on the device, stopping only to spell out shorthands."""
        starts, lines = zip(
            *(self._read(index, text) for index, text in enumerate(texts)), strict=True
        )
        states, numbers = (
            jax.tree.map(lambda *leaves: np.stack(leaves), *starts),
            _names(self).by_lower_case,
        )
        while any(lines):
            wanted = np.full(
                (len(texts), min(self.max_steps, _MOVES_AT_ONCE) + 1), _NO_NAME, np.int32
            )
            for row, line in zip(wanted, lines, strict=True):
                known = [numbers.get(move.lower(), _NO_NAME) for _, move in line[: len(row) - 1]]
                row[: len(known)] = known
            states, played = jax.device_get(_replay(self, states, wanted))
            for index, line in enumerate(lines):
                del line[: played[index]]
                if line:
                    (place, move), state = line[0], jax.tree.map(lambda x, i=index: x[i], states)
                    try:
                        meant = self._meaning(state, self.legal_names(state), move)
                    except UsageError as error:
                        where = f"Move {place} of the position {texts[index][:200]!r}"
                        raise PositionError(index, f"{where}: {error}") from None
                    line[:1] = [(place, name) for name in meant]
        return jax.device_put(states)

    def _read(self, index: int, text: str) -> tuple[State, list[tuple[int, str]]]:
        """Returns where a line starts, and its moves with their places in the text."""
        try:
            if len(text) > MAX_POSITION_CHARACTERS:
                raise UsageError(f"It is over the limit of {MAX_POSITION_CHARACTERS:,} characters.")
            start, moves = self.set_up(text)
        except UsageError as error:
            raise PositionError(index, f"In the position {text[:200]!r}: {error}") from None
        line = list(enumerate(self.split_moves(moves), 1))
        return start_of(self) if start is None else jax.device_get(start), line


def scoresheet_moves(text: str) -> list[str]:
    """Splits moves as PGN and PDN write them, dropping tags, comments, numbers and the result."""
    bare = re.sub(r"\[[^][]*\]|\{[^{}]*\}|(?<![\w-])[0-9]{1,4}\.+|,", " ", text)
    return [move for move in bare.split() if move not in ("1-0", "0-1", "1/2-1/2", "*")]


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


@functools.cache
def start_of(game: Game) -> State:
    return jax.device_get(jax.jit(lambda: game.init(jax.random.key(0)))())


class _Names(NamedTuple):
    distinct: list[str]  # A name's number is its place here.
    by_action: Int[np.ndarray, "namings actions"]
    by_lower_case: dict[str, int]


@functools.cache
def _names(game: NamedMoves) -> _Names:
    names, numbers = np.unique(list(game.move_names()), return_inverse=True)
    if len(numbers) % game.num_actions:
        raise UsageError(
            f"{type(game).__name__}.move_names gives {len(numbers)} names "
            f"for {game.num_actions} actions."
        )
    by_name = {name.lower(): number for number, name in enumerate(names.tolist()) if name}
    return _Names(names.tolist(), numbers.reshape(-1, game.num_actions).astype(np.int32), by_name)


@functools.partial(jax.jit, static_argnums=0)
def _name_numbers(game: NamedMoves, state: State) -> Int[Array, " actions"]:
    return jnp.asarray(_names(game).by_action)[game.naming(state), jnp.arange(game.num_actions)]


@functools.partial(jax.jit, static_argnums=0)
def _playable_names(game: NamedMoves, state: State) -> Int[Array, " actions"]:
    playable = game.legal_actions(state) & ~game.is_terminal(state)
    return jnp.where(playable, _name_numbers(game, state), _NO_NAME)


@functools.partial(jax.jit, static_argnums=0)
def _replay(
    game: NamedMoves, states: State, lines: Int[Array, "batch moves"]
) -> tuple[State, Int[Array, " batch"]]:
    """Plays each line of name numbers as far as it is legal. Also returns how far that is."""

    def replay(state: State, line: Array) -> tuple[State, Array]:
        def play(so_far: tuple[State, Array, Array]) -> tuple[State, Array, Array]:
            state, played, _ = so_far
            named = (_playable_names(game, state) == line[played]) & (line[played] != _NO_NAME)
            legal, after = named.any(), game.step(state, jnp.argmax(named))
            return (
                jax.tree.map(functools.partial(jnp.where, legal), after, state),
                played + legal,
                legal,
            )

        start = state, jnp.int32(0), jnp.bool_(True)
        return jax.lax.while_loop(lambda so_far: so_far[2], play, start)[:2]

    return jax.vmap(replay)(states, lines)

"""What a game must do, and the abilities that it may add."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped, UInt8

from jaxzero.games.bitboard import pack, set_bits

# Any pytree of arrays. Search keeps one a node and replay one a sample, so it should be small.
type State = Any


class Game(abc.ABC):
    """The rules for one position, as pure functions. Make it a frozen dataclass."""

    num_actions: int
    max_steps: int  # No game lasts longer: one that gets this far is drawn.
    num_players: int = 2
    has_chance: bool = False  # Such a game keeps its key in its state.
    has_hidden_information: bool = False
    unusual_rewards: bool = False  # Tells the check that rewards which look flipped are meant.

    @property
    def max_legal_actions(self) -> int:
        """The most moves that one position can offer. A search node has this many slots."""
        return self.num_actions

    @abc.abstractmethod
    def init(self, key: PRNGKeyArray) -> State:
        """Returns a starting position, with player 0 to move."""

    @abc.abstractmethod
    def step(self, state: State, action: Int[Array, ""]) -> State:
        """Plays a legal move. After the end, zeroes the rewards and changes nothing else."""

    @abc.abstractmethod
    def legal_actions(self, state: State) -> Bool[Array, " actions"]:
        """Marks the legal moves. There is at least one until the game is over."""

    def list_actions(self, state: State) -> Int[Array, " slots"]:
        """Lists the legal moves, padded to `max_legal_actions` + 1 with `num_actions`.

        The last entry shows whether all of them fitted.
        """
        listed = set_bits(pack(self.legal_actions(state)), self.max_legal_actions + 1)
        return jnp.minimum(listed, self.num_actions)

    @abc.abstractmethod
    def player(self, state: State) -> Int[Array, ""]:
        """Says who moves."""

    @abc.abstractmethod
    def rewards(self, state: State) -> Float[Array, " players"]:
        """What the step that led here paid each player: 1 for a win and -1 for a loss."""

    @abc.abstractmethod
    def is_terminal(self, state: State) -> Bool[Array, ""]:
        """Says whether the game is over, for any reason."""

    def is_truncated(self, state: State) -> Bool[Array, ""]:
        """Says whether only a time limit ended a one-player task."""
        return jnp.bool_(False)

    @abc.abstractmethod
    def observe(self, state: State) -> Shaped[Array, "..."]:
        """The network's input, from the mover's side. Boards are [rows, columns, planes]."""

    def without_history(self, state: State) -> State:
        """Drops what only `step` needs. Replay stores this, to observe it and list its moves."""
        return state


@runtime_checkable
class Notation(Protocol):
    """Moves and positions as text. Runs on the host, and raises ValueError on bad text."""

    def parse_position(self, text: str) -> State: ...

    def parse_move(self, state: State, text: str) -> int: ...

    def format_move(self, state: State, action: int) -> str: ...


@runtime_checkable
class Drawable(Protocol):
    """A position as lines of text."""

    def draw(self, state: State) -> str: ...


class Diagram(NamedTuple):
    """A position as player 0 sees it. A move is made by clicking the cells that its name holds."""

    marks: Shaped[
        np.ndarray, "rows columns"
    ]  # A character for each cell, and a dot if it is empty.
    names: Shaped[np.ndarray, "rows columns"]  # What moves call each cell.
    style: str = "plain"  # Or squares, noughts, frame, felt, go, hex, checkers or chess.
    sides: tuple[str, str] = ("X", "O")  # Their names. In plain and squares, also their marks.


@runtime_checkable
class Diagrammed(Protocol):
    """A position as a board to click on. Runs on the host."""

    def diagram(self, state: State) -> Diagram: ...


class Legend(NamedTuple):
    """What a network's inputs and outputs mean, for an export. A game may have one as `legend`."""

    axes: Sequence[str]  # Of one observation.
    entries: Sequence[str]  # Along the last axis.
    actions: str
    view: str = "The same way up for every player."
    namings: Sequence[str] = ("always",)  # When each list of move names applies.


BOARD_AXES = "row, from the top", "column, from the left", "plane"
STONES = "the mover's stones", "the opponent's stones"
BY_CELL = "row * columns + column"


@runtime_checkable
class Pictured(Protocol):
    """A position as a frame of a GIF. Runs on the host."""

    def picture(self, state: State) -> UInt8[np.ndarray, "height width 3"]: ...


@dataclasses.dataclass(frozen=True, eq=False)
class Symmetry:
    """A turn or flip of the board that leaves the rules and the start as they are."""

    cells: Int[np.ndarray, " cells"]  # What stood on cell i, counted by rows, goes to cells[i].
    actions: Int[np.ndarray, " actions"]  # Move a becomes actions[a].


@runtime_checkable
class Symmetric(Protocol):
    """A game whose board observations can be turned."""

    def symmetries(self) -> Sequence[Symmetry]:
        """Returns all symmetries, the identity first."""


@runtime_checkable
class CellMoves(Protocol):
    """A game whose actions follow its board, so that a policy head can too.

    Action `cell * moves_per_cell + kind` belongs to that cell of the observation. Any actions
    after those, such as a pass, belong to no cell.
    """

    @property
    def moves_per_cell(self) -> int: ...


@runtime_checkable
class ColumnMoves(Protocol):
    """A game whose actions are its columns, where a plane marks the cell that each would fill."""

    @property
    def landing_plane(self) -> int: ...


@runtime_checkable
class ManySizes(Protocol):
    """A game whose boards differ in size. Observations are padded with zeros to the largest."""

    @property
    def sizes(self) -> Sequence[tuple[int, int]]:
        """The rows and columns of each."""

    @property
    def board_plane(self) -> int:
        """A plane with a mark in every row and column of the board, and none in the padding."""

    def size_of(self, state: State) -> Int[Array, ""]:
        """Returns a place in `sizes`."""

    def symmetries_at(self, size: int) -> Sequence[Symmetry]:
        """Returns as many for each size, the identity first. They leave the padding in place."""


@runtime_checkable
class Tactical(Protocol):
    """A game that can see two plies ahead without playing them."""

    def urgent_actions(self, state: State) -> Bool[Array, " actions"]:
        """Marks the moves that win at once, or else those that block such a move of the opponent.

        With neither, it marks none. Search takes it that every move left out is no better.
        """


@runtime_checkable
class Owned(Protocol):
    """A game that is won by holding more of the board, which lies the same way for both sides."""

    def ownership(self, state: State) -> Int[Array, "rows columns"]:
        """Scores each cell as if the game ended here: 1 for the mover, -1 for the opponent."""


@runtime_checkable
class Chained(Protocol):
    """A game where one move, as players count them, can take several steps."""

    def is_mid_move(self, state: State) -> Bool[Array, ""]: ...


@runtime_checkable
class OneHot(Protocol):
    """Each row of its observations has exactly one entry set, which a network can look up."""

    one_hot: bool


@runtime_checkable
class Puzzle(Protocol):
    """A one-player game with one goal, in which every move is always legal and can be undone.

    Solvers work on arrangements: a state's bytes, without its clock.
    """

    @property
    def goal(self) -> UInt8[np.ndarray, " pieces"]: ...

    @property
    def table_depth(self) -> int:
        """Solvers list all arrangements up to this many moves from the goal, at most 14."""

    def turn(self, arrangement: Array, action: Int[Array, ""]) -> Array: ...

    def undoing(self, action: Int[Array, ""]) -> Int[Array, ""]: ...

    def view(self, arrangement: Array) -> Array:
        """Returns its observation."""

    def scramble(self, key: PRNGKeyArray, depth: int) -> tuple[Array, Int[Array, " depth"]]:
        """Makes random moves from the goal. Returns the arrangement after each, and the moves."""

    def attempt(self, arrangement: Any) -> State:
        """Returns a game that starts from there."""


@runtime_checkable
class SpeaksUci(Protocol):
    """A game that UCI engines play. Its moves have UCI's names."""

    def format_fen(self, state: State) -> str: ...

    def unclaimed(self, state: State) -> State:
        """Lets a drawn game go on while there is a move. In UCI, draws are the GUI's to claim."""


GTP_SPELLINGS = {"swap": "swap-pieces"}


@runtime_checkable
class SpeaksGtp(Protocol):
    """A `NamedMoves` game that GTP engines play. Its cells have GTP's names; player 0 is black."""

    def gtp_setup(self) -> Sequence[str]:
        """Returns the commands that set an engine's rules, such as "boardsize 9"."""

    def handed_to(self, state: State, player: Int[Array, ""]) -> State:
        """Gives `player` the move, which in GTP either side may ask for at any time."""

"""Othello: outflank discs to flip them, and end with the most."""

import dataclasses
import re
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, Int8, PRNGKeyArray

from jaxzero.errors import UsageError
from jaxzero.games.bitboard import Bitboard, unpack
from jaxzero.games.contract import BOARD_AXES, BY_CELL, STONES, Diagram, Legend, Symmetry
from jaxzero.games.duel import GOING, Duel, status_of
from jaxzero.games.grid import AROUND, Grid, placements, stone_marks
from jaxzero.games.squares import SQUARES, board_of, planes, shift, slide, square

_LINES = np.array(AROUND)
_PASS = 64


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Discs:
    own: Bitboard  # Of the player to move.
    other: Bitboard
    moves: Bitboard  # Where that player may play.
    player: Int8[Array, ""]
    status: Int8[Array, ""]


def _moves(own: Bitboard, other: Bitboard) -> Bitboard:
    return slide(shift(own, _LINES) & other, other, _LINES).union() & ~(own | other)


def _position(own: Bitboard, other: Bitboard, player: Array) -> Discs:
    moves = _moves(own, other)
    stuck = ~(moves | _moves(other, own)).any()
    return Discs(own, other, moves, player, status_of(stuck, own.count() - other.count()))


@dataclasses.dataclass(frozen=True)
class Othello(Duel):
    """Othello. A move is f5 or pass; a position is moves, or 64 of X O - and the mover."""

    grid = Grid(8, 8, count_down=True)
    moves_per_cell = 1
    num_actions = 65
    max_steps = 120  # A pass is always followed by a disc.
    # Proven by H. Takizawa (github.com/eukaryo/reversi33) for any board with a full centre.
    max_legal_actions = 34
    legend = Legend(BOARD_AXES, STONES, f"{BY_CELL}. The last action passes.")

    def init(self, key: PRNGKeyArray) -> Discs:
        boards = board_of([28, 35]), board_of([27, 36]), board_of([19, 26, 37, 44])
        own, other, moves = jax.tree.map(jnp.asarray, boards)
        return Discs(own, other, moves, jnp.int8(0), jnp.int8(GOING))

    def move(self, state: Discs, action: Int[Array, ""]) -> Discs:
        disc = square(action)  # A pass lies off the board, and flips nothing.
        lines = slide(disc, state.other, _LINES)
        flipped = lines.only_if((lines & state.own).any()).union()
        return _position(state.other & ~flipped, state.own | flipped | disc, 1 - state.player)

    def legal_actions(self, state: Discs) -> Bool[Array, " actions"]:
        actions = np.arange(self.num_actions)
        must_pass = ~state.moves.any() & ~self.is_terminal(state)
        return unpack([state.moves], actions)[:, 0] | (actions == _PASS) & must_pass

    def observe(self, state: Discs) -> Bool[Array, "8 8 2"]:
        """The planes are the mover's discs and the opponent's."""
        return planes(state.own, state.other)

    def ownership(self, state: Discs) -> Int[Array, "8 8"]:
        discs = self.observe(state).astype(jnp.int8)
        return discs[..., 0] - discs[..., 1]

    def symmetries(self) -> list[Symmetry]:
        """Returns the four that keep the starting position."""
        keeping = [cells for cells in self.grid.turnings() if cells[27] in (27, 36)]
        return placements(keeping, self.num_actions)

    def move_names(self) -> Sequence[str]:
        return [*self.grid.cell_names(), "pass"]

    def split_moves(self, text: str) -> Sequence[str]:
        return re.findall(r"pass|[a-z]\d+|[^\s,]+", text, re.IGNORECASE)

    def spell_out(self, state: Discs, text: str) -> Sequence[str]:
        left_out = "pass" in self.legal_names(state) and text.lower() != "pass"
        return ["pass", text] if left_out else []

    def set_up(self, text: str) -> tuple[Discs | None, str]:
        marks = "".join(text.split()).upper().removesuffix(";").replace(".", "-")
        if not re.match("[XO-]{2}", marks):
            return None, text
        if stray := re.search("[^XO-]", marks):
            raise UsageError(f"{stray[0]!r} is not X, O or -.")
        if len(marks) != 65 or marks[-1] == "-":
            raise UsageError(
                f"A board is 64 of X, O and - from a1, then X or O to move. This has {len(marks)} "
                f"marks and ends in {marks[-1]!r}."
            )
        for centre in SQUARES[3:5, 3:5].ravel().tolist():
            if marks[centre] == "-":
                raise UsageError(
                    f"{self.move_names()[centre]!r} is in the centre, so it cannot be empty."
                )
        player = "XO".index(marks[-1])
        sides = [board_of(i for i in range(64) if marks[i] == mark) for mark in "XO"]
        return jax.jit(_position)(sides[player], sides[1 - player], np.int8(player)), ""

    def format_position(self, state: Discs) -> str:
        marks = "".join(stone_marks(self, state).ravel())
        return f"{marks.replace('.', '-')} {'XO'[state.player]}"

    def gtp_setup(self) -> Sequence[str]:
        return ["boardsize 8"]

    def handed_to(self, state: Discs, player: Int[Array, ""]) -> Discs:
        return jax.lax.cond(
            state.player == player, lambda: state, lambda: self.move(state, jnp.int32(_PASS))
        )

    def diagram(self, state: Discs) -> Diagram:
        return self.grid.diagram(stone_marks(self, state), "felt", ("Black", "White"))

    def draw(self, state: Discs) -> str:
        return self.grid.draw(stone_marks(self, state))

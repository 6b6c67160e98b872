"""The game around the moves: mate, stalemate, repetition, fifty moves and dead material."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Int8, Int16, PRNGKeyArray, UInt32

from jaxzero.games.bitboard import WORD, Bitboard, set_bits, stack
from jaxzero.games.chess.moves import KINDS, Board, legal_origins, play
from jaxzero.games.duel import GOING, OVER, Duel, status_of
from jaxzero.games.fusion import unfused
from jaxzero.games.squares import DARK, SQUARES, board_of, by_square

_QUIET_LIMIT = 100  # Plies with no capture and no pawn move.
_SALT = np.random.RandomState(0).randint(2**32, size=(2, 16), dtype=np.uint32)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Position:
    boards: Bitboard  # The fields of a Board, in one row.
    history: UInt32[Array, "2 100"]  # The hash of the position at each count of `quiet` so far.
    quiet: Int16[Array, ""]
    repeats: Int8[Array, ""]  # How often this position has come up before.
    ply: Int16[Array, ""]  # Since the game was set up.
    move_number: Int16[Array, ""]
    player: Int8[Array, ""]
    status: Int8[Array, ""]

    @property
    def board(self) -> Board:
        return Board.unstack(self.boards)

    @property
    def hash(self) -> UInt32[Array, " 2"]:
        """Two words that are equal for positions that count as the same."""
        mixed = jnp.concatenate(self.boards.words)[None] + _SALT
        for _ in range(3):
            mixed = (mixed ^ mixed >> 16) * np.uint32(0x45D9F3B)
        return jnp.sum(mixed ^ mixed >> 16, axis=1) + self.player.astype(jnp.uint32)


def _is_dead(board: Board) -> Bool[Array, ""]:
    """Neither side can mate: there is one knight and no more, or only bishops of one colour."""
    dark = board_of(DARK)
    both_colours = (board.bishops & dark).any() & (board.bishops & ~dark).any()
    harmless = jnp.where(
        board.knights.any(), (board.knights | board.bishops).count() == 1, ~both_colours
    )
    return harmless & ~(board.pawns | board.rooks).any()


@dataclasses.dataclass(frozen=True)
class ChessRules(Duel):
    """A draw that a player could claim, by repetition or fifty moves, is made at once."""

    draws: bool = True  # Without them, as in perft, only having no move ends a game.
    moves_per_cell = KINDS
    num_actions = 64 * KINDS
    max_steps = 1024
    max_legal_actions = 218

    def init(self, key: PRNGKeyArray) -> Position:
        def on_back_rows(*columns: int) -> Bitboard:
            return board_of(SQUARES[::7, columns].ravel())

        own, other, pawns = (
            board_of(rows.ravel()) for rows in (SQUARES[6:], SQUARES[:2], SQUARES[1::5])
        )
        pieces = (
            on_back_rows(1, 6),
            on_back_rows(2, 3, 5),
            on_back_rows(0, 3, 7),
            on_back_rows(0, 7),
        )
        return self.arrange(Board(own, other, pawns, *pieces, board_of([])), 0, 0, 1)

    def arrange(self, board: Board, player: int, quiet: int, move_number: int) -> Position:
        """Returns a position with no past, which has yet to be judged."""
        return Position(
            boards=stack(board),
            history=jnp.zeros((2, _QUIET_LIMIT), jnp.uint32),
            quiet=jnp.int16(quiet),
            repeats=jnp.int8(0),
            ply=jnp.int16(0),
            move_number=jnp.int16(move_number),
            player=jnp.int8(player),
            status=jnp.int8(GOING),
        )

    def move(self, state: Position, action: Int[Array, ""]) -> Position:
        """Leaves the status to `step`."""
        board, eventful = play(state.board, action)
        times = jnp.arange(_QUIET_LIMIT)
        after = dataclasses.replace(
            state,
            boards=stack(board),
            history=jnp.where((times == state.quiet)[None], state.hash[:, None], state.history),
            quiet=jnp.where(eventful, 0, state.quiet + 1),
            ply=state.ply + 1,
            move_number=state.move_number + state.player,
            player=1 - state.player,
        )
        (low, high), now = after.history, after.hash
        same = (low == now[0]) & (high == now[1]) & (times < after.quiet)
        return dataclasses.replace(after, repeats=jnp.sum(same, dtype=jnp.int8))

    def step(self, state: Position, action: Int[Array, ""]) -> Position:
        # Judging the very boards that are returned lets XLA find their moves once, for this and
        # for the caller's `legal_actions`.
        after = self.judge(super().step(state, action))
        status = jnp.where(self.is_terminal(state), OVER, after.status)
        return dataclasses.replace(after, status=status)

    def judge(self, state: Position) -> Position:
        """Sets the status. Mate counts even when a draw falls due."""
        origins, checked = legal_origins(state.board)
        stuck = ~origins.union().any()
        stale = (state.quiet >= _QUIET_LIMIT) | (state.repeats >= 2) | (state.ply >= self.max_steps)
        drawn = self.draws & (stale | _is_dead(state.board))
        return dataclasses.replace(state, status=status_of(stuck | drawn, -1 * (stuck & checked)))

    def _origins(self, state: Position) -> Bitboard:
        return legal_origins(state.board)[0].only_if(~self.is_terminal(state))

    def legal_actions(self, state: Position) -> Bool[Array, " actions"]:
        return unfused(by_square, self._origins(state)).ravel()

    def list_actions(self, state: Position) -> Int[Array, " slots"]:
        bits = set_bits(jnp.concatenate(self._origins(state).words), self.max_legal_actions + 1)
        word, bit = bits >> 5, bits & WORD - 1  # The top half of the board comes first.
        actions = bit * KINDS + word + (word >= KINDS) * (WORD - 1) * KINDS
        return jnp.where(word < 2 * KINDS, actions, self.num_actions)

    def observe(self, state: Position) -> Float[Array, "8 8 16"]:
        """Six planes for each side, then castling, en passant, repetition and the clock."""
        board = state.board
        kinds = stack(piece_boards(board))
        repeated = (~board_of([])).only_if(state.repeats > 0)
        rest = board.castlers, board.passant, repeated, ~board_of([])
        planes = by_square(stack([kinds & board.own, kinds & board.other, *rest]))
        scale = jnp.where(np.arange(16) == 15, state.quiet / _QUIET_LIMIT, 1)
        return jnp.where(planes, scale[None], 0).reshape(8, 8, 16)

    def without_history(self, state: Position) -> Position:
        return dataclasses.replace(state, history=None)  # type: ignore[arg-type]


def piece_boards(board: Board) -> list[Bitboard]:
    """Returns the pawns, knights, bishops, rooks, queens and kings of both sides."""
    queens = board.bishops & board.rooks
    return [
        board.pawns,
        board.knights,
        board.bishops ^ queens,
        board.rooks ^ queens,
        queens,
        board.kings,
    ]

"""Bitboards of 8 x 8 squares, for Othello, checkers and chess. Bit 0 is the top left.

A step is (rows down, columns right). Given an array of steps, a function works on all of them at
once and returns a row of boards. That keeps the compiled program small.
"""

import functools
import operator
from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from jaxzero.games.bitboard import WORD, Bitboard, unpack

SQUARES = np.arange(64).reshape(8, 8)
DARK = SQUARES[np.indices((8, 8)).sum(axis=0) % 2 == 1]


def board_of(squares: Iterable[int]) -> Bitboard:
    return Bitboard.of(squares, 64)


def square(number: Int[Array, ""]) -> Bitboard:
    return Bitboard.single(number, 64)


def planes(*boards: Bitboard) -> Bool[Array, "8 8 boards"]:
    return unpack(boards, SQUARES)


def by_square(boards: Bitboard) -> Bool[Array, "64 boards"]:
    """Unpacks a row of boards."""
    number = SQUARES.reshape(64, 1).astype(np.uint32)
    top, bottom = (word[None] for word in boards.words)
    return jnp.where(number < WORD, top, bottom) >> number % WORD & 1 != 0


def shift(board: Bitboard, steps: Int[np.ndarray, "*steps 2"]) -> Bitboard:
    """Moves every square by a step. Those that leave the board are lost."""
    down, right = np.moveaxis(steps, -1, 0)
    columns = np.where(right > 0, 255 << abs(right) & 255, 255 >> abs(right))
    landing = (columns * 0x01010101).astype(np.uint32)

    def word(index: int) -> Any:
        # A shift by 32 or more gives 0, so each step picks out the terms that concern it.
        terms = [
            op(source, bits.astype(np.uint32))
            for start, source in enumerate(board.words)
            for distance in [8 * down + right + WORD * (start - index)]
            for op, bits in [(operator.lshift, distance), (operator.rshift, -distance)]
            if np.any((bits >= 0) & (bits < WORD))
        ]
        return functools.reduce(operator.or_, terms, np.uint32(0)) & landing

    return Bitboard((word(0), word(1)))


def slide(board: Bitboard, through: Bitboard, steps: Int[np.ndarray, "*steps 2"]) -> Bitboard:
    """Returns the squares reached by repeating a step, up to the first that is not in `through`."""
    # The Kogge-Stone fill: each pass doubles the distance.
    for stride in (1, 2, 4):
        board |= shift(board, stride * steps) & through
        through &= shift(through, stride * steps)
    return shift(board, steps)


def upside_down(board: Bitboard) -> Bitboard:
    return Bitboard(_swap(_swap(board, 8, 0x00FF00FF), 16, 0x0000FFFF).words[::-1])


def half_turn(board: Bitboard) -> Bitboard:
    return upside_down(_swap(_swap(_swap(board, 1, 0x55555555), 2, 0x33333333), 4, 0x0F0F0F0F))


def _swap(board: Bitboard, width: int, lower: int) -> Bitboard:
    """Swaps neighbouring groups of `width` bits. `lower` marks the first of each pair."""
    return board.map(
        lambda word: word >> width & np.uint32(lower) | (word & np.uint32(lower)) << width
    )

"""Sets of cells as bits in 32-bit words. JAX cuts 64-bit integers short by default."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

WORD = 32


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Bitboard:
    """A wide unsigned integer, lowest word first.

    Each word is its own scalar, so that under `vmap` every operation runs along the batch.
    """

    words: tuple[Any, ...]

    @classmethod
    def of(cls, bits: Iterable[int], size: int) -> "Bitboard":
        """Returns a constant of `size` bits, with `bits` set."""
        number = sum(1 << int(bit) for bit in set(bits))
        return cls(tuple(np.uint32(number >> low & 0xFFFFFFFF) for low in range(0, size, WORD)))

    def _pairwise(self, op: Callable[[Any, Any], Any], other: "Bitboard") -> "Bitboard":
        return Bitboard(tuple(map(op, self.words, other.words)))

    def __and__(self, other: "Bitboard") -> "Bitboard":
        return self._pairwise(operator.and_, other)

    def __or__(self, other: "Bitboard") -> "Bitboard":
        return self._pairwise(operator.or_, other)

    def __invert__(self) -> "Bitboard":
        return Bitboard(tuple(~word for word in self.words))

    def __lshift__(self, distance: int) -> "Bitboard":
        return self >> -distance

    def __rshift__(self, distance: int) -> "Bitboard":
        skipped, rest = divmod(distance, WORD)

        def word(index: int) -> Any:
            return self.words[index] if 0 <= index < len(self.words) else np.uint32(0)

        def shifted(index: int) -> Any:
            return word(index) >> rest | word(index + 1) << WORD - rest if rest else word(index)

        return Bitboard(tuple(shifted(index + skipped) for index in range(len(self.words))))

    def any(self) -> Bool[Array, ""]:
        return functools.reduce(operator.or_, self.words) != 0


def pick(boards: Sequence[Bitboard], index: Int[Array, ""]) -> Bitboard:
    """Returns one of several constant boards."""
    return jax.tree.map(lambda *words: jnp.asarray(np.array(words)).at[index].get(), *boards)


def unpack(boards: Sequence[Bitboard], bits: Int[np.ndarray, "*cells"]) -> Bool[Array, "..."]:
    """Returns the given bits of each board, as [*cells, boards]."""
    hits: Any = np.uint32(0)
    for index, words in enumerate(zip(*(board.words for board in boards), strict=True)):
        mask = np.where(bits // WORD == index, 1 << bits % WORD, 0).astype(np.uint32)
        hits = jnp.expand_dims(jnp.stack(words), range(bits.ndim)) & mask[..., None] | hits
    return hits != 0

"""Operations on 64-bit words, for compiled loops."""

from typing import Any

import numpy as np
from numba import int64
from numba.extending import intrinsic

from qkanc.circuits.numba_cache import jitted


@intrinsic
def _ones(_: Any, word: Any) -> Any:
    return int64(int64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


count_ones: Any = _ones


@jitted
def lowest_one(word: int) -> int:
    return count_ones((word & -word) - 1)


@jitted
def scrambled(word: int) -> int:
    """A hash in which every bit depends on every bit of the word."""
    for _ in range(2):
        word = (word ^ (word >> 32 & 0xFFFFFFFF)) * 0x2545F4914F6CDD1D
    return word ^ (word >> 32 & 0xFFFFFFFF)


@jitted
def roll(dice: np.ndarray, sides: int) -> int:
    """A random number below `sides`. `dice` holds the generator's one word of state."""
    dice[0] = dice[0] * 6364136223846793005 + 1442695040888963407
    return (dice[0] >> 33 & 0x7FFFFFFF) * sides >> 31

"""What every kind of encoding provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from qkanc.base.builtin import Builtin, option
from qkanc.base.errors import InputError

Span = tuple[float, float]


@dataclass(frozen=True)
class Encoding(Builtin, ABC):
    """Bits for a control point that takes one of some evenly spaced values, its levels.

    The level is `empty_level` plus the weights of the bits that are set.
    """

    family = "encoding"

    @property
    @abstractmethod
    def weights(self) -> tuple[int, ...]:
        """How many levels each bit is worth."""

    @property
    @abstractmethod
    def span(self) -> Span | None:
        """The lowest and the highest value, or None if they are chosen from the data."""

    @abstractmethod
    def encode(self, level: int) -> tuple[int, ...]:
        """Bits that stand for this level."""

    @property
    def implications(self) -> tuple[tuple[int, int], ...]:
        """Pairs of bits in which the first may be set only if the second is."""
        return ()

    @property
    def empty_level(self) -> int:
        return -sum(weight for weight in self.weights if weight < 0)

    @property
    def level_count(self) -> int:
        return sum(map(abs, self.weights)) + 1


def range_option() -> Any:
    return option(None, doc="the lowest and highest value; `auto` chooses them for each curve")


def check_range(span: Span | None) -> None:
    if span is not None and not -1e100 < span[0] < span[1] < 1e100:
        raise InputError(
            f"[{span[0]:g}, {span[1]:g}] is not a usable range",
            hint="write [low, high], with low below high and both within ±1e100",
        )


def binary_digits(number: int, count: int) -> tuple[int, ...]:
    """The lowest `count` bits of a number, the least significant first."""
    return tuple(number >> place & 1 for place in range(count))

"""The unary encoding: the level is the number of set bits."""

from dataclasses import dataclass

from qkanc.base.builtin import option
from qkanc.encodings.encoding import Encoding, Span, check_range, range_option


@dataclass(frozen=True)
class Unary(Encoding):
    """`levels - 1` bits of equal worth. Every pattern is valid, and one flip is one step."""

    name = "unary"

    levels: int = option(doc="how many values a control point can take", low=2, high=1024)
    range: tuple[float, float] | None = range_option()

    def __post_init__(self) -> None:
        check_range(self.range)

    @property
    def weights(self) -> tuple[int, ...]:
        return (1,) * (self.levels - 1)

    @property
    def span(self) -> Span | None:
        return self.range

    def encode(self, level: int) -> tuple[int, ...]:
        return (1,) * level + (0,) * (self.levels - 1 - level)

"""Plain binary numbers over a range."""

from dataclasses import dataclass

from qkanc.base.builtin import option
from qkanc.encodings.encoding import Encoding, Span, binary_digits, check_range, range_option


@dataclass(frozen=True)
class Binary(Encoding):
    """`2^bits` evenly spaced values, with both ends of the range among them."""

    name = "binary"

    bits: int = option(doc="bits for each control point", low=1, high=32)
    range: tuple[float, float] | None = range_option()

    def __post_init__(self) -> None:
        check_range(self.range)

    @property
    def weights(self) -> tuple[int, ...]:
        return tuple(1 << place for place in range(self.bits))

    @property
    def span(self) -> Span | None:
        return self.range

    def encode(self, level: int) -> tuple[int, ...]:
        return binary_digits(level, self.bits)

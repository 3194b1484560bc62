"""The encoding of arXiv 2407.16020, Equations 3 and 4."""

from dataclasses import dataclass

from qkanc.base.builtin import option
from qkanc.base.errors import InputError
from qkanc.encodings.encoding import Encoding, Span, binary_digits

MOST_POWERS = 32


@dataclass(frozen=True)
class Radix2(Encoding):
    """One bit for each of 2^low … 2^high, and as many again for negative values when signed."""

    name = "radix2"

    low: int = option(doc="the exponent of the smallest bit", low=-100, high=100)
    high: int = option(doc="the exponent of the largest bit", low=-100, high=100)
    signed: bool = option(False, doc="whether each power also has a bit that subtracts it")

    def __post_init__(self) -> None:
        if not 0 < self._powers <= MOST_POWERS:
            raise InputError(
                f"`low` is {self.low} and `high` is {self.high}",
                hint=f"`high` must be at least `low`, and less than {MOST_POWERS} above it",
            )

    def __str__(self) -> str:
        return f"radix2({self.low}, {self.high}{', signed = true' if self.signed else ''})"

    @property
    def _powers(self) -> int:
        return self.high - self.low + 1

    @property
    def weights(self) -> tuple[int, ...]:
        signs = (1, -1) if self.signed else (1,)
        return tuple(sign << place for sign in signs for place in range(self._powers))

    @property
    def span(self) -> Span:
        largest = 2.0 ** (self.high + 1) - 2.0**self.low
        return (-largest if self.signed else 0.0, largest)

    def encode(self, level: int) -> tuple[int, ...]:
        steps = level - self.empty_level
        negative = binary_digits(max(-steps, 0), self._powers) if self.signed else ()
        return binary_digits(max(steps, 0), self._powers) + negative

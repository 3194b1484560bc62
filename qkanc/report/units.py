"""What a model's answers are called, and how they and their changes are written."""

from dataclasses import dataclass, replace
from math import ceil, log10

from qkanc.model.fitted import Fitted
from qkanc.network.network import spell
from qkanc.report.scales import amount, quoted

_BEFORE = "$£€¥₹"
_SMALL_RATE, _MOST_PER = 0.01, 10**12


@dataclass(frozen=True)
class Units:
    """`series` names each column of the answers: an output, or a class. `units` are the table's.

    A rate is written for `per` units of its `exposure`.
    """

    series: tuple[str, ...]
    units: tuple[str, ...]
    are_chances: bool
    exposure: str | None
    per: int = 1

    @staticmethod
    def of(fitted: Fitted) -> "Units":
        target, formats = fitted.network.target, fitted.recipe.schema.formats
        labels = tuple(map(spell, target.labels))
        if len(labels) == 2:
            labels = (labels[fitted.recipe.decision.positive],)
        units = tuple(formats[name].unit if name in formats else "" for name in target.names)
        return Units(labels or target.names, units, bool(labels), target.exposure)

    def for_rate(self, usual: float) -> "Units":
        """A small rate reads better for many units, as cases for each 10,000 people."""
        if not (self.exposure and 1 / _MOST_PER < usual < _SMALL_RATE):
            return self
        return replace(self, per=10 ** ceil(-log10(usual)))

    @property
    def factor(self) -> float:
        """From answers to the numbers on an axis."""
        return 100 if self.are_chances else self.per

    def subject(self, column: int = 0) -> str:
        """What an effect moves."""
        if self.are_chances:
            return (
                "each class's chance"
                if self.series[1:]
                else f"the chance of {quoted(self.series[0])}"
            )
        per = "unit" if self.per == 1 else f"{self.per:,} units"
        return self.series[column] + (f" per {per} of {self.exposure}" if self.exposure else "")

    def value(self, value: float, column: int = 0, digits: int = 3, signed: bool = False) -> str:
        if self.are_chances:
            return f"{100 * value:.1f}%"
        words, unit = amount(value * self.per, digits, signed), self.units[column]
        if unit and unit in _BEFORE:
            return words[: words[0] in "+−"] + unit + words.lstrip("+−")
        return f"{words}{' ' * (unit not in ('', '%'))}{unit}"

    def change(self, value: float, column: int = 0, signed: bool = True, digits: int = 3) -> str:
        """A difference of answers. That of two chances is in percentage points."""
        if self.are_chances:
            return f"{amount(round(100 * value, 1), signed=signed)} pts"
        return self.value(value, column, digits, signed)

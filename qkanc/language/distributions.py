"""What a column of a `sample` can be drawn from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from qkanc.base.builtin import Builtin, option
from qkanc.base.errors import InputError
from qkanc.language import limits
from qkanc.language.values import Varying

if TYPE_CHECKING:
    import numpy as np


class Distribution(Builtin):
    """Options that may vary from row to row reach `draw` as its operands."""

    family = "distribution"

    def operands(self) -> tuple[float | Varying, ...]:
        return ()

    def draw(self, random: "np.random.Generator", rows: int, *operands: Any) -> "np.ndarray":
        raise NotImplementedError


@dataclass(frozen=True)
class Uniform(Distribution):
    """Numbers spread evenly between two ends, which may be other columns."""

    name = "uniform"
    low: float | Varying = option(0.0, doc="The lower end.")
    high: float | Varying = option(1.0, doc="The upper end.")

    def __post_init__(self) -> None:
        if isinstance(self.low, float) and isinstance(self.high, float) and self.low > self.high:
            raise InputError("the lower end of `uniform` is above the upper", hint="swap them")

    def operands(self) -> tuple[float | Varying, ...]:
        return self.low, self.high

    def draw(self, random: "np.random.Generator", rows: int, *operands: Any) -> "np.ndarray":
        low, high = operands
        values = random.random(rows)
        values *= high - low
        values += low
        return values


@dataclass(frozen=True)
class Normal(Distribution):
    """Gaussian numbers. The mean and the deviation may be other columns."""

    name = "normal"
    mean: float | Varying = option(0.0, doc="The centre.")
    deviation: float | Varying = option(1.0, doc="The standard deviation.", low=0)

    def operands(self) -> tuple[float | Varying, ...]:
        return self.mean, self.deviation

    def draw(self, random: "np.random.Generator", rows: int, *operands: Any) -> "np.ndarray":
        mean, deviation = operands
        values = random.standard_normal(rows)
        values *= deviation
        values += mean
        return values


@dataclass(frozen=True)
class Choice(Distribution):
    """One of a list of numbers, or of a list of texts."""

    name = "choice"
    values: tuple[float | str, ...] = option(doc="What to choose from.")
    weights: tuple[float, ...] | None = option(
        None, doc="How likely each value is; `auto` makes them equal.", low=0
    )

    def __post_init__(self) -> None:
        if not self.values:
            raise InputError("`choice` has nothing to choose from", hint="write `choice([0, 1])`")
        if len({type(value) for value in self.values}) > 1:
            raise InputError("`choice` mixes numbers and text", hint="put every value in quotes")
        weights = self.weights
        if weights is not None and (len(weights) != len(self.values) or not any(weights)):
            raise InputError("`choice` needs one weight for each value, and not all of them 0")

    def draw(self, random: "np.random.Generator", rows: int, *operands: Any) -> "np.ndarray":
        import numpy as np

        values = np.array(self.values, object if isinstance(self.values[0], str) else float)
        if self.weights is None:
            return random.choice(values, rows)
        weights = np.divide(self.weights, max(self.weights))
        return random.choice(values, rows, p=weights / weights.sum())


@dataclass(frozen=True)
class Grid(Distribution):
    """Evenly spaced numbers, both ends included.

    The grids of one sample cross, and the last varies fastest.
    """

    name = "grid"
    lo: float = option(doc="The first point.")
    hi: float = option(doc="The last point.")
    points: int = option(doc="How many points.", low=1, high=limits.SAMPLE_ROWS)

    def draw(self, random: "np.random.Generator", rows: int, *operands: Any) -> "np.ndarray":
        """The operand is the number of rows that each point lasts."""
        import numpy as np

        return np.linspace(self.lo, self.hi, self.points)[
            np.arange(rows) // int(operands[0]) % self.points
        ]


DISTRIBUTIONS: tuple[type[Distribution], ...] = (Uniform, Normal, Choice, Grid)

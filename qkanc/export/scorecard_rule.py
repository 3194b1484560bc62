"""What a scorecard's points are worth, and how its total becomes a prediction."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from math import atanh, ceil, floor, log, log1p, log2
from typing import Literal

import numpy as np

from qkanc.curves.expression import Expr, variable
from qkanc.export.classes import chances, values
from qkanc.export.python_source import PYTHON
from qkanc.export.source_text import Dialect, statements
from qkanc.model.fitted import Fitted

# The usual scaling of credit scores: 600 points at odds of 50 to 1, and 20 more to double them.
PDO, BASE = 20.0, (600.0, 50.0)
# The input that matters most spans from this many points to ten times as many.
_FEWEST_POINTS = 100
# A point of a factor is at most 1%.
_LARGEST_FACTOR = 0.01
_CALLS = {name: call.removeprefix("math.") for name, call in PYTHON.calls.items()}
_BY_HAND = Dialect(_CALLS, PYTHON.assignment, "{:.15g}".format)

Kind = Literal["amount", "factor", "odds", "custom"]


def kind_of(fitted: Fitted) -> Kind:
    """Whether a point adds to the prediction, multiplies it, or multiplies the odds."""
    if (loss := fitted.recipe.loss).gives_probabilities:
        return "odds"
    if (links := set(loss.link_kinds(fitted.network.target.width))) == {"exp"}:
        return "factor"
    return "amount" if links <= {"none", "nonnegative"} else "custom"


def node_error(fitted: Fitted, error: float) -> float:
    """How far each node may be off, for a prediction within `error`. See `Rule.error`."""
    if (kind := kind_of(fitted)) == "odds":
        return 4 * atanh(min(error, 0.999)) / min(fitted.network.target.width, 2)
    return log1p(error) if kind == "factor" else error


@dataclass(frozen=True, eq=False)
class Rule:
    """Each node is `units * (total - origin)`.

    Of two classes, the node is turned to favour the positive one. Under `odds`, `pdo` points
    double them, and `base` is a total with its odds.
    """

    fitted: Fitted
    units: np.ndarray
    pdo: float = PDO
    base: tuple[float, float] = (0.0, 1.0)

    @staticmethod
    def of(
        fitted: Fitted,
        spans: np.ndarray,
        largest: float,
        pdo: float | None,
        base: tuple[float, float] | None,
    ) -> "Rule":
        """`spans` has each node's range over its widest input. No unit is above `largest`."""
        if (kind := kind_of(fitted)) == "odds":
            usual = (size * 10.0**power for power in count() for size in (PDO, 50, 100))
            pdo = pdo or next(each for each in usual if log(2) / each <= largest)
            base = base or (BASE if len(spans) == 1 else (0.0, 1.0))
            return Rule(fitted, np.full(len(spans), log(2) / pdo), pdo, base)
        largest = min(largest, _LARGEST_FACTOR) if kind == "factor" else largest
        own = np.full(len(spans), spans.max()) if fitted.network.target.labels else spans
        own = np.minimum(np.where(own > 0, own / _FEWEST_POINTS, 1e-3), largest)
        return Rule(fitted, 10.0 ** np.floor(np.log10(own)))

    @property
    def kind(self) -> Kind:
        return kind_of(self.fitted)

    @property
    def _is_turned(self) -> bool:
        return not self.fitted.recipe.decision.positive

    @property
    def per_node(self) -> np.ndarray:
        """The points for each unit that a node rises by."""
        return (-1 if self._is_turned else 1) / self.units

    @property
    def origin(self) -> np.ndarray:
        """The total at which a node is 0."""
        turn = 2 * self.fitted.recipe.loss.node_at(0.5) * self._is_turned
        return self.base[0] - self.pdo * log2(self.base[1]) + turn / self.units

    @property
    def cut_off(self) -> int:
        """Of two classes, the least total that gives the positive one."""
        return floor(round(float((self.origin + self.fitted.recipe.cut * self.per_node)[0]), 9)) + 1

    def error(self, points: np.ndarray) -> np.ndarray:
        """For totals that are off by these points, the most that each prediction is.

        It is a share of a `factor`, a probability under `odds`, and otherwise of the node.
        """
        nodes = points * self.units
        if self.kind == "odds":
            return np.tanh(np.sort(nodes)[-2:].sum(keepdims=True) / 4)
        return np.expm1(nodes.clip(max=700)) if self.kind == "factor" else nodes

    def formulas(self) -> list[str]:
        """For each node, its total's way to a value or a probability."""
        target, loss = self.fitted.network.target, self.fitted.recipe.loss
        if self.kind == "odds" and target.width > 1:
            return [f"weight = 2 ^ (total / {self.pdo:g})"]
        if self.kind == "odds":
            total, odds = self.base
            shifted = f"total {'+' if total < 0 else '-'} {abs(total):.15g}"
            return [
                f"odds = {odds:.15g} * 2 ^ (({shifted}) / {self.pdo:.15g})",
                "probability = odds / (1 + odds)",
            ]
        totals, exposure = [variable() for _ in self.units], variable()
        nodes = [_times(each, unit) for each, unit in zip(totals, self.units, strict=True)]
        if not target.labels:
            name, roots = "prediction", values(nodes, loss, exposure if target.exposure else None)
        elif target.width == 1:
            name, roots = "probability", chances(nodes, loss)[1:]
        else:
            name, roots = "score", loss.link(nodes)[:1]
        names = dict.fromkeys(totals, "total") | {exposure: "exposure"}
        found = (statements([root], names, _BY_HAND) for root in roots)
        return ["; ".join([*steps, f"{name} = {text}"]) for steps, (text,) in found]

    def chances(self, least: float, most: float) -> Iterator[tuple[int, float]]:
        """Under `odds`, some round totals in this range, each with its probability."""
        step = max(round(self.pdo), 1)
        first, last = (self.origin[0] + self.pdo * log2(odds) for odds in (1 / 999, 999))
        steps = range(ceil(max(first, least) / step), floor(min(last, most) / step) + 1)
        for total in (step * each for each in steps):
            yield total, 1 / (1 + 2 ** ((self.origin[0] - total) / self.pdo))


def _times(total: Expr, unit: float) -> Expr:
    return total / float(f"{1 / unit:.15g}") if unit < 1 else total * float(unit)

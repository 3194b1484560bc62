"""Rows, and the fit of a formula's numbers to them."""

from collections.abc import Sequence
from math import inf, log2
from typing import NamedTuple

import numpy as np

from qkanc.formulas.kernel import KINDS, TERM, TINY, levenberg_marquardt
from qkanc.formulas.length import EXPONENTS, spelling
from qkanc.formulas.tree import GROUP, Call, Sum, Term

# An error below this share of the target's spread is only the rounding of floats.
_ROUNDING = 1e-12


class Meter:
    """The work done so far, in units of about a microsecond. It stands in for the clock."""

    def __init__(self) -> None:
        self.work = 0.0


class Rows:
    """Weighted rows. `x[k]` is column k, and formulas may use only the `active` columns."""

    def __init__(
        self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, active: Sequence[int], meter: Meter
    ) -> None:
        self.x, self.y, self.weights, self.active, self.meter = x, y, weights, list(active), meter
        self.count, self.place = len(y), {column: k for k, column in enumerate(active)}
        own = x[self.active]
        self.logs = np.log(np.maximum(np.abs(own), TINY))
        self.table = np.ascontiguousarray(np.vstack([own, self.logs, y, weights]))
        least = dict(zip(active, own.min(axis=1), strict=True))
        self.positive = frozenset(column for column in active if least[column] > 0)
        self.signed = {column for column in active if least[column] < 0}
        self.binary = {k for k in active if least[k] == 0 and np.isin(x[k], (0, 1)).all()}
        centred = y - np.average(y, weights=weights**2)
        self.variance = float(np.mean((weights * centred) ** 2))
        self.floor = _ROUNDING**2 * self.variance + 1e-28 * float(np.mean((weights * y) ** 2))

    def take(self, chosen: np.ndarray, weights: np.ndarray | None = None) -> "Rows":
        """Some of the rows. What is known of each column's sign is still that of them all."""
        weights = self.weights[chosen] if weights is None else weights
        part = Rows(self.x[:, chosen], self.y[chosen], weights, self.active, self.meter)
        part.positive, part.signed, part.binary = self.positive, self.signed, self.binary
        return part

    def log_error(self, squares: float, unknowns: int) -> float:
        """Log2 of the error, as a share of the target's spread."""
        if unknowns >= self.count:
            return inf
        return log2((squares / (self.count - unknowns) + self.floor) / self.variance) / 2


class Fit(NamedTuple):
    numbers: np.ndarray
    free: np.ndarray  # which numbers were fitted
    squares: float
    centres: np.ndarray
    gram: np.ndarray


class Trace(NamedTuple):
    """A line of rows for each node or unknown."""

    values: np.ndarray
    slopes: np.ndarray
    jacobian: np.ndarray
    residuals: np.ndarray


# What a number is to a fit. Each fit frees the numbers up to some level.
FREE, COEFFICIENT, EXPONENT, NEW_EXPONENT, FIXED = range(5)


class Tape:
    """A formula, laid out for the kernel. `new` is a part that has just been added to it."""

    def __init__(self, formula: Sum, rows: Rows, new: Term | Call | None = None) -> None:
        self.formula, self._active = formula, rows.active
        nodes, numbers, levels, owners = [KINDS[GROUP], 0, 0, 0], [1.0], [FIXED], [0]
        width = len(rows.active)
        self.sum_nodes = [0]  # in the order of `sums`
        self.term_nodes: dict[int, list[int]] = {}

        def lay(terms: Sum, parent: int, in_group: bool, outer_level: int) -> None:
            # A bracket's scale is its term's to set, so one term inside stays as it is.
            pivot = next((t for t in terms if abs(t.coefficient) == 1), None) if in_group else None
            own_nodes = self.term_nodes[parent] = []
            for term in terms:
                node, start = len(nodes) // 4, len(numbers)
                level = NEW_EXPONENT if term is new else outer_level
                loose = FIXED if term is pivot else level
                own_nodes.append(node)
                nodes.extend((TERM, parent, start, 0))
                numbers.extend([term.coefficient] + [0.0] * width)
                simple = COEFFICIENT if spelling(term.coefficient) else FREE
                levels.append(FIXED if term is pivot else simple)
                levels.extend([loose if k in rows.positive else FIXED for k in rows.active])
                owners.extend([start] * (width + 1))
                for column, exponent in term.powers:
                    numbers[at := start + 1 + rows.place[column]] = exponent
                    if column not in rows.signed and column not in rows.binary:
                        levels[at] = loose if exponent in EXPONENTS else FREE
                for call in term.calls:
                    inner, own = len(nodes) // 4, NEW_EXPONENT if call is new else level
                    self.sum_nodes.append(inner)
                    nodes.extend((KINDS[call.function], node, len(numbers), 0))
                    numbers.append(call.exponent)
                    simple = own if call.exponent in EXPONENTS else FREE
                    levels.append(FIXED if call.function == "exp" else simple)
                    owners.append(start)
                    lay(call.terms, inner, call.function == GROUP, own)

        lay(formula, 0, False, EXPONENT)
        self._nodes, self.numbers = np.array(nodes), np.array(numbers, dtype=float)
        self.levels, self.owners = np.array(levels), np.array(owners)
        places = np.arange(len(numbers))
        self._unknowns = np.column_stack(
            [places, self._nodes[2::4].searchsorted(places, "right") - 1]
        )
        rows.meter.work += 12 * len(nodes)

    def up_to(self, level: int) -> np.ndarray:
        return np.flatnonzero(self.levels <= level)

    def _run(
        self, rows: Rows, numbers: np.ndarray, free: np.ndarray, steps: int, tolerance: float
    ) -> tuple[Fit, np.ndarray]:
        count, side, size = len(self._nodes) // 4, len(free) + 1, len(numbers)
        numbers = np.concatenate([numbers, numbers])
        traces = np.empty((3 * count + side, rows.count))
        results = np.zeros(2 + 3 * side + 2 * side**2)
        formula = self._nodes, count, numbers, size, self._unknowns[free], len(free)
        table = rows.table, len(rows.active), rows.count
        levenberg_marquardt(*formula, *table, steps, tolerance, traces, results)
        each_row = 0.008 * count + 0.00006 * side**2
        rows.meter.work += 60 + results[1] * rows.count * each_row
        gram = results[2 + side :][: side**2].reshape(side, side)[:-1, :-1]
        squares = float(results[0]) if np.isfinite(gram).all() else inf
        return Fit(numbers[size:], free, squares, results[2 : 1 + side], gram), traces

    def fit(
        self,
        rows: Rows,
        free: np.ndarray,
        start: np.ndarray | None = None,
        steps: int = 30,
        tolerance: float = 1e-4,
    ) -> Fit:
        return self._run(rows, self.numbers if start is None else start, free, steps, tolerance)[0]

    def trace(self, rows: Rows, free: np.ndarray) -> Trace | None:
        """The values and slopes as the formula stands. None if any is not finite."""
        fit, traces = self._run(rows, self.numbers, free, 0, 0.0)
        count = len(self._nodes) // 4
        if fit.squares == inf:
            return None
        nodes, jacobian = traces[: 3 * count], traces[3 * count : -1]
        return Trace(nodes[::3], nodes[1::3], jacobian, traces[-1])

    def rough_length(self, numbers: np.ndarray) -> float:
        """About the bits that the formula will have once these numbers are snapped."""
        is_coefficient = self.owners == np.arange(len(numbers))
        sizes = np.abs(numbers[~is_coefficient])
        misses = np.abs(2 * sizes - np.rint(2 * sizes))
        calls = len(self.sum_nodes) - 1
        exponents = 4.0 * np.count_nonzero(sizes > 0.1) + 6.0 * np.count_nonzero(misses > 0.15)
        return float(exponents + 6 * (is_coefficient.sum() - 1) + 2 * calls)

    def with_numbers(self, numbers: np.ndarray) -> Sum:
        stream = iter(numbers[1:].tolist())

        def read(terms: Sum) -> Sum:
            found = []
            for term in terms:
                coefficient = next(stream)
                powers = tuple([(k, own) for k in self._active if (own := next(stream))])
                calls = []
                for call in term.calls:
                    exponent = next(stream)
                    calls.append(Call(call.function, read(call.terms), exponent))
                found.append(Term(coefficient, powers, tuple(calls)))
            return tuple(found)

        return read(self.formula)

"""The short products and sums of columns that a formula may grow by, with their values."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import gcd

import numpy as np

from qkanc.formulas.fitting import Rows
from qkanc.formulas.length import factor_bits, length
from qkanc.formulas.tree import GROUP, ONE, Call, Sum, Term, evaluate, power_of

_PRODUCTS, _MONOMIAL_INNERS, _INNERS = 3000, 450, 320
# A column that reaches further than this is no angle in radians.
_LARGEST_ANGLE = 40


class Dictionary:
    """Candidate factors, as lines of single floats that are scaled to at most 1."""

    def __init__(self, values: np.ndarray, bits: np.ndarray, term: Callable[[int], Term]) -> None:
        sizes = np.abs(values).max(axis=1, initial=0)
        usable = np.isfinite(sizes) & (sizes > 0)
        self.sizes, self.bits, self.term = np.where(usable, sizes, 1), bits, term
        self.values = (values / self.sizes[:, None]).astype(np.float32, copy=False)
        self.values[~usable] = 0
        self.squares = self.values**2


def listed(terms: Sequence[Term], rows: Rows) -> Dictionary:
    values = np.array([evaluate((term,), rows.x) for term in terms]).reshape(-1, rows.count)
    return Dictionary(values, np.array([factor_bits(term) for term in terms]), terms.__getitem__)


def _shortest_products(options: list[list[Term]], count: int) -> tuple[np.ndarray, np.ndarray]:
    """The shortest products of one factor from each list: the choices, and their bits."""
    choices, bits = np.zeros((1, 0), int), np.zeros(1)
    for own in options:
        totals = (bits[:, None] + [factor_bits(term) for term in own]).ravel()
        kept = np.argsort(totals, kind="stable")[:count]
        choices, bits = np.column_stack([choices[kept // len(own)], kept % len(own)]), totals[kept]
    return choices, bits


def _product(options: list[list[Term]], choice: np.ndarray) -> Term:
    factors = [own[k] for own, k in zip(options, choice.tolist(), strict=True) if k]
    powers = tuple(each for term in factors for each in term.powers)
    return Term(1.0, powers, tuple(each for term in factors for each in term.calls))


def _powers(rows: Rows, column: int, exponents: Sequence[float]) -> list[Term]:
    if column in rows.binary:
        return [ONE, power_of(column)]
    allowed = (
        each
        for each in exponents
        if (each > 0 or rows.x[column].all()) and (each % 1 == 0 or column not in rows.signed)
    )
    return [ONE, *(power_of(column, each) for each in allowed)]


def _factors(rows: Rows, column: int) -> list[Term]:
    """Powers of a column; and if it has a natural scale, some curves of it, alone and in pairs."""
    powers = _powers(rows, column, (1, -1, 2, -2, 3, -3, 0.5, -0.5, 4, 5, 6))
    x, square = power_of(column), power_of(column, 2)
    calls = [Call("log", (x,))] * (column in rows.positive)
    if 0.5 < np.abs(rows.x[column]).max() < _LARGEST_ANGLE and column not in rows.binary:
        calls += [Call(name, (own,)) for name in ("sin", "cos") for own in (x, square)]
        calls += [Call("exp", (own,)) for own in (x, x.scaled(-1), square.scaled(-1))]
        for own in (square,) if column in rows.signed else (x, square):
            calls += [Call("log", (ONE, own)), Call(GROUP, (ONE, own), -1.0)]
    curves = [each.alone() for each in calls]
    pairs = [a.times(b) for a, b in combinations([*powers[1:4], *curves[:5]], 2) if b.calls]
    return [*powers, *curves, *pairs]


def _pairs(rows: Rows) -> Iterator[tuple[int, int]]:
    """The pairs of columns that are near enough in scale to be added."""
    spreads = {k: rows.x[k].std() for k in rows.active if k not in rows.binary}
    for a, b in combinations(spreads, 2):
        if spreads[b] / 20 < spreads[a] < spreads[b] * 20:
            yield a, b


def products(rows: Rows) -> Dictionary:
    options = [_factors(rows, column) for column in rows.active]
    choices, bits = _shortest_products(options, _PRODUCTS)
    values = np.ones((len(bits), rows.count))
    for own, chosen in zip(options, choices.T, strict=True):
        used = np.flatnonzero(chosen)
        values[used] *= np.array([evaluate((term,), rows.x) for term in own])[chosen[used]]
    differences = [(power_of(a), power_of(b, 1, -1.0)) for a, b in _pairs(rows)]
    shapes = (GROUP, 1.0), (GROUP, 2.0), ("cos", 1.0), ("sin", 1.0)
    extra = [Call(name, each, power).alone() for each in differences for name, power in shapes]
    ratios = [Term(1.0, ((a, 1.0), (b, -1.0))) for a, b in combinations(sorted(rows.positive), 2)]
    extra += [Call("log", (each,), power).alone() for each in ratios for power in (1.0, -1.0)]
    rows.meter.work += 0.02 * values.size

    def term(index: int) -> Term:
        return _product(options, choices[index]) if index < len(bits) else extra[index - len(bits)]

    return Dictionary(
        np.vstack([values, *(evaluate((each,), rows.x) for each in extra)]),
        np.array([*bits, *map(factor_bits, extra)]),
        term,
    )


def inners(rows: Rows) -> list[Sum]:
    """What a new curve may be a curve of. Powers of one product count as one."""
    columns = [column for column in rows.active if column not in rows.binary]
    options = [_powers(rows, column, (1, -1, 2, -2)) for column in columns]
    found: list[Sum] = []
    for choice in _shortest_products(options, _MONOMIAL_INNERS)[0][1:]:
        term = _product(options, choice)
        if term.powers[0][1] > 0 and gcd(*(int(each) for _, each in term.powers)) == 1:
            found.append((term,))
    for a, b in _pairs(rows):
        difference = power_of(a), power_of(b, 1, -1.0)
        found += [difference, (power_of(a), power_of(b)), (power_of(a, 2), power_of(b, 2))]
        for own in (own for k, own in zip(columns, options, strict=True) if k not in (a, b)):
            found += [(Term(1.0, each.powers, (Call(GROUP, difference),)),) for each in own[1:3]]
    return sorted(found, key=length)[:_INNERS]

"""The named curves of one inner, at many scales, for a free curve to be matched with."""

from collections.abc import Callable, Iterator
from math import pi
from typing import NamedTuple

import numpy as np

from qkanc.formulas.dictionary import Dictionary
from qkanc.formulas.fitting import Rows
from qkanc.formulas.length import factor_bits
from qkanc.formulas.tree import GROUP, ONE, Call, Sum, Term, as_term, evaluate, power_of, scaled

Shape = Callable[[Sum], Call]


def _plain(function: str) -> Shape:
    return lambda z: Call(function, z)


def _one_plus(function: str, power: float = 1.0) -> Shape:
    return lambda z: Call(function, (ONE, *z), power)


def _one_and_exp(sign: float, power: float) -> Shape:
    return lambda z: Call(GROUP, (ONE, Call("exp", z).alone(sign)), power)


def _square(z: Sum, sign: float) -> Term:
    return Call(GROUP, z, 2.0).alone(sign)


# Shapes that are odd or even, so that one sign of the argument is enough.
_SYMMETRIC = [
    *map(_plain, ("tanh", "atan", "asin", "cosh", "sinh")),
    lambda z: Call("cosh", z, -1.0),
]
_LOPSIDED = [
    _plain("exp"),
    _plain("acos"),
    _one_plus("log"),
    *(_one_plus(GROUP, power) for power in (-1.0, 0.5, -0.5)),
    *(_one_and_exp(*each) for each in ((-1.0, 1.0), (-1.0, -1.0), (1.0, -1.0))),
]
# Shapes with a step, a peak or a corner, which may lie anywhere among the rows.
_LOCAL: list[Shape] = [
    _one_and_exp(1.0, -1.0),
    lambda z: Call("exp", (_square(z, -1.0),)),
    lambda z: Call(GROUP, (ONE, _square(z, 1.0)), -1.0),
    _plain("abs"),
]
_SIN, _COS, _EXP, _LOG = map(_plain, ("sin", "cos", "exp", "log"))
_NATURAL = 0.5, 1.0, 2.0, pi, 2 * pi


class _Batch(NamedTuple):
    """shape(rate * argument + shift), for each rate and shift."""

    shape: Shape
    argument: Sum
    rates: np.ndarray
    shifts: np.ndarray


def _batches(argument: Sum, u: np.ndarray, power: float) -> Iterator[_Batch]:
    ordered = np.sort(u)
    places = ordered[(np.linspace(0.05, 0.95, 7) * len(u)).astype(int)]
    spread, typical = places[-1] - places[0], np.median(np.abs(u))
    if not (np.isfinite(ordered[[0, -1]]).all() and spread > 0 and typical > 0):
        return
    rates = np.array([*2.0 ** np.arange(-2, 3) / typical, *np.array([0.7, 0.98]) / np.abs(u).max()])
    if spread < typical / 2:
        rates = np.append(rates, np.array([1, 3]) / spread)
    if power == 1 and 0.003 < typical < 30:  # as for a ratio, which has no unit
        rates = np.append(rates, 1.0)
    both = np.append(rates, -rates)
    yield from (_Batch(shape, argument, rates, 0 * rates) for shape in _SYMMETRIC)
    yield from (_Batch(shape, argument, both, 0 * both) for shape in _LOPSIDED)
    if power in (1, -1) or (power == 2 and len(argument[0].powers) == 1):
        natural = [each for each in _NATURAL if 0.3 < each * spread < 100]
        rates = np.array([*np.arange(1, min(50, len(u) / 2), 1.2) / spread, *natural])
        yield from (_Batch(shape, argument, rates, 0 * rates) for shape in (_SIN, _COS))
        if power == 1:
            yield from (_Batch(_SIN, argument, rates, 0 * rates + each) for each in (0.8, -0.8))
    if power == 1 and ordered[0] > 0:
        rates = np.array([1, *1 / places[::3], 0.5 / ordered[-1], 2 / ordered[0]])
        yield _Batch(_LOG, argument, rates, 0 * rates)
    if power == 1:
        rates = np.array([-4, -1, 1, 4]) / spread  # far from zero, growth needs an origin nearby
        yield _Batch(_EXP, argument, rates, -rates * places[3])
        rates = np.repeat(np.array([3, 7, 16]) / spread, len(places))
        yield from (_Batch(shape, argument, rates, -rates * np.tile(places, 3)) for shape in _LOCAL)


class Names:
    """`curves` has the named curves, and `logs` the logarithms of their sizes."""

    def __init__(self, inner: Sum, rows: Rows) -> None:
        self._batches: list[_Batch] = []
        lines, bits, z = [np.zeros((0, rows.count), np.float32)], [], (power_of(0),)
        u = evaluate(inner, rows.x)
        size = as_term(inner).coefficient
        for power in (1.0, 2.0, *((-1.0, -2.0) if u.min() > 0 or u.max() < 0 else ())):
            argument = inner if power == 1 else (as_term(inner).raised(power),)
            own = u if power == 1 else (u / size) ** power
            for batch in _batches(argument, own, power):
                grid = (batch.rates[:, None] * own + batch.shifts[:, None]).astype(np.float32)
                lines.append(evaluate((batch.shape(z).alone(),), grid[None]))
                bits.append(
                    factor_bits(batch.shape(z).alone()) + abs(power) + 8 * batch.shifts.any()
                )
                self._batches.append(batch)
        counts = [len(each.rates) for each in self._batches]
        self._starts, values = np.cumsum([0, *counts]), np.vstack(lines)
        # Curves of one family have one shape and argument, and either all have a shift or none.
        keys = [(each.shape, each.argument, each.shifts.any()) for each in self._batches]
        self.families = np.repeat(np.array([keys.index(key) for key in keys], int), counts)
        self.is_signed = values.min(axis=1) < 0
        self.curves = Dictionary(values, np.repeat(bits, counts), self._term)
        self.logs = Dictionary(np.log(np.abs(values) + 1e-30), self.curves.bits, self._term)
        rows.meter.work += 60 * len(counts) + 0.012 * values.size

    def _term(self, index: int) -> Term:
        number = int(np.searchsorted(self._starts, index, "right")) - 1
        batch, place = self._batches[number], index - self._starts[number]
        z, shift = scaled(batch.argument, float(batch.rates[place])), float(batch.shifts[place])
        return batch.shape((Term(shift), *z) if shift else z).alone()

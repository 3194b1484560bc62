"""How the prediction moves along one factor, measured only where rows lie.

A number has accumulated local effects (Apley and Zhu): each short step is taken by the rows beside
it, so no row is asked about a value far from its own. Where the other inputs say nothing of a
number, any row could have any value. Then the same rows take every step, which is less noisy. A
level too is given to the same rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qkanc.report.behaviour import Behaviour
from qkanc.report.evidence import evenly
from qkanc.report.factors import Factor

_FEWEST_STEPS, _MOST_STEPS = 48, 400
# The predictions spent on one side of all the steps, and the fewest rows that take one.
_ROWS, _FEWEST_ROWS_A_STEP = 4096, 16
# The same, where the same rows are given every value.
_SHARED_ROWS, _FEWEST_SHARED, _MOST_SHARED = 1 << 14, 64, 512


@dataclass(frozen=True, eq=False)
class Effect:
    """`changes` is how far the prediction is from its mean at `values`: values by outputs.

    A last value of NaN is an empty cell. The band is `changes` ± `margins`, if those are known.
    """

    factor: Factor
    values: np.ndarray
    changes: np.ndarray
    margins: np.ndarray | None = None

    @property
    def name(self) -> str:
        return self.factor.name

    @property
    def by_rows(self) -> np.ndarray:
        """The change at each row's own value, as rows by outputs."""
        return self.at(self.factor.values)

    def at(self, places: np.ndarray) -> np.ndarray:
        """Beyond the axis it is level, and a level that is too rare to be shown has no change."""
        found, is_full = np.zeros((len(places), self.changes.shape[1])), ~np.isnan(self.values)
        for own, changes in zip(found.T, self.changes[is_full].T, strict=True):
            own[:] = np.interp(places, self.values[is_full], changes) if len(changes) else 0
        found[np.isnan(places)] = self.changes[-1]
        return found * np.isin(places, self.values)[:, None] if self.factor.levels else found


def effect_of(behaviour: Behaviour, factor: Factor, is_free: bool) -> Effect:
    """A number that `is_free` does not go with the other inputs."""
    own, weights = factor.values, behaviour.weights

    def answers(groups: Sequence[np.ndarray], values: np.ndarray) -> np.ndarray:
        """The mean answer of each group of rows, with the factor at that group's value."""
        sizes = np.array(list(map(len, groups)))
        used, places = np.unique(rows := np.concatenate(groups), return_inverse=True)
        rest = behaviour.values[1].T[used] - factor.sent(own[used])
        found = behaviour.answers(rest[places] + factor.sent(values).repeat(sizes, axis=0))
        starts, masses = np.cumsum(sizes) - sizes, weights[rows, None]
        return np.add.reduceat(masses * found, starts) / np.add.reduceat(masses, starts)

    def for_all(values: np.ndarray) -> np.ndarray:
        """The mean answer at each value, of rows that are spread over the predictions."""
        count = int(np.clip(_SHARED_ROWS // len(values), _FEWEST_SHARED, _MOST_SHARED))
        rows = np.argsort(behaviour.predictions[:, 0])[evenly(len(own), count)]
        return answers([rows] * len(values), values)

    if factor.levels:
        changes = for_all(values := factor.distinct)
        counts = np.bincount(own.astype(int), weights)[values.astype(int)]
        return Effect(factor, values, changes - np.average(changes, axis=0, weights=counts))
    values, is_empty = _knots(factor), np.isnan(own)
    changes = np.zeros((len(values), behaviour.predictions.shape[1]))
    if len(values) > 1 and is_free:
        changes = for_all(values)
    elif len(values) > 1:
        steps = _rows_of_steps(own, values)
        changes[1:] = np.cumsum(answers(steps, values[1:]) - answers(steps, values[:-1]), axis=0)
    if is_empty.any():
        empty = np.zeros((1, changes.shape[1]))
        if len(values):
            rows, middle = np.flatnonzero(is_empty), np.nanmedian(own)[None]
            both = answers([rows, rows], np.append(np.nan, middle))
            empty += both[0] - both[1] + Effect(factor, values, changes).at(middle)
        values, changes = np.append(values, np.nan), np.vstack([changes, empty])
    mean = np.average(Effect(factor, values, changes).by_rows, axis=0, weights=weights)
    return Effect(factor, values, changes - mean)


def _knots(factor: Factor) -> np.ndarray:
    """The ends of the steps: values of rows, spread both evenly and as the rows are."""
    inside, steps = factor.inside, int(np.clip(factor.intervals, _FEWEST_STEPS, _MOST_STEPS))
    if len(inside) <= 1.5 * steps:
        return inside
    even = np.searchsorted(inside, np.linspace(*factor.span, steps + 1)[:-1])
    shares = np.linspace(0, 1, _FEWEST_STEPS // 2)
    ranked = np.nanquantile(factor.values, shares, method="nearest").clip(*factor.span)
    return np.unique([*inside[even], *ranked, *factor.span, *np.ravel(factor.gaps)])


def _rows_of_steps(own: np.ndarray, knots: np.ndarray) -> list[np.ndarray]:
    """For each step the rows within it: a sample of many, and their neighbours too if few."""
    mixed = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(own)))
    order = mixed[np.argsort(own[mixed], kind="stable")]
    starts = np.searchsorted(own[order], knots[:-1])
    stops = np.searchsorted(own[order], knots[1:], "right")
    more = np.maximum(_FEWEST_ROWS_A_STEP - (stops - starts), 0) // 2
    starts, stops = np.maximum(starts - more, 0), np.minimum(stops + more, len(order))
    count = max(_ROWS // len(starts), _FEWEST_ROWS_A_STEP)
    return [order[a + evenly(b - a, count)] for a, b in zip(starts, stops, strict=True)]

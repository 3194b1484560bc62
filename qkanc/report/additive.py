"""A coarse sum of curves over the rows. It gives effects their bands, and leaves the interactions.

The band of an effect is that of the same effect in a ridge fit of these curves to as many rows as
the model was trained on, with the model's own scatter: the sandwich estimate.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from qkanc.report.factors import Factor

_KNOTS = 5
_MOST_COLUMNS = 800
# The ridge takes a curve's height to have this share of the predictions' variance.
_PRIOR_SHARE = 0.1
_NORMAL_95 = 1.96
_FREE_SHARE = 0.95


def _basis(factor: Factor, values: np.ndarray) -> np.ndarray:
    """Values by columns: one for each level, or hat functions and one for an empty cell."""
    if factor.levels:
        return (values[:, None] == factor.distinct).astype(float)
    knots, shares = factor.inside, np.linspace(0, 1, _KNOTS)
    if len(knots) > 2 * _KNOTS:
        ranked = np.nanquantile(factor.values, shares).clip(*factor.span)
        knots = np.union1d(ranked, np.linspace(*factor.span, _KNOTS))
    is_empty = np.isnan(values)
    hats = [np.where(is_empty, 0, np.interp(values, knots, unit)) for unit in np.eye(len(knots))]
    return np.column_stack([*hats, is_empty])


def groups_of(factors: Sequence[Factor]) -> Iterator[list[Factor]]:
    """Runs of factors that are few enough to be fitted together."""
    group: list[Factor] = []
    columns = 0
    for factor in factors:
        own = len(factor.distinct) if factor.levels else min(len(factor.distinct), 2 * _KNOTS)
        if group and columns + own > _MOST_COLUMNS:
            yield group
            group, columns = [], 0
        group, columns = [*group, factor], columns + own
    yield group


class AdditiveFit:
    """`weights` has an entry for each row, and they add up to the rows that these stand for."""

    def __init__(self, factors: Sequence[Factor], weights: np.ndarray) -> None:
        blocks = [_basis(each, each.values) for each in factors]
        ends = np.cumsum([0, *(each.shape[1] for each in blocks)])
        self._columns = {each: slice(*ends[at : at + 2]) for at, each in enumerate(factors)}
        self._weights, self._design = weights, np.hstack(blocks)
        self._means = weights @ self._design / weights.sum()
        self._design -= self._means
        rooted = self._design * np.sqrt(weights)[:, None]
        self._gram = rooted.T @ rooted

    def _held(self, ridge: float) -> np.ndarray:
        least = 1e-9 * self._weights.sum()  # each factor's columns add up to a constant
        return self._gram + max(ridge, least) * np.eye(len(self._gram))

    @cached_property
    def free(self) -> set[Factor]:
        """The factors of which the others tell next to nothing, beyond what chance would."""
        inverse, found, rows = np.linalg.inv(self._held(0)), set(), len(self._design)
        freedoms = np.sum(inverse * self._gram, axis=0)
        for factor, own in self._columns.items() if rows > 2 * freedoms.sum() else ():
            whole, left = self._gram[own, own], np.linalg.inv(inverse[own, own])
            left *= rows / (rows - freedoms.sum() + freedoms[own].sum())
            # Both of its rank and of its separate stretches, as a square tells only of those.
            rank = np.append(np.linspace(-1, 1, len(whole) - 1), 0)
            unknown = np.array([rank @ left @ rank, np.trace(left)])
            if (unknown >= _FREE_SHARE * np.array([rank @ whole @ rank, np.trace(whole)])).all():
                found.add(factor)
        return found

    def leftover(self, answers: np.ndarray) -> np.ndarray:
        """What no sum of the curves explains of `answers`, which is rows by outputs."""
        centred = answers - np.average(answers, axis=0, weights=self._weights)
        pulls = self._design.T @ (self._weights[:, None] * centred)
        return centred - self._design @ np.linalg.solve(self._held(0), pulls)

    def margins(
        self, places: Sequence[np.ndarray], noise: np.ndarray, answers: np.ndarray
    ) -> Iterator[np.ndarray]:
        """For each factor, half the 95% band at its `places`, as places by outputs.

        `noise` has the variance of a row of weight 1 about its answer, as rows by outputs.
        """
        ratios = noise.mean(axis=0) / (_PRIOR_SHARE * answers.var(axis=0) + 1e-300)
        ridge = min(float(np.median(ratios)), 1e3 * self._weights.sum())
        influence = self._design @ np.linalg.inv(self._held(ridge))
        for (factor, columns), own in zip(self._columns.items(), places, strict=True):
            # Worked out at the knots. Between them it would dip, which no smooth curve does.
            moves = influence[:, columns] - (influence[:, columns] @ self._means[columns])[:, None]
            deviations = np.sqrt(np.square(moves).T @ (self._weights[:, None] * noise))
            yield _NORMAL_95 * _basis(factor, own) @ deviations

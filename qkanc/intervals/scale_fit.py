"""A ridge regression of the errors' size: its logarithm is a sum of one curve for each axis.

It is a gamma regression, whose Fisher information does not depend on the fit. So one inverse
serves every step, and gives each row's fit without that row.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qkanc.intervals.axes import Axis, binned, read

# An error beyond this many times the scale pulls no harder.
CAP = 4.0
# The ridges, in rows: for the prediction's curve, and for each of ten inputs' curves.
_PREDICTION_RIDGE, _INPUT_RIDGE = 3.0, 40.0
# Knots lie at these sums of the old rows' share and the new rows'.
_KNOT_SUMS = 2 * np.linspace(0.01, 0.99, 4)
_MOST_AXES, _MOST_CATEGORIES, _FEWEST_NEW, _STEPS = 48, 16, 10, 4


class Correction(NamedTuple):
    """What to add to each axis's table, and what the other rows would add for each row."""

    tables: list[np.ndarray]
    left_out: np.ndarray


def likelihoods(sizes: np.ndarray, logarithms: np.ndarray | float) -> np.ndarray:
    """The logarithm of each size's likelihood, but for a constant, at a scale's logarithm."""
    ratios = sizes * np.exp(-logarithms)
    return -logarithms - np.minimum(ratios, CAP) - CAP * np.log(np.maximum(ratios / CAP, 1))


class ScaleFit:
    """`sizes` are the absolute errors over the scale so far. The last axis is the prediction's.

    `shares` say where the rows lay that the scale so far came from, or else where these lie.
    """

    def __init__(
        self,
        axes: Sequence[Axis],
        places: Sequence[np.ndarray],
        sizes: np.ndarray,
        weights: np.ndarray,
        shares: Sequence[np.ndarray],
    ) -> None:
        self._sizes, self._weights, self._axes = sizes, weights, axes
        self._start = np.log(sizes + 0.05 * np.quantile(sizes, 0.75)) + 0.4
        self._bases: dict[int, np.ndarray] = {}
        ridges: list[np.ndarray] = [np.zeros(1)]
        moments: list[np.ndarray] = [np.ones((1, 1))]
        columns: list[np.ndarray] = [np.ones((len(sizes), 1))]
        ridge = _INPUT_RIDGE * (len(axes) / 11) ** 0.5
        for at in [*self._telling(places), len(axes) - 1]:
            is_input = at < len(axes) - 1
            basis = np.tri(axes[at].size)[:, 1:]
            if is_input:
                basis = _basis(axes[at], binned(axes[at].size, places[at], weights), shares[at])
            basis = basis - shares[at] @ basis
            ridges.append(np.full(basis.shape[1], ridge if is_input else _PREDICTION_RIDGE))
            columns.append(read(basis, places[at]))
            moments.append(basis.T * shares[at] @ basis)
            if is_input and (new := _new_ground(axes[at], places[at], weights, shares[at])).any():
                basis = np.column_stack([basis, new])
                ridges.append(np.full(1, 0.01))
                columns.append(1.0 * (read(new, places[at])[:, None] > 0))
                moments[-1] = np.pad(moments[-1], (0, 1))
            self._bases[at] = basis
        self._features, self._ridges = np.hstack(columns), np.concatenate(ridges)
        self._ends = np.cumsum([len(each) for each in moments])
        self._gram = self._features.T * weights @ self._features
        self._moments = np.zeros(self._gram.shape)
        for own, end in zip(moments, self._ends, strict=True):
            self._moments[end - len(own) : end, end - len(own) : end] = own

    def _telling(self, places: Sequence[np.ndarray]) -> Sequence[int]:
        """The inputs' axes, or of very many those along which the sizes differ most."""
        if len(self._axes) <= _MOST_AXES + 1:
            return range(len(self._axes) - 1)
        pulls = self._weights * (self._start - np.average(self._start, weights=self._weights))
        gains = [
            np.sum(binned(size, own, pulls) ** 2 / (binned(size, own, self._weights) + 100))
            for (size, *_), own in zip(self._axes[:-1], places, strict=False)
        ]
        return sorted(np.argsort(gains)[-_MOST_AXES:].tolist())

    def solve(self, old_rows: float, is_level_free: bool = False) -> Correction:
        """The correction, held back by that many rows for which the scale so far was right."""
        features, weights = self._features, self._weights
        prior = np.diag(self._ridges) + (old_rows + 1e-6) * self._moments
        prior[0, 0] = 1 if is_level_free else prior[0, 0]
        spread = features @ np.linalg.inv(self._gram + prior)
        leverages = np.minimum(weights * np.einsum("ij,ij->i", spread, features), 0.9)
        aims = self._start
        for _ in range(_STEPS + 1):
            fitted = features @ (coefficients := (weights * aims) @ spread)
            pulls = np.minimum(self._sizes * np.exp(-fitted), CAP) - 1
            aims = fitted + pulls
        tables = [np.zeros(each.size) for each in self._axes]
        level, *parts = np.split(coefficients, self._ends[:-1])
        for (at, basis), own in zip(self._bases.items(), parts, strict=True):
            tables[at] = basis @ own
        tables[-1] += level
        return Correction(tables, fitted - pulls * leverages / (1 - leverages))


def _basis(axis: Axis, counts: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Points by functions: the commonest categories, or ramps between quantiles of the rows."""
    points = np.arange(axis.size)
    if axis.is_class:
        common = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
        return 1.0 * (points[:, None] == common[counts[common] > 0])
    knots = np.unique(np.searchsorted(np.cumsum(counts / counts.sum() + shares), _KNOT_SUMS))
    return np.clip((points[:, None] - knots[:-1]) / np.diff(knots), 0, 1)


def _new_ground(
    axis: Axis, places: np.ndarray, weights: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """1 where no row lay before, if enough do now. Their errors say nothing of those elsewhere.

    Later dates are the exception: they tell how large the errors have become.
    """
    new = 1.0 * (shares < 1e-9)
    if axis.is_time or not new.any() or weights @ (read(new, places) == 1) < _FEWEST_NEW:
        return 0 * new
    return new if axis.is_class else np.minimum(np.convolve(new, np.ones(3), "same"), 1)

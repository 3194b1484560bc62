"""The held-out errors of one output: their scale in any row, and their shape over that scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qkanc.intervals.axes import Axis, binned, places_on, read
from qkanc.intervals.quantiles import HEAVY_TAILED, MASSES, ends_of, mixed, odds_of
from qkanc.intervals.scale_fit import CAP, ScaleFit, likelihoods

KNOTS = 6
_KNOT_ODDS, _POINTS = odds_of(np.linspace(0.01, 0.99, KNOTS)), np.arange(KNOTS)
# Knots are this share of the median error apart. Leaving a row out moves its prediction by a little
# of its error, and where predictions hardly vary, closer knots would learn that.
_LEAST_GAP = 0.3
# The shape at each knot is drawn towards that of all the errors, as by this many rows.
_POOLED_ROWS, _PRIOR_ROWS = 100, 2.0
# Older errors count as at most so many rows, and as few once the errors have changed.
MOST_REMEMBERED, FEWEST_ROWS = 1500, 20
# The test for a change is a CUSUM of likelihood ratios: for errors that are this factor larger or
# smaller, and for a scale that is fitted anew.
_CHANGE, _PROOF, TESTS = np.log(1.35), 7.0, 3
# An error on a row that the fit has seen tells something of the scale, and nothing of the shape.
_SEEN_WEIGHT = 0.25


class Observed(NamedTuple):
    """Rows' channels, predictions, errors and weights. Only the first `held` were held out."""

    channels: np.ndarray
    centres: np.ndarray
    errors: np.ndarray
    weights: np.ndarray
    held: int


@dataclass(frozen=True, eq=False)
class Errors:
    """The scale's logarithm is a sum of `tables`: one for each axis, and one for the prediction.

    `shares` say where the rows lay on each. The prediction's points are its `knots`, and each has
    the `quantiles` of the errors over their scale. All that came from this many `rows`, whose
    errors had this `rms`. `evidence` is the state of the test for a change.
    """

    tables: list[np.ndarray]
    shares: list[np.ndarray]
    knots: np.ndarray
    quantiles: np.ndarray
    rows: float
    rms: float
    evidence: np.ndarray

    def ends(
        self, axes: Sequence[Axis], channels: np.ndarray, centres: np.ndarray, level: float
    ) -> np.ndarray:
        """Rows by 2: the least and the greatest error at this level."""
        places = self._places(axes, channels, centres)
        ends = read(ends_of(self.quantiles, level, self.rows), places[-1])
        return ends * np.exp(self._logarithms(places))[:, None]

    def times(self, factor: float) -> "Errors":
        tables = [*self.tables[:-1], self.tables[-1] + np.log(factor)]
        return replace(self, tables=tables, rms=self.rms * factor)

    def widened(self, factor: float) -> "Errors":
        """As `times`, but what is added is taken to be alike in all rows."""
        tables = []
        for table, shares in zip(self.tables, self.shares, strict=True):
            usual = table.max() + np.log(shares @ np.exp(2 * (table - table.max())) + 1e-300) / 2
            tables.append(usual + (table - usual) * min(1 / factor, 1) ** 2)
        return replace(self, tables=tables).times(factor)

    def _places(
        self, axes: Sequence[Axis], channels: np.ndarray, centres: np.ndarray
    ) -> list[np.ndarray]:
        return [*places_on(axes, channels), np.interp(centres, self.knots, _POINTS)]

    def _logarithms(self, places: Sequence[np.ndarray]) -> np.ndarray:
        return np.sum([read(*each) for each in zip(self.tables, places, strict=True)], axis=0)

    def _at(self, knots: np.ndarray) -> "Errors":
        """The same errors, tabulated at other predictions."""
        old = np.interp(knots, self.knots, _POINTS)
        new = np.interp(self.knots, knots, _POINTS)
        return replace(
            self,
            tables=[*self.tables[:-1], read(self.tables[-1], old)],
            shares=[*self.shares[:-1], binned(KNOTS, new, self.shares[-1])],
            knots=knots,
            quantiles=read(self.quantiles, old),
        )

    def _gains(self, sizes: np.ndarray, *fits: np.ndarray) -> np.ndarray:
        """Tests by rows: how much likelier each size is after a change than under the first fit."""
        usual = np.minimum(np.abs(self.quantiles), CAP)
        variance = float(self.shares[-1] @ (usual - 1) ** 2 @ MASSES)
        others = fits[0] + _CHANGE, fits[0] - _CHANGE, fits[-1]
        gains = [likelihoods(sizes, each) - likelihoods(sizes, fits[0]) for each in others]
        return np.array(gains) / max(variance, 0.5)

    def with_rows(self, axes: Sequence[Axis], rows: Observed) -> "Errors":
        """Learn newer errors. If they differ from the old ones, those are all but forgotten."""
        held, old_rows = slice(rows.held), min(self.rows, MOST_REMEMBERED)
        unit = rows.weights[held].sum() / np.square(rows.weights[held]).sum()
        weights = rows.weights * unit  # they add up to the effective number of rows
        weights[rows.held :] *= _SEEN_WEIGHT
        own, count, order = weights[held], weights[held].sum(), np.argsort(rows.centres)
        knots = mixed(self.knots, old_rows, rows.centres[order], weights[order], _KNOT_ODDS)
        gaps = _POINTS * (_LEAST_GAP * np.median(np.abs(rows.errors)))
        old = self._at(np.maximum.accumulate(knots - gaps) + gaps)
        places, axes = old._places(axes, rows.channels, rows.centres), [*axes, Axis(KNOTS)]
        shares = [
            binned(a.size, p, weights / weights.sum()) for a, p in zip(axes, places, strict=True)
        ]
        scaled = np.clip(rows.errors * np.exp(-old._logarithms(places)), -1e100, 1e100)
        sizes = np.maximum(np.abs(scaled), 1e-6)
        fit = ScaleFit(axes, places, sizes, weights, old.shares if old_rows else shares)
        found, evidence = fit.solve(old_rows), np.zeros(TESTS)
        if old_rows > FEWEST_ROWS:
            anew = fit.solve(FEWEST_ROWS, is_level_free=True)
            gains = old._gains(sizes, found.left_out, anew.left_out) @ weights
            evidence = np.maximum(self.evidence + gains, 0)
            if evidence.max() > _PROOF:
                found, evidence, old_rows = anew, np.zeros(TESTS), FEWEST_ROWS
        share, scores = count / (count + old_rows), (scaled * np.exp(-found.left_out))[held]
        prior, order = old_rows or _PRIOR_ROWS, np.argsort(scores)
        pooled, quantiles = _POOLED_ROWS / (count + old_rows), []
        for knot, before in enumerate(old.quantiles):
            near = (np.maximum(1 - np.abs(places[-1][held] - knot), 0) + pooled) * own
            mass = prior * ((old.shares if old_rows else shares)[-1][knot] + pooled)
            quantiles.append(mixed(before, mass, scores[order], near[order]))
        largest = max(np.abs(rows.errors).max(), self.rms, 1e-300)  # squares could overflow
        squares = own @ (rows.errors[held] / largest) ** 2 + old_rows * (self.rms / largest) ** 2
        return Errors(
            [a + b for a, b in zip(old.tables, found.tables, strict=True)],
            [a + share * (b - a) for a, b in zip(old.shares, shares, strict=True)],
            old.knots,
            np.array(quantiles),
            float(count + old_rows),
            float(largest * (squares / (count + old_rows)) ** 0.5),
            evidence,
        )


def first_errors(axes: Sequence[Axis], rows: Observed) -> Errors:
    # A perfect fit still needs a scale, and floating point gives it one.
    least = max(1e-15 * np.abs(rows.centres).max(), 1e-150)
    usual = max(np.quantile(np.abs(rows.errors), 0.9), least)
    tables = [np.zeros(each.size) for each in [*axes, Axis(KNOTS)]]
    knots, quantiles = np.full(KNOTS, rows.centres.min()), np.tile(HEAVY_TAILED, (KNOTS, 1))
    blank = Errors(tables, tables, knots, quantiles, 0.0, 0.0, np.zeros(TESTS))
    return blank.times(usual).with_rows(axes, rows)


def merged_errors(first: Errors, second: Errors, share: float) -> Errors:
    """The errors on the rows of both, of which the second has this `share`."""
    knots = mixed(first.knots, 1 - share, second.knots, share * second.shares[-1], _KNOT_ODDS)
    first, second = first._at(knots), second._at(knots)
    tables, shares = [], []
    for a, b, mine, theirs in zip(
        first.tables, second.tables, first.shares, second.shares, strict=True
    ):
        shares.append(mine + share * (theirs - mine))
        tables.append(a + (b - a) * share * (theirs + 1e-9) / (shares[-1] + 1e-9))

    def over_new_scale(own: Errors) -> np.ndarray:
        """The quantiles, with the part of their scale that the new one lacks on their rows."""
        gaps = [old - new for old, new in zip(own.tables, tables, strict=True)]
        level = sum(each @ gap for each, gap in zip(own.shares[:-1], gaps, strict=False))
        return own.quantiles * np.exp(level + gaps[-1])[:, None]

    parts = share * (second.shares[-1] + 1e-9) / (shares[-1] + 1e-9)
    pairs = zip(over_new_scale(first), over_new_scale(second), parts, strict=True)
    quantiles = np.array([mixed(a, 1 - part, b, part * MASSES) for a, b, part in pairs])
    rows = 1 / ((1 - share) ** 2 / first.rows + share**2 / second.rows)
    rms = float(np.hypot(first.rms * (1 - share) ** 0.5, second.rms * share**0.5))
    return Errors(tables, shares, knots, quantiles, rows, rms, np.zeros(TESTS))

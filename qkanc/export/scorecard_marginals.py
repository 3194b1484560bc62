"""What a saved model still knows of where one channel's training values lay."""

from typing import NamedTuple

import numpy as np

from qkanc.curves.basis import basis_matrix
from qkanc.model.fitted import Fitted
from qkanc.statistics.features import features_of
from qkanc.statistics.sketch import Bins

_MOST_MOMENTS, _MATCH = 200, 1e-7


class Marginal(NamedTuple):
    """A share of the rows for each of some values of t, and whether they may hold every row."""

    shares: np.ndarray
    holds_all: bool


def marginal(fitted: Fitted, channel: int, t: np.ndarray) -> Marginal | None:
    """`t` does not fall. None if the model has neither statistics nor a sketch."""
    if "train" not in fitted.counted or not fitted.counted["train"].weight > 0:
        return None
    found = (_from_sketch if fitted.memory else _from_statistics)(fitted, channel, t)
    total = found.shares.sum()
    return found._replace(shares=found.shares / total) if total > 0 else None


def _from_statistics(fitted: Fitted, channel: int, t: np.ndarray) -> Marginal:
    """Shares that give the channel's features, and their products, the means that they had."""
    from scipy.optimize import nnls

    features, matrix = features_of(fitted.network.wiring), fitted.statistics["train"].matrix
    assert features is not None
    bases = {
        index: basis_matrix(curve, t).T
        for index, (source, curve) in enumerate(features.bases)
        if source == channel
    }
    own = {0: np.ones(len(t))} | {
        at: bases[index][k]
        for at, product in enumerate(features.products)
        for index, k in product
        if index in bases
    }
    places, values = np.array(list(own)), np.array(list(own.values()))
    first, second = np.triu_indices(len(own))
    if len(first) > _MOST_MOMENTS:
        second = np.arange(0, len(own), -(-len(own) // _MOST_MOMENTS))
        first = 0 * second
    moments = matrix[places[first], places[second]] / matrix[0, 0]
    try:
        shares, gap = nnls(values[first] * values[second], moments, maxiter=50 * len(t))
    except RuntimeError:  # it did not settle
        return Marginal(0 * t, False)
    return Marginal(shares, bool(gap < _MATCH))


def _from_sketch(fitted: Fitted, channel: int, t: np.ndarray) -> Marginal:
    """Each bin's rows go to two values, which have its mean and its variance."""
    assert fitted.memory
    bins, sketch = Bins(fitted.network), fitted.memory.sketches["train"]
    owner = bins.owners[channel]
    full = np.arange(bins.sizes[owner] - 1)
    masses = sketch.shares.sum(axis=0, dtype=float)[bins.starts[owner] + full]
    means, variances = sketch.moments[:, bins.slot_starts[channel] + full]
    values = np.r_[means - np.sqrt(variances), means + np.sqrt(variances)]
    nearest = np.searchsorted((t[1:] + t[:-1]) / 2, values)
    # Rows that keep to `t` vary at least as much as those on the two values about their mean.
    above = np.searchsorted(t, means)
    least = np.abs((t[above.clip(0, len(t) - 1)] - means) * (means - t[(above - 1).clip(0)]))
    is_possible = (variances >= least * 0.999 - _MATCH) | (masses == 0)
    return Marginal(np.bincount(nearest, np.tile(masses, 2), len(t)), bool(is_possible.all()))

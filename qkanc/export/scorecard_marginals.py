"""What a saved model still knows of where one channel's training values lay."""

from typing import NamedTuple

import numpy as np

from qkanc.curves.basis import basis_matrix
from qkanc.model.fitted import Fitted
from qkanc.statistics.features import features_of
from qkanc.statistics.sketch import Bins

_MOST_MOMENTS, _MOST_VALUES, _MATCH, _RIDGE = 200, 384, 1e-7, 1e-5
# Evenly spaced, with a mean of 0 and a variance of 1.
_OFFSETS = (np.arange(16) - 7.5) / np.arange(16).std()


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
    products, shares = values[first] * values[second], np.zeros(len(t))
    some = np.unique(np.linspace(0, len(t) - 1, _MOST_VALUES).round().astype(int))
    # Of the shares that fit, the ridge takes the most even. They bunch only where the rows did.
    ridged = np.vstack([products[:, some], _RIDGE * np.eye(len(some))])
    try:
        gap = nnls(products, moments, maxiter=50 * len(t))[1]
        shares[some] = nnls(ridged, np.pad(moments, (0, len(some))), maxiter=50 * len(some))[0]
    except RuntimeError:  # it did not settle
        return Marginal(shares, False)
    return Marginal(shares, bool(gap < _MATCH))


def _from_sketch(fitted: Fitted, channel: int, t: np.ndarray) -> Marginal:
    """Each bin's rows are spread evenly, with its mean and its variance."""
    assert fitted.memory
    bins, sketch = Bins(fitted.network), fitted.memory.sketches["train"]
    owner = bins.owners[channel]
    full = np.arange(bins.sizes[owner] - 1)
    masses = sketch.shares.sum(axis=0, dtype=float)[bins.starts[owner] + full]
    means, variances = sketch.moments[:, bins.slot_starts[channel] + full]
    values = (means + _OFFSETS[:, None] * np.sqrt(variances)).ravel()
    nearest = np.searchsorted((t[1:] + t[:-1]) / 2, values)
    # Rows that keep to `t` vary at least as much as those on the two values about their mean.
    above = np.searchsorted(t, means)
    least = np.abs((t[above.clip(0, len(t) - 1)] - means) * (means - t[(above - 1).clip(0)]))
    is_possible = (variances >= least * 0.999 - _MATCH) | (masses == 0)
    return Marginal(
        np.bincount(nearest, np.tile(masses, len(_OFFSETS)), len(t)), bool(is_possible.all())
    )

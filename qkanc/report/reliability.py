"""How far predictions can be relied on: a class's ROC curve, and calibration curves."""

from typing import NamedTuple

import numpy as np

from qkanc.model.ranking import ranking_of

_MOST_POINTS, _MOST_BINS, _ROWS_A_BIN, _NORMAL_95 = 300, 10, 40, 1.96


class Roc(NamedTuple):
    """The shares of other rows and of the class's own that are flagged, as a threshold falls."""

    false: np.ndarray
    true: np.ndarray
    auc: float


class Calibration(NamedTuple):
    """By group of rows: the mean prediction, and the mean seen with its 95% interval."""

    given: np.ndarray
    seen: np.ndarray
    lows: np.ndarray
    highs: np.ndarray


def roc_of(chances: np.ndarray, is_own: np.ndarray, weights: np.ndarray) -> Roc | None:
    """None unless there are rows both of the class and of others."""
    ranking = ranking_of(np.ascontiguousarray(chances), is_own, weights)
    if (auc := ranking.auc) is None:
        return None
    false, true = (np.cumsum([0, *own[::-1]]) / own.sum() for own in (ranking.others, ranking.own))
    kept = np.unique(np.searchsorted(false + true, np.linspace(0, 2 - 1e-9, _MOST_POINTS)))
    return Roc(false[kept], true[kept], auc)


def calibration_of(predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Calibration:
    """The groups hold about as many rows each. A `truth` of booleans gets Wilson's interval."""
    count = int(np.clip(len(predicted) // _ROWS_A_BIN, 2, _MOST_BINS))
    cuts = np.quantile(predicted, np.arange(1, count) / count)
    groups = np.unique(np.searchsorted(cuts, predicted), return_inverse=True)[1]
    shares = weights / np.bincount(groups, weights)[groups]
    given, seen = (np.bincount(groups, shares * each) for each in (predicted, truth))
    if truth.dtype != bool:
        half = _NORMAL_95 * np.sqrt(np.bincount(groups, (shares * (truth - seen[groups])) ** 2))
        return Calibration(given, seen, seen - half, seen + half)
    slack = _NORMAL_95**2 * np.bincount(groups, shares**2)
    half = np.sqrt(np.maximum(slack * seen * (1 - seen), 0) + slack**2 / 4) / (1 + slack)
    middle = (seen + slack / 2) / (1 + slack)
    return Calibration(given, seen, middle - half, middle + half)

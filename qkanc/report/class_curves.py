"""The ROC curve and the calibration curve of one class."""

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
    """By group of rows: the mean chance given, and the share seen with its 95% Wilson interval."""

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


def calibration_of(chances: np.ndarray, is_own: np.ndarray, weights: np.ndarray) -> Calibration:
    """The groups hold about as many rows each. Rows of equal chances stay together."""
    count = int(np.clip(len(chances) // _ROWS_A_BIN, 2, _MOST_BINS))
    cuts = np.quantile(chances, np.arange(1, count) / count)
    groups = np.unique(np.searchsorted(cuts, chances), return_inverse=True)[1]
    mass = np.bincount(groups, weights)
    given, seen = (np.bincount(groups, weights * each) / mass for each in (chances, is_own))
    slack = _NORMAL_95**2 * np.bincount(groups, weights**2) / mass**2
    half = np.sqrt(np.maximum(slack * seen * (1 - seen), 0) + slack**2 / 4) / (1 + slack)
    middle = (seen + slack / 2) / (1 + slack)
    return Calibration(given, seen, middle - half, middle + half)

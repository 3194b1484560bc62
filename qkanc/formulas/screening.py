"""Choose the columns of a wide table that the search looks at next."""

import numpy as np

MOST_COLUMNS = 10
# A column of noise scores under this, times the rows, about 99 times in 100.
_CHANCE = 21


def _ranks(lines: np.ndarray) -> np.ndarray:
    """From -1 to 1. Equal values share a rank."""
    found = []
    for line in lines:
        _, inverse, counts = np.unique(line, return_inverse=True, return_counts=True)
        found.append((2 * np.cumsum(counts) - counts)[inverse] / len(line) - 1)
    return np.array(found)


def _standard(lines: np.ndarray) -> np.ndarray:
    lines = lines - lines.mean(axis=-1, keepdims=True)
    return lines / (np.linalg.norm(lines, axis=-1, keepdims=True) + 1e-12)


def promising_columns(
    x: np.ndarray, y: np.ndarray, fitted: np.ndarray, used: set[int], may_drop: bool = False
) -> list[int]:
    """The `used` columns, and those on which the residuals' ranks or sizes most depend.

    With `may_drop`, a column is left out even of a narrow table if chance explains its score.
    """
    if len(x) <= MOST_COLUMNS and not may_drop:
        return list(range(len(x)))
    fitted = np.nan_to_num(fitted)
    left = y - fitted
    views = [left, np.abs(left - np.median(left)), np.abs(left), left * np.sign(fitted)]
    targets, ranks = _standard(_ranks(np.array(views))), _ranks(x)
    curves = _standard(np.array([np.cos(k * np.pi * (ranks + 1) / 2) for k in range(1, 7)]))
    chosen, wanted = sorted(used), max(MOST_COLUMNS, len(used) + 2)
    while len(chosen) < min(wanted, len(x)):
        # What the chosen columns explain is taken out, or their copies would be chosen next.
        basis = np.linalg.qr(curves[:3, chosen].reshape(-1, len(y)).T)[0]
        own = targets - (targets @ basis) @ basis.T if len(y) > 6 * len(chosen) else targets
        shares = (curves @ _standard(own).T) ** 2
        scores = np.maximum(shares.sum(axis=0), 2 * shares[0]).max(axis=1)
        scores[chosen] = -1
        if may_drop and chosen and scores.max() * len(y) < _CHANCE:
            break
        chosen.append(int(scores.argmax()))
    return sorted(chosen)

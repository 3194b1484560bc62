"""A distribution, kept as its quantiles at fixed log odds, so that it can be mixed with others."""

import numpy as np

ODDS = np.r_[-12:-6, -6:-4:0.5, -4:4:0.25, 4:6:0.5, 6:13].astype(float)


def share_at(odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-odds))


def odds_of(shares: np.ndarray) -> np.ndarray:
    shares = np.clip(shares, 1e-15, 1 - 1e-15)
    return np.log(shares / (1 - shares))


# The share of a distribution that each quantile stands for.
MASSES = np.diff(np.r_[0, share_at((ODDS[1:] + ODDS[:-1]) / 2), 1])
# Student's t with two degrees of freedom. A little of it gives tails beyond the errors seen.
HEAVY_TAILED = np.sqrt(2) * np.sinh(ODDS / 2)


def mixed(
    quantiles: np.ndarray,
    weight: float,
    values: np.ndarray,
    weights: np.ndarray,
    odds: np.ndarray = ODDS,
) -> np.ndarray:
    """The quantiles of a distribution of that `weight`, together with some sorted values."""
    running = np.append(0, np.cumsum(weights))
    old = share_at(np.append(odds, np.interp(values, quantiles, odds)))
    new = np.append(running[np.searchsorted(values, quantiles)], running[1:] - weights / 2)
    order = np.argsort(points := np.append(quantiles, values), kind="stable")
    below = np.maximum.accumulate((weight * old + new)[order]) / (weight + running[-1])
    return np.interp(odds, odds_of(below), points[order])


def ends_of(quantiles: np.ndarray, level: float, rows: float) -> np.ndarray:
    """For each row of quantiles, the ends that hold a share `level` of new values.

    A new value is as likely to fall in any of the rows + 1 gaps among those seen.
    """
    tail = (1 - level) / 2
    tail = max(tail + (tail - 0.5) / rows, tail / 4)
    odds = odds_of(np.array([tail, 1 - tail]))
    stretch = np.maximum(np.abs(odds) / ODDS[-1], 1)
    return np.array([np.interp(odds, ODDS, each) for each in quantiles]) * stretch

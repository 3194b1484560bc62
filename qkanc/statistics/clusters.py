"""Clustering that goes on from earlier clusters: k-means for new rows, and Ward's rule to join."""

import numpy as np

# A new cluster with fewer rows than this is given up, so that none describes a single row.
_FEWEST_ROWS = 6
_ITERATIONS = 2


def _nearest(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and half its squared distance, less the point's own square."""
    costs = points @ -centres.T
    costs += np.square(centres).sum(axis=1) / 2
    homes = costs.argmin(axis=1)
    return homes, costs[np.arange(len(points)), homes]


def assigned(points: np.ndarray, centres: np.ndarray, fresh: int) -> np.ndarray:
    """Each point's cluster: one of the `centres`, or one of up to `fresh` new ones after them."""
    count, old = len(points), len(centres)
    fresh = max(min(fresh, count // (2 * _FEWEST_ROWS)), int(not old))
    homes, costs = (
        _nearest(points, centres) if old else (np.zeros(count, int), np.full(count, np.inf))
    )
    if not fresh:
        return homes
    # As in k-means++, a point that is far from all centres is likelier to start a cluster.
    gaps = np.maximum(costs + np.square(points).sum(axis=1) / 2, 0) if old else 1
    lots = gaps / np.random.default_rng(count).exponential(size=count)
    seeds = points[np.argsort(-lots)[:fresh]]
    for iteration in range(_ITERATIONS + 1):
        nearest, own_costs = _nearest(points, seeds)
        has_moved = own_costs < costs
        sizes = np.bincount(nearest[has_moved], minlength=len(seeds))
        is_kept = sizes >= min(_FEWEST_ROWS, sizes.max() + bool(old))
        is_kept &= sizes >= _FEWEST_ROWS * bool(old)
        if not is_kept.any():
            return homes
        if iteration == _ITERATIONS:
            break
        sums = [np.bincount(nearest, own * has_moved, len(seeds)) for own in points.T]
        seeds = (np.column_stack(sums)[is_kept] / sizes[is_kept, None]).astype(np.float32)
    if (is_lost := has_moved & ~is_kept[nearest]).any():
        others, own_costs[is_lost] = _nearest(points[is_lost], seeds[is_kept])
        nearest[is_lost] = np.flatnonzero(is_kept)[others]
    return np.where(own_costs < costs, old + np.cumsum(is_kept)[nearest] - 1, homes)


def joined_down(
    histograms: np.ndarray, centres: np.ndarray, sizes: np.ndarray, wanted: int
) -> np.ndarray:
    """The clusters' histograms, with the pairs that differ least added up, towards `wanted`."""
    squares = np.square(centres).sum(axis=1)
    costs = np.maximum(squares + squares[:, None] - 2 * centres @ centres.T, 0)
    costs *= sizes * sizes[:, None] / (sizes + sizes[:, None] + np.float32(1e-37))
    np.fill_diagonal(costs, np.inf)
    partners, spare = costs.argmin(axis=1), len(sizes) - wanted
    is_kept, is_used = np.ones(len(sizes), bool), np.zeros(len(sizes), bool)
    for one in np.argsort(costs.min(axis=1))[: 2 * spare].tolist():
        if spare and not (is_used[one] or is_used[other := partners[one]]):
            histograms[other] += histograms[one]
            is_kept[one], is_used[[one, other]], spare = False, True, spare - 1
    return histograms[is_kept]

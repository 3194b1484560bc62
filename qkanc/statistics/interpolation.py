"""Interpolation nodes: inputs at which a network's values determine it everywhere.

A network with statistics is a linear combination of its features, so its values at as many
well-chosen nodes stand for it. At those nodes polynomials multiply elementwise, and the kernels
written for rows serve the statistics too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from scipy.linalg import lu_factor, lu_solve, qr

from qkanc.curves import Categories, Curve
from qkanc.curves.basis import basis_matrix
from qkanc.statistics.features import Feature, Features

# A function is dropped when all but this much of it is a combination of the ones kept.
_DEPENDENT = 1e-13
_CACHED_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class Interpolation:
    """The nodes, one row each by channels, and the way from values there to coefficients.

    `kept` lists the linearly independent features, which are as many as the nodes. `solve` applies
    the inverse of their values at the nodes, or with `trans=1` its transpose.
    """

    nodes: np.ndarray
    kept: np.ndarray
    solve: Callable[..., np.ndarray]

    def coefficients(self, values: np.ndarray) -> np.ndarray:
        """From values at the nodes to coefficients of the kept features."""
        return self.solve(values, trans=0)

    def on_values(self, on_coefficients: np.ndarray) -> np.ndarray:
        """Convert a matrix that acts on coefficients to one that acts on values at the nodes."""
        return self.solve(on_coefficients.T, trans=1).T


@lru_cache(maxsize=16)
def interpolation_of(features: Features) -> Interpolation:
    """Choose the nodes as a sparse grid: nested points on each channel, crossed like features."""
    if features.degree == 1 and features.channels > 1:
        return _of_sum(features)
    by_channel: list[dict[int, Feature]] = []
    along: list[dict[Feature, None]] = [{(): None} for _ in range(features.channels)]
    for feature in features.products:
        split: dict[int, Feature] = {}
        for factor in feature:
            channel = features.bases[factor[0]][0]
            split[channel] = (*split.get(channel, ()), factor)
        by_channel.append(split)
        for channel, own in split.items():
            along[channel][own] = None
    points = [_nested_points(features, channel, list(own)) for channel, own in enumerate(along)]
    kept = [
        index
        for index, split in enumerate(by_channel)
        if all(own in points[channel] for channel, own in split.items())
    ]
    nodes = np.tile([chosen[()] for chosen in points], (len(kept), 1))
    for node, index in zip(nodes, kept, strict=True):
        for channel, own in by_channel[index].items():
            node[channel] = points[channel][own]
    values = _values(features, [features.products[index] for index in kept], nodes)
    solve = partial(lu_solve, lu_factor(values), check_finite=False)
    return Interpolation(nodes, np.array(kept), solve)


def _of_sum(features: Features) -> Interpolation:
    """In a sum the channels share only the constant, so each is interpolated alone."""
    curves: list[list[Curve]] = [[] for _ in range(features.channels)]
    owned = [[0] for _ in curves]
    for channel, curve in features.bases:
        curves[channel].append(curve)
    for index, ((base, _),) in enumerate(features.products[1:], 1):
        owned[features.bases[base][0]].append(index)
    alike: dict[tuple[Curve, ...], list[int]] = {}
    for channel, own in enumerate(curves):
        alike.setdefault(tuple(own), []).append(channel)
    parts = []
    for kinds, channels in alike.items():
        alone = _of_channel(kinds)
        parts.append((alone, channels, np.array([owned[each] for each in channels])[:, alone.kept]))
    kept = np.unique(np.concatenate([own.ravel() for *_, own in parts]))
    nodes, solvers = np.empty((len(kept), features.channels)), []
    for alone, channels, indices in parts:
        places = np.searchsorted(kept, indices)
        nodes[:, channels] = alone.nodes[0]
        nodes[places.T, channels] = alone.nodes
        solvers.append((places, alone.coefficients(np.eye(len(alone.kept)))))
    return Interpolation(nodes, kept, partial(_solve_each, solvers))


@lru_cache(maxsize=256)
def _of_channel(curves: tuple[Curve, ...]) -> Interpolation:
    return interpolation_of(Features(tuple((0, curve) for curve in curves), 1, 1))


def _solve_each(
    solvers: list[tuple[np.ndarray, np.ndarray]], right: np.ndarray, trans: int
) -> np.ndarray:
    """For each kind of channel, `solvers` has the channels' places and the inverse for one."""
    lines = right.reshape(len(right), -1)
    found = np.empty(lines.shape)
    found[0] = lines[0]
    for every, inverse in solvers:
        for places in np.array_split(every, every.size * lines.shape[1] // _CACHED_CELLS + 1):
            own = (inverse.T if trans else inverse) @ lines[places]
            found[places[:, 1:]] = own[:, 1:]
            found[0] += (own[:, 0] - lines[0]).sum(axis=0)
    return found.reshape(right.shape)


def _values(features: Features, products: list[Feature], nodes: np.ndarray) -> np.ndarray:
    used = {base for feature in products for base, _ in feature}
    bases = {
        base: basis_matrix(features.bases[base][1], nodes[:, features.bases[base][0]]).T.copy()
        for base in used
    }
    values = np.ones((len(products), len(nodes)))
    for line, feature in zip(values, products, strict=True):
        for base, k in feature:
            line *= bases[base][k]
    return values.T


def _nested_points(features: Features, channel: int, own: list[Feature]) -> dict[Feature, float]:
    """A point for each independent function of one channel, lower grades first."""
    curves = [curve for source, curve in features.bases if source == channel]
    if isinstance(curves[0], Categories):
        grid = np.arange(float(curves[0].count))
    else:
        count = 2 * len(own) + 8
        grid = np.union1d(
            np.linspace(0, 1, count),
            np.sin(np.linspace(0, np.pi / 2, min(max(count, 64), 256))) ** 2,
        )
    if channel in features.extended and features.degree > 1:
        # Products that are alike within the domain may differ where their factors go on straight.
        outside = np.linspace(0, 1, features.degree + 1)[1:] / max(each.size for each in curves)
        grid = np.concatenate([-outside[::-1], grid, 1 + outside])
    values = _values(features, own, np.broadcast_to(grid[:, None], (len(grid), features.channels)))
    grades = np.array([features.grade(feature) for feature in own])
    columns, rows = [0], [len(grid) // 2]
    for grade in np.unique(grades[1:]):
        candidates = np.flatnonzero(grades == grade)
        rest = values[:, candidates] - values[:, columns] @ np.linalg.solve(
            values[rows][:, columns], values[rows][:, candidates]
        )
        directions, triangle, order = qr(rest, mode="economic", pivoting=True)
        rank = int(np.sum(np.abs(triangle.diagonal()) > _DEPENDENT * np.sqrt(len(grid))))
        if rank := min(rank, len(grid) - len(rows)):
            directions[rows] = 0
            columns += candidates[order[:rank]].tolist()
            rows += qr(directions[:, :rank].T, mode="r", pivoting=True)[1][:rank].tolist()
    return {own[column]: float(grid[row]) for column, row in zip(columns, rows, strict=True)}

"""One layer as a linear model, in a basis where each curve's directions run from smooth to rough.

That is Demmler and Reinsch's basis: a curve's directions are uncorrelated over the rows, have a
variance of 1 there, and add up in their roughness.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np
from scipy.linalg.lapack import dsygv

from qkanc.curves.basis import basis_matrix
from qkanc.losses import RowOutputs
from qkanc.network.wiring import Edge
from qkanc.objective.mean_loss import MeanLoss
from qkanc.objective.objective import Objective
from qkanc.objective.regularisers import root_of
from qkanc.objective.statistics_loss import StatisticsLoss

# From output nodes, as rows by nodes: the loss, half its gradient, and half its curvatures.
Derivatives = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]
# A direction is dropped if the rows see less of it than this, beside its roughness.
_UNSEEN = 1e-7
_TOGETHER = 16


class Spectrum:
    """The directions of all the inputs' curves. Each output has its own amplitudes of them.

    `columns` has their values, as directions by rows, and `ones` those of the constant. Statistics
    give as many rows as they have features. `owners` has each direction's curve, `starts` each
    curve's first direction, and `reaches` how far a direction's control points lie apart.
    """

    def __init__(self, objective: Objective) -> None:
        wiring, loss = objective.wiring, objective.loss
        self._wiring, outputs = wiring, wiring.widths[-1]
        channels, factor, weights, self.derivatives = _rows_of(loss)
        self.ones = np.ones(len(weights)) if factor is None else factor.sum(axis=0)
        shares = weights * self.ones / (weights @ self.ones**2)
        weights = weights / (weights @ self.ones**2)
        columns = np.empty((wiring.size // outputs, len(weights)), np.float32)
        self._patterns, roughness, count = [], [], 0
        edges = wiring.edges[::outputs]
        # Few interpolation nodes differ from the first in any one channel.
        places = [
            slice(None) if factor is None else [0, *np.flatnonzero(t != t[0])]
            for t in (channels[edge.source] for edge in edges)
        ]
        ts = (channels[edge.source, own] for edge, own in zip(edges, places, strict=True))
        for edge, moved, basis in zip(edges, places, _bases(edges, ts), strict=True):
            root, first = root_of("roughness", edge, 1), 0.0
            if factor is not None:
                basis, first = factor[moved].T @ (basis - basis[0]), basis[0]
            basis -= np.outer(self.ones, means := shares @ basis)
            patterns, own = _directions((basis.T * weights) @ basis, root.T @ root)
            columns[count : count + len(own)] = patterns.T @ basis.T
            self._patterns.append(
                patterns - np.outer(edge.curve.constant, (means + first) @ patterns)
            )
            roughness.append(own)
            count += len(own)
        sizes = np.array([len(own) for own in roughness])
        self.columns, self.roughness = columns[:count], np.concatenate(roughness)
        self.owners = np.repeat(np.arange(len(sizes)), sizes)
        self.starts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        self.reaches = np.concatenate([np.ptp(own, axis=0) for own in self._patterns])
        self.spreads = np.concatenate([own.var(axis=0) * len(own) for own in self._patterns])

    def points(self, amplitudes: np.ndarray, heights: np.ndarray) -> np.ndarray:
        """The control points for these amplitudes, as directions by outputs, and these heights."""
        wiring, count, points = self._wiring, 0, np.empty(self._wiring.size)
        for index, patterns in enumerate(self._patterns):
            edge = index * len(heights)
            own = patterns @ amplitudes[count : (count := count + patterns.shape[1])]
            own += np.outer(wiring.edges[edge].curve.constant, heights / len(self._patterns))
            points[np.array(wiring.points[edge : edge + len(heights)]).T] = own
        return points


def _bases(edges: Sequence[Edge], ts: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Each edge's basis at its own t. Like curves are worked out together, which is quicker."""
    pairs = enumerate(zip(edges, ts, strict=True))
    for (_, curve), group in groupby(pairs, lambda each: (each[0] // _TOGETHER, each[1][0].curve)):
        own = [t for _, (_, t) in group]
        ends = np.cumsum([len(t) for t in own])
        yield from np.split(basis_matrix(curve, np.concatenate(own)), ends[:-1])


def _directions(gram: np.ndarray, form: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A curve's directions, as control points by directions, and their roughness."""
    form = form * (scale := 1 / max(form.trace(), 1e-300))
    seen, vectors, _ = dsygv(gram, gram + form + 1e-9 * np.eye(len(gram)))
    kept = np.flatnonzero(seen > _UNSEEN)[::-1]
    patterns = vectors[:, kept] / np.sqrt(seen[kept])
    roughness = np.einsum("ij,ij->j", patterns, form @ patterns)
    return patterns, np.where(roughness > 1e-7, roughness / scale, 0)


def _rows_of(loss: MeanLoss) -> tuple[np.ndarray, np.ndarray | None, np.ndarray, Derivatives]:
    """The channels, any matrix from their places to the rows, the rows' weights, and the loss."""
    if isinstance(loss, StatisticsLoss):
        squares = loss.squares
        factor, worth = np.ascontiguousarray(squares.factor.T), squares.stretches**2
        targets = squares.targets / squares.stretches
        targets += np.outer(factor.sum(axis=0), squares.centres)

        def of_squares(nodes: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            errors = nodes - targets
            value = float(np.square(errors).sum(axis=0) @ worth) + squares.remainder
            return value, errors * worth, np.broadcast_to(worth, nodes.shape)

        return squares.interpolation.nodes.T.copy(), factor, np.ones(len(targets)), of_squares
    ((rows, _),) = loss.stretches()

    def of_rows(nodes: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        own = RowOutputs(nodes, rows.targets, rows.weights, loss.scale.importance)
        with np.errstate(over="ignore", invalid="ignore"):  # a wild step is turned down
            if loss.per_row.gives_probabilities:  # the roots would cost the square of the classes
                chances = loss.per_row.predictions(nodes)
                curvatures = chances * (1 - chances) * (rows.weights[:, None] / 2)
            else:
                curvatures = np.sum([e**2 for e in loss.per_row.curvature_roots(own)], axis=0)
            return loss.per_row.value(own), loss.per_row.half_gradient(own), curvatures

    return rows.channels, None, rows.weights, of_rows

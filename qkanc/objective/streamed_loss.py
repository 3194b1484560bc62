"""The loss over rows that are not in memory: they stream from files, or lie on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from qkanc.data import Selection
from qkanc.losses import Loss, RowOutputs
from qkanc.network.network import Network
from qkanc.objective.blocks import Block
from qkanc.objective.mean_loss import NOISE_ROWS, MeanLoss, QuadraticModel, Residuals, TargetScale
from qkanc.objective.row_loss import RowLoss, curvature_rows
from qkanc.objective.rows import Rows, rows_of
from qkanc.statistics.cluster import Cluster, as_text, from_text

Work = Callable[..., Any]

# Without statistics, scaled rows are cached in memory up to this many cells, and else read again.
MOST_CELLS_CACHED = 1 << 26
# Beyond that, minibatches come from stretches of this many cells. Each takes a pass over the table,
# so a table of more stretches than this is only sampled.
_STRETCH_CELLS, _MOST_STRETCHES = 1 << 24, 8


def cells_of(network: Network, rows: int) -> int:
    return rows * (len(network.channels) + network.target.width + 1)


class StreamedRows:
    """One set of rows, in chunks. A cluster caches them scaled; otherwise each pass reads them."""

    def __init__(
        self, network: Network, rows: Selection, weight: str | None, cluster: Cluster | None
    ) -> None:
        self._network, self._rows, self._weight = network, rows, weight
        self._cluster, self._text = cluster, as_text(network)
        self._cached = cluster.keep(_load, rows.parts(), self._text, weight) if cluster else []
        counts, masses, means, squares = zip(*self.map(_summary), (0, 0.0, 0.0, 0.0), strict=True)
        self.count, self.weight = sum(counts), sum(masses)
        shares = [mass / (self.weight or 1) for mass in masses]
        centre = np.array(sum(share * mean for share, mean in zip(shares, means, strict=True)))
        variances = sum(
            share * (spread + (mean - centre) ** 2)
            for share, mean, spread in zip(shares, means, squares, strict=True)
        )
        self.moments = centre, np.array(variances)

    def map(self, work: Work, *arguments: Any) -> Iterator[Any]:
        """`work(network, chunk, *arguments)` for each chunk that has any weight, in order."""
        if self._cluster is None:
            chunks = _chunks(self._rows, self._network, self._weight)
            return (work(self._network, chunk, *arguments) for chunk in chunks)
        results = self._cluster.map(_each, self._cached, self._text, work, *arguments)
        return (result for some in results for result in some)


def _chunks(rows: Selection, network: Network, weight: str | None) -> Iterator[Rows]:
    chunks = (rows_of(network, table, weight) for table in rows.batches())
    return (chunk for chunk in chunks if chunk.weights.any())


def _load(part: Selection, network: str, weight: str | None) -> list[Rows]:
    return list(_chunks(part, from_text(network), weight))


def _each(chunks: Iterable[Rows], network: str, work: Work, *arguments: Any) -> list[Any]:
    return [work(from_text(network), chunk, *arguments) for chunk in chunks]


def _summary(network: Network, rows: Rows) -> tuple[int, float, np.ndarray, np.ndarray]:
    return len(rows.weights), rows.weight, *rows.moments


def _error(
    network: Network,
    rows: Rows,
    share: float,
    per_row: Loss,
    scale: TargetScale,
    points: np.ndarray,
    with_gradient: bool,
) -> tuple[float, np.ndarray | float]:
    loss = RowLoss(network, [(share * rows.weight, rows)], per_row, scale)
    return loss.gradient(points) if with_gradient else (loss.value(points), 0.0)


def _draw(
    network: Network, rows: Rows, spacing: float, moments: tuple[np.ndarray, np.ndarray]
) -> Rows:
    """Subsample a chunk, with a seed taken from its data, so that every run draws the same rows."""
    return rows.drawn(spacing, moments, _seed_of(rows))


def _seed_of(rows: Rows) -> int:
    return int(np.abs(rows.channels[:, :64]).view(np.uint64).sum())


def _part(network: Network, rows: Rows, part: int, parts: int) -> Rows:
    """One of some random parts of a chunk, which share no row."""
    lots = np.random.default_rng(_seed_of(rows)).integers(parts, size=len(rows.weights))
    return rows.at(np.flatnonzero(lots == part))


def _all(network: Network, rows: Rows) -> Rows:
    return rows


class StreamedLoss(MeanLoss):
    """The mean loss over streamed rows. Only the curvature comes from a subsample."""

    def __init__(
        self,
        network: Network,
        sets: Sequence[tuple[float, StreamedRows]],
        per_row: Loss,
        scale: TargetScale,
    ) -> None:
        rows = sum(each.count for _, each in sets)
        super().__init__(per_row, scale, sum(weight for weight, _ in sets), rows)
        self._network, self._sets = network, sets
        self._subsamples: dict[int, RowLoss] = {}

    def _pass(self, points: np.ndarray, with_gradient: bool) -> tuple[float, np.ndarray]:
        value, gradient = 0.0, np.zeros(len(points))
        for weight, rows in self._sets:
            arguments = weight / rows.weight, self.per_row, self.scale, points, with_gradient
            for more, more_gradient in rows.map(_error, *arguments):
                value, gradient = value + more, gradient + more_gradient
        return value, gradient

    def value(self, points: np.ndarray) -> float:
        return self._pass(points, with_gradient=False)[0]

    def quadratic_model(self, points: np.ndarray, block: Block) -> QuadraticModel:
        value, gradient = self._pass(points, with_gradient=True)
        hessian = self.subsample(curvature_rows(block)).quadratic_model(points, block).hessian
        return QuadraticModel(value, gradient[block.points], hessian)

    def largest_residuals(self, points: np.ndarray, block: Block) -> Residuals | None:
        return self.subsample(curvature_rows(block)).largest_residuals(points, block)

    def under(self, per_row: Loss) -> Self:
        other = super().under(per_row)
        other._subsamples = {rows: own.under(per_row) for rows, own in self._subsamples.items()}
        return other

    def tame(self, value: float) -> float:
        return value if self.scale.fences is None else self.subsample(NOISE_ROWS).tame(value)

    def outputs(self, points: np.ndarray, rows: int) -> RowOutputs:
        return self.subsample(rows).outputs(points, rows)

    def stretches(self) -> Iterator[tuple[Rows, float]]:
        cells = cells_of(self._network, self.rows)
        parts = 1 if cells <= MOST_CELLS_CACHED else -(-cells // _STRETCH_CELLS)
        count = min(parts, _MOST_STRETCHES)
        for part in range(count):
            yield self._stretch(part, parts), (part + 1) / count

    def _stretch(self, part: int, parts: int) -> Rows:
        return Rows.joined(
            [
                replace(rows, weights=rows.weights * (weight / each.weight))
                for weight, each in self._sets
                for rows in each.map(_part, part, parts)
            ]
        )

    def subsample(self, rows: int) -> RowLoss:
        if rows not in self._subsamples:
            sets = [(weight, sample_of(each, rows / self.rows)) for weight, each in self._sets]
            self._subsamples[rows] = RowLoss(self._network, sets, self.per_row, self.scale)
        return self._subsamples[rows]


def sample_of(rows: StreamedRows, share: float) -> Rows:
    wanted = max(share * rows.count, 1000)
    work = (_all,) if wanted > rows.count / 2 else (_draw, rows.weight / wanted, rows.moments)
    return Rows.joined(list(rows.map(*work)))

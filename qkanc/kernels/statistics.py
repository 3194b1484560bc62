"""One pass over the rows, to the sums from which the squared error follows for any model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Protocol

import numpy as np

from qkanc.base import progress
from qkanc.base.errors import InputError
from qkanc.base.threads import ordered_map, serial_blas
from qkanc.data import Selection, Table
from qkanc.kernels.dense_gram import DenseGram
from qkanc.kernels.features import Features, features_of
from qkanc.kernels.moments import moment_kernel
from qkanc.kernels.scaler import BoundColumns, Scaler
from qkanc.kernels.window_gram import WindowGram, windows_pay
from qkanc.network.network import Network
from qkanc.network.rows import Tally, channel_columns, count_unusual, target_columns, weight_column
from qkanc.network.scaling import shifted


@dataclass(frozen=True, eq=False)
class Statistics:
    """Σ w·v·vᵀ over rows, where v is the features and then the targets less their centres.

    The fingerprint is a sum of the rows' hashes, so it ignores their order and adds up.
    """

    matrix: np.ndarray
    tally: Tally
    fingerprint: int

    @property
    def weight(self) -> float:
        return float(self.matrix[0, 0])


class GramKernel(Protocol):
    """A way to the matrix: `sums` of blocks of rows are added, then `gram` turns them into it."""

    block_rows: int

    def sums(self, columns: BoundColumns, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The block's sums, and the tally of its scaling."""

    def gram(self, sums: np.ndarray) -> np.ndarray: ...

    @property
    def sources(self) -> list[str]:
        """The LLVM modules that it runs."""


@lru_cache(maxsize=64)
def _gram_kernel(features: Features, outputs: int, weighted: bool) -> GramKernel:
    if moments := moment_kernel(features, outputs, weighted):
        return moments
    return (WindowGram if windows_pay(features) else DenseGram)(features, outputs, weighted)


def gram_kernel_of(network: Network, weighted: bool) -> GramKernel:
    features = features_of(network.wiring)
    assert features is not None
    return _gram_kernel(features, network.target.width, weighted)


def collect(network: Network, rows: Selection, weight: str | None = None) -> Statistics:
    """The statistics of these rows. They are the same to the bit on any number of threads."""
    statistics = collect_tables(network, rows.batches(), weight)
    return replace(statistics, tally=replace(statistics.tally, skipped=rows.skipped))


def collect_tables(network: Network, tables: Iterable[Table], weight: str | None) -> Statistics:
    kernel = gram_kernel_of(network, weight is not None)
    scalings = [channel.scaling for channel in network.channels]
    scalings += [*map(shifted, network.target.centres), *[shifted()] * (weight is not None)]
    scaler = Scaler(scalings)

    def blocks() -> Iterator[tuple[Table, BoundColumns, int, int]]:
        for table in tables:
            columns = channel_columns(network, table) + target_columns(network.target, table)
            bound = scaler.bind(columns + ([weight_column(weight, table)] if weight else []))
            for start, stop in bound.blocks(kernel.block_rows):
                yield table, bound, start, stop

    total, rows, fingerprint = None, 0, 0
    unusual, counted = Tally(), None
    with serial_blas, progress.task("Summing rows") as advance:
        for (table, _, start, stop), (sums, tally) in ordered_map(
            lambda block: (block, kernel.sums(*block[1:])), blocks()
        ):
            total = sums if total is None else total + sums
            altered, hashes = tally.tolist()
            rows, fingerprint = rows + stop - start, fingerprint + hashes
            if altered and table is not counted:
                unusual, counted = unusual + count_unusual(network, table), table
            advance(stop - start)
        side = len(features_of(network.wiring) or ()) + network.target.width
        matrix = np.zeros((side, side)) if total is None else kernel.gram(total)
    if not np.isfinite(matrix).all():
        raise InputError(
            "the targets or the weights are so large that their sums overflow",
            hint="express them in larger units",
        )
    return Statistics(matrix, replace(unusual, rows=rows), fingerprint % 2**64)

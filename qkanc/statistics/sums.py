"""One pass over the rows, to the sums from which the squared error follows for any model."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Protocol

import numpy as np

from qkanc.base import progress
from qkanc.base.errors import InputError
from qkanc.base.threads import ordered_map, serial_blas, thread_count, using_threads
from qkanc.data import Selection, Table
from qkanc.data.selection import Streamed
from qkanc.kernels.kernel import Kernel
from qkanc.kernels.scaler import BoundColumns, Scaler
from qkanc.network.network import Network
from qkanc.network.rows import Tally, channel_columns, count_unusual, target_columns, weight_column
from qkanc.network.scaling import shifted
from qkanc.statistics.copies import firsts_among, originals
from qkanc.statistics.dense_gram import DenseGram
from qkanc.statistics.exact_sums import two_sum
from qkanc.statistics.features import Features, features_of
from qkanc.statistics.moments import moment_kernel
from qkanc.statistics.tile_gram import TileGram, tiles_pay
from qkanc.statistics.window_gram import WindowGram, windows_pay

# Each reader holds a batch, so this bounds the memory.
_MOST_READERS = 4


@dataclass(frozen=True, eq=False)
class Statistics:
    """The Gram matrix Σ w·v·vᵀ over rows, where v is the features and then the centred targets.

    The fingerprint is a sum of the rows' hashes, so it ignores their order and is additive.
    """

    matrix: np.ndarray
    tally: Tally
    fingerprint: int
    # For each part that was summed: its file, its rows and its fingerprint.
    by_file: tuple[tuple[str, int, int], ...] = field(default=(), kw_only=True)
    # How many of the rows are copies of others among them. The matrix counts those in full.
    copies: int = field(default=0, kw_only=True)

    @property
    def weight(self) -> float:
        return float(self.matrix[0, 0])

    @property
    def effective_rows(self) -> float:
        """The number of rows that the statistics count as, when noise is estimated."""
        return self.tally.rows - self.copies


class GramKernel(Protocol):
    """A way to compute the Gram matrix: add up `sums` over blocks of rows, then call `gram`."""

    block_rows: int

    def sums(self, columns: BoundColumns, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The block's sums, and the tally of its scaling."""

    def gram(self, sums: np.ndarray) -> np.ndarray: ...

    @property
    def kernels(self) -> list[Kernel]: ...


@lru_cache(maxsize=64)
def _gram_kernel(features: Features, outputs: int, weighted: bool) -> GramKernel:
    if moments := moment_kernel(features, outputs, weighted):
        return moments
    if tiles_pay(features, outputs):
        return TileGram(features, outputs, weighted)
    return (WindowGram if windows_pay(features) else DenseGram)(features, outputs, weighted)


def gram_kernel_of(network: Network, weighted: bool) -> GramKernel:
    features = features_of(network.wiring)
    assert features is not None
    return _gram_kernel(features, network.target.width, weighted)


@dataclass(frozen=True, eq=False)
class Sums:
    """A kernel's sums over some rows, with the rounding error of adding them in `lost`.

    This compensation makes the rounded total the same however the rows are split.
    """

    total: np.ndarray | None = None
    lost: np.ndarray | float = 0.0
    tally: Tally = field(default_factory=Tally)
    fingerprint: int = 0
    by_file: tuple[tuple[str, int, int], ...] = ()

    def __add__(self, other: "Sums") -> "Sums":
        total, lost = other.total if self.total is None else self.total, self.lost + other.lost
        if self.total is not None and other.total is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                total, more = two_sum(self.total, other.total)
            lost = lost + more
        tally, fingerprint = self.tally + other.tally, self.fingerprint + other.fingerprint
        return Sums(total, lost, tally, fingerprint, self.by_file + other.by_file)


def collect(network: Network, rows: Selection, weight: str | None = None) -> Statistics:
    """The statistics of these rows. They are the same to the bit on any number of threads."""
    if not network.target.labels and (trusted := rows.unchecked()):
        with suppress(InputError):  # the careful pass will say what is wrong, or deal with it
            sums = sum_rows(network, trusted, weight, strict=True)
            return statistics_from(network, trusted, weight, sums)
    parts = rows.parts() if isinstance(rows, Streamed) or len(rows.files) > 1 else [rows]
    if thread_count() > 1 and len(parts) >= 2 * min(thread_count(), _MOST_READERS):
        return statistics_from(network, rows, weight, _sum_parts(network, parts, weight))
    sums = sum((sum_rows(network, part, weight) for part in parts), Sums())
    return statistics_from(network, rows, weight, sums)


def _sum_parts(network: Network, parts: list[Selection], weight: str | None) -> Sums:
    """Read several parts at once, since reading takes longer than the sums of a small model."""
    readers = min(thread_count(), _MOST_READERS)
    each = -(-thread_count() // readers)
    gram_kernel_of(network, weight is not None)  # compiled once, not by every reader

    def work(part: Selection) -> Sums:
        with using_threads(each):
            return sum_rows(network, part, weight)

    total = Sums()
    with using_threads(readers), progress.task("Summing rows", len(parts)) as advance:
        for sums in ordered_map(work, parts):
            total += sums
            advance(1)
    return total


def sum_rows(network: Network, rows: Selection, weight: str | None, strict: bool = False) -> Sums:
    """Run the Gram kernel over rows. If `strict`, raise once a cell must be filled or clamped."""
    kernel = gram_kernel_of(network, weight is not None)
    scalings = [channel.scaling for channel in network.channels]
    scalings += [*map(shifted, network.target.centres), *[shifted()] * (weight is not None)]
    scaler = Scaler(scalings)

    def blocks() -> Iterator[tuple[Table, BoundColumns, int, int]]:
        for table in rows.batches():
            columns = channel_columns(network, table) + target_columns(network.target, table)
            bound = scaler.bind(columns + ([weight_column(weight, table)] if weight else []))
            for start, stop in bound.blocks(kernel.block_rows):
                yield table, bound, start, stop

    total: np.ndarray | None = None
    lost: np.ndarray | float = 0.0
    count, fingerprint, unusual, counted = 0, 0, Tally(), None
    quiet = np.errstate(over="ignore", invalid="ignore")  # an overflow is refused at the end
    with serial_blas, quiet, progress.task("Summing rows") as advance:
        for (table, _, start, stop), (sums, tally) in ordered_map(
            lambda block: (block, kernel.sums(*block[1:])), blocks()
        ):
            total, more = (sums, 0.0) if total is None else two_sum(total, sums)
            altered, hashes = tally.tolist()
            lost, count, fingerprint = lost + more, count + stop - start, fingerprint + hashes
            if altered and strict:
                raise InputError("a cell is empty or outside its domain")
            if altered and table is not counted:
                unusual, counted = unusual + count_unusual(network, table), table
            advance(stop - start)
    unusual = replace(unusual, rows=count, skipped=rows.skipped)
    return Sums(total, lost, unusual, fingerprint, ((rows.files[0], count, fingerprint),))


def statistics_from(
    network: Network, rows: Selection, weight: str | None, sums: Sums
) -> Statistics:
    if sums.total is None:
        matrix = np.zeros((side_of(network),) * 2)
    else:
        with serial_blas:
            matrix = gram_kernel_of(network, weight is not None).gram(sums.total + sums.lost)
    return statistics_with(matrix, network, rows, weight, sums)


def statistics_with(
    matrix: np.ndarray, network: Network, rows: Selection, weight: str | None, sums: Sums
) -> Statistics:
    """The statistics that have this Gram matrix, and the counts and hashes of `sums`."""
    require_finite(matrix)
    places = originals(rows, network.target.names, weight)
    copies = 0 if places is None else len(places) - len(firsts_among(places))
    fingerprint = sums.fingerprint % 2**64
    return Statistics(matrix, sums.tally, fingerprint, by_file=sums.by_file, copies=copies)


def target_moments(network: Network, statistics: Statistics) -> tuple[np.ndarray, np.ndarray]:
    """Each output's mean and variance."""
    matrix, outputs = statistics.matrix, network.target.width
    offsets = matrix[0, -outputs:] / statistics.weight
    variances = matrix.diagonal()[-outputs:] / statistics.weight - offsets**2
    return offsets + network.target.centres, np.maximum(variances, 0)


def side_of(network: Network, has_features: bool = True) -> int:
    """How many rows and columns the network's statistics have, or those of its targets alone."""
    return (len(features_of(network.wiring) or ()) if has_features else 1) + network.target.width


def require_finite(sums: np.ndarray) -> None:
    """Refuse sums that overflow, or that leave no room for adding many more like them."""
    if not np.abs(sums).max() < 1e305:
        raise InputError(
            "the targets or the weights are so large that their sums overflow",
            hint="express them in larger units",
        )

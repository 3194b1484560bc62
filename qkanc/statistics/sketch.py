"""A sketch of where a set's inputs lie, from which like ones can be drawn. It holds no row.

It is a mixture of clusters, each with a histogram of every input. Its size does not depend on the
rows, and sketches add up.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from qkanc.kernels.fixed_loops import Integers, Reals, fixed_loop
from qkanc.network.network import Network
from qkanc.statistics.clusters import assigned, joined_down

# A number has as many bins as its finest curve has intervals, within these limits.
_FEWEST_BINS, _MOST_BINS = 32, 1024
_MOST_CLUSTERS, _MOST_CELLS, ROWS_A_CLUSTER = 256, 1 << 20, 16
# Clusters are found in no more dimensions than this, by a random projection.
_MOST_DIMENSIONS = 32


class Bins:
    """The bins of a network's inputs. A number's last one is for an empty cell.

    A *slot* is one bin of one channel, since an input can have several channels. Each cycle of a
    date has bins as an input has, after those of the inputs.
    """

    def __init__(self, network: Network) -> None:
        inputs, finest = list(network.declared_inputs), [0] * len(network.channels)
        for _, edge, _ in network.wiring.runs:
            if not edge.layer:
                finest[edge.source] = max(finest[edge.source], edge.curve.size - 1)
        order = {each.name: at for at, each in enumerate(inputs)}
        self.owners = np.array(
            [order[network.inputs[each.input].name] for each in network.channels]
        )
        for at, each in enumerate(network.channels):
            if each.scaling.is_cycle:
                self.owners[at] = len(inputs)
                inputs.append(network.inputs[each.input])
        self.is_extended = np.array([each.scaling.is_extended for each in network.channels])
        self._firsts = np.unique(self.owners, return_index=True)[1]
        self._is_class = np.array([bool(each.categories) for each in inputs])
        self._marks = np.flatnonzero([each.marks_empty for each in network.channels])
        numbers = np.clip(np.array(finest)[self._firsts], _FEWEST_BINS, _MOST_BINS) + 1
        self.sizes = np.where(self._is_class, [each.size for each in inputs], numbers)
        self.starts = np.cumsum([0, *self.sizes])
        self.slot_starts = np.cumsum([0, *self.sizes[self.owners]])
        self.is_whole = self._is_class[self.owners]
        self.is_whole[self._marks] = True

    @property
    def most_clusters(self) -> int:
        return int(np.clip(_MOST_CELLS // self.starts[-1], 1, _MOST_CLUSTERS))

    def of(self, channels: np.ndarray) -> np.ndarray:
        """Each row's bin, as inputs by rows."""
        counts = np.where(self._is_class, self.sizes, self.sizes - 1)[:, None]
        places = channels[self._firsts] * np.where(self._is_class[:, None], 1, counts)
        found = np.clip(places, 0, counts - 1).astype(np.int64)
        for mark in self._marks:
            found[self.owners[mark], channels[mark] > 0.5] = self.sizes[self.owners[mark]] - 1
        return found + self.starts[:-1, None]

    def slots(self, bins: np.ndarray) -> np.ndarray:
        """From inputs by rows to channels by rows."""
        return bins[self.owners] + (self.slot_starts[:-1] - self.starts[self.owners])[:, None]

    @cached_property
    def bin_of_slot(self) -> np.ndarray:
        shifts = self.starts[self.owners] - self.slot_starts[:-1]
        return np.arange(self.slot_starts[-1]) + shifts.repeat(self.sizes[self.owners])

    def places(self, masses: np.ndarray, means: np.ndarray) -> np.ndarray:
        """A point for each bin, such that rows are alike if the sums of their bins' points are.

        Each input gets a variance of 1. A class has a dimension for each category.
        """
        widths = np.where(self._is_class, self.sizes, 1)
        axes = np.eye(count := min(int(widths.sum()), _MOST_DIMENSIONS))
        if widths.sum() > count:
            axes = np.random.default_rng(0).standard_normal((widths.sum(), count)) / np.sqrt(count)
        found, ends = np.empty((len(masses), count), np.float32), np.cumsum([0, *widths])
        for at, (start, stop) in enumerate(pairwise(self.starts)):
            own, shares = axes[ends[at] : ends[at + 1]], masses[start:stop]
            if not self._is_class[at]:
                own = means[self.slot_starts[self._firsts[at]] :][: stop - start, None] * own
            own = own - shares @ own
            found[start:stop] = own / np.sqrt(shares @ np.square(own).sum(axis=1) + 1e-12)
        return found


@dataclass(frozen=True, eq=False)
class Sketch:
    """`shares` is clusters by bins, and adds up to 1 for each input.

    `moments` has the mean and the variance of t in each slot.
    """

    shares: np.ndarray
    moments: np.ndarray

    @staticmethod
    def empty(bins: Bins) -> "Sketch":
        return Sketch(
            np.zeros((0, bins.starts[-1]), np.float32), np.zeros((2, bins.slot_starts[-1]))
        )

    def with_rows(
        self, bins: Bins, channels: np.ndarray, weights: np.ndarray, share: float, rows: float
    ) -> "Sketch":
        """The sketch once these rows have that `share` of the weight, and there are `rows` in all.

        They join the nearest clusters, or start their own where there is room or none is near.
        """
        own, weights = bins.of(channels), weights * (share / weights.sum())
        old = self.shares[: 0 if share >= 1 else None] * np.float32(1 - share)
        masses = old.sum(axis=0, dtype=float)
        spread = np.broadcast_to(weights, channels.shape).ravel()
        moments = _pooled(
            np.concatenate([np.arange(bins.slot_starts[-1]), bins.slots(own).ravel()]),
            np.concatenate([masses[bins.bin_of_slot], spread]),
            np.hstack([self.moments, [channels.ravel(), np.zeros(channels.size)]]),
        )
        masses += np.bincount(own.ravel(), spread[: own.size], len(masses))
        places, first = bins.places(masses, moments[0]), slice(bins.sizes[0])
        points = sum((places[each] for each in own[1:]), places[own[0]])
        wanted = int(np.clip(rows // ROWS_A_CLUSTER, 1, bins.most_clusters))
        fresh = max(wanted - len(old), round(wanted * share))
        homes = assigned(points, _centres(old, places, first), fresh)
        shares = np.zeros((max(homes.max() + 1, len(old)), len(masses)), np.float32)
        shares[: len(old)] = old
        cells = (own + homes * len(masses)).ravel()
        np.add.at(shares.ravel(), cells, spread[: own.size].astype(np.float32))
        while len(shares) > wanted:
            sizes = shares[:, first].sum(axis=1)
            shares = joined_down(shares, _centres(shares, places, first), sizes, wanted)
        return Sketch(shares, moments)

    def drawn(self, bins: Bins, count: int, seed: int) -> np.ndarray:
        """Made-up rows, as channels by rows. Each cluster and bin gets its share, to within one."""
        random, (means, variances) = np.random.default_rng(seed), self.moments
        ends = np.cumsum(self.shares[:, : bins.sizes[0]].sum(axis=1), dtype=float)
        ends = np.floor(np.append(0, ends / ends[-1]) * count + random.random()).astype(np.int64)
        found, chances = (
            np.empty((len(bins.sizes), count), np.int64),
            random.random((2, len(bins.sizes), count)),
        )
        shares = self.shares.astype(float)
        _draw(len(shares), len(found), ends, bins.starts, shares, chances[0], found)
        slots = bins.slots(found)
        t = means[slots] + np.sqrt(3 * variances)[slots] * (2 * chances[1] - 1)[bins.owners]
        inside = np.where(bins.is_extended[:, None], t, np.clip(t, 0, 1))
        return np.where(bins.is_whole[:, None], np.rint(t), inside)

    def moved(self, old: Bins, new: Bins, moments: np.ndarray) -> "Sketch":
        """The sketch for a network that has grown.

        `moments` has the new channels' t in the old bins: 2, by channels, by as many bins as any
        input has.
        """
        within = np.arange(moments.shape[2])
        is_real = within < old.sizes[:, None]
        before, after = old.starts[:-1, None] + within * is_real, new.of(moments[0])
        masses = self.shares.sum(axis=0, dtype=float)[before] * is_real
        shares = np.zeros((new.starts[-1], len(self.shares)), np.float32)
        np.add.at(shares, after[masses > 0], self.shares.T[before[masses > 0]])
        slots, weights = new.slots(after).ravel(), masses[new.owners].ravel()
        pooled = _pooled(slots, weights, moments.reshape(2, -1), new.slot_starts[-1])
        return Sketch(np.ascontiguousarray(shares.T), pooled)


def _pooled(
    slots: np.ndarray, weights: np.ndarray, moments: np.ndarray, count: int = 0
) -> np.ndarray:
    """The mean and variance in each slot, from those of its parts."""
    masses = np.bincount(slots, weights, count) + 1e-300
    means = np.bincount(slots, weights * moments[0], count) / masses
    squares = moments[1] + (moments[0] - means[slots]) ** 2
    return np.stack([means, np.bincount(slots, weights * squares, count) / masses])


def _centres(shares: np.ndarray, places: np.ndarray, first: slice) -> np.ndarray:
    return shares @ places / (shares[:, first].sum(axis=1, keepdims=True) + np.float32(1e-37))


@fixed_loop
def _draw(
    clusters: int,
    inputs: int,
    ends: Integers,
    starts: Integers,
    shares: Reals,
    chances: Reals,
    found: Integers,
) -> None:
    """Fill each cluster's rows of `found` by systematic sampling of its bins, in random order."""
    count, width = ends[clusters], starts[inputs]
    for cluster in range(clusters):
        rows = ends[cluster + 1] - ends[cluster]
        for column in range(inputs if rows else 0):
            at, total, last = column * count + ends[cluster], 0.0, starts[column]
            for place in range(starts[column], starts[column + 1]):
                total += shares[cluster * width + place]
                last = place if shares[cluster * width + place] > 0 else last
            place = starts[column]
            passed = shares[cluster * width + place]
            for row in range(rows):
                while place < last and passed <= (row + chances[at]) * total / rows:
                    place += 1
                    passed += shares[cluster * width + place]
                other = at + int(chances[at + row] * (row + 1))
                found[at + row] = found[other]
                found[other] = place

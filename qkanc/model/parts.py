"""Removed rows that made up no whole batch, remembered until the batches that held them go."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb

import numpy as np

# A part of up to this many rows keeps the hash of each. A larger one keeps those of a sample.
MOST_ROWS_KNOWN, SAMPLED_ROWS = 1024, 256
_MOST_HASHES = 8192
_MOST_SUMS_TRIED = 1 << 20
_FAR_MORE, _BY_CHANCE = 3, 5


@dataclass(frozen=True)
class Part:
    """One removal. Its rows came from the batches from `start` up to `stop`."""

    fingerprint: int
    rows: int
    start: int
    stop: int
    hashes: tuple[int, ...]

    @property
    def is_sampled(self) -> bool:
        return len(self.hashes) < self.rows

    def meets(self, batches: slice) -> bool:
        return self.start < batches.stop and batches.start < self.stop

    def lies_in(self, batches: slice) -> bool:
        return batches.start <= self.start and self.stop <= batches.stop

    def without_batches(self, gone: slice) -> "Part":
        start, stop = (
            index - min(max(index - gone.start, 0), gone.stop - gone.start)
            for index in (self.start, self.stop)
        )
        return replace(self, start=int(start), stop=int(stop))


Parts = tuple[Part, ...]


def rows_to_keep(rows: int) -> np.ndarray:
    """The positions of the rows whose hashes a part of this size keeps."""
    count = rows if rows <= MOST_ROWS_KNOWN else SAMPLED_ROWS
    return np.linspace(0, rows - 1, count).round().astype(int)


def hashes_in(parts: Iterable[Part]) -> list[int]:
    return [each for part in parts for each in part.hashes]


def overlap(these: np.ndarray, those: np.ndarray) -> bool:
    """Whether two lists of hashes have far more in common than the repeats within each explain.

    It goes by the hashes that occur just twice in all, so that one very common row hides nothing.
    """
    hashes, counts = np.unique(np.concatenate([these, those]), return_counts=True)
    common, twins = np.intersect1d(these, those), hashes[counts == 2]
    apart = int(np.isin(twins, common).sum())
    odds = len(these) * len(those) / max(comb(len(these), 2) + comb(len(those), 2), 1)
    repeats = int(counts.sum()) - len(hashes) - len(common)
    return apart > _FAR_MORE * odds * (len(twins) - apart) + min(repeats, _BY_CHANCE)


def thinned(parts: Parts) -> Parts:
    """Within a bound on all their hashes, beyond which each part keeps only one."""
    kept, sizes = list(parts), np.array([len(part.hashes) for part in parts])
    while sizes.sum() > max(_MOST_HASHES, len(kept)):
        at = int(sizes.argmax())
        kept[at] = replace(kept[at], hashes=kept[at].hashes[::2])
        sizes[at] = len(kept[at].hashes)
    return tuple(kept)


def without_rows(parts: Parts, hashes: Iterable[int], batches: slice) -> Parts:
    """The parts, less these rows, which have turned out to be from these batches."""
    owed, left = Counter(hashes), []
    for part in parts:
        if part.meets(batches) and (found := Counter(part.hashes) & owed):
            owed -= found
            part = replace(
                part,
                fingerprint=(part.fingerprint - sum(found.elements())) % 2**64,
                rows=part.rows - found.total(),
                hashes=tuple((Counter(part.hashes) - found).elements()),
            )
        left += [part] if part.rows else []
    return tuple(left)


def subset_with_sum(
    hashes: Sequence[int], size: int, totals: np.ndarray
) -> tuple[int, list[int]] | None:
    """Which of the totals is the sum of this many hashes, and of which. Gives up on many."""
    small, large = size // 2, size - size // 2
    if max(comb(len(hashes), large), comb(len(hashes), small) * len(totals)) > _MOST_SUMS_TRIED:
        return None
    values = np.array(hashes, np.uint64)
    # The subset's two halves are listed apart, and meet in the middle.
    first, second = (
        np.array(list(combinations(range(len(values)), count)), int) for count in (small, large)
    )
    sums, wanted = values[second].sum(axis=1), totals[:, None] - values[first].sum(axis=1)
    for total, half in np.argwhere(np.isin(wanted, sums)):
        for other in second[sums == wanted[total, half]]:
            if len(chosen := {*first[half], *other}) == size:
                return int(total), [hashes[at] for at in chosen]
    return None

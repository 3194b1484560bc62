"""Removed rows that made up no whole batch, remembered until the batches that held them go."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb

import numpy as np

_MOST_SUMS_TRIED = 1 << 20


@dataclass(frozen=True)
class Part:
    """One removal, with the hash of each row. They came from the batches `start` up to `stop`."""

    fingerprint: int
    rows: int
    start: int
    stop: int
    hashes: tuple[int, ...]

    @property
    def is_sampled(self) -> bool:
        """Format 1 kept only some of the hashes of a large removal."""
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


def hashes_in(parts: Iterable[Part]) -> list[int]:
    return [each for part in parts for each in part.hashes]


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
    if (
        large > 10
        or max(comb(len(hashes), large), comb(len(hashes), small) * len(totals)) > _MOST_SUMS_TRIED
    ):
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

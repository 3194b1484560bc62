"""Parts: removals of rows that were no whole batch, kept until their batches are removed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count, product
from math import comb

import numpy as np

_MOST_SUMS_TRIED = 1 << 20


@dataclass(frozen=True)
class Part:
    """One removal, with each row's hash. The rows came from the batches in `range(start, stop)`."""

    fingerprint: int
    rows: int
    start: int
    stop: int
    hashes: tuple[int, ...]

    @property
    def is_sampled(self) -> bool:
        """Whether some rows' hashes are missing, as they are for a large removal in format 1."""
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
    """The parts without the rows with these hashes, which were found to be from `batches`."""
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
    """Find `size` hashes that add up to one of `totals`. Return that total's index, and them.

    Return None if there are none, or if there are too many subsets to try.
    """
    small, large = size // 2, size - size // 2
    if (
        large > 10
        or max(comb(len(hashes), large), comb(len(hashes), small) * len(totals)) > _MOST_SUMS_TRIED
    ):
        return None
    values = np.array(hashes, np.uint64)
    # Meet in the middle: list the sums of each half of the subset, and match them.
    sums, wanted = _subset_sums(values, large), totals[:, None] - _subset_sums(values, small)
    both = np.sort(np.concatenate([sums, wanted.ravel()]))
    if (both[1:] != both[:-1]).all():  # the usual case, which a sort settles far sooner
        return None
    for shared in np.intersect1d(sums, wanted):
        halves = np.argwhere(wanted == shared).tolist(), np.flatnonzero(sums == shared).tolist()
        for (total, half), other in product(*halves):
            if len(chosen := _subset(half, small) | _subset(other, large)) == size:
                return total, [hashes[at] for at in chosen]
    return None


def _subset_sums(values: np.ndarray, size: int) -> np.ndarray:
    """The sum of each subset of this size, in the order of their last members, and so on back."""
    sums = np.zeros(1, np.uint64)
    for before in range(size):
        ending = (sums[: comb(last, before)] + values[last] for last in range(len(values)))
        sums = np.concatenate(list(ending))
    return sums


def _subset(rank: int, size: int) -> set[int]:
    """The subset at this place in `_subset_sums`."""
    members = set()
    for left in range(size, 0, -1):
        members.add(last := next(at for at in count() if comb(at + 1, left) > rank))
        rank -= comb(last, left)
    return members

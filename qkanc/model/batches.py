"""What is remembered of each batch: enough to know it again, and none of its rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from hashlib import blake2b
from zlib import crc32

import numpy as np

from qkanc.model.parts import (
    Part,
    Parts,
    hashes_in,
    subset_with_sum,
    thinned,
    without_rows,
)
from qkanc.network.rows import Tally
from qkanc.statistics.exact_sums import distil, times
from qkanc.statistics.totals import MANY_ROWS, Totals

# The lines of `Batches.marks`.
FINGERPRINT, ROWS, CHECKSUM, FIRST_ROW, SIDES = range(5)
MARKS = 5


@dataclass(frozen=True, eq=False)
class Batch:
    """Some rows' statistics, for each set that the holdouts send them to.

    `first_row` is where `every` began to count, and None if no holdout goes by position.
    """

    sets: Mapping[str, Totals]
    first_row: int | None

    @property
    def tally(self) -> Tally:
        first, *others = (each.tally for each in self.sets.values())
        return sum(others, first)

    @property
    def centres(self) -> np.ndarray:
        return next(iter(self.sets.values())).centres

    @property
    def fingerprint(self) -> int:
        """The same in any order of the rows."""
        return sum(each.fingerprint for each in self.sets.values()) % 2**64

    @property
    def checksum(self) -> int:
        """The same only if every sum was rounded alike."""
        checksum = 0
        for each in self.sets.values():
            checksum = crc32(each.terms[0].data, checksum)
        return checksum

    @property
    def sides(self) -> int:
        """The same only if each row went to the same set."""
        marks = (each.fingerprint * side for side, each in enumerate(self.sets.values()))
        return 0 if self.first_row is None else sum(marks) % 2**64


@dataclass(frozen=True, eq=False)
class Batches:
    """The batches in a model, oldest first, with one column of each array for each.

    The two lines of `shares` add up to what decay has left of a batch. `removed` holds the
    fingerprints of past batches, and digests of other removals. `seen` counts the rows ever added.
    """

    marks: np.ndarray
    shares: np.ndarray
    centres: np.ndarray
    removed: np.ndarray
    parts: Parts = ()
    seen: int = 0

    @staticmethod
    def none(outputs: int) -> "Batches":
        marks = np.empty((MARKS, 0), np.uint64)
        return Batches(marks, np.empty((2, 0)), np.empty((outputs, 0)), marks[0])

    def __len__(self) -> int:
        return self.marks.shape[1]

    def find(self, fingerprint: int, rows: int) -> slice | None:
        """The batch that these rows are, or else the consecutive batches that they make up."""
        same = np.flatnonzero(self.marks[FINGERPRINT] == np.uint64(fingerprint))
        if len(same) and self.marks[ROWS, same[0]] == rows:
            return slice(same[0], same[0] + 1)
        if rows <= self.marks[ROWS].min(initial=rows):
            return None
        before = np.zeros((2, len(self) + 1), np.uint64)
        np.cumsum(self.marks[: ROWS + 1], axis=1, out=before[:, 1:])
        ends = np.minimum(np.searchsorted(before[ROWS], before[ROWS] + np.uint64(rows)), len(self))
        sums = before[:, ends] - before
        found = np.flatnonzero((sums[FINGERPRINT] == np.uint64(fingerprint)) & (sums[ROWS] == rows))
        return slice(found[0], ends[found[0]]) if len(found) else None

    def completed_by(self, fingerprint: int, rows: int) -> tuple[slice, Parts] | None:
        """The batches that these rows make up with some that left earlier, and the other parts."""
        parts = self.parts
        if not parts:
            return None
        gone = sum(part.fingerprint for part in parts), sum(part.rows for part in parts)
        if found := self.find((fingerprint + gone[0]) % 2**64, rows + gone[1]):
            return found, ()
        lacking = self.marks[FINGERPRINT] - np.uint64(fingerprint)
        counts = self.marks[ROWS].astype(int) - rows
        by_marks = {(part.fingerprint, part.rows): at for at, part in enumerate(parts)}
        for index, marks in enumerate(zip(lacking.tolist(), counts.tolist(), strict=True)):
            if (at := by_marks.get(marks)) is not None:
                return slice(index, index + 1), parts[:at] + parts[at + 1 :]
        hashes = hashes_in(part for part in parts if not part.is_sampled)
        for count in np.unique(counts[(counts > 0) & (counts <= min(len(hashes), rows))]).tolist():
            candidates = np.flatnonzero(counts == count)
            if subset := subset_with_sum(hashes, count, lacking[candidates]):
                found = slice(index := candidates[subset[0]], index + 1)
                return found, without_rows(parts, subset[1], found)
        return None

    def was_removed(self, batch: Batch) -> bool:
        return bool(self._records_of(batch).any())

    def _records_of(self, batch: Batch) -> np.ndarray:
        own, digest = np.array([batch.fingerprint, _digest(batch.fingerprint)], np.uint64)
        return (self.removed == own) | (self.removed == digest)

    def share_of(self, some: slice) -> tuple[float, float] | None:
        """What decay has left of these batches, if it is the same for all."""
        shares = self.shares[:, some]
        return tuple(shares[:, 0].tolist()) if (shares == shares[:, :1]).all() else None

    def sides_of(self, some: slice) -> int:
        return int(self.marks[SIDES, some].sum())

    def with_added(self, batch: Batch) -> "Batches":
        tally = batch.tally
        marks = [batch.fingerprint, tally.rows, batch.checksum, batch.first_row or 0, batch.sides]
        return Batches(
            np.column_stack([self.marks, np.array(marks, np.uint64)]),
            np.column_stack([self.shares, (1.0, 0.0)]),
            np.column_stack([self.centres, batch.centres]),
            self.removed[~self._records_of(batch)],
            self.parts,
            self.seen + tally.rows + tally.skipped,
        )

    def with_part(self, batch: Batch, hashes: tuple[int, ...]) -> "Batches":
        """After the removal of rows that could be from any of the batches."""
        part = Part(batch.fingerprint, batch.tally.rows, 0, len(self), hashes)
        return replace(self._noting(batch, []), parts=thinned((*self.parts, part)))

    def with_part_undone(self, batch: Batch) -> "Batches | None":
        """If these rows are one earlier removal, they go back to the batches that they were in.

        After decay they are younger than those, and so a batch of their own.
        """
        undone = [at for at, part in enumerate(self.parts) if part.fingerprint == batch.fingerprint]
        if not undone or self.share_of(slice(None)) != (1.0, 0.0):
            return None
        parts = self.parts[: undone[-1]] + self.parts[undone[-1] + 1 :]
        return replace(self, removed=self.removed[~self._records_of(batch)], parts=parts)

    def without(self, found: slice, batch: Batch, parts: Parts) -> "Batches":
        """After these batches' last rows have left. `parts` are those not accounted for by them."""
        marks, shares, centres = (
            np.delete(each, found, axis=1) for each in (self.marks, self.shares, self.centres)
        )
        parts = tuple(part.without_batches(found) for part in parts)
        noted = self._noting(batch, self.marks[FINGERPRINT, found].tolist())
        return replace(noted, marks=marks, shares=shares, centres=centres, parts=parts)

    def _noting(self, batch: Batch, gone: list[int]) -> "Batches":
        """Beside its batch's, the fingerprint of a batch's rest would give away what was erased."""
        if batch.fingerprint not in gone and batch.tally.rows >= MANY_ROWS:
            gone = [*gone, _digest(batch.fingerprint)]
        return replace(self, removed=np.append(self.removed, np.array(gone, np.uint64)))

    def decayed(self, factor: float) -> "Batches":
        shares = np.zeros_like(self.shares)
        for line, term in zip(shares, distil(times(self.shares, factor)), strict=False):
            line[:] = term
        return replace(self, shares=shares)

    def joined(self, other: "Batches") -> "Batches":
        count = len(self)
        theirs = (replace(p, start=p.start + count, stop=p.stop + count) for p in other.parts)
        return Batches(
            np.hstack([self.marks, other.marks]),
            np.hstack([self.shares, other.shares]),
            np.hstack([self.centres, other.centres]),
            np.union1d(self.removed, other.removed),
            thinned((*self.parts, *theirs)),
            self.seen + other.seen,
        )


def _digest(fingerprint: int) -> int:
    return int.from_bytes(blake2b(fingerprint.to_bytes(8), digest_size=8).digest())

"""What a model keeps of each batch: enough to recognise it again, but none of its rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from zlib import crc32

import numpy as np

from qkanc.model.clampings import Clamping
from qkanc.model.parts import (
    Part,
    Parts,
    hashes_in,
    subset_with_sum,
    without_rows,
)
from qkanc.network.rows import Tally
from qkanc.statistics.exact_sums import distil, times
from qkanc.statistics.sums import Statistics
from qkanc.statistics.totals import Totals

# The first index into `Batches.marks`.
FINGERPRINT, ROWS, CHECKSUM, FIRST_ROW, SIDES = range(5)
MARKS = 5
# Once more rows than this have been removed in whole batches, their hashes are no longer kept.
MOST_GONE = 50_000


@dataclass(frozen=True, eq=False)
class Batch:
    """One batch's statistics, for each set that the holdouts send its rows to.

    `first_row` is the row number that an `every` holdout counted from, or None if no holdout
    depends on position.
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
        """The sum of the rows' hashes, which does not depend on their order."""
        return sum(each.fingerprint for each in self.sets.values()) % 2**64

    @property
    def checksum(self) -> int:
        """A CRC of the sums, which matches only if they were rounded identically."""
        checksum = 0
        for each in self.sets.values():
            checksum = crc32(each.terms[0].data, checksum)
        return checksum

    @property
    def sides(self) -> int:
        """A hash of which set each row went to, or 0 if no holdout depends on position."""
        marks = (each.fingerprint * side for side, each in enumerate(self.sets.values()))
        return 0 if self.first_row is None else sum(marks) % 2**64


@dataclass(frozen=True, eq=False)
class Batches:
    """The batches in a model, oldest first. `marks`, `shares` and `centres` have a column for each.

    The two rows of `shares` add up to the weight that decay has left a batch. `removed` holds the
    fingerprint and row count of each removed batch. `parts` are the removals that were no whole
    batch. `seen` counts the rows ever added. `gone` has the hash of each row of a removed batch,
    and is None once those are not all known.
    """

    marks: np.ndarray
    shares: np.ndarray
    centres: np.ndarray
    removed: np.ndarray
    parts: Parts = ()
    seen: int = 0
    gone: np.ndarray | None = field(default_factory=lambda: np.empty(0, np.uint64))
    clampings: tuple[Clamping, ...] = ()

    @staticmethod
    def none(outputs: int) -> "Batches":
        marks = np.empty((MARKS, 0), np.uint64)
        return Batches(marks, np.empty((2, 0)), np.empty((outputs, 0)), marks[: ROWS + 1])

    def __len__(self) -> int:
        return self.marks.shape[1]

    def find(self, fingerprint: int, rows: int) -> slice | None:
        """The batch, or run of batches, with this fingerprint and row count; None if none."""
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
        """Find the batches made up of these rows plus some removed earlier, and the parts left."""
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

    def holds(self, fingerprint: int, rows: int) -> slice | None:
        """The batches that these rows match, either whole or less the rows removed since."""
        found = self.find(fingerprint, rows) if rows else None
        return found or (self.completed_by(fingerprint, rows) or (None,))[0]

    def was_removed(self, fingerprint: int) -> bool:
        return bool((self.removed[FINGERPRINT] == np.uint64(fingerprint)).any())

    def share_of(self, some: slice) -> tuple[float, float] | None:
        """The weight that decay has left these batches, or None if it differs among them."""
        shares = self.shares[:, some]
        return tuple(shares[:, 0].tolist()) if (shares == shares[:, :1]).all() else None

    def sides_of(self, some: slice) -> int:
        return int(self.marks[SIDES, some].sum())

    def with_added(self, batch: Batch) -> "Batches":
        tally = batch.tally
        marks = [batch.fingerprint, tally.rows, batch.checksum, batch.first_row or 0, batch.sides]
        return replace(
            self,
            marks=np.column_stack([self.marks, np.array(marks, np.uint64)]),
            shares=np.column_stack([self.shares, (1.0, 0.0)]),
            centres=np.column_stack([self.centres, batch.centres]),
            removed=self.removed[:, self.removed[FINGERPRINT] != np.uint64(batch.fingerprint)],
            seen=self.seen + tally.rows + tally.skipped,
        )

    def by_file(self, sets: Sequence[Statistics], by_position: bool) -> "Batches":
        """Split a first training's single batch into one for each file. These have no checksums."""
        files: dict[str, list[int]] = {}
        for side, statistics in enumerate(sets):
            for path, rows, fingerprint in statistics.by_file:
                marks = files.setdefault(path, [0] * MARKS)
                marks[FINGERPRINT] += fingerprint
                marks[ROWS] += rows
                marks[SIDES] += fingerprint * side * by_position
        filled = [[each % 2**64 for each in own] for own in files.values() if own[ROWS]]
        if len(filled) < 2:
            return self
        shares, centres = (
            np.repeat(each, len(filled), axis=1) for each in (self.shares, self.centres)
        )
        return replace(self, marks=np.array(filled, np.uint64).T, shares=shares, centres=centres)

    def with_part(self, batch: Batch, hashes: tuple[int, ...]) -> "Batches":
        """Record the removal of rows that could be from any of the batches."""
        part = Part(batch.fingerprint, batch.tally.rows, 0, len(self), hashes)
        return replace(self, parts=(*self.parts, part))

    def with_part_undone(self, batch: Batch, hashes: list[int]) -> "Batches | None":
        """Cancel the earlier removal of these rows, or return None if some were not removed.

        Also return None after any decay: the rows then weigh more than their old batches, and must
        be added as a new one.
        """
        undone = [at for at, part in enumerate(self.parts) if part.fingerprint == batch.fingerprint]
        were_removed = hashes and Counter(hashes) <= Counter(hashes_in(self.parts))
        if not (undone or were_removed) or self.share_of(slice(None)) != (1.0, 0.0):
            return None
        if undone:  # format 1 may not have each of their hashes
            return replace(self, parts=self.parts[: undone[-1]] + self.parts[undone[-1] + 1 :])
        return replace(self, parts=without_rows(self.parts, hashes, slice(0, len(self))))

    def without(self, found: slice, parts: Parts, gone: np.ndarray | None) -> "Batches":
        """Record the removal of the `found` batches. `parts` are the removals still unmatched."""
        marks, shares, centres = (
            np.delete(each, found, axis=1) for each in (self.marks, self.shares, self.centres)
        )
        parts = tuple(part.without_batches(found) for part in parts)
        clampings = (each.without_batches(found) for each in self.clampings)
        removed = np.hstack([self.removed, self.marks[: ROWS + 1, found]])
        return replace(
            self,
            marks=marks,
            shares=shares,
            centres=centres,
            removed=removed,
            parts=parts,
            gone=gone,
            clampings=tuple(each for each in clampings if each.start < each.stop),
        )

    def decayed(self, factor: float) -> "Batches":
        shares = np.zeros_like(self.shares)
        for line, term in zip(shares, distil(times(self.shares, factor)), strict=False):
            line[:] = term
        return replace(self, shares=shares)

    def joined(self, other: "Batches") -> "Batches":
        count = len(self)
        theirs = (replace(p, start=p.start + count, stop=p.stop + count) for p in other.parts)
        gone = (
            None if self.gone is None or other.gone is None else np.union1d(self.gone, other.gone)
        )
        return Batches(
            np.hstack([self.marks, other.marks]),
            np.hstack([self.shares, other.shares]),
            np.hstack([self.centres, other.centres]),
            np.unique(np.hstack([self.removed, other.removed]), axis=1),
            (*self.parts, *theirs),
            self.seen + other.seen,
            gone if gone is not None and len(gone) <= MOST_GONE else None,
            (*self.clampings, *(each.after(count) for each in other.clampings)),
        )

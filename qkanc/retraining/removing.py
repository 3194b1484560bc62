"""Takes rows out of a ledger.

Rows that match a batch, or all that is left of one, are removed as that batch. Other rows are
removed on trust that they were added. Removed rows' hashes are kept, so none is removed twice.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from qkanc.base.errors import Diagnostic, InputError
from qkanc.data import Table
from qkanc.data.rows import take
from qkanc.model.batches import CHECKSUM, FIRST_ROW, MOST_GONE, ROWS, Batch, Batches
from qkanc.model.ledger import Ledger
from qkanc.model.parts import Parts, hashes_in, without_rows
from qkanc.network.rows import Tally
from qkanc.retraining.domains import clamped_sets, doubtful_place
from qkanc.retraining.intake import Intake
from qkanc.retraining.recognising import AGAIN
from qkanc.statistics.totals import MANY_ROWS, rounding_share

_ONLY_ADDED = "remove only rows that were added, with the values that they had"
_LEAVE_OUT = (
    "leave out the rows that were removed; if these only equal them, give `--again` (`again=True`)"
)
# Shares are kept to 32 digits, which leaves room for the rounding of many decays.
_DECAY_ROUNDING = 1e-28
# Where over this share of the rows repeat others, a row's hash does not tell which one it is.
_MOST_REPEATS = 0.01


@dataclass
class _Matches:
    """The rows found for some hashes, by set. A hash matches once for each time it was given."""

    hashes: list[int] = field(default_factory=list)
    tables: list[tuple[str, Table]] = field(default_factory=list)
    rows_repeat: bool = False


class Removal:
    """Takes the intake's rows out of the set `name`, or refuses."""

    def __init__(self, ledger: Ledger, name: str, intake: Intake, again: bool) -> None:
        self._ledger, self._name, self._intake, self._again = ledger, name, intake, again
        self._batches, self._place = ledger.batches[name], intake.place
        self.warnings: list[Diagnostic] = []

    def make(self, batch: Batch) -> Tally:
        """Remove the rows, and return their tally. `batch` is the intake's `read(0)`."""
        ledger, name = self._ledger, self._name
        tally = self._remove(self._clamped_as_it_came(batch) if self._batches.clampings else batch)
        if ledger.batches[name].clampings and not clamped_sets(ledger, name):
            ledger.batches[name] = replace(ledger.batches[name], clampings=())
        return tally

    def _clamped_as_it_came(self, batch: Batch) -> Batch:
        """The rows within the bounds that their batch had, or raise if those are unknown."""
        found = self._batches.holds(batch.fingerprint, batch.tally.rows) or slice(None)
        for each in self._batches.clampings if found.stop else ():
            if each.start <= found.start and found.stop <= each.stop:
                self._intake = self._intake.under(each.applied(self._ledger.network))
                return self._intake.read(0)
        if place := doubtful_place(self._ledger, self._name, self._intake, found):
            raise InputError(
                "this row lies beyond a domain that has since grown, and may or may not have been "
                "clamped to it",
                place,
                "remove the whole of its batch, by itself, and add the rows that should stay",
            )
        return batch

    def _remove(self, batch: Batch) -> Tally:
        batches = self._batches
        if found := batches.find(batch.fingerprint, batch.tally.rows):
            batch = self._as_it_came(batch, found)
            return self._remove_batches(batch, found, batches.parts)
        if batches.was_removed(batch.fingerprint) and not self._again:
            message = f"these {batch.tally.rows:,} rows were removed already"
            raise InputError(message, self._place, AGAIN)
        if batch.tally.rows < MANY_ROWS:  # their own centres would store their targets in the model
            batch = self._intake.read(0, self._ledger.centres)
        if rest := batches.completed_by(batch.fingerprint, batch.tally.rows):
            return self._remove_batches(batch, *rest)
        share = self._share(batch, None)
        self._ledger.batches[self._name] = batches.with_part(batch, self._hashes_on_trust(batch))
        return self._subtract(_as_copies(batch), share, self._rounding(batch, None))

    def _remove_batches(self, given: Batch, found: slice, parts: Parts) -> Tally:
        """Remove the `found` batches. `parts` are earlier removals that may share their rows."""
        leaving, parts = self._less_rows_gone(given, found, parts)
        share = self._share(leaving, found)
        # Copies were counted in each batch as it came, and across the files of a first training.
        marks = self._batches.marks[:, found]
        if marks[ROWS].tolist() != [leaving.tally.rows] or not marks[CHECKSUM].all():
            leaving = _as_copies(leaving)
        left = self._batches.without(found, parts, self._gone_with(given, parts))
        self._ledger.batches[self._name] = self._without_strays(left)
        return self._subtract(leaving, share, self._rounding(given, found))

    def _gone_with(self, given: Batch, parts: Parts) -> np.ndarray | None:
        """The new `Batches.gone`, with these rows and the earlier removals that they settle."""
        gone, before = self._batches.gone, self._batches.parts
        settled = Counter(hashes_in(before)) - Counter(hashes_in(parts))
        is_sampled = any(part.is_sampled for part in before)
        if gone is None or is_sampled or len(gone) + given.tally.rows + len(settled) > MOST_GONE:
            return None
        own = (hashes for *_, hashes in self._intake.hashed_tables())
        return np.unique(np.concatenate([gone, np.array(list(settled), np.uint64), *own]))

    def _as_it_came(self, batch: Batch, found: slice) -> Batch:
        """The batch, summed exactly as when it was added, so that it cancels to the last bit."""
        first_row = int(self._batches.marks[FIRST_ROW, found.start])
        centres = self._batches.centres[:, found.start]
        is_alike = not first_row and (centres == batch.centres).all()
        return batch if is_alike else self._intake.read(first_row, centres)

    def _less_rows_gone(self, batch: Batch, found: slice, parts: Parts) -> tuple[Batch, Parts]:
        """The batch without its rows that were removed earlier, and the parts that remain."""
        suspects = [part for part in parts if part.meets(found)]
        matches = self._matches(hashes_in(suspects))
        met = set(matches.hashes)
        sharing = [part for part in suspects if not met.isdisjoint(part.hashes)]
        is_sampled = any(part.is_sampled for part in suspects)
        if is_sampled or (matches.rows_repeat and not all(p.lies_in(found) for p in sharing)):
            if self._again:
                return batch, parts
            which = "too many to know each" if is_sampled else "or else rows equal to them"
            message = f"some of this batch's rows may have been removed already, {which}"
            raise InputError(message, self._place, _LEAVE_OUT)
        if gone := len(matches.hashes):
            self._warn(f"{gone:,} of these rows had been removed already, and did not go twice")
        sets = dict(batch.sets)
        for name, table in matches.tables:
            own = self._intake.totals_of(table, batch.centres).doubted(rounding_share(table.rows))
            sets[name] = sets[name].plus(own.opposite())
        return replace(batch, sets=sets), without_rows(parts, matches.hashes, found)

    def _matches(self, hashes: list[int]) -> _Matches:
        matches, wanted, known = _Matches(), Counter(hashes), np.array(hashes, np.uint64)
        for name, table, own in self._intake.hashed_tables() if hashes else ():
            candidates, chosen = np.flatnonzero(np.isin(own, known)), []
            for row, each in zip(candidates.tolist(), own[candidates].tolist(), strict=True):
                if wanted[each]:
                    wanted[each] -= 1
                    chosen.append(row)
                    matches.hashes.append(each)
            if len(candidates):
                repeats = np.count_nonzero(np.diff(np.sort(own)) == 0) > _MOST_REPEATS * len(own)
                matches.rows_repeat |= bool(repeats) or len(chosen) < len(candidates)
            if chosen:
                matches.tables.append((name, take(table, np.array(chosen))))
        return matches

    def _hashes_on_trust(self, batch: Batch) -> tuple[int, ...]:
        """The hashes of rows that are no whole batch. Raise if they may not be in the model."""
        batches, hashes = self._batches, list[int]()
        known = np.array(hashes_in(batches.parts), np.uint64)
        known = known if batches.gone is None else np.append(known, batches.gone)
        for _, table, own in self._intake.hashed_tables():
            for row in np.flatnonzero(np.isin(own, known))[: int(not self._again)]:
                raise InputError("this row was removed already", table.locate(row), _LEAVE_OUT)
            hashes += own.tolist()
        if batch.tally.rows == batches.marks[ROWS].max() and not self._again:
            raise InputError(
                f"these {batch.tally.rows:,} rows are as many as a whole batch, but no batch that "
                "was added",
                self._place,
                f"{_ONLY_ADDED}; if they are from several batches, or one with the corrections "
                "that updates made to it, give `--again` (`again=True`)",
            )
        has_lost = batches.gone is None or any(part.is_sampled for part in batches.parts)
        if has_lost and not self._again:
            raise InputError(
                "these rows are no whole batch, and may be among those that have left the model",
                self._place,
                "if they are all from batches that it still holds, give `--again` (`again=True`)",
            )
        self._warn("these rows are no whole batch, so it is taken on trust that they were added")
        return tuple(hashes)

    def _without_strays(self, batches: Batches) -> Batches:
        """Refuse parts that no batch is left to hold, as never added. With `again`, drop them."""
        strays = sum(part.rows for part in batches.parts if part.start == part.stop)
        if strays and not self._again:
            raise InputError(
                f"this is the last batch that could hold {strays:,} of the rows removed earlier, "
                "and it does not: the model has lost rows that it never had",
                self._place,
                "add those rows back in this update, with `--again` (`again=True`), or train again",
            )
        return replace(batches, parts=tuple(p for p in batches.parts if p.start < p.stop))

    def _rounding(self, batch: Batch, found: slice | None) -> float:
        marks = self._batches.marks
        if found and marks[CHECKSUM, found].tolist() == [batch.checksum]:
            return 0.0
        return rounding_share(max(batch.tally.rows, int(marks[ROWS].max())))

    def _subtract(self, leaving: Batch, share: tuple[float, float], rounding: float) -> Tally:
        ledger, rounding = self._ledger, rounding + _DECAY_ROUNDING * (share[0] != 1)
        for name, totals in leaving.sets.items():
            opposite = totals.doubted(rounding).opposite(share)
            left = ledger.totals[name] = ledger.totals[name].plus(opposite)
            if not ledger.could_be_of_rows(name):
                raise InputError(
                    "some of these rows were never added: no rows could have the sums that remain",
                    self._place,
                    _ONLY_ADDED,
                )
            tally = replace(left.tally, skipped=max(left.tally.skipped, 0))
            ledger.totals[name] = replace(left, tally=tally) if tally.rows else left.emptied()
        return leaving.tally

    def _share(self, batch: Batch, found: slice | None) -> tuple[float, float]:
        """The weight that decay has left these rows. Raise if it or their sets are unknown."""
        batches, place, rows = self._batches, self._place, batch.tally.rows
        held = sum(self._ledger.totals[name].tally.rows for name in batch.sets)
        if rows > held or not len(batches):
            message = f"these are {rows:,} rows, and the model holds only {held:,}"
            raise InputError(message, place, _ONLY_ADDED)
        if batch.first_row is not None and not (found and batches.sides_of(found) == batch.sides):
            raise InputError(
                "the holdout goes by a row's position, so it is unknown which set these went to",
                place,
                "remove a whole batch with its rows in their old order, or use `pick = random`",
            )
        if (share := batches.share_of(found or slice(None))) is None:
            message = "these rows are not one whole batch, so it is unknown how far they decayed"
            raise InputError(message, place, "remove each batch by itself, as it was added")
        return share

    def _warn(self, message: str) -> None:
        self.warnings.append(Diagnostic(message, self._place))


def _as_copies(batch: Batch) -> Batch:
    return replace(batch, sets={name: each.as_copies() for name, each in batch.sets.items()})

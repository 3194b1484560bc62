"""What a model remembers of its updates: its error on each batch before it learnt from it."""

from typing import Any, NamedTuple

from qkanc.base.untrusted import expect, is_count, is_number

MOST_ENTRIES = 100


class BatchError(NamedTuple):
    """A model's error on rows that it had not learnt: the loss, or the root of a squared error.

    `control` is the error of predicting the mean of the rows that it had learnt. `accuracy` is None
    unless class predictions were made. `drifted` marks the batch at which drift was reported.
    """

    rows: int
    error: float
    control: float
    accuracy: float | None = None
    drifted: bool = False


class History(NamedTuple):
    """The newest batches' errors, oldest first, with the batches' `fingerprints`.

    The test for drift looks at the last `watched` entries. The last `suspect` of those have given
    it its `evidence`. If they are compared with the rows held before them, `baseline` has the
    logarithm of those rows' loss and their count. The network was chosen for `first_rows` rows, and
    a fresh fit was last considered at `checked_rows`. Both are 0 before the first update.
    """

    entries: tuple[BatchError, ...] = ()
    fingerprints: tuple[int, ...] = ()
    watched: int = 0
    suspect: int = 0
    evidence: float = 0.0
    baseline: tuple[float, float] | None = None
    first_rows: int = 0
    checked_rows: int = 0

    def with_added(self, entry: BatchError, fingerprint: int) -> "History":
        return self._replace(
            entries=(*self.entries, entry)[-MOST_ENTRIES:],
            fingerprints=(*self.fingerprints, fingerprint)[-MOST_ENTRIES:],
            watched=min(self.watched + 1, MOST_ENTRIES),
            suspect=min(self.suspect, MOST_ENTRIES),
        )

    def without(self, fingerprint: int) -> "History":
        """The history less one batch's entry, and less any evidence that came from it."""
        if fingerprint not in self.fingerprints:
            return self
        at = self.fingerprints.index(fingerprint)
        age = len(self.entries) - at
        kept = self.without_evidence() if age <= self.suspect else self
        return kept._replace(
            entries=self.entries[:at] + self.entries[at + 1 :],
            fingerprints=self.fingerprints[:at] + self.fingerprints[at + 1 :],
            watched=self.watched - (age <= self.watched),
        )

    def without_evidence(self) -> "History":
        return self._replace(suspect=0, evidence=0.0, baseline=None)

    def emptied(self) -> "History":
        return History(first_rows=self.first_rows, checked_rows=self.checked_rows)

    def restarted(self) -> "History":
        """The same entries, which the test for drift no longer compares new batches with."""
        return self.without_evidence()._replace(watched=0)

    @staticmethod
    def from_json(data: Any) -> "History":
        entries, marks = tuple(BatchError(*each) for each in data["entries"]), data["fingerprints"]
        history = History(**data | {"entries": entries, "fingerprints": tuple(marks)})
        counts = history.watched, history.suspect, history.first_rows, history.checked_rows
        expect(all(map(is_count, counts)), "a count of the history")
        expect(all(is_count(each, 2**64) for each in marks), "a hash of the history")
        is_nested = history.suspect <= history.watched <= len(entries) == len(marks) <= MOST_ENTRIES
        expect(is_nested and history.first_rows <= history.checked_rows, "the history does not fit")
        if history.baseline is not None:
            level, count = history.baseline
            expect(is_number(level) and is_number(count) and count >= 1, "the history's baseline")
            history = history._replace(baseline=(level, count))
        figures = [history.evidence]
        for rows, error, control, accuracy, drifted in entries:
            expect(is_count(rows) and rows and type(drifted) is bool, "an entry of the history")
            figures += error, control, 0 if accuracy is None else accuracy
        expect(all(is_number(each) and each >= 0 for each in figures), "an error of the history")
        return history

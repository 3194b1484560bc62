"""Recognises a model's batches among an update's files, and within a file that has grown."""

import os
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from qkanc.base.errors import InputError
from qkanc.model.batches import FINGERPRINT, ROWS, Batch, Batches
from qkanc.model.parts import hashes_in
from qkanc.retraining.intake import Intake

AGAIN = "if you mean it, give `--again` (`again=True`)"
# A grown file is still recognised if up to this many separately removed rows were deleted from it.
_FEW_DELETED = 4


class Stretch(NamedTuple):
    """A run of `rows` rows that is a batch. It ends at `stop`, which counts skipped rows too."""

    stop: int
    rows: int


def held_files(batches: Batches, intakes: Sequence[Intake]) -> set[int]:
    """The indices of the files that are a batch: alone, or with their neighbours by name or age."""
    marks = [each.marks for each in intakes]
    held = {at for at, own in enumerate(marks) if batches.holds(*own)}
    by_name = [at for at in range(len(intakes)) if at not in held]
    by_age = sorted(by_name, key=lambda at: os.path.getmtime(intakes[at].path))
    for order in by_name, by_age:
        sums = np.cumsum(np.array([0, *(marks[at][0] for at in order)], np.uint64))
        for first in range(len(order)):
            for count in np.flatnonzero(
                np.isin(sums[first:] - sums[first], batches.marks[FINGERPRINT])
            ):
                held.update(order[first : first + count])
    return held


def held_start(
    batches: Batches, intake: Intake, rows: int, backwards: bool = False
) -> Iterator[Stretch]:
    """The model's batches at the start of a table of `rows` rows, as in a file that has grown.

    `backwards` looks at its end instead. Each `stop` is then the number of the batch's first row.
    """
    sizes, gone = batches.marks[ROWS].astype(int), batches.removed[ROWS].astype(int)
    lengths = np.concatenate([sizes, gone])
    if parts := [part.rows for part in batches.parts]:
        deleted = np.unique([sum(parts), *parts, *range(1, _FEW_DELETED + 1)])
        lengths = np.append(lengths, sizes[:, None] - deleted)
    if not len(lengths := lengths[(lengths > 0) & (lengths < rows)]):
        return
    hashes, numbers = intake.first_hashes(rows if backwards else int(lengths.sum()))
    hashes, numbers = (hashes[::-1], numbers[::-1]) if backwards else (hashes, numbers + 1)
    sums, start = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes)]), 0
    # The longest match is taken: a shorter one may lack a removed row that the file still has.
    lengths, unused = np.unique(lengths)[::-1], {(at, at + 1) for at in range(len(batches))}
    while True:
        fitting = lengths[start + lengths < len(sums)]
        fingerprints = sums[start + fitting] - sums[start : start + 1]
        if np.isin(fingerprints, batches.removed[FINGERPRINT]).any():
            message = "this table has the rows of a batch that was removed"
            raise InputError(message, intake.place, f"give only the other rows; {AGAIN}")
        likely = np.isin(fingerprints, batches.marks[FINGERPRINT]) | bool(parts)
        pairs = zip(fingerprints[likely].tolist(), fitting[likely].tolist(), strict=True)
        matches = ((length, batches.holds(own, length)) for own, length in pairs)
        spans = ((length, (found.start, found.stop)) for length, found in matches if found)
        length, span = next((each for each in spans if each[1] in unused), (0, None))
        if span is None:
            return
        unused.remove(span)
        start += length
        yield Stretch(int(numbers[start - 1]), length)


def held_rows(batches: Batches, intake: Intake, batch: Batch) -> tuple[int, Intake]:
    """How many of a table's rows the model holds, and the other rows. `batch` is all of them."""
    rows = batch.tally.rows
    if batches.holds(batch.fingerprint, rows):
        refuse_removed_rows(batches, intake, rows)
        return rows, intake
    if found := list(held_start(batches, intake, rows)):
        refuse_removed_rows(batches, intake, held := sum(each.rows for each in found))
        return held, intake.of_rows(found[-1].stop)
    is_small_file = intake.path and intake.source.resident
    if is_small_file and (found := list(held_start(batches, intake, rows, backwards=True))):
        refuse_removed_rows(batches, intake, rows)
        return sum(each.rows for each in found), intake.of_rows(0, found[-1].stop)
    return 0, intake


def batches_in(batches: Batches, intake: Intake, batch: Batch, again: bool) -> list[Intake]:
    """A table to remove: whole, or in the batches that it grew by. `batch` is all its rows."""
    rows = batch.tally.rows
    found = batches.holds(batch.fingerprint, rows)
    is_one_batch = found and found.stop == found.start + 1
    if is_one_batch or batches.was_removed(batch.fingerprint) or (again and not found):
        return [intake]
    stretches = list(held_start(batches, intake, rows))
    extra = rows - sum(each.rows for each in stretches)
    if not stretches or (extra and (found or not intake.path)):
        return [intake]
    if extra:  # the file may have grown since it was added
        message = f"this file begins with a batch, but its last {extra:,} rows are none"
        raise InputError(message, intake.place, f"remove only the rows that were added; {AGAIN}")
    return [intake.of_rows(*ends) for ends in pairwise([0, *(each.stop for each in stretches)])]


def refuse_removed_rows(batches: Batches, intake: Intake, rows: int) -> None:
    """Raise if any of the first `rows` rows was removed: it is unclear if it should come back."""
    if removed := hashes_in(batches.parts):
        hashes, numbers = intake.first_hashes(rows)
        for at in np.flatnonzero(np.isin(hashes, np.array(removed, np.uint64)))[:1]:
            raise InputError(
                f"the model holds this table but for row {numbers[at] + 1:,}, which was removed",
                intake.place,
                "delete the removed rows from the file, or add them back by themselves",
            )

"""Selections: some columns of a source, checked, without incomplete rows, and read in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from qkanc.base.errors import InputError
from qkanc.base.threads import ordered_map
from qkanc.data.rows import RowOf, batch_rows, join, take, text_of
from qkanc.data.summaries import CategoryTally, Extent, NumberTally, measure, sampled_rows
from qkanc.data.table import (
    Column,
    Kind,
    Nonzero,
    Required,
    Selection,
    Spread,
    Survey,
    Table,
    Text,
    exceptions,
)

# Squares and sums of anything larger overflow.
LARGEST = 1e150
# Below this many rows, checking them is too cheap to be worth skipping.
_WORTH_TRUSTING = 1 << 16

# For each key of the tables to be made: the source's name for the column, and how to read it.
Wanted = Mapping[str, tuple[str, Kind]]
Checked = tuple[Table, dict[str, Extent]]
Condensed = tuple[int, dict[str, Any]]


class Piece(ABC):
    """Consecutive rows of a source, which can be sent to another process and read there."""

    path = ""  # of its file, if it has one

    @abstractmethod
    def read(self, wanted: Wanted) -> Iterator[Table]:
        """The rows, with each column read as the kind wanted. Numbers may be infinite."""

    def count(self) -> int:
        """How many rows there are."""
        return sum(table.rows for table in self.read({}))

    def expect_rereading(self) -> None:  # noqa: B027
        """Note that the rows will be read more than once, so that they may be cached."""

    def extents(self, wanted: Wanted) -> dict[str, Extent]:
        """The extents that are known without reading. NaN is not counted as empty in them."""
        return {}


def no_rows(wanted: Wanted) -> Table:
    """A table with these columns and nothing in them."""
    columns: dict[str, Column] = {
        key: np.empty(0) if kind == "number" else text_of(()) for key, (_, kind) in wanted.items()
    }
    return Table(columns, 0, RowOf("the table"))


def check(table: Table, required: Required, bounded: Collection[str] = ()) -> Checked:
    """Drop rows that lack a required cell, and refuse huge numbers. Return the rest, and extents.

    Columns in `bounded` are known to be in range, and are not measured.
    """
    extents = {}
    lacking = [np.isin(np.asarray(table.columns[e.name]), e.values) for e in exceptions(required)]
    lacking = [rows for rows in lacking if rows.any()]
    for name, column in table.columns.items():
        if isinstance(column, Text):
            if name in required and table.rows and column.codes.min() < 0:
                lacking.append(column.codes < 0)
            continue
        if Nonzero(name) in required and not column.all():
            lacking.append(column == 0)
        if name in bounded:
            if name in required and np.isnan(np.vdot(column, column)):  # the quickest scan
                lacking.append(np.isnan(column))
            continue
        low, high, empty = extents[name] = measure(column)
        if low < -LARGEST or high > LARGEST:
            row = int((np.abs(column) > LARGEST).argmax())
            raise InputError(
                f"column `{name}` holds {column[row]:g}, and numbers must lie within ±{LARGEST:g}",
                table.locate(row),
                "correct the cell or empty it, or give the column a larger unit",
            )
        if empty and name in required:
            lacking.append(np.isnan(column))
    if lacking:
        return check(take(table, np.flatnonzero(~np.logical_or.reduce(lacking))), (), bounded)
    return table, extents


def _tallies(wanted: Wanted, classes: Collection[str]) -> dict[str, Any]:
    return {
        key: CategoryTally(name, kind) if kind != "number" or key in classes else NumberTally()
        for key, (name, kind) in wanted.items()
    }


def _condense(
    checked: Iterable[Checked], wanted: Wanted, classes: Collection[str]
) -> Iterator[Condensed]:
    tallies = _tallies(wanted, classes).items()
    for table, extents in checked:
        columns = {
            key: each.condense(table.columns[key], extents.get(key)) for key, each in tallies
        }
        yield table.rows, columns


def _summarise(tables: Iterable[Condensed], wanted: Wanted, classes: Collection[str]) -> Survey:
    tallies, total = _tallies(wanted, classes), 0
    for rows, columns in tables:
        total += rows
        for key, tally in tallies.items():
            tally.add(columns[key], rows)
    return Survey(total, {key: tally.summary() for key, tally in tallies.items()})


@dataclass(frozen=True)
class _Ready(Piece):
    table: Table
    path: str = ""

    def read(self, wanted: Wanted) -> Iterator[Table]:
        yield self.table


class Resident:
    """A selection that fits in memory. It is read and checked once, when first needed."""

    def __init__(self, pieces: Sequence[Piece], wanted: Wanted, required: Required) -> None:
        self._pieces, self._wanted, self._required = pieces, wanted, required
        self._checked: Checked | None = None
        self._skipped = self._dropped = 0  # rows left out earlier, and left out of these pieces
        self.files = tuple(dict.fromkeys(piece.path for piece in pieces))

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the rows themselves, since the frame that they came from may not be picklable."""
        pieces = [
            _Ready(table, piece.path)
            for piece in self._pieces
            for table in piece.read(self._wanted)
        ]
        return vars(self) | {"_pieces": pieces, "_checked": None}

    def _read(self) -> Table:
        read = ordered_map(lambda piece: list(piece.read(self._wanted)), self._pieces)
        return join([table for tables in read for table in tables] or [no_rows(self._wanted)])

    def _load(self) -> Checked:
        if self._checked is None:
            table = self._read()
            self._checked = check(table, self._required)
            self._dropped = table.rows - self._checked[0].rows
        return self._checked

    def unchecked(self) -> "Resident | None":
        return self._trusted if self._checked is None else None

    @cached_property
    def _trusted(self) -> "Resident | None":
        if len(self.files) > 1 or exceptions(self._required):
            return None
        if (table := self._read()).rows < _WORTH_TRUSTING:
            return None
        extents = {}
        for key, column in table.columns.items():
            if isinstance(column, Text) or Nonzero(key) in self._required:
                return None
            low, high, empty = extents[key] = measure(column[sampled_rows(table.rows)])
            if empty or low < -LARGEST or high > LARGEST:
                return None
        trusted = Resident([_Ready(table)], self._wanted, ())
        trusted._checked = table, extents
        return trusted

    @property
    def skipped(self) -> int:
        self._load()
        return self._skipped + self._dropped

    def whole(self) -> Table:
        return self._load()[0]

    def only(self, places: np.ndarray) -> "Resident":
        """The rows at these increasing places."""
        return Resident([_Ready(take(self.whole(), places))], self._wanted, ())

    def sample(self, share: float, spread: Spread | None = None) -> Selection:
        return self if share >= 1 else Resident([_Ready(_drawn(self, share))], self._wanted, ())

    def batches(self) -> Iterator[Table]:
        table, size = self.whole(), batch_rows(len(self._wanted))
        for start in range(0, table.rows, size):
            yield take(table, range(start, min(start + size, table.rows)))

    def survey(self, classes: Collection[str] = (), spread: Spread | None = None) -> Survey:
        return _summarise(_condense([self._load()], self._wanted, classes), self._wanted, classes)

    def parts(self) -> list[Selection]:
        if len(self._pieces) > 1:
            own = (Resident([piece], self._wanted, self._required) for piece in self._pieces)
            return [part for each in own for part in each.parts()]
        tables = list(self.batches()) or [no_rows(self._wanted)]
        parts = [Resident([_Ready(table, *self.files)], self._wanted, ()) for table in tables]
        parts[0]._skipped = self.skipped  # so that the parts' counts add up
        return list(parts)


class Streamed:
    """A selection that is read again on every pass."""

    def __init__(self, pieces: Sequence[Piece], wanted: Wanted, required: Required) -> None:
        self._pieces, self._wanted, self._required = pieces, wanted, required
        self.skipped = 0
        self.files = tuple(dict.fromkeys(piece.path for piece in pieces))

    def _checked(self, measured: bool) -> Iterator[Checked]:
        skipped = 0
        for piece in self._pieces:
            bounded = () if measured else piece.extents(self._wanted)
            for table in piece.read(self._wanted):
                kept, extents = check(table, self._required, bounded)
                skipped += table.rows - kept.rows
                if kept.rows:
                    yield kept, extents
        self.skipped = skipped

    def unchecked(self) -> None:
        return None

    def batches(self) -> Iterator[Table]:
        return (table for table, _ in self._checked(measured=False))

    def whole(self) -> Table:
        return join(list(self.batches()) or [no_rows(self._wanted)])

    def survey(self, classes: Collection[str] = (), spread: Spread | None = None) -> Survey:
        if spread is None:
            for piece in self._pieces:
                piece.expect_rereading()
            return _summarise(self.condensed(classes), self._wanted, classes)
        tables = chain.from_iterable(spread(_condense_part, self.parts(), classes))
        return _summarise(tables, self._wanted, classes)

    def sample(self, share: float, spread: Spread | None = None) -> Selection:
        tables = list(spread(_drawn, self.parts(), share)) if spread else [_drawn(self, share)]
        return Resident([_Ready(join(tables))], self._wanted, ())

    def condensed(self, classes: Collection[str]) -> Iterator[Condensed]:
        """What a survey needs of each batch."""
        return _condense(self._checked(measured=True), self._wanted, classes)

    def parts(self) -> list[Selection]:
        return [Streamed([piece], self._wanted, self._required) for piece in self._pieces]


def _drawn(rows: "Resident | Streamed", share: float) -> Table:
    def some(table: Table) -> Table:
        lots = np.random.default_rng(table.rows).random(table.rows)
        return take(table, np.flatnonzero(lots < share))

    # There may be no batch, and `join` needs a table.
    return join([no_rows(rows._wanted), *map(some, rows.batches())])


def _condense_part(part: Streamed, classes: Collection[str]) -> list[Condensed]:
    return list(part.condensed(classes))

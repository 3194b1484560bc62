"""A sample of a selection's rows that costs no pass of its own."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import lru_cache
from math import ceil, gcd
from threading import Lock
from typing import Any

import numpy as np

from qkanc.data.rows import RowOf, join, take
from qkanc.data.selection import Resident, Streamed, check, no_rows
from qkanc.data.table import Column, Selection, Spread, Table, Text

# A long table is sampled from this many of its parts, evenly spread.
_MOST_PARTS = 64
_GOLDEN = (5**0.5 - 1) / 2


class Reservoir:
    """About `size` rows of all the tables that it is given, whatever their order."""

    def __init__(self, size: int) -> None:
        self.size, self._rows, self._lock = size, 0, Lock()
        self._kept: dict[tuple[int, ...], tuple[int, Table, np.ndarray]] = {}

    def add(self, key: tuple[int, ...], table: Table, rows: int | None = None) -> None:
        """Take some of a table, which may itself be a sample of more `rows`."""
        rows = rows or table.rows
        with self._lock:
            if table.rows and key not in self._kept:
                self._rows += rows
                places, ranks = _picks(table.rows, min(self._quota(rows), table.rows))
                self._kept[key] = rows, _copied(table, places), ranks

    def absorb(self, number: int, other: "Reservoir") -> None:
        self._kept |= {(number, *key): each for key, each in other._kept.items()}
        self._rows += other._rows

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": nullcontext()}

    def tables(self) -> list[Table]:
        kept = (self._kept[key] for key in sorted(self._kept))
        return [take(own, np.flatnonzero(ranks < self._quota(rows))) for rows, own, ranks in kept]

    def _quota(self, rows: int) -> int:
        return ceil(self.size * rows / self._rows)


@lru_cache(maxsize=8)
def _picks(rows: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Increasing places, and the order in which they were picked. Any first few are well spread."""
    stride = round(rows * _GOLDEN) or 1
    while gcd(stride, rows) != 1:
        stride += 1
    places = np.arange(count) * stride % rows
    return places[ranks := np.argsort(places)], ranks


class _Watched(Streamed):
    """Streamed rows. Those of the pieces with `numbers` from 0 up go past the `reservoir`."""

    def __init__(self, rows: Streamed, reservoir: Reservoir, numbers: Sequence[int]) -> None:
        super().__init__(rows._pieces, rows._wanted, rows._required)
        self.reservoir, self._numbers = reservoir, numbers

    def __reduce__(self) -> tuple[Any, ...]:
        return Streamed, (self._pieces, self._wanted, self._required)

    def batches(self) -> Iterator[Table]:
        skipped = 0
        for part, number in zip(super().parts(), self._numbers, strict=True):
            for at, table in enumerate(part.batches()):
                if number >= 0:
                    self.reservoir.add((number, at), table)
                yield table
            skipped += part.skipped
        self.skipped = skipped

    def parts(self) -> list[Selection]:
        pairs = zip(self._pieces, self._numbers, strict=True)
        return [
            _Watched(Streamed([piece], self._wanted, self._required), self.reservoir, [number])
            for piece, number in pairs
        ]


def watched(rows: Selection, size: int) -> Selection:
    """The same rows. After a pass over them, `sample` need not read them again."""
    if not isinstance(rows, Streamed):
        return rows
    chosen = {*picked(count := len(rows._pieces), _MOST_PARTS).tolist()}
    return _Watched(rows, Reservoir(size), [at if at in chosen else -1 for at in range(count)])


def picked(rows: int, most: int) -> np.ndarray:
    """The increasing places of at most so many of these rows."""
    return _picks(rows, min(rows, most))[0]


def sample(rows: Selection, size: int, spread: Spread | None = None) -> Table:
    """About `size` of the rows, after a pass over them. Every run draws the same ones."""
    if not isinstance(rows, Streamed):
        assert isinstance(rows, Resident)
        table = (rows.unchecked() or rows).whole()
        table = _copied(table, picked(table.rows, size))
        return table if rows.unchecked() is None else check(table, rows._required, table.columns)[0]
    reservoir = rows.reservoir if isinstance(rows, _Watched) else Reservoir(size)
    if not reservoir.tables():  # the pass was made elsewhere
        parts = rows.parts()
        parts = [parts[at] for at in picked(len(parts), _MOST_PARTS)]
        found = (
            spread(_reservoir_of, parts, size)
            if spread
            else (_reservoir_of(e, size) for e in parts)
        )
        for number, own in enumerate(found):
            reservoir.absorb(number, own)
    return join(reservoir.tables() or [no_rows(rows._wanted)])


def _copied(table: Table, places: np.ndarray) -> Table:
    """As `take`, but it shares nothing with the table, which its owner may change or drop."""
    columns: dict[str, Column] = {
        name: Text(own.codes.take(places), own.categories)
        if isinstance(own, Text)
        else own.take(places)
        for name, own in table.columns.items()
    }
    return Table(columns, len(places), RowOf("the sample"))


def _reservoir_of(part: Selection, size: int) -> Reservoir:
    reservoir = Reservoir(size)
    for at, table in enumerate(part.batches()):
        reservoir.add((at,), table)
    return reservoir

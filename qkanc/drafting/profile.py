"""A look at a table of any size: some rows from all over it, and what each column holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from qkanc.base.errors import InputError
from qkanc.data import Kind, Source, Table, Text
from qkanc.data.cells import is_date
from qkanc.data.rows import join, take
from qkanc.data.source import PiecedSource

MOST_ROWS, _MOST_CELLS = 50_000, 5_000_000
_PIECES = 8
# Dates are read as days since 1900, so only columns with such numbers are read again as text.
_DAYS_OF_DATES = 1000, 80_000
_MOST_MIXED_CATEGORIES = 20


@dataclass(frozen=True, eq=False)
class Cells:
    """One column. Text is held as the indices of its `categories`, and an empty cell as NaN."""

    values: np.ndarray
    categories: tuple[str, ...] | None = None
    is_date: bool = False
    is_mixed: bool = False  # mostly numbers, and read as text for the sake of the others

    @cached_property
    def filled(self) -> np.ndarray:
        return self.values[~np.isnan(self.values)]

    @cached_property
    def distinct(self) -> np.ndarray:
        return np.unique(self.filled)

    @cached_property
    def is_whole(self) -> bool:
        return self.categories is None and not (self.distinct % 1).any()


@dataclass(frozen=True)
class Profile:
    """Rows that have a target, in the table's order. They are all of them if `is_complete`."""

    columns: dict[str, Cells]
    unreadable: dict[str, InputError]
    is_complete: bool


def profile_of(source: Source, target: str) -> Profile:
    assert isinstance(source, PiecedSource)
    kinds: dict[str, Kind] = {name: source.kind(name) for name in source.names}
    kinds |= {
        name: source.class_kind(name, name == target) for name in kinds if kinds[name] == "text"
    }
    mixed: set[str] = set()
    most = min(MOST_ROWS, max(_MOST_CELLS // len(kinds), 1000))
    unreadable: dict[str, InputError] = {}

    def read(wanted: Mapping[str, Kind]) -> tuple[Table, bool]:
        return _some_rows(source, {**wanted, target: kinds[target]}, target, most)

    try:
        table, is_complete = read(kinds)
    except InputError:
        for name in sorted(source.names, key=lambda name: name != target):
            try:
                read({name: kinds[name]})
            except InputError as error:
                kinds[name] = "text"
                mixed.add(name)
                if len(_cells(read({name: "text"})[0], name).distinct) > _MOST_MIXED_CATEGORIES:
                    if name == target:
                        raise
                    unreadable[name] = error
                    del kinds[name]
        table, is_complete = read(kinds)
    columns = {name: _cells(table, name, name in mixed) for name in kinds}
    low, high = _DAYS_OF_DATES
    doubtful: dict[str, Kind] = {
        name: "text"
        for name, cells in columns.items()
        if cells.categories is None and len(cells.filled) and low < np.median(cells.filled) < high
    }
    for name, text in read(doubtful)[0].columns.items() if doubtful else ():
        if name != target and isinstance(text, Text) and any(map(is_date, text.categories[:5])):
            columns[name] = Cells(columns[name].values, is_date=True)
    return Profile(columns, unreadable, is_complete)


def _some_rows(
    source: PiecedSource, kinds: Mapping[str, Kind], target: str, most: int
) -> tuple[Table, bool]:
    selection = source.select(kinds, [target])
    if source.resident:
        whole = selection.whole()
        return _subsample(whole, most), whole.rows <= most
    parts = selection.parts()
    chosen = np.unique(np.linspace(0, len(parts) - 1, _PIECES).astype(int))
    tables = [
        _subsample(table, most // len(chosen))
        for index in chosen
        for table in islice(parts[index].batches(), 1)
    ]
    return join(tables) if tables else selection.whole(), False


def _subsample(table: Table, most: int) -> Table:
    if table.rows <= most:
        return table
    return take(table, np.sort(np.random.default_rng(0).choice(table.rows, most, replace=False)))


def _cells(table: Table, name: str, is_mixed: bool = False) -> Cells:
    column = table.columns[name]
    if isinstance(column, Text):
        codes = np.where(column.codes < 0, np.nan, column.codes)
        return Cells(codes, column.categories, is_mixed=is_mixed)
    return Cells(column)

"""Picking and joining the rows of tables, without losing track of where each came from."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, count
from typing import Any

import numpy as np

from qkanc.base.errors import Place
from qkanc.data.table import Column, Table, Text


@dataclass(frozen=True)
class RowOf:
    """Gives the Place of a row, counted from 1, in a table that has no line numbers."""

    label: str
    first: int = 0

    def __call__(self, row: int) -> Place:
        return Place(f"{self.label}, row {self.first + row + 1}")


@dataclass(frozen=True)
class Picked:
    """Locates rows that stood at `positions` of another table."""

    origin: Callable[[int], Place]
    positions: range | np.ndarray

    def __call__(self, row: int) -> Place:
        return self.origin(int(self.positions[row]))


@dataclass(frozen=True)
class _Joined:
    origins: tuple[Callable[[int], Place], ...]
    starts: tuple[int, ...]

    def __call__(self, row: int) -> Place:
        index = bisect_right(self.starts, row) - 1
        return self.origins[index](row - self.starts[index])


def batch_rows(columns: int) -> int:
    """How many rows make a batch: a power of two, and at most 32 MB unless very wide."""
    return 1 << min(18, max(10, 22 - (columns - 1).bit_length()))


def take(table: Table, rows: range | np.ndarray) -> Table:
    """The rows at these increasing positions. A run of rows is a view."""
    if len(rows) == table.rows:
        return table
    if len(rows) and rows[-1] - rows[0] + 1 == len(rows):
        rows = range(rows[0], rows[-1] + 1)
    index = slice(rows.start, rows.stop) if isinstance(rows, range) else rows
    columns: dict[str, Column] = {
        name: Text(column.codes[index], column.categories)
        if isinstance(column, Text)
        else column[index]
        for name, column in table.columns.items()
    }
    locate = table.locate
    if isinstance(locate, Picked) and isinstance(locate.positions, np.ndarray):
        return Table(columns, len(rows), Picked(locate.origin, locate.positions[index]))
    return Table(columns, len(rows), Picked(locate, rows))


def factorise(cells: Iterable[Any]) -> tuple[np.ndarray, list[Any]]:
    """A code for each cell, -1 for None; and the values, in the order of their first appearance."""
    known: defaultdict[Any, int] = defaultdict(count().__next__, {None: -1})
    codes = np.fromiter(map(known.__getitem__, cells), np.int32)
    return codes, list(known)[1:]


def text_of(cells: Iterable[str | None]) -> Text:
    """Some cells as a column."""
    codes, categories = factorise(cells)
    return Text(codes, tuple(categories))


def relabel(text: Text, labels: Iterable[str | None]) -> Text:
    """Give each category a new label. Equal labels merge, and None empties a cell."""
    merged = text_of(labels)
    is_renaming = len(merged.categories) == len(merged.codes)
    return Text(text.codes if is_renaming else look_up(text, merged.codes, -1), merged.categories)


def look_up(text: Text, values: np.ndarray, empty: float) -> np.ndarray:
    """For each cell, the entry of `values` for its category, or `empty` for an empty cell."""
    return np.append(values, np.array(empty, values.dtype)).take(text.codes)


def join(tables: Sequence[Table]) -> Table:
    """Concatenate one or more tables that have the same columns."""
    if len(tables) == 1:
        return tables[0]
    *starts, rows = accumulate((table.rows for table in tables), initial=0)
    columns = {
        name: _join_columns([table.columns[name] for table in tables]) for name in tables[0].columns
    }
    return Table(columns, rows, _Joined(tuple(table.locate for table in tables), tuple(starts)))


def _join_columns(columns: Sequence[Column]) -> Column:
    texts = [column for column in columns if isinstance(column, Text)]
    if not texts:
        return np.concatenate([np.asarray(column) for column in columns])
    merged = text_of(category for text in texts for category in text.categories)
    codes = np.split(
        merged.codes, np.cumsum([len(text.categories) for text in texts[:-1]], dtype=int)
    )
    parts = [look_up(text, new, -1) for text, new in zip(texts, codes, strict=True)]
    return Text(np.concatenate(parts), merged.categories)

"""Profiles a table of any size: a sample of its rows, and what each column holds."""

from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from math import inf
from typing import Any
from warnings import warn

import numpy as np

from qkanc.base.errors import InputError, QkancWarning
from qkanc.data import Kind, Source, Table, Text, open_source
from qkanc.data.numerals import unit_of
from qkanc.data.options import Measure
from qkanc.data.rows import join, take
from qkanc.data.source import PiecedSource, require_column
from qkanc.data.table import UnreadableColumnError

MOST_ROWS, _MOST_CELLS = 50_000, 5_000_000
_PIECES = 8
_MOST_MIXED_CATEGORIES, _MOST_STRAY_WORDS = 20, 5


@dataclass(frozen=True, eq=False)
class Cells:
    """One column. Text is held as the indices of its `categories`, and an empty cell as NaN."""

    values: np.ndarray
    categories: tuple[str, ...] | None = None
    measure: Measure = "number"
    is_mixed: bool = False  # mostly numbers, but read as text to keep the other cells

    @property
    def is_date(self) -> bool:
        """Whether the cells are dates, times or durations."""
        return self.measure != "number"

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
    """A sample of the rows that have a target, in order. If `is_complete`, it is all of them."""

    columns: dict[str, Cells]
    unreadable: dict[str, str]
    is_complete: bool

    def only(self, names: Container[str]) -> "Profile":
        columns = {name: cells for name, cells in self.columns.items() if name in names}
        unreadable = {name: why for name, why in self.unreadable.items() if name in names}
        return Profile(columns, unreadable, self.is_complete)


def opened_for(
    data: Any, target: str, options: Mapping[str, Any]
) -> tuple[Source, str, dict[str, list[str]]]:
    """The table, its spelling of the target, and the stray words that it reads as empty cells."""
    source = open_source(data, expected=[target], labelled=True, **options)
    target = require_column(source, target)
    if strays := stray_words(source, target):
        options = {**options, "empty": empty_words(strays)}
        source = open_source(data, expected=[target], labelled=True, **options)
    for note in source.notes:
        warn(QkancWarning(str(note)), stacklevel=3)
    return source, target, strays


def empty_words(strays: Mapping[str, list[str]]) -> list[str]:
    return sorted({word for own in strays.values() for word in own})


def stray_words(source: Source, target: str) -> dict[str, list[str]]:
    """The few words in each input of otherwise varied numbers, to be read as empty cells."""
    assert isinstance(source, PiecedSource)
    notations = {name: source.notation(name) for name in source.names if name != target}
    written = [n for n, own in notations.items() if own.kind == "number" and own.is_written]
    with suppress(InputError):
        _some_rows(source, dict.fromkeys(written, "number"), None)
        return {}
    found = {}
    for name in written:
        text = _some_rows(source, {name: "text"}, None)[0].columns[name]
        assert isinstance(text, Text)
        read = notations[name].readings
        words = [
            cell
            for cell in text.categories
            if not unit_of(cell) and not any(abs(each) != inf for each in read(cell).values())
        ]
        if 0 < len(words) <= _MOST_STRAY_WORDS and len(text.categories) > _MOST_MIXED_CATEGORIES:
            found[name] = words
    return found


def profile_of(source: Source, target: str) -> Profile:
    assert isinstance(source, PiecedSource)
    kinds: dict[str, Kind] = {
        name: source.class_kind(name, name == target) if source.kind(name) == "text" else "number"
        for name in source.names
    }
    kinds |= dict.fromkeys(source.categorical, "text")
    mixed, unreadable = set[str](), dict[str, str]()
    try:
        table, is_complete = _some_rows(source, kinds, target)
    except InputError:
        for name in sorted(source.names, key=lambda name: name != target):
            try:
                kind = _readable_kind(source, name, kinds[name], name == target)
            except UnreadableColumnError as error:
                if name == target:
                    raise
                unreadable[name] = f"cannot be read: {error.diagnostics[0].message}"
                del kinds[name]
            else:
                mixed |= {name} if kind != kinds[name] else set()
                kinds[name] = kind
        table, is_complete = _some_rows(source, kinds, target)
    columns = {
        name: _cells(table, name, source.format(name).measure, name in mixed) for name in kinds
    }
    return Profile(columns, unreadable, is_complete)


def _readable_kind(source: PiecedSource, name: str, kind: Kind, is_target: bool) -> Kind:
    """`kind`, or "text" if words among the numbers prevent that. An ambiguous cell still raises."""
    try:
        _some_rows(source, {name: kind}, None)
    except InputError:
        cells, notation = (
            _cells(_some_rows(source, {name: "text"}, None)[0], name),
            source.notation(name),
        )
        has_words = any(not notation.readings(each) for each in cells.categories or ())
        is_few = len(cells.distinct) <= _MOST_MIXED_CATEGORIES
        if notation.unit or not has_words or (is_target and not is_few):
            raise
        return "text"
    return kind


def _some_rows(
    source: PiecedSource, kinds: Mapping[str, Kind], target: str | None
) -> tuple[Table, bool]:
    most = min(MOST_ROWS, max(_MOST_CELLS // len(source.names), 1000))
    selection = source.select(kinds, [target] if target else [])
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


def _cells(table: Table, name: str, measure: Measure = "number", is_mixed: bool = False) -> Cells:
    column = table.columns[name]
    if isinstance(column, Text):
        codes = np.where(column.codes < 0, np.nan, column.codes)
        return Cells(codes, column.categories, is_mixed=is_mixed)
    return Cells(column, measure=measure)

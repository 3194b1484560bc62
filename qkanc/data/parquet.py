"""A Parquet file, read by runs of row groups."""

import math
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from qkanc.base.errors import Diagnostic, InputError, Place
from qkanc.data.arrow import period_of, raw_column, untyped, verbatim
from qkanc.data.cells import convert
from qkanc.data.notation import STORED_NUMBERS, Notation, judge
from qkanc.data.options import ColumnFormat, ReadOptions
from qkanc.data.paths import File, unreadable
from qkanc.data.rows import RowOf, batch_rows
from qkanc.data.selection import LARGEST, Piece, Wanted
from qkanc.data.source import name_columns, require_column, row_labels
from qkanc.data.summaries import Extent
from qkanc.data.table import Column, Table, Text

PIECE_ROWS = 1 << 20
_BATCH_ROWS = 1 << 18
_ROWS_JUDGED = 8192
_BATCHES_JUDGED = 64


@lru_cache(maxsize=2)
def _footer(path: str, *version: int) -> Any:
    with pa.OSFile(path) as handle:
        return pq.read_metadata(handle)


class ParquetFile:
    """One Parquet file, of which only names and sizes are kept."""

    def __init__(
        self, file: File, options: ReadOptions, known: Callable[[str], ColumnFormat | None]
    ) -> None:
        self._file, self.label, self.path = file, file.label, file.path
        self._options, self._known, self.notes = options, known, list[Diagnostic]()
        self._coded: list[str] = []
        with self.open() as reader:
            schema, footer = reader.schema_arrow, reader.metadata
            self._group_rows = [footer.row_group(n).num_rows for n in range(footer.num_row_groups)]
        fields = [entry for entry in schema if not entry.name.startswith("__index_level_")]
        stored = [entry.name for entry in fields]
        constants = {name: cell for name, cell in file.partition if name not in stored}
        if len(set(stored)) < len(stored):
            raise InputError("two columns have one name", Place(self.label), "rename one of them")
        self.names = name_columns([*stored, *constants], options, self.label)
        self.row_labels = row_labels(stored, self.names)
        self.stored = dict(zip(self.names, stored, strict=False))
        self._constants = dict(zip(self.names[len(stored) :], constants.values(), strict=True))
        types = {
            name: entry.type
            for name, entry in zip(self.names, fields, strict=False)
            if not period_of(entry)
        }
        self.whole = {name for name, held in types.items() if pa.types.is_integer(held)}
        self.numeric = self.whole | {
            name for name, held in types.items() if held in (pa.float32(), pa.float64())
        }
        paths = {footer.schema.column(at).path: at for at in range(footer.num_columns)}
        self.leaves = {name: paths[self.stored[name]] for name in self.numeric}
        # Parquet has no categorical type for numbers, so pandas records that in its own metadata.
        described = (schema.pandas_metadata or {}).get("columns", ())
        classes = {each["name"] for each in described if each["pandas_type"] == "categorical"}
        self.categorical = frozenset(
            name
            for name, held in types.items()
            if pa.types.is_dictionary(held) or self.stored[name] in classes
        )
        self._periods = {entry.name: period_of(entry) for entry in fields}
        self._nested = {name for name, held in types.items() if held.num_fields}
        # Read text as a dictionary only if it is stored as short codes. For other text, the
        # dictionary would grow with every read.
        self._coded = [
            each.name
            for each in fields
            if each.type in (pa.string(), pa.large_string())
            and all(
                footer.row_group(at).column(paths[each.name]).total_uncompressed_size < 2 * rows
                for at, rows in enumerate(self._group_rows)
            )
        ]
        self._notations = dict.fromkeys(self.numeric, STORED_NUMBERS)
        self.is_empty = not any(self._group_rows)
        self.size = 8 * sum(self._group_rows) * len(self.names)

    def footer(self) -> Any:
        """The file's metadata. It is large, so it is cached for only the last two files."""
        try:
            status = os.stat(self._file.path)
            return _footer(self._file.path, status.st_ino, status.st_size, status.st_mtime_ns)
        except (OSError, pa.ArrowException) as error:
            raise unreadable(self.label, error) from error

    @contextmanager
    def open(self) -> Iterator[Any]:
        """Open Arrow's reader. It is given an open file, since Arrow may read a path as a URL."""
        footer = self.footer()
        try:
            with pa.OSFile(self._file.path) as handle:
                yield pq.ParquetFile(
                    handle,
                    metadata=footer,
                    read_dictionary=self._coded,
                    pre_buffer=False,
                    buffer_size=1 << 16,
                    coerce_int96_timestamp_unit="us",  # nanoseconds end in the year 2262
                )
        except (OSError, pa.ArrowException) as error:
            raise unreadable(self.label, error) from error

    def let_go(self) -> None:
        """Do nothing: unlike a text file, a Parquet file keeps no rows in memory."""

    def pieces(self) -> list[Piece]:
        pieces: list[Piece] = []
        first_group = first_row = rows = 0
        for end, count in enumerate(self._group_rows, 1):
            rows += count
            if rows and (2 * rows > PIECE_ROWS or end == len(self._group_rows)):
                pieces.append(RowGroups(self, range(first_group, end), first_row, rows, self.path))
                first_group, first_row, rows = end, first_row + rows, 0
        return pieces

    def notation(self, name: str) -> Notation:
        """How a column is written, judged by the first rows that settle it."""
        if name not in self._notations:
            found = Notation("text" if name in self._nested else None)
            batches = self.batches([name], range(len(self._group_rows)), _ROWS_JUDGED)
            for _ in range(_BATCHES_JUDGED):
                if found.settled or (batch := next(batches, None)) is None:
                    break
                found = judge(self.raw(batch, name), self._options, self._known(name))
            self._notations[name] = found
        return self._notations[name]

    def batches(self, names: Collection[str], groups: range, size: int) -> Iterator[Any]:
        """Arrow's batches, with those of these columns that the file stores."""
        stored = [self.stored[name] for name in names if name in self.stored]
        with self.open() as reader:
            yield from reader.iter_batches(size, groups, stored, use_threads=False)

    def raw(self, batch: Any, name: str, is_verbatim: bool = False) -> Column:
        if name not in self.stored:
            return Text(np.zeros(batch.num_rows, np.int32), (self._constants[name],))
        array = batch.column(self.stored[name])
        if is_verbatim and not self._periods[self.stored[name]]:
            return raw_column(verbatim(array), name, self.label)
        if self._options.as_format_1:
            return raw_column(untyped(array), name, self.label)
        return raw_column(array, name, self.label, self._periods[self.stored[name]])


@dataclass(frozen=True)
class RowGroups(Piece):
    """Consecutive row groups of a file."""

    file: ParquetFile
    groups: range
    first_row: int
    rows: int
    path: str = ""
    _stated: dict[str, Extent | None] = field(default_factory=dict)

    def count(self) -> int:
        return self.rows

    def read(self, wanted: Wanted, size: int | None = None) -> Iterator[Table]:
        file, first = self.file, self.first_row
        plan = {key: (require_column(file, name), kind) for key, (name, kind) in wanted.items()}
        names = {name for name, _ in plan.values()}
        size = size or min(_BATCH_ROWS, batch_rows(len(names)))
        for batch in file.batches(names, self.groups, size):
            rows, locate = batch.num_rows, RowOf(file.label, first)
            columns = {
                key: convert(
                    file.raw(batch, name, kind == "verbatim"),
                    kind,
                    name,
                    locate,
                    file.notation(name),
                )
                for key, (name, kind) in plan.items()
            }
            yield Table(columns, rows, locate)
            first += rows

    def extents(self, wanted: Wanted) -> dict[str, Extent]:
        names = {key: require_column(self.file, name) for key, (name, _) in wanted.items()}
        for name in self.file.numeric.intersection(names.values()) - self._stated.keys():
            footer, leaf = self.file.footer(), self.file.leaves[name]
            self._stated[name] = _extent([footer.row_group(at) for at in self.groups], leaf)
        return {
            key: extent
            for key, name in names.items()
            if wanted[key][1] == "number" and (extent := self._stated.get(name))
        }

    def holds_whole_numbers(self, name: str) -> bool:
        """Whether a column is stored as integers."""
        return require_column(self.file, name) in self.file.whole


def _extent(groups: Sequence[Any], leaf: int) -> Extent | None:
    """A column's extent by the footer, or None if that is missing or has numbers beyond LARGEST."""
    low, high, empty = math.inf, -math.inf, 0
    for group in groups:
        stated = group.column(leaf).statistics
        if stated is None or not stated.has_null_count:
            return None
        empty += stated.null_count
        if stated.null_count < group.num_rows:
            if not (stated.has_min_max and -LARGEST <= stated.min <= stated.max <= LARGEST):
                return None
            low, high = min(low, stated.min), max(high, stated.max)
    return low + 0.0, high + 0.0, empty

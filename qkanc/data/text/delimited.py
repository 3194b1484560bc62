"""A file of delimited text.

The csv module and the rules in `cells` say what a file means, and read all of a small one.
Arrow reads the blocks of a large one, except those that hold anything unusual.
"""

import gzip
import io
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice, pairwise
from typing import Any, TextIO

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.base.threads import ordered_map
from qkanc.data.cells import Notation, convert, judge
from qkanc.data.numerals import NO_NUMBER, marks_proved
from qkanc.data.paths import File, unreadable
from qkanc.data.rows import Picked, text_of
from qkanc.data.selection import Piece, Wanted
from qkanc.data.source import name_columns, require_column
from qkanc.data.table import Column, Table, Text
from qkanc.data.text.layout import Layout, find_layout, find_separator
from qkanc.data.text.records import (
    SPACES,
    Record,
    parse,
    read_block,
    read_line,
    rows_of,
    split_off_padding,
    with_blank_lines,
)

# In characters. Below HEAD, the csv module is done before Arrow is imported.
HEAD = 1 << 18
BLOCK = 1 << 22
_HEAD_LINES = 20
# How many blocks are searched for a cell that shows how its column is written.
_BLOCKS_JUDGED = 4

# Columns by position, each with its decimal mark if it is to be read as plain numbers.
_Marks = dict[int, str | None]


class _Cells:
    """Some rows, as the csv module reads them."""

    def __init__(self, records: Sequence[Record], width: int, label: str) -> None:
        self._rows = rows_of(records, width, label)
        self._columns: dict[int, Text] = {}
        self.count = len(self._rows)
        lines = np.array([row.line for row in self._rows], np.int64)
        self.locate = Picked(partial(Place, label), lines)

    def column(self, position: int) -> Column:
        if position not in self._columns:
            self._columns[position] = text_of([row.cells[position] for row in self._rows])
        return self._columns[position]

    def marks(self) -> set[str]:
        """The decimal marks that the first rows show to be in use."""
        columns = zip(*(row.cells for row in self._rows[:200]), strict=False)
        return {mark for column in columns for mark in marks_proved(column, enough=3)}


class _ArrowCells:
    """Some lines that are one row each, as Arrow reads them."""

    def __init__(self, table: Any, first_line: int, label: str) -> None:
        self._table, self._label, self.count = table, label, table.num_rows
        self.locate = Picked(partial(Place, label), range(first_line, first_line + self.count))

    def column(self, position: int) -> Column:
        from qkanc.data.arrow import raw_column

        return raw_column(self._table[str(position)], "", self._label)


class DelimitedFile(Piece):
    """One text file. Opening it reads its head, to find the layout."""

    def __init__(
        self, file: File, columns: Sequence[str] | None, skip: int, expected: Sequence[str]
    ) -> None:
        self._file, self.label = file, file.label
        self._notations: dict[int, Notation] = {}
        with self._open(skip) as stream:
            # A pipe can be read only once.
            text = read_block(stream, HEAD if os.path.isfile(file.path) else -1, self.label)
            while text.count("\n") < _HEAD_LINES and (more := read_block(stream, 1, self.label)):
                text += more
            self._whole = not stream.read(1)
        self._layout, records = self._lay_out(text, skip, columns, expected)
        self.names = name_columns(self._layout.header, columns, self.label)
        # Many programs write an empty cell of a lone column as a blank line.
        is_single_spaced = any(b.line - a.line == 1 for a, b in pairwise(records))
        self._has_blank_rows = len(self.names) == 1 and is_single_spaced
        lines = range(self._layout.first_line, records[-1].line if records else 0)
        self._head: _Cells | None = self._cells(records, lines)
        self._marks = self._head.marks()
        self.is_empty = self._whole and not self._head.count
        # As cells of 8 bytes, going by the head's rows. Gzip packs numbers up to about fourfold.
        rows = file.size * (4 if self._zipped else 1) * (text.count("\n") + 1) // len(text)
        self.size = 8 * rows * len(self.names)

    def _cells(self, records: list[Record], lines: range) -> _Cells:
        rows = with_blank_lines(records, lines) if self._has_blank_rows else records
        return _Cells(rows, len(self.names), self.label)

    def _lay_out(
        self, text: str, skip: int, columns: Sequence[str] | None, expected: Sequence[str]
    ) -> tuple[Layout, list[Record]]:
        if text.strip():
            separator = find_separator(text.split("\n"), columns or expected)
            lines = split_off_padding(text, separator)[0].split("\n")
            if records := list(parse(lines, separator, skip + 1, self.label)):
                layout = find_layout(records, separator, columns, expected, self.label)
                return layout, [record for record in records if record.line >= layout.first_line]
        raise InputError(
            f"the file holds nothing after line {skip}" if skip else "the file is empty",
            Place(self.label),
            "lower `skip`" if skip else "save or export the table again",
        )

    @property
    def _zipped(self) -> bool:
        return self._file.path.lower().endswith(".gz")

    @contextmanager
    def _open(self, skip: int) -> Iterator[TextIO]:
        opener: Any = gzip.open if self._zipped else io.open
        try:
            with opener(self._file.path, "rt", encoding="utf-8-sig") as stream:
                for _ in range(skip):
                    if not read_line(stream, self.label):
                        break
                yield stream
        except UnicodeDecodeError as error:
            raise InputError(
                "this file is not UTF-8 text",
                Place(self.label),
                "save it as CSV in UTF-8, or as Parquet",
            ) from error
        except (OSError, EOFError, zlib.error) as error:
            raise unreadable(self.label, error) from error

    def pieces(self) -> list[Piece]:
        return [self]

    def let_go(self) -> None:
        """Drop the rows of the head, which can be read again."""
        if os.path.isfile(self._file.path):
            self._head = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_head": None}

    def notation(self, name: str) -> Notation:
        """How a column is written, going by the first rows that tell."""
        position = self.names.index(name)
        self._judge({position})
        return self._notations[position]

    def _judge(self, positions: set[int]) -> None:
        unsettled = positions - self._notations.keys()
        found = dict.fromkeys(unsettled, Notation(None))
        samples = self._samples(dict.fromkeys(unsettled))
        while unsettled and (cells := next(samples, None)):
            found |= {at: judge(cells.column(at), self._marks) for at in unsettled}
            unsettled = {at for at in unsettled if not found[at].settled}
        self._notations |= found

    def _samples(self, columns: _Marks) -> Iterator[_Cells | _ArrowCells]:
        yield from [self._head] if self._head else self._first_block(columns, HEAD)
        if not self._whole:
            yield from self._first_block(columns, BLOCK * _BLOCKS_JUDGED)

    def _first_block(self, columns: _Marks, size: int) -> Iterator[_Cells | _ArrowCells]:
        return self._blocks(columns, islice(self._texts(size), 1))

    def read(self, wanted: Wanted) -> Iterator[Table]:
        own = {name: require_column(self, name) for name, _ in wanted.values()}
        self._judge(set(map(self.names.index, own.values())))
        plan = {}
        marks: _Marks = {}
        for key, (name, kind) in wanted.items():
            name = own[name]
            position, notation = self.names.index(name), self.notation(name)
            plan[key] = position, kind, name, notation
            plain = kind == notation.kind == "number" and not (notation.dated or notation.unit)
            mark = notation.marks[0] if plain and len(notation.marks) == 1 else None
            marks[position] = mark if marks.get(position, mark) else None
        head = [self._head] if self._whole and self._head else None
        for cells in head or self._blocks(marks, self._texts(BLOCK)):
            columns = {
                key: convert(cells.column(position), kind, name, cells.locate, notation)
                for key, (position, kind, name, notation) in plan.items()
            }
            yield Table(columns, cells.count, cells.locate)

    def _blocks(self, marks: _Marks, texts: Iterator[str]) -> Iterator[_Cells | _ArrowCells]:
        """The rows, with at least these columns."""
        separator, line, width = self._layout.separator, self._layout.first_line, len(self.names)
        for text, (table, lines) in ordered_map(
            lambda text: (text, _read_with_arrow(text, separator, width, marks)), texts
        ):
            if table is not None and table.num_rows == lines:
                yield _ArrowCells(table, line, self.label)
            else:
                records = list(parse(text.split("\n"), separator, line, self.label))
                yield self._cells(records, range(line, line + lines))
            line += lines

    def _texts(self, size: int) -> Iterator[str]:
        padding = ""
        with self._open(self._layout.first_line - 1) as stream:
            while block := read_block(stream, size, self.label):
                text, padding = split_off_padding(padding + block, self._layout.separator)
                if text:
                    yield text


def _read_with_arrow(text: str, separator: str, width: int, marks: _Marks) -> tuple[Any, int]:
    """A table with columns named by position, and the number of lines.

    There is no table where the two readers might differ.
    """
    import pyarrow as pa
    import pyarrow.csv as arrow_csv

    quoted, is_ended = '"' in text, text.endswith("\n")
    if separator == SPACES and not quoted:
        text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
    data = np.frombuffer(text.encode(), np.uint8)
    lines = int(np.count_nonzero(data == ord("\n"))) + (not is_ended)
    if quoted:
        quotes = np.flatnonzero(data == ord('"'))
        is_spaced = (data[quotes - 1] == ord(" ")).any() and separator + ' "' in text
        if separator == SPACES or is_spaced or len(quotes) % 2:
            return None, lines
    spare = not quoted and text[: text.find("\n")].count(separator) == width
    mark = next(filter(None, marks.values()), ".")
    coded = pa.dictionary(pa.int32(), pa.string())
    types = {str(at): pa.float64() if own == mark else coded for at, own in marks.items()}
    if spare:  # a separator ends each line
        types[str(width)] = pa.null()
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=len(data) + 1,
                column_names=list(map(str, range(width + spare))),
            ),
            arrow_csv.ParseOptions(delimiter=separator),
            arrow_csv.ConvertOptions(
                column_types=types or {"0": coded},
                include_columns=list(types) or ["0"],
                null_values=sorted(NO_NUMBER),
                decimal_point=mark,
            ),
        )
    except (pa.ArrowInvalid, ValueError):
        return None, lines
    return table, lines

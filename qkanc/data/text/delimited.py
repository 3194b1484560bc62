"""A file of delimited text.

The csv module and the rules in `cells` define how a file is read, and read small files whole. Arrow
reads the blocks of a large file faster, except for blocks that hold anything unusual.
"""

import codecs
import gzip
import io
import math
import os
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice, pairwise, product
from typing import Any, TextIO

import numpy as np

from qkanc.base.errors import Diagnostic, InputError, Place
from qkanc.base.threads import ordered_map
from qkanc.data.cells import convert
from qkanc.data.notation import Notation, judge
from qkanc.data.numerals import NO_NUMBER, is_blank, marks_proved, parse_number
from qkanc.data.options import ColumnFormat, ReadOptions
from qkanc.data.paths import WORKBOOKS, File, unreadable
from qkanc.data.rows import Picked, look_up, text_of
from qkanc.data.selection import Piece, Wanted
from qkanc.data.source import name_columns, require_column, row_labels
from qkanc.data.table import Column, Table, Text
from qkanc.data.text.layout import Layout, find_layout, find_separator
from qkanc.data.text.records import (
    SPACES,
    Record,
    marked_rows,
    parse,
    read_block,
    read_line,
    rows_of,
    split_off_padding,
    with_blank_lines,
)
from qkanc.data.totals import TAIL_ROWS, ends_in_total, total_note

# Sizes in characters. Below HEAD, the csv module takes less time than importing Arrow.
HEAD = 1 << 18
BLOCK = 1 << 22
_HEAD_LINES = 20
# How many blocks are searched for a cell that shows how its column is written.
_BLOCKS_JUDGED = 4

# Columns by position, each with its decimal mark if it is to be read as plain numbers.
_Marks = dict[int, str | None]


class _Cells:
    """Some rows, as the csv module reads them."""

    def __init__(self, rows: Sequence[Record], label: str) -> None:
        self._rows = rows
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

    categorical: frozenset[str] = frozenset()

    def __init__(
        self, file: File, options: ReadOptions, known: Callable[[str], ColumnFormat | None]
    ) -> None:
        self._file, self.label, self.path = file, file.label, file.path
        self._options, self._known, self.notes = options, known, list[Diagnostic]()
        self._notations: dict[int, Notation] = {}
        self._sheet, self._comments, self._end_line = self._read_sheet(), options.comments, math.inf
        with self._open(options.skip) as stream:
            # A pipe can be read only once.
            text = read_block(stream, HEAD if os.path.isfile(file.path) else -1, self.label)
            while text.count("\n") < _HEAD_LINES and (more := read_block(stream, 1, self.label)):
                text += more
            self._whole = not stream.read(1)
        self._layout, records = self._lay_out(text)
        header = self._layout.header
        own = name_columns(header, options, self.label)
        self._constants = {name: cell for name, cell in file.partition if name not in own}
        self.names, self.row_labels = (*own, *self._constants), row_labels(header, own)
        # Many programs write an empty cell of a lone column as a blank line.
        is_single_spaced = any(b.line - a.line == 1 for a, b in pairwise(records))
        self._has_blank_rows = len(header) == 1 and is_single_spaced
        lines = range(self._layout.first_line, records[-1].line if records else 0)
        self._head: _Cells | None = self._cells(records, lines)
        semicolons = set(".,") if self._layout.separator == ";" else set()
        self._marks = self._head.marks() or semicolons
        if options.labelled and self._find_total(records):
            self._head = self._cells(records, lines)
        self.is_empty = self._whole and not self._head.count
        # Estimate the size in memory, at 8 bytes a cell. Gzip packs numbers up to about fourfold.
        size = len(self._sheet) if self._sheet else file.size * (4 if self._zipped else 1)
        self.size = 8 * len(self.names) * (size * (text.count("\n") + 1) // len(text))

    def _read_sheet(self) -> str | None:
        if not self.path.lower().endswith(WORKBOOKS):
            return None
        from qkanc.data.text.workbook import sheet_text

        return sheet_text(self._file, self._options.sheet)

    def _cells(self, records: list[Record], lines: range) -> _Cells:
        records = with_blank_lines(records, lines) if self._has_blank_rows else records
        rows = rows_of(records, len(self._layout.header), self.label)
        if self._comments is not False and (marked := marked_rows(rows)):
            rows = self._without_comments(rows, marked)
        return _Cells([row for row in rows if row.line < self._end_line], self.label)

    def _without_comments(self, rows: list[Record], marked: list[Record]) -> list[Record]:
        """Drop the `marked` rows if `comments` is true. If it is unset, all rows must have a #."""
        if self._comments:
            lines = {row.line for row in marked}
            return [row for row in rows if row.line not in lines]
        if len(marked) < sum(not is_blank(row.cells[0]) for row in rows):
            message = "this line begins with #, so it may be a comment or a row"
            hint = "say which, with `comments = true` or `comments = false` in `table(...)`"
            raise InputError(message, Place(self.label, marked[0].line), hint)
        self._comments = False
        return rows

    def _find_total(self, head: list[Record]) -> bool:
        """Whether the last row adds up the others. If so, the rows end before it."""
        width = len(self._layout.header)
        tail = [row.cells for row in (head if self._whole else self._tail()) if row.fits(width)]
        for at, mark in product(range(width if tail else 0), self._marks or "."):
            numbers = [_number(cells[at], mark) for cells in tail[-TAIL_ROWS:]]
            if ends_in_total(np.array(numbers), partial(self._sum, at, mark)):
                cells = deque(self._all_cells({}), 1)[0]
                place = cells.locate(cells.count - 1)
                self._end_line = place.line
                self.notes.append(total_note(self.names[at], place))
                return True
        return False

    def _tail(self) -> list[Record]:
        """The last records of a long file; none if it is compressed, since seeking is slow."""
        with self._open(0) as stream:
            if self._sheet:
                text = self._sheet[-HEAD:]
            else:
                raw: Any = stream.buffer
                raw.seek(0 if self._zipped else max(self._file.size - HEAD, 0) & ~3)
                text = "" if self._zipped else raw.read().decode(self._options.encoding, "replace")
        lines = split_off_padding(text.replace("\r", ""), self._layout.separator)[0].split("\n")
        return list(parse(lines[1:][-2 * TAIL_ROWS :], self._layout.separator, 1, "", strict=False))

    def _sum(self, position: int, mark: str) -> float:
        total = 0.0
        for cells in self._all_cells({position: None}):
            column = cells.column(position)
            assert isinstance(column, Text)
            numbers = np.array([_number(cell, mark) for cell in column.categories])
            total += np.nansum(look_up(column, numbers, math.nan))
        return total

    def _lay_out(self, text: str) -> tuple[Layout, list[Record]]:
        columns, expected, skip = self._options.columns, self._options.expected, self._options.skip
        if text.strip():
            lines = text.split("\n")
            separator = "\t" if self._sheet else find_separator(lines, columns or expected)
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
        given = self._options.encoding
        try:
            codec = "utf-8-sig" if codecs.lookup(given).name == "utf-8" else given
            with (
                io.StringIO(self._sheet)
                if self._sheet is not None
                else opener(self.path, "rt", encoding=codec)
            ) as stream:
                for _ in range(skip):
                    if not read_line(stream, self.label):
                        break
                yield stream
        except UnicodeError as error:
            message = f"this file is not {given.upper()} text"
            hint = f'name its encoding, as in `table("{self.label}", encoding = "cp1252")`'
            raise InputError(message, Place(self.label), hint) from error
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
        """How a column is written, judged by the first rows that settle it."""
        position = self.names.index(name)
        self._judge({position})
        return self._notations[position]

    def _judge(self, positions: set[int]) -> None:
        unsettled = positions - self._notations.keys()
        found = dict.fromkeys(unsettled, Notation(None))
        samples = self._samples(dict.fromkeys(unsettled))
        while unsettled and (cells := next(samples, None)):
            for at in unsettled:
                known = self._known(self.names[at])
                found[at] = judge(self._column(cells, at), self._options, known, self._marks)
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
            plain = kind == notation.kind == "number" and notation.measure == "number"
            plain = plain and not (notation.unit or notation.empty)
            mark = notation.marks[0] if plain and len(notation.marks) == 1 else None
            marks[position] = mark if marks.get(position, mark) else None
        for cells in self._all_cells(marks):
            columns = {
                key: convert(self._column(cells, position), kind, name, cells.locate, notation)
                for key, (position, kind, name, notation) in plan.items()
            }
            yield Table(columns, cells.count, cells.locate)

    def _column(self, cells: _Cells | _ArrowCells, position: int) -> Column:
        """A column of the file, or a constant one from a partition folder such as year=2024."""
        if position < len(self._layout.header):
            return cells.column(position)
        return Text(np.zeros(cells.count, np.int32), (self._constants[self.names[position]],))

    def _all_cells(self, marks: _Marks) -> Iterable[_Cells | _ArrowCells]:
        return (
            [self._head] if self._whole and self._head else self._blocks(marks, self._texts(BLOCK))
        )

    def _blocks(self, marks: _Marks, texts: Iterator[str]) -> Iterator[_Cells | _ArrowCells]:
        """Parse blocks of text, by Arrow if possible, keeping at least the columns in `marks`."""
        separator, line = self._layout.separator, self._layout.first_line
        width = len(self._layout.header)
        marks = {at: mark for at, mark in marks.items() if at < width}
        for text, (table, lines) in ordered_map(
            lambda text: (text, _read_with_arrow(text, separator, width, marks)), texts
        ):
            # Search for "#" first, since a search for one character is far quicker.
            has_comments = self._comments is not False and "#" in text and "\n#" in f"\n{text}"
            is_plain = not has_comments and line + lines <= self._end_line
            if is_plain and table is not None and table.num_rows == lines:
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


def _number(cell: str, mark: str) -> float:
    number = parse_number(cell, mark)
    return math.nan if number is None else number


def _read_with_arrow(text: str, separator: str, width: int, marks: _Marks) -> tuple[Any, int]:
    """Parse text with Arrow. Return a table with columns named by position, and the line count.

    The table is None if Arrow might read the text differently from the csv module.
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

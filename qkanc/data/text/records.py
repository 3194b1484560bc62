"""Lines of delimited text as records of cells."""

import csv
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TextIO

from qkanc.base.errors import InputError, Place
from qkanc.data.numerals import is_blank

SPACES = " "
NO_SEPARATOR = "\x1f"
LONGEST_LINE = 1 << 24


class Record(NamedTuple):
    """The cells of a row, and the line on which it starts."""

    line: int
    cells: list[str]

    @property
    def reach(self) -> int:
        """How many cells there are up to the last one that is filled."""
        reach = len(self.cells)
        while reach and not self.cells[reach - 1].strip():
            reach -= 1
        return reach

    def fits(self, width: int) -> bool:
        """Whether the record has this many cells, and nothing in any further ones."""
        return len(self.cells) == width or self.reach <= width < len(self.cells)


def parse(
    lines: Sequence[str], separator: str, first_line: int, label: str, strict: bool = True
) -> Iterator[Record]:
    """Parse lines into records, skipping blank lines."""
    if separator == SPACES:
        lines = [line.replace("\t", " ").strip(" ") for line in lines]
    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=strict)
    start = 0
    try:
        for cells in reader:
            if len(cells) > 1 or lines[start].strip():
                yield Record(first_line + start, cells)
            start = reader.line_num
    except csv.Error as error:
        if strict:
            raise InputError(
                f"this row has a quote that does not end with its cell, or a huge cell: {error}",
                Place(label, first_line + start),
                'close the quote, and write a quote inside a quoted cell as ""',
            ) from error


def with_blank_lines(records: Sequence[Record], lines: range) -> list[Record]:
    """The records of a one-column table, plus an empty cell for each blank line in `lines`."""
    taken = {
        record.line + more for record in records for more in range(record.cells[0].count("\n") + 1)
    }
    return sorted([*records, *(Record(line, [""]) for line in lines if line not in taken)])


def rows_of(records: Sequence[Record], width: int, label: str) -> list[Record]:
    """The records that have `width` cells. Any other raises an error, unless it is a comment."""
    rows = []
    for record in records:
        if len(record.cells) == width or record.fits(width):
            rows.append(record)
        elif not is_comment(record):
            count = len(record.cells)
            raise InputError(
                f"this row has {count} cell{'s' * (count != 1)}, but the table has {width} columns",
                Place(label, record.line),
                "give every row a cell for each column, and quote cells that hold the separator; "
                "`skip = N` passes over N lines above the table",
            )
    return rows


def marked_rows(rows: Sequence[Record]) -> list[Record]:
    """The rows that begin with #, except for spreadsheet errors such as #N/A."""
    return [row for row in rows if row.cells[0][:1] == "#" and not is_blank(row.cells[0])]


def is_comment(record: Record) -> bool:
    """Whether a record starts as a comment or a code fence does."""
    return record.cells[0] == "#" or record.cells[0].startswith(("# ", "##", "```"))


def read_line(file: TextIO, label: str) -> str:
    """The rest of the current line."""
    line = file.readline(LONGEST_LINE)
    if len(line) == LONGEST_LINE:
        raise InputError(
            f"a line is longer than {LONGEST_LINE:,} characters",
            Place(label),
            "give a table with one row on each line",
        )
    return line


def read_block(file: TextIO, size: int, label: str) -> str:
    """Read about `size` characters, up to the end of a record."""
    parts = [file.read(size), read_line(file, label)]
    open_quote = sum(part.count('"') for part in parts if '"' in part) % 2
    # A quote that stays open for longer than the largest cell is a literal one, as for inches.
    allowance = csv.field_size_limit()
    while open_quote and allowance > 0 and (line := read_line(file, label)):
        parts.append(line)
        open_quote ^= line.count('"') % 2
        allowance -= len(line)
    return "".join(parts)


def split_off_padding(text: str, separator: str) -> tuple[str, str]:
    """The text up to its last filled row, and the blanks and bare separators after it."""
    tail = text[-1000:].rstrip(" \t\n" + separator)  # stripping the whole would copy it
    filled = max(len(text) - 1000, 0) + len(tail) if tail else len(text.rstrip(" \t\n" + separator))
    end = (text.find("\n", filled) + 1 or len(text)) if filled else 0
    return text[:end], text[end:]

"""Finding the table in a text file: its separator, its width, its header and its first row."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from qkanc.base.errors import InputError, Place
from qkanc.data.notation import is_date, is_number
from qkanc.data.numerals import is_blank, parse_number
from qkanc.data.options import fold
from qkanc.data.text.records import NO_SEPARATOR, SPACES, Record, is_comment, parse

# In order of preference, where two explain a file equally well.
_SEPARATORS = ("\t", ";", ",", "|")
_RECORDS_JUDGED = 200
_ROWS_JUDGED = 20
_YEARS = frozenset(range(1800, 2100))


@dataclass(frozen=True)
class Layout:
    """Where the table is. `header` has an empty name for each column that has none."""

    separator: str
    header: tuple[str, ...]
    first_line: int


def _is_value(cell: str) -> bool:
    return not is_blank(cell) and (is_number(cell) or is_date(cell))


def find_separator(lines: Sequence[str], expected: Sequence[str]) -> str:
    """The separator that gives rows of one width, with the most numbers and dates in them."""
    filled = (line for line in lines if line.strip(" " + "".join(_SEPARATORS)))
    lines = list(islice(filled, _RECORDS_JUDGED)) or lines[:_RECORDS_JUDGED]
    if declared := re.fullmatch(r'"?sep=([^"\w])"?\s*', lines[0]):
        return declared[1]
    if _is_one_column(lines, expected):
        return NO_SEPARATOR
    text = "".join(lines)
    scores = {mark: _score(lines, mark) if mark in text else 0 for mark in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    spaced = _score(lines, SPACES, rival=best if scores[best] else None)
    if spaced <= scores[best]:
        return best if scores[best] else NO_SEPARATOR
    return NO_SEPARATOR if all(map(is_date, lines[1:] or lines)) else SPACES


def _is_one_column(lines: Sequence[str], expected: Sequence[str]) -> bool:
    """Whether the file has one column, even if its name has spaces or its numbers have commas."""
    name, *rows = lines
    if fold(name.strip('"')) in map(fold, expected):
        return True
    return name.isidentifier() and all(re.fullmatch(r"-?\d+(,\d+)?", row) for row in rows)


def _score(lines: Sequence[str], separator: str, rival: str | None = None) -> float:
    records = [record for record in parse(lines, separator, 1, "", False) if not is_comment(record)]
    width = find_width(records)
    fitting = [record for record in records if record.fits(width)]
    # A short file may have as many lines of title as of table, but it ends with the table.
    if width < 2 or (2 * len(fitting) < len(records) and not records[-1].fits(width)):
        return 0
    cells = [cell for record in fitting[-_ROWS_JUDGED:] for cell in record.cells if cell.strip()]
    words = [cell for cell in cells if not (is_number(cell) or is_date(cell))]
    if not cells or (
        rival and sum(rival in word for word in words) >= len(fitting[-_ROWS_JUDGED:])
    ):
        return 0
    if separator == SPACES and len(words) == len(cells) and len(fitting) < len(records):
        return 0  # one column of phrases
    return len(fitting) / len(records) * (2 - sum(map(len, words)) / sum(map(len, cells)))


def find_width(records: Sequence[Record]) -> int:
    """The number of columns that most records fit, not counting empty columns at the end."""
    shapes = Counter((max(record.reach, 2), len(record.cells)) for record in records)
    spans = [(least, most) for least, most in shapes if most > 1]
    if not spans:
        return 1

    def merit(width: int) -> tuple[int, bool, int]:
        fitting = sum(shapes[least, most] for least, most in spans if least <= width <= most)
        return fitting, spans[0][0] <= width <= spans[0][1], -width

    return max({least for least, _ in spans}, key=merit)


class _Body:
    """What the rows of a table look like, to tell them from the lines above."""

    def __init__(self, records: Sequence[Record], width: int) -> None:
        fitting = [record.cells[:width] for record in records if record.fits(width)]
        self.width, self._fitting = width, fitting
        self._rows = fitting[-min(max(len(fitting) // 2, 1), _ROWS_JUDGED) :]
        self.valued = [
            2 * sum(map(_is_value, column)) > sum(not is_blank(cell) for cell in column)
            for column in zip(*self._rows, strict=True)
        ]

    def evidence(self, record: Record) -> tuple[int, int]:
        """Count the record's cells that are words in columns of numbers, and those that fit in."""
        cells = record.cells[: self.width]
        others = [row for row in self._fitting if row != cells]
        words = usual = 0
        for position, (cell, valued) in enumerate(zip(cells, self.valued, strict=False)):
            if is_blank(cell):
                continue
            if not valued:
                usual += any(row[position] == cell for row in others)
            elif _is_value(cell):
                usual += 1
            else:
                words += 1
        return words, usual

    def is_numbered(self, record: Record) -> bool:
        """Whether a record is a header of ascending numbers, such as years or pandas' 0, 1, 2."""
        cells = [cell for cell in record.cells if cell.strip()]
        numbers = [
            n for cell in cells if not is_blank(cell) and (n := parse_number(cell)) is not None
        ]
        steps = {after - before for before, after in pairwise(numbers)}
        if len(steps) != 1 or not all(n.is_integer() for n in numbers) or min(steps) <= 0:
            return False
        if self.evidence(record)[0]:
            return len(numbers) > 2 or min(steps) == 1
        if min(steps) == 1 and all(n in _YEARS for n in numbers):
            return not any(parse_number(cell) in _YEARS for cell in self._rows[-1])
        fractional = any("." in cell for cell in self._rows[-1][:2])
        return fractional and len(cells) > 2 and cells == [str(n) for n in range(len(cells))]

    def is_units(self, record: Record) -> bool:
        """Whether a record under the header gives units or draws a rule."""
        words, usual = self.evidence(record)
        words += bool(words) * record.cells.count("-")  # it stands for no unit
        ruled = self.width > 1 and all(re.fullmatch(r"\s*[-=]+\s*", c) for c in record.cells)
        # A row of one repeated word is more likely a row of errors, which must not be skipped.
        varied = len({cell for cell in record.cells if cell == "-" or not is_blank(cell)}) > 1
        return record.fits(self.width) and (ruled or (words > 1 and varied and not usual))


def find_layout(
    records: Sequence[Record],
    separator: str,
    columns: Sequence[str] | None,
    expected: Sequence[str],
    label: str,
) -> Layout:
    """The layout of a file that starts with these records."""
    width = find_width([record for record in records if not is_comment(record)] or records)
    # Keep an empty last column if the caller names it.
    wider = len(columns) if columns else width + (f"c{width + 1}" in expected)
    if wider > width and records[-1].fits(wider):
        width = wider
    records = [_uncommented(record, width) for record in records[:_RECORDS_JUDGED]]
    body = _Body(records, width)
    end = records[-1].line + 1
    at = _find_header(records, body, columns or expected)
    if at is not None:
        header, *below = records[at:]
        first = next((record.line for record in below[:3] if not body.is_units(record)), None)
        if width == 1:  # it has no line of units, and a blank line may be its first cell
            first = header.line + 1
        names = tuple(cell.strip() for cell in header.cells[:width])
        return Layout(separator, names, first or (below[0].line if below else end))
    at = next((n for n, record in enumerate(records) if not _is_title(record, body)), len(records))
    names = ("",) * width
    if at and not columns and at < len(records):
        names = _short_header(records[at - 1], records[at:], width, separator, label) or names
    while at and not records[at - 1].reach and not any(record.reach for record in records[:at]):
        at -= 1  # with no title above them, bare separators are rows
    return Layout(separator, names, records[at].line if at < len(records) else end)


def _uncommented(record: Record, width: int) -> Record:
    """The record without a leading `#` cell, since NumPy writes its header as a comment."""
    if record.cells[0] == "#" and len(record.cells) == width + 1:
        names = record.cells[1:]
        if not any(name.endswith(":") for name in names):
            return Record(record.line, names)
    return record


def _find_header(records: Sequence[Record], body: _Body, expected: Sequence[str]) -> int | None:
    """The header's index, or None: the record with the expected names, or else the likeliest."""
    known = {fold(name) for name in expected}
    is_headless = bool(expected) and all(re.fullmatch(r"c\d+", name) for name in expected)
    candidates: dict[int, tuple[int, int]] = {}  # for each, its expected names and all its names
    for at, record in enumerate(records):
        if not record.fits(body.width) or record.cells[0].startswith(("```", "sep=")):
            continue
        names = {fold(cell) for cell in record.cells[: body.width] if not is_blank(cell)}
        if 2 * len(names & known) > min(len(known), body.width):
            return at
        # A title fills only its first few cells.
        is_full = 2 * len(names) > body.width or bool(record.cells[body.width - 1].strip())
        if is_full and _could_name(record, names, body, not candidates, is_headless):
            candidates[at] = len(names & known), len(names)
        elif _is_row(record, body, is_full, bool(candidates)):
            break
    return max(candidates, key=candidates.__getitem__, default=None)


def _could_name(
    record: Record, names: set[str], body: _Body, is_first: bool, is_headless: bool
) -> bool:
    """Whether a record may be a header: words above numbers, ascending numbers, or unusual text."""
    words, usual = body.evidence(record)
    is_all_text = not any(body.valued) and not is_headless
    is_unlike = is_all_text and 2 * usual < len(names)
    return words > usual or (is_first and (body.is_numbered(record) or is_unlike))


def _is_row(record: Record, body: _Body, is_full: bool, is_below_names: bool) -> bool:
    """Whether a record is a row of data. A full line such as `Author:,Ann` may still be a title."""
    is_titled = record.cells[0].endswith(":")
    return (is_full and not is_titled) or (is_below_names and body.evidence(record)[1] > 0)


def _is_title(record: Record, body: _Body) -> bool:
    if not record.fits(body.width):
        return is_comment(record) or not any(map(_is_value, record.cells[:2]))
    if body.width == 1:
        return is_comment(record)
    return record.reach <= 1 and not body.evidence(record)[1]


def _short_header(
    above: Record, rows: Sequence[Record], width: int, separator: str, label: str
) -> tuple[str, ...] | None:
    """Handle a header of the wrong width: return R's, which is one name short, or else raise.

    Return None if the line `above` the rows does not look like a header.
    """
    count = above.reach
    if is_comment(above) or count < 2 or above.cells[0].endswith(":"):
        return None
    if count == width - 1 and [row.cells[0] for row in rows[:3]] == ["1", "2", "3"]:
        return ("", *above.cells[:count])  # R gives its row numbers no name
    if separator == SPACES or 2 * count <= width:
        return None
    raise InputError(
        f"the header has {count} names, but the rows have {width} cells",
        Place(label, above.line),
        "mend the header, or name the columns with `columns = [...]`",
    )

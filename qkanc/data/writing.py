"""Writing predictions as CSV."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO

import numpy as np

from qkanc.data.numbers import parse_number, spell
from qkanc.data.rows import text_of
from qkanc.data.table import Column, Text

_ROWS_AT_ONCE = 1 << 16
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def write_csv(file: BinaryIO, batches: Iterable[Mapping[str, Any]]) -> None:
    """Write a header, then each batch of named columns: arrays of numbers or labels, or Text."""
    for index, batch in enumerate(batches):
        if index == 0:
            names = [name if name.isidentifier() else _quote(name) for name in batch]
            file.write(",".join(names).encode() + b"\n")
        columns = [_column(values) for values in batch.values()]
        rows = max((len(c.codes if isinstance(c, Text) else c) for c in columns), default=0)
        # A blank line would be no row at all to most readers.
        empty = '""' if len(columns) == 1 else ""
        for start in range(0, rows, _ROWS_AT_ONCE):
            cells = [
                _cells(column, slice(start, start + _ROWS_AT_ONCE), empty) for column in columns
            ]
            lines = cells[0] if len(cells) == 1 else map(",".join, zip(*cells, strict=True))
            file.write("\n".join(lines).encode() + b"\n")


def _quote(label: str) -> str:
    """A label as a cell that stays text in a spreadsheet."""
    start = label.lstrip()
    runs = start.startswith(_FORMULA_STARTS) and len(start) > 1 and parse_number(start) is None
    if runs or label.startswith(("\t", "\r")):
        label = "'" + label
    return '"' + label.replace('"', '""') + '"'


def _column(values: Any) -> Column:
    if not isinstance(values, Text):
        values = np.asarray(values)
        if values.dtype.kind in "fiu":
            return values
        values = text_of(None if cell is None else str(cell) for cell in values.tolist())
    return Text(values.codes, tuple(map(_quote, values.levels)))


def _cells(column: Column, rows: slice, empty: str) -> list[str]:
    if isinstance(column, Text):
        return np.array([*column.levels, empty], object)[column.codes[rows]].tolist()
    numbers = column[rows]
    if numbers.dtype.kind != "f":
        return list(map(str, numbers.tolist()))
    return [empty if math.isnan(number) else spell(number) for number in numbers.tolist()]

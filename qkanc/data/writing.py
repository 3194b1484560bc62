"""Writing predictions as CSV."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO

import numpy as np

from qkanc.data.numerals import parse_number
from qkanc.data.rows import text_of
from qkanc.data.table import Text

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
# A spreadsheet calls a function or another program only with one of these.
_CALL = re.compile(r"^\s*[=＝]|[^\W\d][\w.]{0,40}\s{0,40}[(（]|[|!]")


class Copied(Text):
    """Cells of a user's table. An id such as -x7 or @ann must stay as it is, to be joined on."""


def write_csv(file: BinaryIO, batches: Iterable[Mapping[str, Any]]) -> None:
    """Write a header, then each batch of named columns: arrays of numbers or labels, or Text."""
    import pyarrow as pa
    import pyarrow.csv as arrow_csv

    options = arrow_csv.WriteOptions(include_header=False, batch_size=1 << 14)
    for index, batch in enumerate(batches):
        if index == 0:
            file.write(",".join(map(_heading, batch)).encode() + b"\n")
        table = pa.Table.from_arrays([_array(values) for values in batch.values()], list(batch))
        for part in table.to_batches(1 << 18):
            text = pa.BufferOutputStream()
            arrow_csv.write_csv(part, text, options)
            file.write(text.getvalue())


def _inert(label: str) -> str:
    """Prefix a label with ' if a spreadsheet would run it as a formula."""
    start = label.lstrip()
    runs = start.startswith(_FORMULA_STARTS) and len(start) > 1 and parse_number(start) is None
    return "'" + label if runs or label.startswith(("\t", "\r")) else label


def _heading(name: str) -> str:
    return name if name.isidentifier() else '"' + _inert(name).replace('"', '""') + '"'


def _array(values: Any) -> Any:
    from qkanc.data.arrow import array_of

    if not isinstance(values, Text):
        values = np.asarray(values)
        if values.dtype.kind in "fiu":
            return array_of(values)
        values = text_of(None if cell is None else str(cell) for cell in values.tolist())
    if isinstance(values, Copied):
        cells = (
            _inert(cell)
            if cell.lstrip().startswith(_FORMULA_STARTS) and _CALL.search(cell)
            else cell
            for cell in values.categories
        )
        return array_of(Text(values.codes, tuple(cells)))
    return array_of(Text(values.codes, tuple(map(_inert, values.categories))))

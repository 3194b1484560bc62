"""Sources for data frames, arrays and lists. A library is imported only if the data needs it."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.data.numerals import cell_text
from qkanc.data.options import ReadOptions
from qkanc.data.rows import RowOf, factorise, relabel
from qkanc.data.source import MemorySource, name_columns, row_labels
from qkanc.data.table import Column, Text, UnreadableColumnError
from qkanc.data.totals import TAIL_ROWS, ends_in_total, total_note

_NUMBERS, _NO_NUMBERS = (Real, Decimal), (bool, np.timedelta64)
_EMPTY_TYPES = "NoneType", "NAType", "NaTType"
# With fewer rows than this, plain Python takes less time than importing Arrow.
_WORTH_ARROW = 1 << 17

# The column names, the number of rows, and a function that gives a column by its position.
_Parts = tuple[Sequence[str], int, Callable[[int], Any]]


def open_frame(data: Any, label: str, options: ReadOptions) -> MemorySource:
    """A source over a data frame, an array, or a dict or list in memory."""
    found, rows, column_at = _take_apart(data, label)
    if _library(data):  # a frame keeps its own names, even if they are only numbers
        options = replace(options, layouts=())
    names, locate = name_columns(found, options, label), RowOf(label, options.skip)
    columns = [column_at(position) for position in range(len(names))]
    total = next(filter(None, map(_total_in, names, columns)), None) if options.labelled else None
    kept = slice(options.skip, rows - bool(total))

    def fetch(position: int) -> Column:
        column = _untyped(columns[position]) if options.as_format_1 else columns[position]
        raw = _raw(column, names[position], label)
        return Text(raw.codes[kept], raw.categories) if isinstance(raw, Text) else raw[kept]

    notes = [total_note(total, RowOf(label)(rows - 1))] if total else []
    source = MemorySource(label, names, len(range(rows)[kept]), fetch, locate, options, notes)
    source.row_labels = row_labels(found, names)
    source.categorical = {name for name, own in zip(names, columns, strict=True) if _is_class(own)}
    return source


def _type_name(column: Any) -> str:
    return "" if type(column) is np.ndarray else str(getattr(column, "dtype", None) or column.type)


def _is_class(column: Any) -> bool:
    return _type_name(column).startswith(("category", "Categorical", "Enum", "dictionary"))


def holds_numbers(column: Any) -> bool:
    """Whether an array, or a column of any library, has a type of plain numbers."""
    name = str(column.dtype) if type(column) is np.ndarray else _type_name(column)
    return bool(re.match(r"(?i)(u?int|float)(8|16|32|64)|double", name))


def _total_in(name: str, column: Any) -> str | None:
    """`name` if the column's last number is the sum of the others, and otherwise None."""
    if type(column) is not np.ndarray:
        if not holds_numbers(column):
            return None
        column = _raw(column, name, "")
    is_total = (
        column.dtype.kind in "fiu"
        and len(column)
        and ends_in_total(
            column[-TAIL_ROWS:].astype(float), lambda: float(np.nansum(column, dtype=float))
        )
    )
    return name if is_total else None


def _library(data: Any) -> str:
    homes = {base.__module__.partition(".")[0] for base in type(data).__mro__}
    return next((name for name in ("pandas", "polars", "pyarrow") if name in homes), "")


def _take_apart(data: Any, label: str) -> _Parts:
    if isinstance(data, Mapping):
        return _of_mapping(data, label)
    library = _library(data)
    if library == "pandas":
        frame = data.to_frame() if data.ndim == 1 else data
        numbered = list(frame.columns) == list(range(frame.shape[1]))
        names = ["" if numbered else str(name) for name in frame.columns]
        return names, len(frame), lambda position: frame.iloc[:, position]
    if library == "polars":
        frame = data.to_frame() if hasattr(data, "to_frame") else data.lazy().collect()
        return frame.columns, frame.height, frame.to_series
    if library == "pyarrow" and hasattr(data, "column_names"):
        return data.column_names, data.num_rows, data.column
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(key for row in data for key in row)
        return _of_mapping({key: [row.get(key) for row in data] for key in keys}, label)
    return _of_matrix(data, label)


def _of_mapping(data: Mapping[Any, Any], label: str) -> _Parts:
    columns = [_vector(values, name, label) for name, values in data.items()]
    names = [str(name) for name in data]
    lengths = {
        len(column): name for name, column in zip(names, columns, strict=True) if _sized(column)
    }
    if len(lengths) > 1:
        counts = " and ".join(f"`{name}` has {rows}" for rows, name in list(lengths.items())[:2])
        raise InputError(
            f"the columns differ in length: {counts}", Place(label), "give each one value a row"
        )
    rows = next(iter(lengths), 1 if columns else 0)
    filled = [column if _sized(column) else np.full(rows, column) for column in columns]
    return names, rows, filled.__getitem__


def _sized(column: Any) -> bool:
    return not isinstance(column, np.ndarray) or column.ndim > 0


def _array(values: Any) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    if hasattr(values, "detach"):  # a torch tensor
        values = values.detach().cpu().numpy()
    if isinstance(values, list | tuple) and values and isinstance(values[0], str):
        return np.fromiter(values, object, len(values))
    try:
        return np.asarray(values)
    except ValueError:  # rows of different lengths
        return np.fromiter(values, object)


def _vector(values: Any, name: str, label: str) -> Any:
    if type(values) is not np.ndarray:
        if (
            _library(values)
            and hasattr(values, "__len__")
            and len(getattr(values, "shape", "1")) == 1
        ):
            return values
        values = _array(values)
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    if values.ndim > 1:
        raise InputError(
            f"column `{name}` has shape {values.shape}", Place(label), "give it one value a row"
        )
    return values


def _of_matrix(data: Any, label: str) -> _Parts:
    matrix = _array(data)
    if matrix.ndim == 1 and (fields := matrix.dtype.names):
        return _of_mapping({field: matrix[field] for field in fields}, label)
    if matrix.ndim != 2:
        shape = f" of shape {matrix.shape}" if matrix.ndim else ""
        raise InputError(
            f"this {type(data).__name__}{shape} is not a table",
            Place(label),
            "give a path, a data frame, a dict of columns, or a 2-D array of equally long rows",
        )
    rows, width = matrix.shape
    columns = matrix.T
    if matrix.dtype.kind in "fiu" and not columns.flags.c_contiguous:
        # Transposing block by block reads the matrix once, and not once for each column.
        columns = np.empty((width, rows), matrix.dtype)
        step = max(64, 32_768 // width)
        for start in range(0, rows, step):
            columns[:, start : start + step] = matrix[start : start + step].T
    return [""] * width, rows, columns.__getitem__


def _untyped(column: Any) -> Any:
    """A column as models of format 1 read it: pandas' own types are spelt out, cell by cell."""
    library = _library(column)
    if not library or holds_numbers(column) or isinstance(getattr(column, "dtype", 0), np.dtype):
        return column
    if library == "pandas":
        return column.astype(object).to_numpy(na_value=None)
    from qkanc.data.arrow import untyped

    is_time = _type_name(column) == "Time"
    return (
        untyped(column)
        if library == "pyarrow"
        else untyped(column.to_arrow())
        if is_time
        else column
    )


def _raw(column: Any, name: str, label: str) -> Column:
    library = "" if type(column) is np.ndarray else _library(column)
    if library == "pandas":
        if not isinstance(column.dtype, np.dtype):
            return _raw_of_pandas(column, name, label)
        column = column.to_numpy()
    elif library == "polars":
        return _raw_of_polars(column, name, label)
    elif library:
        from qkanc.data.arrow import raw_column

        return raw_column(column, name, label)
    if column.dtype.kind in "fiubmM":
        return column
    if column.dtype.kind == "c":
        raise InputError(
            f"column `{name}` holds complex numbers", Place(label), "give each part a column"
        )
    return _raw_of_objects(column, name, label)


def _raw_of_objects(column: np.ndarray, name: str, label: str) -> Column:
    if _is_repetitive(column):
        from qkanc.data.arrow import group_by_bytes

        codes, rows = group_by_bytes(column)
        return relabel(Text(codes, ()), map(cell_text, column[rows].tolist()))
    cells = column.tolist()
    types = set(map(type, cells))
    filled = {each for each in types if each.__name__ not in _EMPTY_TYPES}
    if filled and all(issubclass(each, _NUMBERS) and each not in _NO_NUMBERS for each in filled):
        if types - filled - {type(None)}:
            cells = [cell if type(cell) in filled else None for cell in cells]
        with suppress(OverflowError, ValueError):
            return np.array(cells, np.float64)
    try:
        codes, values = factorise(cells)
    except TypeError as error:
        raise _collections(name, label) from error
    return relabel(Text(codes, ()), map(cell_text, values))


def _is_repetitive(column: np.ndarray) -> bool:
    """Whether a long column is best grouped by bytes: fixed-width text, or repeated str objects."""
    if len(column) < _WORTH_ARROW or not column.itemsize or column.dtype.kind not in "OUS":
        return False
    sample = column[:: len(column) // 1000].tolist()
    strings = {id(cell) for cell in sample if isinstance(cell, str)}
    return column.dtype != object or 0 < 2 * len(strings) < len(sample)


def _raw_of_pandas(series: Any, name: str, label: str) -> Column:
    """A pandas extension array as a raw column: through Arrow if possible, else as objects."""
    import pyarrow as pa

    from qkanc.data.arrow import raw_column

    with suppress(pa.ArrowException, TypeError, InputError):
        return raw_column(pa.array(series), name, label)
    return _raw_of_objects(series.astype(object).to_numpy(na_value=None), name, label)


def _raw_of_polars(series: Any, name: str, label: str) -> Column:
    from qkanc.data.arrow import raw_column

    if _type_name(series) in ("Object", "Int128", "UInt128"):  # Arrow has no such types
        return _raw_of_objects(np.fromiter(series.to_list(), object, len(series)), name, label)
    return raw_column(series.to_arrow(), name, label)


def _collections(name: str, label: str) -> InputError:
    return UnreadableColumnError(
        f"column `{name}` holds collections, which are neither numbers nor text",
        Place(label),
        "ignore the column, or spread it over columns of single values",
    )

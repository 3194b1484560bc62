"""Converts Arrow arrays to and from columns, without `to_numpy`'s copies and import of pandas."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from qkanc.base.errors import InputError, Place
from qkanc.data.numerals import cell_text
from qkanc.data.rows import relabel, text_of
from qkanc.data.table import Column, Text, UnreadableColumnError

_DTYPES = {
    pa.from_numpy_dtype(dtype): dtype
    for dtype in map(np.dtype, ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"])
}
_PERIOD_UNITS = {"Q-DEC": "3M", "M": "M", "D": "D", "h": "h", "min": "m", "s": "s"}


def _values(array: Any, dtype: np.dtype, empty: Any) -> np.ndarray:
    if not len(array):
        return np.empty(0, dtype)
    validity, data = array.buffers()
    values = np.frombuffer(data, dtype, len(array), array.offset * dtype.itemsize)
    if not array.null_count:
        return values
    valid = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")
    return np.where(valid[array.offset : array.offset + len(array)], values, empty)


def _codes(indices: Any) -> np.ndarray:
    return _values(
        indices if indices.type == pa.int32() else indices.cast("int32"), np.dtype("i4"), -1
    )


def period_of(field: Any) -> str | None:
    """The frequency of a field that holds pandas periods, or None. It works without pandas."""
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])
    return getattr(field.type, "freq", None)


def _periods(ordinals: np.ndarray, frequency: str, name: str, label: str) -> np.ndarray:
    """Each period's start time, or for yearly periods the year as a number."""
    if frequency in ("Y-DEC", "A-DEC"):
        return ordinals + 1970.0
    if frequency not in _PERIOD_UNITS:
        message = f"column `{name}` holds periods of the frequency {frequency}"
        raise InputError(message, Place(label), "give their starts: `.dt.start_time` in pandas")
    starts = np.nan_to_num(ordinals).astype(np.int64).view(f"M8[{_PERIOD_UNITS[frequency]}]")
    return np.where(np.isnan(ordinals), np.datetime64("NaT", "us"), starts.astype("M8[us]"))


def untyped(array: Any) -> Any:
    """Times of day as text, and periods as their ordinals, as models of format 1 have them."""
    if pa.types.is_time(array.type):
        return array.cast("string")
    return array.cast(pa.int64()) if hasattr(array.type, "freq") else array


def verbatim(array: Any) -> Any:
    """Numbers and times as text. As floats, long integers and decimals would lose digits."""
    held, types = array.type, pa.types
    if types.is_dictionary(held):
        return verbatim(array.dictionary_decode())
    if types.is_timestamp(held) or types.is_time(held):
        with suppress(pa.ArrowInvalid):  # it has fractions of a second
            is_time = types.is_time(held)
            array = array.cast(pa.time32("s") if is_time else pa.timestamp("s", held.tz))
    is_exact = types.is_integer(held) or types.is_decimal(held) or types.is_floating(held)
    return array.cast("large_string") if is_exact or types.is_temporal(held) else array


def raw_column(array: Any, name: str, label: str, period: str | None = None) -> Column:
    """An array or a chunked array as a raw column."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    held, types = array.type, pa.types
    if period := period or getattr(held, "freq", None):
        ordinals = _values(getattr(array, "storage", array), np.dtype("i8"), np.nan)
        return _periods(ordinals, period, name, label)
    if getattr(held, "extension_name", "") == "arrow.uuid":
        return text_of(map(cell_text, array.to_pylist()))
    if types.is_time(held):
        ticks = array.cast(pa.time64("ns")).cast(pa.int64())
        return raw_column(ticks.cast(pa.duration("ns")), name, label)
    if held in _DTYPES:
        return _values(array, _DTYPES[held], np.nan)
    if types.is_dictionary(held):
        coded = Text(_codes(array.indices), ())
        if array.dictionary.type in (pa.string(), pa.large_string()):
            return relabel(coded, array.dictionary.to_pylist())
        categories = raw_column(array.dictionary, name, label)
        if isinstance(categories, Text):
            labels = (*categories.categories, None)
            return relabel(coded, (labels[code] for code in categories.codes.tolist()))
        return raw_column(array.dictionary_decode(), name, label)
    if types.is_boolean(held):
        return Text(_codes(array), ("False", "True"))
    if types.is_date(held):
        return raw_column(array.cast(pa.timestamp("ms")), name, label)
    if types.is_timestamp(held) or types.is_duration(held):
        dtype = np.dtype(f"{'M' if types.is_timestamp(held) else 'm'}8[{held.unit}]")
        return _values(array, dtype, np.array("NaT", dtype))
    try:
        if types.is_decimal(held):  # by way of text, which rounds as a CSV file does
            return raw_column(array.cast("string").cast("float64"), name, label)
        coded = array.cast("large_string").dictionary_encode()
    except pa.ArrowException as error:
        raise UnreadableColumnError(
            f"column `{name}` holds {held}, which is neither numbers nor text",
            Place(label),
            "ignore the column, or spread it over columns of single values",
        ) from error
    return Text(_codes(coded.indices), tuple(coded.dictionary.to_pylist()))


def group_by_bytes(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A code for each row, shared by rows with equal bytes; and the first row with each code."""
    held = pa.int64() if column.itemsize == 8 else pa.binary(column.itemsize)
    data = column.tobytes() if column.dtype == object else np.ascontiguousarray(column).view("u1")
    coded = pa.Array.from_buffers(held, len(column), [None, pa.py_buffer(data)]).dictionary_encode()
    codes = _codes(coded.indices)
    # Codes count up in order of first appearance, so try the first rows before all of them.
    for reach in (4096, len(codes)):
        highest = np.maximum.accumulate(codes[:reach])
        if highest[-1] == len(coded.dictionary) - 1:
            break
    return codes, np.searchsorted(highest, np.arange(len(coded.dictionary), dtype=np.int32))


def array_of(column: Column) -> Any:
    """A column as an Arrow array, in which empty text is the empty string."""
    if isinstance(column, Text):
        categories = [b"", *(category.encode() for category in column.categories)]
        ends = np.cumsum([0, *map(len, categories)], dtype=np.int64)
        buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(categories))]
        labels = pa.Array.from_buffers(pa.large_string(), len(categories), buffers)
        return pa.DictionaryArray.from_arrays(array_of(column.codes + 1), labels)
    data = pa.py_buffer(np.ascontiguousarray(column))
    return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), [None, data])

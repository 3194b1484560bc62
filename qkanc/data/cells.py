"""Converts a raw column, from any kind of source, to numbers or to text.

A raw column is a Text of cells as they were written, or an array of numbers, truths or times.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from unicodedata import normalize

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.data.dates import days_of, iso_days, spell_date
from qkanc.data.notation import Notation
from qkanc.data.numerals import EMPTY, NO_NUMBER, spell, unit_of
from qkanc.data.rows import look_up, relabel
from qkanc.data.table import Column, Kind, Text


def convert(
    raw: Column, kind: Kind, name: str, locate: Callable[[int], Place], notation: Notation
) -> Column:
    """Read a raw column as numbers or as text."""
    if kind == "number" and notation.clash:
        hint = "give the column as the model's training table had it"
        raise InputError(f"column `{name}` holds {notation.clash}", locate(0), hint)
    if not isinstance(raw, Text):
        return _numbers_of_array(raw) if kind == "number" else _text_of_array(raw)
    if kind == "verbatim":
        return raw
    if kind == "number":
        return look_up(raw, _numbers_of_categories(raw, name, locate, notation), math.nan)
    labels = [normalize("NFC", category.rstrip("\0").strip()) for category in raw.categories]
    if kind == "numeral":
        numbers = _numbers_of_categories(raw, name, locate, notation).tolist()
        return relabel(raw, map(_numeral, labels, numbers))
    empty = (EMPTY if kind == "text" else (EMPTY - frozenset(kind)) | {""}) | notation.empty
    return relabel(raw, (None if label in empty else label for label in labels))


def _numbers_of_array(raw: np.ndarray) -> np.ndarray:
    return days_of(raw) if raw.dtype.kind in "mM" else np.ascontiguousarray(raw, np.float64)


def _text_of_array(raw: np.ndarray) -> Text:
    values, codes = np.unique(raw, return_inverse=True)
    # The shortest digits of a float32 are those that a file would have.
    write = (lambda value: spell(float(str(value)))) if raw.dtype.kind == "f" else str
    labels = [write(value) if value == value else None for value in values]
    return relabel(Text(codes, ()), labels)


def _numeral(label: str, number: float) -> str | None:
    """A number's standard spelling, or `label` if that may be a code, such as 007 or 1.10."""
    if math.isnan(number):
        return None
    is_code = label.isdigit() or ("." in label and label.rstrip("0") == spell(number))
    return label if is_code else spell(number)


def _numbers_of_categories(
    raw: Text, name: str, locate: Callable[[int], Place], notation: Notation
) -> np.ndarray:
    with suppress(ValueError):
        return _plain_numbers(raw.categories, notation)
    readings = [set(notation.readings(category).values()) for category in raw.categories]
    wrong = look_up(raw, np.array([len(found) != 1 for found in readings], bool), False)
    if wrong.any():
        row = int(wrong.argmax())
        raise _misfit(raw.categories[raw.codes[row]], name, locate(row), notation)
    return np.array([min(found, default=math.nan) for found in readings], np.float64)


def _plain_numbers(cells: Sequence[str], notation: Notation) -> np.ndarray:
    """Parse plainly written cells by a fast path. Any other spelling raises ValueError."""
    if notation.measure != "number":
        return iso_days(["NaT" if cell in NO_NUMBER else cell for cell in cells])
    whole = "".join(cells)
    if "_" in whole or notation.empty or (notation.marks != (".",) and "." in whole):
        raise ValueError("Python would misread these")
    unit = notation.unit.strip("%")
    return np.array(
        [math.nan if cell in NO_NUMBER else float(cell.removesuffix(unit)) for cell in cells]
    )


def _misfit(cell: str, name: str, place: Place, notation: Notation) -> InputError:
    shown = cell if len(cell) <= 60 else cell[:60] + "…"
    start = f"column `{name}` holds {shown!r}, which"
    if readings := notation.readings(cell):
        is_date = notation.measure == "date"
        meanings = dict.fromkeys(map(spell_date if is_date else spell, readings.values()))
        options = (f"`dates = {key}`" if is_date else f'`decimal = "{key}"`' for key in readings)
        hint = f"say which, with {' or '.join(options)} in `table(...)`"
        return InputError(f"{start} is ambiguous: {' or '.join(meanings)}", place, hint)
    if notation.unit and (unit := unit_of(cell)) not in ("", notation.unit):
        message = f"{start} is in {unit}, but the column is in {notation.unit}"
        return InputError(message, place, f"convert it to {notation.unit}")
    return InputError(
        f"{start} is not a {notation.measure}{' like the others' * (notation.measure != 'number')}",
        place,
        "correct the cell, or list it under `empty = [...]` in `table(...)`; if the column holds "
        'labels, list them: `NAME in [1, 2, "other"]: class`',
    )

"""Converts a workbook's sheet to tab-separated text, so that the text reader can read it."""

import csv
import io
from collections.abc import Sequence

from python_calamine import CalamineError, CalamineWorkbook

from qkanc.base.errors import InputError, Place, suggest
from qkanc.data.numerals import cell_text
from qkanc.data.paths import File, unreadable


def sheet_text(file: File, sheet: str | None) -> str:
    """A sheet as text, a line for each row. If `sheet` is None, only one sheet may have cells."""
    try:
        with CalamineWorkbook.from_path(file.path) as book:
            names = book.sheet_names
            if sheet is not None and sheet not in names:
                message = f"this workbook has no sheet `{sheet}`"
                raise InputError(message, Place(file.label), suggest(sheet, names))
            wanted = names if sheet is None else [sheet]
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted)
            filled = [each for each in sheets if each.height]
            if len(filled) > 1:
                listed = " and ".join(f"`{each.name}`" for each in filled[:10])
                hint = f'name one: `table("{file.label}", sheet = "{filled[0].name}")`'
                raise InputError(f"this workbook has the sheets {listed}", Place(file.label), hint)
            rows = filled[0].to_python(skip_empty_area=False) if filled else []
            margin = (filled[0].start or (0, 0))[1] if filled else 0
    except (CalamineError, OSError) as error:
        raise unreadable(file.label, error) from error
    writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
    writer.writerows(zip(*map(_cells, list(zip(*rows, strict=True))[margin:]), strict=True))
    return text.getvalue()


def _cells(column: Sequence[object]) -> list[str]:
    """Among numbers, 1.125 becomes 1.1250, so its point is not read as a thousands separator."""
    texts = [cell_text(value) or "" for value in column]
    stored = [isinstance(value, float) for value in column]
    if 2 * sum(stored) < sum(map(bool, texts)):
        return texts
    pairs = zip(texts, stored, strict=True)
    return [f"{text}0" if is_float and text[-4:-3] == "." else text for text, is_float in pairs]

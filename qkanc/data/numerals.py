"""Parses numbers as people write them, and the words that stand for an empty cell."""

import math
import re
from collections.abc import Iterable

# These may mean an empty cell, or be labels: NA for North America, N/A for "does not apply".
DOUBTFUL = frozenset({"?", "NA", "N/A", "n/a", "NULL", "null"})
# Empty, unless known to be a label. Case matters, since Na is sodium and Nan is a name.
EMPTY = DOUBTFUL | {"", "#N/A", "<NA>", "NaN", "nan", "NaT", "\\N"}
# These mean an empty cell in a column of numbers, but may be labels in a column of text.
NO_NUMBER = frozenset(
    EMPTY
    | {spelling.casefold() for spelling in EMPTY}
    | {"-", "--", "–", "—", ".", "none", "nil", "n.a.", "-nan", "missing"}
    | {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}  # a spreadsheet's errors
)
TRUTH = {"false": 0.0, "true": 1.0}


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    group = rf"[{other} '’\u00a0\u202f\u2009]"
    whole = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}|\d*"
    return re.compile(
        rf"(?P<sign>[-+]?)(?:[$€£¥₹]\s?(?P<inner>-?))?(?P<whole>{whole})"
        rf"(?:[{mark}](?P<part>\d*))?(?:[eEdD](?=[-+])|[eE](?=\d)|(?![-+\d]))"
        r"(?P<power>[-+]?\d{1,4})?\s?(?P<unit>[%$€£¥₹]?)"
    )


# The typographic minus, and the full-width forms of East Asian keyboards.
_PLAIN = {ord("−"): ord("-")} | {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_CURRENCY = re.compile(r"([$€£¥₹%])")
_WITH_UNIT = re.compile(r"\s*[-+]?\d[\d.,]*\s?((?:[^\W\d]|°)[^\s\d]{0,9}(?:(?<=m)[23])?)\s*")
_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def is_blank(cell: str) -> bool:
    """Whether a cell among numbers stands for no number."""
    return cell.strip().casefold() in NO_NUMBER


def parse_number(cell: str, mark: str = ".") -> float | None:
    """The number in a cell with this decimal mark: NaN if it is empty, and None for a word."""
    if "_" not in cell and (mark == "." or "." not in cell):
        try:
            return float(cell.replace(mark, "."))
        except ValueError:
            pass
    if is_blank(cell):
        return math.nan
    cell = cell.strip().translate(_PLAIN)
    if cell[0] == "(" and cell[-1] == ")":  # an accountant's minus
        cell = "-" + cell[1:-1]
    elif cell[-1] == "-":
        cell = "-" + cell[:-1]
    match = _PATTERNS[mark].fullmatch(cell)
    if not match or not (match["whole"] or match["part"]):
        return None
    whole = "".join(filter(str.isdigit, match["whole"]))
    power = int(match["power"] or 0) - 2 * (match["unit"] == "%")
    return float(f"{match['inner'] or match['sign']}{whole}.{match['part'] or 0}e{power}")


def marks_proved(cells: Iterable[str], enough: int = 20) -> set[str]:
    """The decimal mark that most cells need, if any cell needs one: 1,5 does and 1,500 does not."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        if "." in cell or "," in cell:
            point, comma = (parse_number(cell, mark) is not None for mark in ".,")
            if point != comma:
                votes["." if point else ","] += 1
                if max(votes.values()) == enough:
                    break
    return {max(votes, key=votes.__getitem__)} if any(votes.values()) else set()


def unit_of(cell: str) -> str:
    """The currency sign or % beside a number, or the word after it, as in $12 and 39.1 mm."""
    found = _CURRENCY.search(cell) or _WITH_UNIT.fullmatch(cell)
    return found[1] if found else ""


def cell_text(value: object) -> str | None:
    """Any object as the text that a file would hold, so that frames and files are parsed alike."""
    if isinstance(value, float):
        return spell(float(value)) if value == value else None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return None if value is None else str(value)


def spell(number: float) -> str:
    """A number as a label: whole numbers have no fraction."""
    return str(int(number)) if number.is_integer() and abs(number) < 1e16 else repr(number)

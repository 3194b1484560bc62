"""Options for reading a table: the user's, and those that a model saved from its training table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal
from unicodedata import normalize

from qkanc.data.dates import Order

Measure = Literal["number", "date", "time"]


def fold(name: str) -> str:
    """A name without its case, its spacing, and the # of a header that is a comment."""
    return "".join(normalize("NFKC", name).casefold().removeprefix("# ").replace("_", " ").split())


@dataclass(frozen=True)
class ColumnFormat:
    """What a column of numbers measures, and how it is written. None means unknown."""

    measure: Measure = "number"
    unit: str = ""
    decimal: str | None = None
    dates: Order | None = None


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. The first eight fields are the options of `table(...)`.

    `expected` has column names that help to find the header. A table without a header takes its
    names from the first of `layouts` with one name for each column. `formats`, keyed by folded
    name, settle ambiguous cells. A final row of totals is looked for only if the rows are
    `labelled`, that is, have a target. `as_format_1` reads as a model of that format learnt to:
    with no years first, no currencies, and no meaning in the types of periods and times of day.
    """

    columns: Sequence[str] | None = None
    skip: int = 0
    encoding: str = "utf-8"
    decimal: str | None = None
    dates: Order | None = None
    sheet: str | None = None
    comments: bool | None = None
    empty: Sequence[str] = ()
    expected: Sequence[str] = ()
    layouts: Sequence[Sequence[str]] = ()
    formats: Mapping[str, ColumnFormat] = field(default_factory=dict)
    labelled: bool = False
    as_format_1: bool = False

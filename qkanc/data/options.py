"""How a table is to be read: what its user has said, and what a model remembers of its own."""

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
    """What a column of numbers measures, and how it is written. None is not known."""

    measure: Measure = "number"
    unit: str = ""
    decimal: str | None = None
    dates: Order | None = None


@dataclass(frozen=True)
class ReadOptions:
    """The first eight are the options of `table(...)`.

    `expected` has names that help to find a header. A table without one takes the first of
    `layouts` that is as long as it is wide. `formats`, by folded name, settle the cells that could
    be read two ways. Only in `labelled` rows, which have a target, can the last row be a total.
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

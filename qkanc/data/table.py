"""Tables in memory, and the interfaces through which any source of rows is read."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np

from qkanc.base.errors import Diagnostic, InputError, Place
from qkanc.data.options import ColumnFormat

# How to read a column. "numeral" is text in which every cell is a number, for a class whose
# categories are numbers unless their spelling matters. A frozenset means text in which the set's
# members are labels, even those such as NA that usually mean an empty cell. "verbatim" is text
# exactly as it was written, for copying.
Kind = Literal["number", "text", "numeral", "verbatim"] | frozenset[str]
Category = float | str
# `spread(work, parts, *common)` gives `work(part, *common)` for each part, in order.
Spread = Callable[..., Iterable[Any]]

# A survey counts at most this many categories of a column.
CATEGORY_LIMIT = 10_000


class UnreadableColumnError(InputError):
    """A column has a type that is neither numbers nor text, such as lists."""


@dataclass(frozen=True)
class Text:
    """A column of text: `categories[codes[row]]`, with code -1 for an empty cell."""

    codes: np.ndarray
    categories: tuple[str, ...]


# Numbers are contiguous float64, finite but for NaN in an empty cell.
Column = np.ndarray | Text


@dataclass(frozen=True)
class Table:
    """Some rows, by column. `locate` says where a row came from, for messages."""

    columns: Mapping[str, Column]
    rows: int
    locate: Callable[[int], Place]


@dataclass(frozen=True)
class NumberSummary:
    """A summary of numbers. `sample` is sorted, has no NaN, and is the whole column if short.

    Where every cell is empty, so is the sample, and both ends are 0.
    """

    low: float
    high: float
    sample: np.ndarray
    empty: int = 0


@dataclass(frozen=True)
class CategorySummary:
    """How often each value occurs in a column, and how many cells are empty.

    Counting stops at CATEGORY_LIMIT: `uncounted` cells hold a category beyond it. `slips` has
    the rare spellings that were counted with a usual one.
    """

    counts: Mapping[Category, int]
    empty: int
    uncounted: int = 0
    slips: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Survey:
    """The number of rows and a summary of each column, from which defaults are chosen."""

    rows: int
    columns: Mapping[str, NumberSummary | CategorySummary]


@dataclass(frozen=True)
class Nonzero:
    """Asks that rows with a 0 in this column be left out, as if they were not there."""

    name: str


@dataclass(frozen=True)
class Except:
    """Asks that rows with one of these numbers in this column be left out."""

    name: str
    values: tuple[float, ...]


# A row must have a cell in each column that is named here.
Required = Collection[str | Nonzero | Except]


def exceptions(required: Required) -> list[Except]:
    return [each for each in required if isinstance(each, Except)]


class Selection(Protocol):
    """Some columns of a source, without the rows that lack a required cell."""

    @property
    def skipped(self) -> int:
        """How many rows were left out. Known after a pass over `batches`."""

    @property
    def files(self) -> tuple[str, ...]:
        """The paths that the rows come from, each once."""

    def batches(self) -> Iterator[Table]:
        """The rows in order, in bounded memory, cut at the same places every time."""

    def sample(self, share: float, spread: Spread | None = None) -> "Selection":
        """About this share of the rows, in memory. Every run draws the same ones."""

    def survey(self, classes: Collection[str] = (), spread: Spread | None = None) -> Survey:
        """Summarise each column: by its categories if it is text or among `classes`.

        A pass over files is shared out by `spread`, if it is given, with the same result.
        """

    def unchecked(self) -> "Selection | None":
        """This selection without the pass that checks every cell, or None if it cannot be skipped.

        Only a sample is checked, so the survey's ranges are the sample's. The caller must notice
        any cell that is not finite, and then fall back to the checked selection.
        """

    def whole(self) -> Table:
        """All the rows at once."""

    def parts(self) -> "list[Selection]":
        """Picklable pieces that, one after another, hold these rows. None spans two files."""


class Source(Protocol):
    """A table somewhere: in files, in a frame, or in arrays."""

    @property
    def label(self) -> str:
        """The source's name in messages."""

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def row_labels(self) -> frozenset[str]:
        """The columns in which a frame's index was saved."""

    @property
    def notes(self) -> Sequence[Diagnostic]:
        """Warnings about rows that are left out."""

    @property
    def resident(self) -> bool:
        """Whether all the rows fit in memory."""

    def files(self) -> "Sequence[Source]":
        """A source for each file, or just this source if it is not made of files."""

    def format(self, name: str) -> ColumnFormat:
        """How a column of numbers is written."""

    def kind(self, name: str) -> Kind:
        """What a column holds, "number" or "text". It is "number" if most cells are numbers."""

    def class_kind(self, name: str, is_target: bool = False) -> Kind:
        """How to read a column as a class, so that none of its categories is lost."""

    def select(
        self, kinds: Mapping[str, Kind], required: Required = (), names: Mapping[str, str] = {}
    ) -> Selection:
        """Read these columns as these kinds. A cell that does not fit is an InputError.

        `names` has the column for any key of `kinds` that is not itself a column's name.
        """

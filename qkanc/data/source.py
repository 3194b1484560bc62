"""What all sources share: finding columns by name, and making selections."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Protocol

import numpy as np

from qkanc.base.errors import Diagnostic, InputError, Place, suggest
from qkanc.data.cells import convert
from qkanc.data.notation import Notation, judge
from qkanc.data.numerals import DOUBTFUL
from qkanc.data.options import ColumnFormat, ReadOptions, fold
from qkanc.data.rows import take
from qkanc.data.selection import Piece, Resident, Streamed, Wanted
from qkanc.data.table import Column, Kind, Required, Selection, Source, Table

ROW_NUMBER = "\0row"
# What pandas, Dask and readr call the column in which a frame's index was saved.
_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__null_dask_index__|__index_level_\d+__|\.\.\.1")


class Named(Protocol):
    """Anything that has columns."""

    @property
    def label(self) -> str: ...

    @property
    def names(self) -> tuple[str, ...]: ...


def find_column(source: Named, name: str) -> str | None:
    """The source's column of this name, or the only one that differs just in case or spacing."""
    if name in source.names:
        return name
    alike = [other for other in source.names if fold(other) == fold(name)]
    return alike[0] if len(alike) == 1 else None


def require_column(source: Named, name: str) -> str:
    """The source's name for a column that it must have."""
    found = find_column(source, name)
    if found is None:
        hint = suggest(name, source.names)
        raise InputError(f"there is no column `{name}`", Place(source.label), hint)
    return found


def name_columns(found: Sequence[str], options: ReadOptions, label: str) -> tuple[str, ...]:
    """Give the columns distinct names: a nameless third column is c3, and a second x is x_2."""
    given = options.columns
    if given is None and options.layouts and not any(found):
        given = next((names for names in options.layouts if len(names) == len(found)), None)
        if given is None:
            raise InputError(
                f"these {len(found)} columns have no names, and the training table has "
                f"{len(options.layouts[0])}",
                Place(label),
                "add a header, or give the columns in this order: "
                + ", ".join(sorted(options.layouts, key=len)[0]),
            )
    if given is not None:
        if len(given) != len(found):
            raise InputError(
                f"`columns` gives {len(given)} names, but the table has {len(found)} columns",
                Place(label),
                "give one name for each column, in order",
            )
        if len(set(given)) < len(given):
            twice = Counter(given).most_common(1)[0][0]
            raise InputError(f"`columns` gives `{twice}` twice", Place(label), "rename one")
        return tuple(given)
    taken = set(found)
    names: dict[str, None] = {}
    for position, original in enumerate(found, 1):
        name = stem = original or f"c{position}"
        copy = 1
        while name in names or (name != original and name in taken):
            copy += 1
            name = f"{stem}_{copy}"
        names[name] = None
    return tuple(names)


def row_labels(found: Sequence[str], names: Sequence[str]) -> frozenset[str]:
    """The columns that a frame's index was saved in, given the names in the file and in use."""
    is_nameless = any(found) and not found[0] and names[0] == "c1"
    return frozenset([*filter(_INDEX.fullmatch, names), *["c1"] * is_nameless])


def are_unnamed(names: Sequence[str]) -> bool:
    """Whether these are the names that columns get for want of a header."""
    return all(name == f"c{place}" for place, name in enumerate(names, 1))


class PiecedSource(ABC):
    """A source that hands out its rows in pieces."""

    label: str
    names: tuple[str, ...]
    row_labels: frozenset[str] = frozenset()
    categorical: Collection[str] = ()  # columns whose type says that they are classes

    @property
    def notes(self) -> Sequence[Diagnostic]:
        return ()

    def files(self) -> Sequence[Source]:
        return [self]

    @property
    def resident(self) -> bool:
        return True

    @abstractmethod
    def pieces(self) -> Sequence[Piece]:
        """The rows, in order."""

    @abstractmethod
    def notation(self, name: str) -> Notation:
        """How the column of exactly this name is written."""

    def kind(self, name: str) -> Kind:
        name = require_column(self, name)
        return "text" if name in self.categorical else self.notation(name).kind or "number"

    def format(self, name: str) -> ColumnFormat:
        return self.notation(require_column(self, name)).format

    def class_kind(self, name: str, is_target: bool = False) -> Kind:
        found = self.notation(require_column(self, name))
        has_none = not is_target and {"none", "nil"} & {blank.lower() for blank in found.blanks}
        is_plain = found.measure == "number" and not found.unit
        # A class that is predicted keeps its labels as they were written, even if they are dates.
        is_label = found.has_words or has_none or (is_target and found.is_written and not is_plain)
        if found.kind == "number" and not is_label:
            return "numeral" if found.is_written and is_plain else "number"
        # A spurious category for empty cells is harmless in an input, but a target would predict
        # it.
        labels = frozenset() if is_target else DOUBTFUL
        if labels & found.blanks:
            labels -= self._blanks_among_numbers()
        return labels | {"NA"} if found.has_codes else labels

    def _blanks_among_numbers(self) -> set[str]:
        blanks: set[str] = set()
        for name in self.names:
            with suppress(InputError):  # a column that cannot be read says nothing
                if (found := self.notation(name)).kind == "number":
                    blanks |= found.blanks
        return blanks

    def select(
        self, kinds: Mapping[str, Kind], required: Required = (), names: Mapping[str, str] = {}
    ) -> Selection:
        wanted = {
            key: (require_column(self, names.get(key, key)), kind) for key, kind in kinds.items()
        }
        return self._selection(wanted, frozenset(required))

    def _selection(self, wanted: Wanted, required: Required) -> Selection:
        return (Resident if self.resident else Streamed)(self.pieces(), wanted, required)


class RowRange(PiecedSource, Piece):
    """A range of a source's rows. The extra column ROW_NUMBER has their indices in the source."""

    def __init__(self, source: Source, start: int = 0, stop: int = 2**62) -> None:
        assert isinstance(source, PiecedSource)
        self.label, self.names = source.label, (*source.names, ROW_NUMBER)
        self._source, self._start, self._stop = source, start, stop

    @property
    def resident(self) -> bool:
        return self._source.resident

    def notation(self, name: str) -> Notation:
        return self._source.notation(name)

    def pieces(self) -> Sequence[Piece]:
        return [self]

    def read(self, wanted: Wanted) -> Iterator[Table]:
        own, first = {key: each for key, each in wanted.items() if key != ROW_NUMBER}, 0
        for table in (table for piece in self._source.pieces() for table in piece.read(own)):
            numbers = {ROW_NUMBER: np.arange(first, first + table.rows, dtype=float)}
            columns = {**table.columns, **(numbers if ROW_NUMBER in wanted else {})}
            rows = range(max(self._start - first, 0), min(self._stop - first, table.rows))
            if rows:
                yield take(Table(columns, table.rows, table.locate), rows)
            first += table.rows


class MemorySource(PiecedSource, Piece):
    """A source in memory. `fetch` gives a raw column by position, and is called once for each."""

    def __init__(
        self,
        label: str,
        names: tuple[str, ...],
        rows: int,
        fetch: Callable[[int], Column],
        locate: Callable[[int], Place],
        options: ReadOptions | None = None,
        notes: Sequence[Diagnostic] = (),
    ) -> None:
        self.label, self.names, self._rows = label, names, rows
        self._fetch, self._locate, self._notes = fetch, locate, notes
        self._options = options or ReadOptions()
        self._judged: dict[str, tuple[Column, Notation]] = {}
        self._converted: dict[tuple[str, Kind], Column] = {}

    def _column(self, name: str) -> tuple[Column, Notation]:
        if name not in self._judged:
            raw = self._fetch(self.names.index(name))
            known = self._options.formats.get(fold(name))
            self._judged[name] = raw, judge(raw, self._options, known)
        return self._judged[name]

    @property
    def notes(self) -> Sequence[Diagnostic]:
        return self._notes

    def notation(self, name: str) -> Notation:
        return self._column(name)[1]

    def pieces(self) -> Sequence[Piece]:
        return [self]

    def count(self) -> int:
        return self._rows

    def read(self, wanted: Wanted) -> Iterator[Table]:
        for name, kind in wanted.values():
            if (name, kind) not in self._converted:
                raw, notation = self._column(name)
                self._converted[name, kind] = convert(raw, kind, name, self._locate, notation)
        columns = {key: self._converted[column] for key, column in wanted.items()}
        yield Table(columns, self._rows, self._locate)

"""One or more files as one source."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

from qkanc.base.errors import Diagnostic, InputError, Place
from qkanc.base.threads import ordered_map
from qkanc.data.notation import Notation
from qkanc.data.options import ColumnFormat, ReadOptions, fold
from qkanc.data.paths import File, find_all
from qkanc.data.rows import join
from qkanc.data.selection import Piece, Wanted, no_rows
from qkanc.data.source import PiecedSource, find_column
from qkanc.data.table import Column, Kind, Required, Selection, Source, Table
from qkanc.data.text.delimited import DelimitedFile
from qkanc.data.text.spool import Spool, Spooled

# Files whose cells take up to this many bytes, at 8 each, are parsed once and kept in memory.
RESIDENT_BYTES = 96 << 20
_FILES_JUDGED = 20
_HEADS_KEPT = 4


class _TableFile(Protocol):
    label: str
    names: tuple[str, ...]
    row_labels: frozenset[str]
    categorical: frozenset[str]
    notes: list[Diagnostic]
    size: int
    is_empty: bool

    def notation(self, name: str) -> Notation: ...

    def pieces(self) -> list[Piece]: ...

    def let_go(self) -> None: ...


def open_files(patterns: Sequence[str], label: str | None, options: ReadOptions) -> PiecedSource:
    """Open files as one source. The first sets the columns, and the rest are matched by name."""
    found = find_all(patterns, options.expected)
    label = label or patterns[0] + (f" and {len(patterns) - 1} more" if len(patterns) > 1 else "")
    return _Files(label, found, options)


@dataclass(frozen=True)
class _Known:
    """Looks up a column's format in the model's schema, or else in the first file."""

    options: ReadOptions
    first: _TableFile | None

    def __call__(self, name: str) -> ColumnFormat | None:
        if fold(name) not in self.options.formats and self.first:
            own = find_column(self.first, name)
            return self.first.notation(own).format if own else None
        return self.options.formats.get(fold(name))


class _Files(PiecedSource):
    def __init__(
        self,
        label: str,
        found: Sequence[File],
        options: ReadOptions,
        opened: Sequence[_TableFile] = (),
    ) -> None:
        self.label, self._found, self._options = label, found, options
        self._opened, self._known = list(opened), _Known(options, None)
        first = next(self._files(), None)
        if first is None:
            raise InputError(
                "the table has a header but no rows",
                Place(found[0].label if len(found) == 1 else label),
                "give a table with at least one row",
            )
        self.names, self.row_labels = first.names, first.row_labels
        self.categorical, self._known = first.categorical, _Known(options, first)
        self._options = replace(options, expected=options.expected or first.names)

    @property
    def notes(self) -> list[Diagnostic]:
        return [note for file in self._files() for note in file.notes]

    def files(self) -> Sequence[Source]:
        list(self._files())
        pairs = [
            each for each in zip(self._found, self._opened, strict=True) if not each[1].is_empty
        ]
        if len(self._found) == 1:
            return [self]
        return [_Files(own.label, [file], self._options, [own]) for file, own in pairs]

    def _files(self) -> Iterator[_TableFile]:
        """The files that have rows, each opened when it is first needed."""
        for index, file in enumerate(self._found):
            if index == len(self._opened):
                self._opened.append(self._open(file))
                if index >= _HEADS_KEPT:
                    self._opened[index].let_go()
            if not self._opened[index].is_empty:
                yield self._opened[index]

    def _open(self, file: File) -> _TableFile:
        if not file.is_parquet:
            return DelimitedFile(file, self._options, self._known)
        if self._options.skip:
            raise InputError("Parquet has no lines to skip", Place(file.label), "leave out `skip`")
        from qkanc.data.parquet import ParquetFile

        return ParquetFile(file, self._options, self._known)

    @property
    def resident(self) -> bool:
        return sum(file.size for file in self._files()) <= RESIDENT_BYTES

    def notation(self, name: str) -> Notation:
        for _, file in zip(range(_FILES_JUDGED), self._files(), strict=False):
            if (own := find_column(file, name)) and (found := file.notation(own)).kind:
                return found
        return Notation(None)

    def pieces(self) -> Sequence[Piece]:
        return self._pieces

    @cached_property
    def _pieces(self) -> list[Piece]:
        if self.resident:
            return [_Cached(file.pieces()) for file in self._files()]
        pieces = [piece for file in self._files() for piece in file.pieces()]
        spool = Spool(sum(file.size for file in self._files()))
        return [
            Spooled(each, spool) if isinstance(each, DelimitedFile) else each for each in pieces
        ]

    def _selection(self, wanted: Wanted, required: Required) -> Selection:
        if self.resident or not all(file.is_parquet for file in self._found):
            return super()._selection(wanted, required)
        from qkanc.data.footers import FooterSurveyed
        from qkanc.data.parquet import RowGroups

        groups = [piece for piece in self.pieces() if isinstance(piece, RowGroups)]
        return FooterSurveyed(groups, wanted, required)


class _Cached(Piece):
    """The pieces of one file, whose columns are read once."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._pieces, self.path = pieces, pieces[0].path
        self._table: Table | None = None
        self._columns: dict[tuple[str, Kind], Column] = {}

    def read(self, wanted: Wanted) -> Iterator[Table]:
        new = {key: column for key, column in wanted.items() if column not in self._columns}
        if new or self._table is None:
            read = ordered_map(lambda piece: list(piece.read(new)), self._pieces)
            self._table = join([table for tables in read for table in tables] or [no_rows(new)])
            self._columns |= {column: self._table.columns[key] for key, column in new.items()}
        columns = {key: self._columns[column] for key, column in wanted.items()}
        yield Table(columns, self._table.rows, self._table.locate)

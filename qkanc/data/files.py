"""One or more files as one source."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Protocol

from qkanc.base.errors import InputError, Place
from qkanc.base.threads import ordered_map
from qkanc.data.cells import Notation
from qkanc.data.paths import File, find_files
from qkanc.data.rows import join
from qkanc.data.selection import Piece, Wanted, no_rows
from qkanc.data.source import PiecedSource, find_column
from qkanc.data.table import Column, Kind, Required, Selection, Table
from qkanc.data.text.delimited import DelimitedFile
from qkanc.data.text.spool import Spool, Spooled

# Files whose cells take up to this many bytes, at 8 each, are parsed once and kept in memory.
RESIDENT_BYTES = 96 << 20
_FILES_JUDGED = 20
_HEADS_KEPT = 4


class _TableFile(Protocol):
    label: str
    names: tuple[str, ...]
    size: int
    is_empty: bool

    def notation(self, name: str) -> Notation: ...
    def pieces(self) -> list[Piece]: ...
    def let_go(self) -> None: ...


def open_files(
    patterns: Sequence[str],
    label: str | None,
    columns: Sequence[str] | None,
    skip: int,
    expected: Sequence[str],
) -> PiecedSource:
    """The rows of these files in order. The first has the columns, and the rest match by name."""
    found = [file for pattern in patterns for file in find_files(pattern)]
    label = label or patterns[0] + (f" and {len(patterns) - 1} more" if len(patterns) > 1 else "")
    return _Files(label, found, columns, skip, expected)


class _Files(PiecedSource):
    def __init__(
        self,
        label: str,
        found: Sequence[File],
        columns: Sequence[str] | None,
        skip: int,
        expected: Sequence[str],
    ) -> None:
        self.label, self._found = label, found
        self._columns, self._skip, self._expected = columns, skip, expected
        self._opened: list[_TableFile] = []
        first = next(self._files(), None)
        if first is None:
            raise InputError(
                "the table has a header but no rows",
                Place(found[0].label if len(found) == 1 else label),
                "give a table with at least one row",
            )
        self.names = first.names
        self._expected = expected or first.names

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
            return DelimitedFile(file, self._columns, self._skip, self._expected)
        if self._skip:
            raise InputError("Parquet has no lines to skip", Place(file.label), "leave out `skip`")
        from qkanc.data.parquet import ParquetFile

        return ParquetFile(file, self._columns)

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
        pieces = [piece for file in self._files() for piece in file.pieces()]
        if self.resident:
            return [_Remembered(pieces)]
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


class _Remembered(Piece):
    """Pieces whose columns are read once, and then kept."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._pieces = pieces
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

"""What all sources share: finding columns by name, and making selections."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol
from unicodedata import normalize

from qkanc.base.errors import InputError, Place, suggest
from qkanc.data.cells import Notation, convert, judge
from qkanc.data.numerals import DOUBTFUL
from qkanc.data.selection import Piece, Resident, Streamed, Wanted
from qkanc.data.table import Column, Kind, Required, Selection, Source, Table


def fold(name: str) -> str:
    """A name without its case, its spacing, and the # of a header that is a comment."""
    return "".join(normalize("NFKC", name).casefold().removeprefix("# ").replace("_", " ").split())


class Named(Protocol):
    """Anything that has columns."""

    @property
    def label(self) -> str: ...

    @property
    def names(self) -> tuple[str, ...]: ...


def find_column(source: Named, name: str) -> str | None:
    """The source's name for a column: this one, or the only one like it but for case and spaces."""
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


def name_columns(found: Sequence[str], given: Sequence[str] | None, label: str) -> tuple[str, ...]:
    """Distinct names: a nameless third column is c3, and a second x is x_2."""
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


def are_unnamed(names: Sequence[str]) -> bool:
    """Whether these are the names that columns get for want of a header."""
    return all(name == f"c{place}" for place, name in enumerate(names, 1))


class PiecedSource(ABC):
    """A source that hands out its rows in pieces."""

    label: str
    names: tuple[str, ...]

    @property
    def resident(self) -> bool:
        """Whether all the rows fit in memory."""
        return True

    @abstractmethod
    def pieces(self) -> Sequence[Piece]:
        """The rows, in order."""

    @abstractmethod
    def notation(self, name: str) -> Notation:
        """How the column of exactly this name is written."""

    def kind(self, name: str) -> Kind:
        return self.notation(require_column(self, name)).kind or "number"

    def class_kind(self, name: str, is_target: bool = False) -> Kind:
        found = self.notation(require_column(self, name))
        has_none = not is_target and {"none", "nil"} & {blank.lower() for blank in found.blanks}
        if found.kind == "number" and not (found.has_words or has_none):
            return "numeral" if found.is_written and not (found.dated or found.unit) else "number"
        # A category for what was in truth empty does no harm to an input, but would be predicted.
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

    def select(self, kinds: Mapping[str, Kind], required: Required = ()) -> Selection:
        wanted = {name: (require_column(self, name), kind) for name, kind in kinds.items()}
        return self._selection(wanted, frozenset(required))

    def _selection(self, wanted: Wanted, required: Required) -> Selection:
        return (Resident if self.resident else Streamed)(self.pieces(), wanted, required)


def renamed(source: Source, names: Sequence[str]) -> Source:
    """The same rows, with these names for the columns in order."""
    assert isinstance(source, PiecedSource)
    return source if tuple(names) == source.names else _Renamed(source, tuple(names))


def _as_known(wanted: Wanted, own: Mapping[str, str]) -> Wanted:
    return {key: (own[name], kind) for key, (name, kind) in wanted.items()}


@dataclass(frozen=True)
class _RenamedPiece(Piece):
    piece: Piece
    own: Mapping[str, str]

    def read(self, wanted: Wanted) -> Iterator[Table]:
        return self.piece.read(_as_known(wanted, self.own))


class _Renamed(PiecedSource):
    def __init__(self, source: PiecedSource, names: tuple[str, ...]) -> None:
        self.label, self.names, self._source = source.label, names, source
        self._own = dict(zip(names, source.names, strict=True))

    @property
    def resident(self) -> bool:
        return self._source.resident

    def notation(self, name: str) -> Notation:
        return self._source.notation(self._own[name])

    def pieces(self) -> Sequence[Piece]:
        return [_RenamedPiece(piece, self._own) for piece in self._source.pieces()]


class MemorySource(PiecedSource, Piece):
    """Raw columns at hand. `fetch` gives one by its position, and is asked once for each."""

    def __init__(
        self,
        label: str,
        names: tuple[str, ...],
        rows: int,
        fetch: Callable[[int], Column],
        locate: Callable[[int], Place],
    ) -> None:
        self.label, self.names, self._rows = label, names, rows
        self._fetch, self._locate = fetch, locate
        self._judged: dict[str, tuple[Column, Notation]] = {}
        self._converted: dict[tuple[str, Kind], Column] = {}

    def _column(self, name: str) -> tuple[Column, Notation]:
        if name not in self._judged:
            raw = self._fetch(self.names.index(name))
            self._judged[name] = raw, judge(raw)
        return self._judged[name]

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

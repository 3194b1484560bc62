"""What all sources share: finding columns by name, and making selections."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol
from unicodedata import normalize

from qkanc.base.errors import InputError, Place, suggest
from qkanc.data.cells import Notation, convert, judge
from qkanc.data.selection import Piece, Resident, Streamed, Wanted
from qkanc.data.table import Column, Kind, Required, Selection, Table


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
    def known_kind(self, name: str) -> Kind | None:
        """What the column of exactly this name holds, or None if its cells are all empty."""

    def kind(self, name: str) -> Kind:
        return self.known_kind(require_column(self, name)) or "number"

    def select(self, kinds: Mapping[str, Kind], required: Required = ()) -> Selection:
        wanted = {name: (require_column(self, name), kind) for name, kind in kinds.items()}
        return self._selection(wanted, frozenset(required))

    def _selection(self, wanted: Wanted, required: Required) -> Selection:
        return (Resident if self.resident else Streamed)(self.pieces(), wanted, required)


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

    def known_kind(self, name: str) -> Kind | None:
        return self._column(name)[1].kind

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

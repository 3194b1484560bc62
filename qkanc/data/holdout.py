"""Splitting a source into the rows that are kept and those that are held out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from hashlib import blake2b
from itertools import accumulate
from typing import Literal
from unicodedata import normalize

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.base.seeds import derive
from qkanc.data.notation import Notation
from qkanc.data.numerals import TRUTH, parse_number
from qkanc.data.options import fold
from qkanc.data.rows import look_up, take
from qkanc.data.selection import Piece, Wanted
from qkanc.data.source import PiecedSource, require_column
from qkanc.data.table import Column, Kind, Source, Table, Text

Pick = Literal["random", "last", "first", "every"]

_BLOCK = 1 << 14
_FINEST = 1_000_000
_EMPTY = np.uint64(0x7FF8 << 48)


def split(
    source: Source,
    holdouts: Sequence[tuple[float, Pick]],
    seed: int,
    *,
    first_row: int = 0,
    columns: Mapping[str, Kind | None] | None = None,
) -> tuple[Source, ...]:
    """Split a source into the rows kept, then the rows of each holdout.

    Each share is of the whole source, and no row is in two holdouts. Of two `last` holdouts, the
    later one gets the later rows. `every` counts rows from `first_row`. `random` hashes the values
    in `columns`, which default to all. Each of those is read as the kind given for it, or as its
    detected kind if that is None.
    """
    if not holdouts:
        return (source,)
    assert isinstance(source, PiecedSource)
    shares = [Fraction(share).limit_denominator(_FINEST) for share, _ in holdouts]
    if min(shares) <= 0 or sum(shares) >= 1:
        raise InputError(
            "each holdout must be above 0, and together they must be below 1",
            Place(source.label),
            "lower the shares, so that rows are left to train on",
        )
    picks = [pick for _, pick in holdouts]
    columns = dict.fromkeys(source.names) if columns is None else columns
    hashed = hashed_columns(source, columns) if "random" in picks else {}
    division = Division(source, Rule(tuple(shares), tuple(picks), hashed, seed, first_row))
    return tuple(SideSource(division, side) for side in range(len(holdouts) + 1))


def hashed_columns(source: Source, columns: Mapping[str, Kind | None]) -> Wanted:
    return {
        fold(name): (require_column(source, name), kind or source.kind(name))
        for name, kind in columns.items()
    }


@dataclass(frozen=True)
class Rule:
    """Sends each row to a side: 0 if it is kept, and n for the nth holdout."""

    shares: tuple[Fraction, ...]
    picks: tuple[Pick, ...]
    hashed: Wanted
    seed: int
    first_row: int

    def _sides_picked(self, pick: Pick) -> list[tuple[int, Fraction]]:
        sides = range(len(self.picks), 0, -1)
        return [(side, self.shares[side - 1]) for side in sides if self.picks[side - 1] == pick]

    def sides(self, values: dict[str, Column], rows: range, total: int) -> np.ndarray:
        """The side of each of these rows, out of `total`, given the columns to hash."""
        sides = np.zeros(len(rows), np.int8)
        left, end = Fraction(1), len(rows)
        for side, share in self._sides_picked("last"):
            left -= share
            start = min(max(total - round((1 - left) * total) - rows.start, 0), end)
            sides[start:end], end = side, start
        begin, taken = 0, Fraction(0)
        for side, share in self._sides_picked("first"):
            left, taken = left - share, taken + share
            stop = min(max(round(taken * total) - rows.start, 0), end)
            sides[begin:stop], begin = side, stop
        if every := self._sides_picked("every"):
            free = np.arange(begin, end)
            ranks = free + (rows.start + self.first_row)
            for side, share in every:
                step, period = (share / left).limit_denominator(_FINEST).as_integer_ratio()
                before, phase = np.divmod(ranks * step, period)
                held = phase + step >= period
                sides[free[held]] = side
                free, ranks, left = free[~held], (ranks - before)[~held], left - share
        if random := self._sides_picked("random"):
            hashes, reach = hash_rows(values, len(rows), self.seed), Fraction(0)
            for side, share in random:
                reach += share / left
                sides += ((hashes < int(reach * 2**64)) & (sides == 0)) * np.int8(side)
        return sides


def _digest(text: str) -> int:
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def _number_bits(numbers: np.ndarray) -> np.ndarray:
    # The last bits are rounded away, since not every parser gets them right.
    bits = (numbers + 0.0).view(np.uint64)
    bits += np.uint64(0x80)
    bits &= ~np.uint64(0xFF)
    bits[np.isnan(numbers)] = _EMPTY
    return bits


def _hashed_form(label: str) -> str | float:
    """A label's normal form for hashing. It must not change: saved models split new rows by it."""
    words = " ".join(normalize("NFKC", label).casefold().split())
    number = TRUTH.get(words, parse_number(words))
    # Long runs of digits are ids, which a float would confuse.
    return (words.rstrip(".") or words) if number is None or not abs(number) < 2**53 else number


def _text_bits(text: Text) -> np.ndarray:
    forms = [_hashed_form(category) for category in text.categories]
    bits = _number_bits(np.array([0.0 if isinstance(form, str) else form for form in forms]))
    words = np.array([_digest(form) if isinstance(form, str) else 0 for form in forms], np.uint64)
    return look_up(text, bits ^ words, int(_EMPTY))


def _mix(bits: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64, in place."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits


def hash_rows(values: dict[str, Column], rows: int, seed: int) -> np.ndarray:
    """Each row's hash: a sum of cell hashes salted by column name, so column order is ignored."""
    hashes = np.zeros(rows, np.uint64)
    for name, column in values.items():
        salt = np.uint64(_digest(f"{derive(seed, 'holdout')} {name}"))
        cells = _text_bits(column) if isinstance(column, Text) else column
        for start in range(0, rows, _BLOCK):
            block = cells[start : start + _BLOCK]
            bits = block if isinstance(column, Text) else _number_bits(block)
            hashes[start : start + _BLOCK] += _mix(bits ^ salt)
    return hashes


class _Sorter:
    """Reads the rows of one piece that go to some sides. Sides of rows in memory are cached."""

    def __init__(self, piece: Piece, rule: Rule, start: int, total: int, resident: bool) -> None:
        self._piece, self._rule, self._start, self._total = piece, rule, start, total
        self.path = piece.path
        self._resident = resident
        self._known: dict[int, np.ndarray] = {}

    def read(self, wanted: Wanted, chosen: tuple[int, ...]) -> Iterator[Table]:
        keys = {column: key for key, column in wanted.items()}
        for name, column in self._rule.hashed.items():
            keys.setdefault(column, "\0" + name)
        start = self._start
        for table in self._piece.read({key: column for column, key in keys.items()} | dict(wanted)):
            sides = self._known.get(start)
            if sides is None or len(sides) != table.rows:
                values = {name: table.columns[keys[at]] for name, at in self._rule.hashed.items()}
                sides = self._rule.sides(values, range(start, start + table.rows), self._total)
                if self._resident:
                    self._known[start] = sides
            start += table.rows
            asked = Table({key: table.columns[key] for key in wanted}, table.rows, table.locate)
            is_chosen = sides == chosen[0] if len(chosen) == 1 else np.isin(sides, chosen)
            yield take(asked, np.flatnonzero(is_chosen))


@dataclass(frozen=True)
class _Share(Piece):
    sorter: _Sorter
    sides: tuple[int, ...]
    path: str = ""

    def read(self, wanted: Wanted) -> Iterator[Table]:
        return self.sorter.read(wanted, self.sides)


@dataclass
class Division:
    source: PiecedSource
    rule: Rule

    @cached_property
    def sorters(self) -> list[_Sorter]:
        pieces = self.source.pieces()
        by_position = set(self.rule.picks) != {"random"}
        counts = (piece.count() if by_position else 0 for piece in pieces)
        *starts, total = accumulate(counts, initial=0)
        for piece in pieces:
            piece.expect_rereading()  # once for each side
        resident = self.source.resident
        return [
            _Sorter(piece, self.rule, start, total, resident)
            for piece, start in zip(pieces, starts, strict=True)
        ]


class SideSource(PiecedSource):
    def __init__(self, division: Division, *sides: int) -> None:
        whole = division.source
        self.label, self.names = whole.label, whole.names
        self.row_labels, self.categorical = whole.row_labels, whole.categorical
        self._division, self._sides = division, sides

    @property
    def resident(self) -> bool:
        return self._division.source.resident

    def notation(self, name: str) -> Notation:
        return self._division.source.notation(name)

    def pieces(self) -> Sequence[Piece]:
        return [_Share(sorter, self._sides, sorter.path) for sorter in self._division.sorters]

"""A stream of bits, in which each field is as wide as its values differ."""

from collections.abc import Iterable, Mapping

import numpy as np

# A field's name and its value.
Field = tuple[str, int]
WORD = 16


class Table:
    """Fields and runs of levels, in the order that they are read.

    A field is stored less its least value, so one that never changes takes no room. `reserved` has
    the widths of fields whose values are not known yet.
    """

    def __init__(self, reserved: Mapping[str, int] | None = None) -> None:
        self._reserved = reserved or {}
        self._entries: list[Field | tuple[np.ndarray, int]] = []
        self._ends: dict[str, tuple[int, int]] = {}

    def add(self, fields: Iterable[Field]) -> None:
        for name, value in fields:
            low, high = self._ends.get(name, (value, value))
            self._ends[name] = min(low, value), max(high, value)
            self._entries.append((name, value))

    def add_levels(self, levels: np.ndarray, width: int) -> None:
        self._entries.append((levels, width))

    def least(self, name: str) -> int:
        return int(self._ends.get(name, (0, 0))[0])

    def most(self, name: str) -> int:
        return int(self._ends.get(name, (0, 0))[1])

    def width(self, name: str) -> int:
        return self._reserved.get(name, (self.most(name) - self.least(name)).bit_length())

    @property
    def byte_count(self) -> int:
        """With a spare word, since the reader always loads two."""
        widths = {name: self.width(name) for name in self._ends}
        bits = sum(widths[e] if isinstance(e, str) else len(e) * n for e, n in self._entries)
        return (-(-bits // WORD) + 1) * WORD // 8

    def words(self) -> np.ndarray:
        """The stream, the least significant bit first."""
        forms = {name: (self.least(name), self.width(name)) for name in self._ends}
        runs = [
            ([number - forms[key][0]], forms[key][1]) if isinstance(key, str) else (key, number)
            for key, number in self._entries
        ]
        values = np.concatenate([own for own, _ in runs]).astype("<u4")
        widths = np.repeat([width for _, width in runs], [len(own) for own, _ in runs])
        digits = np.unpackbits(values[:, None].view(np.uint8), axis=1, bitorder="little")
        packed = np.packbits(digits[np.arange(32) < widths[:, None]], bitorder="little")
        return np.pad(packed, (0, self.byte_count - len(packed))).view("<u2")

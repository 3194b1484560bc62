"""A disk cache of parsed rows, so that text too large for memory is parsed only once."""

import pickle
import shutil
import weakref
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from functools import cached_property, partial
from itertools import islice
from tempfile import TemporaryFile
from threading import Lock
from typing import IO, Any

from qkanc.base.errors import Place
from qkanc.base.files import cache_folder
from qkanc.data.selection import Piece, Wanted
from qkanc.data.table import Table

_SHARE_OF_FREE_SPACE = 0.25


class Spool:
    """An unnamed temporary file of pickles. It is private to this process, and ends with it."""

    def __init__(self, expected_bytes: int) -> None:
        self._expected_bytes, self._lock = expected_bytes, Lock()

    @cached_property
    def _file(self) -> IO[bytes] | None:
        # Use the cache folder, since the folder for temporary files is often in memory.
        with suppress(OSError):
            cache_folder().mkdir(parents=True, exist_ok=True)
            if self._expected_bytes < _SHARE_OF_FREE_SPACE * shutil.disk_usage(cache_folder()).free:
                file = TemporaryFile(dir=cache_folder(), buffering=0)  # noqa: SIM115
                weakref.finalize(self, file.close)
                return file
        return None

    def put(self, value: object) -> int | None:
        """Store a value and return its offset, or None if there is no room."""
        with self._lock, suppress(OSError):
            if file := self._file:
                start, data = file.seek(0, 2), pickle.dumps(value, protocol=5)
                return start if file.write(data) == len(data) else None
        return None

    def get(self, start: int) -> Any:
        assert self._file
        with self._lock:
            self._file.seek(start)
            return pickle.load(self._file)


class Spooled(Piece):
    """A piece that, after `expect_rereading`, caches one full read to serve later ones."""

    def __init__(self, piece: Piece, spool: Spool) -> None:
        self._piece, self._spool, self._is_worthwhile = piece, spool, False
        self.path = piece.path
        self._kept: tuple[Wanted, list[int]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return copy, (self._piece,)  # another process reads the text for itself

    def expect_rereading(self) -> None:
        self._is_worthwhile = True

    def read(self, wanted: Wanted) -> Iterator[Table]:
        if self._kept and set(wanted.values()) <= set(self._kept[0].values()):
            return self._reread(wanted, *self._kept)
        is_first = self._is_worthwhile and not self._kept
        return self._read_and_keep(wanted) if is_first else self._piece.read(wanted)

    def _read_and_keep(self, wanted: Wanted) -> Iterator[Table]:
        starts = []
        for table in self._piece.read(wanted):
            columns = {column: table.columns[key] for key, column in wanted.items()}
            if (
                self._is_worthwhile
                and (start := self._spool.put((table.rows, columns))) is not None
            ):
                starts.append(start)
            else:
                self._is_worthwhile = False
            yield table
        self._kept = (wanted, starts) if self._is_worthwhile else None

    def _reread(self, wanted: Wanted, kept: Wanted, starts: list[int]) -> Iterator[Table]:
        for index, start in enumerate(starts):
            rows, columns = self._spool.get(start)
            asked = {key: columns[column] for key, column in wanted.items()}
            yield Table(asked, rows, partial(self._locate, kept, index))

    def _locate(self, kept: Wanted, batch: int, row: int) -> Place:
        """Find a row's Place by parsing the text again. That is slow, but only errors need it."""
        return next(islice(self._piece.read(kept), batch, None)).locate(row)

"""File locks between processes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from qkanc.base import progress
from qkanc.base.errors import InputError, Place
from qkanc.base.files import PathLike


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Hold an exclusive lock on a file. The system frees the lock if the process dies."""
    from filelock import FileLock, Timeout

    target = Path(os.path.realpath(path))
    if not target.is_file():
        yield  # there is no model here to lose
        return
    marker = target.with_name(f".{target.name[:100]}.lock")

    def confirm(descriptor: int) -> None:
        """Raise Timeout if the lock file was deleted: a lock on it would exclude nobody."""
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), marker.stat()):
                return
        raise Timeout(str(marker))

    lock = FileLock(marker, on_acquired=confirm)
    try:
        with suppress(Timeout):
            lock.acquire(timeout=0)
        while not lock.is_locked:
            with suppress(Timeout), progress.task(f"Waiting for another update of {target.name}"):
                lock.acquire()
    except OSError as error:
        message, hint = f"cannot lock this file: {error.strerror}", "write to another folder"
        raise InputError(message, Place(os.fspath(path)), hint) from error
    try:
        yield
    finally:
        with suppress(OSError):  # Windows cannot delete an open file; `filelock` does so later
            marker.unlink()
        lock.release()

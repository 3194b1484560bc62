"""The entry point of `data`: opens anything that holds a table as a Source."""

import os
from typing import Any

from qkanc.base.errors import InputError, Place
from qkanc.data.frames import open_frame
from qkanc.data.options import ReadOptions
from qkanc.data.source import PiecedSource
from qkanc.data.table import Source


def open_source(data: Any, *, label: str | None = None, **options: Any) -> Source:
    """Open a path, a glob, a folder of Parquet files, a list of paths, a frame, or arrays.

    The options are those of `ReadOptions`. A Source is returned as it is.
    """
    if isinstance(data, PiecedSource):
        return data
    how = ReadOptions(**options)
    if how.skip < 0:
        raise InputError(f"`skip` is {how.skip}", Place(label or "the table"), "give 0 or more")
    paths = data if isinstance(data, list | tuple) and data else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        from qkanc.data.files import open_files

        return open_files([os.fspath(path) for path in paths], label, how)
    return open_frame(data, label or "the table", how)

"""The one way in: anything that holds a table becomes a Source."""

import os
from collections.abc import Sequence
from typing import Any

from qkanc.base.errors import InputError, Place
from qkanc.data.frames import open_frame
from qkanc.data.source import PiecedSource
from qkanc.data.table import Source


def open_source(
    data: Any,
    *,
    label: str | None = None,
    columns: Sequence[str] | None = None,
    skip: int = 0,
    expected: Sequence[str] | None = None,
) -> Source:
    """Open a path, a glob, a folder of Parquet files, a list of paths, a frame, or arrays.

    `columns` names the columns, in place of a header if there is one. `skip` passes over the
    first lines of each text file, or the first rows of a table in memory. `expected` is the
    names that a model knows, which help to find a header. A Source is returned as it is.
    """
    if isinstance(data, PiecedSource):
        return data
    if skip < 0:
        raise InputError(f"`skip` is {skip}", Place(label or "the table"), "give 0 or more")
    columns = None if columns is None else tuple(map(str, columns))
    expected = () if expected is None else tuple(expected)
    paths = data if isinstance(data, list | tuple) and data else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        from qkanc.data.files import open_files

        return open_files([os.fspath(path) for path in paths], label, columns, skip, expected)
    return open_frame(data, label or "the table", columns, skip)

"""Finds the files that a path, a folder or a glob names."""

import glob
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from urllib.parse import unquote

from qkanc.base.errors import InputError, Place, suggest

_PARQUET = (".parquet", ".parq", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# Table formats whose log says which Parquet files are current, keyed by the log's path.
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_OTHER_FORMATS = {
    "a Numbers file": (".numbers",),
    "an archive": (".zip", ".tar", ".7z", ".bz2", ".xz", ".zst"),
    "JSON": (".json", ".jsonl", ".ndjson"),
    "a model": (".qkan", ".qkm"),
}


@dataclass(frozen=True)
class File:
    """A file that exists. `partition` holds the columns that folders such as year=2024 give it."""

    path: str
    label: str
    size: int
    is_parquet: bool
    partition: tuple[tuple[str, str], ...] = ()


def unreadable(label: str, error: Exception) -> InputError:
    """The error for a file that could not be opened or read to its end."""
    cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
    hint = "check that it is whole and readable"
    if isinstance(error, NotImplementedError):  # as Arrow says of a type that it lacks
        hint = "read it into a frame with the library that wrote it, and give that"
    return InputError(f"cannot read this file: {cause}", Place(label), hint)


def find_files(pattern: str) -> list[File]:
    """The file of this name, the Parquet files in this folder, or the matches of this glob."""
    path = pattern if os.path.exists(pattern) else os.path.expanduser(pattern)
    if os.path.exists(path):
        return _unlogged(_in_folder(path, path)) if os.path.isdir(path) else [_file(path)]
    # A folder that exists is meant as it is written, even if it has brackets in its name.
    folder = os.path.dirname(path)
    while folder and not os.path.isdir(folder) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    matches = glob.glob(glob.escape(folder) + path[len(folder) :], recursive=True) if path else []
    matches.sort(key=_in_order)
    files = [_file(match, folder) for match in matches if not os.path.isdir(match)]
    if matches:
        return _unlogged(files or [file for match in matches for file in _in_folder(match, folder)])
    if "://" in pattern:
        raise InputError("tables are read from local files", Place(pattern), "download it first")
    if re.search(r"[*?[]", path[len(folder) :]):
        raise InputError(
            "no file matches this pattern", Place(pattern), "check the folder and name"
        )
    nearby = os.listdir(folder or ".") if os.access(folder or ".", os.R_OK) else []
    hint = suggest(os.path.basename(path), nearby)
    raise InputError(
        "there is no such file",
        Place(pattern),
        hint if hint.startswith("did you mean") else "check the folder and name",
    )


def _in_order(path: str) -> tuple[list[str], str]:
    """A sort key that puts part-2 before part-10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), path).split(os.sep), path


def _unlogged(files: list[File]) -> list[File]:
    """Return the files, or raise if they belong to a Delta Lake, Hudi or Iceberg table."""
    first = next((Path(file.path) for file in files if file.is_parquet), Path())
    for folder, (log, kind) in product(first.parents, _LOGS.items()):
        if glob.glob(log, root_dir=folder):
            message = f"this is a {kind} table, whose files may hold rows that have been deleted"
            raise InputError(message, Place(str(folder)), "read it into a frame, and give that")
    return files


def _in_folder(folder: str, root: str) -> list[File]:
    paths = [
        os.path.join(folder, name)
        for name in sorted(
            glob.glob(os.path.join("**", "*"), root_dir=folder, recursive=True), key=_in_order
        )
        if not any(part.startswith("_") and "=" not in part for part in name.split(os.sep))
    ]  # names such as _SUCCESS are markers, not data
    found = [_file(path, root) for path in paths if os.path.isfile(path) and _is_parquet(path)]
    if not found:
        raise InputError(
            "this is a folder, and it holds no Parquet files",
            Place(folder),
            f"name a file, or several with a pattern such as {os.path.join(folder, '*.csv')}",
        )
    return found


def _is_parquet(path: str) -> bool:
    if path.lower().endswith(_PARQUET):
        return True
    with suppress(OSError):  # the error is reported when the file is read
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(4) == b"PAR1" and file.seek(-4, 2) > 4 and file.read() == b"PAR1"
    return False


def _file(path: str, root: str | None = None) -> File:
    """The File at `path`. Folders below `root` such as year=2024 give its partition."""
    for what, extensions in _OTHER_FORMATS.items():
        if path.lower().endswith(extensions):
            raise InputError(
                f"this is {what}, not delimited text, Parquet or a workbook",
                Place(path),
                "give the table as CSV in UTF-8, or as Parquet",
            )
    try:
        size = os.path.getsize(path)
    except OSError as error:
        raise unreadable(path, error) from error
    partition = () if root is None else _partition(os.path.relpath(path, root or "."))
    return File(os.path.abspath(path), path, size, _is_parquet(path), partition)


def _partition(path: str) -> tuple[tuple[str, str], ...]:
    folders = [part.partition("=") for part in path.split(os.sep)[:-1]]
    return tuple(
        (unquote(name), "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value))
        for name, equals, value in folders
        if equals
    )


def find_all(patterns: Sequence[str], expected: Collection[str]) -> list[File]:
    """The files of several patterns, as one table.

    A folder such as year=2024 that a pattern spells out gives a column too, if that column is
    `expected`, or if its value differs between the files.
    """
    files = [file for pattern in patterns for file in find_files(pattern)]
    spelt = [dict(_partition(os.path.normpath(file.label))) for file in files]
    wanted = {
        name for name in spelt[0] if name in expected or len({own.get(name) for own in spelt}) > 1
    }
    for at, (file, own) in enumerate(zip(files, spelt, strict=True)):
        more = {name: value for name, value in own.items() if name in wanted}
        files[at] = replace(file, partition=tuple((more | dict(file.partition)).items()))
    return _unlogged(files) if len(patterns) > 1 else files

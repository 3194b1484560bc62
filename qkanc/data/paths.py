"""From what the user typed to the files that are meant."""

import glob
import os
import re
from dataclasses import dataclass
from urllib.parse import unquote

from qkanc.base.errors import InputError, Place, suggest

_PARQUET = (".parquet", ".parq", ".pq")
_OTHER_FORMATS = {
    "a spreadsheet": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"),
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
    return InputError(
        f"cannot read this file: {cause}", Place(label), "check that it is whole and readable"
    )


def find_files(pattern: str) -> list[File]:
    """The file of this name, the Parquet files in this folder, or the matches of this glob."""
    path = pattern if os.path.exists(pattern) else os.path.expanduser(pattern)
    if os.path.exists(path):
        return _in_folder(path) if os.path.isdir(path) else [_file(path)]
    # A folder that exists is meant as it is written, even if it has brackets in its name.
    folder = os.path.dirname(path)
    while folder and not os.path.isdir(folder) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    matches = glob.glob(glob.escape(folder) + path[len(folder) :], recursive=True) if path else []
    files = [_file(match) for match in sorted(matches, key=_in_order) if not os.path.isdir(match)]
    if matches:
        return files or [
            file for match in sorted(matches, key=_in_order) for file in _in_folder(match)
        ]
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
    """Puts part-2 before part-10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), path).split(os.sep), path


def _in_folder(folder: str) -> list[File]:
    found = [
        name
        for name in glob.glob(os.path.join("**", "*"), root_dir=folder, recursive=True)
        if name.lower().endswith(_PARQUET)
        and not any(part.startswith("_") for part in name.split(os.sep))  # a writer's own files
        and os.path.isfile(os.path.join(folder, name))
    ]
    if not found:
        raise InputError(
            "this is a folder, and it holds no Parquet files",
            Place(folder),
            f"name a file, or several with a pattern such as {os.path.join(folder, '*.csv')}",
        )
    return [_file(os.path.join(folder, name), name) for name in sorted(found, key=_in_order)]


def _file(path: str, within_folder: str = "") -> File:
    for what, extensions in _OTHER_FORMATS.items():
        if path.lower().endswith(extensions):
            raise InputError(
                f"this is {what}, not delimited text or Parquet",
                Place(path),
                "give the table as CSV in UTF-8, or as Parquet",
            )
    is_parquet = path.lower().endswith(_PARQUET)
    try:
        size = os.path.getsize(path)
        if not is_parquet and os.path.isfile(path) and size >= 12:
            with open(path, "rb") as file:
                file.seek(-4, os.SEEK_END)
                is_parquet = file.read() == b"PAR1" and not file.seek(0) and file.read(4) == b"PAR1"
    except OSError as error:
        raise unreadable(path, error) from error
    folders = [part.partition("=") for part in within_folder.split(os.sep)[:-1]]
    partition = tuple(
        (unquote(name), "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value))
        for name, equals, value in folders
        if equals
    )
    return File(os.path.abspath(path), path, size, is_parquet, partition)

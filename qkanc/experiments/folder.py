"""The folder in which an experiment leaves its results."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.base.extras import MissingExtraError
from qkanc.base.files import json_text, replacing, write_text
from qkanc.data import write_csv
from qkanc.report.text import tell

_RESULTS = "results.json"


def claim(folder: Path, command: str) -> None:
    """Create the results folder before any work, and refuse one that holds other files."""
    hint = "name a new or empty folder with `-o`"
    try:
        folder.mkdir(exist_ok=True)
        is_empty = not any(not each.name.startswith(".") for each in folder.iterdir())
    except OSError as error:
        message = f"cannot make this folder: {error.strerror}"
        raise InputError(message, Place(str(folder)), hint) from error
    if is_empty:
        write_text(folder / _RESULTS, json_text({"command": command}))
    elif _command_of(folder) != command:
        message = f"this folder holds files that `qkanc {command}` did not write"
        raise InputError(message, Place(str(folder)), hint)


def _command_of(folder: Path) -> object:
    try:
        return json.loads((folder / _RESULTS).read_bytes())["command"]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def save(
    folder: Path,
    command: str,
    result: Mapping[str, Any],
    columns: Mapping[str, Sequence[Any]] | None,
    draw: Callable[[], list[str]],
) -> list[str]:
    """Write the results as JSON, CSV and pictures, and return the files' names."""
    write_text(folder / _RESULTS, json_text({"command": command, **result}))
    names = [_RESULTS]
    if columns:
        with replacing(folder / "table.csv") as file:
            write_csv(file, [{name: _array(cells) for name, cells in columns.items()}])
        names.append("table.csv")
    try:
        return names + draw()
    except MissingExtraError as error:
        tell("note", f"no pictures were drawn: {error}")
        return names


def _array(cells: Sequence[Any]) -> np.ndarray:
    return np.array(cells, object if any(isinstance(cell, str) for cell in cells) else float)

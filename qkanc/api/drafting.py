"""A first model file for a table."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qkanc.base.errors import InputError, Place
from qkanc.base.files import write_text
from qkanc.drafting.draft import Draft, TargetKind, draft


def write_draft(
    data: str,
    target: str,
    output: Path,
    kind: TargetKind | None = None,
    options: Mapping[str, Any] = {},
    force: bool = False,
) -> Draft:
    """Write a model file that predicts `target`. `options` are those of its `table(...)`."""
    _refuse_to_replace(output, force)
    path = os.path.expanduser(data)
    if not os.path.isabs(path) and output.parent.resolve() != Path.cwd():
        path = os.path.relpath(os.path.realpath(path), output.parent.resolve())
    made = draft(data, target, path, kind, options)
    _refuse_to_replace(output, force)  # reading the table may have taken long
    write_text(output, made.text)
    return made


def _refuse_to_replace(output: Path, force: bool) -> None:
    if output.is_file() and not force:
        hint = "name another with `-o`, or replace it with `--force`"
        raise InputError("this file exists already", Place(str(output)), hint)

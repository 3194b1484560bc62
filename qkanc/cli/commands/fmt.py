"""Lay out model files in the one standard way, keeping their comments."""

import argparse
import json
import sys
from pathlib import Path

from qkanc.base.errors import Diagnostic, InputError, raise_all
from qkanc.base.files import write_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        default=[Path()],
        metavar="FILE",
        help="files, or folders of .qkan files (default: this folder)",
    )
    parser.add_argument(
        "--check", action="store_true", help="change nothing; exit with 1 if a file would change"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    from qkanc.language.formatter import format_text
    from qkanc.language.modules import read_source

    files = [
        file
        for path in arguments.paths
        for file in (sorted(path.glob("*.qkan")) if path.is_dir() else [path])
    ]
    if not files:
        raise InputError("there is no .qkan file here", hint="name one: qkanc fmt model.qkan")
    changes: dict[Path, str] = {}
    errors: list[Diagnostic] = []
    for file in files:
        try:
            text = read_source(file)
            if (formatted := format_text(text, str(file))) != text:
                changes[file] = formatted
        except InputError as error:
            errors += error.diagnostics
    raise_all(errors)  # before any file is changed
    for file, formatted in changes.items():
        if not arguments.check:
            write_text(file, formatted)
        print("would format" if arguments.check else "formatted", file, file=sys.stderr)
    if arguments.json:
        print(json.dumps({"files": len(files), "changed": list(map(str, changes))}))
    return int(arguments.check and bool(changes))

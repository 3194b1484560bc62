"""Write a saved model as C, PyTorch, plain Python or LaTeX."""

import argparse
import sys
from pathlib import Path
from typing import Any

from qkanc.base.errors import InputError
from qkanc.base.files import write_text
from qkanc.cli import options
from qkanc.report.text import plain

_BY_ENDING = {".c": "c", ".h": "c", ".tex": "latex"}
_OWN_OPTIONS = {"name": "c", "precision": "c", "digits": "latex"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .qkm file")
    parser.add_argument(
        "--to",
        choices=("c", "torch", "python", "latex"),
        help="may be left out if OUT ends in .c or .tex",
    )
    parser.add_argument("-o", "--output", metavar="OUT", help="default: standard output")
    parser.add_argument("--name", help="for C, the NAME in NAME_predict (default: OUT's own)")
    parser.add_argument("--precision", choices=("double", "float"), help="for C (default: double)")
    parser.add_argument(
        "--digits", type=options.positive, metavar="N", help="for LaTeX (default: 5)"
    )
    options.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    from qkanc.api.models import load
    from qkanc.export.c_names import c_name

    kind: Any = arguments.to or _BY_ENDING.get(Path(arguments.output or "").suffix)
    if kind is None:
        raise InputError("nothing says what to write", hint="add --to c, torch, python or latex")
    for option, owner in _OWN_OPTIONS.items():
        if getattr(arguments, option) is not None and kind != owner:
            raise InputError(f"--{option} is for `--to {owner}`", hint="leave it out")
    if arguments.output:
        options.check_derived_output(arguments.output, [arguments.model])
    elif arguments.json:
        raise InputError("the JSON and the code cannot share standard output", hint="add -o OUT")
    name = arguments.name or c_name(Path(arguments.output or arguments.model).stem)
    text = load(arguments.model).export(
        kind, name=name, precision=arguments.precision or "double", digits=arguments.digits or 5
    )
    if not arguments.output:
        sys.stdout.buffer.write(text.encode())
        return 0
    write_text(arguments.output, text)
    if arguments.json:
        options.print_json({"to": kind, "output": arguments.output})
    else:
        print(plain(f"Wrote {arguments.output}."))
    return 0

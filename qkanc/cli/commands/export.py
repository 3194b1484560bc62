"""Write a saved model as C, PyTorch, plain Python or LaTeX, or as one that only predicts."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from qkanc.api.guards import check_generated_output, check_model_output
from qkanc.base.errors import InputError
from qkanc.base.files import write_text
from qkanc.cli import options
from qkanc.report.text import plain

_BY_ENDING = {".c": "c", ".h": "c", ".tex": "latex", ".qkm": "qkm"}
_ENDINGS = {"c": (".c", ".h", ".inc"), "torch": (".py",), "python": (".py",), "latex": (".tex",)}
_OWN_OPTIONS = {"name": "c", "precision": "c", "scale": "c", "digits": "latex"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .qkm file")
    parser.add_argument(
        "--to",
        choices=("c", "torch", "python", "latex", "qkm"),
        help="may be left out if OUT ends in .c, .tex or .qkm",
    )
    parser.add_argument("-o", "--output", metavar="OUT", help="default: standard output")
    parser.add_argument("--name", help="for C, the NAME in NAME_predict (default: OUT's own)")
    parser.add_argument(
        "--precision", choices=("double", "float", "int"), help="for C (default: double)"
    )
    parser.add_argument(
        "--scale",
        type=_scale,
        action="append",
        metavar="COLUMN=N",
        help="for the integer C: the column is given or returned times N",
    )
    parser.add_argument(
        "--digits", type=options.positive, metavar="N", help="for LaTeX (default: 5)"
    )
    options.add_force(parser, "a file that qkanc did not write, or a model that holds updates")
    options.add_common(parser)


def _scale(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    with suppress(ValueError):
        if name:
            return name, float(number)
    raise argparse.ArgumentTypeError(f"`{text}` is not COLUMN=N")


def run(arguments: argparse.Namespace) -> int:
    from qkanc.api.models import load
    from qkanc.export.c_names import c_name

    kind: Any = arguments.to or _BY_ENDING.get(Path(arguments.output or "").suffix)
    if kind is None:
        raise InputError(
            "nothing says what to write", hint="add --to c, torch, python, latex or qkm"
        )
    for option, owner in _OWN_OPTIONS.items():
        if getattr(arguments, option) is not None and kind != owner:
            raise InputError(f"--{option} is for `--to {owner}`", hint="leave it out")
    if arguments.scale and arguments.precision != "int":
        raise InputError("--scale is for `--precision int`", hint="add that, or leave it out")
    if kind == "qkm" and not arguments.output:
        raise InputError("a model cannot go to standard output", hint="add -o OUT.qkm")
    if kind == "qkm":
        check_model_output(arguments.output, [arguments.model], arguments.force)
        load(arguments.model).for_prediction().save(arguments.output)
        return _done(kind, arguments, {}, [])
    if arguments.output:
        check_generated_output(arguments.output, [arguments.model], _ENDINGS[kind], arguments.force)
    elif arguments.json:
        raise InputError("the JSON and the code cannot share standard output", hint="add -o OUT")
    name = arguments.name or c_name(Path(arguments.output or arguments.model).stem)
    model = load(arguments.model)
    precision: Any = arguments.precision or "double"
    if precision == "int":
        integers = model.to_integer_c(name, dict(arguments.scale or ()))
        text, facts, lines = integers.source, integers.as_json(), integers.lines
    else:
        text = model.export(kind, name=name, precision=precision, digits=arguments.digits or 5)
        facts, lines = {}, []
    if not arguments.output:
        sys.stdout.buffer.write(text.encode())
        return 0
    write_text(arguments.output, text)
    return _done(kind, arguments, facts, lines)


def _done(kind: str, arguments: argparse.Namespace, facts: dict[str, Any], lines: list[str]) -> int:
    if arguments.json:
        options.print_json({"to": kind, "output": arguments.output} | facts)
    else:
        print(*map(plain, [f"Wrote {arguments.output}.", *lines]), sep="\n")
    return 0

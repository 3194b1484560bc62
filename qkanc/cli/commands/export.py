"""Write a saved model as C, ONNX, PyTorch, Python, LaTeX or a scorecard, or only to predict."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qkanc.api.guards import check_generated_output, check_model_output
from qkanc.base.errors import InputError
from qkanc.base.files import replacing
from qkanc.cli import options
from qkanc.report.text import plain

if TYPE_CHECKING:
    from qkanc.api.models import Model

_BY_ENDING = {".c": "c", ".h": "c", ".tex": "latex", ".qkm": "qkm", ".onnx": "onnx"}
_BY_ENDING |= {".md": "scorecard", ".csv": "scorecard"}
_ENDINGS = {
    "c": (".c", ".h", ".inc"),
    "onnx": (".onnx",),
    "torch": (".py",),
    "python": (".py",),
    "latex": (".tex",),
    "scorecard": (".md", ".txt", ".csv"),
}
_OWN_OPTIONS = {
    "name": ["c"],
    "precision": ["c", "onnx"],
    "scale": ["c"],
    "digits": ["latex"],
    **{option: ["scorecard"] for option in ("bands", "error", "pdo", "base")},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .qkm file")
    parser.add_argument(
        "--to",
        choices=(*_ENDINGS, "qkm"),
        help="may be left out if OUT ends in .c, .onnx, .tex, .md, .csv or .qkm",
    )
    parser.add_argument("-o", "--output", metavar="OUT", help="default: standard output")
    parser.add_argument("--name", help="for C, the NAME in NAME_predict (default: OUT's own)")
    parser.add_argument(
        "--precision",
        choices=("double", "float", "int"),
        help="for C and ONNX; `int` is for C alone (default: double)",
    )
    words = "for the integer C, a column that is given or returned times N"
    parser.add_argument("--scale", type=_scale, action="append", metavar="COLUMN=N", help=words)
    parser.add_argument(
        "--digits", type=options.positive, metavar="N", help="for LaTeX (default: 5)"
    )
    words = "for a scorecard, the most bands for an input (default: 12)"
    parser.add_argument("--bands", type=options.positive, metavar="N", help=words)
    words = "for a scorecard, as many bands as this worst error needs"
    parser.add_argument("--error", type=float, metavar="E", help=words)
    words = "for a scorecard of log odds, the points that double the odds (default: 20)"
    parser.add_argument("--pdo", type=float, metavar="N", help=words)
    words = "for a scorecard of log odds, a total and the odds at it (default: 600:50)"
    parser.add_argument("--base", type=_base, metavar="TOTAL:ODDS", help=words)
    options.add_threshold(parser)
    options.add_force(parser, "a file that qkanc did not write, or a model that holds updates")
    options.add_common(parser)


def _base(text: str) -> tuple[float, float]:
    try:
        total, odds = map(float, text.split(":"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"`{text}` is not TOTAL:ODDS, such as 600:50") from None
    return total, odds


def _scale(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    with suppress(ValueError):
        if name:
            return name, float(number)
    raise argparse.ArgumentTypeError(f"`{text}` is not COLUMN=N")


def run(arguments: argparse.Namespace) -> int:
    from qkanc.api.models import load

    ending = Path(arguments.output or "").suffix.lower()
    kind: Any = arguments.to or _BY_ENDING.get(ending)
    if kind is None:
        hint = f"add --to {', '.join(_ENDINGS)} or qkm"
        raise InputError("nothing says what to write", hint=hint)
    for option, owners in _OWN_OPTIONS.items():
        if getattr(arguments, option) is not None and kind not in owners:
            owner = " or ".join(f"`--to {each}`" for each in owners)
            raise InputError(f"--{option} is for {owner}", hint="leave it out")
    if arguments.scale and arguments.precision != "int":
        raise InputError("--scale is for `--precision int`", hint="add that, or leave it out")
    if kind == "scorecard" and ending not in ("", *_ENDINGS[kind]):
        raise InputError(f"a scorecard is no {ending} file", hint="end OUT in .md, .txt or .csv")
    if kind in ("qkm", "onnx") and not arguments.output:
        raise InputError("a model cannot go to standard output", hint=f"add -o OUT.{kind}")
    if kind == "qkm":
        check_model_output(arguments.output, [arguments.model], arguments.force)
    elif arguments.output:
        check_generated_output(arguments.output, [arguments.model], _ENDINGS[kind], arguments.force)
    elif arguments.json:
        raise InputError("the JSON and the code cannot share standard output", hint="add -o OUT")
    if ending in (".onnx", ".qkm") and kind != ending[1:]:
        hint = f"name another file, or write `--to {ending[1:]}`"
        raise InputError(f"`--to {kind}` writes no {ending} file", hint=hint)
    model = load(arguments.model).with_threshold(arguments.threshold, arguments.positive)
    if kind == "qkm":
        model.for_prediction().save(arguments.output, force=arguments.force)
        return _done(kind, arguments, {}, [])
    content, facts, lines = _exported(model, kind, arguments)
    data = content.encode() if isinstance(content, str) else content
    if not arguments.output:
        sys.stdout.buffer.write(data)
        return 0
    with replacing(arguments.output) as file:
        file.write(data)
    return _done(kind, arguments, facts, lines)


def _exported(
    model: "Model", kind: Any, arguments: argparse.Namespace
) -> tuple[str | bytes, dict[str, Any], list[str]]:
    """The file, and what there is to say of it: as JSON, and as lines."""
    from qkanc.export.c_names import c_name

    path = Path(arguments.output or arguments.model)
    if kind == "scorecard":
        scale = {"pdo": arguments.pdo, "base": arguments.base}
        card = model.to_scorecard(arguments.bands, arguments.error, **scale)
        is_csv = path.suffix.lower() == ".csv"
        return card.csv() if is_csv else card.markdown(), card.as_json(), card.summary
    name = arguments.name or c_name(path.stem)
    precision: Any = arguments.precision or "double"
    if (kind, precision) == ("c", "int"):
        integers = model.to_integer_c(name, dict(arguments.scale or ()))
        return integers.source, integers.as_json(), integers.lines
    return model.export(kind, name=name, precision=precision, digits=arguments.digits or 5), {}, []


def _done(kind: str, arguments: argparse.Namespace, facts: dict[str, Any], lines: list[str]) -> int:
    if arguments.json:
        options.print_json({"to": kind, "output": arguments.output} | facts)
    else:
        print(*map(plain, [f"Wrote {arguments.output}.", *lines]), sep="\n")
    return 0

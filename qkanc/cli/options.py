"""The options that commands share."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qkanc.base.errors import Diagnostic, InputError, Place
from qkanc.base.files import json_text
from qkanc.language import Expression
from qkanc.language.spec import Spec
from qkanc.language.syntax import SET_NAMES
from qkanc.report.text import tell

if TYPE_CHECKING:
    from qkanc.api.models import Problem
    from qkanc.training.task import Task

_TABLE = "a table", "write a model for it with `qkanc init DATA --target COLUMN`, or use `--train`"
_NOT_MODEL_FILES = dict.fromkeys((".csv", ".tsv", ".parquet"), _TABLE) | {
    ".qkm": ("a trained model", "use it with `qkanc predict`, `score`, `explain` or `update`")
}


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"`{text}` is not a whole number above 0")
    return int(text)


def _assignment(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"`{text}` is not NAME=VALUE")
    return name.strip(), value.strip()


def add_common(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=positive, metavar="N", help="default: one for each core")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_params(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        type=_assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="override a `param`",
    )


def add_force(parser: argparse.ArgumentParser, what: str = "a model that holds updates") -> None:
    parser.add_argument("--force", action="store_true", help=f"let OUT replace {what}")


def add_threshold(parser: argparse.ArgumentParser) -> None:
    words = "of two classes, the one that P is about (default: the model's)"
    parser.add_argument("--positive", metavar="CLASS", help=words)
    words = "predict the positive class above this probability (default: the model's)"
    parser.add_argument("--threshold", type=float, metavar="P", help=words)


def add_interval(parser: argparse.ArgumentParser, words: str) -> None:
    parser.add_argument("--interval", type=float, metavar="LEVEL", help=f"{words}, such as 0.9")


def add_cluster(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cluster", metavar="ADDRESS", help="work on this Dask scheduler")


def add_model_file(parser: argparse.ArgumentParser) -> None:
    """Add the FILE argument, and the options for its sets, params and seed."""
    parser.add_argument(
        "file", nargs="?", metavar="FILE", help="default: model.qkan, or the only .qkan file here"
    )
    for name in SET_NAMES:
        words = f"the {name} rows: a file, a glob, or language text"
        parser.add_argument(f"--{name}", metavar="DATA", help=words)
    add_params(parser)
    parser.add_argument("--seed", type=int, metavar="N", help="default: the file's, or 0")
    add_common(parser)


def add_solver(parser: argparse.ArgumentParser) -> None:
    from qkanc.solvers.catalogue import SOLVERS
    from qkanc.strategies.catalogue import STRATEGIES

    for family, kinds in (("solver", SOLVERS), ("strategy", STRATEGIES)):
        summaries = (f"{kind.name}: {str(kind.__doc__).splitlines()[0]}" for kind in kinds)
        words = "a name, or a call with options. " + " ".join(summaries)
        parser.add_argument(f"--{family}", help=words.replace("%", "%%"))


def model_file(arguments: argparse.Namespace) -> Path:
    if arguments.file:
        return Path(arguments.file)
    found = sorted(Path().glob("*.qkan"))
    if Path("model.qkan") in found or len(found) == 1:
        return found[0] if len(found) == 1 else Path("model.qkan")
    if found:
        hint = f"name one: qkanc {arguments.command} {found[0]}"
        raise InputError(f"there are {len(found)} .qkan files here, and no model.qkan", hint=hint)
    hint = "name one, or write one with `qkanc init DATA --target COLUMN`"
    raise InputError("there is no .qkan file here", hint=hint)


def params_of(arguments: argparse.Namespace) -> dict[str, Expression]:
    return {name: Expression(text) for name, text in arguments.set}


def spec_of(arguments: argparse.Namespace) -> Spec:
    from qkanc.api.checking import read_spec, with_solve

    file = model_file(arguments)
    if mistaken := _NOT_MODEL_FILES.get(file.suffix.lower()):
        raise InputError(f"this is {mistaken[0]}, not a .qkan file", Place(str(file)), mistaken[1])
    spec = read_spec(file, None, params_of(arguments), arguments.command == "check")
    texts = {family: getattr(arguments, family, None) for family in ("solver", "strategy")}
    return with_solve(spec, **texts)


def sets_of(arguments: argparse.Namespace) -> dict[str, str | None]:
    return {name: getattr(arguments, name) for name in SET_NAMES}


def task_of(spec: Spec, arguments: argparse.Namespace) -> "Task":
    """Prepare the file's task from a survey of its rows, and print the warnings."""
    from qkanc.api import checking

    task = checking.task_of(spec, sets_of(arguments), arguments.seed)
    tell_all(task.warnings)
    return task


def problem_of(spec: Spec, arguments: argparse.Namespace) -> "Problem":
    """Compile the file, with the sets and the seed of the command line."""
    from qkanc.api.compiling import compile_spec

    return compile_spec(spec, sets_of(arguments), arguments.seed, cluster=arguments.cluster)


def tell_all(warnings: Iterable[Diagnostic]) -> None:
    for warning in warnings:
        tell("warning", warning)


def input_files(spec: Spec, arguments: argparse.Namespace) -> list[str | Path | None]:
    declared = (getattr(each, "path", None) for each in spec.data.sets.values())
    return [spec.file, *declared, *(getattr(arguments, name) for name in SET_NAMES)]


def print_json(value: Any) -> None:
    print(json_text(value), end="")

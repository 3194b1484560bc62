"""The options that commands share."""

import argparse
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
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


def add_cluster(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cluster", metavar="ADDRESS", help="work on this Dask scheduler")


def add_model_file(parser: argparse.ArgumentParser) -> None:
    """FILE, its sets, its params and its seed."""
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
    """Meet the file with a survey of its rows, and tell the warnings."""
    from qkanc.api import checking

    task = checking.task_of(spec, sets_of(arguments), arguments.seed)
    tell_all(task.warnings)
    return task


def problem_of(spec: Spec, arguments: argparse.Namespace) -> "Problem":
    """Compile the file, and tell the warnings."""
    from qkanc.api.compiling import compile_spec

    problem = compile_spec(spec, sets_of(arguments), arguments.seed, cluster=arguments.cluster)
    tell_all(problem.warnings)
    return problem


def tell_all(warnings: Iterable[Diagnostic]) -> None:
    for warning in warnings:
        tell("warning", warning)


def check_output(path: str | Path, inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work, an output that cannot be written or would destroy an input."""
    place, target = Place(str(path)), Path(path)
    if target.is_dir():
        raise InputError("this is a folder", place, "name a file to write")
    if not target.parent.is_dir():
        raise InputError(f"there is no folder `{target.parent}`", place, "create it first")
    if target.is_file() and any(map(target.samefile, _files_meant(inputs))):
        raise InputError("this file is also an input", place, "name another file to write")


def check_model_output(path: str, inputs: Iterable[str | Path | None]) -> None:
    """A model replaces only a model: not every table or source is among the inputs."""
    from zipfile import is_zipfile

    check_output(path, inputs)
    if (
        os.path.isfile(path)
        and os.path.getsize(path)
        and not is_zipfile(path)
        and not path.endswith(".qkm")
    ):
        raise InputError("this file is not a model", Place(path), "name a .qkm file")


def check_derived_output(path: str, inputs: Iterable[str | None]) -> None:
    """What is made from a saved model never takes the place of a model, or of its source."""
    check_output(path, inputs)
    if Path(path).suffix in (".qkan", ".qkm") and os.path.isfile(path):
        raise InputError("this file is a model", Place(path), "name another file to write")


def _files_meant(inputs: Iterable[str | Path | None]) -> Iterator[str | Path]:
    for each in filter(None, inputs):
        if os.path.isfile(each):
            yield each
            continue
        from qkanc.data.paths import find_files

        with suppress(InputError):  # language text, or a mistake that is told when it is read
            yield from (file.path for file in find_files(os.fspath(each)))


def input_files(spec: Spec, arguments: argparse.Namespace) -> list[str | Path | None]:
    declared = (getattr(each, "path", None) for each in spec.data.sets.values())
    return [spec.file, *declared, *(getattr(arguments, name) for name in SET_NAMES)]


def print_json(value: Any) -> None:
    print(json_text(value), end="")

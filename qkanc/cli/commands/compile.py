"""Write a model's BQM, its variable map and its size, and any stage on the way."""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qkanc.base.errors import InputError, Place
from qkanc.base.files import replacing, write_text
from qkanc.cli import options

if TYPE_CHECKING:
    import dimod

    from qkanc.training.task import Task

# For each --emit, the end of its file's name.
ENDINGS = {"ir": "ir", "hubo": "hubo", "llvm": "ll", "bqm": "bqm", "qubo": "qubo"}
_WINDOW_POINTS = 64


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_file(parser)
    options.add_solver(parser)
    parser.add_argument("-o", "--output", metavar="DIR", default="build", help="default: build")
    parser.add_argument(
        "--emit",
        choices=ENDINGS,
        action="append",
        default=[],
        help="also write the output's polynomial (ir), the objective in bits alone (hubo), "
        "the kernels (llvm) or the BQM as text (qubo)",
    )


def run(arguments: argparse.Namespace) -> int:
    spec = options.spec_of(arguments)
    task = options.task_of(spec, arguments)
    if {"ir", "hubo"} & set(arguments.emit):
        task.require_bqm(Place(spec.file))
    folder = Path(arguments.output)
    if folder.exists() and not folder.is_dir():
        raise InputError("this is a file", Place(str(folder)), "name a folder to write into")

    from qkanc.backends.bqm_files import write_bqm

    bqm, variables, report = _lower(task)
    folder.mkdir(parents=True, exist_ok=True)
    stem = Path(spec.file).stem + ("" if report["exact"] else ".window")
    paths = {kind: str(folder / f"{stem}.{ENDINGS[kind]}") for kind in ["bqm", *arguments.emit]}
    paths |= {kind: str(folder / f"{stem}.{kind}.json") for kind in ("map", "size")}
    write_bqm(bqm, paths["bqm"])
    write_text(paths["map"], json.dumps(variables, indent=1) + "\n")
    write_text(paths["size"], json.dumps(report, indent=2) + "\n")
    for kind in set(arguments.emit) - {"bqm"}:
        with replacing(paths[kind]) as file:
            file.writelines(f"{line}\n".encode() for line in _lines(kind, task, bqm))
    if arguments.json:
        options.print_json(report | paths)
        return 0

    from qkanc.cli.results import announce
    from qkanc.report.networks import size_table
    from qkanc.report.terminal import show

    announce(task)
    if reason := task.why_no_bqm():
        show(f"This model has no exact BQM: {reason[0]}.", "")
    title = "BQM" if report["exact"] else "The first window of the stepwise strategy"
    show(size_table(title, report), f"Wrote {', '.join(paths.values())}.")
    return 0


def _lower(task: "Task") -> tuple["dimod.BinaryQuadraticModel", dict[str, Any], dict[str, Any]]:
    """The exact BQM if there is one, or else the first window; its variables; and its size."""
    from qkanc.backends.bqm_files import exact_variables, size_of, window_variables
    from qkanc.base.threads import serial_blas
    from qkanc.training.stepwise import window_at

    facts = {
        "objective": {"lower_bound": task.loss.lower_bound},
        "retrainable": task.has_statistics,
    }
    if not task.why_no_bqm():
        exact = task.exact
        size = size_of(exact.bqm, len(exact.products)) | {"penalty": exact.penalty, "exact": True}
        return exact.bqm, exact_variables(task.network, exact), size | facts
    plan = task.plan
    with serial_blas:
        window = window_at(plan.objective, plan.lattice, plan.levels, 1, _WINDOW_POINTS, 0)
    size = size_of(window.bqm, 0) | {"penalty": None, "exact": False}
    return (
        window.bqm,
        window_variables(task.network, plan.lattice, plan.levels, window),
        size | facts,
    )


def _lines(kind: str, task: "Task", bqm: "dimod.BinaryQuadraticModel") -> Iterable[str]:
    from qkanc.backends.bqm_files import qubo_lines
    from qkanc.backends.llvm_listing import kernel_listing
    from qkanc.lowering.printing import hubo_lines, polynomial_lines

    if kind == "ir":
        return polynomial_lines(task.network, task.exact)
    if kind == "hubo":
        return hubo_lines(task.exact)
    return [kernel_listing(task)] if kind == "llvm" else qubo_lines(bqm)

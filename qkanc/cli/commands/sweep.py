"""Run every combination of some params' values, and set validation error against qubits.

Give the values as in --set degree=1..4 --set bits=3,5,8. An interrupted sweep goes on when the
same command is run again. With --repeats, or several --solver, it plots each sampler's time to
solution against the size of the exact BQM.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from qkanc.base.errors import InputError, Place
from qkanc.cli import experiments, options
from qkanc.language import Expression
from qkanc.language.syntax import SET_NAMES
from qkanc.report.text import tell

if TYPE_CHECKING:
    from qkanc.experiments.sweep import Sweep


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_file(parser)
    parser.add_argument(
        "--solver",
        dest="solvers",
        action="append",
        metavar="SOLVER",
        help="as for `run`; may be repeated, to set samplers side by side",
    )
    parser.add_argument("--strategy", help="as for `run`")
    experiments.add_repeats(parser)
    options.add_cluster(parser)
    parser.add_argument("-o", "--output", metavar="DIR", help="default: FILE's name, then -sweep")
    parser.add_argument("--fresh", action="store_true", help="reuse no point of an earlier run")


def run(arguments: argparse.Namespace) -> int:
    from qkanc.experiments import folder
    from qkanc.experiments.repeats_report import PICTURE
    from qkanc.experiments.sweep_report import columns, save_pictures, show_sweep

    sweep = _sweep(arguments)
    output = Path(arguments.output or f"{Path(sweep.setup.scope.file).stem}-sweep")
    folder.claim(output, "sweep")
    try:
        result = sweep.run(output / "points", arguments.cluster, arguments.fresh).summary()
    except KeyboardInterrupt:
        done = sum("failure" not in row for row in sweep.rows.values())
        tell("note", f"{done} of {len(sweep.points)} points are kept; run this again to go on")
        raise
    (output / PICTURE).unlink(missing_ok=True)
    names = folder.save(
        output, "sweep", result, columns(result), lambda: save_pictures(result, output)
    )
    return experiments.conclude(result, show_sweep, output, names, arguments.json)


def _sweep(arguments: argparse.Namespace) -> "Sweep":
    from qkanc.api.arguments import as_data
    from qkanc.api.checking import read_spec
    from qkanc.experiments.grid import axes_of
    from qkanc.experiments.repeats import Repeats
    from qkanc.experiments.sweep import Sweep
    from qkanc.experiments.sweep_jobs import Setup

    axes = axes_of(arguments.set)
    first = {name: Expression(values[0]) for name, values in axes.items()}
    spec = read_spec(options.model_file(arguments), None, first)
    if not axes:
        name = next(iter(spec.params), None)
        hint = (
            f"give values, as in `--set {name}=A,B,C` or `--set {name}=1..4`"
            if name
            else "declare one: `param bits = 5`"
        )
        raise InputError("no `param` is given values to sweep", Place(spec.file), hint)
    if spec.search:
        from qkanc.cli.circuits import checked_block

        experiments.refuse_samplers(spec, arguments)
        checked_block(spec, arguments)
    # Make the paths absolute, since remote workers start in other folders.
    sets = {
        name: os.path.abspath(os.path.expanduser(text))
        if as_data(spec.scope, text) is text
        else text
        for name in SET_NAMES
        if (text := getattr(arguments, name))
    }
    scope = replace(spec.scope, folder=spec.scope.folder.absolute())
    solvers, strategy = arguments.solvers or [], arguments.strategy
    if len(solvers) < 2 and arguments.repeats is None and arguments.gap is None:
        solve = {"solver": next(iter(solvers), None), "strategy": strategy}
        return Sweep(Setup(scope, sets, solve, arguments.seed), axes)
    if strategy not in (None, "direct"):
        raise InputError(
            "repeats, and several solvers, are measured on the exact BQM",
            Place("--strategy"),
            "leave it out, or give one `--solver` and no `--repeats` or `--gap`",
        )
    repeats = Repeats(arguments.repeats, arguments.gap or 0.0)
    setup = Setup(scope, sets, {"strategy": strategy}, arguments.seed, repeats, solvers)
    return Sweep(setup, axes)

"""Write a model's BQM, its variable map and its size, and any stage on the way."""

import argparse
from dataclasses import replace

from qkanc.base.errors import InputError, Place
from qkanc.cli import options
from qkanc.jobs import ENDINGS
from qkanc.language.syntax import SET_NAMES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_file(parser)
    options.add_solver(parser)
    options.add_cluster(parser)
    parser.add_argument("-o", "--output", metavar="DIR", default="build", help="default: build")
    parser.add_argument(
        "--emit",
        choices=ENDINGS,
        action="append",
        default=[],
        help="also write the output's polynomial (ir), the objective in bits alone (hubo), "
        "the kernels (llvm), the BQM as text (qubo), for HiGHS or Gurobi (lp), in spins (ising) "
        "or for Qiskit (pauli), an untrained nn.Module (torch) "
        "or a bundle for `qkanc job` (job)",
    )
    parser.add_argument(
        "--topology", choices=("zephyr", "pegasus"), help="tell whether the BQM fits such a chip"
    )


def run(arguments: argparse.Namespace) -> int:
    file = options.model_file(arguments)

    from qkanc.api.jobs import build, saved_problem

    if file.suffix != ".qkm":
        problem = options.problem_of(options.spec_of(arguments), arguments)
    elif arguments.set or any(getattr(arguments, name) for name in SET_NAMES):
        hint = "change its rows or params with `qkanc update`, and then compile it"
        raise InputError("a saved model is compiled as it is", Place(arguments.file), hint)
    else:
        problem = saved_problem(arguments.file, arguments.solver)
    made = build(problem, arguments.output, file.stem, arguments.emit, arguments.topology)
    if arguments.json:
        from qkanc.report.budget import budget_json

        budget = budget_json(made.network, problem.task.recipe.budget)
        options.print_json(made.report | made.paths | ({"budget": budget} if budget else {}))
        return 0
    from qkanc.cli.results import announce
    from qkanc.report.networks import size_table
    from qkanc.report.sampling import fit_table
    from qkanc.report.terminal import show

    announce(replace(problem.task, network=made.network))
    if reason := problem.task.why_no_bqm():
        show(f"This model has no exact BQM: {reason[0]}.", "")
    title = "BQM" if made.report["exact"] else "The first window of the stepwise strategy"
    fit = fit_table(made.report["topology"]) if arguments.topology else None
    show(size_table(title, made.report), fit, f"Wrote {', '.join(made.paths.values())}.")
    return 0

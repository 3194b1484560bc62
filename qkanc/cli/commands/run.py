"""Train a model and save it, or search for a circuit."""

import argparse
from contextlib import suppress
from pathlib import Path
from time import perf_counter

from qkanc.api.guards import check_model_output
from qkanc.base.errors import InputError, Interrupted, Place
from qkanc.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_file(parser)
    options.add_solver(parser)
    options.add_cluster(parser)
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="default: FILE's name here, ending in .qkm or .qasm"
    )
    options.add_force(parser)
    parser.add_argument(
        "--folds", type=options.positive, metavar="K", help="cross-validate first, in K folds"
    )
    parser.add_argument("--record", metavar="FILE", help="keep every BQM, sample set and seed")
    parser.add_argument("--replay", metavar="FILE", help="take the samples from a recording")


def run(arguments: argparse.Namespace) -> int:
    began = perf_counter()
    spec = options.spec_of(arguments)
    if spec.search and arguments.folds:
        raise InputError("a search has no rows to divide", Place(spec.file), "leave out `--folds`")
    if spec.search:
        from qkanc.cli.circuits import run_search

        return run_search(spec, arguments)
    output = arguments.output or Path(spec.file).stem + ".qkm"
    inputs = [*options.input_files(spec, arguments), arguments.replay]
    check_model_output(output, inputs, arguments.force)
    if arguments.record and Path(arguments.record).resolve() == Path(output).resolve():
        raise InputError("the model would replace the recording", Place(output), "name two files")
    problem = options.problem_of(spec, arguments)

    from qkanc.cli.results import announce, conclude, conclude_interrupted

    if not arguments.json:
        announce(problem.task)
    more: dict[str, object] = {}
    if arguments.folds:
        from qkanc.report.folds import show_folds

        found = problem.cross_validate(arguments.folds)
        more["cross_validation"] = found.to_json()
        if not arguments.json:
            show_folds(found, bool(problem.task.network.target.labels))
    try:
        model = problem.solve(record=arguments.record, replay=arguments.replay)
    except Interrupted as stop:
        return conclude_interrupted(stop.model, output, began, arguments.json)
    model.save(output, force=arguments.force)  # an update may have come meanwhile
    metrics = model.metrics
    if model.classes is not None and metrics and metrics["train"]["accuracy"] is None:
        with suppress(KeyboardInterrupt):  # the model is safe already
            metrics = problem.metrics(model)
    return conclude(model, output, began, arguments.json, metrics, more)

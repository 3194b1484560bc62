"""Join saved models that have the same curves and domains into one of all their rows."""

import argparse
from time import perf_counter

from qkanc.base.errors import Interrupted
from qkanc.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    words = "a .qkm file, which gives the encodings, the objective and the solver"
    parser.add_argument("first", metavar="A", help=words)
    parser.add_argument("others", nargs="+", metavar="B", help="more .qkm files")
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="it may be A or B")
    parser.add_argument("--test", metavar="DATA", help="score the new model on these rows")
    words = "let a batch that two models hold count twice"
    parser.add_argument("--again", action="store_true", help=words)
    options.add_force(parser, "another model that holds updates")
    options.add_solver(parser)
    parser.add_argument("--seed", type=int, metavar="N", help="default: A's")
    options.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    began = perf_counter()

    from qkanc.api.retraining import merge
    from qkanc.cli.results import conclude_interrupted, conclude_retraining

    try:
        model = merge(
            arguments.first,
            *arguments.others,
            test=arguments.test,
            solver=arguments.solver,
            strategy=arguments.strategy,
            seed=arguments.seed,
            again=arguments.again,
            output=arguments.output,
            force=arguments.force,
        )
    except Interrupted as stop:
        return conclude_interrupted(stop.model, arguments.output, began, arguments.json)
    return conclude_retraining(model, arguments.output, began, arguments.json)

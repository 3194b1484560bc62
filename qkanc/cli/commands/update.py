"""Retrain a saved model without its old rows: decay, then remove, then add, then solve."""

import argparse
from time import perf_counter

from qkanc.base.errors import Interrupted
from qkanc.cli import options

_ROWS = {
    "--remove": "training rows to take out",
    "--add": "training rows to put in",
    "--remove-validation": "validation rows to take out",
    "--add-validation": "validation rows to put in",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .qkm file")
    parser.add_argument("-o", "--output", metavar="OUT", help="default: MODEL, in place")
    words = "multiply the weight of the training rows so far by F, from 0 to 1; 0 forgets them"
    parser.add_argument("--decay", type=float, default=1.0, metavar="F", help=words)
    for name, words in _ROWS.items():
        words += ": a file, a glob, or language text. Each file is a batch"
        parser.add_argument(name, action="append", default=[], metavar="DATA", help=words)
    parser.add_argument("--validation", metavar="DATA", help="replace the validation rows")
    parser.add_argument("--test", metavar="DATA", help="score the new model on these rows")
    words = "take encodings, shapes, the threshold, the objective and `solve` from this model file"
    parser.add_argument("--file", metavar="FILE", help=words)
    options.add_params(parser)
    words = "clamp rows to the domains, and grow none"
    parser.add_argument("--clamp", action="store_true", help=words)
    words = "accept rows that seem to count twice, or never to have been added"
    parser.add_argument("--again", action="store_true", help=words)
    options.add_force(parser, "another model that holds updates")
    options.add_solver(parser)
    parser.add_argument("--seed", type=int, metavar="N", help="default: the model's")
    options.add_cluster(parser)
    options.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    began, output = perf_counter(), arguments.output or arguments.model

    from qkanc.api.changes import Several
    from qkanc.api.retraining import update
    from qkanc.cli.results import conclude_interrupted, conclude_retraining

    try:
        model = update(
            arguments.model,
            Several(arguments.add),
            Several(arguments.remove),
            arguments.decay,
            add_validation=Several(arguments.add_validation),
            remove_validation=Several(arguments.remove_validation),
            validation=arguments.validation,
            test=arguments.test,
            params=options.params_of(arguments),
            file=arguments.file,
            solver=arguments.solver,
            strategy=arguments.strategy,
            seed=arguments.seed,
            clamp=arguments.clamp,
            again=arguments.again,
            cluster=arguments.cluster,
            output=output,
            force=arguments.force,
        )
    except Interrupted as stop:
        return conclude_interrupted(stop.model, output, began, arguments.json)
    return conclude_retraining(model, output, began, arguments.json)

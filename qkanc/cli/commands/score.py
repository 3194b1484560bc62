"""Measure a saved model on a table that has the target."""

import argparse

from qkanc.base.errors import InputError, Place
from qkanc.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .qkm file")
    parser.add_argument("data", metavar="DATA", help="a file, a glob, or language text")
    options.add_interval(parser, "also measure the prediction intervals of this level")
    options.add_threshold(parser)
    options.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    from qkanc.api.models import load
    from qkanc.network.rows import count_lines
    from qkanc.report.results import metrics_table

    model = load(arguments.model).with_threshold(arguments.threshold, arguments.positive)
    metrics = model.score(arguments.data, arguments.interval)
    if not metrics["rows"]:
        message = f"no row has a value for `{model.outputs[0]}`"
        raise InputError(message, Place(arguments.data), "use `qkanc predict` for such a table")
    if arguments.json:
        options.print_json(metrics)
        return 0
    from qkanc.report.terminal import show

    show(metrics_table({arguments.data: metrics}, model.classes is not None), *count_lines(metrics))
    if arguments.interval is not None:
        show(
            f"{100 * arguments.interval:.6g}% intervals hold {metrics['coverage']:.1%} of the "
            f"targets, and are {metrics['width']:,.6g} wide on average"
        )
    return 0

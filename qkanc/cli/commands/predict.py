"""Write one prediction for each row of a table."""

import argparse
import csv
import sys
from contextlib import nullcontext
from dataclasses import asdict

from qkanc.api.guards import check_predictions_output
from qkanc.base.errors import InputError
from qkanc.base.files import replacing
from qkanc.cli import options
from qkanc.report.text import tell


def _names(text: str) -> list[str]:
    """Names as in a CSV header, so that one with a comma can be quoted."""
    names = next(csv.reader([text.replace("\n", " ")], skipinitialspace=True), [])
    if not (names and all(names)):
        raise argparse.ArgumentTypeError(f"`{text}` is not a list of columns, such as id,name")
    return names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .qkm file")
    parser.add_argument("data", metavar="DATA", help="a file, a glob, or language text")
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="a CSV file (default: standard output)"
    )
    parser.add_argument(
        "--probabilities", action="store_true", help="add a column for each class's probability"
    )
    options.add_interval(parser, "add the ends of a range that holds this share of the targets")
    parser.add_argument(
        "--contributions",
        action="store_true",
        help="add a baseline and each input's part, which add up to the output before its link",
    )
    parser.add_argument(
        "--keep",
        type=_names,
        action="extend",
        default=[],
        metavar="COLUMNS",
        help="copy these columns of DATA, such as id,name",
    )
    options.add_force(parser, "a table that is not one of predictions")
    options.add_threshold(parser)
    options.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    from qkanc.api.models import load
    from qkanc.api.predicting import Extras, write_predictions
    from qkanc.network.rows import count_lines

    if arguments.json and not arguments.output:
        raise InputError(
            "the JSON and the rows cannot share standard output", hint="add -o OUT.csv"
        )
    model = load(arguments.model).with_threshold(arguments.threshold, arguments.positive)
    if arguments.output:
        inputs = arguments.model, arguments.data
        check_predictions_output(
            arguments.output, inputs, model.inputs, model.outputs, arguments.force, arguments.keep
        )
    extras = Extras(
        arguments.probabilities, arguments.contributions, arguments.keep, arguments.interval
    )
    with (
        replacing(arguments.output) if arguments.output else nullcontext(sys.stdout.buffer) as file
    ):
        tally = write_predictions(model, arguments.data, file, extras)
    for line in count_lines(asdict(tally)):
        tell("note", line)
    if arguments.json:
        options.print_json({**asdict(tally), "output": arguments.output})
    return 0

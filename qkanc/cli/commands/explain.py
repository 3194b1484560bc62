"""Show how good a saved model is and what drives it, or why one row gets its prediction."""

import argparse
import shutil
from typing import TYPE_CHECKING

from qkanc.api.guards import check_generated_output
from qkanc.cli import options

if TYPE_CHECKING:
    from qkanc.api.models import Model

_MOST_COLUMNS = 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .qkm file")
    parser.add_argument(
        "data", metavar="DATA", nargs="?", help="rows to measure over, best with the target"
    )
    parser.add_argument(
        "-o", "--output", "--html", metavar="OUT.html", help="also write a self-contained page"
    )
    parser.add_argument(
        "--row", type=options.positive, metavar="N", help="explain this row of DATA, counted from 1"
    )
    parser.add_argument(
        "--full", action="store_true", help="every input and every equation, with all digits"
    )
    options.add_force(parser, "a page that qkanc did not write")
    options.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    from qkanc.api.models import load
    from qkanc.report.terminal import show

    if arguments.output:
        inputs = arguments.model, arguments.data
        check_generated_output(arguments.output, inputs, [".html", ".htm"], arguments.force)
    (_explain_row if arguments.row else _explain_model)(load(arguments.model), arguments)
    if arguments.output and not arguments.json:
        show(f"Wrote {arguments.output}.")
    return 0


def _explain_row(model: "Model", arguments: argparse.Namespace) -> None:
    from qkanc.report.prediction import show_row
    from qkanc.report.prediction_page import row_page

    row = model.explain_row(arguments.data, arguments.row)
    if arguments.output:
        row_page(row).save(arguments.output)
    if arguments.json:
        options.print_json(row.to_json() | {"output": arguments.output})
    else:
        show_row(row, arguments.full)


def _explain_model(model: "Model", arguments: argparse.Namespace) -> None:
    from qkanc.report.explain_text import (
        equations_json,
        explanation_json,
        show_explanation,
        terminal_formula,
    )

    explanation = model.explanation(arguments.data)
    if arguments.output:
        from qkanc.report.page import report_page

        report_page(explanation, arguments.full).save(arguments.output)
    if arguments.json:
        steps = equations_json(model.fitted, arguments.full)
        found = explanation_json(explanation) | {"equations": steps, "output": arguments.output}
        options.print_json(found)
        return
    columns = min(shutil.get_terminal_size((100, 24)).columns, _MOST_COLUMNS)
    formula = terminal_formula(explanation, arguments.full, columns)
    show_explanation(explanation, formula, arguments.full)

"""Show what a saved model does: each input's importance and the formula, or a page of pictures."""

import argparse
import shutil

from qkanc.api.guards import check_generated_output
from qkanc.base.files import write_text
from qkanc.cli import options

_TERMINAL_LINES, _PAGE_LINES, _PAGE_COLUMNS = 40, 1500, 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .qkm file")
    parser.add_argument(
        "data", metavar="DATA", nargs="?", help="rows to measure over (default: the domains)"
    )
    parser.add_argument(
        "-o", "--output", "--html", metavar="OUT.html", help="also write a self-contained page"
    )
    parser.add_argument(
        "--full", action="store_true", help="every input and every equation, with all digits"
    )
    options.add_force(parser, "a page that qkanc did not write")
    options.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    from qkanc.api.models import load
    from qkanc.report.explain_text import (
        equations_json,
        explanation_json,
        formula_text,
        show_explanation,
    )
    from qkanc.report.terminal import show

    if arguments.output:
        inputs = arguments.model, arguments.data
        check_generated_output(arguments.output, inputs, [".html", ".htm"], arguments.force)
    model = load(arguments.model)
    explanation = model.explanation(arguments.data)
    if arguments.output:
        from qkanc.report.page import report_page

        formula = formula_text(model.fitted, arguments.full, _PAGE_LINES, _PAGE_COLUMNS)
        write_text(arguments.output, report_page(explanation, formula))
    if arguments.json:
        steps = equations_json(model.fitted, arguments.full)
        found = explanation_json(explanation) | {"equations": steps, "output": arguments.output}
        options.print_json(found)
        return 0
    columns = min(shutil.get_terminal_size((100, 24)).columns, _PAGE_COLUMNS)
    formula = formula_text(model.fitted, arguments.full, _TERMINAL_LINES, columns)
    show_explanation(explanation, formula, arguments.full)
    if arguments.output:
        show(f"Wrote {arguments.output}.")
    return 0

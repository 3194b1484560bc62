"""Show what a saved model does: each input's importance and the formula, or a page of pictures."""

import argparse
import shutil
from typing import TYPE_CHECKING

from qkanc.base.files import write_text
from qkanc.cli import options

if TYPE_CHECKING:
    from qkanc.report.explain_text import FormulaText
    from qkanc.training.fitted import Fitted

_DIGITS = 5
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
    options.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    from qkanc.api.model import load
    from qkanc.report.explain_text import explanation_json, show_explanation
    from qkanc.report.terminal import show

    if arguments.output:
        options.check_derived_output(arguments.output, [arguments.model, arguments.data])
    model = load(arguments.model)
    explanation = model.explanation(arguments.data)
    if arguments.output:
        from qkanc.report.page import report_page

        formula = _formula(model.fitted, arguments.full, _PAGE_LINES, _PAGE_COLUMNS)
        write_text(arguments.output, report_page(explanation, formula))
    if arguments.json:
        from sympy import sstr

        steps = [
            {"symbol": symbol.name, "expression": sstr(value, order="none", full_prec=False)}
            for symbol, value in model.equations()
        ]
        found = explanation_json(explanation) | {"equations": steps, "output": arguments.output}
        options.print_json(found)
        return 0
    columns = min(shutil.get_terminal_size((100, 24)).columns, _PAGE_COLUMNS)
    formula = _formula(model.fitted, arguments.full, _TERMINAL_LINES, columns)
    show_explanation(explanation, formula, arguments.full)
    if arguments.output:
        show(f"Wrote {arguments.output}.")
    return 0


def _formula(fitted: "Fitted", full: bool, most_lines: int, columns: int) -> "FormulaText":
    from qkanc.backends.formula_text import LEGEND, text_blocks
    from qkanc.report.explain_text import FormulaText, output_rule, shortened

    blocks = text_blocks(fitted, None if full else _DIGITS, columns)
    lines, is_cut = shortened(blocks, None if full else most_lines)
    notes = [*output_rule(fitted), LEGEND]
    if not full:
        cut = "The other equations are left out, and numbers" if is_cut else "Numbers"
        notes.append(f"{cut} are rounded: --full gives the exact formula.")
    return FormulaText(lines, notes)

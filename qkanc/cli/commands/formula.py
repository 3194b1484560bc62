"""Find short closed formulas that give one column of a table from the others."""

import argparse
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from qkanc.cli import options, table_options

if TYPE_CHECKING:
    from qkanc.api.formulas import Formulas

_MOST_NAMED = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    table_options.add_arguments(parser)
    parser.add_argument("--inputs", metavar="A,B,…", help="the columns to use (default: all)")
    parser.add_argument(
        "--effort", type=float, default=1.0, metavar="X", help="do up to X times the usual work"
    )
    parser.add_argument("--latex", action="store_true", help="write the formulas in LaTeX")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    options.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    from qkanc.api.formulas import find_formula

    with table_options.given(arguments) as given, warnings.catch_warnings():
        if not arguments.json:  # the report says it
            warnings.filterwarnings("ignore", "no .* is near the best model")
        found = find_formula(
            arguments.data,
            arguments.target,
            inputs=table_options.names(arguments.inputs),
            effort=arguments.effort,
            seed=arguments.seed,
            options=given,
        )
    if arguments.json:
        options.print_json(_as_json(found))
        return 0

    from qkanc.report.terminal import show, table

    rows = [
        (
            "*" * (each is found.best),
            round(each.bits),
            float(f"{each.error:.3g}"),
            each.latex if arguments.latex else each.text,
        )
        for each in found.front
    ]
    front = table("From the simplest to the most exact", ("", "bits", "error", "formula"), rows)
    show(front, found.latex if arguments.latex else str(found), "", *_remarks(found))
    return 0


def _remarks(found: "Formulas") -> Iterator[str]:
    rows = f"{found.held_out:,} held-out rows of {found.rows:,}"
    if not found.held_out:
        rows = f"each of the {found.rows:,} rows, held out in turn"
    share = (
        f", or {100 * found.best.error / found.spread:.3g}% of the spread" if found.spread else ""
    )
    yield f"Its error is {found.best.error:.3g}{share}: the RMSE on {rows}."
    if not found.is_near_model:
        yield f"{found.shortfall.capitalize()}, whose error is {found.model_error:.3g}."
    elif found.model_error is not None:
        yield f"A trained network's error is {found.model_error:.3g}."
    if found.is_approximate:
        yield "It is an approximation: it leaves more than noise. More `--effort` looks further."
    if not found.expression.free_symbols and found.spread:
        yield "No formula of the columns does better than a constant."
    elif unused := found.unused:
        more = f" and {len(unused) - _MOST_NAMED:,} more" * (len(unused) > _MOST_NAMED)
        yield f"Not used: {', '.join(unused[:_MOST_NAMED])}{more}."
    if found.incomplete_rows:
        yield f"Left out {found.incomplete_rows:,} of the rows, for cells that hold no value."
    yield from (f"Left out `{name}`, which {why}." for name, why in found.left_out.items())


def _as_json(found: "Formulas") -> dict[str, Any]:
    front = {"best": found.best.to_json(), "front": [each.to_json() for each in found.front]}
    return vars(found) | front | {"is_near_model": found.is_near_model}

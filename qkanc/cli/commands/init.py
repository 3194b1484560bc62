"""Write a commented model file that fits a table."""

import argparse
import re
import shlex
from pathlib import Path

from qkanc.api.guards import check_output
from qkanc.base.errors import InputError
from qkanc.cli import options

_TABLE_OPTIONS = ("skip", "encoding", "decimal", "dates", "sheet")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a table: a file, a glob or a folder")
    parser.add_argument(
        "--target",
        required=True,
        metavar="COLUMN",
        help="the column to predict; without a header, columns are c1, c2, …",
    )
    parser.add_argument(
        "--kind", choices=("number", "class"), help="the target's (default: judged by its values)"
    )
    parser.add_argument("--columns", metavar="A,B,…", help="names for the table's columns")
    parser.add_argument("--skip", type=int, default=0, metavar="N", help="lines before the table")
    parser.add_argument("--encoding", help="of a text file, such as cp1252 (default: utf-8)")
    parser.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    parser.add_argument("--dates", choices=("dmy", "mdy", "ymd"), help="the order within a date")
    parser.add_argument("--sheet", metavar="NAME", help="of a workbook that has several")
    parser.add_argument("--comments", choices=("true", "false"), help="whether # begins a comment")
    parser.add_argument(
        "-o", "--output", default="model.qkan", metavar="OUT", help="default: model.qkan"
    )
    parser.add_argument("--force", action="store_true", help="replace OUT if it exists")
    options.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    output = Path(arguments.output)
    check_output(output, [arguments.data], [".qkan"], "a model file")

    from qkanc.api.drafting import write_draft

    columns = arguments.columns and [name.strip() for name in arguments.columns.split(",")]
    given = {name: own for name in _TABLE_OPTIONS if (own := getattr(arguments, name))}
    given |= {"columns": columns} if columns else {}
    given |= {"comments": arguments.comments == "true"} if arguments.comments else {}
    try:
        made = write_draft(
            arguments.data, arguments.target, output, arguments.kind, given, arguments.force
        )
    except InputError as error:
        cause = error.diagnostics[0]
        if option := re.search(r"(decimal|dates|encoding|sheet|comments) =", cause.hint):
            raise InputError(
                cause.message, cause.place, f"{cause.hint}; here that is `--{option[1]}`"
            ) from None
        raise
    kind = "class" if made.has_classes else "number"
    if arguments.json:
        found = {key: getattr(made, key) for key in ("target", "inputs", "ignored", "doubts")}
        options.print_json({"file": str(output), "kind": kind, "rows_seen": made.rows, **found})
        return 0

    from qkanc.report.terminal import show, table

    count, rows = len(made.inputs), f"{'' if made.is_complete else 'a sample of '}{made.rows:,}"
    named = "" if output == Path("model.qkan") else f" {shlex.quote(str(output))}"
    show(
        table("Ignored", (), made.ignored.items()) if made.ignored else None,
        table("Kept, but look at these", (), made.doubts.items()) if made.doubts else None,
        f"Wrote {output}, going by {rows} rows: it predicts the {kind} `{made.target}` from "
        f"{count} input{'s' * (count != 1)}.",
        f"Next: qkanc run{named}",
    )
    return 0

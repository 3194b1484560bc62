"""Write a commented model file that fits a table."""

import argparse
import shlex
from pathlib import Path

from qkanc.api.guards import check_output
from qkanc.cli import options, table_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    table_options.add_arguments(parser)
    parser.add_argument(
        "--kind", choices=("number", "class"), help="the target's (default: judged by its values)"
    )
    parser.add_argument(
        "-o", "--output", default="model.qkan", metavar="OUT", help="default: model.qkan"
    )
    parser.add_argument("--force", action="store_true", help="replace OUT if it exists")
    options.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    output = Path(arguments.output)
    check_output(output, [arguments.data], [".qkan"], "a model file")

    from qkanc.api.drafting import write_draft

    with table_options.given(arguments) as given:
        made = write_draft(
            arguments.data, arguments.target, output, arguments.kind, given, arguments.force
        )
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

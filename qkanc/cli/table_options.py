"""The arguments of the commands that read a table with no model file."""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from qkanc.base.errors import InputError

_PLAIN = ("skip", "encoding", "decimal", "dates", "sheet")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a table: a file, a glob or a folder")
    parser.add_argument(
        "--target",
        required=True,
        metavar="COLUMN",
        help="the column to predict; without a header, columns are c1, c2, …",
    )
    parser.add_argument("--columns", metavar="A,B,…", help="names for the table's columns")
    parser.add_argument("--skip", type=int, default=0, metavar="N", help="lines before the table")
    parser.add_argument("--encoding", help="of a text file, such as cp1252 (default: utf-8)")
    parser.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    parser.add_argument("--dates", choices=("dmy", "mdy", "ymd"), help="the order within a date")
    parser.add_argument("--sheet", metavar="NAME", help="of a workbook that has several")
    parser.add_argument("--comments", choices=("true", "false"), help="whether # begins a comment")


def names(listed: str | None) -> list[str] | None:
    return [name.strip() for name in listed.split(",")] if listed else None


@contextmanager
def given(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """The options of `table(...)`. An error whose hint names one gets the command's name for it."""
    found = {name: own for name in _PLAIN if (own := getattr(arguments, name))}
    found |= {"columns": names(arguments.columns)} if arguments.columns else {}
    found |= {"comments": arguments.comments == "true"} if arguments.comments else {}
    try:
        yield found
    except InputError as error:
        cause = error.diagnostics[0]
        if option := re.search(r"(decimal|dates|encoding|sheet|comments) =", cause.hint):
            raise InputError(
                cause.message, cause.place, f"{cause.hint}; here that is `--{option[1]}`"
            ) from None
        raise

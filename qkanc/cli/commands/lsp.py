"""Serve an editor over standard input and output, by the Language Server Protocol."""

import argparse
import gc

from qkanc.base.extras import require


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--stdio", action="store_true", help="has no effect; some editors always pass it"
    )


def run(arguments: argparse.Namespace) -> int:
    require("pygls", "lsp")
    from qkanc.editor.server import server
    from qkanc.language.parser import parse

    parse("", "")  # load the grammar now, not at the first edit
    gc.freeze()  # or a collection would walk the protocol's many classes in the middle of an edit
    server.start_io()
    return 0

"""Plain text for the terminal, with nothing heavy to import."""

import re
import sys

from qkanc.base.errors import Diagnostic

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    """Text without the control characters through which a cell could steer the terminal."""
    return _CONTROL.sub(lambda found: " " if found[0] == "\t" else "\ufffd", text)


def tell(severity: str, diagnostic: Diagnostic | str) -> None:
    """Write an error, a warning or a note to standard error."""
    text = plain(str(diagnostic))
    if not sys.stderr.isatty():
        print(f"{severity}: {text}", file=sys.stderr)
        return
    from rich.console import Console
    from rich.text import Text

    style = {"error": "bold red", "warning": "bold yellow"}.get(severity, "bold")
    Console(stderr=True).print(Text.assemble((f"{severity}: ", style), text), soft_wrap=True)

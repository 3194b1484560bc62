"""Plain text for the terminal, with nothing heavy to import."""

import os
import re
import sys
from dataclasses import replace
from typing import TextIO

from qkanc.base.errors import Diagnostic

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")

# ASCII for our signs, where the output's encoding lacks them, as Windows' code pages do. The
# stand-ins in drawings are one character wide, so that their columns stay aligned.
STAND_INS = {
    **dict(zip("─│┼●⊕»", "-||@X>", strict=True)),
    **dict(zip("▁▂▃▄▅▆▇█", "_.:-=+*#", strict=True)),
    **dict(zip("–−×·µ⟨⟩\ufffd", "--x*u<>?", strict=True)),
    **dict(zip("£€¥₹", ("GBP ", "EUR ", "Y", "INR "), strict=True)),
    "…": "...",
    "±": "+/-",
    "²": "^2",
    "→": "->",
    "≤": "<=",
    "≥": ">=",
}
STAND_IN_HANDLER = "qkanc.stand_ins"  # the name under which the command registers `stand_ins`


def plain(text: str) -> str:
    """Text without the control characters through which a cell could steer the terminal."""
    return _CONTROL.sub(lambda found: " " if found[0] == "\t" else "\ufffd", text)


def _escaped(text: str, encoding: str = "ascii") -> str:
    return text.encode(encoding, "backslashreplace").decode(encoding)


def stand_ins(error: UnicodeError) -> tuple[str, int]:
    """A codec error handler: our signs become ASCII stand-ins, and anything else an escape."""
    if not isinstance(error, UnicodeEncodeError):
        raise error
    text, start, end = error.object, error.start, error.end
    if text.startswith("Bézier", start - 1):  # our own word; in a user's, the accent may matter
        return "e", end
    return "".join(STAND_INS.get(sign) or _escaped(sign) for sign in text[start:end]), end


def as_written(text: str, stream: TextIO) -> str:
    """Text with the stand-ins and escapes that the stream would write, to measure its width."""
    if text.isascii() or getattr(stream, "errors", None) != STAND_IN_HANDLER:
        return text
    return text.encode(stream.encoding, STAND_IN_HANDLER).decode(stream.encoding)


def _aligned(diagnostic: Diagnostic, stream: TextIO) -> Diagnostic:
    """Keep the carets under the marked text, though stand-ins and escapes widen its line."""
    place = diagnostic.place
    if not place or not place.column or as_written(place.text, stream) == place.text:
        return diagnostic
    start, stop = place.column - 1, place.column - 1 + place.length
    before, marked = as_written(plain(place.text[:start]), stream), place.text[start:stop]
    # What is marked gets no stand-ins, or the error for a typed `−` would say to write `-` for `-`.
    escapes = {ord(sign): _escaped(sign, stream.encoding) for sign in marked}
    escaped = marked.translate(escapes)
    place = replace(
        place,
        text=before + escaped + place.text[stop:],
        column=len(before) + 1,
        length=len(escaped),
    )
    return replace(diagnostic, message=diagnostic.message.translate(escapes), place=place)


def silence(stream: TextIO) -> None:
    """Send whatever is still written to a stream nowhere."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def write(stream: TextIO, text: str) -> None:
    """Write for a reader who may have left, as `head` does. The work goes on without them."""
    try:
        stream.write(text)
        stream.flush()
    except BrokenPipeError:
        silence(stream)


def tell(severity: str, diagnostic: Diagnostic | str) -> None:
    """Write an error, a warning or a note to standard error."""
    if isinstance(diagnostic, Diagnostic):
        diagnostic = _aligned(diagnostic, sys.stderr)
    text = plain(str(diagnostic))
    if not sys.stderr.isatty():
        write(sys.stderr, f"{severity}: {text}\n")
        return
    from rich.console import Console
    from rich.text import Text

    style = {"error": "bold red", "warning": "bold yellow"}.get(severity, "bold")
    Console(stderr=True).print(Text.assemble((f"{severity}: ", style), text), soft_wrap=True)

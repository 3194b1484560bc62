"""Tables for the terminal. Users' text goes in as text, never as markup."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from qkanc.report.text import as_written, plain, write


def console() -> Console:
    # Without a terminal there is no width to fit, and a cut cell would lose its meaning.
    width = None if sys.stdout.isatty() else 200
    return Console(markup=False, highlight=False, emoji=False, width=width)


def figure(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.5g}"
    return "–" if value is None else f"{value:,}" if type(value) is int else plain(str(value))


def _cell(text: str) -> str:
    """Stand-ins go in before the columns are measured, since some are wider than their signs."""
    return as_written(plain(text), sys.stdout)


def table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[int] = ()
) -> Table:
    """Numbers and the columns `right` are set to the right. With no header, rows have names."""
    title, rows = _cell(title), list(rows)
    made = Table(
        title=Text(title, "bold", no_wrap=True, overflow="ignore"),
        title_justify="left",
        box=box.SIMPLE_HEAD if header else None,
        show_header=bool(header),
        show_edge=False,
        header_style="dim",
        min_width=len(title),
    )
    for index, cells in enumerate(zip(*rows, strict=True)):
        numeric = header and all(isinstance(cell, int | float | None) for cell in cells)
        made.add_column(
            Text(_cell(header[index])) if header else "",
            justify="right" if numeric or index in right else "left",
            overflow="fold",
        )
    for row in rows:
        made.add_row(*(Text(_cell(figure(cell))) for cell in row))
    return made


def show(*parts: Table | str | None) -> None:
    """Print to standard output, with an empty line after each table."""
    out = console()
    with out.capture() as captured:
        for part in parts:
            if isinstance(part, str):
                out.print(plain(part), soft_wrap=True)
            elif part is not None:
                out.print(part)
                out.print()
    write(sys.stdout, captured.get())

"""HTML and SVG elements. Any string that is not `Markup` is escaped on its way in."""

from collections.abc import Iterable
from html import escape

from qkanc.report.text import plain

_VOID = frozenset({"meta", "br"})


class Markup(str):
    """Text that is HTML or SVG already."""


Content = str | None | Iterable["Content"]


def joined(*parts: Content) -> Markup:
    found = []
    for part in parts:
        if isinstance(part, str):
            found.append(part if isinstance(part, Markup) else escape(plain(part)))
        elif part is not None:
            found.append(joined(*part))
    return Markup("".join(found))


def tag(element: str, /, *children: Content, **attributes: object) -> Markup:
    """An element. An attribute that is None is left out.

    In an attribute's name `_` stands for `-`, and is dropped at the end.
    """
    opening = element + "".join(
        f' {name.rstrip("_").replace("_", "-")}="{_attribute(value)}"'
        for name, value in attributes.items()
        if value is not None
    )
    if element in _VOID:
        return Markup(f"<{opening}>")
    return Markup(f"<{opening}>{joined(*children)}</{element}>")


def _attribute(value: object) -> str:
    return f"{round(value, 2):g}" if isinstance(value, float) else joined(str(value))

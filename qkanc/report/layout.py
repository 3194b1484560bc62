"""The frame of an HTML page, which runs no script and fetches nothing, and its common parts."""

from collections.abc import Iterable
from dataclasses import dataclass

from qkanc.base.files import PathLike, write_text
from qkanc.report.markup import Content, Markup, joined, tag
from qkanc.report.svg import colour

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = Markup("""
body { margin: 0; background: #f4f6f8; color: #1f2933; print-color-adjust: exact;
  font: 15px/1.45 system-ui, -apple-system, "Segoe UI", Roboto, "Liberation Sans", sans-serif }
main { max-width: 1120px; margin: auto; padding: 20px 12px }
section { background: white; border: 1px solid #dfe4e9; border-radius: 8px; margin-top: 16px;
  padding: 18px min(22px, 3vw) }
.sides { display: flex; flex-wrap: wrap; column-gap: 16px }
.sides section { flex: 2 1 300px; min-width: 0 } .sides section:first-child { flex: 3 1 380px }
section > figure { margin-top: 18px }
h1, h2, h3, p, li, summary { overflow-wrap: anywhere }
h1 { margin: 0; font-size: 26px } h2 { margin: 0 0 6px; font-size: 19px }
h3 { margin: 0; font-size: 15px } h3 small { color: #5b6773; font-weight: 400; font-size: 13px }
p, ul { margin: 4px 0 10px; color: #4b5763; font-size: 14px; max-width: 62em }
ul { padding-left: 20px } li { margin: 3px 0 }
.lead { color: #1f2933; font-size: 18px; margin-bottom: 12px }
.missing { background: #fdf6e7; border-left: 3px solid #e0a030; padding: 6px 10px }
.grid { display: grid; gap: 22px 26px; margin: 14px 0 6px; grid-auto-flow: dense;
  grid-template-columns: repeat(auto-fill, minmax(min(310px, 100%), 1fr)) }
.two { grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr)) }
figure { margin: 0; min-width: 0; break-inside: avoid }
figure p { font-size: 13px; margin: 1px 0 4px } .wide { grid-column: 1 / -1 }
.wide .grid { margin: 0; row-gap: 0; align-items: start }
svg { display: block } .scroll { overflow-x: auto } .scroll svg { min-width: 900px }
summary { cursor: pointer; color: #2563c9; font-size: 14px; margin: 8px 0 }
table { border-collapse: collapse; font-size: 13.5px; font-variant-numeric: tabular-nums }
th { color: #5b6773; font-weight: 400 }
th, td { padding: 3px 0 3px 14px; text-align: right; white-space: nowrap }
tr > :first-child { padding-left: 0; text-align: left }
.figures { min-width: min(100%, 640px) }
.figures tr:first-child { border-bottom: 1px solid #dfe4e9 }
.bars { width: 100%; max-width: 760px; margin: 6px 0 10px }
.bars tr > :first-child { white-space: normal; overflow-wrap: anywhere; width: 46%;
  line-height: 1.2 }
.bars td:nth-child(n+3) { width: 1% } .bars svg { width: 100%; overflow: visible }
figure .bars { font-size: 12px; table-layout: fixed; margin: 0 }
figure .bars td, figure .bars th { padding: 2px 0 2px 7px }
figure .bars tr > :first-child { padding-left: 0; width: 42% }
figure .bars tr > :nth-child(3) { width: 5.3em } figure .bars tr > :nth-child(4) { width: 2.6em }
.faint { color: #66727f } section > .steps tr > :first-child { width: 32% }
.total { border-top: 1px solid #dfe4e9; font-weight: 600 }
.key { display: inline-block; margin-right: 14px }
.key i { display: inline-block; width: 10px; height: 10px; border-radius: 5px; margin-right: 5px }
.confusion { width: 100% }
.confusion th, .confusion td { padding: 12px 2px; text-align: center; white-space: normal;
  font-size: 12px; min-width: 4em }
.confusion td { border: 2px solid white }
.dense th, .dense td { padding: 3px; font-size: 11px; min-width: 3em }
pre { margin: 0; max-height: 30em; overflow: auto; font-size: 12.5px }
""")


@dataclass(frozen=True)
class Page:
    """A report. A notebook shows it."""

    html: str

    def _repr_html_(self) -> str:
        # In a frame, so that the page's style stays its own.
        frame = tag("iframe", srcdoc=str(self.html), style="width: 100%; height: 80vh; border: 0")
        return str(frame)

    def __repr__(self) -> str:
        return "<qkanc report: show it in a notebook, or call .save('report.html')>"

    def save(self, path: PathLike) -> None:
        write_text(path, self.html)


def page(title: str, subtitle: str, *sections: Content) -> Page:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{title} · qkanc"),
        tag("style", _STYLE),
    )
    body = tag("body", tag("main", tag("header", tag("h1", title), tag("p", subtitle)), sections))
    return Page(str(joined(Markup("<!DOCTYPE html>\n"), tag("html", head, body, lang="en"), "\n")))


def section(title: str, *parts: Content) -> Markup:
    return tag("section", tag("h2", title), *parts)


def card(title: Content, words: Content, *parts: Content, is_wide: bool = False) -> Markup:
    kind = "wide" if is_wide else None
    return tag("figure", tag("h3", title), tag("p", words), *parts, class_=kind)


def grid(cards: Iterable[Content], is_wide: bool = False) -> Markup:
    return tag("div", cards, class_="grid" + " two" * is_wide)


def folded(summary: str, *parts: Content) -> Markup:
    return tag("details", tag("summary", summary), *parts)


def scrolled(*parts: Content) -> Markup:
    return tag("div", *parts, class_="scroll")


def line_of(cell: str, *cells: Content, **attributes: object) -> Markup:
    """A table's row, of `td` or of `th`."""
    return tag("tr", (tag(cell, each) for each in cells), **attributes)


def key(names: Iterable[tuple[int, str]]) -> Markup:
    """A legend, from each name's index among the colours."""
    entries = (
        [tag("span", tag("i", style=f"background: {colour(at)}"), name, class_="key"), " "]
        for at, name in names
    )
    return tag("p", entries)


def strip(height: float, *marks: Content) -> Markup:
    """A drawing as wide as its table cell. Its marks are placed by shares of that width."""
    return tag("svg", *marks, height=height, aria_hidden="true")


def stretch(
    start: float, stop: float, top: float, height: float, fill: str, **more: object
) -> Markup:
    """A bar of a `strip`. The shortest is still a hairline."""
    left, width = min(start, stop), max(abs(stop - start), 0.004)
    place = {"x": f"{left:.1%}", "width": f"{width:.1%}", "y": top, "height": height}
    return tag("rect", **place, fill=fill, **more)

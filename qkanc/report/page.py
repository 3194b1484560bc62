"""An explanation as one HTML page, which runs no script and fetches nothing."""

from collections.abc import Iterator

import numpy as np

from qkanc.network.defaults import is_wide
from qkanc.network.network import spell
from qkanc.report import explain_text
from qkanc.report.bqm_picture import bqm_picture, bqm_view
from qkanc.report.explain_text import FormulaText
from qkanc.report.explanation import Explanation
from qkanc.report.fit_pictures import fit_picture, plane_inputs, plane_picture
from qkanc.report.markup import Content, Markup, joined, tag
from qkanc.report.network_picture import network_picture
from qkanc.report.results import objective_line
from qkanc.report.terminal import figure

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = Markup("""
body { margin: 0; background: #f4f6f8; color: #1f2933;
  font: 15px/1.45 system-ui, -apple-system, "Segoe UI", Roboto, "Liberation Sans", sans-serif }
main { max-width: 1088px; margin: auto; padding: 20px 16px; display: flex; flex-wrap: wrap;
  gap: 16px }
section { flex: 1 1 400px; min-width: 0; background: white; border: 1px solid #dfe4e9;
  border-radius: 8px; padding: 14px 22px; overflow-x: auto }
header, .wide { flex: 1 1 100% }
h1 { margin: 0; font-size: 26px; overflow-wrap: anywhere }
h2 { margin: 0; font-size: 17px }
p { margin: 2px 0 10px; color: #5b6773; font-size: 13.5px; overflow-wrap: anywhere }
header p { margin: 2px 0 0; font-size: 15px }
svg { display: block; margin: auto }
table { border-collapse: collapse; font-size: 13.5px; font-variant-numeric: tabular-nums }
th { color: #5b6773; font-weight: 500 }
th, td { padding: 3px 0 3px 16px; text-align: right; white-space: nowrap }
tr > :first-child { padding-left: 0; text-align: left; max-width: 12em; overflow: hidden;
  text-overflow: ellipsis }
.figures { width: 100%; margin: 6px 0 2px }
.figures tr:first-child { border-bottom: 1px solid #dfe4e9 }
.bar { width: 45% } .bar div { height: 11px; border-radius: 2px; background: #2563c9 }
.confusion { margin: 8px auto }
.confusion th, .confusion td { padding: 12px 14px; max-width: 7em; overflow: hidden;
  text-overflow: ellipsis; text-align: center }
.confusion td { border: 2px solid white } .confusion tr > :first-child { text-align: right }
.dense th, .dense td { padding: 3px 6px; font-size: 11px }
pre { margin: 0; max-height: 30em; overflow: auto; font-size: 12.5px }
""")
_MOST_INPUTS, _MOST_FITS, _MOST_CLASSES = 12, 6, 30
_FIGURES = ("rmse", "r2"), ("accuracy", "precision", "recall", "f1")


def _section(title: str, words: Content, *parts: Content, wide: bool = False) -> Markup:
    return tag(
        "section", tag("h2", title), tag("p", words), *parts, class_="wide" if wide else None
    )


def _row(cell: str, name: str, *others: Content) -> Markup:
    return tag("tr", tag(cell, name, title=name), (tag(cell, each) for each in others))


def _network(explanation: Explanation) -> Markup:
    words = (
        "Each card holds the curves that leave one node, about their means and coloured by the "
        "node that they feed."
    )
    if is_wide(explanation.network.widths):
        words = "An input's card is its mean effect, and a hidden node's holds its own curves."
    words += (
        " Inputs are in their own units. A thicker link varies more, "
        "and a percentage is an input's importance."
    )
    words += " Grey shows where the rows lie." * explanation.is_observed
    return _section("Network", words, network_picture(explanation), wide=True)


def _importance(explanation: Explanation) -> Markup:
    ranked = explanation.importances
    longest = ranked[0].share or 1.0

    def row(name: str, share: float, effect: float | None) -> Markup:
        bar = tag("div", style=f"width: {min(share / longest, 1):.1%}")
        cells = [f"{share:.1%}", "–" if effect is None else figure(float(f"{effect:.3g}"))]
        first = tag("td", name, title=name)
        return tag("tr", first, tag("td", bar, class_="bar"), (tag("td", each) for each in cells))

    rows = [row(each.name, each.share, each.effect) for each in ranked[:_MOST_INPUTS]]
    if others := ranked[_MOST_INPUTS:]:
        rows.append(row(f"{len(others):,} more", sum(each.share for each in others), None))
    words = f"{explain_text.effect_words(explanation)} Measured over {explanation.basis}."
    header = _row("th", "input", "", "share", "effect")
    return _section("Importance", words, tag("table", header, rows, class_="figures"))


def _metrics(explanation: Explanation) -> Markup:
    evidence, labels = explanation.evidence, explanation.network.target.labels
    keys = ["rows", *_FIGURES[bool(labels)]]
    rows = [
        _row("td", name, *(_rounded(own.get(key)) for key in keys))
        for name, own in explain_text.all_metrics(explanation).items()
    ]
    notes = [note.rstrip(".") + "." for note in explain_text.row_notes(explanation)]
    if evidence is None:
        what = "the confusion matrix" if labels else "the fit and the residuals"
        notes = [f"Give a table after the model, and this page will show {what}."]
    notes.append(f"{objective_line(explanation.fitted)}.")
    if rows and not labels:
        notes.append("Predicting the mean has r2 = 0.")
    table = tag("table", _row("th", "set", *keys), rows, class_="figures") if rows else None
    return _section("Metrics", " ".join(notes), table, wide=True)


def _rounded(value: float | None) -> str:
    return figure(float(f"{value:.4g}") if isinstance(value, float) else value)


def _confusion(counts: np.ndarray, labels: list[str], source: str) -> Markup:
    kept = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_CLASSES])

    def cell(truth: int, found: int) -> Markup:
        count = int(counts[truth, found])
        share = count / max(counts[truth].sum(), 1)
        hue = "37, 99, 201" if truth == found else "201, 58, 91"
        style = (
            f"background: rgba({hue}, {0.1 + 0.85 * share:.2f})" if count else "background: #f4f6f8"
        )
        style += "; color: white" * bool(share > 0.55)
        return tag("td", f"{count:,}", style=style, title=f"{share:.1%} of {labels[truth]}")

    names = [tag("th", labels[index], title=labels[index]) for index in kept]
    rows = (
        tag("tr", name, (cell(truth, found) for found in kept))
        for name, truth in zip(names, kept, strict=True)
    )
    words = f"The rows of {source}: the true class down the side, and the predicted one across."
    words += f" The {len(kept)} commonest classes are shown." * (len(kept) < len(labels))
    kind = "confusion" + " dense" * (len(kept) > 4)
    table = tag("table", tag("tr", tag("th"), names), rows, class_=kind)
    return _section("Confusion matrix", words, table, wide=len(kept) > 8)


def _fits(explanation: Explanation) -> Iterator[Markup]:
    evidence, target = explanation.evidence, explanation.network.target
    if not evidence or not evidence.metrics:
        return
    if evidence.confusion is not None:
        yield _confusion(evidence.confusion, list(map(spell, target.labels)), evidence.label)
        return
    drawn, shown = evidence.sample.rows, range(min(target.width, _MOST_FITS))
    words = f"{f'{drawn:,} of the' if drawn < evidence.rows else 'The'} rows of {evidence.label}."
    words += f" The first {len(shown)} outputs are shown." * (len(shown) < target.width)
    pictures = (fit_picture(explanation, output) for output in shown)
    yield _section("Fit and residuals", words, pictures, wide=True)


def _plane(explanation: Explanation) -> Iterator[Markup]:
    if pair := plane_inputs(explanation):
        network = explanation.network
        title = "Decision boundary" if network.target.labels else "Prediction"
        words = (
            "Over the domains of the two inputs."
            if len(network.inputs) == 2
            else "Over the two most important numeric inputs, with the rest at their usual values."
        )
        words += " A deeper colour is a likelier class." * bool(network.target.labels)
        yield _section(title, words, plane_picture(explanation, pair))


def _bqm(explanation: Explanation) -> Markup:
    view = bqm_view(explanation)
    if view.bqm is None:
        return _section("BQM", view.words)
    words = f"{view.words} Linear biases lie on the diagonal."
    return _section("BQM", words, bqm_picture(view.bqm, view.bits))


def report_page(explanation: Explanation, formula: FormulaText) -> str:
    fitted = explanation.fitted
    title = ", ".join(fitted.network.target.names)
    sections = [
        _network(explanation),
        _metrics(explanation),
        *_fits(explanation),
        _importance(explanation),
        *_plane(explanation),
        _bqm(explanation),
        _section(
            "Formula", " ".join(formula.notes), tag("pre", "\n".join(formula.lines)), wide=True
        ),
    ]
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{title} · qkanc"),
        tag("style", _STYLE),
    )
    lines = (tag("p", each) for each in explain_text.headlines(fitted))
    header = tag("header", tag("h1", title), lines)
    body = tag("body", tag("main", header, sections))
    return joined(Markup("<!DOCTYPE html>\n"), tag("html", head, body, lang="en"), "\n")

"""An explanation in the terminal, and as JSON."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from qkanc.model.fitted import Fitted, Metrics
from qkanc.model.metrics import score_statistics
from qkanc.network.network import spell
from qkanc.network.rows import count_lines
from qkanc.report.choice import choice_json, choice_lines
from qkanc.report.explanation import Explanation
from qkanc.report.networks import size_words
from qkanc.report.results import metrics_table
from qkanc.report.terminal import show, table

_MOST_INPUTS = 30
_BAR = 24
_DIGITS = 5
_MOST_POINTS_IN_JSON = 5000


@dataclass(frozen=True)
class FormulaText:
    """Some of a model's equations, the outputs first, and what to say beneath them."""

    lines: list[str]
    notes: list[str]


def shortened(blocks: Iterable[list[str]], most_lines: int | None) -> tuple[list[str], bool]:
    """The lines of the equations that fit, and whether any are cut. Only the first may be split."""
    lines: list[str] = []
    for block in blocks:
        if most_lines and len(lines) + len(block) > most_lines:
            return [*(lines or block[:most_lines]), "…"], True
        lines += block
    return lines, False


def formula_text(fitted: Fitted, full: bool, most_lines: int, columns: int) -> FormulaText:
    from qkanc.export.formula import MOST_POINTS, point_count
    from qkanc.export.formula_text import LEGEND, text_blocks
    from qkanc.export.source_text import input_notes

    is_writable = point_count(fitted) <= MOST_POINTS
    full = full and is_writable
    blocks = text_blocks(fitted, None if full else _DIGITS, columns)
    lines, is_cut = shortened(blocks, None if full else most_lines)
    notes = [*output_rule(fitted), LEGEND, *input_notes(fitted.network)]
    if not full:
        cut = "The other equations are left out, and numbers" if is_cut else "Numbers"
        way = "--full gives the exact formula" if is_writable else "the whole is too long to write"
        notes.append(f"{cut} are rounded: {way}.")
    return FormulaText(lines, notes)


def headlines(fitted: Fitted) -> list[str]:
    size = f"A {fitted.network.widths} network: {size_words([edge for edge, _ in fitted.curves])}."
    return [size, *choice_lines(fitted.outcome.choice, fitted.recipe.loss)]


def output_rule(fitted: Fitted) -> list[str]:
    """How a classifier's output nodes become a label."""
    target, loss = fitted.network.target, fitted.recipe.loss
    if len(target.labels) > 2:
        return [f"The class with the largest {loss.node_meaning} is predicted."]
    if not target.labels:
        return []
    no, yes = map(spell, target.labels)
    return [
        f"The prediction is {yes} where the output is above {fitted.recipe.cut:.6g}, else {no}."
    ]


def all_metrics(explanation: Explanation) -> dict[str, Metrics]:
    """The metrics by set: those saved from training, then those of the table given."""
    fitted, evidence = explanation.fitted, explanation.evidence
    found = dict(fitted.metrics)
    if not found and not fitted.network.target.labels:
        found = {name: score_statistics(fitted, own) for name, own in fitted.statistics.items()}
    if evidence and evidence.metrics:
        found[evidence.label + " " * (evidence.label in found)] = evidence.metrics
    return found


def effect_words(explanation: Explanation) -> str:
    """The legend for the importance figures."""
    target = explanation.network.target
    if len(target.names) > 1:
        return "An input's share is its part in the variance of the outputs."
    what = "a class's probability" if target.labels else target.names[0]
    return f"Effect: the standard deviation that an input gives {what}, the others held still."


def row_notes(explanation: Explanation) -> list[str]:
    evidence = explanation.evidence
    if evidence and not evidence.metrics:
        name = explanation.network.target.names[0]
        return [f"{evidence.label} has no values of {name}, so the fit is not measured on it."]
    return (
        list(count_lines(evidence.metrics, evidence.label)) if evidence and evidence.metrics else []
    )


def show_explanation(explanation: Explanation, formula: FormulaText, full: bool) -> None:
    ranked, metrics = explanation.importances, all_metrics(explanation)
    shown = ranked if full else ranked[:_MOST_INPUTS]
    longest = ranked[0].share or 1.0
    rows: list[list[object]] = [
        [
            each.name,
            f"{each.share:6.1%}",
            _short(each.effect),
            "█" * round(_BAR * each.share / longest),
        ]
        for each in shown
    ]
    if others := ranked[len(shown) :]:
        rows.append(
            [f"… {len(others):,} more", f"{sum(each.share for each in others):6.1%}", None, ""]
        )
    show(
        *headlines(explanation.fitted),
        "",
        metrics_table(metrics, bool(explanation.network.target.labels)) if metrics else None,
        *(f"{note}\n" for note in row_notes(explanation)),
        table("Importance", ["input", " share", "effect", ""], rows),
        f"Measured over {explanation.basis}.",
        effect_words(explanation),
        "",
        *formula.lines,
        "",
        *formula.notes,
    )


def _short(effect: float | None) -> float | None:
    return None if effect is None else float(f"{effect:.3g}")


def equations_json(fitted: Fitted, full: bool) -> list[dict[str, str]] | None:
    """The exact equations. A large model has them only if `full`, and a huge one never."""
    from sympy import sstr

    from qkanc.export.formula import MOST_POINTS, equations, point_count

    if point_count(fitted) > (MOST_POINTS if full else _MOST_POINTS_IN_JSON):
        return None
    return [
        {"symbol": symbol.name, "expression": sstr(value, order="none", full_prec=False)}
        for symbol, value in equations(fitted)
    ]


def explanation_json(explanation: Explanation) -> dict[str, Any]:
    fitted, evidence = explanation.fitted, explanation.evidence
    confusion = evidence.confusion if evidence else None
    return {
        "choice": choice_json(fitted.outcome.choice, fitted.recipe.loss),
        "importance": [
            {"input": each.name, "share": each.share, "effect": each.effect}
            for each in explanation.importances
        ],
        "measured_over": "rows" if explanation.is_observed else "domains",
        "metrics": evidence.metrics if evidence else None,
        "classes": list(explanation.network.target.labels) or None,
        "confusion": None if confusion is None else confusion.tolist(),
    }

"""An explanation in the terminal, and as JSON."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import isnan
from typing import TYPE_CHECKING, Any

import numpy as np

from qkanc.model.fitted import Fitted, Metrics
from qkanc.network.defaults import is_wide
from qkanc.network.network import spell
from qkanc.network.rows import count_lines
from qkanc.report.choice import choice_json, choice_lines
from qkanc.report.effect_pictures import extremes
from qkanc.report.effects import Effect
from qkanc.report.explanation import MOST_EFFECTS, Explanation
from qkanc.report.networks import size_words
from qkanc.report.results import metrics_table
from qkanc.report.terminal import show, table
from qkanc.report.verdict import details, headline, saved_metrics

if TYPE_CHECKING:
    from rich.table import Table

_MOST_INPUTS = 20
_BAR = 10
_DIGITS = 5
_MOST_POINTS_IN_JSON = 5000
_MOST_POINTS_UNASKED, _MOST_LINES_UNASKED = 40, 8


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
    if is_wide(fitted.network.widths) and not full:  # its first lines would say nothing
        way = "--full gives it" if is_writable else "it is too long to write"
        return FormulaText([], [*output_rule(fitted), f"The formula is left out: {way}."])
    blocks = text_blocks(fitted, None if full else _DIGITS, columns)
    lines, is_cut = shortened(blocks, None if full else most_lines)
    notes = [*output_rule(fitted), LEGEND, *input_notes(fitted.network)]
    if not full:
        cut = "The other equations are left out, and numbers" if is_cut else "Numbers"
        way = "--full gives the exact formula" if is_writable else "the whole is too long to write"
        notes.append(f"{cut} are rounded: {way}.")
    return FormulaText(lines, notes)


def terminal_formula(explanation: Explanation, full: bool, columns: int) -> FormulaText:
    """Any short formula. The model's own equations only if they are few, or with `full`."""
    from qkanc.export.formula import MOST_POINTS, point_count

    fitted, short = explanation.fitted, explanation.short_formula
    opening = [str(short), "", short.remark] if short else []
    is_writable = point_count(fitted) <= MOST_POINTS
    if full and is_writable:
        own = formula_text(fitted, True, 0, columns)
        return FormulaText([*opening, *[""] * bool(short), *own.lines], own.notes)
    way = "--full gives the model's exact equations."
    way = way if is_writable else "The model's own equations are too long to write."
    if short:
        return FormulaText([str(short)], [short.remark, way])
    if point_count(fitted) <= _MOST_POINTS_UNASKED:
        own = formula_text(fitted, False, _MOST_LINES_UNASKED, columns)
        if own.lines[-1:] != ["…"]:
            return own
    is_number = fitted.network.target.width == 1 and not fitted.network.target.labels
    further = ["No short formula was found for it; `qkanc formula` searches further."] * is_number
    return FormulaText([], [*output_rule(fitted), *further, way])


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
    found, evidence = saved_metrics(explanation.fitted), explanation.evidence
    if evidence and (judged := evidence.judged):
        found[judged.set or evidence.label + " " * (evidence.label in found)] = judged.metrics
    return found


def row_notes(explanation: Explanation) -> list[str]:
    evidence = explanation.evidence
    if not (evidence and evidence.judged):
        return []
    return list(count_lines(evidence.judged.metrics, evidence.judged.set or evidence.label))


def missing(explanation: Explanation) -> Iterator[str]:
    """What could not be shown, and how to get it."""
    evidence, target = explanation.evidence, explanation.network.target
    what = "ROC and calibration" if target.labels else "the predictions beside the truth"
    if evidence is None:
        yield f"This is from the model alone. Give a table with {target.names[0]} to see {what}."
    elif not evidence.judged:
        yield f"{evidence.label} has no values of {target.names[0]}, which are needed for {what}."
    few = f"{evidence.label} has too few rows. " if evidence else ""
    if explanation.origin == "sketch":
        yield f"{few}Effects are measured on simulated rows, spread as the training rows were."
    elif explanation.origin == "domains":
        yield (
            f"{few}This model does not know where its rows lay. So effects span each input's whole "
            "domain, with no bands, and no pairs are shown."
        )


def _importance_table(explanation: Explanation, full: bool) -> "Table":
    ranked = explanation.importances
    shown, longest = ranked if full else ranked[:_MOST_INPUTS], ranked[0].share or 1.0
    rows: list[list[object]] = []
    for place, each in enumerate(shown):
        share = [f"{each.share:.1%}", "█" * round(_BAR * each.share / longest)]
        own = explanation.effects_of(each.input) if place < MOST_EFFECTS else []
        ends = [
            extremes(effect, explanation.effect_units, explanation.shown) or ("", "")
            for effect in own
        ]
        rows.append([each.name, *share, *(ends[0] if len(own) == 1 else ("", ""))])
        if len(own) > 1:
            parts = (f"  {effect.name[len(each.name) + 2 : -1]}" for effect in own)
            rows += ([name, "", "", *words] for name, words in zip(parts, ends, strict=True))
    if others := ranked[len(shown) :]:
        rows.append([f"… {len(others):,} more", f"{sum(e.share for e in others):.1%}", "", "", ""])
    title = f"What moves {explanation.effect_units.subject()} from the average"
    return table(title, ["input", "share", "", "lowest", "highest"], rows, right=[1])


def show_explanation(explanation: Explanation, formula: FormulaText, full: bool) -> None:
    fitted, units, ranked = explanation.fitted, explanation.units, explanation.scores
    metrics = all_metrics(explanation)
    pairs = [
        [" and ".join(each.names), explanation.effect_units.change(each.strength, signed=False)]
        for each in explanation.pairs
        if each.strength
    ]
    show(
        *(headline(units, each) for each in ranked[:1]),
        *details(fitted, units, ranked),
        "",
        metrics_table(metrics, units.are_chances) if metrics else None,
        *(f"{note}\n" for note in row_notes(explanation)),
        _importance_table(explanation, full),
        table("Inputs that act together", ["pair", "adds"], pairs, right=[1]) if pairs else None,
        *missing(explanation),
        f"Measured over {explanation.basis}." if explanation.origin == "rows" else None,
        "",
        *headlines(fitted),
        *(["", *formula.lines, ""] if formula.lines else []),
        *formula.notes,
    )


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


def _listed(values: np.ndarray | None) -> list | None:
    return None if values is None else values.tolist()


def _effect_json(effect: Effect) -> dict[str, Any]:
    own = effect.values.tolist()
    numbers = [None if isnan(each) else each for each in own]
    return {
        "name": effect.name,
        "values": list(map(effect.factor.spell, own)) if effect.factor.levels else numbers,
        "changes": effect.changes.tolist(),
        "margins": _listed(effect.margins),
    }


def explanation_json(explanation: Explanation) -> dict[str, Any]:
    fitted, evidence = explanation.fitted, explanation.evidence
    whole, labels = evidence and evidence.whole, explanation.network.target.labels
    scores = [
        {"set": each.name, "standing": each.standing, "rows": each.metrics["rows"]}
        | {"measure": each.measure, "model": each.value, "trivial": each.trivial}
        for each in explanation.scores
    ]
    short = explanation.short_formula
    return {
        "scores": scores,
        "formula": short and short.formula.to_json(),
        "choice": choice_json(fitted.outcome.choice, fitted.recipe.loss),
        "importance": [
            {"input": each.name, "share": each.share, "effect": each.effect}
            for each in explanation.importances
        ],
        "effects": list(map(_effect_json, explanation.effects)),
        "pairs": [
            {"inputs": e.names, "strength": e.strength} for e in explanation.pairs if e.strength
        ],
        "measured_over": explanation.origin,
        "metrics": whole.metrics if whole else None,
        "classes": list(labels) or None,
        "confusion": whole.confusion.tolist() if whole and labels else None,
    }

"""A short closed formula that is as good as a model, if a brief search finds one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from qkanc.report.behaviour import Behaviour
from qkanc.report.verdict import Score

if TYPE_CHECKING:
    from qkanc.formulas.front import Formula
    from qkanc.formulas.table import Numbers

_EFFORT, _SEARCHED_ROWS, _FEWEST_ROWS, _MOST_ROWS = 0.05, 300, 40, 2000
_MOST_INPUTS, _MOST_BITS = 8, 110
# An input with a smaller share of the importance is not offered to the search.
_LEAST_SHARE = 1e-5
# On the true values, a formula's error may be this many times the model's.
_AS_GOOD = 1.05
# Without them, its distance from the model may be this share of the model's error, which adds
# about as much. A nearly exact model's error is mostly its own, and the law lies that far from it.
_NEAR, _NEAR_IF_EXACT, _NEARLY_EXACT = 0.33, 3.0, 0.01


@dataclass(frozen=True)
class ShortFormula:
    """If `is_of_truth`, the formula's error is on the true values, and else on the predictions."""

    target: str
    formula: "Formula"
    model_error: float
    is_of_truth: bool

    def __str__(self) -> str:
        from qkanc.export.formula_text import plain_name

        return f"{plain_name(self.target)} = {self.formula.text}"

    @property
    def remark(self) -> str:
        own, other = f"{self.formula.error:.3g}", f"{self.model_error:.3g}"
        if self.is_of_truth:
            return f"This formula does as well as the model: its error is {own}, against {other}."
        return f"This formula follows the model to within {own}; the model's own error is {other}."


def short_formula(model: Behaviour, score: Score, shares: dict[int, float]) -> ShortFormula | None:
    """`shares` are the inputs' importances. Only a model of one number is tried."""
    if score.measure != "rmse":
        return None
    error, predictions, evidence = (
        _fair_error(model, score),
        model.predictions[:, 0],
        model.evidence,
    )
    whole = evidence.whole if evidence and model.origin == "rows" else None
    is_of_truth = bool(whole and not whole.weight and whole.sample.rows == len(predictions))
    y = whole.truth[:, 0] if whole and is_of_truth else predictions
    if (found := _numbers(model, shares, y)) is None:
        return None

    from qkanc.formulas.front import front_of, split

    numbers, kept = found
    front = front_of(numbers, 0, _EFFORT, _SEARCHED_ROWS)
    if is_of_truth:
        # The same rows are the fairest to compare on, unless the model was trained on them.
        held = kept[split(len(kept), 0)[1]]
        on_held = float(np.sqrt(np.mean((predictions - y)[held] ** 2)))
        on_all = float(np.sqrt(np.mean((predictions - y) ** 2)))
        error = on_held * max(error / on_all, 1) if on_all else error
        allowed = _AS_GOOD * error
    else:
        allowed = max(_NEAR * error, min(_NEAR_IF_EXACT * error, _NEARLY_EXACT * y.std()))
    allowed = max(allowed, 1e-9 * y.std())
    first = [front.best] * (is_of_truth and not front.is_approximate)
    for each in (*first, *front.formulas):
        if each.error <= allowed and each.bits <= _MOST_BITS:
            return ShortFormula(model.network.target.names[0], each, error, is_of_truth)
    return None


def _fair_error(model: Behaviour, score: Score) -> float:
    """A formula's error is held out, so the model's should be too, where that is known."""
    choice = model.fitted.outcome.choice
    if score.standing == "trained" and choice and model.fitted.recipe.loss.measure == "rmse":
        return max(score.value, choice.error or 0.0)
    return score.value


def _numbers(
    model: Behaviour, shares: dict[int, float], y: np.ndarray
) -> tuple["Numbers", np.ndarray] | None:
    """The inputs that matter, and the rows that are used. None unless a formula can have all."""
    inputs = model.network.inputs
    chosen = sorted(k for k, share in shares.items() if share > _LEAST_SHARE)
    strong = [k for k, share in shares.items() if share > 100 * _LEAST_SHARE]
    if not strong or len(strong) > _MOST_INPUTS or any(inputs[k].kind == "date" for k in strong):
        return None

    from qkanc.base.errors import InputError, Place
    from qkanc.drafting.profile import Cells, Profile
    from qkanc.formulas.table import numbers_of
    from qkanc.network.network import spell

    chosen = [k for k in chosen if inputs[k].kind != "date"]
    cells, target = model.cells[chosen], model.network.target.names[0]
    is_usable = np.isfinite(cells).all(axis=0) & np.isfinite(y)
    kept = np.flatnonzero(is_usable)
    if len(kept) < max(_FEWEST_ROWS, 0.9 * len(y)):
        return None
    kept = np.random.default_rng(0).permutation(kept)[:_MOST_ROWS]
    columns = {target: Cells(y[kept])}
    for index, own in zip(chosen, cells[:, kept], strict=True):
        labels = tuple(map(spell, inputs[index].categories))
        columns[inputs[index].name] = (
            Cells(np.minimum(own, len(labels) - 1), labels) if labels else Cells(own)
        )
    try:
        numbers = numbers_of(Profile(columns, {}, True), target, Place(""))
    except InputError:
        return None
    return None if any(inputs[k].name in numbers.left_out for k in strong) else (numbers, kept)

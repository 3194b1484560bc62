"""How good a model is beside the trivial one, in plain words, on the fairest rows at hand."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import isclose

import numpy as np

from qkanc.language.checker import check_scope
from qkanc.language.problems import counted
from qkanc.language.spec import HoldoutSpec
from qkanc.losses.deviance import Deviance
from qkanc.losses.robust import Quantile, quantiles
from qkanc.model.fitted import Fitted, Metrics
from qkanc.model.metrics import score_statistics
from qkanc.network.network import spell
from qkanc.report.evidence import INTERVAL_LEVEL, Observations, Scored, Standing, intervals_of
from qkanc.report.scales import amount, quoted
from qkanc.report.units import Units
from qkanc.statistics.sums import target_moments

_FAIREST_FIRST: tuple[Standing, ...] = ("held out", "unknown", "trained")
_FEW_ROWS = 50
_MEASURES = {
    "accuracy": "right answers",
    "rmse": "typical error",
    "r2": "explained",
    "quantile": "quantile loss",
}


@dataclass(frozen=True)
class Score:
    """The model's figure on some rows, and that of the trivial model where it is known.

    `measure` is a key of `metrics`. `scored` has the rows themselves, if they are at hand. If it
    `is_refitted`, the model went on to learn from these rows after it was scored on them.
    """

    name: str
    standing: Standing
    metrics: Metrics
    measure: str
    trivial: float | None
    guess: str
    scored: Scored | None = None
    is_refitted: bool = False

    @property
    def value(self) -> float:
        return self.metrics[self.measure]


def saved_metrics(fitted: Fitted) -> dict[str, Metrics]:
    if fitted.metrics or fitted.network.target.labels:
        return dict(fitted.metrics)
    return {name: score_statistics(fitted, own) for name, own in fitted.statistics.items()}


def _measure(fitted: Fitted) -> str:
    """A squared error says little of a quantile, or of counts that are mostly chance."""
    target, loss = fitted.network.target, fitted.recipe.loss
    if isinstance(loss, Quantile | Deviance):
        return loss.name
    return "accuracy" if target.labels else "rmse" if target.width == 1 else "r2"


def measure_words(measure: str) -> str:
    return _MEASURES.get(measure, "deviance")


def _guess(fitted: Fitted, shares: np.ndarray | None) -> str:
    """What the trivial model does."""
    target = fitted.network.target
    if target.labels:
        label = (
            "the commonest class"
            if shares is None
            else quoted(spell(target.labels[shares.argmax()]))
        )
        return f"always answering {label}"
    if target.exposure:
        return f"a flat rate per unit of {target.exposure}"
    is_quantile = isinstance(fitted.recipe.loss, Quantile)
    return "the best single number" if is_quantile else "always guessing the average"


def _refits(fitted: Fitted) -> bool:
    rule = None if fitted.recipe.has_updates else check_scope(fitted.scope).data.sets.get("test")
    return isinstance(rule, HoldoutSpec) and rule.refit


def _is_short(explained: float | None) -> bool:
    """Whether a share explained is known, and far enough from 1 to give the whole from the rest."""
    return explained is not None and explained < 1 - 1e-12


def _of_saved(fitted: Fitted, name: str, metrics: Metrics) -> Score:
    measure, target, shares, trivial = _measure(fitted), fitted.network.target, None, None
    if target.labels and name in fitted.counted:
        if fitted.counted[name].tally.rows == metrics["rows"]:
            means = target_moments(fitted.network, fitted.counted[name])[0]
            shares = means if target.width > 1 else np.append(1 - means, means)
            trivial = float(shares.max())
    elif measure == "r2":
        trivial = 0.0
    elif measure == "rmse" and _is_short(metrics.get("r2")):
        trivial = metrics["rmse"] / (1 - metrics["r2"]) ** 0.5
    elif _is_short(metrics.get("d2")):
        trivial = metrics[measure] / (1 - metrics["d2"])
    is_learnt = name in {term.set for term in fitted.recipe.errors}
    standing: Standing = "trained" if is_learnt else "held out"
    is_refitted = name == "test" and name not in fitted.counted and _refits(fitted)
    return Score(
        name, standing, metrics, measure, trivial, _guess(fitted, shares), None, is_refitted
    )


def _of_rows(fitted: Fitted, label: str, scored: Scored) -> Score:
    measure, shares = _measure(fitted), None
    if fitted.network.target.labels:
        is_whole = scored.weight is None
        shares = scored.confusion.sum(axis=1) if is_whole else scored.weights @ scored.truth
    trivial = scored.trivial[measure] if shares is None else float(shares.max() / shares.sum())
    name, guess = scored.set or label, _guess(fitted, shares)
    return Score(name, scored.standing, scored.metrics, measure, trivial, guess, scored)


def _are_alike(table: Score, saved: Score) -> bool:
    """Whether the rows are the same, as those of `update --test` may be, which leave no hash."""
    pairs = ([each.metrics.get(key) for each in (table, saved)] for key in ("rows", "mse"))
    return not saved.is_refitted and all(a and b and isclose(a, b) for a, b in pairs)


def scores(fitted: Fitted, evidence: Observations | None) -> list[Score]:
    """The table's score and the saved ones, the fairest first."""
    found = []
    if evidence and evidence.judged:
        found.append(_of_rows(fitted, evidence.label, evidence.judged))
    for name, own in reversed(saved_metrics(fitted).items()):
        saved, table = _of_saved(fitted, name, own), found[0] if found else None
        if table and table.standing == "unknown" and _are_alike(table, saved):
            found[0] = replace(table, standing=saved.standing)
        elif not (table and table.scored and table.scored.set == name):
            found.append(saved)
    known = [each for each in found if each.metrics.get(each.measure) is not None]
    return sorted(known, key=lambda each: _FAIREST_FIRST.index(each.standing))


def written(units: Units, measure: str, value: float) -> str:
    if measure in ("accuracy", "r2"):
        return f"{value:.1%}".replace("-", "−")
    return units.value(value) if measure == "rmse" else amount(value)


def rows_words(score: Score) -> str:
    rows = counted(score.metrics["rows"], "row")
    if score.standing == "unknown":
        return f"the {rows} of {score.name}"
    if score.is_refitted:
        return f"{rows} that it had not yet been trained on"
    return f"{rows} that it {'was' if score.standing == 'trained' else 'was not'} trained on"


def headline(units: Units, score: Score) -> str:
    """The model beside the trivial one, in a sentence or two."""
    own = written(units, score.measure, score.value)
    said = {
        "accuracy": f"is right for {own} of them",
        "rmse": f"is typically off by {own}",
        "r2": f"explains {own} of how the outputs vary",
    }.get(score.measure, f"has an error ({measure_words(score.measure)}) of {own}")
    found = f"On {rows_words(score)}, the model {said}"
    if score.trivial is None:
        return f"{found}."
    trivial = written(units, score.measure, score.trivial)
    found += f", against {trivial} for {score.guess}."
    is_share = score.measure in ("accuracy", "r2")
    error, other = (1 - each if is_share else each for each in (score.value, score.trivial))
    if error >= 0.999 * other or own == trivial:
        return f"{found} By this measure it is no better."
    what = "fewer mistakes" if score.measure == "accuracy" else "less error"
    gain = 1 - error / other
    return f"{found} That is {min(gain, 0.999):.{int(not 0.095 < gain < 0.99)}%} {what}."


def details(fitted: Fitted, units: Units, ranked: list[Score]) -> Iterator[str]:
    """What else a reader needs, in order to judge the headline."""
    if not ranked:
        yield "This model was saved without its scores. Give a table with the target to judge it."
        return
    first = ranked[0]
    yield from _of_classes(units, first) if units.are_chances else _of_numbers(fitted, units, first)
    if first.standing == "trained":
        yield (
            "A model flatters itself on its own rows. For a fair figure, give other rows, or train "
            "with `test = holdout(0.2)`."
        )
    elif first.metrics["rows"] < _FEW_ROWS:
        yield "With so few rows, these figures are rough."
    if first.is_refitted:
        yield "It was then trained again with those rows too."
    if all(each.trivial is None for each in ranked):
        yield "Give a table with the target to see it beside a trivial model."
    for other in (each for each in ranked if each.standing == "unknown"):
        yield (
            f"{f'{headline(units, other)} ' * (other is not first)}If the model was trained on "
            f"some rows of {other.name}, that flatters it."
        )


def _of_classes(units: Units, score: Score) -> Iterator[str]:
    own, label = score.metrics, quoted(units.series[0])
    if own.get("auc") is not None:
        which = "a class" if units.series[1:] else label
        yield (
            f"Shown one row of {which} and one that is not, it tells which is which "
            f"{own['auc']:.0%} of the time (AUC). Guessing gets 50%."
        )
    if not units.series[1:]:
        yield (
            f"It answers {label} where its chance is above {100 * own.get('threshold', 0.5):.3g}%. "
            f"So it finds {own['recall']:.0%} of those rows (recall), and {own['precision']:.0%} "
            "of such answers are right (precision)."
        )


def _of_numbers(fitted: Fitted, units: Units, score: Score) -> Iterator[str]:
    loss, scored = fitted.recipe.loss, score.scored
    if isinstance(loss, Quantile):
        aim = f"It aims to have {100 * loss.level:g}% of the true values at or below its prediction"
        below = score.metrics.get("below")
        yield f"{aim}{'' if below is None else f', and has {below:.1%}'}."
        return
    if scored and len(units.series) == 1:
        misses = np.abs(scored.truth - scored.predicted)
        half, most = map(units.value, quantiles(misses, scored.weights, [0.5, 0.9])[:, 0])
        yield f"Half of its predictions are off by {half} or less, 9 in 10 by {most} or less."
    if scored and score.standing != "trained" and (intervals := intervals_of(fitted)):
        held = intervals.score(scored.rows, scored.weight)["coverage"]
        yield f"Its {INTERVAL_LEVEL:.0%} intervals hold the truth for {held:.1%} of these rows."
    if score.measure == "rmse":
        yield "The typical error is a root mean square (RMSE), so large misses count most."
    elif isinstance(loss, Deviance):
        yield (
            "Deviance weighs each miss against the size that was expected, and 0 is perfect. Where "
            "single rows are mostly chance, as claims are, a gain of a few percent is a real one."
        )

"""What a run achieved: as tables, and as JSON."""

from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from qkanc.model.class_metrics import CLASS_FIGURES
from qkanc.model.fitted import POSITIVE, Fitted, Metrics
from qkanc.model.loss_metrics import LOSS_FIGURES
from qkanc.model.metrics import OTHER_LOSSES
from qkanc.network.rows import count_lines
from qkanc.report.budget import budget_json
from qkanc.report.choice import choice_json

if TYPE_CHECKING:
    from rich.table import Table

_MOST_CURVES_LISTED = 1000


def result_json(fitted: Fitted, path: str, seconds: float) -> dict[str, Any]:
    outcome = fitted.outcome
    curves = (
        dict(zip(("from", "to"), fitted.network.ends(edge), strict=True))
        for edge, _ in fitted.curves
    )
    return {
        "metrics": fitted.metrics,
        "objective": {
            "value": outcome.value,
            "lower_bound": outcome.lower_bound,
            "continuous": outcome.relaxed,
        },
        "stages": [asdict(stage) for stage in outcome.stages],
        "seconds": {"total": seconds},
        "model": path,
        "solver": outcome.solver,
        "sampling": dict(outcome.usage) or None,
        "interrupted": outcome.interrupted,
        "retrainable": bool(fitted.counted),
        "inputs": [each.name for each in fitted.network.inputs],
        "widths": fitted.network.widths,
        "choice": choice_json(outcome.choice, fitted.recipe.loss),
        "budget": budget_json(fitted.network, fitted.recipe.budget),
        "curves": list(curves) if len(fitted.curves) <= _MOST_CURVES_LISTED else None,
    }


def shown_figures(metrics: Collection[Metrics], classes: bool) -> list[str]:
    keys = (
        [*CLASS_FIGURES, *OTHER_LOSSES]
        if classes
        else [*OTHER_LOSSES, *LOSS_FIGURES, "rmse", "mse", "r2"]
    )
    return [key for key in keys if any(each.get(key) is not None for each in metrics)]


def metrics_table(metrics: Mapping[str, Metrics], classes: bool) -> "Table":
    from qkanc.report.terminal import table

    keys = ["rows", *shown_figures(metrics.values(), classes)]
    rows = [[name, *(each.get(key) for key in keys)] for name, each in metrics.items()]
    title = "Metrics" if classes else "Metrics (predicting the mean has r2 = 0)"
    if "d2" in keys:
        title = f"Metrics ({keys[1]} is the mean deviance, and d2 the share of it explained)"
    if "below" in keys:
        title = "Metrics (quantile is the pinball loss; below is a share of the targets)"
    if own := next((each for each in metrics.values() if POSITIVE in each), None):
        title += f" (the positive class is {own[POSITIVE]}, above {own.get('threshold', 0.5):g})"
    return table(title, ["set", *keys], rows)


def objective_line(fitted: Fitted) -> str:
    terms = []
    for term in fitted.recipe.terms:
        name = fitted.recipe.loss.call(term.set) if term.set else term.kind
        weight = (
            ""
            if term.weight == 1
            else f"{term.weight:g} * "
            if term.weight is not None
            else "auto * "
        )
        if term.weight is None and term.kind in fitted.weights:
            chosen = fitted.weights[term.kind]
            ends = dict.fromkeys(f"{each:.2g}" for each in (np.min(chosen), np.max(chosen)))
            weight = f"auto ({' to '.join(ends)}) * "
        terms.append(weight + name)
    outcome = fitted.outcome
    line = f"Objective: {' + '.join(terms)} = {outcome.value:.6g}"
    if outcome.lower_bound is None:
        return line
    if not outcome.lower_bound:
        return f"{line}. These rows prove no lower bound above 0"
    gap = max(outcome.value - outcome.lower_bound, 0)
    return f"{line}, which is {gap:.3g} above the lower bound of {outcome.lower_bound:.6g}"


def show_result(fitted: Fitted) -> None:
    from qkanc.report.sampling import sampling_tables
    from qkanc.report.terminal import show, table

    stages = [(each.name, each.objective, f"{each.seconds:.3f}") for each in fitted.outcome.stages]
    show(
        table("Stages", ["stage", "objective", "seconds"], stages),
        *sampling_tables(fitted.outcome.solver, fitted.outcome.usage),
        metrics_table(fitted.metrics, bool(fitted.network.target.labels)),
        *(line for name, each in fitted.metrics.items() for line in count_lines(each, name)),
        objective_line(fitted),
    )

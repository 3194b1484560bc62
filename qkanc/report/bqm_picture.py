"""A trained model's BQM, or a window of it, as a heat map."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from qkanc.base.errors import InputError
from qkanc.base.threads import serial_blas
from qkanc.data.rows import take
from qkanc.objective.objective import Objective
from qkanc.objective.rows import rows_of
from qkanc.report.evidence import evenly
from qkanc.report.explanation import Explanation
from qkanc.report.markup import Markup, tag
from qkanc.report.svg import INK, Axes, blend, canvas, text
from qkanc.retraining.updating import standing_task
from qkanc.strategies.window_search import first_window
from qkanc.training.driver import Driver
from qkanc.training.reading import loss_over
from qkanc.training.task import Task

if TYPE_CHECKING:
    import dimod

_WINDOW_VARIABLES, _ROWS = 128, 2000
_LEFT, _TOP, _SIDE = 68, 10, 320
_MOST_CELLS = _SIDE
_MOST_DECADES = 8
_SIGNS = "#17438f", "#7fa8e6", "#ffffff", "#f0a070", "#a8281e"


@dataclass(frozen=True)
class BqmView:
    """The BQM to draw, if any, and its caption. Variables after the first `bits` are auxiliary."""

    words: str
    bqm: "dimod.BinaryQuadraticModel | None" = None
    bits: int = 0


def bqm_view(explanation: Explanation) -> BqmView:
    fitted, evidence = explanation.fitted, explanation.evidence
    network, recipe = fitted.network, fitted.recipe
    if not fitted.lattice.top.any():
        return BqmView("Every curve is switched off, so there is nothing left to encode.")
    reason = Task(network, recipe, fitted.scope).why_no_bqm()
    opening = f"This model has no exact BQM: {reason[0]}. " if reason else ""
    if fitted.statistics:
        driver = Driver(standing_task(fitted))
        if not reason:
            exact = driver.lower()
            bqm, extra = exact.bqm, len(exact.products)
            words = (
                f"The exact BQM: {bqm.num_variables - extra:,} bits, {extra:,} auxiliaries and "
                f"{bqm.num_interactions:,} couplings. A model's energy is its objective."
            )
            return BqmView(words, bqm, bqm.num_variables - extra)
        objective, origin = driver.plan().objective, "the saved statistics"
    elif evidence and evidence.whole:
        sample = take(evidence.sample, evenly(evidence.sample.rows, _ROWS))
        try:
            rows = rows_of(network, sample, evidence.whole.weight)
        except InputError as error:
            return BqmView(
                f"{opening}No window can be made from these rows: {error.diagnostics[0].message}."
            )
        loss = loss_over(network, recipe, {str(term.set): rows for term in recipe.errors})
        objective = Objective(network.wiring, loss, fitted.weights)
        origin = f"{sample.rows:,} rows of {evidence.label}"
    else:
        return BqmView(
            f"{opening}Its windows are made from rows, which the model does not hold: give "
            "a table with the target after the model to see one."
        )
    with serial_blas:
        bqm = first_window(objective, fitted.lattice, fitted.levels, _WINDOW_VARIABLES, 0).bqm
    words = (
        f"{opening}This is the first window of the stepwise strategy, at the trained model and "
        f"from {origin}: {bqm.num_variables} variables, each of which moves a control point up "
        "or down by one step."
    )
    return BqmView(words, bqm, bqm.num_variables)


def bias_matrix(bqm: "dimod.BinaryQuadraticModel") -> np.ndarray:
    """The biases as a matrix, linear ones on the diagonal. A shared cell shows the largest."""
    linear, (rows, columns, couplings), _ = bqm.to_numpy_vectors(sort_labels=False)
    side, own = min(len(linear), _MOST_CELLS), np.arange(len(linear))
    cells = own * side // len(linear)
    highest, lowest = np.zeros((2, side * side))
    for first, second, biases in (own, own, linear), (rows, columns, couplings):
        places = cells[first] * side + cells[second]
        np.maximum.at(highest, places, biases)
        np.minimum.at(lowest, places, biases)
    highest, lowest = highest.reshape(side, side), lowest.reshape(side, side)
    highest, lowest = np.maximum(highest, highest.T), np.minimum(lowest, lowest.T)
    return np.where(highest >= -lowest, highest, lowest)


def bqm_picture(bqm: "dimod.BinaryQuadraticModel", bits: int) -> Markup:
    matrix, count = bias_matrix(bqm), bqm.num_variables
    powers = np.log10(np.abs(matrix), out=np.full(matrix.shape, -np.inf), where=matrix != 0)
    found = powers[matrix != 0] if matrix.any() else np.zeros(1)
    top = int(np.ceil(found.max()))
    decades = int(np.clip(top - np.floor(np.quantile(found, 0.05)), 2, _MOST_DECADES))
    shades = np.sign(matrix) * np.clip((powers - top) / decades + 1, 0, 1)
    axes = Axes(_LEFT, _TOP, _SIDE, _SIDE, (0, count), (0, count))
    bar = Axes(_LEFT + _SIDE + 14, _TOP, 14, _SIDE, (0, 1), (-decades, decades))
    parts = [
        axes.bitmap(blend((shades + 1) / 2, *_SIGNS), smooth=False),
        axes.box(),
        axes.x_ticks(),
        text(_LEFT + _SIDE / 2, axes.bottom + 34, "variable", 12, fill=INK),
        bar.bitmap(blend(np.linspace(1, 0, 65)[:, None], *_SIGNS)),
        bar.box(),
        text(
            bar.left + 19, float(bar.y(0)) + 4, f"0 to ±{10.0 ** (top - decades):g}", anchor="start"
        ),
    ]
    for step in range(decades, 0, -1 - decades // 5):
        for sign, mark in (1, "+"), (-1, "−"):
            words = f"{mark}{10.0 ** (top - decades + step):g}"
            parts.append(text(bar.left + 19, float(bar.y(sign * step)) + 4, words, anchor="start"))
    if bits < count:
        edge = _SIDE * bits / count
        path = f"M{_LEFT + edge:.1f} {_TOP}v{_SIDE}M{_LEFT} {_TOP + edge:.1f}h{_SIDE}"
        parts.append(tag("path", d=path, stroke=INK, stroke_dasharray="4 3"))
        parts.append(text(_LEFT - 5, _TOP + 4 + edge / 2, "bits", anchor="end"))
        parts.append(text(_LEFT - 5, _TOP + 4 + (_SIDE + edge) / 2, "auxiliaries", anchor="end"))
    return canvas(500, 372, "The BQM's biases", parts)

"""Plots of a model's fit and residuals, and of its prediction over two inputs."""

import numpy as np

from qkanc.network.network import spell
from qkanc.network.rows import category_codes, target_columns
from qkanc.report.explanation import Explanation
from qkanc.report.markup import Markup
from qkanc.report.svg import (
    INK,
    Axes,
    Span,
    blend,
    canvas,
    colour,
    padded,
    rectangle,
    rgb,
    text,
)

_PIXELS = 240
_HEIGHTS = "#30306e", "#2f7f9d", "#62bd8e", "#f6e96b"
_MOST_IN_A_LEGEND = 10


def _frame(axes: Axes, across: str, up: str, rules: bool = True) -> list:
    return [axes.y_ticks(rules=rules), axes.x_ticks(), axes.box(), axes.titles(across, up)]


def fit_picture(explanation: Explanation, output: int) -> Markup:
    """Predictions against the truth, and residuals against predictions."""
    assert explanation.evidence
    target = explanation.network.target
    truth = target_columns(target.as_written, explanation.evidence.sample)[output]
    nodes = explanation.run(explanation.sample_cells)[-1].T
    found, name = explanation.answers(nodes)[:, output], target.names[output]
    span, residuals = padded([truth, found]), truth - found
    opacity = float(np.clip(12 / np.sqrt(len(truth)), 0.25, 0.8))
    fit = Axes(70, 10, 430, 300, span, span)
    residual_axes = Axes(600, 10, 430, 300, padded(found), padded([residuals, -residuals]))
    dashed = {"stroke_dasharray": "4 3"}
    return canvas(
        1040,
        356,
        f"The fit of {name}",
        _frame(fit, f"predicted {name}", f"true {name}"),
        fit.dots(found, truth, colour(output), 5, opacity),
        fit.line(np.array(span), np.array(span), INK, **dashed),
        _frame(residual_axes, f"predicted {name}", "true less predicted"),
        residual_axes.dots(found, residuals, colour(output), 5, opacity),
        residual_axes.line(np.array(residual_axes.across), np.zeros(2), INK, **dashed),
    )


def plane_inputs(explanation: Explanation) -> list[int] | None:
    """The two most important numeric inputs; None if there are fewer, or several targets."""
    inputs, ranked = explanation.network.inputs, explanation.importances
    numbers = [each.input for each in ranked if not inputs[each.input].categories]
    numbers = [index for index in numbers if inputs[index].high > inputs[index].low]
    if len(numbers) < 2 or len(explanation.network.target.names) > 1:
        return None
    return sorted(numbers[:2])


def _plane_outputs(explanation: Explanation, pair: list[int], spans: list[Span]) -> np.ndarray:
    """The output nodes at each pixel, with other inputs at their median or commonest value."""
    shares = (np.arange(_PIXELS) + 0.5) / _PIXELS
    usual = np.array([[each.fill] for each in explanation.network.inputs])
    nodes = explanation.run(usual)[1].T
    across, up = (
        explanation.sent(0, index, low + shares * (high - low))
        - explanation.sent(0, index, usual[index])
        for index, (low, high) in zip(pair, spans, strict=True)
    )
    return np.array([explanation.onward(nodes + across + row) for row in up[::-1]])


def plane_picture(explanation: Explanation, pair: list[int]) -> Markup:
    """The decision boundary, or a heat map of a regression, over two inputs.

    A classifier's rows are drawn too, if it has no other inputs.
    """
    network, evidence = explanation.network, explanation.evidence
    columns, target = [network.inputs[index] for index in pair], network.target
    spans = [(each.low, each.high) for each in columns]
    axes = Axes(64, 10, 320, 320, *spans)
    outputs = _plane_outputs(explanation, pair, spans).reshape(_PIXELS**2, -1)
    dots: list[Markup] = []
    if target.labels:
        hues = np.array([rgb(colour(index)) for index in range(len(target.labels))])
        chosen = explanation.predictor.classes(outputs)
        certainty = explanation.answers(outputs).max(axis=1, keepdims=True)
        pixels = 255 + (hues[chosen] - 255) * (0.04 + 0.36 * certainty)
        grid = chosen.reshape(_PIXELS, _PIXELS)
        border = np.diff(grid, axis=0, append=grid[-1:]) | np.diff(grid, append=grid[:, -1:])
        pixels[border.ravel() != 0] = rgb(INK) + 60
        legend = _class_legend([spell(label) for label in target.labels], target.names[0])
        if evidence and evidence.metrics and len(network.inputs) == 2:
            truth = category_codes(evidence.sample.columns[target.names[0]], target.labels)
            cells = np.clip(explanation.sample_cells.T, *np.transpose(spans))
            truth = np.where(np.isnan(cells).any(axis=1), -1, truth)
            groups = (cells[truth == index].T for index in range(len(hues)))
            dots = [axes.dots(xs, ys, colour(k), 3.5, 0.7) for k, (xs, ys) in enumerate(groups)]
    else:
        outputs = explanation.answers(outputs)
        low, high = padded(outputs, 0)
        pixels = blend((outputs[:, 0] - low) / (high - low), *_HEIGHTS)
        legend = _height_legend((low, high), target.names[0])
    return canvas(
        500,
        372,
        "The prediction over two inputs",
        axes.bitmap(pixels.reshape(_PIXELS, _PIXELS, 3)),
        dots,
        _frame(axes, columns[0].name, columns[1].name, rules=False),
        legend,
    )


def _class_legend(labels: list[str], name: str) -> list[Markup]:
    parts = [text(396, 22, name, 12, "start", 100, fill=INK, font_weight=600)]
    for index, label in enumerate(labels[:_MOST_IN_A_LEGEND]):
        top = 34 + 20 * index
        parts.append(rectangle(396, top, 12, 12, rx=6, fill=colour(index)))
        parts.append(text(413, top + 10, label, 12, "start", 86, fill=INK))
    return parts


def _height_legend(span: Span, name: str) -> list:
    bar = Axes(442, 34, 14, 296, (0, 1), span)
    title = text(445, 22, name, 12, room=108, fill=INK, font_weight=600)
    shades = blend(np.linspace(1, 0, 64)[:, None], *_HEIGHTS)
    return [title, bar.bitmap(shades), bar.y_ticks(rules=False)]

"""Cards that set predictions against the truth: for numbers, and for classes."""

from collections.abc import Iterator, Sequence

import numpy as np

from qkanc.losses.robust import Quantile
from qkanc.network.network import spell
from qkanc.network.rows import exposure_column
from qkanc.report.evidence import Scored, evenly
from qkanc.report.layout import card, key, scrolled
from qkanc.report.markup import Content, Markup, tag
from qkanc.report.reliability import Calibration, calibration_of, roc_of
from qkanc.report.scales import SCALES, quoted
from qkanc.report.svg import FAINT, INK, Axes, Span, canvas, colour, padded

MOST_DOTS, _MOST_CLASSES, _MOST_IN_A_LINE = 1500, 30, 400
_PERCENT = (0.0, 100.0)


def _axes(across: Span, up: Span) -> Axes:
    return Axes(60, 6, 272, 230, across, up)


def _plot(axes: Axes, across: str, up: str, *parts: Content, scale: str = "number") -> Markup:
    marks = axes.x_ticks(marks_of=SCALES[scale].ticks)
    frame = [axes.y_ticks(), marks, axes.box(), axes.titles(across, up)]
    return canvas(340, 278, f"{up} by {across}", frame, *parts)


def _dashed(axes: Axes, ys: Span) -> Markup:
    return axes.line(np.array(axes.across), np.array(ys), FAINT, stroke_dasharray="4 3")


def number_cards(scored: Scored, output: int) -> Iterator[Markup]:
    network, shown = scored.fitted.network, evenly(scored.sample.rows, MOST_DOTS)
    truth, found = scored.truth[shown, output], scored.predicted[shown, output]
    name, errors = network.target.names[output], truth - found
    dot = colour(0), 4, float(np.clip(12 / np.sqrt(len(truth)), 0.25, 0.8))
    axes = _axes(span := padded([truth, found]), span)
    plot = _plot(
        axes,
        f"predicted {name}",
        f"true {name}",
        axes.dots(found, truth, *dot),
        _dashed(axes, span),
    )
    yield card(
        "Predicted and true", "Each dot is a row. Those on the line are exactly right.", plot
    )
    axes = _axes(padded(found), padded([errors, -errors]))
    marks = axes.dots(found, errors, *dot), _dashed(axes, (0, 0))
    plot = _plot(axes, f"predicted {name}", "true less predicted", marks)
    yield card("Errors", "Above the line the model said too little, and below it too much.", plot)
    if not isinstance(scored.fitted.recipe.loss, Quantile):
        yield _by_groups(scored, output)
    for column in [each for each in network.inputs if each.kind == "date"][:1]:
        yield from _over_time(scored, output, column.name)


def _groups(axes: Axes, found: Calibration, hue: str) -> list[Markup]:
    given, seen, lows, highs = found
    return [
        axes.band(given, lows, highs, hue),
        axes.line(given, seen, hue),
        axes.dots(given, seen, hue, 6),
    ]


def _by_groups(scored: Scored, output: int) -> Markup:
    target = scored.fitted.network.target
    units = exposure_column(target.exposure, scored.sample) if target.exposure else 1
    rates = scored.predicted[:, output] / units, scored.truth[:, output] / units
    found = calibration_of(*rates, scored.weights * units)
    axes, name = (
        _axes(span := padded(found), span),
        "rate" if target.exposure else target.names[output],
    )
    marks = _dashed(axes, span), _groups(axes, found, colour(0))
    words = "Rows are grouped by prediction. A group is right where the band (95%) holds the line."
    return card("Right on average?", words, _plot(axes, f"predicted {name}", f"true {name}", marks))


def _over_time(scored: Scored, output: int, date: str) -> Iterator[Markup]:
    days = np.asarray(scored.sample.columns[date])
    if len(known := np.flatnonzero(~np.isnan(days))) < 2:
        return
    times, groups = np.unique(days[known], return_inverse=True)
    each = -(-len(times) // _MOST_IN_A_LINE)
    # Whole weeks, since a part of one would show the days' pattern as noise.
    groups //= -(-each // 7) * 7 if each > 1 else 1
    xs, truth, found = (
        np.bincount(groups, own[known]) / np.bincount(groups)
        for own in (days, scored.truth[:, output], scored.predicted[:, output])
    )
    axes, name = (
        _axes(padded(xs, 0), padded([truth, found])),
        scored.fitted.network.target.names[output],
    )
    lines = axes.line(xs, truth, colour(1)), axes.line(xs, found, colour(0))
    words = "The mean at each date." if each == 1 else "Means over neighbouring dates."
    legend = key([(0, "predicted"), (1, "true")])
    yield card("Over time", words, legend, _plot(axes, date, name, lines, scale="date"))


def class_cards(scored: Scored, classes: Sequence[int]) -> Iterator[Markup]:
    """`classes` are the indices of those to draw."""
    labels, axes = list(map(spell, scored.fitted.network.target.labels)), _axes(_PERCENT, _PERCENT)
    rocs: list[Content] = [_dashed(axes, _PERCENT)]
    groups, names = rocs.copy(), []
    for place, index in enumerate(classes):
        rows, hue = (
            (scored.predicted[:, index], scored.truth[:, index] > 0, scored.weights),
            colour(place),
        )
        if roc := roc_of(*rows):
            rocs.append(axes.line(100 * roc.false, 100 * roc.true, hue, stroke_width=2))
            names.append((place, f"{labels[index]} (AUC {roc.auc:.2f})"))
        groups += _groups(axes, Calibration(*100 * np.array(calibration_of(*rows))), hue)
    whose = quoted(labels[classes[0]]) if len(labels) == 2 else "the class"
    words = "What each threshold would catch, and at what cost. The dashed line is guessing."
    if len(labels) == 2 and names:
        flagged = scored.confusion[:, classes[0]] / scored.confusion.sum(axis=1) * 100
        rocs.append(axes.dots(flagged[[1 - classes[0]]], flagged[[classes[0]]], INK, 8))
        words += " The dot is the threshold in use."
    plot = _plot(axes, "% of other rows flagged wrongly", f"% of {whose} found", rocs)
    yield card("ROC", words, plot, key(names))
    words = "Can a chance be taken at its word? It can where the band (95%) holds the dashed line."
    plot = _plot(axes, "chance given, %", f"% that were {whose}", groups)
    yield card("Calibration", words, plot, key(enumerate(labels[each] for each in classes)))
    yield _confusion(scored.confusion, labels)


def _confusion(counts: np.ndarray, labels: list[str]) -> Markup:
    kept = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_CLASSES])

    def cell(truth: int, found: int) -> Markup:
        count = int(counts[truth, found])
        share = count / max(counts[truth].sum(), 1)
        hue = "37, 99, 201" if truth == found else "201, 58, 91"
        style = (
            f"background: rgba({hue}, {0.1 + 0.85 * share:.2f})" if count else "background: #f4f6f8"
        )
        style += "; color: white" * bool(share > 0.7)
        return tag("td", f"{count:,}", style=style, title=f"{share:.1%} of {labels[truth]}")

    names = [tag("th", labels[index]) for index in kept]
    rows = (
        tag("tr", name, (cell(truth, found) for found in kept))
        for name, truth in zip(names, kept, strict=True)
    )
    words = "Rows, with the true class down the side and the model's answer across."
    words += f" The {len(kept)} commonest classes are shown." * (len(kept) < len(labels))
    kind = "confusion" + " dense" * (len(kept) > 4)
    table = tag("table", tag("tr", tag("th"), names), rows, class_=kind)
    return card("Right and wrong answers", words, scrolled(table))

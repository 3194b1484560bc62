"""A comparison as pictures."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from qkanc.base.pictures import new_figure, save_figure
from qkanc.experiments.comparison_text import Result
from qkanc.experiments.trials import OPTIMISERS
from qkanc.experiments.wording import duration

COLOURS = {"solver": "#0072b2", "least squares": "#009e73", "gradient": "#d55e00"}
_HUES = dict(zip(OPTIMISERS.values(), ("#d55e00", "#e69f00", "#cc79a7", "#555555"), strict=True))
_GREY = "#999999"


def label_rows(axes: Any, names: Sequence[str]) -> None:
    """One row for each name, from the top down."""
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(axis="x", alpha=0.25)
    axes.set_axisbelow(True)
    axes.tick_params(axis="y", length=0)


def draw_spreads(axes: Any, methods: Sequence[Result], key: str) -> None:
    """The median of each method's test score, on a line from its least to its greatest."""
    for row, method in enumerate(methods):
        spread, colour = method["metrics"]["test"][key], COLOURS[method["family"]]
        if spread["median"] is not None:
            axes.plot([spread["least"], spread["greatest"]], [row, row], color=colour, alpha=0.5)
            axes.plot(spread["median"], row, "o", color=colour)
    label_rows(axes, [each["method"] for each in methods])


def draw_arrivals(axes: Any, result: Result) -> None:
    """Plot each method's time to arrive. One that never does is hollow, at where it stopped."""
    for row, method in enumerate(result["methods"]):
        seconds, colour = method["seconds"], COLOURS[method["family"]]
        spread, spent = (
            seconds["arrival"],
            seconds["preparation"]["median"] + seconds["solving"]["median"],
        )
        if spread["median"] is None:
            axes.plot(spent, row, "o", color=colour, fillstyle="none")
            _note(axes, spent, row, "never")
            continue
        most = spread["greatest"] or max(spent, spread["median"])
        axes.plot([spread["least"], most], [row, row], color=colour, alpha=0.5)
        axes.plot(spread["median"], row, "o", color=colour)
        _note(axes, most, row, duration(spread["median"]) + _control(method, len(method["runs"])))
    label_rows(axes, [each["method"] for each in result["methods"]])
    _log_seconds(axes, f"{result['clock']} seconds until within {result['within']:.0%} of lattice")


def _control(method: Result, runs: int) -> str:
    """A warning for a sampler whose arrival coin flips mostly match."""
    return ", random arrives too" * (2 * (method["control_arrived"] or 0) > runs)


def _note(axes: Any, x: float, row: int, text: str) -> None:
    axes.annotate(text, (x, row), (7, 0), textcoords="offset points", va="center", fontsize=8)


def _log_seconds(axes: Any, label: str) -> None:
    axes.set(xscale="log", xlabel=label)
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    low, high = axes.get_xlim()
    axes.set_xlim(low, high * (high / low) ** 0.17)


def draw_traces(axes: Any, result: Result) -> None:
    """The first seed's objective as time goes on."""
    markers = cycle("o^sDvP*X")
    for method in result["methods"]:
        seconds, ratios = np.array(method["runs"][0]["trace"], float).T
        name = method["method"]
        if method["family"] == "gradient":
            optimiser, _, batch = name.partition(", ")
            hue = _HUES[optimiser]
            axes.plot(
                seconds, ratios, "-" if batch == "full batch" else "--", color=hue, label=name
            )
        else:
            colour = COLOURS[method["family"]]
            axes.plot(seconds, ratios, next(markers), color=colour, label=name, zorder=3)
    axes.axhline(1 + result["within"], color=_GREY, linewidth=0.8)
    axes.set(xscale="log", yscale="log", xlabel=f"{result['clock']} seconds, without tuning")
    axes.set_ylabel("training objective, over lattice's")
    low, high = axes.get_ylim()
    axes.set_ylim(max(low, 1e-3), min(high, 1e3))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.xaxis.get_major_locator().set_params(subs=(1, 3))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.legend(fontsize=8, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def draw_retraining(axes: Any, retraining: Result) -> None:
    for row, method in enumerate(retraining["methods"]):
        colour = COLOURS["gradient" if method["method"].startswith("Adam") else "solver"]
        first, seconds = method["first"]["seconds"], method["seconds"]
        short = len(method["batches"]) - method["arrived"]
        axes.plot(first, row + 0.3, "^", color=_GREY, markersize=4)
        axes.plot(seconds, row, "o", color=colour, fillstyle="none" if short else "full")
        text = duration(seconds) + f", {short} short" * bool(short)
        _note(axes, seconds, row, text + _control(method, len(method["batches"])))
    label_rows(axes, [each["method"] for each in retraining["methods"]])
    _log_seconds(axes, "seconds for four retrains (grey: the first fit)")


def save_pictures(result: Result, folder: Path) -> list[str]:
    """Save a comparison's plots in `folder`, and return the files' names."""
    rows = len(result["methods"])
    drawings: list[tuple[str, Any, Result, float]] = [
        ("times.png", draw_arrivals, result, 1.2 + 0.3 * rows),
        ("objective.png", draw_traces, result, 4.2),
    ]
    if retraining := result.get("retraining"):
        height = 1.2 + 0.3 * len(retraining["methods"])
        drawings.append(("retraining.png", draw_retraining, retraining, height))
    for name, draw, figures, height in drawings:
        figure = new_figure(8, height)
        draw(figure.subplots(), figures)
        save_figure(figure, folder / name)
    return [name for name, *_ in drawings]

"""The paper's figures, drawn and tabulated."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from qkanc.base.pictures import new_figure, save_figure
from qkanc.experiments.comparison_pictures import (
    COLOURS,
    draw_arrivals,
    draw_retraining,
    draw_spreads,
    label_rows,
)
from qkanc.experiments.comparison_text import Result, show_comparison
from qkanc.experiments.paper import STEPS
from qkanc.experiments.wording import duration
from qkanc.report.terminal import show, table

Tasks = Mapping[str, Any]

_NAMES = {"mse": "MSE", "r2": "R²", "f1": "F1"}
_DEGREES = {"reg3a": "degree 1", "reg3b": "degree 2"}


def _scores(panels: Any, name: str, result: Result, keys: tuple[str, ...]) -> None:
    """Draw one row of panels for a task: its test scores, and then its times."""
    for axes, key in zip(panels, keys, strict=False):
        draw_spreads(axes, result["methods"], key)
        axes.set_xlabel(f"test {_NAMES.get(key, key)}")
        axes.locator_params(axis="x", nbins=3)
        axes.ticklabel_format(axis="x", useOffset=False)
    draw_arrivals(panels[-1], result)
    panels[0].set_title(f"{name}: {result['rows']:,} rows", loc="left", fontweight="bold")
    for axes in panels[1:]:
        axes.tick_params(labelleft=False)


def _height(tasks: Tasks) -> float:
    return sum(1.0 + 0.21 * len(result["methods"]) for result in tasks.values())


def _classification(tasks: Tasks) -> Any:
    figure = new_figure(12, _height(tasks))
    grid = figure.subplots(len(tasks), 5, width_ratios=[1, 1, 1, 1, 2.6])
    for panels, (name, result) in zip(grid, tasks.items(), strict=True):
        _scores(panels, name, result, ("accuracy", "precision", "recall", "f1"))
        lowest = min(0.94, *(axes.get_xlim()[0] for axes in panels[:-1]))
        for axes in panels[:-1]:
            axes.set_xlim(lowest, 1.005)
    return figure


def _regression(tasks: Tasks) -> Any:
    figure = new_figure(12, _height(tasks) + 2.4)
    upper, lower = figure.subfigures(2, height_ratios=[_height(tasks), 2.4])
    grid = upper.subplots(len(tasks), 3, width_ratios=[1, 1, 1.6])
    for panels, axes, (name, result) in zip(grid, lower.subplots(1, 2), tasks.items(), strict=True):
        _scores(panels, name, result, ("mse", "r2"))
        axes.set_title(f"{name}: retraining", loc="left", fontweight="bold")
        if result["retraining"]:
            draw_retraining(axes, result["retraining"])
    return figure


def _distributions(tasks: Tasks) -> Any:
    figure = new_figure(13, 4)
    names = list(
        dict.fromkeys(each["method"] for task in tasks.values() for each in task["methods"])
    )
    colours, random = (COLOURS["solver"], COLOURS["gradient"]), np.random.default_rng(0)
    keys = "mse", "r2", "objective"
    for axes, key in zip(figure.subplots(1, 3, sharey=True), keys, strict=True):
        for (name, task), colour, shift in zip(tasks.items(), colours, (-0.18, 0.18), strict=True):
            label = f"{_DEGREES[name]} ({name}, {task['variables']} variables)"
            for each in task["methods"]:
                row, values = names.index(each["method"]) + shift, each[key]
                heights = row + random.uniform(-0.1, 0.1, len(values))
                axes.plot(values, heights, ".", color=colour, alpha=0.5, label=label)
                axes.plot(median(values), row, "|", color="black", markersize=14)
                if key == "objective" and None not in each["control"]:
                    control = "median of random, with the same jobs and reads"
                    axes.plot(median(each["control"]), row, "x", color="black", label=control)
        label_rows(axes, names)
        measure = f"test {_NAMES[key]}" if key in _NAMES else "training objective"
        axes.set(xlabel=f"{measure}: each run, and the median")
        axes.set_xscale("linear" if key == "r2" else "log")
    lines, labels = axes.get_legend_handles_labels()
    legend = dict(zip(labels, lines, strict=True))
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=3, frameon=False)
    return figure


def _step_rows(tasks: Tasks) -> Iterator[tuple[str, list[float]]]:
    for name, task in tasks.items():
        for each in task["methods"]:
            yield f"{name}, {each['method']}", [each["seconds"][step] for step in STEPS]


def _steps(tasks: Tasks) -> Any:
    rows = dict(_step_rows(tasks))
    figure = new_figure(9, 1.4 + 0.55 * len(rows))
    axes = figure.subplots()
    for index, (step, colour) in enumerate(
        zip(STEPS, ("#0072b2", "#56b4e9", "#d55e00", "#009e73"), strict=True)
    ):
        places = np.arange(len(rows)) + (index - 1.5) * 0.2
        seconds = [each[index] for each in rows.values()]
        bars = axes.barh(places, seconds, 0.2, color=colour, label=step)
        axes.bar_label(bars, list(map(duration, seconds)), padding=3, fontsize=7)
    axes.margins(x=0.12)
    label_rows(axes, list(rows))
    axes.set(
        xscale="log" if rows else "linear", xlabel="seconds in each step of the direct strategy"
    )
    figure.legend(loc="outside upper center", ncols=len(STEPS), frameon=False)
    return figure


_DRAWINGS = {"1": _classification, "2": _regression, "3": _distributions, "S1": _steps}


def save_pictures(result: Result, folder: Path) -> list[str]:
    names = []
    for number, tasks in result["figures"].items():
        names.append(f"figure-{number.lower()}.png")
        save_figure(_DRAWINGS[number](tasks), folder / names[-1])
    return names


def show_paper(result: Result) -> None:
    figures = result["figures"]
    for number in ("1", "2"):
        for name, compared in figures.get(number, {}).items():
            show(f"Figure {number}: {name}", "")
            show_comparison(compared)
            show("")
    if tasks := figures.get("3"):
        rows = (
            (
                name,
                each["method"],
                median(each["mse"]),
                *(f(each["r2"]) for f in (median, min, max)),
                median(each["objective"]),
                None if None in each["control"] else median(each["control"]),
            )
            for name, task in tasks.items()
            for each in task["methods"]
        )
        header = ["task", "method", "median mse", "median r2", "least", "greatest"]
        header += ["median objective", "random's"]
        show(table("Figure 3: the test grid, over many runs", header, rows))
    if steps := list(_step_rows(figures.get("S1", {}))):
        cells = ((name, *map(duration, seconds)) for name, seconds in steps)
        show(table("Figure S1: the direct strategy, step by step", ["task", *STEPS], cells))

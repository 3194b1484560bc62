"""A sweep as a table and a picture."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qkanc.base.pictures import new_figure, save_figure
from qkanc.experiments.repeats_report import repeats_cells, repeats_tables, save_against_size
from qkanc.experiments.wording import as_columns, literal
from qkanc.report.terminal import show, table

Result = Mapping[str, Any]

_MOST_LABELS = 12
_MOST_COLOURS = 10
_WIDE = 20


def _varied(result: Result) -> list[str]:
    return [name for name, values in result["params"].items() if len(values) > 1]


def _figures(result: Result) -> list[tuple[str, list[Any]]]:
    """The table's columns, as (name, cells). Not a dict, since a param may share a name."""
    points = result["points"]
    if result["cost"] == "gates":
        more = [(key, [row.get(key) for row in points]) for key in ("cx", "depth", "reached")]
    else:
        key = "r2" if result["measure"].endswith("rmse") else "mse"
        more = [
            (f"validation {key}", [row.get("validation", {}).get(key) for row in points]),
            ("objective", [row.get("objective") for row in points]),
        ]
        if any(row.get("control") is not None for row in points):
            more.append(("random's objective", [row.get("control") for row in points]))
    return [
        (result["cost"], [row.get(result["cost"]) for row in points]),
        (result["measure"], [row["error"] for row in points]),
        *more,
        ("seconds", [row.get("seconds") and round(row["seconds"], 3) for row in points]),
    ]


def _repeated(result: Result) -> list[Result]:
    return [row for row in result["points"] if row.get("repeats")]


def columns(result: Result) -> dict[str, list[Any]]:
    """The table for a CSV file. With repeats, a point has a row for each sampler."""
    points, repeats = [], []
    for row in result["points"]:
        bqm = row.get("repeats") or {"samplers": []}
        own = [{"sampler": each["solver"], **repeats_cells(bqm, each)} for each in bqm["samplers"]]
        repeats += own or [{}]
        points += [row] * (len(own) or 1)
    figures = dict(_figures({**result, "points": points}))
    figures |= {"pareto": [row["pareto"] for row in points], **as_columns(repeats)}
    params = {
        f"param {name}" if name in figures else name: [row["params"][name] for row in points]
        for name in result["params"]
    }
    return params | figures


def _settings(row: Result, names: list[str]) -> str:
    return ", ".join(f"{name}={row['params'][name]}" for name in names)


def show_sweep(result: Result) -> None:
    points, names = result["points"], _varied(result)
    parts = [
        *((name, [row["params"][name] for row in points]) for name in names),
        *_figures(result),
        ("front", ["*" * row["pareto"] for row in points]),
    ]
    header, cells = zip(*parts, strict=True)
    resumed = f", {result['resumed']:,} of them from an earlier run" * bool(result["resumed"])
    cost, repeated = result["cost"], _repeated(result)
    title = f"Sweep: {len(points):,} points{' trained by lattice' * bool(repeated)}{resumed}"
    show(
        table(title, header, zip(*cells, strict=True)),
        *(
            f"{_settings(row, names)} failed: {row['failure']}"
            for row in points
            if "failure" in row
        ),
        f"*: on the Pareto front. No other point has less error without more {cost}."
        + f" Qubits are {result['counted']}." * (cost == "qubits"),
    )
    if front := [row for row in points if row["pareto"]]:
        best = min(front, key=lambda row: row["error"])["params"].items()
        words = [word for name, value in best for word in ("--set", f"{name}={value}")]
        show(f"The least error comes with: {shlex.join(words)}")
    if repeated:
        settings = [{name: row["params"][name] for name in names} for row in repeated]
        show("", *repeats_tables([row["repeats"] for row in repeated], settings))


def save_pictures(result: Result, folder: Path) -> list[str]:
    measured = [row["repeats"] for row in _repeated(result)]
    return _save_front(result, folder) + save_against_size(measured, folder)


def _save_front(result: Result, folder: Path) -> list[str]:
    figure = new_figure(8, 4.6)
    axes, cost, names = figure.subplots(), result["cost"], _varied(result)
    done = [row for row in result["points"] if row["error"] is not None]
    by = next((name for name in names if len(result["params"][name]) <= _MOST_COLOURS), None)
    for value in result["params"][by] if by else [None]:
        own = [row for row in done if not by or row["params"][by] == value]
        label = literal(f"{by} = {value}") if by else None
        axes.plot([row[cost] for row in own], [row["error"] for row in own], "o", label=label)
    front = sorted((row for row in done if row["pareto"]), key=lambda row: row[cost])
    ends = [row[cost] for row in front], [row["error"] for row in front]
    ring = {"markersize": 11, "fillstyle": "none", "linewidth": 0.8, "color": "black"}
    axes.step(*ends, "o-", where="post", label="Pareto front", **ring)
    others = [name for name in names if name != by]
    labelled = {row[cost]: row for row in reversed(front)} if len(front) <= _MOST_LABELS else {}
    for row in labelled.values():
        text, place = literal(_settings(row, others)), (row[cost], row["error"])
        axes.annotate(text, place, (6, 7), textcoords="offset points", fontsize=8, rotation=30)
    for axis, key in (("x", cost), ("y", "error")):
        values = [row[key] for row in done]
        if values and 0 < _WIDE * min(values) < max(values):
            axes.set(**{f"{axis}scale": "log"})
    if axes.get_xscale() == "linear":
        axes.locator_params(axis="x", integer=True)
    axes.margins(0.1)
    label = cost if cost == "gates" else f"qubits ({result['counted']})"
    axes.set(xlabel=label, ylabel=result["measure"])
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    save_figure(figure, folder / "sweep.png")
    return ["sweep.png"]

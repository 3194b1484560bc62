"""The figures of repeated jobs as a table, as columns, and plotted against size."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

from qkanc.base.pictures import new_figure, save_figure
from qkanc.experiments.wording import duration, literal
from qkanc.report.terminal import table

Result = Mapping[str, Any]

PICTURE = "time-to-solution.png"
_HUES = "#0072b2", "#009e73", "#d55e00", "#555555", "#cc79a7", "#e69f00", "#56b4e9"


def _goal(measured: Sequence[Result]) -> str:
    gap = measured[0]["gap"]
    best = "the optimum" if all(each["proven"] for each in measured) else "the best known"
    return f"within {100 * gap:g}% of {best}" if gap else f"at {best}"


def _interval(estimate: Result, written: Callable[[float], str]) -> str:
    value, low, high = estimate["value"], estimate["low"], estimate["high"]
    if not value:
        return f"> {written(low)}" if high is None else f"< {written(high)}"
    return f"{written(value)} ({written(low)} to {written(high) if high else 'no limit'})"


def repeats_tables(measured: Sequence[Result], settings: Sequence[Mapping[str, str]]) -> list[Any]:
    """Two tables with a row for each BQM and sampler, and their key. `settings` names each BQM."""
    rows = [
        ([*params.values(), bqm["variables"], each["solver"]], bqm, each)
        for bqm, params in zip(measured, settings, strict=True)
        for each in bqm["samplers"]
    ]
    if not rows:
        return []
    counts = (
        (
            *names,
            f"{len(each['reads'])} × {each['reads'][0]:,}",
            *(sum(own["hits"]) for own in (each, each["control"])),
            *(own["best"] for own in (each, each["control"])),
            f"{bqm['optimum']:.5g}{'' if bqm['proven'] else '?'}",
        )
        for names, bqm, each in rows
    )
    estimates = (
        (
            *names,
            _interval(each["chance"], "{:.3g}".format),
            _interval(each["time_to_solution"], duration),
            None if each["chain_breaks"] is None else f"{each['chain_breaks']:.1%}",
        )
        for names, _, each in rows
    )
    header, first = [*settings[0], "variables", "sampler"], measured[0]
    return [
        table(
            f"Repeats on the exact BQM: a hit is a read {_goal(measured)}",
            [*header, "jobs × reads", "hits", "random's", "best", "random's", "optimum"],
            counts,
        ),
        table(
            f"Success, with {first['confidence']:.0%} intervals",
            [*header, "chance of a read", "time to solution", "broken chains"],
            estimates,
        ),
        "random's: what coin flips reach with the same jobs and reads."
        + " ?: the best known, not proven." * (not all(each["proven"] for each in measured)),
        f"time to solution: of enough reads for a {first['certainty']:.0%} chance of a hit, in "
        f"{_clocks(measured)}, without embedding.",
    ]


def _clocks(measured: Sequence[Result]) -> str:
    clocks = {each["solver"]: each["clock"] for bqm in measured for each in bqm["samplers"]}
    paid = [f"charged {clock} for {name}" for name, clock in clocks.items() if clock != "CPU time"]
    return ", or ".join(["CPU time"] * (len(paid) < len(clocks)) + paid)


def repeats_cells(bqm: Result, sampler: Result) -> dict[str, Any]:
    """One sampler's figures on one BQM, for a row of a CSV file."""
    return {
        **{key: bqm[key] for key in ("variables", "optimum", "proven")},
        "jobs": len(sampler["reads"]),
        **{key: sum(sampler[key]) for key in ("reads", "hits")},
        **{
            key + f"_{end}" * (end != "value"): value
            for key in ("chance", "time_to_solution")
            for end, value in sampler[key].items()
        },
        **{key: sampler[key] for key in ("read_seconds", "clock", "chain_breaks", "best")},
        "control_hits": sum(sampler["control"]["hits"]),
        "control_best": sampler["control"]["best"],
    }


def _by_sampler(measured: Sequence[Result]) -> Iterator[tuple[str, list[tuple[int, Result]]]]:
    ordered = sorted(measured, key=lambda bqm: bqm["variables"])
    pairs = [(bqm["variables"], each) for bqm in ordered for each in bqm["samplers"]]
    for name in dict.fromkeys(each["solver"] for _, each in pairs):
        yield name, [pair for pair in pairs if pair[1]["solver"] == name]


def _draw(axes: Any, sizes: Sequence[float], estimates: Sequence[Result], **style: Any) -> None:
    """Estimates with their intervals. Where no read hit, an arrow leads away from the bound."""
    hue = style["color"]
    axes.plot(sizes, [each["value"] or float("nan") for each in estimates], **style)
    for size, each in zip(sizes, estimates, strict=True):
        if each["value"]:
            axes.plot([size, size], [each["low"], each["high"]], color=hue, alpha=0.6)
        else:
            is_floor = each["high"] is None
            bound = each["low" if is_floor else "high"]
            axes.errorbar(
                size,
                bound,
                bound * (1.0 if is_floor else 0.35),
                fmt="_",
                color=hue,
                lolims=is_floor,
                uplims=not is_floor,
            )


def save_against_size(measured: Sequence[Result], folder: Path) -> list[str]:
    """Plot time to solution, chance of success and broken chains against the BQMs' variables."""
    if not (samplers := dict(_by_sampler(measured))):
        return []
    figure = new_figure(10, 5.2)
    has_chains = any(each["chain_breaks"] is not None for m in measured for each in m["samplers"])
    layout = [["time", "chance"], ["time", "chains" if has_chains else "chance"]]
    panels = figure.subplot_mosaic(layout, width_ratios=[3, 2], height_ratios=[2, 1], sharex=True)
    every = sorted({each["variables"] for each in measured})
    # Only BQMs that differ in size lie on one curve. Samplers are set a little apart.
    line, apart = "-" * (len(every) == len(measured)), 0.012 * (every[-1] - every[0] or 1)
    styles = zip(samplers.items(), cycle(_HUES), cycle("osD^v"), strict=False)
    for place, ((name, pairs), hue, marker) in enumerate(styles):
        sizes = [size + apart * (place - (len(samplers) - 1) / 2) for size, _ in pairs]
        style = {"color": hue, "marker": marker, "linestyle": line or "none", "markersize": 5}
        times, chances, breaks = (
            [each[key] for _, each in pairs]
            for key in ("time_to_solution", "chance", "chain_breaks")
        )
        _draw(panels["time"], sizes, times, label=literal(name), **style)
        _draw(panels["chance"], sizes, chances, **style)
        if None not in breaks:
            panels["chains"].plot(sizes, [100 * each for each in breaks], **style)
    first = measured[0]
    panels["time"].set(yscale="log", ylabel=f"time to solution at {first['certainty']:.0%}, s")
    panels["chance"].set(yscale="log", ylabel="chance of success of a read")
    if has_chains:
        panels["chains"].set(ylabel="broken chains, %", ylim=(0, None))
    for name, axes in panels.items():
        axes.grid(alpha=0.25)
        if name in layout[1]:
            axes.set_xlabel("variables of the exact BQM")
    if len(every) <= 10:
        panels["time"].set_xticks(every)
    figure.legend(loc="outside upper center", ncols=min(len(samplers), 4), frameon=False)
    figure.supxlabel(
        f"A hit is a read {_goal(measured)}. Bars: {first['confidence']:.0%} intervals. "
        f"Arrows: no hit, so only a bound.\nIn {literal(_clocks(measured))}, without embedding.",
        fontsize=9,
    )
    save_figure(figure, folder / PICTURE)
    return [PICTURE]

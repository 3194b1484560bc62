"""A comparison as tables and sentences."""

from collections.abc import Iterator, Mapping
from statistics import median_low
from typing import Any

from qkanc.experiments.repeats_report import repeats_cells, repeats_tables
from qkanc.experiments.wording import HELPED, as_columns, duration
from qkanc.report.terminal import show, table

Result = Mapping[str, Any]


def scored_set(result: Result) -> str:
    """The set to report scores on: the first there is of test, validation and train."""
    sets = result["methods"][0]["metrics"]
    return next(name for name in ("test", "validation", "train") if sets.get(name))


def times(factor: float) -> str:
    return f"{factor:,.0f}" if factor >= 10 else f"{factor:.2g}"


def _rate(method: Result) -> float | None:
    rates = [run["details"].get("learning_rate") for run in method["runs"]]
    return None if None in rates else median_low(rates)


def _arrival(method: Result) -> list[str | None]:
    spread, runs = method["seconds"]["arrival"], len(method["runs"])
    if spread["median"] is None:
        return ["never" if not method["arrived"] else f"{method['arrived']} of {runs} seeds", None]
    most = "never" if spread["greatest"] is None else duration(spread["greatest"])
    return [duration(spread["median"]), f"{duration(spread['least'])} to {most}"]


def columns(result: Result) -> dict[str, list[Any]]:
    """The medians as plain numbers, for a CSV file."""
    methods = result["methods"]
    made: dict[str, list[Any]] = {"method": [each["method"] for each in methods]}
    bqm = result.get("repeats")
    repeats = {each["solver"]: repeats_cells(bqm, each) for each in bqm["samplers"]} if bqm else {}
    figures = [
        {
            "objective": each["objective"]["median"],
            **{f"{key}_seconds": value["median"] for key, value in each["seconds"].items()},
            "seeds_arrived": each["arrived"],
            "times_slower": each["times_slower"],
            "learning_rate": _rate(each),
            **{
                f"{name}_{key}": value["median"]
                for name, scores in each["metrics"].items()
                for key, value in scores.items()
            },
            "control_objective": each["control"]["median"],
            **repeats.get(each["method"].removesuffix(HELPED), {}),
        }
        for each in methods
    ]
    return made | as_columns(figures)


def show_comparison(result: Result) -> None:
    methods, name, seeds = result["methods"], scored_set(result), len(result["seeds"])
    scores = methods[0]["metrics"][name]
    keys = [
        key
        for key in (("accuracy", "f1") if result["classes"] else ("rmse", "r2"))
        if key in scores
    ]
    over = f"medians of {seeds} seeds" if seeds > 1 else "one seed"
    has_control = any(each["control"]["median"] is not None for each in methods)
    quality = (
        (
            each["method"],
            *(each["objective"][key] for key in ("median", "least", "greatest")),
            *[each["control"]["median"]] * has_control,
            *(each["metrics"][name][key]["median"] for key in keys),
            _rate(each),
        )
        for each in methods
    )
    speed = (
        (
            each["method"],
            *(
                duration(seconds) if (seconds := each["seconds"][key]["median"]) else None
                for key in ("preparation", "tuning", "solving")
            ),
            *_arrival(each),
            each["times_slower"] and f"{times(each['times_slower'])}×",
        )
        for each in methods
    )
    header = [
        "method",
        "objective",
        "least",
        "greatest",
        *["random's"] * has_control,
        *(f"{name} {key}" for key in keys),
        "rate",
    ]
    within, threads = f"within {result['within']:.0%}", result["threads"]
    show(
        table(f"Models, on {result['rows']:,} training rows: {over}", header, quality),
        table(
            f"Times: {result['clock']} clock, {threads} thread{'s' * (threads != 1)}",
            ["method", "preparation", "tuning", "solving", within, "range", "vs lattice"],
            speed,
        ),
        _retraining_table(result["retraining"]) if result.get("retraining") else None,
        f"{within}: preparation and solving, without tuning, until the training objective is that "
        "close to lattice's.",
        *_verdicts(result),
    )
    if result.get("repeats"):
        show("", *repeats_tables([result["repeats"]], [{}]))


def _retraining_table(retraining: Result) -> Any:
    rows = (
        (
            each["method"],
            duration(each["first"]["seconds"]),
            duration(each["seconds"]),
            f"{each['arrived']} of {len(each['batches'])}"
            + f" (random: {each['control_arrived']})" * (each["control_arrived"] is not None),
            f"{times(each['times_slower'])}×",
        )
        for each in retraining["methods"]
    )
    first, batch = retraining["first_rows"], retraining["batch_rows"]
    title = f"Retraining: {first:,} rows, then four batches of {batch:,}"
    return table(title, ["method", "first fit", "four retrains", "arrived", "vs lattice"], rows)


def _verdicts(result: Result) -> Iterator[str]:
    for each in result["methods"]:
        if each["control"]["median"] is not None:
            yield (
                f"With the jobs and reads of {each['method']}, random's coin flips come that close "
                f"on {each['control_arrived']} of {len(each['runs'])} seeds."
            )
    gradients = [each for each in result["methods"] if each["family"] == "gradient"]
    if any(each["arrived"] < len(each["runs"]) for each in gradients):
        limits = result["limits"]
        yield (
            f"never: for a gradient method, not in {limits['steps']:,} steps or "
            f"{limits['seconds']:g} s. --steps and --seconds allow more."
        )
    if fastest := result["fastest_gradient"]:
        factor = times(fastest["times_slower"])
        yield f"The fastest gradient method ({fastest['method']}) takes {factor}× lattice's time."
    elif gradients:
        yield "No gradient method came that close on most seeds."

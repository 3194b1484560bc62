"""A calibration as plain data and arrays, and back. Nothing read is trusted."""

from collections.abc import Callable
from typing import Any, get_args

import numpy as np

from qkanc.base.untrusted import expect, is_number
from qkanc.intervals.axes import axes_of
from qkanc.intervals.calibration import Calibration, Gauge, Standing
from qkanc.intervals.errors import KNOTS, TESTS, Errors
from qkanc.intervals.lift import Lift
from qkanc.intervals.quantiles import ODDS
from qkanc.network.network import Network


def calibration_to_json(calibration: Calibration) -> tuple[dict[str, Any], np.ndarray]:
    """The array has a row for each output."""
    standing = calibration.standing
    description = {"gauge": calibration.gauge, **vars(standing), "loss": standing.loss.tolist()}
    if lift := calibration.lift:
        description["lift"] = [lift.seen.tolist(), lift.rest.tolist()]
    rows = (
        np.hstack([*e.tables, *e.shares, e.knots, *e.quantiles, e.evidence, e.rows, e.rms])
        for e in calibration.outputs
    )
    return description, np.array(list(rows))


def calibration_from_json(
    data: dict[str, Any], array: Callable[..., np.ndarray], network: Network
) -> Calibration:
    sizes = [*(each.size for each in axes_of(network)), KNOTS]
    ends = np.cumsum([*sizes, *sizes, KNOTS, KNOTS * len(ODDS), TESTS])
    figures = data["rows"], data["optimism"], *data["loss"]
    expect(
        all(is_number(each) and each >= 0 for each in figures)
        and len(data["loss"]) in (1, network.target.width)
        and min(data["rows"], *data["loss"]) > 0
        and data["gauge"] in get_args(Gauge),
        "the intervals' figures do not fit",
    )
    outputs = []
    for row in array("intervals", np.float64, network.target.width, ends[-1] + 2):
        *parts, knots, quantiles, evidence, (rows, rms) = np.split(row, ends)
        tables, shares = parts[: len(sizes)], parts[len(sizes) :]
        quantiles = quantiles.reshape(KNOTS, -1)
        is_sorted = all((np.diff(e) >= -1e-9 * np.abs(e).max()).all() for e in (knots, quantiles))
        are_shares = all(each.min() > -1e-9 and abs(each.sum() - 1) < 1e-6 for each in shares)
        expect(is_sorted and are_shares and rows > 0 and rms >= 0, "the intervals do not fit")
        outputs.append(Errors(tables, shares, knots, quantiles, float(rows), float(rms), evidence))
    standing = Standing(data["rows"], np.array(data["loss"], float), data["optimism"])
    lift = _lift_from_json(data["lift"], len(outputs)) if "lift" in data else None
    return Calibration(tuple(outputs), data["gauge"], standing, lift)


def _lift_from_json(data: list[list[float]], outputs: int) -> Lift:
    fits = [len(own) == outputs and all(map(is_number, own)) for own in data]
    expect(fits == [True, True], "a quantile's lift does not fit")
    return Lift(*np.array(data, float))

"""Checks options against a QPU's limits, which Ocean's client does not do."""

from collections.abc import Mapping
from math import inf
from typing import Any

from qkanc.base.errors import InputError
from qkanc.solvers.dwave.schedules import USUAL_TIME, is_reverse

# A safety factor on the solver's estimate of QPU time, which a job may exceed.
MARGIN = 1.05


def checked_limits(sampler: Any, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `Settings` that come from a `DWaveSampler`, for jobs with these parameters."""
    solver, properties = sampler.solver, sampler.properties
    needed = [*parameters, *["initial_state"] * is_reverse(parameters)]
    if unknown := [name for name in needed if name not in sampler.parameters]:
        raise InputError(f"{solver.name} has no `{unknown[0]}`", hint="leave it out")
    low, high = properties.get("annealing_time_range", (0, inf))
    time, what = parameters.get("annealing_time"), "`annealing_time`"
    if schedule := parameters.get("anneal_schedule"):
        time, what = schedule[-1][0], "the schedule's length"
    if time is not None and not low <= time <= high:
        raise InputError(
            f"{what} is {time:g} µs, and {solver.name} takes {low:g} to {high:g} µs",
            hint="nothing was sent; leave it out for the solver's default",
        )
    if schedule:
        try:
            sampler.validate_anneal_schedule(schedule)
        except (RuntimeError, TypeError, ValueError) as error:
            message = f"{solver.name} cannot follow this schedule: {error}"
            raise InputError(message, hint="nothing was sent") from None

    def cost(qubits: int, reads: int) -> float:
        given = {"initial_state": True, **parameters, "num_reads": reads}  # any state costs alike
        try:
            microseconds = solver.estimate_qpu_access_time(qubits, **given)
        except (KeyError, ValueError):  # it has no timing model that the client knows
            microseconds = 35_000 + reads * ((time or USUAL_TIME) + 400)
        return MARGIN * float(microseconds) / 1e6

    return {
        "cost": cost,
        "most_reads": properties.get("num_reads_range", (1, inf))[1],
        "most_seconds": properties.get("problem_run_duration_range", (0, 1e6))[1] / 1e6,
    }

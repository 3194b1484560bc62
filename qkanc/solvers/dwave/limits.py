"""Checks options against a QPU's limits, which Ocean's client does not do."""

from math import inf
from typing import Any

from qkanc.base.errors import InputError

# A safety factor on the solver's estimate of QPU time, which a job may exceed.
MARGIN = 1.05


def checked_limits(solver: Any, annealing_time: float | None) -> dict[str, Any]:
    """The fields of `Settings` that come from the solver."""
    properties = solver.properties
    parameters: dict[str, Any] = {}
    if "auto_scale" in solver.parameters:  # each window already fills the ranges
        parameters["auto_scale"] = False
    if annealing_time is not None:
        if "annealing_time" not in solver.parameters:
            raise InputError(f"{solver.name} has no `annealing_time`", hint="leave it out")
        low, high = properties.get("annealing_time_range", (0, inf))
        if not low <= annealing_time <= high:
            raise InputError(
                f"`annealing_time` is {annealing_time:g} µs, "
                f"and {solver.name} takes {low:g} to {high:g} µs",
                hint="nothing was sent; leave it out for the solver's default",
            )
        parameters["annealing_time"] = annealing_time

    def cost(qubits: int, reads: int) -> float:
        try:
            microseconds = solver.estimate_qpu_access_time(qubits, reads, annealing_time)
        except (KeyError, ValueError):  # it has no timing model that the client knows
            microseconds = 25_000 + reads * ((annealing_time or 20) + 400)
        return MARGIN * float(microseconds) / 1e6

    return {
        "parameters": parameters,
        "cost": cost,
        "most_reads": properties.get("num_reads_range", (1, inf))[1],
        "most_seconds": properties.get("problem_run_duration_range", (0, 1e6))[1] / 1e6,
    }

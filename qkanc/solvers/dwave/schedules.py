"""Annealing schedules: points of time in microseconds and of s, the share of the anneal done."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from qkanc.base.errors import InputError

Points = Sequence[Sequence[float]]
USUAL_TIME = 20.0  # microseconds


def check_points(points: Points) -> None:
    """Raise if no annealer could follow the schedule. Its own limits are checked on connecting."""
    if len(points) < 2 or points[0][0] != 0 or points[0][1] not in (0, 1) or points[-1][1] != 1:
        fault = "must begin at [0, 0], or at [0, 1] to reverse, and end at s = 1"
    elif not all(before[0] < after[0] for before, after in pairwise(points)):
        fault = "must have times that increase"
    elif not all(0 <= s <= 1 for _, s in points):
        fault = "must keep s between 0 and 1"
    elif points[0][1] == 0 and any(before[1] > after[1] for before, after in pairwise(points)):
        fault = "that begins at s = 0 cannot turn back"
    else:
        return
    raise InputError(
        f"a `schedule` {fault}", hint="one with a pause is [[0, 0], [8, 0.4], [58, 0.4], [70, 1]]"
    )


def ramps(time: float, pause_at: float, pause: float, reverse: bool) -> Points:
    """To `pause_at`, a wait there, and on to s = 1, at the pace of a whole anneal in `time`."""
    arrival, rest = time * (1 - pause_at if reverse else pause_at), time * (1 - pause_at)
    held = [(arrival + pause, pause_at)] if pause else []
    return [(0.0, float(reverse)), (arrival, pause_at), *held, (arrival + pause + rest, 1.0)]


def schedule_parameters(points: Points) -> dict[str, Any]:
    """Ocean's parameters for a schedule. Each read of a reverse anneal begins at the same state."""
    parameters: dict[str, Any] = {"anneal_schedule": [list(map(float, each)) for each in points]}
    return parameters | ({"reinitialize_state": True} if is_reverse(parameters) else {})


def is_reverse(parameters: Mapping[str, Any]) -> bool:
    """Whether Ocean's parameters ask for a reverse anneal, which needs an initial state."""
    return bool((points := parameters.get("anneal_schedule")) and points[0][1] == 1)

"""The circuits for a target that need no search."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qkanc.circuits.synthesis.expansion import expanded
from qkanc.circuits.synthesis.multiplexers import multiplexed
from qkanc.circuits.synthesis.routing import distances_between, routed
from qkanc.circuits.synthesis.steps import Controlled, cancelled, cx_count, pruned
from qkanc.circuits.task.findings import GIVEN
from qkanc.circuits.task.problem import SearchProblem

MULTIPLEXED = "multiplexed rotations"
REWRITTEN = f"{GIVEN}, rewritten"


class Sketch(NamedTuple):
    """Steps that prepare the target exactly, with each CX on a coupled pair."""

    steps: list[Controlled]
    method: str


def _unrouted(problem: SearchProblem, distances: np.ndarray) -> Iterator[Sketch]:
    if given := problem.target.operations:
        for keep_swaps in {False, any(each.name == "swap" for each in given)}:
            yield Sketch(expanded(given, problem.qubits, keep_swaps), REWRITTEN)
    yield Sketch(multiplexed(problem.target.state, distances), MULTIPLEXED)


def drafts(problem: SearchProblem) -> list[Sketch]:
    """The synthesised circuits, routed to the coupling map, with the fewest CX first."""
    pairs = problem.pairs if problem.entanglers else ()
    distances, found = distances_between(problem.qubits, pairs), list[Sketch]()
    for steps, method in _unrouted(problem, distances):
        steps = cancelled(pruned(steps, problem.qubits))
        if any(cx_count(draft.steps) < cx_count(steps) for draft in found):
            continue
        if (fitting := routed(steps, distances)) is not None:
            found.append(Sketch(cancelled(pruned(cancelled(fitting), problem.qubits)), method))
    return sorted(found, key=lambda draft: cx_count(draft.steps))

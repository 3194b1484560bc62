"""KAN against MLP, by learning alone, over several seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from qkanc.base import progress
from qkanc.base.errors import InputError, Located
from qkanc.circuits.agents import DEFAULT_KAN, AgentRun
from qkanc.circuits.learning.network import Design, Kan, Ports, design_of, parameter_count
from qkanc.circuits.result import SearchOutcome, run
from qkanc.circuits.task.findings import Findings
from qkanc.circuits.task.problem import resolve
from qkanc.circuits.vocabulary import Ddqn, Mlp, Search
from qkanc.curves import BSpline

Contest = Iterator[tuple[str, list[SearchOutcome]]]  # why a network is there, and its runs


def paper_kan(width: int, degree: int, intervals: int = 5, depth: int = 2) -> Kan:
    curve = BSpline(intervals=intervals, degree=degree, base="silu")
    return Kan((width,) * (depth - 1), (curve,) * depth)


def _matched(design: Design, ports: Ports) -> Design:
    """The other kind of network, as deep, with the nearest number of parameters."""
    depth, count = max(len(design.widths), 1), parameter_count(design, ports)
    others = (
        Mlp((width,) * depth) if isinstance(design, Kan) else paper_kan(width, 3, depth=depth + 1)
        for width in range(1, 1025)
    )
    return min(others, key=lambda other: abs(parameter_count(other, ports) - count))


def contestants(own: Design, ports: Ports, qubits: int) -> dict[Design, str]:
    """The networks to compare, and why each is there."""
    kan = paper_kan(2, 3) if qubits <= 2 else paper_kan(3, 4)
    entries: list[tuple[Design, str]] = [
        (kan, "the paper's"),
        (Mlp(kan.widths), "the paper's shallow"),
        (Mlp((30, 30, 30)), "the paper's deep"),
        (own, "this search's"),
        (_matched(own, ports), "matched in size"),
    ]
    reasons: dict[Design, str] = {}
    for design, reason in entries:
        reasons[design] = f"{reasons[design]}, {reason}" if design in reasons else reason
    return reasons


def tally(outcomes: Sequence[SearchOutcome]) -> dict[str, Any]:
    """The figures of one network over its seeds."""
    learnings = [outcome.learning for outcome in outcomes if outcome.learning]
    rates = [each.success_rate or 0.0 for each in learnings]
    shares = [each.late_share for each in learnings if each.late_share is not None]
    network = learnings[0].network
    return {
        "network": network.label,
        "parameters": len(network.parameters),
        "success_rate": fmean(rates),
        "least_success_rate": min(rates),
        "greatest_success_rate": max(rates),
        "late_share": fmean(shares) if shares else None,
        "greedy_reached": sum(bool(each.greedy and each.greedy.reached) for each in learnings),
        "fidelity": fmean(outcome.fidelity for outcome in outcomes),
        "successful": fmean(len(outcome.successful) for outcome in outcomes),
        "shortest": fmean(len(outcome.shortest) for outcome in outcomes),
        "seconds": fmean(outcome.seconds for outcome in outcomes),
    }


def compare(search: Search, seeds: Sequence[int]) -> Contest:
    """Run each network on each seed, under the search's own settings but with no beam.

    The search is checked at once, and the runs happen lazily, as the result is iterated.
    """
    agent = search.agent or Located(Ddqn(), search.target.place)
    if not isinstance(agent.value, Ddqn) or agent.value.episodes == 0:
        hint = "leave `agent` out, or write `agent = ddqn()`"
        raise InputError("this agent learns nothing, so no networks compare", agent.place, hint)
    settings = replace(agent.value, beam=0)
    search, problem = replace(search, agent=Located(settings, agent.place)), resolve(search)
    ports = AgentRun(Findings(problem), 0).game(settings, agent.place).ports
    entries = contestants(design_of(settings.network or DEFAULT_KAN, ports), ports, problem.qubits)
    return _played(search, entries, seeds)


def _played(search: Search, entries: dict[Design, str], seeds: Sequence[int]) -> Contest:
    with progress.task("Comparing networks", len(entries)) as advance:
        for design, reason in entries.items():
            yield reason, [run(search, seed, design) for seed in seeds]
            advance(1)

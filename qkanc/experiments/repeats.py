"""Repeated jobs on one exact BQM: how often, and how soon, each sampler finds its optimum."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import median_low
from time import process_time
from typing import Any

import numpy as np

from qkanc.api.models import Problem
from qkanc.base import progress
from qkanc.base.errors import InputError, QkancError
from qkanc.base.seeds import derive
from qkanc.experiments.instance import Instance
from qkanc.experiments.success import CERTAINTY, CONFIDENCE, chance_of_success, time_to_solution
from qkanc.experiments.wording import labelled
from qkanc.report.text import tell
from qkanc.solvers.coin_flips import Random
from qkanc.solvers.contract import Sampler, Solver
from qkanc.solvers.dwave.declarations import Remote
from qkanc.solvers.exact import Exact

# A job on a large BQM takes seconds, and hardly ever hits, so by default there are fewer.
_JOBS, _FEW_JOBS, _LARGE = 10, 3, 200
_ROUNDING = 1e-9  # objectives this close, as a share of the targets' variance, are a tie


def samplers_among(solvers: Iterable[Solver]) -> list[Sampler]:
    """The solvers that are worth repeating. `lattice` and `exact` find the optimum to aim at."""
    samplers = (each for each in dict.fromkeys(solvers) if isinstance(each, Sampler))
    return [each for each in samplers if not isinstance(each, Exact)]


def state_spending(runs: Iterable[Solver]) -> None:
    """Print the total D-Wave budget of some runs, since each has its own."""
    if len(paid := [each for each in runs if isinstance(each, Remote)]) > 1:
        jobs, seconds = sum(each.jobs for each in paid), sum(each.seconds for each in paid)
        spent = f"{jobs:,} jobs and {seconds:g} s of solver time"
        tell("note", f"{len(paid):,} runs on D-Wave's service may spend {spent} in all")


@dataclass(frozen=True)
class _Series:
    """One sampler's jobs. For each: its reads' objectives, and its seconds."""

    objectives: list[np.ndarray]
    seconds: list[float]
    usage: dict[str, Any]

    @property
    def reads(self) -> list[int]:
        return list(map(len, self.objectives))

    @property
    def best(self) -> float:
        return float(min(each.min() for each in self.objectives))

    def figures(self, threshold: float) -> dict[str, Any]:
        hits = [int((each <= threshold).sum()) for each in self.objectives]
        chance = chance_of_success(hits, self.reads)
        return {"best": self.best, "hits": hits, "reads": self.reads, "chance": chance}


@dataclass(frozen=True)
class Repeats:
    """How many jobs each sampler gets, and how far above the optimum, as a share, a hit may be."""

    jobs: int | None = None
    gap: float = 0.0

    def measure(self, problem: Problem, samplers: Sequence[Sampler], seed: int) -> dict[str, Any]:
        """Each sampler's figures on the problem's exact BQM, ready for JSON."""
        instance = Instance.of(problem)
        variables = instance.exact.bqm.num_variables
        jobs = self.jobs or (_JOBS if variables <= _LARGE else _FEW_JOBS)

        @cache
        def series(sampler: Sampler, count: int) -> _Series:
            return _series(instance, sampler, count, seed)

        found, failures = [], []
        for sampler in samplers:
            try:
                own = series(sampler, jobs)
            except QkancError as error:
                failures.append(f"{sampler} got no repeats: {error.diagnostics[0].message}")
            else:
                found.append((sampler, own, series(Random(own.reads[0]), len(own.reads))))
        known = instance.optimum(seed)
        optimum = min([known.value, *(each.best for _, *both in found for each in both)])
        threshold = optimum + self.gap * abs(optimum) + _ROUNDING * problem.driver.loss.variance
        return {
            "variables": variables,
            "optimum": optimum,
            "proven": known.is_proven,
            "lower_bound": known.lower_bound,
            "gap": self.gap,
            "certainty": CERTAINTY,
            "confidence": CONFIDENCE,
            "samplers": [_figures(*each, threshold) for each in found],
            "failures": failures,
        }


def _figures(sampler: Sampler, own: _Series, control: _Series, threshold: float) -> dict[str, Any]:
    figures = own.figures(threshold)
    # The median leaves out the imports of the first job.
    read_seconds = median_low(s / reads for s, reads in zip(own.seconds, own.reads, strict=True))
    return {
        "solver": labelled(sampler),
        "clock": own.usage.get("charged_for", "CPU time"),
        **figures,
        "read_seconds": read_seconds,
        "time_to_solution": time_to_solution(figures["chance"], read_seconds),
        "chain_breaks": own.usage.get("chain_break_fraction"),
        "control": control.figures(threshold),
    }


def _series(instance: Instance, sampler: Any, jobs: int, seed: int) -> _Series:
    """Send the same BQM with a new seed each time, until D-Wave's budget is spent, if sooner."""
    is_paid, bqm = isinstance(sampler, Remote), instance.exact.bqm
    title = f"Repeats on {labelled(sampler)}"
    objectives, seconds = list[np.ndarray](), []
    if not is_paid:
        sampler = replace(sampler, jobs=max(sampler.jobs, jobs * getattr(sampler, "gauges", 1)))
    with sampler.connect() as connection, progress.task(title, jobs) as advance:
        if refusal := connection.refusal(bqm):  # this also embeds it, off the clock
            raise InputError(refusal)
        clock = (lambda: connection.usage()["charged_seconds"]) if is_paid else process_time
        while len(objectives) < jobs and (connection.jobs_left or not objectives):
            began = clock()
            (samples,) = connection.sample([bqm], derive(seed, "repeat", len(objectives)))
            seconds.append(clock() - began)
            objectives.append(instance.objectives(samples))
            advance(1)
        return _Series(objectives, seconds, connection.usage())

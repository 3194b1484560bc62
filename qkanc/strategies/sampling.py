"""A run on a sampler, with an account of what the sampler itself achieved."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from qkanc.base import progress
from qkanc.base.errors import InputError, QkancError
from qkanc.base.seeds import derive
from qkanc.fitting.annealing import anneal_levels
from qkanc.fitting.candidates import Candidate, best_of, lowest, scored
from qkanc.fitting.descent import descend, start_fit
from qkanc.fitting.planning import Plan
from qkanc.fitting.precision import fewest_bits
from qkanc.fitting.ranges import refit_ranges
from qkanc.fitting.starts import blind_ranges
from qkanc.lowering.decoding import broken_products
from qkanc.lowering.exact import ExactBqm
from qkanc.model.journal import Journal
from qkanc.network.lattice import Lattice
from qkanc.solvers.coin_flips import Control, Watched
from qkanc.solvers.contract import BudgetSpentError, Connection, Purpose
from qkanc.strategies.contract import Request, Solution
from qkanc.strategies.window_search import random_model, search_by_windows

if TYPE_CHECKING:
    import dimod

_MANY_BROKEN_CHAINS = 0.1
# A search does not give up while its objective is over this many times the classical solver's.
_CLOSE = 1.01
# Of one job's samples, this many of the lowest get ranges of their own.
_REFITTED_SAMPLES = 100
# Exact BQMs are sent until this many in a row gain under this share, or one does that ends within
# `_CLOSE` of the classical solver.
_IDLE_BQMS, _BQM_GAIN = 5, 1e-3


def solve_with_control(
    search: Callable[["SamplerRun"], None], request: Request, connection: Connection
) -> Solution:
    run = SamplerRun(request, watched := Watched(connection))
    search(run)

    def control() -> float:
        search(flips := SamplerRun(request, Control(watched)))
        if flips.journal.interrupted:
            raise KeyboardInterrupt
        return flips.best.value

    return replace(run.solution(), control=control)


class SamplerRun:
    """One run on a sampler, whose methods the strategies combine."""

    def __init__(self, request: Request, connection: Connection) -> None:
        self._request, self._answered = request, False
        self.plan, self.connection, self.seed = request.plan, connection, request.seed
        self.best, self.journal = self.plan.model, self.plan.journal.continued()
        self.has_exact_bqm, self._refits = request.lower is not None, self.plan.has_few_bits
        self._exact: ExactBqm | None = None
        self._figures: dict[str, object] = {}

    def solution(self) -> Solution:
        """End the run, and split its objective into the model's, lattice's and sampler's parts."""
        classical = self._request.plan
        known = classical.relaxed_value or classical.value, classical.value
        if not self.journal.interrupted:
            with suppress(KeyboardInterrupt):
                known = self._baselines
        figures = self._figures | self.connection.usage()
        figures["error"] = error_split(*known, self.best.value)
        note_broken_chains(figures, self.journal)
        label, size = self.connection.label, self._exact.size() if self._exact else None
        plan = self.plan.at(self.best)
        return Solution(plan, plan.levels, label, self.journal, figures, size)

    @cached_property
    def _baselines(self) -> tuple[float, float]:
        return yardsticks(self._request.plan, self.seed)

    @property
    def _good_enough(self) -> float:
        """An objective above which no search gives up. A control spends all its jobs."""
        return -np.inf if isinstance(self.connection, Control) else _CLOSE * self._baselines[1]

    def lower(self) -> ExactBqm:
        """The first exact BQM, on the plan's ranges."""
        assert self._request.lower
        self._exact = self._exact or self._request.lower(self.plan)
        return self._exact

    def start_at_random(self) -> None:
        """Discard the rounded fit, and start from small random curves."""
        objective, lattice = self.plan.objective, self.plan.lattice
        # The fit's ranges and bits would give part of it away. An exact BQM fixes fine ones.
        self._refits = self.plan.learns_ranges
        if self._refits or not self.has_exact_bqm:
            objective = replace(objective, wiring=fewest_bits(objective.wiring))
            declared = Lattice.declared(objective.wiring).without(np.flatnonzero(lattice.top == 0))
            lattice = blind_ranges(objective, declared)
            self.plan = replace(self.plan, objective=objective)
        self.best = random_model(objective, lattice, self.seed)
        self.journal = self.journal.without_results()
        self.journal.record("random start", self.best.value)

    def sample_exact_bqm(self, purpose: Purpose) -> None:
        """Send the exact BQM as one job. Its best sample replaces the model, even a better one."""
        exact, label = self.lower(), self.connection.label
        self.journal.record("lowering", None)
        self.journal = self.journal.without_results()
        with progress.task(f"The direct BQM on {label}"):
            samples = self._sample(exact, derive(self.seed, "direct"), purpose)
        self._answered, self.best = True, self._best_sample(exact, samples)
        self._figures |= soundness(exact.products, exact.labels, samples)
        self.journal.record(f"direct BQM: {label}", self.best.value)

    def _sample(self, exact: ExactBqm, seed: int, purpose: Purpose) -> "dimod.SampleSet":
        start = exact.encode(self.best.levels)
        return self.connection.sample([exact.bqm], seed, purpose, start)[0]

    def _best_sample(self, exact: ExactBqm, samples: "dimod.SampleSet") -> Candidate:
        objective, lattice = self.plan.objective, exact.layout.lattice
        if not self._refits:
            return Candidate(lattice, *best_of(objective, lattice, exact.decode(samples)))
        lower = exact.decode(samples.aggregate().truncate(_REFITTED_SAMPLES))
        return lowest(*(refit_ranges(objective, scored(objective, lattice, row)) for row in lower))

    def alternate_with_exact_bqms(self) -> None:
        """While ranges are learnt, send the exact BQM on the best model's, job after job."""
        if self._refits and self.connection.jobs_left:
            self._follow("direct BQMs with refits", self._exact_bqms(), has_model=True)

    def _exact_bqms(self) -> Iterator[Candidate]:
        assert self._request.lower
        connection, idle = self.connection, 0
        for job in count():
            patience = 1 if self.best.value <= self._good_enough else _IDLE_BQMS
            if not connection.jobs_left or (
                idle >= patience and not isinstance(connection, Control)
            ):
                return
            exact = self._request.lower(self.plan.at(self.best))
            if connection.refusal(exact.bqm):  # new ranges can add a coupling to a sparse one
                return
            samples = self._sample(exact, derive(self.seed, "direct", job), "result")
            found = self._best_sample(exact, samples)
            idle = 0 if found.value < (1 - _BQM_GAIN) * self.best.value else idle + 1
            yield lowest(self.best, found)

    def sample_windows(self, near: bool) -> None:
        """Search by windows from the best model, which is `near` an optimum or is not."""

        def search() -> Iterator[Candidate]:
            objective, enough = self.plan.objective, self._good_enough
            yield from search_by_windows(
                objective, self.best, near, self._refits, self.connection, self.seed, enough
            )

        self._follow("windows", search(), has_model=near)

    def _follow(self, stage: str, search: Iterator[Candidate], has_model: bool) -> None:
        """Keep the best model after each job, so that Ctrl-C or a failed job loses nothing."""
        connection = self.connection
        title = f"{stage[0].upper()}{stage[1:]} on {connection.label}"
        try:
            with progress.task(title, connection.jobs_left) as advance:
                for found in search:
                    self.best, self._answered = found, True
                    advance(1)
        except KeyboardInterrupt:
            if not (self._answered or has_model):
                raise
            self.journal.interrupted = True
        except QkancError as error:
            # Fail if the sampler never answered, or a replay diverged: the classical model must
            # not be reported as the sampler's or the recording's.
            if not self._answered or isinstance(error, InputError):
                raise
            if not isinstance(error, BudgetSpentError):
                self._figures["failure"] = error.diagnostics[0].message
                self.journal.notes.append(
                    f"the run ended early, and the best model so far is kept: {error}"
                )
        self.journal.record(f"{stage}: {connection.label}", self.best.value)


def soundness(
    products: np.ndarray, labels: list[str], samples: "dimod.SampleSet"
) -> dict[str, object]:
    """How often the samples of an exact BQM broke a product or a chain."""
    counts, broken = samples.record.num_occurrences, broken_products(products, labels, samples)
    figures: dict[str, object] = {
        "broken_product_fraction": float(np.average(broken, weights=counts))
    }
    if "chain_break_fraction" in samples.record.dtype.names:
        breaks = np.average(samples.record.chain_break_fraction, weights=counts)
        figures["direct_chain_break_fraction"] = float(breaks)
    return figures


def yardsticks(plan: Plan, seed: int) -> tuple[float, float]:
    """The objectives that the classical solver reaches: continuous, and on the lattice."""
    objective, lattice, continuous = plan.objective, plan.lattice, plan.relaxed_value
    if plan.is_settled and continuous is not None:
        return continuous, plan.value
    levels, on_lattice = anneal_levels(objective, plan.model, 1.0, seed)
    if continuous is None or on_lattice < continuous:  # no fit, or a worse local minimum
        bounds = Lattice.declared(objective.wiring).bounds(objective.wiring)
        fit = start_fit(objective, lattice.values(levels), bounds)
        descend(fit, sweeps=10, tolerance=1e-5)
        continuous = objective.value(fit.coordinates)
    return continuous, on_lattice


def error_split(continuous: float, on_lattice: float, attained: float) -> dict[str, float]:
    """Split the objective into the model's, lattice's and sampler's parts, none negative."""
    on_lattice = min(on_lattice, attained)
    continuous = min(continuous, on_lattice)
    return {
        "model": continuous,
        "lattice": on_lattice - continuous,
        "sampler": attained - on_lattice,
    }


def note_broken_chains(figures: dict[str, object], journal: Journal) -> None:
    """Add a note to the journal if many chains broke."""
    for key, where in ("chain_break", ""), ("direct_chain_break", " in the direct BQM"):
        share = figures.get(f"{key}_fraction")
        if isinstance(share, float) and share > _MANY_BROKEN_CHAINS:
            journal.notes.append(
                f"{share:.0%} of the chains broke{where}, and were settled by majority; "
                "a higher `chain_strength`, or small windows, would break fewer"
            )
            return

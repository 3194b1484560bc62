"""A run on a sampler, with an account of what the sampler itself achieved."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from qkanc.base import progress
from qkanc.base.errors import InputError, QkancError
from qkanc.base.seeds import derive
from qkanc.fitting.annealing import anneal_levels
from qkanc.fitting.candidates import best_of
from qkanc.fitting.descent import descend, start_fit
from qkanc.fitting.planning import Plan
from qkanc.fitting.precision import fewest_bits
from qkanc.fitting.starts import blind_ranges
from qkanc.lowering.decoding import broken_products
from qkanc.lowering.exact import ExactBqm
from qkanc.model.journal import Journal
from qkanc.network.lattice import Lattice
from qkanc.solvers.contract import BudgetSpentError, Connection, Purpose
from qkanc.strategies.contract import Request, Solution
from qkanc.strategies.window_search import random_levels, search_by_windows

if TYPE_CHECKING:
    import dimod

_MANY_BROKEN_CHAINS = 0.1


class SamplerRun:
    """One run on a sampler, whose methods the strategies combine. `levels` is the best so far."""

    def __init__(self, request: Request, connection: Connection) -> None:
        self._request, self._answered = request, False
        self.plan, self.connection, self.seed = request.plan, connection, request.seed
        self.levels, self.value = self.plan.levels, self.plan.value
        self.journal = self.plan.journal.continued()
        self.figures: dict[str, object] = {}

    def solution(self, exact: ExactBqm | None = None) -> Solution:
        """End the run, and split its objective into the model's, lattice's and sampler's parts."""
        classical = self._request.plan
        known = classical.relaxed_value or classical.value, classical.value
        if not self.journal.interrupted:
            with suppress(KeyboardInterrupt):
                known = self._baselines
        self.figures |= self.connection.usage()
        self.figures["error"] = error_split(*known, self.value)
        note_broken_chains(self.figures, self.journal)
        label, size = self.connection.label, exact.size() if exact else None
        return Solution(self.plan, self.levels, label, self.journal, self.figures, size)

    @cached_property
    def _baselines(self) -> tuple[float, float]:
        return yardsticks(self._request.plan, self.seed)

    def start_at_random(self) -> None:
        """Discard the rounded fit, and start from small random curves."""
        objective, lattice = self.plan.objective, self.plan.lattice
        if not self._request.lower:  # the fit's ranges and bits would give part of it away
            objective = replace(objective, wiring=fewest_bits(objective.wiring))
            declared = Lattice.declared(objective.wiring).without(np.flatnonzero(lattice.top == 0))
            lattice = blind_ranges(objective, declared)
            self.plan = replace(self.plan, objective=objective, lattice=lattice)
        self.levels = random_levels(objective, lattice, self.seed)
        self.value = objective.value(lattice.values(self.levels))
        self.journal = self.journal.without_results()
        self.journal.record("random start", self.value)

    def sample_exact_bqm(self, exact: ExactBqm, purpose: Purpose) -> None:
        """Send the exact BQM as one job. Its best sample replaces the model, even a better one."""
        connection = self.connection
        self.journal.record("lowering", None)
        self.journal = self.journal.without_results()
        with progress.task(f"The direct BQM on {connection.label}"):
            (samples,) = connection.sample([exact.bqm], derive(self.seed, "direct"), purpose)
        self._answered = True
        plan = self.plan
        self.levels, self.value = best_of(plan.objective, plan.lattice, exact.decode(samples))
        self.figures |= soundness(exact.products, exact.labels, samples)
        self.journal.record(f"direct BQM: {connection.label}", self.value)

    def sample_windows(self, near: bool) -> None:
        """Spend the remaining jobs on windows. `near` says that the model is already good."""
        connection, objective, lattice = self.connection, self.plan.objective, self.plan.lattice
        try:
            _, known = self._baselines
            search = search_by_windows(
                objective, lattice, self.levels, near, connection, self.seed, known
            )
            with progress.task(f"Windows on {connection.label}", connection.jobs_left) as advance:
                for found in search:
                    (self.levels, self.value), self._answered = found, True
                    advance(1)
        except KeyboardInterrupt:
            if not (self._answered or near):
                raise
            self.journal.interrupted = True
        except QkancError as error:
            # Fail if the sampler never answered, or a replay diverged: the classical model must
            # not be reported as the sampler's or the recording's.
            if not self._answered or isinstance(error, InputError):
                raise
            if not isinstance(error, BudgetSpentError):
                self.figures["failure"] = error.diagnostics[0].message
                self.journal.notes.append(
                    f"the run ended early, and the best model so far is kept: {error}"
                )
        self.journal.record(f"windows: {connection.label}", self.value)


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
    levels, on_lattice = anneal_levels(objective, lattice, plan.levels, 1.0, seed)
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

"""Training, from top to bottom: read the rows, plan, search, assemble the model, and score it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from qkanc.base import progress
from qkanc.base.builtin import Builtin
from qkanc.base.threads import serial_blas
from qkanc.data.sampling import watched
from qkanc.fitting.candidates import best_of
from qkanc.fitting.held_out import SAMPLE_ROWS
from qkanc.fitting.planning import (
    Plan,
    first_objective,
    make_plan,
    plan_of_members,
    plan_of_relevance,
    plan_of_saved,
    plan_without_fit,
    promising,
)
from qkanc.fitting.precision import fewest_bits, most_bits_for_bqm
from qkanc.fitting.resuming import plan_of_rehearsal
from qkanc.fitting.tuning import Style
from qkanc.lowering.exact import ExactBqm
from qkanc.lowering.size import MOST_VARIABLES, bqm_variables
from qkanc.model.fitted import Fitted, Outcome
from qkanc.model.journal import Journal
from qkanc.model.memory import Memory
from qkanc.model.metrics import Metrics, needs_rows, score_rows, score_statistics
from qkanc.network.network import Network
from qkanc.objective.rehearsal import RehearsalLoss
from qkanc.solvers.contract import Solver
from qkanc.strategies.catalogue import strategy_for
from qkanc.strategies.contract import Request, Solution, needs_exact_bqm
from qkanc.strategies.exact_bqm import exact_bqm
from qkanc.strategies.lattice import OnLattice
from qkanc.training.calibrating import calibration_of, carried_calibration
from qkanc.training.lifting import lifted
from qkanc.training.reading import read_sets, sampled_rows
from qkanc.training.remembering import first_memory
from qkanc.training.task import Lineage, Task

if TYPE_CHECKING:
    import dimod


class Driver:
    """Trains one task, any number of times. The constructor reads the rows.

    The plan and the exact BQM are made once, so that all solvers are given the same problem.
    """

    def __init__(self, task: Task) -> None:
        if not task.saved:  # a retraining chooses its bits anew, as a first training would
            task = replace(task, network=_before_bits(task.network))
        if "train" in task.sets and not task.network.target.labels:
            task = replace(
                task, sets={**task.sets, "train": watched(task.sets["train"], SAMPLE_ROWS)}
            )
        self.task, self._journal = task, Journal(list(task.stages))
        self.statistics, self._held, self.loss = read_sets(task)
        self._journal.record("statistics" if task.has_statistics else "reading rows", None)
        self.first_objective = first_objective(task.network.wiring, self.loss, task.recipe)
        self._plan: Plan | None = None
        self._bqm_plan: Plan | None = None
        self._exact: ExactBqm | None = None

    def train(self, solver: Solver, named: Builtin | None, seed: int) -> Fitted:
        """Train once. After Ctrl-C, return the best model so far, marked as interrupted."""
        return self.assemble(self.search(solver, named, seed))

    def search(self, solver: Solver, named: Builtin | None, seed: int) -> Solution:
        """The solver's part of `train`, without the control that a sampler's report has."""
        task, strategy = self.task, strategy_for(solver, named)
        if needs_exact_bqm(named):
            task.require_bqm()
        with strategy.connect(solver) as connection, serial_blas:
            is_classical = isinstance(strategy, OnLattice) and not needs_exact_bqm(named)
            planned = self._finest_plan if is_classical else self.plan
            plan = planned(seed, strategy.needs_fit(task.network.wiring))
            if plan.journal.interrupted:
                return Solution(plan, plan.levels, "lattice", plan.journal)
            request = Request(plan, solver, seed, None if task.why_no_bqm() else self.lower)
            return strategy.solve(request, connection)

    def plan(self, seed: int | None = None, needs_fit: bool = True) -> Plan:
        """Settle the `auto` weights and the ranges, and find a first model on that lattice.

        A task that has an exact BQM keeps it, even if the rounding then shows.
        """
        task, plan = self.task, self._finest_plan(seed, needs_fit)
        if plan.journal.interrupted or task.why_no_bqm():
            return plan
        if bqm_variables(plan.objective.wiring) <= MOST_VARIABLES:
            return plan
        if self._bqm_plan is None or self._bqm_plan.journal.interrupted:
            objective, journal = self.first_objective, self._journal.continued()
            bits = most_bits_for_bqm(objective.wiring)
            journal.notes.append(
                f"the exact BQM has room for {bits} bits a point, so rounding shows"
            )
            with serial_blas:
                self._bqm_plan = make_plan(
                    objective, task.recipe, task.recipe.seed, journal, self._start, bits
                )
        return self._bqm_plan

    def _finest_plan(self, seed: int | None, needs_fit: bool) -> Plan:
        task, objective, journal = self.task, self.first_objective, self._journal.continued()
        # With an exact BQM, all seeds share one lattice, so that any run's samples can be decoded.
        seed = task.recipe.seed if seed is None or not task.why_no_bqm() else seed
        is_shared = seed == task.recipe.seed
        with serial_blas:
            skips = task.has_statistics and not needs_fit
            if skips and (plan := plan_without_fit(objective, task.recipe, journal, task.start)):
                return plan
            if is_shared and self._plan:
                return self._plan
            if is_shared and task.saved:
                plan = plan_of_saved(objective, task.saved, journal)
            elif isinstance(objective.loss, RehearsalLoss) and objective.loss.anchor.share:
                plan = plan_of_rehearsal(objective, task.recipe, seed, journal, self._styles)
            elif task.is_fitted_by_relevance(objective.loss.rows):
                plan = plan_of_relevance(objective, seed, journal)
            elif task.is_fitted_by_members:
                spread = task.cluster.map if task.cluster else None
                plan = plan_of_members(objective, seed, journal, self._styles, spread)
            else:
                plan = make_plan(objective, task.recipe, seed, journal, self._start)
        if is_shared and not plan.journal.interrupted:
            self._plan = plan
        return plan

    @property
    def _start(self) -> np.ndarray | None:
        return promising(self.first_objective, self.task.recipe, self.task.start)

    @property
    def _styles(self) -> tuple[Style, ...]:
        """The members' styles, where they are known and members make the fit."""
        task = self.task
        kept = [Style._make(each) for each in task.memory.styles] if task.memory else task.styles
        return tuple(kept) if task.is_fitted_by_members else ()

    def finished_plan(self, needs_fit: bool = True) -> Plan:
        """The shared plan. Raise KeyboardInterrupt if Ctrl-C cut its fit short."""
        plan = self.plan(needs_fit=needs_fit)
        if plan.journal.interrupted:
            raise KeyboardInterrupt
        return plan

    def network_of(self, plan: Plan) -> Network:
        """The task's network, with the bits that the plan chose."""
        return replace(self.task.network, wiring=plan.objective.wiring)

    def could_train(self, fitted: Fitted) -> bool:
        """Whether the model has the task's network, whatever bits were chosen."""
        return _before_bits(fitted.network) == _before_bits(self.task.network)

    def lower(self, own: Plan | None = None) -> ExactBqm:
        """The objective as one BQM: on the shared plan's lattice, or as `Request.lower` says."""
        if own and own.has_few_bits:
            return exact_bqm(self.network_of(own), own, self.task.recipe.penalty, floats=True)
        if self._exact is None:
            self.task.require_bqm()
            plan = self.finished_plan(needs_fit=False)
            with serial_blas, progress.task("Building the BQM"):
                self._exact = exact_bqm(self.network_of(plan), plan, self.task.recipe.penalty)
        return self._exact

    def decode(self, samples: "dimod.SampleSet | Mapping[str, int]") -> Fitted:
        """The best model among samples of the exact BQM that was solved elsewhere."""
        candidates, plan = self.lower().decode(samples), self.finished_plan()
        journal = plan.journal.without_results()
        with serial_blas:
            levels, value = best_of(plan.objective, plan.lattice, candidates)
        journal.record("decoded sample", value)
        return self.assemble(Solution(plan, levels, "a sample solved elsewhere", journal))

    def assemble(self, solution: Solution) -> Fitted:
        """The model that has the solution's levels. A sampler's control is run here."""
        task, plan, journal = self.task, solution.plan, solution.journal
        usage = dict(solution.usage)
        with serial_blas:
            if solution.control and not journal.interrupted:
                with suppress(KeyboardInterrupt):
                    usage["control"] = solution.control()
            is_new = solution.levels is not plan.levels
            value = (
                plan.objective.value(plan.lattice.values(solution.levels)) if is_new else plan.value
            )
        outcome = Outcome(
            value,
            self.loss.lower_bound,
            plan.relaxed_value,
            solution.solver,
            tuple(journal.stages),
            usage,
            solution.bqm,
            tuple(journal.notes),
            journal.interrupted,
            task.choice,
        )
        fitted = Fitted(
            self.network_of(plan),
            plan.lattice,
            solution.levels,
            task.recipe,
            task.scope,
            plan.objective.weights,
            self.statistics,
            outcome,
            history=task.saved.history if task.saved else task.history,
        )
        if not task.has_statistics and (task.sets or task.memory):
            fitted = self._with_memory(fitted, plan)
        # A fit that was cut short is not like the one whose errors were held out.
        if task.network.target.labels or plan.journal.interrupted or "train" not in fitted.counted:
            return fitted
        held_out = plan.held_out or task.trial
        lineage = Lineage() if held_out else self._lineage
        fitted = replace(fitted, calibration=calibration_of(fitted, plan, lineage, held_out))
        return fitted if task.saved else lifted(fitted)  # a saved lattice has its lift

    def _with_memory(self, fitted: Fitted, plan: Plan) -> Fitted:
        task = self.task
        if plan.fit is None:  # a saved model, whose continuous fit stands
            assert task.saved and task.memory
            points, memory = task.saved.points + task.memory.offsets, task.memory
        else:
            points, styles = (
                plan.objective.wiring.to_points(plan.fit),
                tuple(map(tuple, plan.styles)),
            )
            loss = (plan.relaxed_value or 0.0) - plan.objective.regularisation(points)
            memory = replace(self._memory, loss=loss, styles=styles)
        offsets = np.clip(points - fitted.points, -3e38, 3e38).astype(np.float32)
        return replace(fitted, memory=replace(memory, offsets=offsets))

    @cached_property
    def _memory(self) -> Memory:
        with serial_blas:
            return self.task.memory or first_memory(self.task, self._held)

    @cached_property
    def _lineage(self) -> Lineage:
        task = self.task
        if task.saved:
            return Lineage(earlier=task.saved.calibration)
        if task.lineage or "train" not in task.sets:
            return task.lineage or Lineage()
        return Lineage(sampled_rows(task, self._held.get("train")))

    def scored(self, fitted: Fitted) -> Fitted:
        """The model with its metrics added. After Ctrl-C, it is marked as interrupted instead."""
        if self.task.saved and fitted.statistics:  # its levels may have been decoded since
            carried = carried_calibration(fitted, self.first_objective, self._lineage)
            fitted = replace(fitted, calibration=carried)
        try:
            return replace(fitted, metrics=self.metrics(fitted, thorough=False))
        except KeyboardInterrupt:
            return replace(fitted, outcome=replace(fitted.outcome, interrupted=True))

    def metrics(self, fitted: Fitted, thorough: bool = True) -> dict[str, Metrics]:
        """Each set's metrics: from statistics where possible, but accuracy needs the rows.

        A pass over the training rows would take longer than the training did. So if they have
        statistics, that pass is made only if `thorough`.
        """
        task, found = self.task, {}
        for name in task.sets or self.statistics:
            wants_rows = needs_rows(fitted, thorough or name != "train")
            is_summed = name in self.statistics and not wants_rows and fitted.is_scored_by(name)
            if is_summed or not task.sets:
                found[name] = score_statistics(fitted, self.statistics[name])
            else:
                found[name] = score_rows(fitted, task.sets[name], task.weights[name], task.cluster)
        return found


def _before_bits(network: Network) -> Network:
    return replace(network, wiring=fewest_bits(network.wiring))

"""One run: a task, a solver and a strategy, to a trained model."""

from dataclasses import replace

import numpy as np

from qkanc.base.errors import InputError
from qkanc.base.seeds import derive
from qkanc.base.threads import serial_blas
from qkanc.network.lattice import Lattice
from qkanc.solvers.contract import TOO_LARGE_HINT, Connection, Sampler, Solver
from qkanc.solvers.lattice import LatticeSolver
from qkanc.training.direct import best_of
from qkanc.training.fitted import Fitted, Outcome
from qkanc.training.journal import Journal
from qkanc.training.planning import Plan
from qkanc.training.polish import polish
from qkanc.training.starts import blind_ranges
from qkanc.training.stepwise import first_stride, random_levels, stepwise
from qkanc.training.strategies import Direct, Stepwise, Strategy
from qkanc.training.task import Task


def train(
    task: Task,
    solver: Solver | None = None,
    strategy: Strategy | None = None,
    seed: int | None = None,
) -> Fitted:
    """Train with the recipe's solver, strategy and seed, or with those given."""
    solver, strategy = solver or task.recipe.solver, strategy or task.recipe.strategy
    seed = task.recipe.seed if seed is None else seed
    if isinstance(strategy, Direct):
        task.require_bqm()
    if isinstance(solver, LatticeSolver) and not isinstance(strategy, Stepwise):
        plan = task.plan_for(seed)
        journal, levels = plan.journal.continued(), plan.levels
        try:
            with serial_blas:
                effort = 0 if journal.interrupted else solver.effort
                levels, value = polish(plan.objective, plan.lattice, levels, effort, seed)
            journal.record("annealing on levels", value)
        except KeyboardInterrupt:
            journal.interrupted = True
        return finish(task, plan, levels, str(solver), journal)
    assert isinstance(solver, Sampler | LatticeSolver)
    with solver.connect() as connection:
        plan = task.plan_for(seed)
        with serial_blas:
            return _sample(task, plan, connection, strategy, seed)


def _sample(
    task: Task, plan: Plan, connection: Connection, strategy: Strategy | None, seed: int
) -> Fitted:
    objective, journal = plan.objective, plan.journal.continued()
    levels, stride = plan.levels, 1
    if journal.interrupted:
        return finish(task, plan, levels, "lattice", journal)
    refusal = (
        task.why_no_bqm() or isinstance(strategy, Stepwise) or connection.refusal(task.exact.bqm)
    )
    if isinstance(strategy, Direct) and refusal:
        raise InputError(str(refusal), hint=TOO_LARGE_HINT)
    from_random = isinstance(strategy, Stepwise) and strategy.start == "random"
    if from_random or not refusal:
        journal = journal.without_results()
        stride = first_stride(plan.lattice)
    if from_random:
        if task.why_no_bqm():
            unused = np.flatnonzero(plan.lattice.top == 0)
            lattice = blind_ranges(objective, Lattice.declared(objective.wiring).without(unused))
            plan = replace(plan, lattice=lattice)
        levels = random_levels(objective, plan.lattice, seed)
        journal.record("random start", objective.value(plan.lattice.values(levels)))
    elif not refusal:
        journal.record("lowering", None)
        (samples,) = connection.sample([task.exact.bqm], derive(seed, "direct"))
        levels, value = best_of(objective, plan.lattice, task.exact.decode(samples))
        journal.record(f"direct BQM: {connection.label}", value)
    if not isinstance(strategy, Direct):
        levels, _ = stepwise(objective, plan.lattice, levels, stride, connection, seed, journal)
    return finish(task, plan, levels, connection.label, journal, connection.usage())


def finish(
    task: Task,
    plan: Plan,
    levels: np.ndarray,
    solver: str,
    journal: Journal,
    usage: dict[str, object] | None = None,
) -> Fitted:
    """The model with these levels on the plan's lattice."""
    objective = plan.objective
    if task.has_statistics:
        for name in task.sets:
            task.statistics_of(name)
    with serial_blas:
        value = objective.value(plan.lattice.values(levels))
    outcome = Outcome(
        value,
        objective.loss.lower_bound,
        plan.relaxed_value,
        solver,
        tuple(journal.stages),
        usage or {},
        tuple(journal.notes),
        journal.interrupted,
    )
    return Fitted(
        task.network,
        plan.lattice,
        levels,
        task.recipe,
        task.scope,
        objective.weights,
        dict(task.statistics),
        outcome,
    )

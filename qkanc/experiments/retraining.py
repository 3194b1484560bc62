"""The retraining experiment: a first table, then four batches of a tenth of its size."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from qkanc.api.models import Model
from qkanc.api.runs import Run, whole_run, with_batch
from qkanc.base import progress
from qkanc.base.errors import QkancError
from qkanc.data import Table
from qkanc.data.rows import join, take
from qkanc.experiments.arena import Arena, Goal, quickest, source_of
from qkanc.experiments.comparison import DEFAULT, Comparison
from qkanc.experiments.trials import Method
from qkanc.language.sample import Sample
from qkanc.model.choice import why_not_exact
from qkanc.model.sets import open_set
from qkanc.solvers.contract import Solver
from qkanc.solvers.dwave.declarations import Remote

BATCHES, _SHARE = 4, 10


@dataclass(frozen=True)
class Round:
    """One fit or retrain. `seconds` is all that was spent, whether or not the method arrived."""

    seconds: float
    arrived: bool
    objective: float
    control: float | None = None  # the objective of coin flips with a sampler's jobs and reads
    control_arrived: bool | None = None


def retraining(comparison: Comparison) -> dict[str, Any] | None:
    """Run the experiment on the first seed, or add a note on why it cannot run and return None."""
    arena = comparison.arena
    if reason := why_not_exact(arena.task.network, arena.task.recipe, arena.task.choice):
        comparison.notes.append(f"retraining is not compared: {reason[0]}")
        return None
    if arena.tables["train"].rows < 2 * (_SHARE + BATCHES):
        comparison.notes.append("retraining is not compared: there are too few rows to divide")
        return None
    first, *batches = _tables(arena, comparison.seeds[0])
    arena = replace(arena, tables={**arena.tables, "train": first})
    try:
        methods = list(_Experiment(comparison, arena, batches).methods())
    except QkancError as error:
        comparison.notes.append(f"retraining is not compared: {error.diagnostics[0].message}")
        return None
    for each in methods:
        each["times_slower"] = each["seconds"] / max(methods[0]["seconds"], 1e-9)
    return {"first_rows": first.rows, "batch_rows": batches[0].rows, "methods": methods}


def _tables(arena: Arena, seed: int) -> list[Table]:
    """The first table and the batches: new draws of a `sample`, or else a random split."""
    whole, network = arena.tables["train"], arena.task.network
    if isinstance(declared := arena.declared, Sample) and declared.seed is None:
        kinds: Any = {
            name: "number" if isinstance(column, np.ndarray) else "text"
            for name, column in whole.columns.items()
        }
        more = open_set(declared, "batches", seed).select(kinds, network.target.names).whole()
        size = whole.rows // _SHARE
        return [whole, *(take(more, range(k * size, (k + 1) * size)) for k in range(BATCHES))]
    order, size = np.random.default_rng(0).permutation(whole.rows), whole.rows // (_SHARE + BATCHES)
    cuts = [0, *range(whole.rows - BATCHES * size, whole.rows + 1, size)]
    return [take(whole, np.sort(order[start:stop])) for start, stop in pairwise(cuts)]


class _Experiment:
    def __init__(self, comparison: Comparison, arena: Arena, batches: Sequence[Table]) -> None:
        self._comparison, self._arena, self._batches = comparison, arena, batches
        self._seed, self._goals = comparison.seeds[0], list[Goal]()

    def methods(self) -> Iterator[dict[str, Any]]:
        work: list[Callable[[], tuple[str, list[Round]]]]
        work = [partial(self._solver, solver) for solver in self._comparison.names]
        if any(method.optimiser == "adam" for method in self._comparison.methods):
            kinds = (True, False), (False, False), (True, True)
            work += [partial(self._adam, is_full, goes_on) for is_full, goes_on in kinds]
        with progress.task("Retraining", len(work)) as advance:
            for each in work:
                name, (first, *later) = each()
                yield {
                    "method": name,
                    "first": vars(first),
                    "batches": list(map(vars, later)),
                    "seconds": sum(one.seconds for one in later),
                    "arrived": sum(one.arrived for one in later),
                    "control_arrived": None
                    if first.control is None
                    else sum(bool(one.control_arrived) for one in later),
                }
                advance(1)

    def _train(self, solver: Solver, last: Run | None, batch: Table | None) -> tuple[Run, float]:
        began = self._arena.clock()
        if last is None or batch is None:
            problem = self._arena.fresh_problem(self._seed)
        else:
            problem = with_batch(last.fitted, source_of(batch))
        return whole_run(problem, solver), self._arena.clock() - began

    def _solver(self, solver: Solver) -> tuple[str, list[Round]]:
        run, rounds = None, []
        for index, batch in enumerate([None, *self._batches]):
            train = partial(self._train, solver, run, batch)
            run, seconds = train() if isinstance(solver, Remote) else quickest(train)
            if solver == DEFAULT:
                self._goals.append(Goal.of(run.fitted, Model(run.fitted).problem()))
            value, control = run.fitted.outcome.value, run.control()
            threshold = self._goals[index].threshold
            matched = None if control is None else control <= threshold
            rounds.append(Round(seconds, value <= threshold, value, control, matched))
        return self._comparison.names[solver], rounds

    def _adam(self, is_full: bool, goes_on: bool) -> tuple[str, list[Round]]:
        """Retrain by Adam. Only steps are timed, as if every row's basis functions were at hand."""
        from qkanc.experiments.gradients import descend, torch_threads, tuned
        from qkanc.experiments.torch_fit import TorchFit

        method, limits, clock = Method("adam", is_full), self._comparison.limits, self._arena.clock
        tables, rounds, start, rate = dict(self._arena.tables), [], None, None
        with torch_threads():
            for goal, batch in zip(self._goals, [None, *self._batches], strict=True):
                if batch:
                    tables["train"] = join([tables["train"], batch])
                fit = TorchFit(goal, dict(tables))
                if start is None:
                    start = fit.random_points(self._seed)
                    rate = tuned(fit, method, self._seed, limits, clock).rate
                # Near the goal, the rate that was quickest from afar would throw the model off.
                is_near = goes_on and batch is not None
                own_rate = rate and rate / 100 if is_near else rate
                way = method, own_rate, start, self._seed
                run = quickest(partial(descend, fit, clock, limits, is_near or not goes_on, *way))
                start = run.points if goes_on else start
                seconds = run.arrival[1] if run.arrival else run.seconds
                rounds.append(Round(seconds, run.arrival is not None, run.value))
        return f"{method}{', from its last model' * goes_on}", rounds

"""What every method in a comparison shares: one model file, its rows as arrays, and one clock."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from time import perf_counter, process_time
from typing import Any, TypeVar

import numpy as np

from qkanc.api.checking import task_of
from qkanc.api.models import Problem
from qkanc.base import progress
from qkanc.base.errors import InputError, Place
from qkanc.base.threads import serial_blas, thread_count
from qkanc.data import Source, Table
from qkanc.data.source import MemorySource
from qkanc.fitting.planning import plan_of_saved
from qkanc.language.spec import Spec
from qkanc.model.fitted import Fitted, Metrics
from qkanc.model.journal import Journal
from qkanc.model.metrics import FIGURES, score_rows
from qkanc.network.lattice import Lattice
from qkanc.objective.objective import Objective
from qkanc.training.task import Task

Result = TypeVar("Result")
Clock = Callable[[], float]

# A method has arrived once its training objective is within this share of the default solver's.
WITHIN = 0.05
# Rows times the first layer's basis functions, which the gradient methods hold in float32.
MOST_CELLS = 500_000_000
# Cold caches can double the time of a run of milliseconds, so such runs are repeated.
_MOST_REPEATS, _REPEAT_SECONDS = 5, 0.2


def clock_for(is_remote: bool) -> Clock:
    """CPU time for a local run on one thread, and otherwise wall time.

    CPU time ignores what else the machine does, but misses waiting, and adds up the threads.
    """
    return process_time if thread_count() == 1 and not is_remote else perf_counter


def _no_progress(*_: object) -> AbstractContextManager[progress.Advance]:
    """Hide progress: a bar costs as much as a small solve, and the gradient methods draw none."""
    return nullcontext(lambda amount: None)


def quickest(run: Callable[[], Result]) -> Result:
    """Repeat `run` as often as fits in a short time, and return the result of the fastest."""
    timed: list[tuple[float, Result]] = []
    while len(timed) < _MOST_REPEATS and sum(each for each, _ in timed) < _REPEAT_SECONDS:
        began = process_time()
        with progress.shown_on(_no_progress):
            result = run()
        timed.append((process_time() - began, result))
    return min(timed, key=lambda each: each[0])[1]


def source_of(table: Table) -> Source:
    columns = list(table.columns.values())
    return MemorySource(
        "the rows", tuple(table.columns), table.rows, columns.__getitem__, table.locate
    )


@dataclass(frozen=True)
class Arena:
    """The problem and the clock that all the methods of a comparison share.

    `task` has every set, and serves only for scoring. `tables` holds the objective's sets in
    memory.
    """

    spec: Spec
    task: Task
    tables: Mapping[str, Table]
    clock: Clock
    declared: object = None  # the training set as the file gives it, which may have more to draw

    @staticmethod
    def of(spec: Spec, task: Task, clock: Clock, declared: object) -> "Arena":
        assert spec.model
        width = sum(bundle.curve.size for bundle in task.network.wiring.bundles[0])
        if (cells := task.training_rows * width) > MOST_CELLS:
            raise InputError(
                f"a comparison holds {width:,} basis functions of {task.training_rows:,} rows in "
                f"memory; that is {cells:,} cells, and the limit is {MOST_CELLS:,}",
                Place(spec.file),
                "compare on a part of the rows, given by `--train`",
            )
        names = {"train", *(str(term.set) for term in task.recipe.errors)}
        tables = {name: task.sets[name].whole() for name in names}
        # The layers are chosen once, so that every seed and method trains the same network.
        model = spec.model.with_layers_of(task.network.widths)
        # The rows are already divided, and rid of their ignored columns.
        bare = replace(spec, model=replace(model, ignored=()), data=replace(spec.data, sets={}))
        return Arena(bare, task, tables, clock, declared)

    def fresh_task(self, seed: int) -> Task:
        """A new task on the arrays, with only their survey done."""
        task = task_of(self.spec, {name: source_of(t) for name, t in self.tables.items()}, seed)
        if task.recipe.budget:  # like the layers, its curves are chosen once
            return replace(task, network=self.task.network, start=self.task.start)
        return task

    def fresh_problem(self, seed: int, **recipe: Any) -> Problem:
        """A new problem, with only the arrays read. `recipe` overrides fields of its recipe."""
        task = self.fresh_task(seed)
        return Problem(replace(task, recipe=replace(task.recipe, **recipe)))

    def metrics(self, fitted: Fitted) -> dict[str, Metrics]:
        scores = {
            name: score_rows(fitted, rows, self.task.weights[name])
            for name, rows in self.task.sets.items()
        }
        return {name: {key: each[key] for key in FIGURES} for name, each in scores.items()}


@dataclass(frozen=True)
class Goal:
    """What each method tries to match: the default solver's model, and its final objective.

    The objective includes the `auto` weights that the solver chose.
    """

    fitted: Fitted
    objective: Objective

    @staticmethod
    def of(fitted: Fitted, problem: Problem) -> "Goal":
        with serial_blas:
            return Goal(
                fitted, plan_of_saved(problem.driver.first_objective, fitted, Journal()).objective
            )

    @property
    def threshold(self) -> float:
        """The objective that counts as arriving. A floor allows for an exact fit's rounding."""
        return (1 + WITHIN) * self.fitted.outcome.value + 1e-12 * self.objective.loss.variance

    @property
    def in_use(self) -> np.ndarray:
        return self.fitted.lattice.edges_in_use(self.objective.wiring)

    def value(self, points: np.ndarray) -> float:
        with np.errstate(all="ignore"):
            return self.objective.value(self.objective.wiring.to_coordinates(points))

    def model(self, points: np.ndarray) -> Fitted:
        """A model with these real control points, for scoring."""
        lattice = self.fitted.lattice
        through = Lattice(self.objective.wiring.to_coordinates(points), lattice.step, lattice.top)
        return replace(self.fitted, lattice=through, levels=np.zeros_like(lattice.top))

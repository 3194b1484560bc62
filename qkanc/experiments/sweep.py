"""A run for each combination of some params' values, judged on validation rows."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from qkanc.api.arguments import as_cluster
from qkanc.api.models import Problem
from qkanc.base import progress
from qkanc.base.errors import InputError, Place, QkancError
from qkanc.experiments.grid import pareto_front, points_of
from qkanc.experiments.repeats import state_spending
from qkanc.experiments.sweep_jobs import (
    VALIDATION_SHARE,
    PointJob,
    Setup,
    Summed,
    Trained,
    carry_out,
    statistics_key,
)
from qkanc.experiments.sweep_memory import Memory
from qkanc.experiments.workers import Workers
from qkanc.lowering.size import bqm_variables
from qkanc.model.metrics import FIGURES, needs_rows, score_rows, score_statistics
from qkanc.training.task import Task


@dataclass
class Sweep:
    """A sweep. Every point's spec is checked at construction, so a bad value wastes no time."""

    setup: Setup
    axes: dict[str, list[str]]
    rows: dict[int, dict[str, Any]] = field(default_factory=dict)
    passes: int = 0

    def __post_init__(self) -> None:
        self.points = points_of(self.axes)
        self.specs = [self.setup.spec_at(point) for point in self.points]
        self.is_search = self.specs[0].search is not None
        self._solvers = [[] if s.search else self.setup.solvers_at(s) for s in self.specs]
        self._failures: list[QkancError] = []
        self._warnings: dict[str, None] = {}

    def run(self, folder: Path, cluster: Any = None, fresh: bool = False) -> "Sweep":
        """Run every point, caching results in `folder`. Unless `fresh`, cached ones are reused."""
        memory = Memory(folder, self.setup)
        keys = [
            memory.key(point, spec) for point, spec in zip(self.points, self.specs, strict=True)
        ]
        groups: dict[Hashable, list[int]] = {}
        for index, (key, spec) in enumerate(zip(keys, self.specs, strict=True)):
            if not fresh and (figures := memory.recall(key)):
                self.rows[index] = figures | {"resumed": True}
            else:
                alike = None if self.is_search else statistics_key(spec, self.setup.seed)
                groups.setdefault(alike, []).append(index)
        state_spending(s for group in groups.values() for at in group for s in self._solvers[at])
        connection = as_cluster(cluster) if groups else None
        todo, pending = sum(map(len, groups.values())), list(groups.values())
        with Workers(connection) as workers, progress.task("Sweeping", todo) as advance:
            # Each group holds its rows, so only some are open at once.
            for first in range(0, len(pending), workers.appetite):
                wave = pending[first : first + workers.appetite]
                jobs = [job for group in wave for job in self._jobs(group, connection)]
                for place, outcome in workers.each(carry_out, [job for _, job, _ in jobs]):
                    index, _, task = jobs[place]
                    if isinstance(outcome, QkancError):
                        self._fail([index], outcome)
                    else:
                        figures = outcome if isinstance(outcome, dict) else _figures(outcome, task)
                        if not _sampler_failures(figures):  # another try may go better
                            memory.keep(keys[index], figures)
                        self.rows[index] = figures | {"resumed": False}
                    advance(1)
        if len(self._failures) == len(self.points):
            raise self._failures[0]
        return self

    def _fail(self, indices: Sequence[int], error: QkancError) -> None:
        self._failures += [error] * len(indices)
        for index in indices:
            self.rows[index] = {"error": None, "failure": error.diagnostics[0].message}

    def _jobs(self, group: Sequence[int], cluster: Any) -> Iterator[tuple[int, PointJob, Any]]:
        """The jobs of points that have the same statistics, which are summed here, once."""
        task, summed = None, None
        for index in group:
            if task is None and not self.is_search:
                try:  # the fault may lie in just this point's encoding
                    task, summed = self._opened(index, cluster)
                except InputError as error:
                    self._fail([index], error)
                    continue
            yield index, PointJob(self.setup, self.points[index], summed), task

    def _opened(self, index: int, cluster: Any) -> tuple[Task, Summed | None]:
        task = self.setup.task_at(self.specs[index], cluster)
        self._warnings |= dict.fromkeys(note.message for note in task.warnings)
        if next(iter(task.sets["validation"].batches()), None) is None:
            hint = "give more rows, or a validation set of their own by `--validation`"
            raise InputError("there are no validation rows", Place(self.specs[index].file), hint)
        if not task.has_statistics:
            return task, None
        self.passes += 1
        statistics = Problem(task).driver.statistics
        return replace(task, statistics=statistics), Summed(
            task.network, statistics, task.training_rows, task.recipe.loss
        )

    def summary(self) -> dict[str, Any]:
        """All the figures, ready for JSON."""
        rows = [{"params": point, **self.rows[index]} for index, point in enumerate(self.points)]
        done = [row for row in rows if "failure" not in row]
        if self.is_search:
            cost, counted = "gates", "gates"
            measure = "1 - fidelity" if done[0]["energy"] is None else "energy above the ground"
        else:
            # Auxiliaries are counted only where they can be for every point.
            is_exact = all(row["variables"] is not None for row in done)
            cost, counted = (
                "qubits",
                "the exact BQM's variables" if is_exact else "the models' bits",
            )
            measure = "error rate" if done[0]["validation"]["accuracy"] is not None else "rmse"
            measure = f"validation {measure}"
            for row in done:
                row["qubits"] = row["variables" if is_exact else "bits"]
        pairs = [None if row["error"] is None else (row[cost], row["error"]) for row in rows]
        for row, is_on_front in zip(rows, pareto_front(pairs), strict=True):
            row["pareto"] = is_on_front
        return {
            "file": self.setup.scope.file,
            "params": self.axes,
            "measure": measure,
            "cost": cost,
            "counted": counted,
            "points": rows,
            "resumed": sum(row["resumed"] for row in done),
            "statistics_passes": self.passes,
            "notes": [*self._notes(), *self._warnings],
        }

    def _notes(self) -> Iterator[str]:
        spec = self.specs[0]
        if self.is_search:
            return
        yield from dict.fromkeys(f for row in self.rows.values() for f in _sampler_failures(row))
        if self.setup.lacks_validation(spec):
            yield f"for want of a validation set, {VALIDATION_SHARE:.0%} of the rows were held out"
        elif any(term.set == "validation" for term in spec.objective):
            yield "the validation rows are in the objective, so their error flatters the models"


def _sampler_failures(row: dict[str, Any]) -> list[str]:
    return list(row["repeats"]["failures"]) if row.get("repeats") else []


def _figures(trained: Trained, task: Task) -> dict[str, Any]:
    fitted, wiring = trained.fitted, trained.fitted.network.wiring
    if task.has_statistics and not needs_rows(fitted):
        scores = score_statistics(fitted, task.statistics["validation"])
    else:
        rows, weight = task.sets["validation"], task.weights["validation"]
        scores = score_rows(fitted, rows, weight, task.cluster)
    bits = sum(edge.bit_count for edge, _ in fitted.curves)
    accuracy = scores["accuracy"]
    return {
        "error": scores["rmse"] if accuracy is None else 1 - accuracy,
        "bits": bits,
        "variables": bits + bqm_variables(wiring) - wiring.bit_count if trained.has_bqm else None,
        "validation": {key: scores[key] for key in FIGURES},
        "objective": fitted.outcome.value,
        "control": trained.control,
        "repeats": trained.repeats,
        "solver": fitted.outcome.solver,
        "seconds": sum(stage.seconds for stage in fitted.outcome.stages),
    }

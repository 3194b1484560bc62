"""The experiments behind Figures 1 to 3 and S1 of arXiv 2407.16020."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from qkanc.api.checking import read_spec, task_of
from qkanc.api.runs import whole_run
from qkanc.base import progress
from qkanc.base.errors import QkancError
from qkanc.base.seeds import derive
from qkanc.base.threads import serial_blas
from qkanc.experiments.arena import Arena
from qkanc.experiments.comparison import DEFAULT, Comparison
from qkanc.experiments.retraining import retraining
from qkanc.experiments.wording import labelled
from qkanc.fitting.candidates import best_of
from qkanc.language.modules import library_folder
from qkanc.language.spec import Spec
from qkanc.lowering.penalty import Penalty
from qkanc.solvers.contract import Sampler
from qkanc.solvers.dwave.declarations import Remote
from qkanc.strategies.direct import Direct
from qkanc.training.task import Task

# Beside the standard library, both in a checkout and in an installed package.
EXAMPLES = library_folder().parent / "examples"
CLASSIFICATION, REGRESSION, DEGREES = ("circle", "moon"), ("reg1", "sph"), ("reg3a", "reg3b")
STEPS = ("rows to statistics", "statistics to BQM", "sampling", "decoding")
PAPER_PENALTY = Penalty(20.0, True)


@dataclass
class Paper:
    """Runs the paper's experiments. `contest` makes a task's comparison, with solvers and seeds."""

    contest: Callable[[Spec, Task], Comparison]
    rows: int | None
    runs: int
    seed: int | None
    notes: list[str] = field(default_factory=list)

    def _comparison(self, name: str) -> Comparison:
        path = EXAMPLES / f"{name}.qkan"
        spec = read_spec(path)
        if self.rows:
            own = int(str(spec.params["rows"]))
            spec = read_spec(path, params={"rows": min(self.rows, own)})
        return self.contest(spec, task_of(spec, {}, self.seed))

    def figure(self, number: str) -> dict[str, Any]:
        """The results by task for Figure "1", "2", "3" or "S1"."""
        work, names = {
            "1": (self._compared, CLASSIFICATION),
            "2": (self._compared, REGRESSION),
            "3": (self._distributions, DEGREES),
            "S1": (self._steps, (*CLASSIFICATION, "reg1")),
        }[number]
        return {name: work(name) for name in names}

    def _compared(self, name: str) -> Any:
        contest = self._comparison(name)
        result = contest.run().summary() | {"file": f"{name}.qkan"}
        result["retraining"] = retraining(contest) if name in REGRESSION else None
        self._note(*result.pop("notes"))
        return result

    def _note(self, *notes: str) -> None:
        self.notes += [note for note in notes if note not in self.notes]

    def _distributions(self, name: str) -> Any:
        """Many runs of the first sampler, as the paper sets it up and as qkanc would."""
        contest = self._comparison(name)
        arena, first = contest.arena, contest.seeds[0]
        ways: list[tuple[str, Any, Any, Penalty | None]] = [("lattice", DEFAULT, None, None)]
        for sampler in _samplers(contest)[:1]:
            label = labelled(sampler)
            ways[:0] = [
                (f"{label}: direct, the paper's penalty", sampler, Direct(), PAPER_PENALTY),
                (f"{label}: direct, auto penalty", sampler, Direct(), None),
                (f"{label}: direct, then windows", sampler, None, None),
            ]
        found = []
        with progress.task(f"Repeating {name}", len(ways) * self.runs) as advance:
            for label, solver, strategy, penalty in ways:
                problem, scores = arena.fresh_problem(first, penalty=penalty), []
                try:
                    for seed in range(first, first + self.runs):
                        run = whole_run(problem, solver, strategy, seed)
                        reached = {"objective": run.fitted.outcome.value, "control": run.control()}
                        scores.append({**arena.metrics(run.fitted)["test"], **reached})
                        advance(1)
                except QkancError as error:
                    self._note(f"{label} could not run {name}: {error.diagnostics[0].message}")
                    continue
                keys = "mse", "r2", "objective", "control"
                figures = {key: [each[key] for each in scores] for key in keys}
                found.append({"method": label, **figures})
        return {"variables": problem.bqm.num_variables, "methods": found}

    def _steps(self, name: str) -> Any:
        contest, found = self._comparison(name), []
        for sampler in _samplers(contest):
            try:
                for _ in range(1 if isinstance(sampler, Remote) else 2):  # the first one warms up
                    seconds = _timed_steps(contest.arena, sampler, contest.seeds[0])
                found.append({"method": labelled(sampler), "seconds": seconds})
            except QkancError as error:
                self._note(f"{sampler} could not run {name}: {error.diagnostics[0].message}")
        return {"rows": contest.arena.task.training_rows, "methods": found}


def _samplers(contest: Comparison) -> Sequence[Sampler]:
    return [solver for solver in contest.solvers if isinstance(solver, Sampler)]


def _timed_steps(arena: Arena, sampler: Sampler, seed: int) -> dict[str, float]:
    """Time each step of the direct strategy. Embedding on a chip counts as sampling."""
    with sampler.connect() as connection, serial_blas:
        marks = [arena.clock()]
        problem = arena.fresh_problem(seed)
        marks.append(arena.clock())
        exact, plan = problem.driver.lower(), problem.driver.finished_plan(needs_fit=False)
        marks.append(arena.clock())
        (samples,) = connection.sample([exact.bqm], derive(seed, "direct"))
        marks.append(arena.clock())
        best_of(plan.objective, plan.lattice, exact.decode(samples))
        marks.append(arena.clock())
    return {step: end - start for step, (start, end) in zip(STEPS, pairwise(marks), strict=True)}

"""Problems for other machines: a build folder, and a bundle's job on D-Wave's service."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from warnings import warn

from qkanc.api.arguments import SolverLike, as_builtin
from qkanc.api.models import Model, Problem, load
from qkanc.api.vocabulary import BUILTINS
from qkanc.base.errors import Diagnostic, InputError, Note, Place, QkancWarning
from qkanc.base.files import PathLike
from qkanc.solvers.dwave.declarations import Remote

if TYPE_CHECKING:
    from qkanc.jobs.build import Build
    from qkanc.jobs.tracking import Tracker

# MIP solvers have absolute tolerances of about 1e-6.
_SMALL_FOR_MIP = 1e-3


def saved_problem(path: PathLike, solver: SolverLike | None = None) -> Problem:
    """A `.qkm` file's Problem, for `build`. Unlike `Model.problem`, it keeps a D-Wave solver."""
    from qkanc.retraining.updating import standing_task

    task = standing_task(load(path).fitted, Place(str(path)))
    solver = as_builtin(task.scope, solver, "solver") or task.recipe.solver
    return Problem(replace(task, recipe=replace(task.recipe, solver=solver)))


def build(
    problem: Problem, folder: PathLike, stem: str, emit: Collection[str], topology: str | None
) -> "Build":
    """Write the problem's BQM, and the stages in `emit`, as files whose names begin with `stem`."""
    from qkanc.jobs.build import write_build

    made = write_build(problem.driver, Path(folder), stem, emit, topology)
    if made.report.get("fits_chip") is False:
        count = made.report["variables"]["total"]
        message = f"this job's BQM of {count:,} variables does not fit a chip"
        hint = "use `--solver hybrid`, `--strategy stepwise` or fewer bits, or `qkanc run`"
        warn(QkancWarning(Diagnostic(message, Place(made.paths["job"]), hint)), stacklevel=2)
    if "lp" in emit and (largest := made.report["coefficients"]["largest"]) < _SMALL_FOR_MIP:
        message = f"no coefficient is above {largest:.2g}, so a MIP solver may stop at any answer"
        hint = f"give HiGHS `{made.paths['highs']}`; for another, scale the targets up"
        warn(QkancWarning(Diagnostic(message, Place(made.paths["lp"]), hint)), stacklevel=2)
    for path in made.stale:
        message, hint = "this file is of an earlier BQM", "write it again with `--emit`"
        warn(QkancWarning(Diagnostic(message, Place(path), hint)), stacklevel=2)
    return made


class Job:
    """A bundle that `build` wrote, given by its own folder or by the folder that holds it.

    `submit`, `status` and `cancel` give the id, solver and status of each job that it has sent.
    """

    def __init__(self, folder: PathLike, solver: str | None = None) -> None:
        from qkanc.jobs.bundle import find_bundle, read_bundle

        self.folder = find_bundle(Path(folder))
        self._bundle = read_bundle(self.folder, BUILTINS)
        chosen = as_builtin(self._bundle.frame.scope, solver, "solver") or self._bundle.solver
        if not isinstance(chosen, Remote):
            raise InputError(
                f"`{chosen.name}` runs in this process, so it has no jobs to submit",
                hint=f"use `qpu` or `hybrid`, or `qkanc run --solver {chosen.name}`",
            )
        self._solver = chosen

    def submit(self) -> list[dict[str, Any]]:
        from qkanc.jobs.tracking import submit

        return submit(self._bundle, self._solver)

    def status(self, timeout: float | None = None) -> list[dict[str, Any]]:
        return self._tracker(timeout).status()

    def cancel(self, timeout: float | None = None) -> list[dict[str, Any]]:
        return self._tracker(timeout).cancel()

    def fetch(self, timeout: float | None = None) -> Model:
        """Wait for the answers, and give the best model among them."""
        tracker = self._tracker(timeout)
        samples, label, usage = tracker.fetch()
        for reason in tracker.ended:
            warn(Note(f"{reason}; the other jobs' answers are used"), stacklevel=2)
        return Model(self._bundle.model(samples, label, usage))

    def _tracker(self, timeout: float | None) -> "Tracker":
        from qkanc.jobs.tracking import Tracker

        return Tracker(self._bundle, timeout or self._solver.timeout)

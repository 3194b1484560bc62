"""Training for an experiment, which times the solver alone and counts only whole runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from qkanc.api.changes import named_batches
from qkanc.api.models import Problem
from qkanc.base.threads import serial_blas
from qkanc.data import Source
from qkanc.model.fitted import Fitted, finished
from qkanc.solvers.contract import Solver
from qkanc.strategies.contract import Strategy


@dataclass(frozen=True)
class Run:
    """A model, and whether its search began at the classical fit. The control is yet to run."""

    fitted: Fitted
    is_helped: bool
    _control: Callable[[], float] | None

    def control(self) -> float | None:
        """The objective that coin flips reach with a sampler's jobs and reads."""
        with serial_blas:
            return self._control() if self._control else None


def whole_run(
    problem: Problem,
    solver: Solver | None = None,
    strategy: Strategy | None = None,
    seed: int | None = None,
) -> Run:
    """As `Problem.solve`, but with no metrics, and with the control left for later."""
    recipe, driver = problem.task.recipe, problem.driver
    seed = recipe.seed if seed is None else seed
    solution = driver.search(solver or recipe.solver, strategy or recipe.strategy, seed)
    # A search that discards the plan's model strikes out the objectives of the plan's stages.
    planned = solution.journal.stages[: len(solution.plan.journal.stages)]
    return Run(
        finished(driver.assemble(replace(solution, control=None))),
        any(stage.objective is not None for stage in planned),
        solution.control,
    )


def with_batch(fitted: Fitted, batch: Source) -> Problem:
    """The problem that `Model.update` solves for this batch, whose rows are clamped in silence."""
    from qkanc.retraining.updating import Changes, Update

    changes = Changes(add=named_batches(fitted.scope, ("train", batch)), clamp=True, again=True)
    with serial_blas:
        return Problem(Update(fitted, changes, None, None).task())

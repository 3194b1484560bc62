"""Training for an experiment, which times the solver alone and counts only whole runs."""

from qkanc.api.models import Problem
from qkanc.base.errors import QkancError
from qkanc.model.fitted import Fitted
from qkanc.solvers.contract import Solver
from qkanc.strategies.contract import Strategy


def whole_run(
    problem: Problem,
    solver: Solver | None = None,
    strategy: Strategy | None = None,
    seed: int | None = None,
) -> Fitted:
    """As `Problem.solve`, but with no metrics."""
    recipe = problem.task.recipe
    seed = recipe.seed if seed is None else seed
    return finished(
        problem.driver.train(solver or recipe.solver, strategy or recipe.strategy, seed)
    )


def finished(fitted: Fitted) -> Fitted:
    """Raise if the run was cut short: its best model so far must not pass for a solver's result."""
    if fitted.outcome.interrupted:
        raise KeyboardInterrupt
    if failure := fitted.outcome.usage.get("failure"):
        raise QkancError(str(failure))
    return fitted

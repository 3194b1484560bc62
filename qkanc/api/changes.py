"""What the options of an update mean for a saved model."""

from typing import TYPE_CHECKING

from qkanc.api.arguments import Data, Params, as_data
from qkanc.api.checking import read_spec
from qkanc.base.errors import Diagnostic
from qkanc.base.files import PathLike
from qkanc.language import Scope
from qkanc.language.checker import check_scope
from qkanc.language.spec import Spec
from qkanc.model.fitted import Fitted
from qkanc.solvers.contract import Solver
from qkanc.solvers.dwave.declarations import Remote
from qkanc.solvers.lattice import LatticeSolver

if TYPE_CHECKING:
    from qkanc.training.task import Task


class Several(tuple[Data, ...]):
    """Tables that are each a batch of their own."""


def named_batches(scope: Scope, *given: tuple[str, Data]) -> list[tuple[str, Data]]:
    """Each batch with the name of its set. None stands for no rows."""
    return [
        (name, as_data(scope, batch))
        for name, rows in given
        for batch in (rows if isinstance(rows, Several) else [rows])
        if batch is not None
    ]


def changed_spec(
    fitted: Fitted, file: PathLike | None, source: str | None, params: Params | None
) -> Spec | None:
    """The Spec that an update switches to, or None if the model keeps its own."""
    if file is not None or source is not None:
        return read_spec(file, source, params)
    return check_scope(fitted.scope, params) if params else None


def solver_for(
    task: "Task", given: Solver | None = None, file: Spec | None = None
) -> tuple[Solver, Diagnostic | None]:
    """The solver for a saved model, and a note if that is not the model's own.

    A paid D-Wave solver is used only if asked for again: as `given`, or in a new model `file`.
    """
    own = task.recipe.solver
    if given is not None or not isinstance(own, Remote):
        return given or own, None
    if file and file.solve.solver and isinstance(file.solve.solver.value, Remote):
        return file.solve.solver.value, None
    message = f"the model's solver `{own.name}` spends D-Wave time, so `lattice` stands in for it"
    hint = f"to use it, give `--solver '{own}'` (`solver=`)"
    return LatticeSolver(), Diagnostic(message, hint=hint)

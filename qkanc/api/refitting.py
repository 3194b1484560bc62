"""`holdout(refit = true)`: a fit without the test rows is scored, and one with them is kept."""

from dataclasses import replace
from typing import TYPE_CHECKING

from qkanc.language.spec import HoldoutSpec, Spec
from qkanc.model.fitted import Fitted
from qkanc.solvers.lattice import LatticeSolver

if TYPE_CHECKING:
    from qkanc.training.task import Task


def on_all_rows(spec: Spec, test: object) -> Spec | None:
    """The file without its test rows, if they are to be trained on in the end. Otherwise None.

    `test` is what replaces the file's, if anything does.
    """
    rule = spec.data.sets.get("test") if test is None else test
    if not (isinstance(rule, HoldoutSpec) and rule.refit):
        return None
    sets = {name: rows for name, rows in spec.data.sets.items() if name != "test"}
    return replace(spec, data=replace(spec.data, sets=sets))


def with_test_score(fitted: Fitted, held_out: "Task", seed: int | None) -> Fitted:
    """The model with the `test` metrics of that task. Its fit is classical, and so free."""
    from qkanc.training.driver import Driver

    outcome = fitted.outcome
    try:
        driver = Driver(held_out)
        other = driver.train(LatticeSolver(), None, held_out.recipe.seed if seed is None else seed)
        if other.outcome.interrupted:
            raise KeyboardInterrupt
        score = driver.metrics(other, thorough=False)["test"]
    except KeyboardInterrupt:
        return replace(fitted, outcome=replace(outcome, interrupted=True))
    note = (
        f"`test` is the score of a fit without those {score['rows']:,} rows; "
        "the model itself has learnt from them too"
    )
    outcome = replace(outcome, notes=(*outcome.notes, note))
    return replace(fitted, metrics={**fitted.metrics, "test": score}, outcome=outcome)

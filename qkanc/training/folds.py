"""Cross-validation: the whole of training, its choices too, is done again for each fold."""

from dataclasses import replace
from numbers import Integral

from qkanc.base import progress
from qkanc.base.errors import Diagnostic, InputError, Place
from qkanc.base.seeds import derive
from qkanc.data import Source
from qkanc.data.folds import NEWEST, Dealing, folds
from qkanc.language.spec import HoldoutSpec, Spec
from qkanc.model.cross_validation import CrossValidation, Fold
from qkanc.model.fitted import Fitted, finished
from qkanc.model.metrics import score_rows
from qkanc.model.sets import hashed_kinds, labelled_rows
from qkanc.model.trivial import trivial_nodes
from qkanc.solvers.contract import Solver
from qkanc.statistics.copies import originals
from qkanc.training.driver import Driver
from qkanc.training.preparation import prepare
from qkanc.training.task import Origin, Task

MOST_FOLDS = 100
# More rows than this would hardly move the trivial model.
_TRIVIAL_ROWS = 1 << 18


def cross_validate(task: Task, count: int, solver: Solver) -> CrossValidation:
    """Divide the task's training rows into folds. Its test rows take no part."""
    if (origin := task.origin) is None:
        hint = "use a problem that `qkanc.compile` made in this process"
        raise InputError("this problem has no table to divide into folds", hint=hint)
    most = min(MOST_FOLDS, task.training_rows // 2)
    if not (isinstance(count, Integral) and 2 <= count <= most):
        hint = f"give a whole number from 2 to {most}" if most > 1 else "give more rows"
        raise InputError(f"{task.training_rows:,} rows cannot make {count!r} folds", hint=hint)
    network, recipe, weight = task.network, task.recipe, task.weights["train"]
    hashed = hashed_kinds(recipe, network.input_kinds | network.target_kinds)
    dealing, found = _dealing(task), []
    parts = folds(
        origin.sources["train"], int(count), dealing, derive(recipe.seed, "folds"), hashed
    )
    with progress.task("Cross-validating", count) as advance:
        for number, (rest, held) in enumerate(parts, 1):
            try:
                own = _task_on(task, origin, rest, dealing)
                fitted = _trained(own, solver)
                rows = labelled_rows(fitted.network, held, weight, recipe.wild_targets)
                metrics = score_rows(fitted, rows, weight, task.cluster)
            except InputError as error:
                raise _in_fold(error, number) from None
            sample = own.sets["train"].sample(_TRIVIAL_ROWS / own.training_rows).whole()
            constant = trivial_nodes(fitted, sample, weight)
            trivial = score_rows(fitted, rows, weight, task.cluster, constant)
            found.append(Fold(metrics, trivial, fitted.network.widths))
            advance(1)
    return CrossValidation(tuple(found), dealing, fitted.outcome.solver)


def _dealing(task: Task) -> Dealing:
    picks = {each.set: each.pick for each in task.recipe.holdouts}
    for pick in picks.get("test"), picks.get("validation"):
        for dealing, newest in NEWEST.items():
            if pick == newest:
                return dealing
    copies = originals(task.sets["train"], task.network.target.names, task.weights["train"])
    return "random" if copies is None else "grouped"


def _task_on(task: Task, origin: Origin, rows: Source, dealing: Dealing) -> Task:
    """The model file's task for these rows. Validation rows come too, if they are learnt from."""
    sets: dict[str, object] = {"train": rows}
    if any(term.set == "validation" for term in task.recipe.errors):
        sets["validation"] = origin.sources["validation"]
        for each in task.recipe.holdouts:
            if each.set == "validation" and dealing in NEWEST:  # its rows lie in the future
                place = Place(origin.spec.file)
                sets["validation"] = HoldoutSpec(each.fraction, NEWEST[dealing], place)
    return prepare(_for_folds(origin.spec, task), sets, task.recipe.seed, task.cluster)


def _for_folds(spec: Spec, task: Task) -> Spec:
    """The file without its other sets, and with every class listed: a fold may lack a rare one."""
    train = {name: each for name, each in spec.data.sets.items() if name == "train"}
    spec, model = replace(spec, data=replace(spec.data, sets=train)), spec.model
    if not (model and (labels := task.network.target.labels)):
        return spec
    output = replace(model.outputs[0], kind="class", values=labels)
    return replace(spec, model=replace(model, outputs=(output,)))


def _trained(task: Task, solver: Solver) -> Fitted:
    driver = Driver(task)
    solution = driver.search(solver, task.recipe.strategy, task.recipe.seed)
    return finished(driver.assemble(replace(solution, control=None)))


def _in_fold(error: InputError, number: int) -> InputError:
    first: Diagnostic = error.diagnostics[0]
    return InputError(f"in fold {number}: {first.message}", first.place, first.hint)

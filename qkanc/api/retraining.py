"""Retraining that works on files: an update in place, and a merge."""

import os
from contextlib import nullcontext
from warnings import warn

from qkanc.api.arguments import Data, Params, Scheduler, SolverLike, StrategyLike
from qkanc.api.guards import check_model_output
from qkanc.api.models import Model, load, retrained
from qkanc.base.errors import InputError, RowsWarning
from qkanc.base.files import PathLike
from qkanc.base.locks import locked
from qkanc.retraining.merging import merged_task
from qkanc.retraining.updating import BatchChange


def update(
    path: PathLike,
    add: Data = None,
    remove: Data = None,
    decay: float = 1.0,
    *,
    add_validation: Data = None,
    remove_validation: Data = None,
    validation: Data = None,
    test: Data = None,
    params: Params | None = None,
    file: PathLike | None = None,
    source: str | None = None,
    solver: SolverLike | None = None,
    strategy: StrategyLike | None = None,
    seed: int | None = None,
    clamp: bool = False,
    again: bool = False,
    threads: int | None = None,
    cluster: Scheduler = None,
    output: PathLike | None = None,
    force: bool = False,
) -> Model:
    """Update a `.qkm` file as `Model.update` would, in place or to `output`, and return the model.

    Updates of one file take turns, in this process or in any other, so none is lost. Only
    `force` lets `output` replace another model that holds updates.
    """
    tables = _paths(add, remove, add_validation, remove_validation, validation, test, file)
    with locked(output or path):
        check_model_output(output or path, tables, force, [path])
        model = load(path).update(
            add,
            remove,
            decay,
            add_validation=add_validation,
            remove_validation=remove_validation,
            validation=validation,
            test=test,
            params=params,
            file=file,
            source=source,
            solver=solver,
            strategy=strategy,
            seed=seed,
            clamp=clamp,
            again=again,
            threads=threads,
            cluster=cluster,
        )
        model.save(output or path, force=True)
    return model


def merge(
    *models: Model | PathLike,
    test: Data = None,
    solver: SolverLike | None = None,
    strategy: StrategyLike | None = None,
    seed: int | None = None,
    again: bool = False,
    threads: int | None = None,
    output: PathLike | None = None,
    force: bool = False,
) -> Model:
    """Merge models with the same curves and domains into one that is trained on all their rows.

    The first gives the encodings, the objective and the solver. `again` lets a batch that two of
    them hold count twice. With `output` the model is also saved, under the same lock as updates.
    """
    if len(models) < 2:
        raise InputError("a merge takes two models or more", hint="write `merge(first, second)`")
    with locked(output) if output else nullcontext():
        if output:
            check_model_output(output, _paths(test), force, _paths(*models))
        named = [
            (f"model {number}", each.fitted)
            if isinstance(each, Model)
            else (os.fspath(each), load(each).fitted)
            for number, each in enumerate(models, 1)
        ]
        task = merged_task(named, again)
        for note in task.warnings:
            warn(RowsWarning(str(note)), stacklevel=2)
        batches = [
            BatchChange("merged", "train", label, fitted.counted["train"].tally)
            for label, fitted in named
        ]
        model = retrained(task, batches, test, solver, strategy, seed, threads)
        if output:
            model.save(output, force=True)
    return model


def _paths(*given: object) -> list[PathLike]:
    """Those of these arguments, or of their items, that may name files."""
    items = (
        item for each in given for item in (each if isinstance(each, list | tuple) else [each])
    )
    return [item for item in items if isinstance(item, str | os.PathLike)]

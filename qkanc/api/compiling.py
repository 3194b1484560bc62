"""From a model file to a `Problem`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING
from warnings import warn

from qkanc.api.arguments import Data, Params, Scheduler, SolverLike, StrategyLike, as_data
from qkanc.api.checking import read_spec, task_of, with_solve
from qkanc.api.models import Problem
from qkanc.api.refitting import on_all_rows
from qkanc.base.errors import QkancWarning
from qkanc.base.files import PathLike
from qkanc.base.threads import using_threads
from qkanc.language.spec import Spec

if TYPE_CHECKING:
    from qkanc.training.task import Task


def compile(
    path: PathLike | None = None,
    *,
    source: str | None = None,
    train: Data = None,
    validation: Data = None,
    test: Data = None,
    params: Params | None = None,
    solver: SolverLike | None = None,
    strategy: StrategyLike | None = None,
    seed: int | None = None,
    threads: int | None = None,
    cluster: Scheduler = None,
) -> Problem:
    """Check a model file, or its `source`, and read its rows.

    `train`, `validation` and `test` replace the file's sets. Each is a path, a data frame, a dict
    of arrays, or language text. `solver`, `strategy` and `seed` replace those of its `solve` block.
    `cluster` is the address of a Dask scheduler, or a client, on which to read the rows.
    """
    spec = with_solve(read_spec(path, source, params), solver=solver, strategy=strategy)
    sets = {"train": train, "validation": validation, "test": test}
    return compile_spec(spec, sets, seed, threads, cluster)


def compile_spec(
    spec: Spec,
    sets: Mapping[str, Data],
    seed: int | None = None,
    threads: int | None = None,
    cluster: Scheduler = None,
) -> Problem:
    """`compile`, for a file that has been checked already."""
    with using_threads(threads):
        task = task_of(spec, sets, seed, cluster)
        test = sets.get("test")
        if whole := on_all_rows(spec, None if test is None else as_data(spec.scope, test)):
            task = replace(task_of(whole, {**sets, "test": None}, seed, cluster), held_out=task)
    return warned_problem(task, threads)


def warned_problem(task: "Task", threads: int | None) -> Problem:
    """Issue the task's warnings, and return its Problem."""
    for each in task.warnings:
        warn(QkancWarning(str(each)), stacklevel=4)
    return Problem(task, threads)

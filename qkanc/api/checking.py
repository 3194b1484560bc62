"""Turns a caller's arguments into a checked Spec and a Task, without training."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qkanc.api.arguments import as_builtin, as_cluster, as_data, as_seed
from qkanc.api.vocabulary import BUILTINS
from qkanc.base.errors import InputError, Located, Place
from qkanc.base.files import PathLike
from qkanc.language import check_file, check_text
from qkanc.language.spec import Spec

if TYPE_CHECKING:
    from qkanc.losses import Loss
    from qkanc.network.network import Network
    from qkanc.statistics.sums import Statistics
    from qkanc.training.task import Task


def read_spec(
    path: PathLike | None,
    source: str | None = None,
    params: Mapping[str, object] | None = None,
    allow_library: bool = False,
) -> Spec:
    if (path is None) == (source is None):
        raise InputError("give a model file or `source=`, and not both")
    if path is None:
        return check_text(str(source), folder=Path(), params=params or {}, builtins=BUILTINS)
    return check_file(
        Path(path), params=params or {}, builtins=BUILTINS, allow_library=allow_library
    )


def with_solve(spec: Spec, **texts: object) -> Spec:
    """The Spec, with these options replacing those of its `solve` block."""
    given: dict[str, Any] = {
        family: Located(as_builtin(spec.scope, text, family), Place(f"--{family}"))
        for family, text in texts.items()
        if text is not None
    }
    return replace(spec, solve=replace(spec.solve, **given))


def task_of(
    spec: Spec,
    sets: Mapping[str, Any],
    seed: int | None = None,
    cluster: Any = None,
    is_stream: bool = False,
) -> "Task":
    """The Spec's task. `sets` replaces the file's sets by name, except where it has None."""
    from qkanc.training.preparation import prepare

    given = {name: as_data(spec.scope, rows) for name, rows in sets.items() if rows is not None}
    return prepare(spec, given, as_seed(seed), as_cluster(cluster), is_stream)


def task_from_statistics(
    spec: Spec,
    network: "Network",
    statistics: "Mapping[str, Statistics]",
    rows: int,
    loss: "Loss",
    seed: int | None,
) -> "Task":
    """The file's task, from the statistics of a network that has the same curves, rows and loss."""
    from qkanc.model.recipe import recipe_of
    from qkanc.retraining.adapting import rewired
    from qkanc.training.preparation import with_slopes_held
    from qkanc.training.task import Task

    assert spec.model
    network = rewired(network, spec.model)
    recipe = with_slopes_held(recipe_of(spec, seed).with_loss(loss), network, rows)
    return Task(network, recipe, spec.scope, statistics=statistics)

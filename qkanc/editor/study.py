"""The checks of a model file that need its table. They may take seconds, so run on a thread."""

import glob
import os
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qkanc.api.checking import task_of
from qkanc.base.errors import Diagnostic, QkancError
from qkanc.language.sample import Sample
from qkanc.language.spec import SetSpec, Spec, TableSpec

if TYPE_CHECKING:
    from qkanc.network.wiring import Wiring

# Larger tables are not read: opening a file in an editor should not start long work.
MOST_BYTES = 50_000_000


@dataclass
class Study:
    columns: tuple[str, ...] = ()
    wiring: "Wiring | None" = None
    errors: tuple[Diagnostic, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()


def study(spec: Spec) -> Study:
    """Read the model's rows, if it names them all and they are few enough."""
    sets = spec.data.sets
    needed = {"train", *(term.set for term in spec.objective if term.set)}
    if spec.model is None or not needed <= sets.keys():
        return Study()
    if sum(map(_bytes, sets.values())) > MOST_BYTES:
        return Study()
    from qkanc.model.sets import open_set

    result, train = Study(), sets["train"]
    try:
        source = train if isinstance(train, Sample) else open_set(train, "train", 0)
        result.columns = tuple(source.names)
        task = task_of(spec, {})
        result.wiring, result.warnings = task.network.wiring, task.warnings
    except QkancError as error:
        result.errors = error.diagnostics
    return result


def _bytes(rows: SetSpec) -> int:
    if isinstance(rows, Sample):
        return 8 * rows.rows * len(rows.columns)
    if isinstance(rows, TableSpec):
        with suppress(OSError):
            return sum(map(os.path.getsize, glob.glob(str(rows.path)) or [str(rows.path)]))
    return 0

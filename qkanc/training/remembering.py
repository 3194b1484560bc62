"""The memory that a model without statistics takes from its rows."""

from collections.abc import Mapping

import numpy as np

from qkanc.model.counting import counts_of
from qkanc.model.memory import Memory
from qkanc.objective.rows import Rows
from qkanc.objective.streamed_loss import StreamedRows, sample_of
from qkanc.statistics.sketch import Bins, Sketch
from qkanc.training.reading import Held
from qkanc.training.task import Task

# More rows than this would tell a sketch's clusters little more.
_SKETCHED_ROWS = 8192


def first_memory(task: Task, held: Mapping[str, Held]) -> Memory:
    """The counts and sketches of a first training. The fit's part is still to be filled in."""
    network, bins = task.network, Bins(task.network)
    counts = {
        name: counts_of(task.cluster, network, task.recipe, rows, task.weights[name], are_new=False)
        for name, rows in task.sets.items()
    }
    sketches = {}
    for name, own in held.items():
        rows = sample_of(own, _SKETCHED_ROWS / own.count) if isinstance(own, StreamedRows) else own
        assert isinstance(rows, Rows)
        sketches[name] = sketched(Sketch.empty(bins), bins, rows, 1.0, counts[name].effective_rows)
    return Memory(counts, sketches, np.empty(0, np.float32), 0.0, ())


def sketched(sketch: Sketch, bins: Bins, rows: Rows, share: float, total: float) -> Sketch:
    """`Sketch.with_rows`, on a sample of many."""
    if len(rows.weights) > 1.5 * _SKETCHED_ROWS:
        rows = rows.drawn(rows.weight / _SKETCHED_ROWS, rows.moments, seed=0)
    return sketch.with_rows(bins, rows.channels, rows.weights, share, total)

"""What an explanation needs from a table: totals over all its rows, and a sample of them."""

import os
from dataclasses import dataclass

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.data import Selection, Source, Table, find_column
from qkanc.data.rows import join, take
from qkanc.model.fitted import Fitted, Metrics
from qkanc.model.metrics import score_rows
from qkanc.model.prediction import Predictor
from qkanc.model.sets import labelled_rows, weight_in
from qkanc.network.rows import category_codes

SAMPLE_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Observations:
    """A table's row count, a sample of its rows, and its metrics if it has the target.

    `confusion` counts rows by true class and then by predicted class.
    """

    label: str
    rows: int
    sample: Table
    weight: str | None = None
    metrics: Metrics | None = None
    confusion: np.ndarray | None = None


def gather(fitted: Fitted, source: Source) -> Observations:
    # A page is passed on to others, who have no use for the folder.
    network, label = fitted.network, os.path.basename(source.label) or source.label
    if all(find_column(source, name) for name in network.target.names):
        weight = weight_in(source, fitted.recipe.weight)
        rows = labelled_rows(network, source, weight)
        metrics = score_rows(fitted, rows, weight)
        if metrics["rows"]:
            confusion = _confusion(fitted, rows) if network.target.labels else None
            return Observations(label, *_sample(rows, source.label), weight, metrics, confusion)
    return Observations(label, *_sample(source.select(network.input_kinds), source.label))


def _sample(rows: Selection, label: str) -> tuple[int, Table]:
    """The number of rows, and a uniform sample of them (reservoir sampling by random keys)."""
    random, count = np.random.default_rng(0), 0
    kept: list[Table] = []
    draws = np.empty(0)
    for table in rows.batches():
        count += table.rows
        draws = np.concatenate([draws, random.random(table.rows)])
        lowest = np.argpartition(draws, min(SAMPLE_ROWS, len(draws)) - 1)[:SAMPLE_ROWS]
        chosen = np.sort(lowest)
        both = take(join([*kept, table]), chosen)
        # Dropping the rows' source locations lets the batches be freed.
        kept, draws = [Table(both.columns, both.rows, lambda _: Place(label))], draws[chosen]
    if not count:
        raise InputError(
            "this table has no rows", Place(label), "give some, or leave the table out"
        )
    return count, kept[0]


def _confusion(fitted: Fitted, rows: Selection) -> np.ndarray:
    target, predictor = fitted.network.target, Predictor(fitted)
    counts = np.zeros((len(target.labels),) * 2, int)
    for table in rows.batches():
        truth = category_codes(table.columns[target.names[0]], target.labels)
        np.add.at(counts, (truth, predictor.classes(predictor.outputs(table))), 1)
    return counts

"""Statistics of the targets alone, by which a model without any others knows its batches."""

from dataclasses import replace

import numpy as np

from qkanc.data import Selection
from qkanc.model.hashing import Hasher
from qkanc.model.recipe import Recipe
from qkanc.network.network import Network
from qkanc.network.rows import Tally, count_unusual, row_weights, target_columns
from qkanc.statistics.cluster import Cluster, as_text, from_text
from qkanc.statistics.sums import Statistics, Sums, statistics_with


def counts_of(
    cluster: Cluster | None,
    network: Network,
    recipe: Recipe,
    rows: Selection,
    weight: str | None,
    are_new: bool,
) -> Statistics:
    """As `collect_on`, with no feature but the constant. Rows that `are_new` may be unusual."""
    recipe = replace(recipe, weight=weight)
    if cluster:
        parts = cluster.map(_count_part, rows.parts(), as_text(network), recipe, are_new)
    else:
        by_file = rows.parts() if len(rows.files) > 1 else [rows]
        parts = (_count(each, network, recipe, are_new) for each in by_file)
    sums = sum(parts, Sums(np.zeros((1 + network.target.width,) * 2)))
    assert sums.total is not None
    return statistics_with(sums.total, network, rows, weight, sums)


def _count_part(rows: Selection, network: str, recipe: Recipe, are_new: bool) -> Sums:
    return _count(rows, from_text(network), recipe, are_new)


@np.errstate(over="ignore", invalid="ignore")
def _count(rows: Selection, network: Network, recipe: Recipe, are_new: bool) -> Sums:
    target, hasher = network.target, Hasher(network, recipe)
    matrix, tally, fingerprint = np.zeros((1 + target.width,) * 2), Tally(), 0
    for table in rows.batches():
        columns = np.array([np.ones(table.rows), *target_columns(target, table)])
        columns[1:] -= np.array(target.centres)[:, None]
        weighted = columns * row_weights(target, recipe.weight, table)
        matrix += weighted @ columns.T
        tally += count_unusual(network, table) if are_new else Tally(table.rows)
        fingerprint += int(hasher.hashes(table).sum())
    by_file = ((rows.files[0], tally.rows, fingerprint),)
    return Sums(matrix, 0.0, replace(tally, skipped=rows.skipped), fingerprint, by_file)

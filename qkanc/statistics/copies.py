"""Telling copies of a row from rows that are equal by chance. A copy is no fresh evidence.

Rows are often equal where the inputs and the target take few values. So repeats are taken for
copies only if they are far more common than the columns' own values explain.
"""

from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from qkanc.data import Column, Selection, Text
from qkanc.data.selection import Resident

# Fewer repeats than this share of the rows change a fit less than its seed does.
_HARMLESS_SHARE = 0.05
# A longer table is judged by a sample, which must show a few repeats before all rows are searched.
_MOST_ROWS_JUDGED, _SAMPLE_ROWS, _FEWEST_SAMPLED_REPEATS = 16_384, 2048, 4
# Columns that depend on each other make rows equal more often than independent ones would.
_BEYOND_CHANCE = 20
# A number with no more values than this is as discrete as a class.
_FEW_VALUES = 12
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def originals(rows: Selection, targets: Collection[str], weight: str | None) -> np.ndarray | None:
    """For each row, the place of the first that it copies, or its own. None if there are no copies.

    Weights do not tell rows apart. Rows that do not fit in memory are not searched.
    """
    if not isinstance(rows, Resident):
        return None
    table = rows.whole()
    outputs = [table.columns[name] for name in targets]
    inputs = [each for name, each in table.columns.items() if name not in (*targets, weight)]
    if not _has_copies(inputs, outputs, table.rows):
        return None
    _, firsts, groups = np.unique(_keys([*outputs, *inputs], slice(None)), True, True)
    return firsts[groups]


def firsts_among(places: np.ndarray) -> np.ndarray:
    """The places of the rows that copy none, given the result of `originals`."""
    return np.flatnonzero(places == np.arange(len(places)))


def without_copies(rows: Selection, targets: Collection[str], weight: str | None) -> Selection:
    if (places := originals(rows, targets, weight)) is None:
        return rows
    assert isinstance(rows, Resident)
    return rows.only(firsts_among(places))


def _has_copies(inputs: Sequence[Column], outputs: Sequence[Column], rows: int) -> bool:
    some: np.ndarray | slice = slice(None)
    fewest = max(_HARMLESS_SHARE * rows, 1)
    if rows > _MOST_ROWS_JUDGED:
        some, fewest = _sample(rows), _FEWEST_SAMPLED_REPEATS
    for columns in (inputs[:1], outputs, [*outputs, *inputs]):  # one column clears most tables
        keys = _keys(columns, some)
        if np.count_nonzero(np.diff(np.sort(keys)) == 0) < fewest:
            return False
    _, distinct, counts = np.unique(keys, return_index=True, return_counts=True)
    places = distinct if isinstance(some, slice) else some[distinct]
    cells = np.bincount(_groups(inputs, places), counts)
    same_target = _chance_of_agreeing(outputs, places, counts)
    # Equal inputs with different targets show how often the inputs meet by chance. Counting pairs
    # would miss that beside a few common rows, and counting distinct rows where targets vary much.
    odds = _BEYOND_CHANCE * same_target / max(1 - same_target, 1e-9)
    equal, repeated = _pairs(counts), np.count_nonzero(counts > 1)
    if equal <= odds * (_pairs(cells) - equal) or repeated <= odds * (len(counts) - len(cells)):
        return False
    if len(cells) == len(counts) and all(_is_discrete(c, _groups([c], places)) for c in inputs):
        same_target = 1.0  # a lookup table, whose target follows from its inputs
    chance = _chance_of_agreeing(inputs, places, counts) * same_target
    return equal > _BEYOND_CHANCE * chance * _pairs(counts.sum())


def _chance_of_agreeing(columns: Sequence[Column], places: np.ndarray, counts: np.ndarray) -> float:
    """The share of pairs of rows that would agree in all these columns, were they independent.

    `places` are those of the distinct rows, and `counts` say how often each occurs.
    """
    share = 1.0
    for column in columns:
        values = _groups([column], places)
        # A number that only one distinct row has gives no sign of coming up again.
        recurs = (np.bincount(values) > 1) | _is_discrete(column, values)
        share *= _pairs(np.bincount(values, counts)[recurs]) / _pairs(counts.sum())
    return share


def _is_discrete(column: Column, values: np.ndarray) -> bool:
    return isinstance(column, Text) or values.max() < _FEW_VALUES


def _groups(columns: Sequence[Column], places: np.ndarray) -> np.ndarray:
    """A number from 0 for each of these rows, the same for those that agree in the columns."""
    return np.unique(_keys(columns, places), return_inverse=True)[1]


def _pairs(counts: np.ndarray) -> float:
    """The number of pairs within groups of these sizes."""
    return float(np.sum(counts * (counts - 1.0))) / 2


@lru_cache(maxsize=4)
def _sample(rows: int) -> np.ndarray:
    """Random places, since evenly spread ones could miss every copy."""
    return np.sort(np.random.default_rng(0).choice(rows, _SAMPLE_ROWS, replace=False))


def _keys(columns: Sequence[Column], some: np.ndarray | slice) -> np.ndarray:
    """A hash of each row's cells in these columns."""
    keys = np.zeros(1, np.uint64)
    for column in columns:
        # Adding zero clears the sign of -0, and the maximum makes all NaNs alike.
        cells = (column.codes if isinstance(column, Text) else column)[some] + 0.0
        keys = keys + np.fmax(cells, -np.inf).view(np.uint64)
        keys = (keys ^ (keys >> 32)) * _MULTIPLIER
        keys ^= keys >> 29
    return keys

"""Signs that a column leaks the target. It may also be a true cause, so these are only warnings."""

from collections.abc import Mapping

import numpy as np

from qkanc.drafting.profile import Cells

FEW_CATEGORIES = 20
# The share of the target's variance that a noisy copy, and a rounded formula, leave unexplained.
_NEAR_COPY, _EXACT = 5e-4, 1e-5
_MOST_COLUMNS_FITTED = 300
# Two bands count as adjacent if their gap is under this many times the mean gap between values.
_NARROW_GAPS = 10


def groups_of(cells: Cells) -> np.ndarray:
    """Each row's group: its category, or its decile for numbers. Empty cells form one group."""
    values = cells.values
    if cells.categories is None and len(cells.distinct) > FEW_CATEGORIES:
        tenths = np.searchsorted(np.quantile(cells.filled, np.arange(1, 10) / 10), values)
        values = np.where(np.isnan(values), -1, tenths)
    return np.unique(values, return_inverse=True)[1]


def _is_cut_from(numbers: np.ndarray, groups: np.ndarray) -> bool:
    """Whether the groups are bands of the numbers, with no overlap and no real gap between."""
    order = np.argsort(numbers)
    gaps, changes = np.diff(numbers[order]), np.diff(groups[order]) != 0
    counts = np.unique(groups, return_counts=True)[1]
    if len(counts) < 2 or changes.sum() != len(counts) - 1 or np.sort(counts)[-2] < 10:
        return False
    usual = np.ptp(numbers) / max(np.count_nonzero(gaps), 1)
    return bool(gaps[changes].min() > 0 and np.median(gaps[changes]) < _NARROW_GAPS * usual)


def standardised(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=0)
    return centred / np.maximum(centred.std(axis=0), 1e-300)


def _exact_terms(columns: Mapping[str, np.ndarray], target: np.ndarray) -> list[str]:
    """The columns of which the target is a weighted sum in nearly every row."""
    names = [name for name, values in columns.items() if np.isnan(values).mean() < 0.2]
    if not names:
        return []
    matrix = np.column_stack([*(columns[name] for name in names), target])
    matrix = matrix[~np.isnan(matrix).any(axis=1)][:: 1 + len(matrix) // 10_000]
    if len(matrix) < 2 * len(names) + 10:
        return []
    kept = np.ones(len(matrix), bool)
    for _ in range(3):  # a few mistyped rows must not hide the formula
        rows = matrix[kept]
        spreads = np.maximum(rows.std(axis=0), 1e-300)
        scaled = (matrix - rows.mean(axis=0)) / spreads
        weights = np.linalg.lstsq(scaled[kept, :-1], scaled[kept, -1], rcond=1e-8)[0]
        misses = np.abs(scaled[:, :-1] @ weights - scaled[:, -1])
        if spreads[-1] > 1e-300 and np.mean(misses[kept] ** 2) < _EXACT:
            return [name for name, own in zip(names, weights, strict=True) if abs(own) > 3e-3]
        kept = misses <= np.quantile(misses, 0.98)
    return []


def _left_by_line(cells: Cells, target: Cells) -> float:
    """The share of the target's variance that a straight line in this column leaves."""
    known = ~np.isnan(cells.values)
    if cells.categories is not None or known.sum() < 10:
        return 1.0
    both = standardised(cells.values[known]) * standardised(target.values[known])
    return 1 - float(both.mean()) ** 2


def _pairs(target: Cells, groups: np.ndarray) -> int:
    """How many different pairs of a group and a target there are."""
    targets = np.searchsorted(target.distinct, target.values)
    return len(np.unique(groups * len(target.distinct) + targets))


def is_copy(cells: Cells, target: Cells, has_classes: bool) -> bool:
    if target.categories is None and _left_by_line(cells, target) < 1e-9:
        return True
    count = len(target.distinct)
    if not has_classes or len(cells.distinct) != count:
        return False
    return _pairs(target, np.searchsorted(cells.distinct, cells.values)) == count


def why_a_leak(cells: Cells, target: Cells, has_classes: bool) -> str | None:
    known = ~np.isnan(cells.values)
    values, outcomes = cells.values[known], target.values[known]
    if _left_by_line(cells, target) < _NEAR_COPY:
        return "is all but a copy of the target"
    if has_classes:
        groups = groups_of(cells)
        counts = np.bincount(groups)
        if _pairs(target, np.isnan(cells.values)) == 2 and not known.all():
            return "is empty for just one class"
        is_coded = cells.categories is not None or len(cells.distinct) <= FEW_CATEGORIES
        if is_coded and _pairs(target, groups) == len(counts) <= len(groups) / 5:
            return "tells the class without fail"
        if cells.categories is None and _is_cut_from(values, outcomes):
            return "has the classes as bands of its values"
        return None
    if cells.categories is None and len(cells.distinct) > FEW_CATEGORIES:
        for sign in (1, -1):
            if (np.diff(sign * values[np.lexsort((sign * values, outcomes))]) >= 0).all():
                return "ranks the rows exactly as the target does"
    elif _is_cut_from(outcomes, values):
        return "is the target cut into bands"
    return None


def formula_terms(inputs: Mapping[str, Cells], target: Cells) -> dict[str, str]:
    """The columns whose weighted sum or product is the target, each with a message that says so."""
    numbers = [name for name, cells in inputs.items() if cells.categories is None]
    numbers.sort(key=lambda name: _left_by_line(inputs[name], target))
    most = min(_MOST_COLUMNS_FITTED, max((len(target.values) - 10) // 3, 0))
    columns = {name: inputs[name].values for name in numbers[:most]}
    terms, what = _exact_terms(columns, target.values), "sum"
    if not terms and target.values.min() > 0:
        logs = {name: np.log(each) for name, each in columns.items() if np.nanmin(each) > 0}
        terms, what = _exact_terms(logs, np.log(target.values)), "product"
    return dict.fromkeys(
        terms, f"is one of {len(terms)} columns of which the target is an exact {what}"
    )

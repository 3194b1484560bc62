"""What scikit-learn hands an estimator, as named columns."""

from collections.abc import Collection
from datetime import date, time, timedelta
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, validate_data

from qkanc.data.frames import holds_numbers
from qkanc.data.options import fold

Columns = dict[str, Any]

# Integer weights become repeated rows, if that makes at most this many cells.
_MOST_CELLS_REPEATED = 1_000_000
_MOST_CELLS_SORTED = 100_000
# Cells that qkanc reads, and that scikit-learn would cast to floats or refuse.
_SPELT = str, date, time, timedelta, np.datetime64, np.timedelta64


def input_columns(estimator: Any, X: Any, reset: bool) -> Columns:
    """X as named columns. A frame keeps its names and text; an array's are x0, x1, and so on."""
    if hasattr(X, "column_names"):  # Arrow's table
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        columns = X.columns
    elif isinstance(X, np.ndarray) and X.dtype.kind in "mM" and X.ndim == 2:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        columns = list(X.T)
    elif hasattr(X, "columns") and hasattr(X, "shape") and all(X.shape):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        is_pandas = hasattr(X, "iloc")
        columns = [
            X.iloc[:, place] if is_pandas else X[name] for place, name in enumerate(X.columns)
        ]
    else:
        options = {"dtype": None if _holds_text(X) else np.float64}
        matrix = validate_data(estimator, X, reset=reset, ensure_all_finite="allow-nan", **options)
        columns = list(matrix.T)
    numbered = [f"x{place}" for place in range(len(columns))]
    return dict(zip(getattr(estimator, "feature_names_in_", numbered), columns, strict=True))


def _holds_text(X: Any) -> bool:
    if not isinstance(X, np.ndarray | list | tuple):
        return False
    cells = np.asarray(X)
    is_mixed = cells.dtype == object and any(isinstance(cell, _SPELT) for cell in cells.flat)
    return is_mixed or cells.dtype.kind == "U"


def unused(name: str, taken: Collection[str]) -> str:
    """`name`, with ' appended until it differs from every name in `taken`."""
    folded = set(map(fold, taken))
    while fold(name) in folded:
        name += "'"
    return name


def checked_weights(sample_weight: Any, rows: int) -> np.ndarray:
    if sample_weight is None or np.isscalar(sample_weight):
        sample_weight = np.full(rows, 1.0 if sample_weight is None else sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, and there are {rows} rows")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, and not every weight can be zero")
    return weights


def weighted(columns: Columns, name: str, weights: np.ndarray) -> Columns:
    """The rows, with a column of weights called `name`.

    To scikit-learn, a weight of 2 means a row given twice, and 0 a row left out. Domains, curves
    and smoothness are chosen by counting rows, so rows are repeated or dropped to match.
    """
    is_small = len(weights) * len(columns) <= _MOST_CELLS_SORTED
    if (weights == 1).all() and not is_small:
        return columns | {name: weights}
    if (weights % 1).any() or weights.sum() * len(columns) > _MOST_CELLS_REPEATED:
        rows = np.flatnonzero(weights)
        weights = weights[rows]
    else:
        rows = np.repeat(np.arange(len(weights)), weights.astype(int))
        weights = np.ones(len(rows))
    if is_small:  # sort, since with few rows the rounding in their sums can break a tie
        arrays = map(np.asarray, filter(holds_numbers, columns.values()))
        order = np.lexsort([weights, *(each[rows] for each in arrays if each.dtype.kind in "fiu")])
        rows, weights = rows[order], weights[order]
    picked = {
        key: column.take(rows) if hasattr(column, "take") else column[rows]
        for key, column in columns.items()
    }
    return picked | {name: weights}

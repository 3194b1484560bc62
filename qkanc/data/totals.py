"""Detects a final row of totals by its arithmetic, whatever its label."""

from collections.abc import Callable

import numpy as np

from qkanc.base.errors import Diagnostic, Place

# How many final rows are checked before a whole column is added up.
TAIL_ROWS = 65


def ends_in_total(tail: np.ndarray, column_sum: Callable[[], float]) -> bool:
    """Whether a column's last number is far larger than the rest of its `tail`, and is a total.

    A total is the sum of all the numbers above it. `column_sum` adds up the whole column.
    """
    above, last = tail[-TAIL_ROWS:-1], float(tail[-1])
    if not abs(last) > 2 * np.fmax.reduce(np.abs(above), initial=0):
        return False
    is_varied = len(np.unique(above[~np.isnan(above)])) > 2  # small counts add up by chance
    return is_varied and abs(column_sum() - 2 * last) <= 1e-3 * abs(last)


def total_note(name: str, place: Place) -> Diagnostic:
    message = f"this row is left out: its `{name}` is the sum of the rows above it"
    return Diagnostic(message, place, "if it is a row like the others, move it up")

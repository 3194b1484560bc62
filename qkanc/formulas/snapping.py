"""Snap fitted exponents and coefficients to simple numbers, where the rows allow it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qkanc.formulas.fitting import Fit, Rows, Tape
from qkanc.formulas.length import COEFFICIENTS, COLUMN, EXPONENTS, FREE_COEFFICIENT, FREE_EXPONENT

_EXPONENTS = np.array(list(EXPONENTS))
_EXPONENT_SAVINGS = FREE_EXPONENT - np.array(list(EXPONENTS.values())) + COLUMN * (_EXPONENTS == 0)
_SIZE_BITS, _SIZES = np.array([(0.0, 0.0), *(each[:2] for each in COEFFICIENTS.values())]).T
_TERM_SAVING = FREE_COEFFICIENT + 6
# Bits by which a refit may fall short of what the quadratic model promised.
_SLACK = 3.0
_MOST_REFUSALS = 3
# Bits against a coefficient other than 0 or 1: a wrong snap misleads, and a missed one does not.
_CAUTION = 3.0


class _Snap(NamedTuple):
    """One more number snapped. The bits lost and saved count the snaps before it too."""

    place: int
    numbers: np.ndarray
    lost: float
    saved: float


def snapped(tape: Tape, fit: Fit, rows: Rows, evidence: float) -> Fit:
    """Snap each number that saves more bits than it loses. `evidence` is in rows.

    Snaps are planned on the fit's quadratic model, and a refit checks many of them at a time.
    """
    for coefficients in (False, True):
        refused: list[int] = []
        while len(refused) < _MOST_REFUSALS:
            plan = list(_planned(tape, fit, rows, evidence, coefficients, refused))
            if not plan:
                break
            if checked := _longest_that_holds(tape, fit, rows, evidence, plan):
                fit = checked
            else:
                refused.append(plan[0].place)
    return fit


def _longest_that_holds(
    tape: Tape, fit: Fit, rows: Rows, evidence: float, plan: list[_Snap]
) -> Fit | None:
    count, before = len(plan), rows.log_error(fit.squares, 0)
    while count:
        last, free = plan[count - 1], np.zeros(len(fit.numbers), bool)
        free[fit.free], free[[each.place for each in plan[:count]]] = True, False
        trial = tape.fit(rows, np.flatnonzero(free), last.numbers, 12, 0.1 / evidence)
        lost = evidence * (rows.log_error(trial.squares, 0) - before)
        if lost < (last.saved if count == 1 else min(last.saved, last.lost + _SLACK)):
            return trial
        count //= 2
    return None


def _planned(
    tape: Tape, fit: Fit, rows: Rows, evidence: float, coefficients: bool, refused: list[int]
) -> Iterator[_Snap]:
    """The surest snap first: each one narrows the numbers that are left."""
    free, owners = fit.free, tape.owners[fit.free]
    waiting = np.array(
        [
            k
            for k, own in enumerate(free)
            if (own == owners[k]) == coefficients and own not in refused
        ]
    )
    if not len(waiting):
        return
    scale = 1 / np.sqrt(np.diag(fit.gram) + 1e-300)
    correlations = fit.gram * scale * scale[:, None] + 1e-12 * np.eye(len(free))
    inverse = np.linalg.inv(correlations)
    values, squares = fit.numbers[free], fit.squares + rows.count * rows.floor
    fixed, lost, saved = np.zeros(len(free), bool), 0.0, 0.0
    # A free number also takes up one row, whose bits count where all the rows do.
    is_strict = evidence >= rows.count - len(free)
    row_saved = is_strict * min(max(-rows.log_error(fit.squares, 0), 0), 12)
    while len(waiting):
        rows.meter.work += 70
        own = values[waiting, None]
        variances = (np.maximum(inverse.diagonal(), 1e-12) * scale**2)[waiting, None]
        if coefficients:
            choices, savings = _coefficient_choices(own, variances * squares / evidence)
        else:
            choices, savings = _EXPONENTS[None], _EXPONENT_SAVINGS[None] + row_saved
        rises = (choices - own) ** 2 / variances
        gains = savings - evidence / 2 * np.log2(1 + rises / squares)
        second, first = np.partition(gains, -2, axis=1)[:, -2:].T
        margins = np.where(first > 0, first - np.maximum(second, 0), -1)
        if not margins[line := int(margins.argmax())] >= 0:
            return
        k, choice = waiting[line], int(gains[line].argmax())
        value, saving = choices[line % len(choices), choice], savings[line % len(savings), choice]
        along = inverse[k] / max(inverse[k, k], 1e-12)
        values = np.where(fixed, values, values + along * scale / scale[k] * (value - values[k]))
        values[k], fixed[k] = value, True
        inverse = inverse - along[:, None] * inverse[k]
        squares += rises[line, choice]
        lost, saved = lost + saving - first[line], saved + saving
        numbers, shifts = fit.numbers.copy(), (fit.numbers[free] - values) * fit.centres
        numbers[free] = values
        numbers *= np.exp(np.bincount(owners, shifts, len(numbers)))
        waiting = waiting[waiting != k]
        yield _Snap(free[k], numbers, lost, saved)


def _coefficient_choices(
    values: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A free coefficient costs the digits that the rows fix, so a vague one is left free."""
    digits = np.clip(np.log2(2 * np.abs(values) / np.sqrt(variances)), 2, 30)
    count = max(int(np.searchsorted(_SIZE_BITS, digits.max())), 2)
    savings = digits - _SIZE_BITS[:count]
    savings[:, 2:] -= _CAUTION
    savings[:, 0] = _TERM_SAVING
    return np.copysign(_SIZES[:count], values), savings

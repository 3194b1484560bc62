"""Whether the noise is the same on every row, or grows with the target."""

import numpy as np

from qkanc.formulas.fitting import COEFFICIENT, Rows, Tape
from qkanc.formulas.tree import Sum, evaluate

# The noise is in proportion to hypot(knee, prediction). These are shares of a typical target.
_KNEES = 1.0, 0.2, 0.03, 1e-3
# Bits that unequal weights must save.
_PRICE = 8.0


def weights_at(knee: float, values: np.ndarray) -> np.ndarray:
    """Their geometric mean is 1, so that errors under different weights compare as likelihoods."""
    if knee == np.inf:
        return np.ones(len(values))
    logs = np.log(np.hypot(knee, np.nan_to_num(values, posinf=0, neginf=0)))
    return np.exp(logs.mean() - logs)


def likeliest_noise(formula: Sum, rows: Rows) -> tuple[float, np.ndarray]:
    """The knee and the weights under which the formula's residuals are likeliest."""
    values, tape = evaluate(formula, rows.x), Tape(formula, rows)
    typical, free = float(np.sqrt(np.mean(rows.y**2))), tape.up_to(COEFFICIENT)

    def bits(knee: float) -> float:
        own = rows.take(np.arange(rows.count), weights_at(knee, values))
        squares = tape.fit(own, free, steps=6).squares + own.count * own.floor
        return (rows.count - len(free)) / 2 * float(np.log2(squares)) + _PRICE * (knee < np.inf)

    knees = [np.inf, *(typical * each for each in _KNEES if np.isfinite(values).all())]
    return (knee := min(knees, key=bits)), weights_at(knee, values)

"""A trained model's prediction intervals, run over rows."""

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.data import Selection, Table
from qkanc.intervals.errors import FEWEST_ROWS
from qkanc.kernels.scaler import Scaler
from qkanc.model.extrapolation import doubts_of, spread_over_gaps
from qkanc.model.fitted import Fitted, Metrics
from qkanc.model.prediction import Predictor
from qkanc.network.rows import channel_columns, target_columns, weight_column


class Intervals:
    """The ranges that hold a share `level` of the targets. `place` is the model's, for messages."""

    def __init__(self, fitted: Fitted, level: float, place: Place | None = None) -> None:
        target = fitted.network.target
        if target.labels:
            hint = "ask for its probabilities: `--probabilities` (`predict_proba`)"
            raise InputError(f"`{target.names[0]}` is a class, so it has no interval", place, hint)
        if not (isinstance(level, int | float | np.floating) and 0 < level < 1):
            hint = "give the share of targets that it should hold, between 0 and 1, such as 0.9"
            raise InputError(f"the interval's level is {level!r}", hint=hint)
        if not (calibration := fitted.calibration and fitted.calibration.get()):
            raise InputError(
                "this model has no held-out errors for intervals: it was saved by an older qkanc, "
                "its training was cut short, or it was exported with too few rows",
                place,
                f"train it again, or update it with {FEWEST_ROWS} rows or more",
            )
        if not calibration.is_usable:
            raise InputError(
                f"intervals need the errors of {FEWEST_ROWS} rows, and this model has those of "
                f"{calibration.rows:.0f}",
                place,
                "train or update it with more rows; uneven weights and copies count as fewer",
            )
        self._fitted, self._calibration, self._level = fitted, calibration, float(level)
        self._scaler = Scaler([each.scaling for each in fitted.network.channels])

    def of(self, table: Table, nodes: np.ndarray) -> np.ndarray:
        """Rows by outputs by 2, given the rows' output nodes."""
        if not table.rows:
            return np.empty((*nodes.shape, 2))
        network, loss = self._fitted.network, self._fitted.recipe.loss
        columns = channel_columns(network, table)
        channels = self._scaler.bind(columns).scale_all()
        doubts, factors = doubts_of(self._fitted, self._scaler, columns)
        doubts = np.hypot(doubts, spread_over_gaps(self._fitted, table, channels))
        with np.errstate(over="ignore"):
            return self._calibration.ends(
                network, loss, channels, nodes, doubts, factors, self._level
            )

    def score(self, rows: Selection, weight: str | None) -> Metrics:
        """The share of the targets that are held, and the mean width, over all the outputs."""
        predictor, target, sums = Predictor(self._fitted), self._fitted.network.target, np.zeros(3)
        for table in rows.batches():
            low, high = self.of(table, predictor.outputs(table)).T
            targets = np.array(target_columns(target.as_written, table))
            weights = weight_column(weight, table) if weight else np.ones(table.rows)
            figures = (low <= targets) & (targets <= high), high - low, np.ones(low.shape)
            sums += np.mean(figures, axis=1) @ weights
        coverage, width = (sums[:2] / sums[2]).tolist() if sums[2] else (None, None)
        return {"coverage": coverage, "width": width}

"""A trained model, run over rows."""

import numpy as np

from qkanc.base.threads import ordered_map
from qkanc.data import Table
from qkanc.kernels.forward import Forward
from qkanc.kernels.scaler import Scaler
from qkanc.model.fitted import Fitted
from qkanc.network.rows import Tally, channel_columns, count_unusual, log_exposures

# A block goes to one thread.
_BLOCK_ROWS = 1 << 16


class Predictor:
    def __init__(self, fitted: Fitted) -> None:
        self._network, self._points = fitted.averaged.network, fitted.averaged.points
        self._loss, self._cut = fitted.recipe.loss, fitted.recipe.cut
        self._scaler = Scaler([channel.scaling for channel in self._network.channels])

    def outputs(self, table: Table) -> np.ndarray:
        """The output nodes, rows by nodes. The logarithm of any exposure has been added."""
        return self._run(table)[0]

    def counted_outputs(self, table: Table) -> tuple[np.ndarray, Tally]:
        """The output nodes, and a tally of the unusual rows."""
        outputs, altered = self._run(table)
        return outputs, count_unusual(self._network, table) if altered else Tally(table.rows)

    def _run(self, table: Table) -> tuple[np.ndarray, bool]:
        columns = self._scaler.bind(channel_columns(self._network, table))
        outputs = np.empty((table.rows, self._network.target.width))

        def run(block: tuple[int, int]) -> bool:
            forward = Forward(self._network, self._points, columns, outputs)
            forward.run(*block)
            return bool(forward.tally[0])

        is_altered = sum(ordered_map(run, columns.blocks(_BLOCK_ROWS))) > 0
        if self._network.target.exposure:
            outputs += log_exposures(self._network.target, table)
        return outputs, is_altered

    def classes(self, outputs: np.ndarray) -> np.ndarray:
        """Each row's index among the labels."""
        if outputs.shape[1] > 1:
            return outputs.argmax(axis=1)
        return (outputs[:, 0] > self._cut).astype(int)

    def values(self, outputs: np.ndarray) -> np.ndarray:
        """From the output nodes to the predicted targets, by the loss's link."""
        return self._loss.predictions(outputs)

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        """Probabilities, rows by labels. Scores, as under `mse`, are clipped and normalised."""
        outputs = self.values(outputs)
        if outputs.shape[1] == 1:
            positive = np.clip(outputs, 0, 1)
            return np.hstack([1 - positive, positive])
        if self._loss.gives_probabilities:
            return outputs
        shares = np.maximum(outputs, 0)
        shares[np.arange(len(shares)), outputs.argmax(axis=1)] += shares.sum(axis=1) == 0
        return shares / shares.sum(axis=1, keepdims=True)

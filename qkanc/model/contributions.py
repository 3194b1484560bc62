"""Each input's share of a row's output nodes: exact for one layer, and otherwise Shapley values.

Each node of the first layer is a sum with one term for each input. An absent input's terms are
their means over the training rows, and the baseline is the output with every input absent.
"""

import numpy as np

from qkanc.base.threads import ordered_map, serial_blas
from qkanc.data import Table
from qkanc.kernels.fixed_loops import Integers, Reals, fixed_loop
from qkanc.kernels.scaler import Scaler
from qkanc.kernels.stack import stack_of
from qkanc.model.coalitions import coalitions_of
from qkanc.model.fitted import Fitted
from qkanc.model.terms import Terms, mean_terms
from qkanc.network.rows import channel_columns

# The values of curves that one row may cost.
_MOST_CURVES = 1 << 17


class Contributions:
    """The `baseline` and a row's contributions add up to its output nodes.

    With `of_first`, they add up to the log odds or the score of the first of two classes instead.
    """

    def __init__(
        self, fitted: Fitted, of_first: bool = False, most_curves: int = _MOST_CURVES
    ) -> None:
        self._network, self._points = fitted.averaged.network, fitted.averaged.points
        self._scaler = Scaler([channel.scaling for channel in self._network.channels])
        self._terms, self._means = Terms(self._network, self._points), mean_terms(fitted)
        wiring = self._network.wiring
        self._later, self._centre = stack_of(wiring).layers[1:], self._means.sum(axis=0)
        self._empty, self._of_first = self._outputs(self._centre[None])[0], of_first
        self.baseline = (
            2 * fitted.recipe.loss.node_at(0.5) - self._empty if of_first else self._empty
        )
        self._coalitions = None
        if self._later:
            curves = int(np.count_nonzero(wiring.ends[0]))
            self._coalitions = coalitions_of(len(self._means), most_curves // curves)

    @property
    def is_exact(self) -> bool:
        """Whether every coalition of inputs is counted."""
        return self._coalitions is None or self._coalitions.is_exact

    def of(self, table: Table) -> np.ndarray:
        """The contributions, as rows by inputs by output nodes."""
        columns = self._scaler.bind(channel_columns(self._network, table))
        found = np.empty((table.rows, len(self._means), len(self.baseline)))

        def run(block: tuple[int, int]) -> None:
            terms = self._terms(columns.scale(*block)[0].T)
            terms -= self._means
            found[slice(*block)] = self._shapley(terms)

        with serial_blas:
            list(ordered_map(run, columns.blocks(self._terms.block_rows)))
        return -found if self._of_first else found

    def _outputs(self, nodes: np.ndarray) -> np.ndarray:
        for layer in self._later:
            nodes = layer.forward(nodes, self._points)
        return nodes

    def _shapley(self, terms: np.ndarray) -> np.ndarray:
        if (plan := self._coalitions) is None:
            return terms
        (rows, inputs, width), count = terms.shape, len(plan.parents)
        found, step = [], max((1 << 16) // (count * width), 1)
        nodes = np.empty((step * count, width + 8))
        for at in range(0, rows, step):
            own = terms[at : at + step]
            _sum_coalitions(
                len(own), inputs, width, count, width + 8,
                plan.parents, plan.added, self._centre, own, nodes,
            )  # fmt: skip
            values = self._outputs(nodes[: len(own) * count, :width]) - self._empty
            found.append(plan.weights @ values.reshape(len(own), count, -1))
        return np.concatenate(found)


@fixed_loop
def _sum_coalitions(
    rows: int,
    inputs: int,
    width: int,
    count: int,
    stride: int,
    parents: Integers,
    added: Integers,
    centre: Reals,
    terms: Reals,
    nodes: Reals,
) -> None:
    """Fill in the first layer's nodes for each row and coalition."""
    for row in range(rows):
        first = row * count * stride
        for node in range(width):
            nodes[first + node] = centre[node]
        for coalition in range(1, count):
            own, parent = first + coalition * stride, first + parents[coalition] * stride
            term = (row * inputs + added[coalition]) * width
            for node in range(width):
                nodes[own + node] = nodes[parent + node] + terms[term + node]

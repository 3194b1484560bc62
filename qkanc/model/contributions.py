"""Each input's share of a row's output nodes: exact for one layer, and otherwise Shapley values.

Each node of the first layer is a sum with one term for each input. An absent input's terms are
their means over the training rows, and the baseline is the output with every input absent.
"""

import numpy as np

from qkanc.base.errors import InputError
from qkanc.base.threads import ordered_map, serial_blas
from qkanc.data import Table
from qkanc.kernels.fixed_loops import Integers, Reals, fixed_loop
from qkanc.kernels.scaler import Scaler
from qkanc.kernels.stack import stack_of
from qkanc.model.coalitions import coalitions_of
from qkanc.model.fitted import Fitted
from qkanc.model.terms import Terms, mean_terms
from qkanc.network.rows import channel_columns, log_exposures

# What one row may cost, in values of curves, and how many of those are worked on at a time.
_MOST_CURVES, _BLOCK_CELLS = 1 << 17, 1 << 16
_USUAL_COALITIONS, MOST_COALITIONS = 1 << 12, 1 << 16
# Rows of nodes whose length is a power of two would compete for the same lines of the cache.
_PADDING = 8


class Contributions:
    """The `baseline` and a row's contributions add up to its output nodes.

    With `of_first`, they add up to the log odds or the score of the first of two classes instead.
    `coalitions` is how many a row may evaluate.
    """

    def __init__(
        self, fitted: Fitted, of_first: bool = False, coalitions: int | None = None
    ) -> None:
        if coalitions is not None and coalitions not in range(1, MOST_COALITIONS + 1):
            hint = f"give a whole number from 1 to {MOST_COALITIONS:,}"
            raise InputError(f"`coalitions` is {coalitions!r}", hint=hint)
        self._network, self._points = fitted.averaged.network, fitted.averaged.points
        self._scaler = Scaler([channel.scaling for channel in self._network.channels])
        self._terms, self._means = Terms(self._network, self._points), mean_terms(fitted)
        self.names, wiring = list(self._network.input_kinds), self._network.wiring
        self._later, self._centre = stack_of(wiring).layers[1:], self._means.sum(axis=0)
        self._empty, self._of_first = self._outputs(self._centre[None])[0], of_first
        self.baseline = (
            2 * fitted.recipe.loss.node_at(0.5) - self._empty if of_first else self._empty
        )
        self._coalitions = None
        if self._later:
            curves = int(np.count_nonzero(wiring.ends[0]))
            most = int(coalitions or 0) or min(_MOST_CURVES // curves, _USUAL_COALITIONS)
            self._coalitions = coalitions_of(len(self._means), most)

    @property
    def is_exact(self) -> bool:
        """Whether every coalition of inputs is counted."""
        return self._coalitions is None or self._coalitions.is_exact

    def of(self, table: Table) -> np.ndarray:
        """Rows by `names`, which are the inputs and any exposure, by output nodes."""
        columns = self._scaler.bind(channel_columns(self._network, table))
        found = np.zeros((table.rows, len(self.names), len(self.baseline)))

        def run(block: tuple[int, int]) -> None:
            terms = self._terms(columns.scale(*block)[0].T)
            terms -= self._means
            found[slice(*block), : len(self._means)] = self._shapley(terms)

        with serial_blas:
            list(ordered_map(run, columns.blocks(self._terms.block_rows)))
        if exposure := self._network.target.exposure:
            found[:, self.names.index(exposure)] += log_exposures(self._network.target, table)
        return -found if self._of_first else found

    def _outputs(self, nodes: np.ndarray) -> np.ndarray:
        for layer in self._later:
            nodes = layer.forward(nodes, self._points)
        return nodes

    def _shapley(self, terms: np.ndarray) -> np.ndarray:
        if (plan := self._coalitions) is None:
            return terms
        (rows, inputs, width), count = terms.shape, len(plan.parents)
        found, step = (
            np.empty((rows, inputs, len(self._empty))),
            max(_BLOCK_CELLS // (count * width), 1),
        )
        nodes = np.empty((min(step, rows) * count, width + _PADDING))
        # The first players are served best, so a row's largest terms go first.
        ranks = np.argsort(-np.abs(terms).sum(axis=2), axis=1, kind="stable")
        for at in range(0, rows, step):
            own = ranks[at : at + step]
            places = np.arange(at, at + len(own))[:, None]
            added = places * inputs + own[:, plan.added]
            _sum_coalitions(
                len(own), count, width, plan.parents, added.ravel(), self._centre, terms, nodes
            )
            values = self._outputs(nodes[: len(own) * count, :width]) - self._empty
            found[places, own] = plan.weights @ values.reshape(len(own), count, -1)
        return found


@fixed_loop
def _sum_coalitions(
    rows: int,
    count: int,
    width: int,
    parents: Integers,
    added: Integers,
    centre: Reals,
    terms: Reals,
    nodes: Reals,
) -> None:
    """Fill in the first layer's nodes for each row and coalition."""
    stride = width + _PADDING
    for first in range(0, rows * count, count):
        for node in range(width):
            nodes[first * stride + node] = centre[node]
        for coalition in range(1, count):
            own, parent = (first + coalition) * stride, (first + parents[coalition]) * stride
            term = added[first + coalition] * width
            for node in range(width):
                nodes[own + node] = nodes[parent + node] + terms[term + node]

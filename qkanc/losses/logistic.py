"""The logistic loss. Two classes share one node, and more have a node each."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from math import log
from typing import TYPE_CHECKING

from qkanc.curves.expression import Expr, apply, lift
from qkanc.losses.loss import Loss, RowOutputs

if TYPE_CHECKING:
    from numpy import ndarray

# A class with no rows has no log odds to start from.
_RAREST = 1e-4


class Logloss(Loss):
    """The mean logistic loss of a class output. It is trained stepwise only."""

    name = "logloss"
    kinds = ("class",)
    noise = 0.5
    gives_probabilities = True
    node_meaning = "log odds"

    def node_at(self, chance: float) -> float:
        return log(chance / (1 - chance))

    def link(self, nodes: Sequence[Expr]) -> list[Expr]:
        """The softmax. A single node is set against a first class whose log odds are 0."""
        every = [*nodes, lift(0)] if len(nodes) == 1 else nodes
        largest = reduce(partial(apply, "maximum"), every)
        odds = [apply("exp", node - largest) for node in every]
        total = sum(odds, lift(0))
        return [each / total for each in odds[: len(nodes)]]

    def predictions(self, nodes: "ndarray") -> "ndarray":
        """On whole arrays, since a fit asks for these in every pass."""
        import numpy as np

        if nodes.shape[1] == 1:
            return np.exp(-np.logaddexp(0, -nodes))
        odds = np.exp(nodes - nodes.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def node_moments(self, means: "ndarray", variances: "ndarray") -> tuple["ndarray", "ndarray"]:
        import numpy as np

        shares = np.clip(means, _RAREST, 1 - _RAREST)
        against = np.log(1 - shares) if len(shares) == 1 else np.log(shares).mean()
        return np.log(shares) - against, np.ones(len(shares))

    def labels(self, nodes: "ndarray") -> "ndarray":
        return self.predictions(nodes)

    def slopes(self, nodes: Sequence[Expr], targets: Sequence[Expr]) -> list[Expr]:
        return [chance - y for chance, y in zip(self.link(nodes), targets, strict=True)]

    def value(self, rows: RowOutputs) -> float:
        import numpy as np

        first = 0 if rows.nodes.shape[1] == 1 else -np.inf
        normaliser = np.logaddexp.reduce(rows.nodes, axis=1, initial=first)
        return float(rows.weights @ (normaliser - np.sum(rows.nodes * rows.targets, axis=1)))

    def half_gradient(self, rows: RowOutputs) -> "ndarray":
        return (self.predictions(rows.nodes) - rows.targets) * (rows.weights[:, None] / 2)

    def curvature_roots(self, rows: RowOutputs) -> Iterator["ndarray"]:
        import numpy as np

        chances, halves = self.predictions(rows.nodes), rows.weights[:, None] / 2
        if chances.shape[1] == 1:
            yield np.sqrt(halves * chances * (1 - chances))
            return
        for index, unit in enumerate(np.eye(chances.shape[1])):
            yield np.sqrt(halves * chances[:, index, None]) * (unit - chances)

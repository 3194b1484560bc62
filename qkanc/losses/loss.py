"""What every loss provides. NumPy is imported late, so that checking a file does without it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from qkanc.base.builtin import Builtin, option
from qkanc.curves.expression import Expr, apply, derivatives, evaluate, numpy_operations, variable

if TYPE_CHECKING:
    from numpy import ndarray

Sign = Literal["any", "nonnegative", "positive"]
LinkKind = Literal["none", "nonnegative", "exp", "other"]


class RowOutputs(NamedTuple):
    """A network's output nodes on some rows, beside the targets. Both are rows by nodes.

    `weights` has an entry for each row, and `importance` one for each node.
    """

    nodes: "ndarray"
    targets: "ndarray"
    weights: "ndarray"
    importance: "ndarray"


class Standard(NamedTuple):
    """A loss in units that single precision can hold, for the minibatch kernel.

    The kernel's nodes are the true ones less `origins`, over `units`, and its targets likewise. It
    gives `loss` its nodes times `stretches`. Those two are compiled in, so they take few values.
    """

    loss: "Loss"
    stretches: tuple[float, ...]
    origins: "ndarray"
    units: "ndarray"
    target_origins: "ndarray"
    target_units: "ndarray"

    def targets(self, targets: "ndarray") -> "ndarray":
        return (targets - self.target_origins) / self.target_units


def power_of_two(values: "ndarray") -> "ndarray":
    import numpy as np

    return np.exp2(np.round(np.log2(values)))


@dataclass(frozen=True)
class Loss(Builtin, ABC):
    """How wrong a network's output nodes are, and how they become predictions."""

    family = "term"

    # The kinds of output that it can fit.
    kinds: ClassVar[tuple[str, ...]] = ("number",)
    # Only the squared error can be kept as statistics, and lowered to one exact BQM.
    is_squared_error: ClassVar[bool] = False
    # Whether the targets that it is given are the logarithms of the table's.
    takes_logarithms: ClassVar[bool] = False
    # The targets that it is defined for, and whether they can be in proportion to an `exposure`.
    target_sign: ClassVar[Sign] = "any"
    takes_exposure: ClassVar[bool] = False
    # What the noise of one row adds to the loss: ½ for a negative log-likelihood. With None, it
    # is estimated from the errors that the fit leaves.
    noise: ClassVar[float | None] = None
    # For classes: whether `link` gives probabilities as they are, and what a node is called.
    gives_probabilities: ClassVar[bool] = False
    node_meaning: ClassVar[str] = "score"

    set: Literal["train", "validation"] = option("train", doc="The rows to measure it on.")

    @property
    def measure(self) -> str:
        """What reports call the error: the loss, or the root of a squared error."""
        if not self.is_squared_error:
            return self.name
        return "rmse of the logarithm" if self.takes_logarithms else "rmse"

    @property
    def measures_noise(self) -> bool:
        """Whether only `dispersion` tells its noise. Such a loss has skewed or bounded slopes."""
        return self.noise is None and not self.is_squared_error

    def call(self, rows: str) -> str:
        """The term on this set, as a model file would write it."""
        return f"{self.name}({rows})"

    def link(self, nodes: Sequence[Expr]) -> list[Expr]:
        """From the output nodes to the predicted targets. Every export renders this."""
        return list(nodes)

    def node_at(self, chance: float) -> float:
        """The value of a single node at which the second of two classes has this probability."""
        return chance

    def has_link(self, width: int) -> bool:
        """Whether predictions differ from this many nodes, so that statistics cannot score them."""
        symbols, linked = _link_graph(self, width)
        return linked != symbols

    def link_kinds(self, width: int) -> list[LinkKind]:
        """What `link` does to each node, for exports that cannot render just any expression."""
        return list(map(_link_kind, *_link_graph(self, width)))

    def predictions(self, nodes: "ndarray") -> "ndarray":
        """`link`, on rows by nodes."""
        if not self.has_link(nodes.shape[1]):
            return nodes
        import numpy as np

        symbols, linked = _link_graph(self, nodes.shape[1])
        bindings = dict(zip(symbols, nodes.T, strict=True))
        return np.column_stack(evaluate(linked, bindings, numpy_operations()))

    def node_moments(self, means: "ndarray", variances: "ndarray") -> tuple["ndarray", "ndarray"]:
        """About what mean and variance the nodes need, for targets that have these."""
        return means, variances

    def usual_curvatures(self, means: "ndarray", variances: "ndarray") -> "ndarray":
        """About half the second derivative, for nodes with these moments. It makes units cancel."""
        return 0 * means + 1

    def stand_ins(self, count: int) -> tuple["ndarray", "ndarray"]:
        """The made-up rows of an update, for this many points: each one's point, and its weight."""
        import numpy as np

        return np.arange(count), np.full(count, 1 / count)

    def labels(self, nodes: "ndarray") -> "ndarray":
        """Targets for `stand_ins`, which hold a fit at these nodes as its own rows did."""
        return nodes

    def standard(self, means: "ndarray", spreads: "ndarray") -> Standard:
        """For nodes with these means and deviations."""
        zeros = 0 * means
        return Standard(self, (), zeros, zeros + 1, zeros, zeros + 1)

    def dispersion(self, rows: RowOutputs) -> float:
        """The rise in `value` when a fitted point moves by one standard error.

        It is the gradient's variance over the curvature, which holds whatever the rows' noise is.
        """
        curvatures = sum(root**2 for root in self.curvature_roots(rows))
        assert not isinstance(curvatures, int)
        ratios = (self.half_gradient(rows) ** 2).sum(axis=0) / (curvatures.sum(axis=0) + 1e-300)
        return float(ratios.mean())

    @abstractmethod
    def slopes(self, nodes: Sequence[Expr], targets: Sequence[Expr]) -> list[Expr]:
        """The derivatives of one row's loss by its nodes. The minibatch kernel renders this."""

    @abstractmethod
    def value(self, rows: RowOutputs) -> float:
        """The weighted sum over the rows."""

    @abstractmethod
    def half_gradient(self, rows: RowOutputs) -> "ndarray":
        """Half the derivative of `value` by each row's nodes."""

    @abstractmethod
    def curvature_roots(self, rows: RowOutputs) -> Iterator["ndarray"]:
        """Vectors for each row, whose outer products add up to half the Hessian by its nodes."""


@dataclass(frozen=True)
class ElementwiseLoss(Loss, ABC):
    """A loss that scores each node against its own target, and averages over the nodes.

    Write `error`. Its derivatives are worked out from it.
    """

    @abstractmethod
    def error(self, node: Expr, target: Expr) -> Expr:
        """The loss of one node in one row."""

    def curvature(self, node: Expr, target: Expr) -> Expr:
        """The second derivative of `error`. Replace it where that is 0, as for absolute errors."""
        (second,) = derivatives(derivatives([self.error(node, target)], node), node)
        return apply("maximum", second, 0)

    def slopes(self, nodes: Sequence[Expr], targets: Sequence[Expr]) -> list[Expr]:
        pairs = zip(nodes, targets, strict=True)
        return [derivatives([self.error(node, y)], node)[0] * (1 / len(nodes)) for node, y in pairs]

    def _on(self, rows: RowOutputs, order: int) -> Any:
        """The error of each node in each row, or its slope, or its curvature."""
        node, target, graphs = _error_graphs(self)
        bindings = {node: rows.nodes, target: rows.targets}
        return evaluate([graphs[order]], bindings, numpy_operations())[0]

    def value(self, rows: RowOutputs) -> float:
        return float(rows.weights @ self._on(rows, 0) @ _shares(rows))

    def half_gradient(self, rows: RowOutputs) -> "ndarray":
        return self._on(rows, 1) * (rows.weights[:, None] * (_shares(rows) / 2))

    def curvature_roots(self, rows: RowOutputs) -> Iterator["ndarray"]:
        import numpy as np

        roots = np.sqrt(rows.weights[:, None] * (self._on(rows, 2) / 2))
        return (roots * unit for unit in np.diag(np.sqrt(_shares(rows))))


def _shares(rows: RowOutputs) -> "ndarray":
    return rows.importance / len(rows.importance)


@lru_cache(maxsize=64)
def _link_graph(loss: Loss, width: int) -> tuple[list[Expr], list[Expr]]:
    nodes = [variable() for _ in range(width)]
    return nodes, loss.link(nodes)


def _link_kind(node: Expr, linked: Expr) -> LinkKind:
    if linked is node:
        return "none"
    if not linked.operands or linked.operands[0] is not node:
        return "other"
    kinds: dict[tuple[object, ...], LinkKind] = {("exp",): "exp", ("maximum", 0): "nonnegative"}
    return kinds.get((linked.operation, *(each.value for each in linked.operands[1:])), "other")


@lru_cache(maxsize=64)
def _error_graphs(loss: ElementwiseLoss) -> tuple[Expr, Expr, list[Expr]]:
    """The two variables; then the error, its slope and its curvature."""
    node, target = variable(), variable()
    error = loss.error(node, target)
    return node, target, [error, *derivatives([error], node), loss.curvature(node, target)]

"""The record of how a network was chosen, for a model file that declares no layers."""

from typing import Any, NamedTuple

from qkanc.base.untrusted import expect, is_number
from qkanc.model.recipe import Recipe, why_no_exact_statistics
from qkanc.network.network import Network


class Choice(NamedTuple):
    """The hidden nodes that were chosen, where 0 is one layer.

    `errors` has the nodes of each network that was tried and its held-out error, smallest network
    first. The error is the loss, or the root of a squared error.
    """

    nodes: int
    errors: tuple[tuple[int, float], ...] = ()

    @property
    def layers(self) -> str:
        """The chosen layers, to paste into the `model` block."""
        return f"layer * -> {self.nodes}; layer {self.nodes} -> *" if self.nodes else "layer * -> *"

    @property
    def error(self) -> float | None:
        """The chosen network's held-out error, if there was a trial."""
        return dict(self.errors).get(self.nodes)

    @property
    def smaller(self) -> tuple[int, float] | None:
        """The nodes and the held-out error of the next smaller network, if there is one."""
        return max((each for each in self.errors if each[0] < self.nodes), default=None)

    @property
    def cost(self) -> float | None:
        """The share by which the next smaller network's error is higher."""
        return self.smaller[1] / self.error - 1 if self.smaller and self.error else None

    @staticmethod
    def from_json(data: Any) -> "Choice":
        nodes, errors = data[0], tuple((count, error) for count, error in data[1])
        expect(all(type(count) is int for count in (nodes, *dict(errors))), "the choice of layers")
        expect(all(is_number(error) for _, error in errors), "a held-out error is no number")
        expect(not errors or nodes in dict(errors), "the chosen network was not tried")
        return Choice(nodes, errors)


def why_not_exact(
    network: Network, recipe: Recipe, choice: Choice | None
) -> tuple[str, str] | None:
    """`why_no_exact_statistics`, with a way out that suits a model whose layers were chosen."""
    reason, is_squared = why_no_exact_statistics(network, recipe), recipe.loss.is_squared_error
    if not reason or not choice or (is_squared and not choice.nodes):
        return reason
    change = f"declare `{Choice(0).layers}`"
    if is_squared:
        nodes = f"{choice.nodes} hidden nodes were" if choice.nodes > 1 else "a hidden node was"
        return f"{nodes} chosen", change
    rates = ", with no `exposure`" * bool(network.target.exposure)
    return reason[0], f"{change} and `minimize mse(train) + auto * roughness`{rates}"

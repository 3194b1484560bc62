"""The record of how a network was chosen, for a model file that declares no layers."""

from typing import Any, NamedTuple

from qkanc.base.untrusted import expect, is_number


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

    @staticmethod
    def from_json(data: Any) -> "Choice":
        nodes, errors = data[0], tuple((count, error) for count, error in data[1])
        expect(all(type(count) is int for count in (nodes, *dict(errors))), "the choice of layers")
        expect(all(is_number(error) for _, error in errors), "a held-out error is no number")
        expect(not errors or nodes in dict(errors), "the chosen network was not tried")
        return Choice(nodes, errors)

"""The bounds that some batches' rows were clamped to, kept once the domains have grown."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from qkanc.base.untrusted import expect
from qkanc.network.network import Channel, Network
from qkanc.network.scaling import Scaling

# For each number: its lower fence, the ends of its domain, and its upper fence.
Bounds = Mapping[str, tuple[float, ...]]


@dataclass(frozen=True)
class Clamping:
    """The batches in `range(start, stop)` were read within `bounds`, which cut rows of `sets`."""

    start: int
    stop: int
    sets: tuple[str, ...]
    bounds: Bounds

    def without_batches(self, gone: slice) -> "Clamping":
        start, stop = (
            int(index - min(max(index - gone.start, 0), gone.stop - gone.start))
            for index in (self.start, self.stop)
        )
        return replace(self, start=start, stop=stop)

    def after(self, count: int) -> "Clamping":
        return replace(self, start=self.start + count, stop=self.stop + count)

    def applied(self, network: Network) -> Network:
        """The network with its present curves, which reads rows as these batches were read."""
        inputs, channels = list(network.inputs), list(network.channels)
        for at, column in network.clamped_channels.items():
            if column.growth:
                scale = (channel := channels[at]).scaling
                below, low, high, above = self.bounds[column.name]
                inputs[channel.input] = replace(column, low=low, high=high, fence=(below, above))
                parameters = (scale.parameters[0], low, high, *scale.parameters[3:])
                channels[at] = Channel(channel.input, Scaling(scale.kind, parameters))
        return replace(network, inputs=tuple(inputs), channels=tuple(channels))

    def to_json(self) -> dict[str, Any]:
        # JSON has no infinity, and `float` reads the word back.
        return {**vars(self), "bounds": {k: list(map(str, v)) for k, v in self.bounds.items()}}

    @staticmethod
    def from_json(data: dict[str, Any], batches: int, network: Network) -> "Clamping":
        bounds = {name: tuple(map(float, own)) for name, own in data["bounds"].items()}
        start, stop, widest = data["start"], data["stop"], bounds_of(network)
        expect(type(start) is type(stop) is int and 0 <= start < stop <= batches, "a clamping")
        expect(bounds.keys() == widest.keys(), "a clamping is of other inputs")
        for name, (below, low, high, above) in bounds.items():
            is_within = widest[name][1] <= low <= high <= widest[name][2]
            expect(is_within and below < low and high < above, "a clamping is out of order")
        return Clamping(start, stop, tuple(map(str, data["sets"])), bounds)


def bounds_of(network: Network) -> Bounds:
    numbers = (each for each in network.inputs if each.kind in ("number", "date"))
    return {each.name: (each.fence[0], each.low, each.high, each.fence[1]) for each in numbers}

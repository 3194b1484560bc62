"""A hash on a BQM's labels, so that a sample is never decoded against a different model.

What a bit adds to the output depends on the curves, the inputs' domains and the ranges, and those
may come from the rows and the seed. Two BQMs share their labels if they agree in all of these.
"""

import re
from base64 import b32encode
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b

import numpy as np

from qkanc.network.lattice import Lattice
from qkanc.network.network import Network
from qkanc.network.wiring import Wiring


def shape_of(network: Network) -> str:
    """A key that is equal for networks whose control points mean the same, empty cells aside."""
    network = network.in_declared_order()
    inputs = [(each.name, each.categories) for each in network.inputs]
    # The first parameter only fills empty cells.
    scalings = [(each.input, each.scaling.parameters[1:]) for each in network.channels]
    numbers = " ".join([f"{index} {x + 0.0:.12g}" for index, own in scalings for x in own])
    target = network.target
    return f"{inputs}{numbers}{_curves(network.wiring)}{target.names}{target.labels}"


@lru_cache(maxsize=16)
def _curves(wiring: Wiring) -> str:
    return repr([(e.layer, e.source, e.target, e.curve, e.shape) for e in wiring.edges])


@lru_cache(maxsize=16)
def _bits(wiring: Wiring) -> str:
    return repr([edge.encoding.weights for edge in wiring.edges])


def stamp_of(network: Network, lattice: Lattice, *more: np.ndarray) -> str:
    """The suffix for the labels. It ignores a range's last digits, which vary by processor.

    `more` has any whole numbers that the bits' meaning also depends on.
    """
    steps = np.abs(lattice.step) + 1e-300
    ranges = np.concatenate([100 * lattice.low / steps, 1e4 * np.log(steps), lattice.top])
    text = shape_of(network) + _bits(network.wiring)
    meaning = text.encode() + (np.rint(ranges) + 0.0).tobytes()
    meaning += b"".join(np.asarray(each, "<i8").tobytes() for each in more)
    return "@" + b32encode(blake2b(meaning, digest_size=5).digest())[:6].decode().lower()


def stamp_in(labels: Iterable[str]) -> str:
    """The stamp of a BQM with these labels, without its `@`."""
    return next(iter(labels), "").partition("@")[2]


def unstamped(text: str) -> str:
    """The text with the stamps removed from its labels, for display."""
    return re.sub(r"(\.b\d+|\.up|\.down)@[a-z2-7]{6}", r"\1", text)


def is_foreign(labels: Iterable[object], own: Iterable[str]) -> bool:
    """Whether these are the labels of a BQM with another stamp."""
    given = set(map(str, labels))
    return given.isdisjoint(own) and any(unstamped(each) != each for each in given)

"""The sets of control points that are fitted together."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from qkanc.kernels.layers import Group, grouped
from qkanc.kernels.sparse_gram import SparseGram
from qkanc.network.bundle import Bundle
from qkanc.network.defaults import MOST_POINTS_TOGETHER
from qkanc.network.wiring import Wiring

# A step costs the cube of the block's size, so wide networks take turns in smaller blocks.
_WHOLE_LAYER_UP_TO = 4000
_BLOCK_POINTS = 600


@dataclass(frozen=True, eq=False)
class Block:
    """Control points that one step moves together, as bundles by layer. It never splits a curve."""

    layers: tuple[tuple[Bundle, ...], ...]

    @cached_property
    def points(self) -> np.ndarray:
        """The indices of the block's control points, in increasing order."""
        bundles = [bundle for layer in self.layers for bundle in layer]
        return np.concatenate([each.offset + np.arange(each.size) for each in bundles])

    @cached_property
    def groups(self) -> list[tuple[int, Group]]:
        return [(index, group) for index, own in enumerate(self.layers) for group in grouped(own)]

    @cached_property
    def gram(self) -> SparseGram:
        return SparseGram([group for _, group in self.groups])


@lru_cache(maxsize=16)
def blocks_of(wiring: Wiring) -> list[Block]:
    """Blocks that cover the network. A small last layer is part of every one."""
    if wiring.size <= (_WHOLE_LAYER_UP_TO if wiring.depth == 1 else MOST_POINTS_TOGETHER):
        return [Block(wiring.bundles)]
    layers, shared = list(wiring.bundles), []
    if sum(bundle.size for bundle in layers[-1]) <= _BLOCK_POINTS // 2:
        shared = [layers.pop()]
    turns: list[list[list[Bundle]]] = []
    room, last = 0, None
    for index, bundles in enumerate(layers):
        for bundle in bundles:
            ends = index, bundle.source, bundle.target  # the parts of a curve share these
            if room <= 0 and ends != last:
                turns.append([[] for _ in layers])
                room = _BLOCK_POINTS
            turns[-1][index].append(bundle)
            room, last = room - bundle.size, ends
    return [Block((*map(tuple, turn), *shared)) for turn in turns]

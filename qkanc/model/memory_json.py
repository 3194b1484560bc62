"""A model's memory as plain data and arrays, and back. Nothing read is trusted."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qkanc.base.untrusted import expect, is_count, is_number
from qkanc.model.ledger_json import ArrayReader
from qkanc.model.memory import Memory
from qkanc.model.recipe import Recipe
from qkanc.network.network import Network
from qkanc.statistics.sketch import Bins, Sketch
from qkanc.statistics.sums import Statistics

_STYLE_FIELDS, _MOST_IN_A_STYLE = 7, 10_000


def memory_to_json(memory: Memory) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """All but the counts, which are written as statistics are."""
    arrays = {"offsets": memory.offsets}
    for name, sketch in memory.sketches.items():
        arrays |= {f"sketches/{name}/{key}": array for key, array in vars(sketch).items()}
    clusters = {name: len(each.shares) for name, each in sorted(memory.sketches.items())}
    return {"clusters": clusters, "loss": memory.loss, "styles": memory.styles}, arrays


def memory_from_json(
    data: dict[str, Any],
    array: ArrayReader,
    counts: Mapping[str, Statistics],
    network: Network,
    recipe: Recipe,
) -> Memory:
    bins, sketches = Bins(network), {}
    expect(counts and is_number(data["loss"]), "the memory is not whole")
    expect({term.set for term in recipe.errors} <= data["clusters"].keys(), "a sketch is missing")
    for name, count in data["clusters"].items():
        expect(is_count(count) and count, "a sketch is empty")
        shares = array(f"sketches/{name}/shares", np.float32, count, bins.starts[-1])
        moments = array(f"sketches/{name}/moments", np.float64, 2, bins.slot_starts[-1])
        sums = np.add.reduceat(shares.sum(axis=0, dtype=float), bins.starts[:-1])
        expect(shares.min() >= 0 and np.allclose(sums, 1, 0.1), "a sketch does not add up")
        # A class's t is an index, which kernels trust.
        sizes = bins.sizes[bins.owners]
        expect(
            (moments >= -1e-9).all() and (moments[0] < sizes.repeat(sizes) - 0.5).all(), "a sketch"
        )
        sketches[name] = Sketch(shares, np.maximum(moments, 0))
    styles = tuple(map(tuple, data["styles"]))
    expect(
        all(len(each) == _STYLE_FIELDS and type(each[2]) is int and each[2] > 0 for each in styles),
        "a style",
    )
    expect(
        all(is_number(x) and 0 <= x <= _MOST_IN_A_STYLE for own in styles for x in own), "a style"
    )
    offsets = array("offsets", np.float32, network.wiring.size)
    return Memory(counts, sketches, offsets, data["loss"], styles)

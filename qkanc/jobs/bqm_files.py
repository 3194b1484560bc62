"""A BQM in files, and what its variables mean."""

import shutil
from typing import TYPE_CHECKING, Any

import numpy as np

from qkanc.base.files import PathLike, replacing
from qkanc.lowering.exact import ExactBqm
from qkanc.lowering.polynomial import BITS
from qkanc.lowering.windows import WindowBqm
from qkanc.network.lattice import Lattice
from qkanc.network.network import Network

if TYPE_CHECKING:
    import dimod


def write_bqm(bqm: "dimod.BinaryQuadraticModel", path: PathLike) -> None:
    """Write a BQM in dimod's file format."""
    with replacing(path) as file, bqm.to_file() as source:
        shutil.copyfileobj(source, file)


def _curve(network: Network, edge: int) -> dict[str, Any]:
    own = network.wiring.edges[edge]
    source, target = network.ends(own)
    return {"layer": own.layer + 1, "from": source, "to": target}


def exact_variables(network: Network, exact: ExactBqm) -> dict[str, Any]:
    """What each variable of the exact BQM means, in the BQM's order.

    A coordinate is its `origin` plus the `adds` of its bits that are set.
    """
    layout, wiring = exact.layout, network.wiring
    variables: dict[str, Any] = {}
    for label, (edge, point, place) in zip(layout.labels, layout.bits, strict=True):
        encoding, index = wiring.edges[edge].encoding, wiring.points[edge][point]
        step = float(layout.lattice.step[index])
        variables[label] = {
            **_curve(network, edge),
            "rise" if wiring.is_rise[index] else "point": point,
            "origin": float(layout.lattice.low[index]) + step * encoding.empty_level,
            "adds": step * encoding.weights[place],
        }
    monomials = [BITS.monomial(bit) for bit in range(len(variables))] + [0] * len(exact.products)
    for auxiliary, left, right in exact.products.tolist():
        monomials[auxiliary] = monomials[left] | monomials[right]
    for label, monomial in list(zip(exact.labels, monomials, strict=True))[len(variables) :]:
        variables[label] = {"product": [layout.labels[bit] for bit in BITS.variables(monomial)]}
    return variables


def window_variables(
    network: Network, lattice: Lattice, levels: np.ndarray, window: WindowBqm
) -> dict[str, Any]:
    """As `exact_variables`, for a window. Each `origin` is the coordinate's present value."""
    wiring, values = network.wiring, lattice.values(levels)
    return {
        label: {
            **_curve(network, edge),
            "rise" if wiring.is_rise[index] else "point": wiring.points[edge].tolist().index(index),
            "origin": float(values[index]),
            "adds": float(lattice.step[index] * move),
        }
        for label, index, move in zip(
            window.labels, window.moves.points.tolist(), window.moves.strides, strict=True
        )
        for edge in [int(wiring.edge_of_point[index])]
    }

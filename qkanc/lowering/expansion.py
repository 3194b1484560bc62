"""A network's outputs as polynomials in its variables, and its objective in their terms."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import chain, count
from operator import iadd

import numpy as np

from qkanc.curves import Curve, Window
from qkanc.curves.basis import basis_matrix
from qkanc.curves.expression import ARITHMETIC, Expr, evaluate, variable
from qkanc.lowering.polynomial import LEVELS, Algebra, Polynomial, total
from qkanc.network.lattice import Lattice
from qkanc.network.wiring import Wiring
from qkanc.statistics.interpolation import Interpolation
from qkanc.statistics.least_squares import LeastSquares


@dataclass(frozen=True, eq=False)
class EdgeVariables:
    """A curve's control points as an affine map: `terms @ (1, the variables at indices)`."""

    indices: np.ndarray
    terms: np.ndarray


@dataclass(frozen=True, eq=False)
class Expansion:
    """A network's outputs as polynomials: for each, a matrix of interpolation nodes by monomials.

    The monomials are the constant, each variable in order, and then products.
    """

    algebra: Algebra
    edges: Sequence[EdgeVariables | None]
    monomials: list[int]
    outputs: Sequence[np.ndarray]


def edge_variables(
    wiring: Wiring, lattice: Lattice, edge: int, indices: np.ndarray, in_levels: np.ndarray
) -> EdgeVariables:
    """An edge's control points in its variables, given the map `in_levels` from those to levels."""
    own = wiring.points[edge]
    terms = in_levels * lattice.step[own, None]
    terms[:, 0] += lattice.low[own]
    if shape := wiring.edges[edge].shape:
        way = slice(None, None, 1 if shape == "increasing" else -1)
        terms = np.cumsum(terms[way], axis=0)[way]
    return EdgeVariables(indices, terms)


def expand_in_levels(wiring: Wiring, lattice: Lattice, interpolation: Interpolation) -> Expansion:
    """The expansion whose variables are the coordinates' levels, not bits."""
    edges = [
        edge_variables(wiring, lattice, index, own, np.eye(len(own), len(own) + 1, 1))
        for index, own in enumerate(wiring.points)
    ]
    return expand(wiring, interpolation, LEVELS, edges)


def expand(
    wiring: Wiring,
    interpolation: Interpolation,
    algebra: Algebra,
    edges: Sequence[EdgeVariables | None],
) -> Expansion:
    """Run the network on polynomials. An edge that is switched off has no variables."""
    zero = Polynomial(algebra, [0], np.zeros((1, len(interpolation.nodes))))
    into: dict[tuple[int, int], list[Polynomial]] = {}
    hidden: dict[tuple[int, int], Polynomial] = {}
    for index, (edge, own) in enumerate(zip(wiring.edges, edges, strict=True)):
        terms = into.setdefault((edge.layer, edge.target), [zero])
        if own is None:
            continue
        monomials = algebra.monomials(own.indices.tolist())
        if edge.layer == 0:
            basis = _first_layer_bases(wiring, interpolation)[index]
            terms.append(Polynomial(algebra, monomials, own.terms.T @ basis))
            continue
        t, window = _window(edge.curve)
        source = edge.layer - 1, edge.source
        if source not in hidden:
            hidden[source] = total(into[source]).collected()
        bases = evaluate(window.values, {t: hidden[source]}, {**ARITHMETIC, "constant": float})
        for basis_function, point in zip(bases, own.terms, strict=True):
            (used,) = point.nonzero()
            values = point[used, None] + zero.coefficients
            own_terms = [monomials[k] for k in used.tolist()]
            terms.append(basis_function * Polynomial(algebra, own_terms, values))

    nodes = [total(into[wiring.depth - 1, node]) for node in range(wiring.widths[-1])]
    single = algebra.monomials(range(sum(len(own.indices) for own in edges if own)))
    monomials = list(dict.fromkeys(chain(single, *(node.monomials for node in nodes))))
    places = dict(zip(monomials, count(), strict=False))
    return Expansion(algebra, edges, monomials, [node.in_places(places).T for node in nodes])


@lru_cache(maxsize=64)
def _window(curve: Curve) -> tuple[Expr, Window]:
    return (t := variable()), curve.window(t)


@lru_cache(maxsize=16)
def _first_layer_bases(wiring: Wiring, interpolation: Interpolation) -> list[np.ndarray]:
    first = [(edge.curve, edge.source) for edge in wiring.edges if edge.layer == 0]
    bases = {key: basis_matrix(key[0], interpolation.nodes[:, key[1]]).T for key in set(first)}
    return [bases[key] for key in first]


def quadratic_form(
    expansion: Expansion,
    squares: LeastSquares,
    regularisers: Sequence[np.ndarray] | None,
    floating: Collection[int] = (),
) -> np.ndarray:
    """Q such that the objective is mᵀQm, for the monomials' values m.

    A curve with regulariser R and control points p adds |R·p|². The `floating` outputs are each
    raised or lowered to their best height, whatever m is.
    """
    outputs = range(len(expansion.outputs))
    form = reduce(iadd, (_squared(expansion, squares, k, k in floating) for k in outputs))
    form[0, 0] += squares.remainder
    for own, roots in zip(expansion.edges, regularisers or (), strict=False):
        if own:
            columns = np.concatenate([[0], own.indices + 1])
            root = roots @ own.terms
            form[np.ix_(columns, columns)] += root.T @ root
    return form


def _squared(expansion: Expansion, squares: LeastSquares, output: int, floats: bool) -> np.ndarray:
    values = expansion.outputs[output] * squares.stretches[output]
    values[:, 0] -= squares.centres[output] * squares.stretches[output]
    residual = squares.factor @ values
    residual[:, 0] -= squares.targets[:, output]
    if floats:
        height = squares.factor.sum(axis=1)
        residual -= np.outer(height, height @ residual / (height @ height))
    return residual.T @ residual

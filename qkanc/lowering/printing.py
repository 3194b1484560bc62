"""The stages of lowering, as text."""

from collections.abc import Iterator

import numpy as np

from qkanc.lowering.exact import ExactBqm
from qkanc.lowering.hubo import hubo_terms
from qkanc.lowering.polynomial import BITS
from qkanc.lowering.quadratise import Lowered
from qkanc.lowering.windows import WindowBqm
from qkanc.network.lattice import Lattice
from qkanc.network.network import Network
from qkanc.statistics.features import Chebyshev, Feature, Features, features_of
from qkanc.statistics.interpolation import interpolation_of

# A coefficient this far below its term's largest is a rounding error, and is not printed.
_NOISE = 1e-13


def _term(coefficient: float, *factors: str) -> str:
    return " ".join([f"{coefficient:+.15g}", *filter(None, factors)])


def _product(lowered: Lowered, monomial: int) -> str:
    return " ".join(lowered.labels[bit] for bit in BITS.variables(monomial))


def _feature(network: Network, features: Features, feature: Feature) -> str:
    factors = []
    for base, k in feature:
        channel, curve = features.bases[base]
        name = f"T{k + 1}" if isinstance(curve, Chebyshev) else f"{curve.name}{k}"
        factors.append(f"{name}({network.node_name(0, channel)})")
    return " ".join(factors)


def polynomial_lines(network: Network, exact: ExactBqm) -> Iterator[str]:
    """Each control point in bits, then each output as a multilinear polynomial in them."""
    features, labels = features_of(network.wiring), exact.layout.labels
    assert features is not None
    yield "# Control points"
    for edge, own in zip(network.wiring.edges, exact.layout.variables, strict=True):
        if own is None:
            continue
        yield f"{' -> '.join(network.ends(edge))}: {edge.curve}, {edge.encoding}"
        for point, (constant, *weights) in enumerate(own.terms):
            terms = [_term(weights[k], labels[own.indices[k]]) for k in np.flatnonzero(weights)]
            yield f"    p{point} = {' '.join([f'{constant:.15g}', *terms])}"
    yield ""
    yield "# Outputs. Tk(x) is the Chebyshev polynomial of the scaled input, on [0, 1]."
    interpolation = interpolation_of(features)
    names = [_feature(network, features, features.products[k]) for k in interpolation.kept]
    for node, values in enumerate(exact.expansion.outputs):
        yield f"{network.node_name(network.wiring.depth, node)} ="
        for monomial, column in zip(
            exact.expansion.monomials, interpolation.coefficients(values).T, strict=True
        ):
            shown = np.flatnonzero(np.abs(column) > _NOISE * np.abs(column).max())
            if len(shown):
                factor = " ".join(_term(column[k], names[k]) for k in shown)
                yield f"    + ({factor}) {_product(exact, monomial)}".rstrip()
    yield ""
    yield f"# Auxiliaries, each held by a penalty of {exact.penalty:.15g}"
    for auxiliary, left, right in exact.products.tolist():
        yield f"{exact.labels[auxiliary]} = ({exact.labels[left]}) ({exact.labels[right]})"


def window_lines(
    network: Network, lattice: Lattice, levels: np.ndarray, window: WindowBqm
) -> Iterator[str]:
    """Each coordinate that may move, in bits; then each output, linearised in them."""
    wiring, moves, values = network.wiring, window.moves, lattice.values(levels)
    amounts = (lattice.step[moves.points] * moves.strides).tolist()
    bits = list(zip(moves.points.tolist(), amounts, moves.labels, strict=True))
    yield "# The control points that this window can move. With a shape, they are rises."
    for edge in np.unique(wiring.edge_of_point[moves.points]).tolist():
        own = wiring.edges[edge]
        yield f"{' -> '.join(network.ends(own))}: {own.curve}, {own.encoding}"
        for point in np.intersect1d(wiring.points[edge], moves.points).tolist():
            terms = [_term(amount, label) for moved, amount, label in bits if moved == point]
            yield f"    p{point} = {values[point]:.15g} {' '.join(terms)}"
    yield ""
    yield "# Outputs. `now` is the present model, and d/dp its derivative by a control point."
    for node in range(network.target.width):
        yield f"{network.node_name(wiring.depth, node)} ="
        yield "    + (+1 now)"
        for point, amount, label in bits:
            yield f"    + ({_term(amount, f'd/dp{point}')}) {label}"


def hubo_lines(lowered: Lowered) -> Iterator[str]:
    yield "# The objective: a coefficient, then the bits that it multiplies, each 0 or 1."
    terms = hubo_terms(lowered)
    for monomial in sorted(terms, key=lambda each: (len(each), sorted(each, reverse=True))):
        yield " ".join([repr(terms[monomial]), *(lowered.labels[bit] for bit in sorted(monomial))])

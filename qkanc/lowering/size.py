"""How large a network's polynomial would be, worked out without building it."""

from collections.abc import Callable
from functools import cache, lru_cache
from math import comb

from qkanc.network.wiring import Edge, Wiring

# A dense BQM of this size holds 12 million couplings.
MOST_VARIABLES = 5000
_HIGHEST_POWER = 64
_COUNTLESS = 10**30


@lru_cache(maxsize=64)
def bqm_variables(wiring: Wiring) -> int:
    """An upper bound on the exact BQM's bits and auxiliaries. Later layers must be polynomial."""

    def subsets(edge: Edge, most: int) -> int:
        return sum(comb(edge.bit_count, count) for count in range(most + 1))

    return _monomials(wiring, subsets) - 1


@lru_cache(maxsize=64)
def level_monomials(wiring: Wiring) -> int:
    """An upper bound on the outputs' monomials, when the variables are levels and not bits."""
    return _monomials(wiring, lambda edge, most: comb(edge.curve.size + most, most))


def _monomials(wiring: Wiring, own: Callable[[Edge, int], int]) -> int:
    """Count the outputs' monomials. `own(edge, j)` counts one curve's, of degree up to j."""
    if (wiring.outer_degree or 0) > _HIGHEST_POWER:
        return _COUNTLESS
    into: dict[tuple[int, int], list[Edge]] = {}
    for edge in wiring.edges:
        into.setdefault((edge.layer, edge.target), []).append(edge)

    @cache
    def in_power(layer: int, node: int, power: int) -> int:
        """The number of monomials in a node's value to this power, which its edges divide up."""
        ways = [1] + [0] * power
        for edge in into[layer, node]:
            degree = edge.curve.polynomial_degree or 0
            reach = [
                own(edge, j) * (in_power(layer - 1, edge.source, j * degree) if layer else 1)
                for j in range(power + 1)
            ]
            fresh = [now - before for now, before in zip(reach, [0, *reach], strict=False)]
            ways = [sum(ways[k - j] * fresh[j] for j in range(k + 1)) for k in range(power + 1)]
            if sum(ways) > _COUNTLESS:
                return _COUNTLESS
        return sum(ways)

    last = wiring.depth - 1
    return sum(in_power(last, node, 1) - 1 for node in range(wiring.widths[-1])) + 1

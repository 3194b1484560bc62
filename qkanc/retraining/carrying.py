"""Carries statistics and control points over to a network that has grown."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from qkanc.curves import Categories, Curve
from qkanc.curves.basis import basis_matrix
from qkanc.curves.stretching import Affine, extension, restriction
from qkanc.model.fitted import Fitted
from qkanc.network.growing import argument_maps
from qkanc.network.network import Network
from qkanc.statistics.features import Chebyshev, Factor, Feature, Features, features_of
from qkanc.statistics.sums import Statistics

# A sum of features, with their coefficients.
_Sum = Mapping[Feature, float]
# A smaller share of the rows is what rounding left of rows that were removed.
_LEAST_SHARE = 1e-12


def old_channel(old: Network, new: Network, at: int) -> int | None:
    if not new.channels[at].marks_empty:
        return at
    return old.channels.index(new.channels[at]) if new.channels[at] in old.channels else None


def old_indices(old: Network, new: Network, channel: int) -> list[int | None] | None:
    """For each index of a class its index in the old model, if it had one. None for a number."""
    before, after = (each.inputs[new.channels[channel].input] for each in (old, new))
    if not after.categories:
        return None
    places = {each: at for at, each in enumerate([*before.categories, None][: before.size])}
    return list(map(places.get, [*after.categories, None][: after.size]))


def _as_features(factor: Factor, features: Features, places: Mapping[Feature, int]) -> _Sum:
    """One basis function. A curve's omitted one is 1 minus all the others."""
    if (factor,) in places:
        return {(factor,): 1}
    base, index = factor
    others = (at for at in range(features.bases[base][1].size) if at != index)
    return {(): 1} | {((base, at),): -1 for at in others}


def _product(first: Feature, second: Feature, features: Features) -> _Sum:
    """Two features' product. The second has one factor at most."""
    for base, k in second:
        if isinstance(features.bases[base][1], Chebyshev) and base in (own := dict(first)):
            rest, j = tuple(each for each in first if each[0] != base), own[base]
            lower = ((base, abs(j - k) - 1),) if j != k else ()
            return {(*rest, (base, j + k + 1)): 0.5, rest + lower: 0.5}
    return {first + second: 1}


def _expanded(factors: Mapping[Factor, _Sum], old: Network, new: Network) -> Any:
    """The sparse matrix that makes the new features and targets, given each factor's old terms."""
    from scipy.sparse import block_diag, coo_array, identity

    before, after = _features(old), _features(new)
    places = {feature: at for at, feature in enumerate(before.products)}
    sums: dict[Feature, _Sum] = {(): {(): 1}}
    for feature in after.products[1:]:
        terms: dict[Feature, float] = defaultdict(float)
        for term, times in sums[feature[:-1]].items():
            for part, share in factors[feature[-1]].items():
                for product, weight in _product(term, part, before).items():
                    terms[tuple(sorted(product))] += times * share * weight
        sums[feature] = terms
    entries = (
        (times, row, places[term])
        for row, own in enumerate(sums.values())
        for term, times in own.items()
    )
    values, *indices = zip(*entries, strict=True)
    matrix = coo_array((np.array(values, float), indices), (len(after), len(before)))
    return block_diag([matrix, identity(old.target.width)], "csr")


def _features(network: Network) -> Features:
    features = features_of(network.wiring)
    assert features is not None
    return features


def combinations(old: Network, new: Network) -> Any:
    """The matrix that makes the features of new categories and empty cells, on old rows."""
    before = _features(old)
    places = {feature: at for at, feature in enumerate(before.products)}
    factors: dict[Factor, _Sum] = {}
    for base, (channel, curve) in enumerate(_features(new).bases):
        source, moves = old_channel(old, new, channel), old_indices(old, new, channel)
        if source is None:  # every old row is full
            factors |= {(base, 0): {(): 1}, (base, 1): {}}
            continue
        was = Categories(old.inputs[new.channels[channel].input].size) if moves else curve
        own = before.bases.index((source, was))
        for k, index in enumerate(moves or range(curve.size)):
            factors[base, k] = {} if index is None else _as_features((own, index), before, places)
    return _expanded(factors, old, new)


def stretched_combinations(old: Network, new: Network) -> Any:
    """The matrix that makes the features of wider domains, on old rows."""
    before, maps = _features(old), argument_maps(old, new)
    places = {feature: at for at, feature in enumerate(before.products)}
    polynomials = {c: at for at, (c, own) in enumerate(before.bases) if isinstance(own, Chebyshev)}
    pairs = zip(old.wiring.edges, new.wiring.edges, strict=True)
    earlier = {(edge.source, edge.curve): was.curve for was, edge in pairs if not edge.layer}
    factors: dict[Factor, _Sum] = {}
    for base, (channel, curve) in enumerate(_features(new).bases):
        was = earlier.get((channel, curve), curve) if channel in maps else curve
        if was.polynomial_degree or isinstance(was, Chebyshev):
            own, degree = polynomials[channel], was.polynomial_degree or was.size
            olds: list[_Sum] = [{(): 1}]
            olds += [_as_features((own, k), before, places) for k in range(degree)]
            matrix = _in_chebyshev(curve, maps.get(channel), degree)
        else:
            own = before.bases.index((channel, was))
            olds = [_as_features((own, k), before, places) for k in range(was.size)]
            matrix = restriction(was, curve, maps[channel]) if channel in maps else np.eye(was.size)
        for k, row in enumerate(matrix):
            terms = factors[base, k] = defaultdict(float)
            for index in np.flatnonzero(row).tolist():
                for term, times in olds[index].items():
                    terms[term] += times * float(row[index])
    return _expanded(factors, old, new)


def _in_chebyshev(curve: Curve, affine: Affine | None, degree: int) -> np.ndarray:
    """Each function of a curve as T₀ … Tₙ of the old domain, on which it is one polynomial."""
    if affine is None:
        return np.eye(degree, degree + 1, 1)
    x = np.polynomial.chebyshev.chebpts1(degree + 1)
    values = basis_matrix(curve, affine.offset + affine.slope * (x + 1) / 2)
    matrix = values.T @ np.polynomial.chebyshev.chebvander(x, degree) * (2 / len(x))
    matrix[:, 0] /= 2
    # Rounding must not give a function terms above its degree, which products have no room for.
    return np.tril(matrix, 1) if isinstance(curve, Chebyshev) else matrix


def carried_points(fitted: Fitted, network: Network) -> np.ndarray:
    """A model's control points, for a grown network. New categories copy the `fill`'s."""
    old, wiring = fitted.network, network.wiring
    maps = argument_maps(old, network)
    if wiring.size == old.wiring.size and not maps:
        return fitted.points
    known = {
        (edge.layer, edge.source, edge.target): (edge.curve, places)
        for edge, places in zip(old.wiring.edges, old.wiring.points, strict=True)
    }
    points, extended = np.zeros(wiring.size), cache(extension)
    sources = [old_channel(old, network, at) for at in range(len(network.channels))]
    indices = [old_indices(old, network, at) for at in range(len(network.channels))]
    for edge, places in zip(wiring.edges, wiring.points, strict=True):
        source = edge.source if edge.layer else sources[edge.source]
        if source is None:
            continue
        curve, was = known[edge.layer, source, edge.target]
        own = fitted.points[was]
        if not edge.layer and source in maps:
            own = extended(curve, edge.curve, maps[source]) @ own
            if edge.shape:
                own = (np.maximum if edge.shape == "increasing" else np.minimum).accumulate(own)
        elif not edge.layer and (moves := indices[edge.source]):
            fill = int(old.inputs[old.channels[source].input].fill)
            own = own[[fill if index is None else index for index in moves]]
        points[places] = own
    return points


def with_shares(network: Network, statistics: Statistics) -> Network:
    """The network, with its classes' shares of the rows that these statistics hold."""
    features, inputs = features_of(network.wiring), list(network.inputs)
    if features is None or not statistics.weight > 0 or not any(each.shares for each in inputs):
        return network
    places = {feature: at for at, feature in enumerate(features.products)}
    means = statistics.matrix[0] / statistics.weight
    for base, (channel, curve) in enumerate(features.bases):
        if inputs[at := network.channels[channel].input].shares:
            sums = (_as_features((base, k), features, places) for k in range(curve.size))
            shares = (sum(n * float(means[places[f]]) for f, n in own.items()) for own in sums)
            kept = tuple(min(each, 1.0) if each > _LEAST_SHARE else 0.0 for each in shares)
            inputs[at] = replace(inputs[at], shares=kept)
    return replace(network, inputs=tuple(inputs))

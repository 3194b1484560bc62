"""Carries statistics and control points over to a network that has grown."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from qkanc.curves import Categories
from qkanc.curves.stretching import extension
from qkanc.model.fitted import Fitted
from qkanc.network.growing import argument_maps
from qkanc.network.network import Network
from qkanc.statistics.features import Factor, Feature, Features, features_of
from qkanc.statistics.sums import Statistics

# A sum of features, with how often each counts.
_Sum = Mapping[Feature, int]
# A smaller share of the rows is what rounding left of rows that were removed.
_LEAST_SHARE = 1e-12


def _old_channel(old: Network, new: Network, at: int) -> int | None:
    if not new.channels[at].marks_empty:
        return at
    return old.channels.index(new.channels[at]) if new.channels[at] in old.channels else None


def _old_indices(old: Network, new: Network, channel: int) -> list[int | None] | None:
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


def combinations(old: Network, new: Network) -> Any:
    """The sparse matrix that makes the new features and targets from the old, on old rows."""
    from scipy.sparse import block_diag, dok_array, identity

    before, after = features_of(old.wiring), features_of(new.wiring)
    assert before is not None
    assert after is not None
    places = {feature: at for at, feature in enumerate(before.products)}
    factors: dict[Factor, _Sum] = {}
    for base, (channel, curve) in enumerate(after.bases):
        source, moves = _old_channel(old, new, channel), _old_indices(old, new, channel)
        if source is None:  # every old row is full
            factors |= {(base, 0): {(): 1}, (base, 1): {}}
            continue
        was = Categories(old.inputs[new.channels[channel].input].size) if moves else curve
        own = before.bases.index((source, was))
        for k, index in enumerate(moves or range(curve.size)):
            factors[base, k] = {} if index is None else _as_features((own, index), before, places)
    matrix = dok_array((len(after), len(before)))
    for row, feature in enumerate(after.products):
        terms: Counter[Feature] = Counter({(): 1})
        for factor in feature:
            terms, so_far = Counter(), terms
            for term, times in so_far.items():
                for part, sign in factors[factor].items():
                    terms[tuple(sorted(term + part))] += times * sign
        for term, times in terms.items():
            matrix[row, places[term]] = times
    return block_diag([matrix, identity(old.target.width)], "csr")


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
    sources = [_old_channel(old, network, at) for at in range(len(network.channels))]
    indices = [_old_indices(old, network, at) for at in range(len(network.channels))]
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

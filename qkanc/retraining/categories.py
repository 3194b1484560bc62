"""Adds categories to a trained model. No old row has them, so the statistics carry over."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.curves import Categories
from qkanc.data import Category
from qkanc.data.options import fold
from qkanc.language.spec import Spec
from qkanc.model.fitted import Fitted
from qkanc.model.ledger import Ledger, sets_fed_by
from qkanc.network.columns import MOST_CATEGORIES
from qkanc.network.network import Input, Network, spell
from qkanc.network.scaling import shifted
from qkanc.network.wiring import wire
from qkanc.statistics.features import Feature, Features, features_of, why_no_statistics

_TRAIN_AGAIN = (
    "leave the new categories out, or train again: `inputs *, {} in [...]: class` lists them"
)


def declared_categories(spec: Spec, network: Network) -> dict[str, list[Category]]:
    """The categories that the file lists for the network's classes, if of the same type."""
    listed = {fold(each.name): each.values for each in spec.model.inputs} if spec.model else {}
    found: dict[str, list[Category]] = {}
    for each in network.inputs:
        if each.categories and (values := listed.get(fold(each.name))):
            if isinstance(each.categories[0], str):
                found[each.name] = [spell(value) for value in values]
            elif not any(isinstance(value, str) for value in values):
                found[each.name] = [float(value) for value in values]
    return found


def add_categories(
    ledger: Ledger, categories: Mapping[str, Iterable[Category]], place: Place
) -> None:
    """Give the model those of these categories that it lacks, or refuse and change nothing."""
    old, late = ledger.network, dict(ledger.recipe.late_categories)
    added = {
        each.name: set(categories.get(each.name, ())) - set(each.categories) for each in old.inputs
    }
    if not (added := {name: new for name, new in added.items() if new}):
        return
    network = _with_categories(old, added, late)
    if cause := _why_not(ledger, network):
        name = max(added, key=lambda each: len(added[each]))
        message = (
            f"`{name}` cannot gain categories such as `{min(map(spell, added[name]))}`: {cause}"
        )
        raise InputError(message, place, _TRAIN_AGAIN.format(name))
    combinations = _combinations(old, network)
    ledger.totals = {name: each.transformed(combinations) for name, each in ledger.totals.items()}
    late |= {name: tuple(sorted({*late.get(name, ()), *new})) for name, new in added.items()}
    ledger.network, ledger.recipe = network, replace(ledger.recipe, late_categories=late)


def _why_not(ledger: Ledger, network: Network) -> str | None:
    if max(len(each.categories) for each in network.inputs) > MOST_CATEGORIES:
        return f"a class may have {MOST_CATEGORIES:,}"
    if features_of(network.wiring) is None:
        return f"with them, {why_no_statistics(network.wiring)[0]}"
    # Test rows that were given apart are only scored, and never removed.
    for name in {*sets_fed_by("train", ledger.recipe), "validation"} & ledger.totals.keys():
        if count := ledger.totals[name].tally.unknown_level:
            return f"{count:,} of the model's `{name}` rows have categories that it never learnt"
    return None


def _joined(column: Input, added: set[Category], late: Iterable[Category]) -> tuple[Category, ...]:
    """The old and added categories, in any declared order, and otherwise sorted."""
    first = [each for each in column.categories if each not in late]
    if first == sorted(first):
        return tuple(sorted({*column.categories, *added}))
    return (*first, *sorted({*late, *added}))


def _with_categories(
    network: Network, added: Mapping[str, set[Category]], late: Mapping[str, tuple[Category, ...]]
) -> Network:
    inputs, channels = list(network.inputs), list(network.channels)
    for at, each in enumerate(inputs):
        if each.name in added:
            categories = _joined(each, added[each.name], late.get(each.name, ()))
            fill = float(categories.index(each.categories[int(each.fill)]))
            inputs[at] = replace(each, high=len(categories) - 1.0, fill=fill, categories=categories)
    for at, channel in enumerate(channels):
        if (column := inputs[channel.input]).categories:
            channels[at] = replace(channel, scaling=shifted(fill=column.fill))
    edges = tuple(
        replace(edge, curve=Categories(len(inputs[channels[edge.source].input].categories)))
        if isinstance(edge.curve, Categories)
        else edge
        for edge in network.wiring.edges
    )
    return Network(
        tuple(inputs), tuple(channels), network.target, wire(network.wiring.widths, edges)
    )


def _old_indices(old: Input, new: Input) -> list[int | None]:
    """For each category its index in the old model, if it had one."""
    return list(
        map({category: at for at, category in enumerate(old.categories)}.get, new.categories)
    )


def _combinations(old: Network, new: Network) -> Any:
    """The sparse matrix that makes the new features and targets from the old, on old rows."""
    from scipy.sparse import block_diag, dok_array, identity

    before, after = features_of(old.wiring), features_of(new.wiring)
    assert before is not None
    assert after is not None
    moves = {
        base: _old_indices(old.inputs[at], new.inputs[at])
        for base, (channel, curve) in enumerate(after.bases)
        if isinstance(curve, Categories)
        for at in [new.channels[channel].input]
    }
    places = {feature: at for at, feature in enumerate(before.products)}
    matrix = dok_array((len(after), len(before)))
    for row, feature in enumerate(after.products):
        for term, times in _in_old_features(feature, moves, before, places).items():
            matrix[row, places[term]] = times
    return block_diag([matrix, identity(old.target.width)], "csr")


def _in_old_features(
    feature: Feature,
    moves: Mapping[int, list[int | None]],
    old: Features,
    places: Mapping[Feature, int],
) -> Counter[Feature]:
    terms: Counter[Feature] = Counter({(): 1})
    for base, k in feature:
        index = moves[base][k] if base in moves else k
        if index is None:
            return Counter()
        factor: dict[Feature, int] = {((base, index),): 1}
        if ((base, index),) not in places:  # the omitted category is 1 minus all the others
            others = (at for at in range(old.bases[base][1].size) if at != index)
            factor = {(): 1} | {((base, at),): -1 for at in others}
        terms, so_far = Counter(), terms
        for term, times in so_far.items():
            for own, sign in factor.items():
                terms[tuple(sorted(term + own))] += times * sign
    return terms


def carried_points(fitted: Fitted, network: Network) -> np.ndarray:
    """A model's control points, for a network with more categories. New ones copy the `fill`'s."""
    old, wiring = fitted.network, network.wiring
    if wiring.size == old.wiring.size:
        return fitted.points
    points = np.empty(wiring.size)
    for edge, places, old_places in zip(
        wiring.edges, wiring.points, old.wiring.points, strict=True
    ):
        if isinstance(edge.curve, Categories):
            at = network.channels[edge.source].input
            fill, moves = int(old.inputs[at].fill), _old_indices(old.inputs[at], network.inputs[at])
            old_places = old_places[[fill if index is None else index for index in moves]]
        points[places] = fitted.points[old_places]
    return points

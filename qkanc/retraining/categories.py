"""Adds categories, or a value for empty cells, to a trained model whose old rows have none."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from qkanc.base.errors import InputError, Place
from qkanc.data import Category
from qkanc.data.options import fold
from qkanc.language.spec import Spec
from qkanc.model.ledger import Ledger, sets_fed_by
from qkanc.network.columns import MOST_CATEGORIES
from qkanc.network.network import Input, Network, spell
from qkanc.network.reshaping import with_inputs
from qkanc.retraining.carrying import combinations
from qkanc.statistics.features import features_of, why_no_statistics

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
    inputs = list(old.inputs)
    for at, each in enumerate(inputs):
        if each.name in added:
            joined = _joined(each, added[each.name], late.get(each.name, ()))
            fill = float(joined.index(each.categories[int(each.fill)]))
            inputs[at] = replace(each, high=len(joined) - 1.0, fill=fill, categories=joined)
    network = with_inputs(old, inputs)
    if cause := _why_not(ledger, network):
        name = max(added, key=lambda each: len(added[each]))
        message = (
            f"`{name}` cannot gain categories such as `{min(map(spell, added[name]))}`: {cause}"
        )
        raise InputError(message, place, _TRAIN_AGAIN.format(name))
    _carry(ledger, network)
    late |= {name: tuple(sorted({*late.get(name, ()), *new})) for name, new in added.items()}
    ledger.recipe = replace(ledger.recipe, late_categories=late)


def add_empties(ledger: Ledger, names: Collection[str]) -> str | None:
    """Give these inputs a value for an empty cell; or change nothing, and return why not."""
    old = ledger.network
    inputs = tuple(replace(e, has_empty=e.has_empty or e.name in names) for e in old.inputs)
    if inputs == old.inputs:
        return None
    if ledger.recipe.schema.as_format_1:
        return "the model began in format 1"
    for name in _removable_sets(ledger) if ledger.is_exact else ():
        if count := ledger.totals[name].tally.filled:
            return f"{count:,} of the model's `{name}` rows have cells that were filled"
    if not (cause := _why_not(ledger, network := with_inputs(old, inputs))):
        _carry(ledger, network)
    return cause


def _carry(ledger: Ledger, network: Network) -> None:
    if ledger.is_exact:
        matrix = combinations(ledger.network, network)
        ledger.totals = {name: each.transformed(matrix) for name, each in ledger.totals.items()}
    # The shares are worked out anew from the final statistics. Until then they need only fit.
    inputs = (replace(e, shares=(0.0,) * e.size) if e.shares else e for e in network.inputs)
    ledger.network = replace(network, inputs=tuple(inputs))


def _removable_sets(ledger: Ledger) -> list[str]:
    """Test rows that were given apart are only scored, and never removed."""
    return sorted({*sets_fed_by("train", ledger.recipe), "validation"} & ledger.totals.keys())


def _why_not(ledger: Ledger, network: Network) -> str | None:
    if max(len(each.categories) for each in network.inputs) > MOST_CATEGORIES:
        return f"a class may have {MOST_CATEGORIES:,}"
    if not ledger.is_exact:  # its old rows need not be told apart, since none can be removed
        return None
    if features_of(network.wiring) is None:
        return f"with them, {why_no_statistics(network.wiring)[0]}"
    for name in _removable_sets(ledger):
        if count := ledger.totals[name].tally.unknown_level:
            return f"{count:,} of the model's `{name}` rows have categories that it never learnt"
    return None


def _joined(column: Input, added: set[Category], late: Iterable[Category]) -> tuple[Category, ...]:
    """The old and added categories, in any declared order, and otherwise sorted."""
    first = [each for each in column.categories if each not in late]
    if first == sorted(first):
        return tuple(sorted({*column.categories, *added}))
    return (*first, *sorted({*late, *added}))

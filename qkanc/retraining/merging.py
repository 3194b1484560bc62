"""Merges models that were trained on different rows into one task over all the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.curves import Categories
from qkanc.model.batches import FINGERPRINT
from qkanc.model.fitted import Fitted
from qkanc.model.journal import Journal
from qkanc.model.ledger import Ledger, require_retrainable, sets_fed_by
from qkanc.network.network import Input, spell
from qkanc.objective.rehearsal import RehearsalLoss
from qkanc.objective.rows import Rows
from qkanc.retraining.categories import add_categories, add_empties
from qkanc.retraining.domains import growth_notes, share_domains
from qkanc.retraining.lineage import inherited
from qkanc.retraining.monitoring import merged_history
from qkanc.retraining.recollection import Recollection
from qkanc.retraining.updating import task_from
from qkanc.training.screening import merged
from qkanc.training.task import Lineage, Task

_ONE_START = (
    "start every site from one model: `qkanc update base.qkm --decay 0 --add ROWS -o site.qkm`; "
    "or declare the domains, categories and curves in the model file"
)


def merged_task(models: Sequence[tuple[str, Fitted]], again: bool = False) -> Task:
    """The task for all (name, model) pairs. The first gives the encodings, objective and solver."""
    for label, fitted in models:
        require_retrainable(fitted, Place(label))
    (first_label, first), *others = models
    journal, ledger = Journal(), Ledger.of(first)
    joined: list[tuple[Fitted, str]] = []
    for label, fitted in others:
        other, place = Ledger.of(fitted), Place(label)
        for one, two in (ledger, other), (other, ledger):
            # Where that fails, the models differ, and are refused below.
            add_empties(one, [each.name for each in two.network.inputs if each.has_empty])
        share_domains(ledger, other)
        for difference in _differences(ledger, other):
            message = f"this model cannot be merged with {first_label}: {difference}"
            raise InputError(message, place, _ONE_START)
        ledger.recipe = merged(ledger.recipe, other.recipe, place)
        add_categories(ledger, other.recipe.late_categories, Place(first_label))
        add_categories(other, ledger.recipe.late_categories, place)
        if _has_filled_cells(other):
            mine = ledger.network
            theirs = other.network.in_order([each.name for each in mine.inputs])
            ledger.network = replace(theirs, target=mine.target, wiring=mine.wiring)
        for name in other.batches:
            if _join(ledger, other, name, again, place):
                learnt = {term.set for term in ledger.recipe.errors}
                joined += [
                    (fitted, fed) for fed in sets_fed_by(name, ledger.recipe) if fed in learnt
                ]
    ledger.recentre()
    ledger.recipe = replace(ledger.recipe, has_updates=True)
    history = merged_history([fitted for _, fitted in models])
    if first.memory and first.memory.styles:
        # Members that were fitted apart have nothing in common, so new ones learn from all.
        joined += [(first, name) for name in sorted({name for _, name in joined})]
    new, noise = dict[str, list[Rows]](), 0.0
    for fitted, name in [] if ledger.is_exact else joined:
        own, recollection = fitted.counted[name], Recollection(fitted, ledger.network)
        rows, value = recollection.rows(name, own.weight, own.effective_rows, 1.0, own.fingerprint)
        new.setdefault(name, []).append(rows)
        if name == "train" and fitted.memory:  # made-up rows lack the real ones' noise
            noise += (fitted.memory.loss - value) * own.weight / ledger.totals[name].weight
    task = task_from(ledger, first, journal, Place(first_label), new)
    if isinstance(task.loss, RehearsalLoss):
        task.loss.constant += noise
        task.loss.is_merge = True
    notes = tuple(growth_notes(first.network, ledger, Place(first_label)))
    lineage = Lineage(earlier=inherited([fitted for _, fitted in models], task.network))
    return replace(task, history=history, warnings=notes, lineage=lineage)


def _join(ledger: Ledger, other: Ledger, name: str, again: bool, place: Place) -> bool:
    """Add the other's rows of one set, and say so; or not, if the ledger has them all."""
    if name not in ledger.batches:
        ledger.clear(name)
    mine, theirs = (each.batches[name].marks[FINGERPRINT] for each in (ledger, other))
    shared = np.isin(theirs, mine)
    if shared.any() and name != "train" and not again:
        # Sites that began from one model all hold its validation and test rows, which count once.
        if shared.all():
            return False
        if np.isin(mine, theirs).all():
            ledger.clear(name)
            shared[:] = False
    if shared.any() and not again:
        raise InputError(
            f"an earlier model holds {shared.sum():,} of this one's `{name}` batches too, and "
            "those rows would count twice",
            place,
            "remove them from one model, or start each site with `--decay 0`; "
            "if you mean it, give `--again` (`again=True`)",
        )
    for fed in sets_fed_by(name, ledger.recipe):
        ledger.totals[fed] = ledger.totals[fed].plus(other.totals[fed])
    ledger.batches[name] = ledger.batches[name].joined(other.batches[name])
    return True


def _has_filled_cells(ledger: Ledger) -> bool:
    """Whether any empty or unknown cell was filled in, so that the statistics depend on `fill`."""
    tallies = (each.tally for each in ledger.totals.values())
    return any(each.empty or each.unknown_level or each.far for each in tallies)


def _differences(first: Ledger, other: Ledger) -> Iterator[str]:
    """What prevents a merge. Read only the first item: each check assumes the earlier passed."""
    for (what, theirs), (_, mine) in zip(_traits(other), _traits(first), strict=True):
        if theirs != mine:
            yield f"{what} {theirs} here, and {mine} there"
    for name, own in other.recipe.schema.formats.items():
        if (
            own.unit
            and (unit := first.recipe.schema.formats.get(name, own).unit or own.unit) != own.unit
        ):
            yield f"`{name}` is in {own.unit} here, and in {unit} there"
    columns = zip(first.network.declared_inputs, other.network.declared_inputs, strict=True)
    if _has_filled_cells(first) and _has_filled_cells(other):
        yield from (
            f"an empty `{a.name}` is taken as {_fill(b)} here, and as {_fill(a)} there"
            for a, b in columns
            if _fill(a) != _fill(b) and not (a.categories and a.has_empty)
        )
    for mine_, theirs_ in zip(first.network.channels, other.network.channels, strict=True):
        if mine_.scaling.parameters[1:] != theirs_.scaling.parameters[1:]:
            name = first.network.inputs[mine_.input].name
            yield f"the {mine_.scaling.kind} scale of `{name}` was fitted to other rows"


def _fill(column: Input) -> str:
    return spell(column.categories[int(column.fill)] if column.categories else column.fill)


def _traits(ledger: Ledger) -> Iterator[tuple[str, object]]:
    network, recipe = ledger.network, ledger.recipe
    yield "the outputs are", list(network.target.names)
    yield "the fit is of", "logarithms" if network.target.is_logged else "the targets themselves"
    yield (
        "its updates are",
        "exact" if ledger.is_exact else f"approximate, under {recipe.loss.name}",
    )
    if not ledger.is_exact:
        yield "the objective is of", sorted({str(term.set) for term in recipe.errors})
    yield "the classes are", list(network.target.labels)
    yield "the inputs are", [each.name for each in network.declared_inputs]
    for each in network.declared_inputs:
        yield f"`{each.name}` is a", each.kind
        what = "categories" if each.categories else "domain"
        late = set(recipe.late_categories.get(each.name, ()))
        first = [category for category in each.categories if category not in late]
        yield (
            f"`{each.name}` {'began with' if late else 'has'} the {what}",
            first or (each.span if each.kind == "date" else [each.low, each.high]),
        )
        yield f"an empty `{each.name}`", "has its own value" if each.has_empty else "is filled"
        yield f"`{each.name}` is empty outside", list(each.fence)
        yield f"`{each.name}` was at first empty outside", list((each.growth or each).fence)
    yield (
        "the scales are",
        [
            f"{network.node_name(0, at)}: {each.scaling.kind}"
            for at, each in enumerate(network.channels)
        ],
    )
    yield "the widths are", list(network.wiring.widths)
    for edge in network.wiring.edges:
        yield "a curve joins", (edge.layer, edge.source, edge.target)
        curve = None if isinstance(edge.curve, Categories) else edge.curve
        yield f"the curve {' -> '.join(network.ends(edge))} is", curve
    yield "the column of weights is", recipe.weight
    yield "the exposure is", network.target.exposure
    yield "the quantile is", getattr(recipe.loss, "level", None)
    yield (
        "the holdouts are",
        [f"{each.set}: {each.fraction} {each.pick}" for each in recipe.holdouts],
    )
    is_random = any(each.pick == "random" for each in recipe.holdouts)
    yield "the holdout's seed is", is_random and recipe.seed
    yield "the holdout goes by", is_random and sorted(recipe.hashed_columns)

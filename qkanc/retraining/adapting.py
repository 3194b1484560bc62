"""Applies a changed model file to a trained model, as far as its statistics allow."""

from collections.abc import Iterator
from dataclasses import replace

from qkanc.base.errors import Diagnostic, InputError, Place, raise_all
from qkanc.curves.continued import as_declared
from qkanc.data.options import fold
from qkanc.language.spec import ColumnSpec, EdgeOptions, HoldoutSpec, ModelSpec, Spec
from qkanc.losses.robust import RobustLoss
from qkanc.model.decision import Decision, declared_decision
from qkanc.model.ledger import Ledger
from qkanc.model.recipe import Recipe, recipe_of, why_no_exact_statistics
from qkanc.model.spending import excess, trimmed
from qkanc.network.edges import goes_on, options_by_edge, resolve_widths
from qkanc.network.menus import budgeted
from qkanc.network.network import Input, Network, spell
from qkanc.network.resolve import edge_of
from qkanc.network.scaling import EXTENDED
from qkanc.network.wiring import Edge, wire
from qkanc.retraining.categories import add_categories, declared_categories
from qkanc.retraining.domains import as_grown, grow_to_declared
from qkanc.training.preparation import with_slopes_held

_NEEDS_ROWS = (
    "encodings, shapes, the objective and `solve` can change without the rows; "
    "for this, train again with `qkanc run`"
)


def adapt(ledger: Ledger, spec: Spec, old_spec: Spec) -> None:
    """Make the ledger follow `spec`. What was chosen from the rows, such as domains, is kept."""
    if spec.model is None:
        raise InputError("this file has no model to train", Place(spec.file), _NEEDS_ROWS)
    budget, old = spec.model.budget, ledger.recipe.budget
    if budget and budget.value != old:
        message = f"the model's curves were chosen for {f'`{old}`' if old else 'no budget'}"
        raise InputError(message, budget.place, _NEEDS_ROWS)
    ledger.recipe = replace(ledger.recipe, budget=old if budget else None)
    add_categories(ledger, declared_categories(spec, ledger.network), spec.model.place)
    grow_to_declared(ledger, spec.model)
    model = as_grown(spec.model, old_spec.model, ledger.network)
    raise_all(list(_column_changes(ledger.network, model)))
    ledger.network = rewired(ledger.network, model)
    recipe = _recipe(ledger, spec, old_spec)
    ledger.recipe = with_slopes_held(recipe, ledger.network, ledger.totals["train"].tally.rows)


def _column_changes(network: Network, model: ModelSpec) -> Iterator[Diagnostic]:
    def change(message: str, place: Place) -> Diagnostic:
        return Diagnostic(message, place, _NEEDS_ROWS)

    target, inputs = network.target, {fold(each.name): each for each in network.declared_inputs}
    if [fold(each.name) for each in model.outputs] != list(map(fold, target.names)):
        yield change(f"the model predicts `{'`, `'.join(target.names)}`", model.place)
    for each in model.outputs:
        saved = Input(each.name, "class" if target.labels else "number", 0, 0, 0, target.labels)
        if not _agrees(each if target.labels else replace(each, values=None), saved):
            yield change(f"the model has `{each.name}` as other classes or numbers", each.place)
    for each in model.inputs:
        if fold(each.name) not in inputs:
            yield change(f"the model has no input `{each.name}`", each.place)
        elif not _agrees(each, inputs[fold(each.name)]):
            yield change(f"the model has another domain or kind of `{each.name}`", each.place)
    named = [fold(each.name) for each in model.inputs if fold(each.name) in inputs]
    if named != [name for name in inputs if name in named or model.others_at is None]:
        names = ", ".join(each.name for each in network.declared_inputs[:12])
        yield change(f"the model's inputs are, in this order: {names}", model.place)
    for ignored in model.ignored:
        if fold(ignored.value) in inputs:
            yield change(f"`{ignored.value}` is one of the model's inputs", ignored.place)


def _agrees(declared: ColumnSpec, saved: Input) -> bool:
    if declared.kind not in (None, saved.kind):
        return False
    if declared.values and saved.categories:
        return set(map(spell, declared.values)) == set(map(spell, saved.categories))
    return declared.values in (None, (saved.low, saved.high))


def rewired(network: Network, model: ModelSpec) -> Network:
    wiring = network.wiring
    model = model.with_layers_of(wiring.widths)
    widths = resolve_widths(model, network.inputs, network.target)
    if widths[1:] != wiring.widths[1:]:
        message = f"the model's widths are {[widths[0], *wiring.widths[1:]]}, not {list(widths)}"
        raise InputError(message, model.place, _NEEDS_ROWS)
    edges = []
    for edge, options in zip(wiring.edges, options_by_edge(network, model), strict=True):
        if edge.layer or not network.channels[edge.source].marks_empty:
            _require_same_curve(network, edge, options)
        new = edge_of(edge.layer, edge.source, edge.target, edge.curve, options)
        if edge.is_extended or edge.is_level:
            new = replace(new, is_extended=edge.is_extended, is_level=edge.is_level)
        if model.budget:  # what it chose is kept, like all that was chosen from the rows
            encoding = new.encoding if options.encoding else edge.encoding
            new = replace(budgeted(new), encoding=encoding, is_off=edge.is_off)
        edges.append(new)
    budget = model.budget.value if model.budget else None
    network = trimmed(replace(network, wiring=wire(wiring.widths, tuple(edges))), budget)
    if model.budget and (cause := excess(network, budget)):
        raise InputError(cause, model.budget.place, "declare fewer bits, or train again")
    return network


def _require_same_curve(network: Network, edge: Edge, options: EdgeOptions) -> None:
    curve, scale, ends = options.curve, options.scale, " -> ".join(network.ends(edge))
    if not edge.layer:
        channel = network.channels[edge.source]
        column = network.inputs[channel.input]
        has_level = (
            edge.is_extended
            and column.kind == "date"
            and column in network.clamped_channels.values()
        )
        if column.kind == "class" or has_level:  # a declared curve is the level's
            return
        # A Fourier curve of the same size stands in for any other on a periodic input.
        if column.kind == "periodic" and curve and curve.value.size // 2 == edge.curve.size // 2:
            return
        is_scaled = column.kind == "number" and column.low < column.high
        kind = next(
            (k for k in EXTENDED if EXTENDED[k] == channel.scaling.kind), channel.scaling.kind
        )
        if scale and is_scaled and scale.value.replace("ranks", "quantile") != kind:
            message = f"the model's statistics are for `scale = {kind}` on {ends}"
            raise InputError(message, scale.place, _NEEDS_ROWS)
        is_extended = (
            column.name in network.extended_inputs if column.kind == "date" else edge.is_extended
        )
        if options.beyond and column.kind != "periodic" and goes_on(options) != is_extended:
            own = "line" if is_extended else "clamp"
            message = f"the model's statistics are for `beyond = {own}` on {ends}"
            raise InputError(message, options.beyond.place, _NEEDS_ROWS)
    if curve and curve.value != as_declared(edge.curve):
        message = f"the model's statistics are for `{edge.curve}` on {ends}, not `{curve.value}`"
        raise InputError(message, curve.place, _NEEDS_ROWS)


def _recipe(ledger: Ledger, spec: Spec, old_spec: Spec) -> Recipe:
    network, saved = ledger.network, ledger.recipe
    new, is_default = recipe_of(spec), spec.has_default_objective
    if is_default and (saved.target_ranges or not ledger.is_exact):
        new = new.with_loss(saved.loss)
    if isinstance(new.loss, RobustLoss) and isinstance(saved.loss, RobustLoss):
        new = new.with_loss(new.loss.with_widths(new.loss.widths or saved.loss.widths))
    has_new_ranges = is_default and spec.model and spec.model.has_ranges
    if (new.loss.takes_logarithms and not has_new_ranges) != network.target.is_logged:
        what = "the targets' logarithms" if network.target.is_logged else "the targets themselves"
        raise InputError(f"the model's statistics are of {what}", Place(spec.file), _NEEDS_ROWS)
    if not ledger.is_exact:
        is_robust = isinstance(saved.loss, RobustLoss)
        if new.loss.name != saved.loss.name or (is_robust and new.loss != saved.loss):
            message = f"the model was fitted under `{saved.loss if is_robust else saved.loss.name}`"
            message += ", and has no statistics"
            raise InputError(message, spec.objective[0].place, _NEEDS_ROWS)
        for kind in {each.kind for each in saved.regularisers}:
            before, after = ([t.weight for t in r.terms if t.kind == kind] for r in (saved, new))
            is_raised = None not in before + after and sum(filter(None, after)) >= sum(
                filter(None, before)
            )
            if before != after and not is_raised:
                message = f"without statistics, a `{kind}` weight can only be a number that rises"
                raise InputError(message, spec.objective[0].place, "train again with `qkanc run`")
        if missing := {each.set for each in new.errors} - {each.set for each in saved.errors}:
            message = f"the model keeps nothing of its `{missing.pop()}` rows"
            raise InputError(message, spec.objective[0].place, _NEEDS_ROWS)
    elif reason := why_no_exact_statistics(network, new):
        raise InputError(f"this needs the rows: {reason[0]}", spec.objective[0].place, reason[1])
    if fold(new.weight or "") != fold(saved.weight or ""):
        weights = f"weighted by `{saved.weight}`" if saved.weight else "not weighted"
        raise InputError(f"the model's rows are {weights}", Place(spec.file), _NEEDS_ROWS)
    exposure = network.target.exposure
    if fold(spec.data.exposure.value if spec.data.exposure else "") != fold(exposure or ""):
        message = (
            f"the model's exposure is `{exposure}`" if exposure else "the model has no exposure"
        )
        raise InputError(message, Place(spec.file), _NEEDS_ROWS)
    rules = [{each.set: (each.fraction, each.pick) for each in saved.holdouts}, _holdouts(old_spec)]
    if _holdouts(spec) and _holdouts(spec) not in rules:
        message = "the model's rows were divided by other holdouts"
        raise InputError(message, Place(spec.file), _NEEDS_ROWS)
    # Keep the saved solver, which may be from the command line, unless the file's has changed.
    old = recipe_of(old_spec)
    return replace(
        saved,
        terms=new.terms,
        loss=new.loss,
        target_ranges=saved.target_ranges if is_default else {},
        penalty=new.penalty,
        solver=saved.solver if new.solver == old.solver else new.solver,
        strategy=saved.strategy if new.strategy == old.strategy else new.strategy,
        decision=_decision(ledger, spec.model, old_spec.model),
    )


def _decision(ledger: Ledger, model: ModelSpec | None, old: ModelSpec | None) -> Decision:
    """The saved one, which may have been set after training, unless the file's has changed."""
    target, saved = ledger.network.target, ledger.recipe.decision
    before, after = (declared_decision(each, target) if each else saved for each in (old, model))
    return saved if before == after else after


def _holdouts(spec: Spec) -> dict[str, tuple[float, str]]:
    sets = spec.data.sets.items()
    return {
        name: (each.fraction, each.pick) for name, each in sets if isinstance(each, HoldoutSpec)
    }

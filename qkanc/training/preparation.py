"""Builds a Task from a checked model file and its tables."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from qkanc.base.errors import InputError, Located, Place, suggest
from qkanc.base.threads import serial_blas
from qkanc.data import NumberSummary, Selection, Source, Survey, find_column
from qkanc.data.table import Spread
from qkanc.language.spec import HoldoutSpec, Spec, TableSpec
from qkanc.language.syntax import SET_NAMES
from qkanc.losses.robust import RobustLoss
from qkanc.model.decision import with_positive_last
from qkanc.model.recipe import Holdout, Recipe, Term, recipe_of
from qkanc.model.schema import Schema
from qkanc.model.sets import (
    counted_rows,
    hold_out,
    labelled_rows,
    open_declared,
    slip_notes,
    weight_in,
)
from qkanc.network.columns import Columns, choose_columns
from qkanc.network.network import Network
from qkanc.network.resolve import resolve
from qkanc.statistics.copies import without_copies
from qkanc.strategies.contract import needs_exact_bqm
from qkanc.training.cautions import cautions
from qkanc.training.default_objective import default_loss, with_logarithms
from qkanc.training.screening import Screen, numbers, sample_survey
from qkanc.training.task import Origin, Task

if TYPE_CHECKING:
    from qkanc.statistics.cluster import Cluster

_MANY_INPUTS = 8
_FEWEST_ROWS_AN_INPUT, _FEWEST_LOGISTIC_ROWS_AN_INPUT = 10, 100


def prepare(
    spec: Spec,
    overrides: Mapping[str, Any],
    seed: int | None = None,
    cluster: "Cluster | None" = None,
    is_stream: bool = False,
) -> Task:
    """Open the sets and resolve the network. `overrides` replaces sets by name.

    If the rows are the start of a stream, the default objective is one that any rows can update.
    With no layers declared, they then get one layer, as they do for an exact BQM.
    """
    model = spec.model
    if model is None:
        raise InputError(
            "this file searches for a circuit, so it has no model to train",
            Place(spec.file),
            "use `qkanc run` or `qkanc.search`",
        )
    given = {**spec.data.sets, **overrides}
    holdouts = tuple(
        Holdout(name, rule.fraction, rule.pick)
        for name in SET_NAMES
        if isinstance(rule := given.get(name), HoldoutSpec)
    )
    recipe = replace(recipe_of(spec, seed), holdouts=holdouts)
    for name, place in [
        ("train", model.place),
        *((t.set, t.place) for t in spec.objective if t.set),
    ]:
        if name not in given or (name == "train" and isinstance(given[name], HoldoutSpec)):
            hint = f'give `--{name} FILE`, or write `data {{ {name} = table("FILE") }}`'
            raise InputError(f"there are no rows for `{name}`", place, hint)

    named = [each.name for each in model.inputs + model.outputs]
    opened = partial(open_declared, spec.data.sets, seed=recipe.seed, expected=named)
    whole = opened(given["train"], "train")
    weight, exposure = _column(whole, spec.data.weight), _column(whole, spec.data.exposure)
    loss = recipe.loss
    reserved = [name for name in (weight, exposure) if name]
    columns = choose_columns(model, whole, reserved, "number" not in loss.kinds)
    outputs = [each.name for each in columns.outputs]
    for output in columns.outputs:
        if output.kind not in loss.kinds:
            kind = loss.kinds[0]
            message = (
                f"`{loss.name}` needs {'classes' if kind == 'class' else 'numbers'} as its output"
            )
            raise InputError(message, output.place, f"declare it `: {kind}`, or minimize `mse`")
    if spec.data.exposure and exposure:
        if exposure in outputs or exposure in columns.classes:
            message = f"`{exposure}` cannot be both the exposure and a class or an output"
            raise InputError(message, spec.data.exposure.place, "name another column")
        columns = replace(columns, kinds=columns.kinds | {exposure: "number"})
    numeric = [name for name, kind in columns.kinds.items() if kind in ("number", "numeral")]
    table = given["train"] if isinstance(given["train"], TableSpec) else spec.data.sets.get("train")
    schema = Schema.of(whole, numeric, dict(getattr(table, "conventions", ())))
    recipe = replace(recipe, schema=schema, hashed_columns=tuple(columns.kinds))
    sources = hold_out(whole, recipe, columns.kinds) | {
        name: opened(given[name], name, layouts=[whole.names], **schema.read_options())
        for name in SET_NAMES[1:]
        if name in given and not isinstance(given[name], HoldoutSpec)
    }
    spread = cluster.map if cluster else None
    training, survey = _surveyed(sources["train"], columns, recipe, spread)
    output, wild_notes = columns.outputs[0], []
    if all(each.kind == "number" for each in columns.outputs):
        screen = Screen(whole, columns.kinds, outputs, columns.classes, spread)
        if spec.has_default_objective:
            # Held-out rows are screened too: an update reads a table as one batch.
            recipe = screen.applied(recipe, None if holdouts else survey)
            wild_notes = screen.notes(recipe, recipe.wild_targets, are_left_out=True)
        elif not (isinstance(loss, RobustLoss) or exposure):
            screen = replace(screen, source=sources["train"])
            wild_notes = screen.notes(recipe, screen.wild(recipe, survey), are_left_out=False)
    if recipe.wild_targets:
        training, survey = _surveyed(sources["train"], columns, recipe, spread)
    if holdouts and output.kind == "class" and not output.values:
        # A rare class may fall wholly among the held-out rows, and they still have to be scored.
        labelled = whole.select({output.name: columns.kinds[output.name]}, [output.name])
        labels = labelled.survey([output.name], spread)
        survey = replace(survey, columns={**survey.columns, **labels.columns})
    is_for_chip = bool(recipe.budget and recipe.budget.needs_exact_bqm)
    is_direct = needs_exact_bqm(recipe.strategy) or is_for_chip
    is_smoothed = any(term.kind == "roughness" and term.weight != 0 for term in recipe.terms)
    resolved = partial(resolve, columns=columns, survey=survey, exact=is_direct, training=training)
    resolved = partial(resolved, is_smoothed=is_smoothed)
    network, notes = resolved(model if model.layers else model.with_hidden())
    network = replace(
        network.in_order(whole.names), target=with_positive_last(model, network.target)
    )
    if spec.has_default_objective:
        others = (source for name, source in sources.items() if name != "train")
        is_plain = is_direct or is_stream
        loss = default_loss(model, network, survey, training, others, is_plain, spread)
    if loss.takes_logarithms:
        network = with_logarithms(network, survey)
    recipe = recipe.with_loss(loss)
    target = replace(network.target, sign=loss.target_sign, exposure=exposure)
    if exposure:  # the counts' median may be far from the rates
        target = replace(target, centres=(0.0,) * target.width)
    network = replace(network, target=target)

    # Test rows are only scored, and need not have weights.
    weights = {
        name: weight_in(sources[name], recipe.weight) if name == "test" else recipe.weight
        for name in SET_NAMES
        if name in sources
    }
    wild = {each.set: recipe.wild_targets for each in holdouts}
    sets = {
        name: training
        if name == "train"
        else labelled_rows(network, sources[name], weight, wild.get(name))
        for name, weight in weights.items()
    }
    notes += [note for source in [whole, *sources.values()] for note in source.notes]
    notes = [
        *spec.warnings,
        *dict.fromkeys(notes),
        *wild_notes,
        *slip_notes(survey),
        *cautions(spec, network, recipe, survey),
    ]

    def task_of(own: Network) -> Task:
        held = with_slopes_held(recipe, own, survey.rows)
        return Task(
            own, held, spec.scope, sets, weights, survey.rows, cluster, warnings=tuple(notes)
        )

    def with_nodes(*counts: int) -> Task:
        deep = resolved(model.with_hidden(*counts))[0].in_order(whole.names)
        return task_of(replace(deep, target=network.target))

    if isinstance(loss, RobustLoss):
        if loss.widths is None:
            from qkanc.training.pilot import measured_loss

            with serial_blas:
                recipe = recipe.with_loss(measured_loss(with_nodes()))
        elif isinstance(loss.widths, tuple) and len(loss.widths) != target.width:
            message = f"`{loss.name}` lists {len(loss.widths)} sizes, not one for each output"
            place = next(term.place for term in spec.objective if term.loss)
            raise InputError(message, place, f"give one number, or a list of {target.width}")
    task = task_of(network)
    chooses_layers = not (model.layers or is_direct or is_stream)
    if model.budget:
        from qkanc.training.budgeting import budgeted_task

        # A declared domain may hold values that these rows do not show, so its scale stays.
        samples = {
            each.name: summary.sample
            for each in columns.inputs
            if not each.values and isinstance(summary := survey.columns[each.name], NumberSummary)
        }
        task = budgeted_task(
            task, model, samples, with_nodes if chooses_layers else None, is_direct
        )
    elif chooses_layers:
        from qkanc.training.choosing import chosen_task  # checking a declared file needs no SciPy

        task = chosen_task(task, with_nodes)
    if exposure and task.choice:  # the trial's errors are for a unit, and metrics are for a row
        usual = float(numbers(survey, exposure).sample.mean())
        errors = tuple((nodes, error * usual) for nodes, error in task.choice.errors)
        task = replace(task, choice=task.choice._replace(errors=errors))
    if is_direct:
        task.require_bqm(spec.solve.strategy.place if spec.solve.strategy else None)
    return replace(task, origin=Origin(spec, sources))


def _column(source: Source, named: Located[str] | None) -> str | None:
    """The table's own name for a column that the `data` block names."""
    if named is None:
        return None
    if found := find_column(source, named.value):
        return found
    message = f"{source.label} has no column `{named.value}`"
    raise InputError(message, named.place, suggest(named.value, source.names))


def _surveyed(
    source: Source, columns: Columns, recipe: Recipe, spread: Spread | None
) -> tuple[Selection, Survey]:
    """The training rows, and their survey."""
    outputs = [each.name for each in columns.outputs]
    rows = counted_rows(source, columns.kinds, outputs, recipe.weight, recipe.wild_targets)
    # Where the file gives every domain, the defaults need only a sample of the rows.
    is_declared = not columns.classes and all(each.values for each in columns.inputs)
    trusted = is_declared and rows.unchecked()
    if trusted and (
        survey := sample_survey(without_copies(trusted, outputs, recipe.weight), outputs)
    ):
        return rows, survey
    survey = without_copies(rows, outputs, recipe.weight).survey(columns.classes, spread)
    if not survey.rows:
        message = f"no training row has a value for `{'` and `'.join(outputs)}`"
        message += " and a weight above 0" if recipe.weight else ""
        raise InputError(message, Place(source.label), "give rows whose target is filled in")
    return rows, survey


def with_slopes_held(recipe: Recipe, network: Network, rows: int) -> Recipe:
    """Add `auto * ridge` to a one-layer model with few rows for its inputs.

    Roughness does not penalise a straight line, so the slopes would otherwise fit the noise.
    """
    inputs, kinds = len(network.inputs), {term.kind: term.weight for term in recipe.terms}
    is_crowded = inputs >= _MANY_INPUTS and rows < _FEWEST_ROWS_AN_INPUT * inputs
    # Linearly separable classes would drive the log odds to infinity.
    is_crowded |= recipe.loss.gives_probabilities and rows < _FEWEST_LOGISTIC_ROWS_AN_INPUT * inputs
    is_open = "ridge" not in kinds and kinds.get("roughness", 0) is None
    if not (network.wiring.depth == 1 and is_crowded and is_open):
        return recipe
    return replace(recipe, terms=(*recipe.terms, Term("ridge", None)))

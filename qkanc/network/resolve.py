"""Builds a Network from a `model` block and a survey of the training rows."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from qkanc.base.errors import Diagnostic, InputError
from qkanc.curves import Categories, Curve, Fourier
from qkanc.curves.continued import straight_beyond
from qkanc.data import NumberSummary, Selection, Survey
from qkanc.language.spec import ColumnSpec, EdgeOptions, ModelSpec, Scale
from qkanc.network import defaults
from qkanc.network.columns import Columns, resolve_input, resolve_target, why_an_id, why_left_out
from qkanc.network.dates import Calendar, require_days, thinned_years, with_roles
from qkanc.network.edges import edge_options, goes_on, resolve_widths
from qkanc.network.far_cells import far_cells
from qkanc.network.network import Channel, Input, Network
from qkanc.network.reshaping import with_inputs
from qkanc.network.scaling import EXTENDED
from qkanc.network.wiring import Edge, wire

MOST_POINTS = 1_000_000
_MOST_DATE_INTERVALS, _DEEP_DATE_INTERVALS, _EXACT_DATE_INTERVALS = 366, 28, 12


def resolve(
    model: ModelSpec,
    columns: Columns,
    survey: Survey,
    exact: bool = False,
    training: Selection | None = None,
    is_smoothed: bool = True,
) -> tuple[Network, list[Diagnostic]]:
    """The network, and notes on what was left out. `exact` asks for defaults that have a BQM.

    Far cells are looked for only if the `training` rows are given. The objective `is_smoothed` if
    it has `roughness`.
    """
    causes = {name: why_left_out(survey.columns[name], survey.rows) for name in columns.undeclared}
    kept = [each for each in columns.inputs if not causes.get(each.name)]
    notes = [
        Diagnostic(
            f"`{each.name}` is left out: it is {cause}",
            hint="declare it `: class` under `inputs` to use it, or list it under `ignore`",
        )
        for each in columns.inputs
        if (cause := causes.get(each.name))
    ]
    notes += [
        Diagnostic(
            f"`{name}` is left out: it is the index of the frame that was saved",
            hint="name it under `inputs` to use it, or list it under `ignore`",
        )
        for name in columns.row_labels
    ]
    notes += [
        Diagnostic(f"`{name}` {cause}", hint="list it under `ignore`, or name it under `inputs`")
        for name, summary in survey.columns.items()
        if name in columns.undeclared and name not in columns.dates
        if isinstance(summary, NumberSummary)
        if (cause := why_an_id(name, summary, survey.rows))
    ]
    if not kept:
        hint = "give a table with more columns, or name some under `inputs`"
        raise InputError("no column is left to be an input", model.place, hint, notes)
    open_ended = (each.name for each in kept if not each.values)
    far = far_cells(open_ended, survey, training) if training else {}
    usual = {name: each.summary for name, each in far.items()}
    survey = replace(survey, columns={**survey.columns, **usual})
    inputs = [resolve_input(each, survey.columns[each.name]) for each in kept]
    target = resolve_target(columns.outputs, survey)
    widths = resolve_widths(model, inputs, target)
    first, *later = edge_options(model, widths, inputs, target)
    for index, (column, row) in enumerate(zip(kept, first, strict=True)):
        # Cycles would break a shape, and crowd an exact BQM.
        if column.name in columns.open_dates and not (exact or row[0].shape):
            inputs[index] = replace(inputs[index], kind="date")
        elif column.name in columns.counted_days:
            require_days(column, inputs[index])

    spline = defaults.intervals(survey.rows, sum(a * b for a, b in pairwise(widths)))
    is_open = (
        not exact and later and not any(o.curve for rows in later for row in rows for o in row)
    )
    is_wide = bool(is_open) and defaults.is_wide(widths) and not model.has_ranges
    polyline = defaults.wide_intervals(survey.rows, len(inputs)) * is_wide
    finest = _finest_cycle(widths, is_wide, exact)
    channels: list[Channel] = []
    edges: list[Edge] = []
    for index, (column, row) in enumerate(zip(kept, first, strict=True)):
        if cells := far.get(column.name):
            # A value of their own would break the order that a shape promises.
            notes += cells.notes(inputs[index], is_clamped=bool(row[0].shape))
            if not row[0].shape:
                inputs[index] = replace(inputs[index], has_empty=True, fence=cells.fence)
        summary = survey.columns[column.name]
        sample = summary.sample if isinstance(summary, NumberSummary) else np.empty(0)
        by_scale: dict[str, list[tuple[int, Curve]]] = {}
        chooser: Calendar | _InputDefaults
        if inputs[index].kind == "date":
            chooser = Calendar(inputs[index], sample, is_smoothed and not model.budget, finest)
        else:
            chooser = _InputDefaults(column, inputs[index], sample, spline, polyline)
        distinct = {id(options): options for options in row}  # hashing each would take longer
        choices = {options: chooser.curves(options) for options in set(distinct.values())}
        by_id = {key: choices[options] for key, options in distinct.items()}
        for node, options in enumerate(row):
            for scale, curve in by_id[id(options)]:
                by_scale.setdefault(scale, []).append((node, curve))
        if is_wide and "year" in by_scale:
            by_scale["year"] = thinned_years(by_scale["year"])
        for scale, curves in by_scale.items():
            scaling = defaults.scaling_of(inputs[index], scale, sample)
            own = [edge_of(0, len(channels), node, curve, row[node]) for node, curve in curves]
            edges += with_roles(own, scaling.kind, {node for node, _ in by_scale.get("line", ())})
            channels.append(Channel(index, scaling))
    hidden = defaults.WIDE_HIDDEN_CURVE if is_wide else defaults.hidden_curve(survey.rows, exact)

    def hidden_curve(options: EdgeOptions) -> Curve:
        curve = options.curve.value if options.curve else hidden
        # An exact BQM needs polynomials.
        return straight_beyond(curve) if goes_on(options) and not exact else curve

    edges += [
        edge_of(layer, source, node, hidden_curve(options), options)
        for layer, rows in enumerate(later, 1)
        for source, row in enumerate(rows)
        for node, options in enumerate(row)
    ]
    wiring = wire((len(channels), *widths[1:]), tuple(edges))
    network = Network(tuple(inputs), tuple(channels), target, wiring)
    if any(each.has_empty for each in inputs):
        network = with_inputs(network, inputs)
        wiring = network.wiring
    if is_open and not is_wide:
        samples = {
            index: summary.sample
            for index, channel in enumerate(channels)
            if inputs[channel.input].kind == "number"
            and not channel.scaling.is_extended
            and not first[channel.input][-1].curve
            and isinstance(summary := survey.columns[kept[channel.input].name], NumberSummary)
        }
        edges = defaults.with_details(list(wiring.edges), samples, survey.rows)
        wiring = wire(wiring.widths, tuple(edges))
    if wiring.size > MOST_POINTS:
        message = (
            f"this network has {wiring.size:,} control points, above the {MOST_POINTS:,} allowed"
        )
        raise InputError(message, model.place, "use narrower layers or simpler curves")
    return replace(network, wiring=wiring), notes


def _finest_cycle(widths: tuple[int, ...], is_wide: bool, exact: bool) -> int:
    """The most intervals of a date's curves: fewer where a fit takes the cube of the points."""
    if exact:
        return _EXACT_DATE_INTERVALS
    return _MOST_DATE_INTERVALS if is_wide or len(widths) == 2 else _DEEP_DATE_INTERVALS


@dataclass(frozen=True)
class _InputDefaults:
    declared: ColumnSpec
    column: Input
    sample: np.ndarray
    spline: int
    polyline: int  # the most intervals if the network is wide, and otherwise 0

    def curves(self, options: EdgeOptions) -> list[tuple[str, Curve]]:
        """The scale and the curve of one edge."""
        scale, curve = self._within_domain(options)
        if self.column.kind != "number" or not goes_on(options):
            return [(scale, curve)]
        # A line is meant in x itself, unless the file says otherwise.
        scale = options.scale.value if options.scale else "minmax"
        if options.scale and scale not in EXTENDED:
            raise InputError(
                f"`scale = {scale}` ends with the rows, so `{self.column.name}` cannot go on",
                options.scale.place,
                "use `minmax` or `log` with `beyond = line`",
            )
        if self.polyline and not options.curve and curve.size > 2:
            curve = defaults.WIDE_EXTENDED_CURVE
        return [(EXTENDED[scale], straight_beyond(curve))]

    def _within_domain(self, options: EdgeOptions) -> tuple[Scale, Curve]:
        if self.column.kind == "class":
            return "minmax", Categories(self.column.size)
        curve = options.curve.value if options.curve else None
        # A declared domain may hold values that these rows do not show.
        seen = np.empty(0) if self.declared.values else self.sample
        if self.polyline and not curve and self.column.kind == "number":
            scale = options.scale.value if options.scale else "ranks" if len(seen) else "minmax"
            return scale, defaults.wide_curve(seen, self.polyline)
        curve = curve or defaults.input_curve(seen, self.spline)
        if self.column.kind == "periodic":
            # Only a Fourier curve is periodic, so any other is replaced by one of similar size.
            waves = curve if isinstance(curve, Fourier) else Fourier(min(curve.size // 2, 100))
            return "minmax", replace(waves, period=waves.period or 1.0)
        if options.scale:
            return options.scale.value, curve
        # An explicit polynomial or Fourier curve is meant in x itself, so keep the scale linear.
        literal = options.curve and (curve.polynomial_degree or isinstance(curve, Fourier))
        return "minmax" if literal else defaults.input_scale(self.column, seen), curve


def edge_of(layer: int, source: int, target: int, curve: Curve, options: EdgeOptions) -> Edge:
    if options.scale and layer:
        hint = "move it to the first layer"
        raise InputError(
            "`scale` applies to inputs, not to hidden nodes", options.scale.place, hint
        )
    if options.shape and not all(part.follows_points for part in curve.parts):
        raise InputError(
            f"`{curve}` cannot be held to a shape",
            options.shape.place,
            "use bezier, gaussian, or bspline without a base, here and in the layers after it",
        )
    encoding = options.encoding.value if options.encoding else defaults.ENCODING
    shape = options.shape.value if options.shape else None
    return Edge(layer, source, target, curve, encoding, shape, chooses_bits=not options.encoding)

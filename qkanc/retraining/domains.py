"""Grows a trained model's domains for the rows that it is given, and keeps its statistics exact."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from math import isclose

import numpy as np

from qkanc.base.errors import Diagnostic, Located, Place
from qkanc.curves import BSpline, Curve, Fourier
from qkanc.data.options import fold
from qkanc.language.notation import column_notation, notation
from qkanc.language.spec import ColumnSpec, EdgeOptions, EdgeRule, ModelSpec
from qkanc.lowering.size import MOST_VARIABLES, bqm_variables
from qkanc.model.clampings import Clamping, bounds_of
from qkanc.model.ledger import Ledger, sets_fed_by
from qkanc.model.spending import excess
from qkanc.network import scaling
from qkanc.network.dates import spans_cycle
from qkanc.network.edges import edge_options, resolve_widths
from qkanc.network.far_cells import usual_extents
from qkanc.network.growing import Grower, open_inputs
from qkanc.network.growth import Growth
from qkanc.network.network import Network
from qkanc.retraining.carrying import stretched_combinations
from qkanc.retraining.intake import Intake
from qkanc.retraining.misfits import FAR
from qkanc.statistics.features import features_of

# A note declares every number if there are no more than this, and otherwise those that grew.
_MOST_DECLARED = 20
# Knots that rounding moves by less than this share of an interval are within the totals' own doubt.
_STEADY = 1e-14


def grow_domains(ledger: Ledger, intake: Intake, model: ModelSpec | None) -> bool:
    """Widen the domains for these rows where that is exact, and say if any grew.

    A model without statistics has no exactness to keep, so it clamps rows that are not far. So does
    one with a budget, whose splines must join intervals to grow.
    """
    network = ledger.network
    if not (extents := usual_extents(network, intake.undivided())):
        return False
    grower = _grower(ledger, open_inputs(network, model) if model else ())
    slack = 0.0 if ledger.is_exact and not ledger.recipe.budget else FAR
    return _carry(ledger, grower.covering(extents, slack))


def grow_to_declared(ledger: Ledger, model: ModelSpec) -> None:
    """Widen the domains that a changed model file declares wider."""
    declared = {fold(each.name): _ends(each) for each in model.inputs}
    extents = {
        each.name: ends
        for each in ledger.network.inputs
        if (ends := declared.get(fold(each.name))) and (ends[0] < each.low or each.high < ends[1])
    }
    if extents:
        _carry(ledger, _grower(ledger, open_inputs(ledger.network, model)).covering(extents))


def _ends(column: ColumnSpec) -> tuple[float, float] | None:
    ends = [end for end in column.values or () if not isinstance(end, str)]
    return (
        (ends[0], ends[1]) if len(ends) == 2 and column.kind in (None, "number", "date") else None
    )


def share_domains(first: Ledger, other: Ledger) -> None:
    """Give two models that began alike the domains that hold both of theirs."""
    for one, two in (first, other), (other, first), (first, other):  # either may join intervals
        if any(each.growth for each in two.network.inputs):
            _carry(one, _grower(one).meeting(two.network))


def _grower(ledger: Ledger, open_names: Collection[str] = ()) -> Grower:
    old, budget = ledger.network.wiring, ledger.recipe.budget

    def fits(network: Network) -> bool:
        """Whether the model keeps its budget, its statistics and its exact BQM."""
        if excess(network, budget):
            return False
        if not ledger.is_exact:
            return True
        if features_of(network.wiring) is None:
            return False
        return not bqm_variables(old) <= MOST_VARIABLES < bqm_variables(network.wiring)

    return Grower(ledger.network, open_names, budget is not None, fits)


def _carry(ledger: Ledger, network: Network) -> bool:
    if (old := ledger.network) is network:
        return False
    if ledger.is_exact:
        matrix, drift = stretched_combinations(old, network), _drift(network)
        for name, totals in ledger.totals.items():
            carried = totals.transformed(matrix)
            ledger.totals[name] = carried.doubted(drift) if drift > _STEADY else carried
        for name in ledger.batches:
            _record_clamping(ledger, name)
    ledger.network = network
    return True


def _drift(network: Network) -> float:
    """How far rounding has moved the knots, in cells. It shows on narrow domains far from 0."""
    drifts = [0.0]
    for at, column in network.clamped_channels.items():
        if (growth := column.growth) and (scale := network.channels[at].scaling).kind == "minmax":
            low, high = scale.parameters[1:3]
            if column.kind == "date":  # its grid goes on past its rows
                low, high = scale.parameters[3], scale.parameters[3] + 1 / scale.parameters[4]
            first, last = growth.origin[:2]
            cell = growth.position(1) * (1 if growth.was_constant else last - first)
            drifts += [(low - first) / cell - growth.start, (high - first) / cell - growth.stop]
    return max(map(abs, drifts))


def clamped_sets(ledger: Ledger, name: str) -> tuple[str, ...]:
    """The sets fed by `name` that hold a clamped or a far cell."""
    tallies = {fed: ledger.totals[fed].tally for fed in sets_fed_by(name, ledger.recipe)}
    return tuple(fed for fed, tally in tallies.items() if tally.has_outside)


def _record_clamping(ledger: Ledger, name: str) -> None:
    """Note the present bounds for each batch that has none yet, so that it can leave as it came."""
    if not (sets := clamped_sets(ledger, name)):
        return
    batches, bounds = ledger.batches[name], bounds_of(ledger.network)
    ends = [0, *sorted(end for c in batches.clampings for end in (c.start, c.stop)), len(batches)]
    gaps = zip(ends[::2], ends[1::2], strict=True)
    new = (Clamping(start, stop, sets, bounds) for start, stop in gaps if start < stop)
    ledger.batches[name] = replace(batches, clampings=(*batches.clampings, *new))


def doubtful_place(ledger: Ledger, name: str, intake: Intake, among: slice) -> Place | None:
    """The first of these rows whose sums depend on which of some batches it came in."""
    present = bounds_of(ledger.network)

    def admitted(cells: np.ndarray, bounds: tuple[float, ...]) -> np.ndarray:
        below, low, high, above = bounds
        return np.where((below < cells) & (cells < above), np.clip(cells, low, high), np.inf)

    start, stop, _ = among.indices(len(ledger.batches[name]))
    clampings = [c for c in ledger.batches[name].clampings if c.start < stop and start < c.stop]
    for fed, rows in intake.rows.items():
        earlier = {pair for c in clampings if fed in c.sets for pair in c.bounds.items()}
        for table in rows.batches() if earlier else ():
            for column, bounds in sorted(earlier):
                cells = np.asarray(table.columns[column])
                differs = admitted(cells, bounds) != admitted(cells, present[column])
                for row in np.flatnonzero(differs)[:1]:
                    return table.locate(row)
    return None


def _curves_by_input(network: Network) -> dict[int, dict[int, Curve]]:
    """For each input that is clamped, its curve to each node."""
    found: dict[int, dict[int, Curve]] = {}
    for edge in network.wiring.edges:
        if edge.layer:
            break
        if edge.source in network.clamped_channels:
            found.setdefault(network.channels[edge.source].input, {})[edge.target] = edge.curve
    return found


def growth_notes(old: Network, ledger: Ledger, place: Place | None) -> Iterator[Diagnostic]:
    """A note on the domains that have grown, with what declares the model as it now is."""
    before = {each.name: each for each in old.inputs}
    grown = [e for e in ledger.network.inputs if e.growth and e.growth != before[e.name].growth]
    yield from _unused_cycles(old, ledger.network, place)
    if not (grown := [each for each in grown if each.kind != "date"]):  # later days are no news
        return
    network = ledger.network.in_declared_order()
    changes = (f"`{e.name}` from {before[e.name].span} to {e.span}" for e in grown)
    message = f"domains have grown, whether declared or not: {', '.join(changes)}"
    if any(each.clampings for each in ledger.batches.values()):
        message += "; cells that were clamped or taken as empty before stay so"
    hint = "`--clamp` (`clamp=True`) keeps them"
    # Only with statistics would the declaration give the same model.
    yield Diagnostic(
        message, place, f"{hint}. {_declaration(network)}" if ledger.is_exact else hint
    )


def _declaration(network: Network) -> str:
    """What a model file must say of the numbers to have this network."""
    curves, columns, exceptions, fitted = _curves_by_input(network), [], [], []
    alike: dict[str, list[str]] = {}
    for at, own in curves.items():
        column, name = network.inputs[at], column_notation(network.inputs[at].name)
        if column.kind == "date" or (len(curves) > _MOST_DECLARED and not column.growth):
            continue
        if column.low < column.high:  # a constant can have no domain declared, and needs none
            columns.append(f"{name} in {notation([column.low, column.high])}")
        scales = [c.scaling for c in network.channels if c.input == at and not c.marks_empty]
        usual = Counter(own.values()).most_common(1)[0][0]
        scale = f"; scale = {scales[0].kind}" if len(scales) == 1 else ""
        alike.setdefault(f"curve = {notation(usual)}{scale}", []).append(name)
        exceptions += [
            f"edge {name} -> {node + 1} {{ curve = {notation(curve)} }}"
            for node, curve in own.items()
            if curve != usual
        ]
        if any(map(scaling.is_from_rows, scales)):
            fitted.append(f"`{column.name}`")
    rules = [f"edge {', '.join(names)} -> * {{ {options} }}" for options, names in alike.items()]
    text = (
        f"To declare this model afresh, give its inputs `{', '.join(columns)}` and its first layer "
        f"`{'; '.join(rules + exceptions)}`"
    )
    if fitted:
        text += f"; the scale of {', '.join(fitted)} would be fitted to the rows again"
    return text


def _unused_cycles(old: Network, new: Network, place: Place | None) -> Iterator[Diagnostic]:
    """A note when dates come to span a cycle that they did not, since no update can add one."""
    for before, after in zip(old.declared_inputs, new.declared_inputs, strict=True):
        spans = before.high - before.low, after.high - after.low
        for name in ("week", "year") if after.kind == "date" else ():
            if spans_cycle(spans[1], name) and not spans_cycle(spans[0], name):
                message = f"`{after.name}` now spans enough for a cycle of the {name}"
                yield Diagnostic(message, place, "to learn one, train again with `qkanc run`")


def as_grown(model: ModelSpec, saved: ModelSpec | None, network: Network) -> ModelSpec:
    """The model file, with the present domains and curves in place of those that they grew from.

    `saved` is the file that the network has followed so far.
    """
    grown = {fold(each.name): each for each in network.inputs if each.growth}
    if not grown or saved is None:
        return model

    def widened(column: ColumnSpec) -> ColumnSpec:
        if (own := grown.get(fold(column.name))) and (ends := _ends(column)):
            first, last = own.first_domain
            if own.low <= ends[0] <= first and last <= ends[1] <= own.high:
                return replace(column, values=None)
        return column

    network = network.in_declared_order()
    model, saved = (each.with_layers_of(network.wiring.widths) for each in (model, saved))
    widths = resolve_widths(model, network.inputs, network.target)
    if list(widths) != network.widths:
        return model
    new, old = (edge_options(e, widths, network.inputs, network.target)[0] for e in (model, saved))
    rules, place = [], model.place
    for at, curves in _curves_by_input(network).items():
        if growth := network.inputs[at].growth:
            for node, curve in curves.items():
                own, was = new[at][node].curve, old[at][node].curve
                is_past = own and (own == was or _is_first(own.value, curve, growth))
                options = EdgeOptions(
                    curve=Located(curve, place) if is_past else None,
                    scale=Located("minmax", place) if growth.was_constant else None,
                )
                ends = (Located(at + 1, place),), (Located(node + 1, place),)
                rules.append(EdgeRule(*ends, options, place))
    first = replace(model.layers[0], rules=(*model.layers[0].rules, *rules))
    inputs = tuple(map(widened, model.inputs))
    return replace(model, inputs=inputs, layers=(first, *model.layers[1:]))


def _is_first(declared: Curve, curve: Curve, growth: Growth) -> bool:
    """Whether `curve` was the declared one before its domain grew."""
    if isinstance(curve, BSpline):
        return declared == replace(curve, intervals=curve.intervals // growth.count * growth.cells)
    if isinstance(curve, Fourier) and isinstance(declared, Fourier) and curve.size == declared.size:
        return isclose(declared.period or 0, (curve.period or 0) * growth.position(growth.count))
    return False

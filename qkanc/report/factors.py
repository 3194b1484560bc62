"""What an effect is drawn against: an input, or a date's trend or one of its cycles."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from math import floor, log10

import numpy as np

from qkanc.model.fitted import Fitted
from qkanc.network.network import spell
from qkanc.report.behaviour import Behaviour
from qkanc.report.scales import DAY_NAMES, SCALES, YEAR_DAYS, Scale
from qkanc.report.svg import Span, Ticks

EMPTY, UNKNOWN = "(empty)", "(unknown)"
MOST_LEVELS = 500
# A number with no more values than this is drawn as dots.
_FEW_VALUES = 24
# An axis leaves out this share of the rows at an end, if that shortens it by a tenth or more.
_TAIL = 0.005
# A stretch with no rows is a gap if it is this share of the axis.
_GAP = 0.1
# A cycle's name, its length on the axis, and where on the axis the network's turn starts.
_CYCLES = {
    "day": ("time of day", 24, 0),
    "week": ("day of the week", 7, 0),
    "year": ("time of year", YEAR_DAYS, 60),
}


@dataclass(frozen=True, eq=False)
class Factor:
    """`values` has each row's value, NaN if it is empty; or its index among the `levels`.

    `sent` gives what values add to the first layer's nodes. `intervals` is how fine its curves are.
    """

    input: int
    name: str
    values: np.ndarray
    sent: Callable[[np.ndarray], np.ndarray]
    scale: Scale = SCALES["number"]
    levels: tuple[str, ...] = ()
    is_ordered: bool = True
    intervals: int = 0

    @cached_property
    def distinct(self) -> np.ndarray:
        """The values that rows have, in order. Of very many levels, only the commonest."""
        values, counts = np.unique(self.values[~np.isnan(self.values)], return_counts=True)
        if self.levels:
            return np.sort(values[np.argsort(-counts, kind="stable")[:MOST_LEVELS]])
        return values

    @property
    def named(self) -> int:
        """How many levels there are, without those for an empty cell and an unknown category."""
        return len(self.levels) - 2 * (self.levels[-2:] == (EMPTY, UNKNOWN))

    @property
    def is_discrete(self) -> bool:
        return bool(self.levels) or len(self.distinct) <= _FEW_VALUES

    @cached_property
    def span(self) -> Span:
        """The ends of the axis, both of them values of rows."""
        low, high = self.distinct[[0, -1]].tolist() if len(self.distinct) else (0.0, 0.0)
        if self.is_discrete:
            return low, high
        start, stop = np.nanquantile(self.values, [_TAIL, 1 - _TAIL], method="nearest").tolist()
        least = (stop - start) / 10 or np.inf
        return start if start - low > least else low, stop if high - stop > least else high

    @cached_property
    def inside(self) -> np.ndarray:
        """The distinct values on the axis."""
        return self.distinct[(self.distinct >= self.span[0]) & (self.distinct <= self.span[1])]

    @cached_property
    def gaps(self) -> list[Span]:
        """The stretches of the axis that hold no row."""
        if self.is_discrete:
            return []
        wide = np.flatnonzero(np.diff(self.inside) > _GAP * np.ptp(self.span))
        return [(float(self.inside[at]), float(self.inside[at + 1])) for at in wide]

    def spell(self, value: float) -> str:
        if np.isnan(value):
            return EMPTY
        if self.scale is SCALES["number"] and not self.is_discrete:  # as finely as the axis shows
            value = round(value, 2 - floor(log10(np.ptp(self.span)))) + 0.0
        return self.levels[int(value)] if self.levels else self.scale.spell(float(value))

    def ticks(self, span: Span, most: int) -> Ticks:
        """Between whole numbers there is nothing to mark."""
        found = self.scale.ticks(span, most)
        whole = [each for each in found if not each[0] % 1]
        return whole if whole[1:] and not (self.distinct % 1).any() else found


def factors_of(behaviour: Behaviour, index: int) -> Iterator[Factor]:
    network, cells = behaviour.network, behaviour.cells[index]
    column, channels = network.inputs[index], behaviour.channels[index]
    if column.categories:
        count = len(column.categories)
        values = np.minimum(np.where(np.isnan(cells), count, cells), count + 1)
        levels = (*map(spell, column.categories), EMPTY, UNKNOWN)
        is_ordered = not isinstance(column.categories[0], str)
        sent = partial(behaviour.sent, 0, index)
        yield Factor(index, column.name, values, sent, levels=levels, is_ordered=is_ordered)
        return
    cycles = [each for each in channels if network.channels[each].scaling.is_cycle]
    rest = [each for each in channels if each not in cycles]

    def trend(values: np.ndarray) -> np.ndarray:
        return behaviour.through(0, rest, behaviour.scaled(rest, [values] * len(rest)))

    name = f"{column.name} (trend)" if cycles else column.name
    scale = scale_of(behaviour.fitted, column.name)
    yield Factor(index, name, cells, trend, scale, intervals=_intervals(behaviour, rest))
    yield from (_cycle(behaviour, index, channel) for channel in cycles)


def scale_of(fitted: Fitted, name: str) -> Scale:
    is_declared = any(each.name == name and each.kind == "date" for each in fitted.network.inputs)
    written = fitted.recipe.schema.formats.get(name)
    return SCALES["date" if is_declared or (written and written.measure == "date") else "number"]


def _intervals(behaviour: Behaviour, channels: list[int]) -> int:
    bundles = behaviour.network.wiring.bundles[0]
    return max((each.curve.size - 1 for each in bundles if each.source in channels), default=0)


def _cycle(behaviour: Behaviour, index: int, channel: int) -> Factor:
    kind, cells = behaviour.network.channels[channel].scaling.kind, behaviour.cells[index]
    words, length, start = _CYCLES[kind]
    values = ((behaviour.scaled([channel], [cells])[:, 0] * length).round(6) + start) % length

    def sent(values: np.ndarray) -> np.ndarray:
        return behaviour.through(0, [channel], ((values - start) % length / length)[:, None])

    name = f"{behaviour.network.inputs[index].name} ({words})"
    if kind == "week" and np.ptp(values % 1) < 1e-4:  # every row is at the same time of day
        time = values[0] % 1
        return Factor(
            index, name, np.floor(values), lambda days: sent(days + time), levels=DAY_NAMES
        )
    return Factor(
        index, name, values, sent, SCALES[kind], intervals=_intervals(behaviour, [channel])
    )

"""Screens a source's rows for wild targets, in a first training or in an update."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import ceil, floor, frexp

import numpy as np

from qkanc.base.errors import Diagnostic, InputError, Place
from qkanc.data import Kind, NumberSummary, Selection, Source, Survey
from qkanc.data.selection import LARGEST
from qkanc.data.summaries import measure
from qkanc.data.table import Spread
from qkanc.losses.squared import Mse
from qkanc.model.recipe import Recipe, WildValues
from qkanc.model.sets import counted_rows
from qkanc.network.network import Network
from qkanc.training.wild import wild_notes, wild_values

# A batch of fewer rows shows too little of the tail. Its targets are wild if they lie this many
# spans beyond the earlier ones.
_FEWEST_TELLING_ROWS, _WILD_SPANS = 50, 10
# So many of a batch's rows, or this share, may lack a logarithm; but never this many.
_FEW_WITHOUT_LOGARITHM, _SHARE_WITHOUT_LOGARITHM, _MANY = 2, 0.05, 1000


@dataclass(frozen=True)
class Screen:
    """Looks at the targets of `source`, whose columns the model reads as `kinds`."""

    source: Source
    kinds: Mapping[str, Kind]
    outputs: Sequence[str]
    classes: Collection[str]
    spread: Spread | None

    def rows(self, recipe: Recipe, wild: WildValues) -> Selection:
        return counted_rows(self.source, self.kinds, self.outputs, recipe.weight, wild)

    def targets(self, recipe: Recipe) -> Survey:
        """A survey of just the targets, without those known to be wild."""
        own = replace(self, kinds=dict.fromkeys(self.outputs, "number"))
        return own.rows(recipe, recipe.wild_targets).survey((), self.spread)

    def wild(self, recipe: Recipe, survey: Survey) -> WildValues:
        rows = self.rows(recipe, recipe.wild_targets)
        return wild_values(rows, survey, self.outputs, self.classes, self.spread)

    def notes(self, recipe: Recipe, wild: WildValues, are_left_out: bool) -> list[Diagnostic]:
        rows, is_logged = self.rows(recipe, {}), recipe.loss.takes_logarithms
        return list(wild_notes(rows, wild, are_left_out, self.spread, is_logged))

    def with_logarithms(self, recipe: Recipe) -> Recipe:
        """The recipe, with a few targets of 0 or less as wild, such as those of a day of rest.

        Raise if there are more, since a model of logarithms would then be the wrong one.
        """
        (name,), count, found = self.outputs, 0, []
        for table in replace(self, kinds={name: "number"}).rows(recipe, {}).batches():
            count, cells = count + table.rows, np.asarray(table.columns[name])
            found += [(cells[row], table.locate(row)) for row in np.flatnonzero(cells <= 0)[:_MANY]]
        if len(found) > min(
            max(_FEW_WITHOUT_LOGARITHM, _SHARE_WITHOUT_LOGARITHM * count), _MANY - 1
        ):
            raise InputError(
                f"`{name}` is 0 or less here and in other rows, and this model fits its logarithm",
                found[0][1],
                "correct the cells, or train again with `minimize mse(train) + auto * roughness`",
            )
        values = dict.fromkeys([*recipe.wild_targets.get(name, ()), *(float(e) for e, _ in found)])
        return replace(recipe, wild_targets={name: tuple(values)}) if found else recipe

    def applied(
        self, recipe: Recipe, survey: Survey | None = None, earlier_rows: int = 0
    ) -> Recipe:
        """The recipe, with these rows' wild values and with ranges that hold their others.

        No value near an earlier range becomes wild, so rows that are read again give the same sums.
        """
        survey, wild = survey or self.targets(recipe), dict(recipe.wild_targets)
        found = dict(self.wild(recipe, survey))
        if survey.rows < _FEWEST_TELLING_ROWS <= earlier_rows:
            for name, (low, high) in recipe.target_ranges.items():
                cells, reach = numbers(survey, name).sample, _WILD_SPANS * (high - low)
                is_far = (cells < low - reach) | (cells > high + reach)
                found[name] = tuple({*found.get(name, ()), *cells[is_far & (reach > 0)].tolist()})
        for name, values in found.items():
            low, high = recipe.target_ranges.get(name, (np.inf, -np.inf))
            span = max(high - low, 0)
            if new := [each for each in values if not low - span <= each <= high + span]:
                wild[name] = (*wild.get(name, ()), *new)
        if wild != recipe.wild_targets:
            survey = self.targets(recipe := replace(recipe, wild_targets=wild))
        if not survey.rows:
            return recipe
        ranges = {name: _rounded_out(numbers(survey, name)) for name in self.outputs}
        return _with_ranges(recipe, ranges)


def admitted(
    network: Network, recipe: Recipe, source: Source, spread: Spread | None, earlier_rows: int
) -> tuple[Recipe, list[Diagnostic]]:
    """The recipe once an update has added these training rows, and notes on the wild ones."""
    kinds = network.input_kinds | network.target_kinds
    classes = [each.name for each in network.inputs if each.categories]
    screen = Screen(source, kinds, network.target.names, classes, spread)
    if recipe.target_ranges:
        recipe = screen.with_logarithms(recipe) if network.target.is_logged else recipe
        recipe = screen.applied(recipe, None, earlier_rows)
    return recipe, screen.notes(recipe, recipe.wild_targets, are_left_out=True)


def merged(first: Recipe, other: Recipe, place: Place) -> Recipe:
    """The first recipe, for the rows of both. Raise if one may hold what the other left out."""
    wild = dict(first.wild_targets)
    for name, values in other.wild_targets.items():
        wild[name] = tuple(dict.fromkeys([*wild.get(name, ()), *values]))
    for recipe, (name, values) in product([first, other], wild.items()):
        low, high = recipe.target_ranges.get(name, (-np.inf, np.inf))
        for value in set(values) - set(recipe.wild_targets.get(name, ())):
            if low <= value <= high and (value > 0 or not recipe.loss.takes_logarithms):
                message = f"one model leaves out `{name}` = {value:g}, and the other may hold it"
                raise InputError(message, place, "correct that cell, and train its model again")
    recipe = replace(first, wild_targets=wild)
    if first.target_ranges and other.target_ranges:
        return _with_ranges(recipe, other.target_ranges)
    # Nothing is known of the other model's targets, which may be negative.
    has_floor = first.target_ranges and isinstance(first.loss, Mse)
    return replace(recipe, target_ranges={}, loss=Mse() if has_floor else first.loss)


def _with_ranges(recipe: Recipe, ranges: Mapping[str, tuple[float, float]]) -> Recipe:
    """The recipe for targets in these ranges too. One that reaches below 0 loses its floor."""
    joined, loss = {}, recipe.loss
    for name, (low, high) in ranges.items():
        least, most = recipe.target_ranges.get(name, (low, high))
        joined[name] = min(low, least), max(high, most)
    if isinstance(loss, Mse) and recipe.target_ranges:
        lows = [low for low, _ in ranges.values()]
        loss = replace(loss, nonnegative=tuple(at for at in loss.nonnegative if lows[at - 1] >= 0))
    return replace(recipe, target_ranges=joined, loss=loss)


def _rounded_out(summary: NumberSummary) -> tuple[float, float]:
    """A range a little wider than the column's, so that a saved model holds no row's target."""
    step = 2.0 ** max(frexp(summary.high - summary.low or summary.high)[1] - 4, -1000)
    return floor(summary.low / step) * step, ceil(summary.high / step) * step


def numbers(survey: Survey, name: str) -> NumberSummary:
    summary = survey.columns[name]
    assert isinstance(summary, NumberSummary)
    return summary


def sample_survey(unchecked: Selection, outputs: Sequence[str]) -> Survey | None:
    """A survey of unchecked rows, with its targets' true ends. None if one of those is no use."""
    table, survey = unchecked.whole(), unchecked.survey()
    columns = dict(survey.columns)
    for name in outputs:
        low, high, _ = measure(np.asarray(table.columns[name]))
        if max(-low, high) > LARGEST:
            return None
        columns[name] = replace(numbers(survey, name), low=low, high=high)
    return replace(survey, columns=columns)

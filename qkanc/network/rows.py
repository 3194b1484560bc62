"""A table's cells as the numbers that a network's kernels read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qkanc.base.errors import InputError, suggest
from qkanc.data import Category, Column, Table, Text
from qkanc.data.categories import NEAR, category_indices
from qkanc.data.rows import look_up
from qkanc.losses.loss import Sign
from qkanc.network.network import NO_FENCE, Input, Network, Target, spell

EMPTY, UNKNOWN = -1, -2

_COUNTS = {
    "clamped": "outside the domains, and clamped to them",
    "forecast": "beyond the training dates, where the trend goes on",
    "far": "far outside the domains, as some in training were, and taken as empty there",
    "empty": "with empty input cells",
    "filled": "with an empty cell where training had none, taken as the median or the average",
    "unknown_level": "with an unknown category, taken as the average",
    "skipped": "with no target, a wild one or a weight of 0, and skipped",
}


@dataclass(frozen=True)
class Tally:
    """The number of rows, and how many were unusual or skipped.

    Rows with an `empty` cell are also `filled` if its input has no value for that. A cell
    beyond its input's fence is `far`, and not `clamped`. A date beyond its domain is a `forecast`:
    its level is clamped, but its trend is not.
    """

    rows: int = 0
    clamped: int = 0
    empty: int = 0
    unknown_level: int = 0
    skipped: int = 0
    filled: int = 0
    far: int = 0
    forecast: int = 0

    @property
    def has_outside(self) -> bool:
        """Whether any cell was read differently than a wider domain would read it."""
        return bool(self.clamped or self.far or self.forecast)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(sum, zip(vars(self).values(), vars(other).values(), strict=True)))


def count_lines(counts: Mapping[str, Any], name: str = "") -> Iterator[str]:
    """A line for each kind of unusual row that occurred."""
    for key, words in _COUNTS.items():
        if number := counts.get(key):
            yield f"{name}{': ' if name else ''}{number:,} row{'s' * (number != 1)} {words}"


def _codes_of_labels(column: Text, categories: Sequence[Category]) -> np.ndarray:
    """The index in `categories` of each of the column's labels, or UNKNOWN."""
    indices = np.array(
        category_indices(list(column.categories), list(map(spell, categories))), np.int32
    )
    return np.where(indices < 0, UNKNOWN, indices)


def category_codes(column: Column, categories: Sequence[Category]) -> np.ndarray:
    """Each cell's index among the categories, or EMPTY or UNKNOWN."""
    if isinstance(column, Text):
        return look_up(column, _codes_of_labels(column, categories), EMPTY)
    order = np.argsort(values := np.array(categories, float))
    codes = order[np.searchsorted((values[order][1:] + values[order][:-1]) / 2, column)]
    if not (is_known := values[codes] == column).all():
        is_known |= (column % 1 != 0) & (np.abs(values[codes] - column) <= NEAR * np.abs(column))
    return np.where(is_known, codes, np.where(np.isnan(column), EMPTY, UNKNOWN))


def codes_of_values(values: Sequence[Category], categories: Sequence[Category]) -> np.ndarray:
    """`category_codes` of the values that a survey counted."""
    if isinstance(categories[0], str):
        return _codes_of_labels(Text(np.empty(0, int), tuple(map(spell, values))), categories)
    return category_codes(np.array(values, float), categories)


def _numbers(each: Input, column: Column) -> np.ndarray:
    if isinstance(column, Text):
        codes = np.array(
            category_indices(list(column.categories), list(map(spell, each.categories))), int
        )
    elif each.categories:
        codes = category_codes(column, each.categories)
    elif each.fence == NO_FENCE:
        return column
    else:
        return np.where((column > each.fence[0]) & (column < each.fence[1]), column, np.nan)
    # UNKNOWN and EMPTY count from the end.
    numbers = np.append(np.arange(len(each.categories)), [each.unknown, np.nan])[codes]
    return look_up(column, numbers, np.nan) if isinstance(column, Text) else numbers


def channel_columns(network: Network, table: Table) -> list[np.ndarray]:
    """For each channel its raw column, with NaN for empty. A class is its category's index."""
    columns = [_numbers(each, table.columns[each.name]) for each in network.inputs]
    return [columns[channel.input] for channel in network.channels]


def target_columns(target: Target, table: Table) -> list[np.ndarray]:
    """The target values of each output node. For a class, they are 1 or 0.

    With an exposure they are rates, which weighed by `row_weights` have the counts' own deviance.
    """
    if target.is_logged:
        return [_logarithms(name, table) for name in target.names]
    columns = [table.columns[name] for name in target.names]
    if not target.labels:
        numbers = [_signed(name, target.sign, table) for name in target.names]
        if not target.exposure:
            return numbers
        exposures = exposure_column(target.exposure, table)
        return [column / exposures for column in numbers]
    (column,) = columns
    if target.labels == (0.0, 1.0) and isinstance(column, np.ndarray):
        known = np.count_nonzero(column == 0) + np.count_nonzero(column == 1)
        if known == table.rows:
            return [column]
    codes = category_codes(column, target.labels)
    if codes.min(initial=0) < 0:
        row = int(np.argmin(codes))
        label = (
            column.categories[column.codes[row]] if isinstance(column, Text) else spell(column[row])
        )
        raise InputError(
            f"`{target.names[0]}` is `{label}` here, which is not one of the model's classes",
            table.locate(row),
            f"to add a class, list them all with `outputs {target.names[0]} in [...]: class`; "
            f"otherwise, {suggest(label, map(spell, target.labels))}",
        )
    wanted = [1] if target.width == 1 else range(target.width)
    return [(codes == code).astype(float) for code in wanted]


def _logarithms(name: str, table: Table) -> np.ndarray:
    column = np.asarray(table.columns[name])
    if not column.min(initial=1) > 0:
        row = int(np.argmin(column > 0))
        message = f"`{name}` is {column[row]:g} here, and this model fits its logarithm"
        hint = "correct the cell, or train again with `minimize mse(train) + auto * roughness`"
        raise InputError(message, table.locate(row), hint)
    return np.log(column)


def _signed(name: str, sign: Sign, table: Table) -> np.ndarray:
    column = np.asarray(table.columns[name])
    if sign == "any" or (is_right := column > 0 if sign == "positive" else column >= 0).all():
        return column
    row = int(np.argmin(is_right))
    needs, other = ("above 0", "poisson") if sign == "positive" else ("of 0 or more", "mse")
    message = f"`{name}` is {column[row]:g} here, and this model's loss needs targets {needs}"
    hint = f"correct the cell, or leave it empty to skip the row, or minimize `{other}`"
    raise InputError(message, table.locate(row), hint)


def log_exposures(target: Target, table: Table) -> np.ndarray | float:
    """What the exposure adds to the output nodes, as a column; 0 without one."""
    return np.log(exposure_column(target.exposure, table))[:, None] if target.exposure else 0.0


def exposure_column(name: str, table: Table) -> np.ndarray:
    exposures = np.asarray(table.columns[name])
    if not exposures.min(initial=1) > 0:
        row = int(np.argmin(exposures > 0))
        found = "empty" if np.isnan(exposures[row]) else f"{exposures[row]:g}"
        hint = "give every row an exposure above 0; a row with none tells nothing, so remove it"
        raise InputError(f"the exposure `{name}` is {found} here", table.locate(row), hint)
    return exposures


def row_weights(target: Target, weight: str | None, table: Table) -> np.ndarray:
    """The weights that go with `target_columns`."""
    weights = weight_column(weight, table) if weight else np.ones(table.rows)
    return weights * exposure_column(target.exposure, table) if target.exposure else weights


def weight_column(name: str, table: Table) -> np.ndarray:
    weights = table.columns[name]
    assert isinstance(weights, np.ndarray)
    if not weights.min(initial=0) >= 0:
        row = int(np.argmin(weights >= 0))
        found = "empty" if np.isnan(weights[row]) else f"{weights[row]:g}"
        message = f"the weight `{name}` is {found} here"
        raise InputError(message, table.locate(row), "give every row a weight of 0 or more")
    return weights


def count_unusual(network: Network, table: Table) -> Tally:
    """Count the unusual rows. It scans every cell, so call it only if a kernel has found some."""
    keys = "clamped", "empty", "unknown_level", "filled", "far", "forecast"
    flags = np.zeros((len(keys), table.rows), bool)
    clamped, empty, unknown, filled, far, forecast = flags
    bounded = {each.name for each in network.clamped_channels.values()}
    for each in network.inputs:
        column = table.columns[each.name]
        if (
            isinstance(column, Text)
            and _codes_of_labels(column, each.categories).min(initial=0) >= 0
        ):
            own = column.codes < 0
        elif isinstance(column, Text) or each.categories:
            codes = category_codes(column, each.categories)
            own = codes == EMPTY
            unknown |= codes == UNKNOWN
        else:
            own = np.isnan(column)
            if each.fence != NO_FENCE:
                column = _numbers(each, column)
                far |= np.isnan(column) & ~own
            if each.name in bounded:
                has_trend = each.kind == "date" and each.name in network.extended_inputs
                outside = forecast if has_trend else clamped
                outside |= (column < each.low) | (column > each.high)
        empty |= own
        if not each.has_empty:
            filled |= own
    counts = (int(np.count_nonzero(rows)) for rows in flags)
    return Tally(table.rows, **dict(zip(keys, counts, strict=True)))

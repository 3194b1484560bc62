"""Finds wild targets: those far beyond their column's tail, which no input accounts for."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qkanc.base.errors import Diagnostic
from qkanc.data import CategorySummary, Column, NumberSummary, Selection, Survey, Table
from qkanc.data.rows import join, take
from qkanc.data.table import Spread
from qkanc.model.recipe import WildValues
from qkanc.network.network import spell
from qkanc.network.rows import category_codes
from qkanc.training.tails import Tail, fence

_ROWS_FETCHED, _ROWS_NAMED = 200, 8
# Inputs account for some rows if they single them out better than chance does this often.
_CHANCE = 0.005
# An input is far out if no other row gets this share of the way to it from the median.
_FAR = 0.75
# A value that repeats more often than this is one of the column's own, unless it is a code.
_FEW_REPEATS, _RARE_SHARE = 3, 0.005
_ROWS_A_CATEGORY = 50
_NINES, _SURE_CODE = re.compile(r"-?99[9.]*"), re.compile(r"(-99|999)[9.]*")


def wild_values(
    rows: Selection,
    survey: Survey,
    outputs: Sequence[str],
    classes: Collection[str],
    spread: Spread | None = None,
) -> WildValues:
    """Each output's wild values. `survey` may lack the inputs. Clean rows are not read."""
    found: dict[str, tuple[float, ...]] = {}
    for name in outputs:
        summary = survey.columns[name]
        assert isinstance(summary, NumberSummary)
        for sign in 1, -1:
            if not len(values := _doubted(rows, name, sign, summary, survey.rows, spread)):
                continue
            table, counts = _rows_with(rows, name, values, spread)
            if survey.columns.keys() < table.columns.keys():
                survey = rows.survey(classes, spread)
            table = _without_codes(table, outputs)
            codes = np.flatnonzero((counts > 1) & [_is_code(each, summary) for each in values])
            is_common = counts > max(_FEW_REPEATS, _RARE_SHARE * survey.rows)
            common = np.flatnonzero(is_common[: codes.min(initial=len(values))])
            # -1 or 99 may be a real value. No input vouches for -999, as a time would in an outage.
            sure = (at for at in codes if _SURE_CODE.fullmatch(spell(values[at])))
            accounted = _accounted_for(table, name, values[: next(sure, None)], survey, outputs)
            if (honest := max([accounted, *(common + 1)])) < len(values):
                found[name] = (*found.get(name, ()), *values[honest:].tolist())
    return found


def wild_notes(
    rows: Selection, wild: WildValues, are_left_out: bool, spread: Spread | None, is_logged: bool
) -> Iterator[Diagnostic]:
    """A warning that names each row with a wild value, or the first few."""
    fate = "so this row is left out" if are_left_out else "and may spoil the fit"
    hint = (
        "correct the cell; if it is right, write `minimize mse(train) + auto * roughness`"
        if are_left_out
        else "correct or empty the cell; with no `minimize`, such rows are left out"
    )
    for name, values in wild.items():
        table, counts = _rows_with(rows, name, np.array(values), spread)
        for row, value in enumerate(np.asarray(table.columns[name])[:_ROWS_NAMED]):
            is_low = is_logged and value <= 0
            cause = (
                "and this model fits its logarithm" if is_low else "far from all its other values"
            )
            message = f"`{name}` is {spell(value)}, {cause}, {fate}"
            if row + 1 == _ROWS_NAMED < counts.sum():
                message += f"; the same goes for {counts.sum() - _ROWS_NAMED:,} more"
            yield Diagnostic(message, table.locate(row), hint)


def _doubted(
    rows: Selection, name: str, sign: int, summary: NumberSummary, count: int, spread: Spread | None
) -> np.ndarray:
    """The values beyond the fence at one end, from the nearest outwards."""
    sample, end = sign * summary.sample[::sign], summary.high if sign > 0 else -summary.low
    if not len(sample):
        return sample
    if (
        sign < 0
        and _NINES.fullmatch(spell(summary.low))
        and _is_only_negative(summary.low, summary)
    ):
        return np.array([summary.low])  # however wide the column is
    # A sample's fence lies further out, so that the long tail of a long file costs no pass.
    top = sample[np.searchsorted(sample, sample[len(sample) * 3 // 4]) :]
    tail = Tail.of(np.append(top, end) if end > sample[-1] else top)
    limit = fence(tail, sample, len(sample), count / len(sample))
    if end > limit and len(sample) < count:
        tails = [each for own in _passed(_tails, rows, spread, name, sign, top[0]) for each in own]
        tail = Tail.of(*map(np.concatenate, zip(*tails, strict=True)))
        limit = fence(tail, sample, count)
    return sign * tail.values[tail.values > limit][::-1]


def _without_codes(table: Table, outputs: Sequence[str]) -> Table:
    """The table with inputs such as -999 made empty, since they account for nothing."""
    columns = dict(table.columns)
    for name, cells in table.columns.items():
        if name not in outputs and isinstance(cells, np.ndarray):
            is_code = [
                cell == cell and bool(_SURE_CODE.fullmatch(spell(cell))) for cell in cells.tolist()
            ]
            columns[name] = np.where(is_code, np.nan, cells)
    return replace(table, columns=columns)


def _is_code(value: float, summary: NumberSummary) -> bool:
    return bool(_NINES.fullmatch(spell(value))) or _is_only_negative(value, summary)


def _is_only_negative(value: float, summary: NumberSummary) -> bool:
    negative = summary.sample[summary.sample < 0]
    return value < 0 and 2 * len(negative) < len(summary.sample) and bool((negative == value).all())


def _passed(work: Any, rows: Selection, spread: Spread | None, *common: Any) -> Iterable[Any]:
    return spread(work, rows.parts(), *common) if spread else [work(rows, *common)]


def _tails(rows: Selection, name: str, sign: int, start: float) -> list[Tail]:
    columns = (sign * np.asarray(table.columns[name]) for table in rows.batches())
    return [Tail.of(column[column >= start]) for column in columns]


def _rows_with(
    rows: Selection, name: str, values: np.ndarray, spread: Spread | None
) -> tuple[Table, np.ndarray]:
    """The first rows that have one of these values, and how many rows have each."""
    tables, counts = zip(*_passed(_matches, rows, spread, name, values), strict=True)
    found = [table for own in tables for table in own]
    table = join(found) if found else Table({name: np.empty(0)}, 0, [].__getitem__)
    return table, np.sum(counts, axis=0)


def _matches(rows: Selection, name: str, values: np.ndarray) -> tuple[list[Table], np.ndarray]:
    tables, counts = [], np.zeros(len(values), int)
    for table in rows.batches():
        column = np.asarray(table.columns[name])
        found = np.flatnonzero(np.isin(column, values))
        if len(first := found[: max(_ROWS_FETCHED - counts.sum(), 0)]):
            # Places are kept in a list, which can be sent from a worker.
            places = [table.locate(row) for row in first.tolist()]
            tables.append(replace(take(table, first), locate=places.__getitem__))
        counts += np.count_nonzero(column[found, None] == values, axis=0)
    return tables, counts


def _accounted_for(
    table: Table, name: str, values: np.ndarray, survey: Survey, outputs: Sequence[str]
) -> int:
    """How many of the nearest `values` the inputs account for, given the rows that have them."""
    targets = np.asarray(table.columns[name])
    inputs = {key: each for key, each in survey.columns.items() if key not in outputs}
    for count in range(len(values), 0, -1):
        group = take(table, np.flatnonzero(np.isin(targets, values[:count])))
        last = take(table, np.flatnonzero(targets == values[count - 1])[:1])
        chances = sorted(_chances(group, inputs, survey.rows))[:2]
        # Some input, or some pair of them, would single out random rows this often.
        chance = np.cumprod(np.array(chances) * len(inputs)).min(initial=1)
        if chance < _CHANCE or _stands_out(last, values[count - 1], table, inputs, survey.rows):
            return count
    return 0


def _chances(
    group: Table, inputs: Mapping[str, NumberSummary | CategorySummary], rows: int
) -> Iterator[float]:
    """For each input, how often random rows would be as alike in it as the group's are."""
    for key, summary in inputs.items() if group.rows > 1 else ():
        column = group.columns[key]
        if isinstance(summary, CategorySummary):
            counts = _category_counts(column, summary)
            yield (sum(counts.values()) / rows) ** (group.rows - len(counts))
        elif np.isfinite(cells := np.asarray(column)).all():
            inside = (cells.min() <= summary.sample) & (summary.sample <= cells.max())
            share = max(np.mean(inside), 1 / len(inside))
            yield min(group.rows * share ** (group.rows - 1), 1)


def _stands_out(
    row: Table,
    target: float,
    doubted: Table,
    inputs: Mapping[str, NumberSummary | CategorySummary],
    rows: int,
) -> bool:
    """Whether some input of this row is like that of no row but the doubted ones."""
    for key, summary in inputs.items() if row.rows else ():
        if isinstance(summary, CategorySummary):
            if 0 < len(summary.counts) <= rows / _ROWS_A_CATEGORY:
                ((code, count),) = _category_counts(row.columns[key], summary).items()
                codes = category_codes(doubted.columns[key], tuple(summary.counts))
                if code >= 0 and count <= np.count_nonzero(codes == code):
                    return True
        # A row that has one code in every cell accounts for nothing.
        elif len(sample := summary.sample) and (cell := np.asarray(row.columns[key])[0]) != target:
            median = sample[len(sample) // 2]
            way, least = cell - median, _FAR * (cell - median) ** 2
            others, own = (
                np.count_nonzero((np.asarray(cells) - median) * way >= least)
                for cells in (sample, doubted.columns[key])
            )
            if others <= own and own:
                return True
    return False


def _category_counts(column: Column, summary: CategorySummary) -> dict[int, int]:
    """How many of all rows have each category that occurs in `column`, by its code."""
    counts = list(summary.counts.values())
    codes = category_codes(column, tuple(summary.counts)).tolist() if counts else [-1]
    return {code: counts[code] if code >= 0 else summary.empty for code in codes}

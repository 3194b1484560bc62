"""Which columns a model reads, and their domains and categories."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qkanc.base.errors import Diagnostic, InputError, Place, raise_all, suggest
from qkanc.data import Category, CategorySummary, Kind, NumberSummary, Source, Survey, find_column
from qkanc.language.spec import ColumnSpec, ModelSpec
from qkanc.network.network import Input, Target, spell
from qkanc.network.rows import codes_of_values

MOST_CATEGORIES = 2000
MOST_CLASSES = 200
# Undeclared text is taken for names or ids if it has over this many categories that seldom repeat.
_MANY_CATEGORIES = 12
_FEWEST_ROWS_A_CATEGORY = 4
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key)$|^id[\W_]|^(index|idx|row|no\.?|#)$)|[a-z]I[dD]$"
)
_FEW_CODES = 20
NUMBERS_THE_ROWS = "numbers the rows"


@dataclass(frozen=True)
class Columns:
    """The model's columns under the table's own names, each with a kind."""

    inputs: tuple[ColumnSpec, ...]
    outputs: tuple[ColumnSpec, ...]
    undeclared: frozenset[str]
    kinds: dict[str, Kind]
    row_labels: tuple[str, ...] = ()  # saved frame indices, which `*` skips
    dates: frozenset[str] = frozenset()  # among the undeclared
    open_dates: frozenset[str] = frozenset()  # hold dates, and have no declared kind or domain
    counted_days: frozenset[str] = frozenset()  # are declared as dates, and hold plain numbers

    @property
    def classes(self) -> set[str]:
        return {each.name for each in self.inputs + self.outputs if each.kind == "class"}


def choose_columns(
    model: ModelSpec, source: Source, reserved: Collection[str], classify: bool
) -> Columns:
    """Match the declared names with the table's. `reserved` columns are never part of `*`."""
    problems: list[Diagnostic] = []

    def find(name: str, place: Place) -> str:
        found = find_column(source, name)
        if found is None:
            message = f"{source.label} has no column `{name}`"
            problems.append(Diagnostic(message, place, suggest(name, source.names)))
        return found or name

    named = [find(each.name, each.place) for each in model.inputs + model.outputs]
    ignored = {find(each.value, each.place) for each in model.ignored}
    for index, each in enumerate(model.inputs + model.outputs):
        if named[index] in (*named[:index], *ignored):
            message = f"the column `{named[index]}` is used twice"
            problems.append(Diagnostic(message, each.place, "name it in one place only"))
    raise_all(problems)

    def complete(column: ColumnSpec, name: str, is_class: bool = False) -> ColumnSpec:
        worded = any(isinstance(value, str) for value in column.values or ())
        is_class = is_class or worded or (column.kind is None and source.kind(name) == "text")
        kind = column.kind or ("class" if is_class else "number")
        return ColumnSpec(name, kind, column.values, column.place)

    inputs = list(map(complete, model.inputs, named))
    outputs = [
        complete(each, name, classify)
        for each, name in zip(model.outputs, named[len(inputs) :], strict=True)
    ]
    others: list[str] = []
    labels: tuple[str, ...] = ()
    if model.others_at is not None:
        taken = {*named, *ignored, *reserved}
        labels = tuple(sorted(source.row_labels - taken))
        others = [name for name in source.names if name not in taken and name not in labels]
        inputs[model.others_at : model.others_at] = [
            complete(ColumnSpec(name, None, None, model.place), name) for name in others
        ]
    kinds = {each.name: _read_as(each, source, each in outputs) for each in inputs + outputs}
    dates = frozenset(name for name in others if source.format(name).measure != "number")
    columns = Columns(tuple(inputs), tuple(outputs), frozenset(others), kinds, labels, dates)
    declared = dict(zip(named, model.inputs, strict=False))
    plain = [*others, *(name for name, own in declared.items() if not (own.kind or own.values))]
    dated = {
        each.name
        for each in inputs
        if each.kind != "class" and source.format(each.name).measure == "date"
    }
    counted = frozenset(each.name for each in inputs if each.kind == "date") - dated
    return replace(columns, open_dates=frozenset(plain) & dated, counted_days=counted)


def _read_as(column: ColumnSpec, source: Source, is_target: bool) -> Kind:
    if column.kind != "class":
        return "number"
    if column.values:
        is_text = any(isinstance(value, str) for value in column.values)
        return frozenset(map(spell, column.values)) if is_text else "number"
    return source.class_kind(column.name, is_target)


def why_left_out(summary: NumberSummary | CategorySummary, rows: int) -> str | None:
    """Why an undeclared column should not be an input, or None if it may be."""
    if isinstance(summary, NumberSummary):
        return None
    categories = len(summary.counts)
    seldom_repeated = (
        categories > _MANY_CATEGORIES
        and categories * _FEWEST_ROWS_A_CATEGORY > rows - summary.empty
    )
    if seldom_repeated or categories == rows > 3:
        return "text that seldom repeats, like names or ids"
    if categories > MOST_CATEGORIES:
        return f"text with over {MOST_CATEGORIES:,} different values"
    return None


def is_named_as_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def why_an_id(name: str, summary: NumberSummary, rows: int) -> str | None:
    """Why a column of numbers seems to be an id or a row number, or None if it does not."""
    sample, rows = summary.sample, rows - summary.empty
    if not len(sample) or summary.low % 1 or (sample % 1).any():
        return None
    distinct, span = np.count_nonzero(np.diff(sample)) + 1, summary.high - summary.low + 1
    is_unique = distinct > 0.99 * len(sample)
    if is_named_as_id(name) and (is_unique or distinct > _FEW_CODES):
        return "is an id, whose size means nothing"
    if not is_unique or 1500 < summary.low < summary.high < 2200:  # years are a measure
        return None
    if len(sample) == rows and np.diff(np.unique(sample)).min(initial=2) > 1:
        return None
    # Measurements that lay this close together would often be equal.
    is_dense = len(sample) ** 2 / (2 * span) > 10 + 0.02 * len(sample)
    is_count = span == rows >= 5 and summary.low in (0, 1)
    return NUMBERS_THE_ROWS if is_dense or is_count else None


def _resolve_class(column: ColumnSpec, summary: CategorySummary) -> Input:
    categories = _categories(column, summary, MOST_CATEGORIES)
    counts = np.array([*(summary.counts.get(each, 0) for each in categories), summary.empty], float)
    commonest = float(counts[:-1].argmax())
    if others := sorted(summary.counts.keys() - set(categories), key=spell):
        # Cells that match no declared category join the empty ones, so that they bend no other.
        codes = np.maximum(codes_of_values(others, categories), -1)
        np.add.at(counts, codes, [summary.counts[each] for each in others])
    has_empty, high = bool(counts[-1]), len(categories) - 1.0
    shares = tuple((counts / counts.sum()).tolist()[: len(categories) + has_empty])
    return Input(column.name, "class", 0.0, high, commonest, categories, has_empty, shares=shares)


def resolve_input(column: ColumnSpec, summary: NumberSummary | CategorySummary) -> Input:
    if isinstance(summary, CategorySummary):
        return _resolve_class(column, summary)
    sample = summary.sample
    low, high = map(float, column.values or (summary.low, summary.high))
    if column.kind == "periodic" and not column.values:
        # The last value is one step short of the first, as hour 23 is of hour 0.
        gaps = np.diff(np.unique(sample))
        high += float(gaps.min()) if len(gaps) else 1.0
    median = float(sample[len(sample) // 2]) if len(sample) else low
    has_empty = bool(summary.empty and len(sample))
    return Input(column.name, column.kind or "number", low, high, median, has_empty=has_empty)


def resolve_target(outputs: tuple[ColumnSpec, ...], survey: Survey) -> Target:
    names = tuple(each.name for each in outputs)
    centres = []
    for column in outputs:
        summary = survey.columns[column.name]
        if isinstance(summary, NumberSummary):
            centres.append(float(summary.sample[len(summary.sample) // 2]))
            continue
        if len(outputs) > 1:
            raise InputError(
                f"`{column.name}` holds classes, so it must be the model's only output",
                column.place,
                "train one model for each class column",
            )
        labels = _categories(column, summary, MOST_CLASSES)
        if len(labels) < 2:
            raise InputError(
                f"every training row has `{column.name}` = {spell(labels[0])}",
                column.place,
                "a classifier needs rows of at least two classes",
            )
        return Target(names, labels, (0.5,) if len(labels) == 2 else (0.0,) * len(labels))
    return Target(names, (), tuple(centres))


def _categories(column: ColumnSpec, summary: CategorySummary, most: int) -> tuple[Category, ...]:
    found = column.values or tuple(summary.counts) or ("",)
    if len(found) > most:
        raise InputError(
            f"`{column.name}` has {len(found):,}{' or more' if summary.uncounted else ''} "
            f"different values, and a class may have {most:,}",
            column.place,
            "if it holds numbers, declare it `: number`; otherwise group its values or ignore it",
        )
    is_text = any(isinstance(category, str) for category in found)
    distinct: dict[Any, None] = dict.fromkeys(spell(c) if is_text else float(c) for c in found)
    return tuple(distinct if column.values else sorted(distinct))

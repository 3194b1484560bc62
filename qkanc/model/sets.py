"""The training, validation and test rows."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from qkanc.base.errors import Diagnostic, InputError, Place
from qkanc.base.seeds import derive
from qkanc.data import (
    CategorySummary,
    Kind,
    Nonzero,
    Selection,
    Source,
    Survey,
    find_column,
    open_source,
    split,
)
from qkanc.data.source import are_unnamed, renamed
from qkanc.language.sample import Sample
from qkanc.language.spec import HoldoutSpec, SetSpec, TableSpec
from qkanc.language.syntax import SET_NAMES
from qkanc.model.recipe import Holdout, Recipe
from qkanc.network.network import Network


def open_set(given: Any, name: str, seed: int, expected: Sequence[str] | None = None) -> Source:
    """Open a set as a model file declares it, or anything that `open_source` takes."""
    if isinstance(given, TableSpec):
        return open_source(given.path, columns=given.columns, skip=given.skip, expected=expected)
    if isinstance(given, HoldoutSpec):
        raise InputError("a holdout is a share of the training rows", hint="name a table here")
    if isinstance(given, Sample):
        return open_source(given.generate(derive(seed, "sample", name)), label=f"the {name} sample")
    return open_source(given, expected=expected)


def open_sets(
    declared: Mapping[str, SetSpec],
    overrides: Mapping[str, Any],
    seed: int,
    expected: Sequence[str],
) -> dict[str, Source]:
    """Every set but the holdouts. One without column names has those of `train`, in order."""
    sources: dict[str, Source] = {}
    for name in SET_NAMES:
        own = declared.get(name)
        given = overrides.get(name, own)
        if given is None or isinstance(given, HoldoutSpec):
            continue
        train = sources.get("train")
        layout = own if isinstance(own, TableSpec) else declared.get("train")
        if isinstance(layout, TableSpec) and isinstance(given, str | os.PathLike):
            source = _open_in_place_of(layout, given, expected, train)
        else:
            source = open_set(given, name, seed, expected)
        sources[name] = _named(source, given, train.names) if train else source
    return sources


def _open_in_place_of(
    table: TableSpec, path: Any, expected: Sequence[str], train: Source | None
) -> Source:
    """Open a file with the `columns` and `skip` of a declared table, unless it has no use for them.

    They would misname the columns of a file whose header has another order, or skip its rows.
    """
    is_pipe = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    if (table.columns or table.skip) and not is_pipe:
        with suppress(InputError):
            names = table.columns or expected
            source = open_source(path, expected=names)
            if are_unnamed(source.names):
                if not table.columns and train and not are_unnamed(train.names):
                    return source
            elif all(find_column(source, name) for name in names):
                return source
    return open_source(path, columns=table.columns, skip=table.skip, expected=expected)


def open_for(network: Network, recipe: Recipe, given: Any, name: str = "data") -> Source:
    """Open more rows for a trained model. Columns that have no names are known by their places."""
    inputs, outputs = [each.name for each in network.inputs], network.target.names
    source = open_set(given, name, recipe.seed, [*inputs, *outputs])
    whole = recipe.table_columns
    # Declaring a column's kind can move it among the inputs, but moves nothing in the user's file.
    if _is_file(given) or are_unnamed(whole):
        places = {column: place for place, column in enumerate(whole)}
        inputs.sort(key=lambda column: places.get(column, 0))
    others = [column for column in whole if column not in outputs]
    return _named(source, given, whole, inputs, others)


def _named(source: Source, given: Any, *layouts: Sequence[str]) -> Source:
    """Give nameless columns the first of these lists of names that is as long as they are many."""
    is_matrix = isinstance(_first_of(given), np.ndarray | list | tuple)
    if not (are_unnamed(source.names) and (is_matrix or _is_file(given))):
        return source  # frames, dicts and samples mean their names, even c1 and c2
    for names in layouts:
        if len(names) == len(source.names):
            return renamed(source, names)
    shortest = min(layouts, key=len)
    raise InputError(
        f"these {len(source.names)} columns have no names, and the training table has "
        f"{len(layouts[0])}",
        Place(source.label),
        f"add a header, or give the columns in this order: {', '.join(shortest)}",
    )


def _first_of(given: Any) -> Any:
    return given[0] if isinstance(given, list) and given else given


def _is_file(given: Any) -> bool:
    return isinstance(_first_of(given), str | os.PathLike | TableSpec)


def slip_notes(survey: Survey) -> Iterator[Diagnostic]:
    """Tell of the rare spellings that were taken for a usual one."""
    for name, summary in survey.columns.items():
        if isinstance(summary, CategorySummary) and summary.slips:
            told = [f"`{slip}` as `{usual}`" for slip, usual in summary.slips.items()]
            yield Diagnostic(
                f"in `{name}`, rare spellings are read as the usual ones: "
                + ", ".join(told[:5] + ["…"] * (len(told) > 5)),
                hint=f"if they differ in meaning, list the categories: `{name} in [...]: class`",
            )


def hold_out(
    source: Source,
    holdouts: Sequence[Holdout],
    seed: int,
    columns: Sequence[str],
    first_row: int = 0,
) -> dict[str, Source]:
    """Divide rows among `train` and the holdouts. A random pick goes by the values in `columns`."""
    rules = [(each.fraction, each.pick) for each in holdouts]
    parts = split(source, rules, seed, first_row=first_row, columns=columns)
    return dict(zip(["train", *(each.set for each in holdouts)], parts, strict=True))


def labelled_rows(network: Network, source: Source, weight: str | None) -> Selection:
    """The columns that training and scoring read, of the rows that have a target."""
    kinds = network.input_kinds | network.target_kinds
    return counted_rows(source, kinds, network.target.names, weight)


def counted_rows(
    source: Source, kinds: Mapping[str, Kind], outputs: Sequence[str], weight: str | None
) -> Selection:
    """Rows with no target, or a weight of 0, have no say in anything: not even in the domains."""
    if weight is None:
        return source.select(kinds, outputs)
    return source.select({**kinds, weight: "number"}, [*outputs, Nonzero(weight)])


def weight_in(source: Source, weight: str | None) -> str | None:
    """The weight column, if this table has it. Rows to be scored need not."""
    return weight if weight and find_column(source, weight) else None

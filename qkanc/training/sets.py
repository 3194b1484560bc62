"""The training, validation and test rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.base.seeds import derive
from qkanc.data import Kind, Nonzero, Selection, Source, find_column, open_source, split
from qkanc.language.spec import HoldoutSpec, SetSpec, TableSpec
from qkanc.network.network import Network
from qkanc.training.recipe import Holdout, Recipe

SET_NAMES = ("train", "validation", "test")


def open_set(given: Any, name: str, seed: int, expected: Sequence[str] | None = None) -> Source:
    """Open a set as a model file declares it, or anything that `open_source` takes."""
    if isinstance(given, TableSpec):
        return open_source(given.path, columns=given.columns, skip=given.skip, expected=expected)
    if isinstance(given, HoldoutSpec):
        raise InputError("a holdout is a share of the training rows", hint="name a table here")
    if hasattr(given, "generate") and hasattr(given, "place"):
        return open_source(given.generate(derive(seed, "sample", name)), label=f"the {name} sample")
    return open_source(given, expected=expected)


def open_sets(
    declared: Mapping[str, SetSpec],
    overrides: Mapping[str, Any],
    seed: int,
    expected: Sequence[str],
) -> dict[str, Source]:
    """Every set but the holdouts. A file that replaces a declared one is read in the same way."""
    sources = {}
    for name in SET_NAMES:
        own = declared.get(name)
        given = overrides.get(name, own)
        layout = own if isinstance(own, TableSpec) else declared.get("train")
        if name in overrides and isinstance(layout, TableSpec) and _is_path(given):
            given = TableSpec(given, layout.columns, layout.skip, layout.place)
        if given is not None and not isinstance(given, HoldoutSpec):
            sources[name] = open_set(given, name, seed, expected)
    return sources


def _is_path(given: Any) -> bool:
    return isinstance(given, str) or hasattr(given, "__fspath__")


def open_for(network: Network, recipe: Recipe, given: Any, name: str = "data") -> Source:
    """Open more rows for a trained model. Columns that have no names are known by their places."""
    inputs, outputs = [each.name for each in network.inputs], network.target.names
    source = open_set(given, name, recipe.seed, [*inputs, *outputs])
    count = len(source.names)
    if not _are_unnamed(source.names) or _has_names(given):
        return source
    whole = list(recipe.table_columns)
    others = [column for column in whole if column not in outputs]
    # Declaring a column's kind can move it among the inputs, but moves nothing in the user's file.
    if _is_file(given) or _are_unnamed(whole):
        places = {column: place for place, column in enumerate(whole)}
        inputs.sort(key=lambda column: places.get(column, 0))
    layouts = [whole, inputs, others]
    names = next((layout for layout in layouts if len(layout) == count), None)
    if names is None:
        raise InputError(
            f"these {count} columns have no names, and the model was trained on {len(whole)}",
            Place(source.label),
            f"add a header, or give just the inputs, in this order: {', '.join(inputs)}",
        )
    if tuple(names) == source.names:
        return source
    if isinstance(given, TableSpec):
        return open_source(given.path, columns=names, skip=given.skip)
    return open_source(given, columns=names)


def _are_unnamed(columns: Sequence[str]) -> bool:
    return all(name == f"c{place}" for place, name in enumerate(columns, 1))


def _first_of(given: Any) -> Any:
    return given[0] if isinstance(given, list) and given else given


def _is_file(given: Any) -> bool:
    return _is_path(_first_of(given)) or isinstance(given, TableSpec)


def _has_names(given: Any) -> bool:
    """Frames, dicts and samples always name their columns; files and arrays may not."""
    return not (_is_file(given) or isinstance(_first_of(given), np.ndarray | list | tuple))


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

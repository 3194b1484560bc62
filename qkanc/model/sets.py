"""The training, validation and test rows."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from qkanc.base.errors import Diagnostic, InputError, Place
from qkanc.base.seeds import derive
from qkanc.data import (
    CategorySummary,
    Except,
    Kind,
    Nonzero,
    Selection,
    Source,
    Survey,
    find_column,
    open_source,
    split,
)
from qkanc.data.source import are_unnamed, row_labels
from qkanc.language.sample import Sample
from qkanc.language.spec import HoldoutSpec, SetSpec, TableSpec
from qkanc.model.recipe import Recipe, WildValues
from qkanc.network.network import Network


def open_set(given: Any, name: str, seed: int, **options: Any) -> Source:
    """Open a set as a model file declares it, or anything that `open_source` takes."""
    if isinstance(given, TableSpec):
        own: dict[str, Any] = {
            "columns": given.columns,
            "skip": given.skip,
            **dict(given.conventions),
        }
        return open_source(given.path, **options | own)
    if isinstance(given, HoldoutSpec):
        raise InputError("a holdout is a share of the training rows", hint="name a table here")
    if isinstance(given, Sample):
        return open_source(given.generate(derive(seed, "sample", name)), label=f"the {name} sample")
    return open_source(given, **options)


def open_declared(
    declared: Mapping[str, SetSpec], given: Any, name: str, seed: int, **options: Any
) -> Source:
    """Open a set. A file that replaces a declared table is read with that table's options.

    The table's `columns` and `skip` are not applied to a file whose own header names the columns.
    """
    table = own if isinstance(own := declared.get(name), TableSpec) else declared.get("train")
    if not (isinstance(table, TableSpec) and isinstance(given, str | os.PathLike)):
        return open_set(given, name, seed, labelled=True, **options)
    options |= {"labelled": True, **dict(table.conventions)}
    is_pipe = os.path.exists(given) and not (os.path.isfile(given) or os.path.isdir(given))
    if (table.columns or table.skip) and not is_pipe:
        with suppress(InputError):
            names = table.columns or options["expected"]
            layouts = () if table.columns else options.get("layouts", ())
            by_name: dict[str, Any] = options | {"expected": names, "layouts": layouts}
            source = open_source(given, **by_name)
            if not are_unnamed(source.names) and all(find_column(source, each) for each in names):
                return source
    return open_source(given, columns=table.columns, skip=table.skip, **options)


def open_for(
    network: Network, recipe: Recipe, given: Any, name: str = "data", labelled: bool = True
) -> Source:
    """Open new rows for a trained model. Columns without names are matched by position."""
    inputs, outputs = [each.name for each in network.inputs], network.target.names
    if (exposure := network.target.exposure) and exposure not in inputs:
        inputs.append(exposure)
    whole, first = recipe.schema.columns, given[0] if isinstance(given, list) and given else given
    # The inputs are in the table's order already, except in a model of format 1.
    if isinstance(first, str | os.PathLike | TableSpec) or are_unnamed(whole):
        places = {column: place for place, column in enumerate(whole)}
        inputs.sort(key=lambda column: places.get(column, 0))
    # A frame's saved index is missing from the frame's own array.
    found = ["" if name == "c1" else name for name in whole]
    index = row_labels(found, whole) - {*inputs} if whole and not are_unnamed(whole) else set()
    lacking = [index, index | {*outputs}, outputs]
    options = {
        "expected": [*inputs, *outputs],
        "layouts": [whole, inputs, *([c for c in whole if c not in some] for some in lacking)],
        "labelled": labelled,
    }
    source = open_set(given, name, recipe.seed, **options, **recipe.schema.read_options())
    if exposure and not find_column(source, exposure):
        message = f"there is no column `{exposure}`, which is the model's exposure"
        hint = "add it; where it is 1, the prediction is the rate for one unit"
        raise InputError(message, Place(source.label), hint)
    return source


def slip_notes(survey: Survey) -> Iterator[Diagnostic]:
    """A note for each column in which rare spellings were read as the usual ones."""
    for name, summary in survey.columns.items():
        if isinstance(summary, CategorySummary) and summary.slips:
            told = [f"`{slip}` as `{usual}`" for slip, usual in summary.slips.items()]
            yield Diagnostic(
                f"in `{name}`, rare spellings are read as the usual ones: "
                + ", ".join(told[:5] + ["…"] * (len(told) > 5)),
                hint=f"if they differ in meaning, list the categories: `{name} in [...]: class`",
            )


def hashed_kinds(recipe: Recipe, kinds: Mapping[str, Kind]) -> dict[str, Kind | None]:
    """How to read the columns by which rows are divided at random."""
    hashed: dict[str, Kind | None] = dict.fromkeys(recipe.hashed_columns)
    for name in hashed.keys() & kinds.keys():
        hashed[name] = "number" if kinds[name] in ("number", "numeral") else "text"
    return hashed


def hold_out(
    source: Source, recipe: Recipe, kinds: Mapping[str, Kind], first_row: int = 0
) -> dict[str, Source]:
    """Divide rows among `train` and the holdouts. `kinds` says how the model reads its columns."""
    holdouts = recipe.holdouts
    hashed = hashed_kinds(recipe, kinds)
    rules = [(each.fraction, each.pick) for each in holdouts]
    parts = split(source, rules, recipe.seed, first_row=first_row, columns=hashed)
    return dict(zip(["train", *(each.set for each in holdouts)], parts, strict=True))


def labelled_rows(
    network: Network, source: Source, weight: str | None, wild: WildValues | None = None
) -> Selection:
    """The columns that training and scoring read, of the rows that have a target."""
    kinds = network.input_kinds | network.target_kinds
    return counted_rows(source, kinds, network.target.names, weight, wild)


def counted_rows(
    source: Source,
    kinds: Mapping[str, Kind],
    outputs: Sequence[str],
    weight: str | None,
    wild: WildValues | None = None,
) -> Selection:
    """Select the rows that have a target, not `wild`, and a non-zero weight."""
    required: list[str | Except] = [*outputs, *(Except(*each) for each in (wild or {}).items())]
    if weight is None:
        return source.select(kinds, required)
    return source.select({**kinds, weight: "number"}, [*required, Nonzero(weight)])


def weight_in(source: Source, weight: str | None) -> str | None:
    """The weight column's name, or None if this table lacks it, as rows to be scored may."""
    return weight if weight and find_column(source, weight) else None

"""Predictions for a table of any length, written as CSV."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

from qkanc.api.arguments import Data
from qkanc.api.models import Model
from qkanc.base import progress
from qkanc.data import Kind, Table, Text, write_csv
from qkanc.data.rows import take
from qkanc.data.source import require_column
from qkanc.data.writing import Copied
from qkanc.network.network import spell
from qkanc.network.rows import Tally

# Contributions are slow and wide, so they are written a few rows at a time.
_EXPLAINED_ROWS = 4096
_KEPT = "\0kept "


@dataclass(frozen=True)
class Extras:
    """What is written beside each prediction. `keep` names columns of the table to copy."""

    probabilities: bool = False
    contributions: bool = False
    keep: Sequence[str] = ()
    interval: float | None = None


def write_predictions(model: Model, data: Data, file: BinaryIO, extras: Extras) -> Tally:
    """Write a line for each row, a batch at a time, and count the rows that were unusual."""
    if extras.probabilities:
        model.require_classes()
    intervals = None if extras.interval is None else model.intervals(extras.interval)
    source, tally = model.open(data, labelled=False), Tally()
    kinds: dict[str, Kind] = model.fitted.network.input_kinds
    kept = {_KEPT + (own := require_column(source, name)): own for name in extras.keep}
    rows = source.select(kinds | dict.fromkeys(kept, "verbatim"), names=kept)

    def columns(table: Table) -> dict[str, Any]:
        nonlocal tally
        outputs, own = model.predictor.counted_outputs(table)
        tally += own
        found = _predictions(model, outputs, extras)
        if intervals:
            for name, ends in zip(
                model.outputs, intervals.of(table, outputs).swapaxes(0, 1), strict=True
            ):
                found |= {f"low({name})": ends[:, 0], f"high({name})": ends[:, 1]}
        if extras.contributions:
            found |= _contributions(model, table)
        copies = {}
        for key, name in kept.items():
            while name in found or name in copies:  # the target's name is the prediction's
                name = f"given({name})"
            cells = table.columns[key]
            assert isinstance(cells, Text)
            copies[name] = Copied(cells.codes, cells.categories)
        return copies | found

    def batches() -> Iterator[dict[str, Any]]:
        with progress.task("Predicting") as advance:
            for table in rows.batches():
                step = _EXPLAINED_ROWS if extras.contributions else table.rows
                for start in range(0, table.rows, step):
                    yield columns(part := take(table, range(table.rows)[start : start + step]))
                    advance(part.rows)
        if not tally.rows:
            yield columns(rows.whole())

    write_csv(file, batches())
    return tally


def _predictions(model: Model, outputs: Any, extras: Extras) -> dict[str, Any]:
    predictor, labels = model.predictor, tuple(map(spell, model.fitted.network.target.labels))
    if not labels:
        return dict(zip(model.outputs, predictor.values(outputs).T, strict=True))
    found: dict[str, Any] = {model.outputs[0]: Text(predictor.classes(outputs), labels)}
    if extras.probabilities:
        chances = predictor.probabilities(outputs).T
        found |= {f"p({label})": own for label, own in zip(labels, chances, strict=True)}
    return found


def _contributions(model: Model, table: Table) -> dict[str, Any]:
    """For each output node, the baseline and then each input's contribution."""
    contributor, labels = model.contributor, model.fitted.network.target.labels
    labels = (labels[model.fitted.recipe.decision.positive],) if len(labels) == 2 else labels
    nodes, values, found = list(map(spell, labels)) or model.outputs, contributor.of(table), {}
    for node, constant, own in zip(nodes, contributor.baseline, values.T, strict=True):
        found[f"baseline({node})"] = constant.repeat(table.rows)
        suffix = f", {node}" if len(nodes) > 1 else ""
        names = (f"contribution({name}{suffix})" for name in contributor.names)
        found |= zip(names, own, strict=True)
    return found

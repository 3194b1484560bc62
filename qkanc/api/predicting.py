"""Predictions for a table of any length, written as CSV."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from qkanc.api.arguments import Data
from qkanc.api.models import Model
from qkanc.base import progress
from qkanc.data import Text, write_csv
from qkanc.network.network import spell
from qkanc.network.rows import Tally


def write_predictions(
    model: Model, data: Data, file: BinaryIO, probabilities: bool = False
) -> Tally:
    """Write a line for each row, a batch at a time, and count the rows that were unusual."""
    if probabilities:
        model.require_classes()
    predictor, target = model.predictor, model.fitted.network.target
    rows, labels, tally = model.input_rows(data), tuple(map(spell, target.labels)), Tally()

    def columns(outputs: np.ndarray) -> dict[str, Any]:
        if not labels:
            return dict(zip(model.outputs, predictor.values(outputs).T, strict=True))
        found: dict[str, Any] = {model.outputs[0]: Text(predictor.classes(outputs), labels)}
        if probabilities:
            chances = predictor.probabilities(outputs).T
            found |= {f"p({label})": own for label, own in zip(labels, chances, strict=True)}
        return found

    def batches() -> Iterator[dict[str, Any]]:
        nonlocal tally
        with progress.task("Predicting") as advance:
            for table in rows.batches():
                outputs, own = predictor.counted_outputs(table)
                tally += own
                yield columns(outputs)
                advance(table.rows)
        if not tally.rows:
            yield columns(np.empty((0, target.width)))

    write_csv(file, batches())
    return tally

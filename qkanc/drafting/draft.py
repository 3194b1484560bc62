"""A first model file for a table, with the reasons for its choices in comments."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.drafting.leaks import FEW_CATEGORIES
from qkanc.drafting.profile import Cells, Profile, empty_words, opened_for, profile_of
from qkanc.drafting.screening import Screening, latest_end, screen
from qkanc.language.formatter import format_text
from qkanc.language.notation import column_notation, notation
from qkanc.language.vocabulary import TableCall
from qkanc.network.columns import MOST_CLASSES, is_named_as_id

TargetKind = Literal["number", "class"]

_CLASS_NAME = re.compile(r"class|label|species|categor|type|kind|digit|variety|group", re.I)
# With fewer rows than this, a random 20% holdout may well be empty.
_FEWEST_ROWS_FOR_CHANCE = 50
_MOST_LABELS_LISTED = 30


@dataclass(frozen=True)
class Draft:
    """A drafted model file. `ignored` and `doubts` map column names to reasons."""

    text: str
    target: str
    has_classes: bool
    inputs: list[str]
    ignored: dict[str, str]
    doubts: dict[str, str]
    rows: int
    is_complete: bool


def draft(
    data: str,
    target: str,
    written_path: str,
    kind: TargetKind | None = None,
    options: Mapping[str, Any] = {},
) -> Draft:
    """Draft a model file. `written_path` is the path to `data` from that file's folder."""
    TableCall(Path(data), **options)  # refuses what the model file would
    source, target, strays = opened_for(data, target, options)
    if strays:
        options = {**options, "empty": empty_words(strays)}
    profile = profile_of(source, target)
    outcome = profile.columns[target]
    has_classes = _has_classes(target, outcome, kind, Place(source.label))
    candidates = {name: cells for name, cells in profile.columns.items() if name != target}
    screening = screen(candidates, outcome, has_classes, source.row_labels)
    reasons = screening.ignored | profile.unreadable
    for name in strays.keys() - reasons.keys():
        screening.doubts[name] = f"holds {notation(strays[name])[1:-1]}, which is read as empty"
    ignored = {name: reasons[name] for name in source.names if name in reasons}
    if not screening.inputs:
        why = "; ".join(f"`{name}` {reason}" for name, reason in list(ignored.items())[:5])
        message = f"no column is left to predict `{target}` from" + f": {why}" * bool(why)
        raise InputError(message, Place(source.label), "give a table with more columns")
    written = [
        f"{name} = {own if name == 'dates' else notation(own)}" for name, own in options.items()
    ]
    table = ", ".join([notation(written_path), *written])
    lines = _Writer(profile, screening, target, ignored).lines(table)
    text = format_text("\n".join(lines) + "\n", "model.qkan")
    inputs, rows = list(screening.inputs), len(outcome.values)
    return Draft(
        text, target, has_classes, inputs, ignored, screening.doubts, rows, profile.is_complete
    )


def _has_classes(name: str, cells: Cells, kind: TargetKind | None, place: Place) -> bool:
    count = len(cells.distinct)
    if count < 2:
        message = f"`{name}` {'never changes' if count else 'is empty'}"
        raise InputError(f"{message}, so there is nothing to learn", place, "name another --target")
    if cells.categories is not None and kind == "number":
        raise InputError(f"`{name}` holds text", place, "leave out `--kind number`")
    if cells.categories is not None or kind == "class":
        if count > MOST_CLASSES or count == len(cells.values) > 3:
            message = f"`{name}` has {count:,} different values, which is too many for classes"
            raise InputError(message, place, "group its values, or name another --target")
        return True
    if kind or count == 2:
        return not kind
    if not cells.is_whole or count > min(MOST_CLASSES, len(cells.values) / 5):
        return False
    # Codes count from 0 or 1 and are about equally common; grades and counts thin out at an end.
    counts = np.unique(cells.values, return_counts=True)[1]
    are_codes = cells.distinct[0] in (0, 1) and np.ptp(cells.distinct) == count - 1 < 10
    return bool(_CLASS_NAME.search(name) or (are_codes and 2 * counts.min() > counts.max()))


def _comment(text: str) -> str:
    """A one-line comment, with line breaks and other unprintable characters escaped."""
    return "# " + "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)


@dataclass(frozen=True)
class _Writer:
    profile: Profile
    screening: Screening
    target: str
    ignored: dict[str, str]

    @property
    def _rows(self) -> int:
        return len(self.screening.target.values)

    def lines(self, table: str) -> Iterator[str]:
        yield _comment(f"Predicts {column_notation(self.target)}. Train it with `qkanc run`.")
        yield "# Whatever this file leaves out, such as the layers, is chosen from the rows.\n"
        yield f"data {{\ntrain = table({table})"
        yield from self._holdout()
        yield "}\n\nmodel {"
        yield from self._inputs()
        yield from self._output()
        yield "\n# `qkanc run` prints the layers that it chooses. To fix them, declare them here:"
        yield "# layer * -> *  # a sum of curves: under `mse`, its updates and its BQM are exact"
        yield "# layer * -> 8; layer 8 -> *  # hidden nodes let the inputs act together"
        yield "}\n\n# The training rows decide the objective. To have one as it is written:"
        error = "logloss" if self.screening.has_classes else "mse"
        yield f"# minimize {error}(train) + auto * roughness"
        if not self.screening.has_classes:
            yield from self._other_losses()

    def _other_losses(self) -> Iterator[str]:
        """The cells cannot tell a count from a grade, nor which column is an exposure."""
        cells = self.screening.target
        if cells.is_whole and cells.distinct[0] >= 0:
            yield "# For counts, use `poisson`. If they grow with a column, such as years insured,"
            yield "# add `exposure = COLUMN` to `data`."
        if cells.distinct[0] > 0:
            yield "# For amounts whose errors grow with them, use `gamma`."
        yield "# `huber` resists wild targets, and `quantile(train, 0.9)` predicts a bound."

    def _holdout(self) -> Iterator[str]:
        if latest := latest_end(self.screening.inputs):
            name, pick = latest
            yield _comment(f"The rows are in the order of {column_notation(name)}.")
            yield "# So the latest are forecast for the score, and then the model learns from all."
            yield f"test = holdout(0.2, pick = {pick}, refit = true)"
            return
        yield "# Set aside for scoring. To test on the last rows, add `pick = last`."
        yield f"test = holdout(0.2{', pick = every' * (self._rows < _FEWEST_ROWS_FOR_CHANCE)})"

    def _inputs(self) -> Iterator[str]:
        yield "# `*` is every column that is not named here. A class has a value for each category."
        yield "inputs *"
        for name, cells in self.screening.inputs.items():
            written, count = column_notation(name), len(cells.distinct)
            if cells.is_mixed:
                yield f"inputs {written} in {_categories(cells)}: class  # numbers and text"
            elif cells.categories is not None:
                yield f"inputs {written}: class  # {count} categories"
            elif cells.measure == "date":
                yield f"inputs {written}: date  # a trend, and the cycles that its rows support"
            elif cells.is_whole and is_named_as_id(name) and count <= FEW_CATEGORIES:
                yield f"inputs {written}: class  # {count} codes"
        for name, reason in self.screening.doubts.items():
            yield _comment(f"Check {column_notation(name)}: it {reason}.")
        if self.ignored:
            yield "\n# Delete a line to make its column an input."
        for name, reason in self.ignored.items():
            yield f"ignore {column_notation(name)}  {_comment(reason)}"

    def _output(self) -> Iterator[str]:
        cells, written = self.screening.target, column_notation(self.target)
        count = len(cells.distinct)
        if not self.screening.has_classes:
            advice = f"  # add `: class` if its {count} values are labels"
            yield f"\noutputs {written}{advice * (cells.is_whole and count <= FEW_CATEGORIES)}"
            return
        # List the categories, so that one is known even if all its rows fall in the test set.
        rarest = np.unique(cells.values, return_counts=True)[1].min()
        is_listed = self.profile.is_complete and (count <= _MOST_LABELS_LISTED or rarest < 10)
        labels = f" in {_categories(cells)}" if is_listed or cells.is_mixed else ""
        advice = "  # without `: class`, it is a quantity" * (cells.categories is None)
        yield f"\noutputs {written}{labels}: class{advice * (count > 2)}"
        if count == 2:
            yield "# The last class is the positive one. Name the other with `positive = ...`."
            yield "# threshold = 0.5  # it is predicted above this probability"


def _categories(cells: Cells) -> str:
    if cells.categories is None:
        return notation([int(each) if each % 1 == 0 else each for each in cells.distinct.tolist()])
    return notation(sorted(cells.categories[int(code)] for code in cells.distinct))

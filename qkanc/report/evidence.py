"""What an explanation needs from a table: a sample of its rows, and the model's score on them."""

import os
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.data import Selection, Source, Table, find_column
from qkanc.data.rows import join, take
from qkanc.model.batches import FIRST_ROW
from qkanc.model.fitted import Fitted, Metrics
from qkanc.model.hashing import Hasher
from qkanc.model.intervals import Intervals
from qkanc.model.ledger import Ledger, goes_by_position
from qkanc.model.metrics import score_rows
from qkanc.model.prediction import Predictor
from qkanc.model.sets import hold_out, labelled_rows, weight_in
from qkanc.model.trivial import trivial_nodes
from qkanc.network.rows import category_codes, target_columns, weight_column

SAMPLE_ROWS, INTERVAL_LEVEL = 10_000, 0.9
# A wide table gets fewer rows, so that the sample has no more cells than this.
_MOST_CELLS, _FEWEST_ROWS = 1 << 20, 2000

# Whether the model learnt from some rows. Of a table that it does not know, it cannot tell.
Standing = Literal["held out", "trained", "unknown"]


@dataclass(frozen=True, eq=False)
class Scored:
    """The rows that the model is judged on, with its metrics and those of the trivial model.

    `set` names the model's set that they are, if any. `constant` is the trivial model's output.
    """

    fitted: Fitted
    rows: Selection
    weight: str | None
    set: str | None
    standing: Standing
    sample: Table
    constant: np.ndarray

    @cached_property
    def metrics(self) -> Metrics:
        return score_rows(self.fitted, self.rows, self.weight)

    @cached_property
    def trivial(self) -> Metrics:
        return score_rows(self.fitted, self.rows, self.weight, constant=self.constant)

    @cached_property
    def confusion(self) -> np.ndarray:
        """Every row, counted by true class and then by predicted class."""
        target, predictor = self.fitted.network.target, Predictor(self.fitted)
        counts = np.zeros((len(target.labels),) * 2, int)
        for table in self.rows.batches():
            truth = category_codes(table.columns[target.names[0]], target.labels)
            np.add.at(counts, (truth, predictor.classes(predictor.outputs(table))), 1)
        return counts

    @cached_property
    def truth(self) -> np.ndarray:
        """The sample's targets, as rows by outputs, or by classes."""
        target = self.fitted.network.target
        found = np.column_stack(target_columns(target.as_written, self.sample))
        return np.hstack([1 - found, found]) if len(target.labels) == 2 else found

    @cached_property
    def predicted(self) -> np.ndarray:
        """The sample's predictions or probabilities, in the shape of `truth`."""
        predictor = Predictor(self.fitted)
        answer = predictor.probabilities if self.fitted.network.target.labels else predictor.values
        return answer(predictor.outputs(self.sample))

    @cached_property
    def weights(self) -> np.ndarray:
        return weight_column(self.weight, self.sample) if self.weight else np.ones(self.sample.rows)


@dataclass(frozen=True, eq=False)
class Observations:
    """A table's row count and a sample of its rows.

    If it has the target, the `whole` is scored, and so is the part that is fairest to be `judged`.
    """

    label: str
    rows: int
    sample: Table
    judged: Scored | None = None
    whole: Scored | None = None


def intervals_of(fitted: Fitted) -> Intervals | None:
    """The intervals that a report speaks of, if the model has any."""
    try:
        return Intervals(fitted, INTERVAL_LEVEL)
    except InputError:
        return None


def sample_size(fitted: Fitted) -> int:
    return min(SAMPLE_ROWS, max(_MOST_CELLS // len(fitted.network.inputs), _FEWEST_ROWS))


def evenly(rows: int, most: int) -> np.ndarray:
    """At most so many positions, spread over these rows."""
    count = min(rows, most)
    return (2 * np.arange(count) + 1) * rows // max(2 * count, 1)


def label_of(source: Source) -> str:
    """A page is passed on to others, who have no use for the folder."""
    return os.path.basename(source.label) or source.label


def gather(fitted: Fitted, source: Source) -> Observations:
    network, label, size = fitted.network, label_of(source), sample_size(fitted)
    if all(find_column(source, name) for name in network.target.names):
        weight = weight_in(source, fitted.recipe.weight)
        rows = labelled_rows(network, source, weight)
        if (drawn := _sample(rows, size)) is not None:
            count, sample = drawn
            name, part = _best_part(fitted, source, weight)
            judged = rows if part is None else part
            own = drawn if part is None else _sample(part, size)
            assert own
            learnt = {term.set for term in fitted.recipe.errors}
            standing: Standing = "trained" if name in learnt else "held out" if name else "unknown"
            with np.errstate(invalid="ignore", divide="ignore"):  # the logarithm of a mean of 0
                constant = np.nan_to_num(trivial_nodes(fitted, sample, weight), nan=-np.inf)
            whole = Scored(fitted, rows, weight, None, "unknown", sample, constant)
            scored = Scored(fitted, judged, weight, name, standing, own[1], constant)
            return Observations(label, count, sample, scored, scored if part is None else whole)
    if (drawn := _sample(source.select(network.input_kinds), size)) is None:
        hint = "give some, or leave the table out"
        raise InputError("this table has no rows", Place(source.label), hint)
    return Observations(label, *drawn)


def _best_part(
    fitted: Fitted, source: Source, weight: str | None
) -> tuple[str | None, Selection | None]:
    """The model's set that this table is, or else a holdout of it with its rows.

    A table is known by its fingerprint, so one that only overlaps a set is not.
    """
    network, recipe = fitted.network, fitted.recipe
    if "train" not in fitted.counted or weight != recipe.weight:
        return None, None
    hasher = Hasher(network, recipe)

    def marks(rows: Selection) -> tuple[int, int]:
        found = [(int(own.sum()), len(own)) for own in map(hasher.hashes, rows.batches())]
        return sum(each[0] for each in found) % 2**64, sum(each[1] for each in found)

    def learnable(own: Source) -> Selection:
        return labelled_rows(network, own, weight, recipe.wild_targets)

    try:
        fingerprint, count = marks(learnable(source))
    except InputError:  # rows that could not be learnt from may still be scored
        return None, None
    for name, own in fitted.counted.items():
        if (own.fingerprint, own.tally.rows) == (fingerprint, count):
            return name, None
    batches = Ledger.of(fitted).batches["train"]
    if not (count and (found := batches.find(fingerprint, count))):
        return None, None
    kinds, first = network.input_kinds | network.target_kinds, batches.marks[FIRST_ROW, found.start]
    parts = {n: learnable(own) for n, own in hold_out(source, recipe, kinds, int(first)).items()}
    own_marks = {name: marks(own) for name, own in parts.items()}
    # In another order, the same rows would be divided in another way.
    sides = sum(side * own[0] for side, own in enumerate(own_marks.values())) % 2**64
    if not goes_by_position("train", recipe) or sides == batches.sides_of(found):
        learnt = {term.set for term in recipe.errors}
        for name in "test", "validation":
            if name in parts and name not in learnt and own_marks[name][1]:
                return name, parts[name]
    return "train", None


def _sample(rows: Selection, size: int) -> tuple[int, Table] | None:
    """The number of rows, and a uniform sample of them (reservoir sampling by random keys)."""
    random, count = np.random.default_rng(0), 0
    kept: list[Table] = []
    draws = np.empty(0)
    for table in filter(lambda each: each.rows, rows.batches()):
        count += table.rows
        draws = np.concatenate([draws, random.random(table.rows)])
        chosen = np.sort(np.argpartition(draws, min(size, len(draws)) - 1)[:size])
        kept, draws = [take(join([*kept, table]), chosen)], draws[chosen]
        if count > table.rows:  # dropping the rows' places lets the batches be freed
            place = Place(kept[0].locate(0).file)
            kept = [Table(kept[0].columns, kept[0].rows, partial(_same, place))]
    return (count, kept[0]) if count else None


def _same(place: Place, _row: int) -> Place:
    return place

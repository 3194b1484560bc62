"""Applies changes of rows to a trained model, giving a task that needs none of the old rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from qkanc.base.errors import Diagnostic, InputError, Place
from qkanc.data import Selection
from qkanc.data.sampling import Reservoir, sample
from qkanc.fitting.held_out import UPDATE_ROWS
from qkanc.language.checker import check_scope
from qkanc.language.sample import Sample
from qkanc.language.spec import HoldoutSpec, Spec
from qkanc.model.batches import CHECKSUM, Batch
from qkanc.model.fitted import Fitted
from qkanc.model.history import BatchError
from qkanc.model.journal import Journal
from qkanc.model.ledger import Ledger, require_retrainable
from qkanc.model.recipe import why_no_exact_statistics
from qkanc.model.sets import open_for
from qkanc.network.network import spell
from qkanc.network.rows import Tally
from qkanc.objective.rows import Rows
from qkanc.retraining.adapting import adapt
from qkanc.retraining.batch_errors import error_on_rows, error_on_sums
from qkanc.retraining.carrying import carried_points, with_shares
from qkanc.retraining.categories import add_categories, add_empties, declared_categories
from qkanc.retraining.domains import doubtful_place, grow_domains, growth_notes
from qkanc.retraining.intake import Intake
from qkanc.retraining.lineage import inherited
from qkanc.retraining.misfits import (
    new_categories,
    new_category_error,
    newly_empty,
    refuse_far_rows,
    rows_warnings,
    straight_notes,
)
from qkanc.retraining.monitoring import Monitor
from qkanc.retraining.recognising import (
    AGAIN,
    batches_in,
    held_files,
    held_rows,
    refuse_removed_rows,
)
from qkanc.retraining.rehearsing import rehearsal_task, scaled
from qkanc.retraining.removing import Removal
from qkanc.statistics.cluster import Cluster
from qkanc.statistics.totals import rounding_share
from qkanc.training.screening import admitted
from qkanc.training.task import Lineage, Task

_CATEGORIES_SHOWN = 8


@dataclass(frozen=True)
class Changes:
    """An update's changes, in the order in which they are made.

    Each item of `remove` and `add` is a set's name and one batch. `cleared` names sets that are
    emptied first. `seed` draws generated rows.
    """

    decay: float = 1.0
    cleared: Sequence[str] = ()
    remove: Sequence[tuple[str, Any]] = ()
    add: Sequence[tuple[str, Any]] = ()
    spec: Spec | None = None
    clamp: bool = False
    again: bool = False
    seed: int | None = None


@dataclass(frozen=True)
class BatchChange:
    """One batch that was added, removed or merged. Added training rows have an `error`."""

    action: str
    set: str
    label: str
    tally: Tally
    error: BatchError | None = None


@dataclass(eq=False)
class Update:
    """Applies `changes` to a copy of a model's statistics, or raises. `fitted` is never changed."""

    fitted: Fitted
    changes: Changes
    cluster: Cluster | None = None
    place: Place | None = None
    entries: list[BatchChange] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.monitor = Monitor(self.fitted)
        self._unsummed: list[tuple[str, Selection, int]] = []  # an approximate update's new rows
        self._sample = Reservoir(UPDATE_ROWS)

    def task(self) -> Task:
        fitted, changes, journal = self.fitted, self.changes, Journal()
        require_retrainable(fitted, self.place)
        if not (isinstance(changes.decay, Real) and 0 <= changes.decay <= 1):
            hint = "give a number from 0, which forgets every row, to 1, which forgets nothing"
            raise InputError(f"the decay is {changes.decay!r}", hint=hint)
        ledger = Ledger.of(fitted)
        if changes.remove and not ledger.is_exact:
            reason = why_no_exact_statistics(fitted.network, fitted.recipe)
            raise InputError(
                "rows can only be removed exactly, and this model has no statistics"
                + (f": {reason[0]}" if reason else ""),
                self.place,
                "train it again on the rows that remain; `--decay` (`decay=`) fades all old rows, "
                "but does not unlearn them",
            )
        if changes.spec:
            adapt(ledger, changes.spec, check_scope(fitted.scope))
        ledger.decay(float(changes.decay))
        self.monitor.decay(changes.decay)
        for name, _ in (*changes.remove, *changes.add):
            if name in (each.set for each in ledger.recipe.holdouts):
                message = f"`{name}` is a holdout, so its rows come from the training rows"
                raise InputError(message, self.place, "add or remove training rows instead")
            if name not in ledger.totals or name in changes.cleared:
                ledger.clear(name)
        for name, given in changes.remove:
            self._remove(ledger, name, self._leaving(ledger, name, given))
        for name, given in changes.add:
            self._add(ledger, name, self._intake(ledger, name, given))
        ledger.recentre()
        if changes.add or changes.remove or changes.decay != 1:
            ledger.recipe = replace(ledger.recipe, has_updates=True)
        if changes.remove and not ledger.is_exact_enough():
            raise InputError(
                "these rows cannot be removed exactly: rounding would leave too much of them in "
                "what remains",
                Place(self.entries[0].label),
                "remove whole batches, each with its rows in the order in which they were added, "
                "or train again on the rows that remain",
            )
        self.warnings += growth_notes(fitted.network, ledger, self.place)
        new: dict[str, list[Rows]] = {}
        for name, rows, count in self._unsummed:
            new.setdefault(name, []).append(
                scaled(ledger.network, rows, ledger.recipe.weight, count)
            )
        task = task_from(ledger, fitted, journal, self.place, new)
        scope = changes.spec.scope if changes.spec else fitted.scope
        history = self.monitor.finished(ledger.totals["train"].effective_rows)
        warnings, lineage = tuple(self.warnings), self._lineage(task)
        return replace(task, scope=scope, warnings=warnings, history=history, lineage=lineage)

    def _lineage(self, task: Task) -> Lineage:
        decay = float(self.changes.decay)
        return Lineage(
            self._sample.tables(),
            inherited([self.fitted], task.network, decay),
            any(name == "train" for name, _ in self.changes.remove),
            not decay,
        )

    def _intake(self, ledger: Ledger, name: str, given: Any) -> Intake:
        if isinstance(given, HoldoutSpec):
            raise InputError("a holdout is not rows", given.place, "give a table or a sample")
        seed = self.changes.seed
        recipe = ledger.recipe if seed is None else replace(ledger.recipe, seed=seed)
        source = open_for(ledger.network, recipe, given, f"given {name}")
        self.warnings += source.notes
        return Intake(ledger, name, source, self.cluster)

    def _leaving(self, ledger: Ledger, name: str, given: Any) -> Intake:
        """The rows to remove. A sample has this update's seed if that matches, else the file's."""
        intake = self._intake(ledger, name, given)
        if not isinstance(given, Sample):
            return intake
        batch = intake.read(0)
        if ledger.batches[name].find(batch.fingerprint, batch.tally.rows):
            return intake
        source = open_for(ledger.network, ledger.recipe, given, name)
        return Intake(ledger, name, source, self.cluster)

    def _add(self, ledger: Ledger, name: str, given: Intake) -> None:
        """Add each file as a batch, skipping those that the model already holds."""
        if name == "train":
            spread = self.cluster.map if self.cluster else None
            rows = ledger.totals[name].tally.rows if name in ledger.totals else 0
            ledger.recipe, notes = admitted(
                ledger.network, ledger.recipe, given.source, spread, rows
            )
            self.warnings += notes
        intakes, entries, passed = given.by_file(), len(self.entries), 0
        is_careful = len(intakes) > 1 and not self.changes.again
        held = held_files(ledger.batches[name], intakes) if is_careful else ()
        for at, intake in enumerate(intakes):
            if is_careful and at not in held and ledger.batches[name].was_removed(intake.marks[0]):
                message = "this file was removed from the model, and would come back"
                hint = "move it out of the pattern's reach, or add it by its own name"
                raise InputError(message, intake.place, hint)
            if at in held:
                refuse_removed_rows(ledger.batches[name], intake, intake.marks[1])
                passed += intake.marks[1]
            elif len(intakes) == 1 or intake.marks[1]:
                passed += self._add_new_rows(ledger, name, intake)
        if passed and len(self.entries) == entries:
            these = "this row is" if passed == 1 else f"these {passed:,} rows are"
            message = f"{these} in the model already, and would count twice"
            raise InputError(message, given.place, f"give new rows; {AGAIN}")
        if passed:
            message = f"{passed:,} of these rows are in the model already, and were passed over"
            self.warnings.append(Diagnostic(message, given.place))

    def _add_new_rows(self, ledger: Ledger, name: str, intake: Intake) -> int:
        """Add a table's rows, but for the batches at either end. Return how many were skipped."""
        batches = ledger.batches[name]
        batch = intake.read(batches.seen)
        if batch.tally.unknown_level and self._learn_categories(ledger, name, intake, batch):
            batch = intake.read(batches.seen)
        is_learnt = name in ("train", *(term.set for term in ledger.recipe.errors))
        if batch.tally.filled and is_learnt and self._learn_empties(ledger, intake):
            batch = intake.read(batches.seen)
        held, new = (0, intake) if self.changes.again else held_rows(batches, intake, batch)
        if held < batch.tally.rows:
            self._add_batch(ledger, name, new, new.read(batches.seen) if held else batch)
        return held

    def _add_batch(self, ledger: Ledger, name: str, intake: Intake, batch: Batch) -> None:
        if batch.tally.has_outside and not self.changes.clamp:
            spec = self.changes.spec or check_scope(self.fitted.scope)
            if grow_domains(ledger, intake, spec.model):
                batch = intake.read(ledger.batches[name].seen)
            for learnt in _learnt_sets(ledger, name, batch):
                refuse_far_rows(ledger, learnt, intake, batch.sets[learnt])
        batches = ledger.batches[name]
        was_batch, hashes = batches.was_removed(batch.fingerprint), np.empty(0, np.uint64)
        if was_batch or batch.tally.rows <= sum(part.rows for part in batches.parts):
            hashes = np.concatenate([own for *_, own in intake.hashed_tables()])
        if was_batch and batches.gone is not None:
            batches = replace(batches, gone=np.setdiff1d(batches.gone, hashes))
        restored = batches.with_part_undone(batch, hashes.tolist())
        if restored is None or doubtful_place(ledger, name, intake, slice(None)):
            ledger.batches[name], sets = batches.with_added(batch), batch.sets
        else:  # these sums' rounding error will remain when their old batch is removed
            ledger.batches[name], sets = restored, intake.read(0, ledger.centres).sets
            sets = {fed: own.doubted(rounding_share(own.tally.rows)) for fed, own in sets.items()}
        for fed, totals in sets.items():
            ledger.totals[fed] = ledger.totals[fed].plus(totals)
        if name == "train" and not ledger.network.target.labels:
            some = sample(
                intake.rows[name], UPDATE_ROWS, self.cluster.map if self.cluster else None
            )
            self._sample.add((len(self.entries),), some, sets[name].tally.rows)
        error = None
        if name == "train" and ledger.is_exact:
            error = error_on_sums(self.fitted, ledger.network, batch)
        elif name == "train":
            error = error_on_rows(self.fitted, ledger.network, intake.undivided())
        if not ledger.is_exact:
            trained_on = {term.set for term in ledger.recipe.errors}
            counts = {fed: own.tally.rows for fed, own in sets.items() if fed in trained_on}
            self._unsummed += [(fed, intake.rows[fed], n) for fed, n in counts.items() if n]
        if error and restored is None:
            error = self.monitor.add(error, intake.place, batch.fingerprint)
        self.entries.append(BatchChange("added", name, intake.place.file, batch.tally, error))
        self.warnings += rows_warnings(batch.tally, intake.place)
        self.warnings += straight_notes(ledger.network, intake)

    def _learn_categories(self, ledger: Ledger, name: str, intake: Intake, batch: Batch) -> bool:
        """Add the new categories if possible, and say if so. Failure raises for rows trained on."""
        spec = self.changes.spec or check_scope(self.fitted.scope)
        categories = new_categories(ledger.network, intake)
        try:
            for column in categories.keys() & declared_categories(spec, ledger.network).keys():
                raise new_category_error(ledger.network, column, intake)
            add_categories(ledger, categories, intake.place)
        except InputError:
            if any(batch.sets[s].tally.unknown_level for s in _learnt_sets(ledger, name, batch)):
                raise
            return False
        for column, added in categories.items():
            shown = ", ".join(f"`{spell(each)}`" for each in added[:_CATEGORIES_SHOWN])
            more = f" and {len(added) - _CATEGORIES_SHOWN:,} more" * (
                len(added) > _CATEGORIES_SHOWN
            )
            message = (
                f"`{column}` gains the categor{'ies' if len(added) > 1 else 'y'} {shown}{more}"
            )
            self.warnings.append(Diagnostic(message, intake.place))
        return True

    def _learn_empties(self, ledger: Ledger, intake: Intake) -> bool:
        """Give empty cells a value of their own if possible, and warn if not."""
        names = newly_empty(ledger.network, intake)
        if cause := add_empties(ledger, names):
            message = (
                f"empty cells of `{'`, `'.join(names)}` are filled with the median or the "
                f"commonest category, and cannot gain a value of their own: {cause}"
            )
            self.warnings.append(Diagnostic(message, intake.place, "train again on all the rows"))
        return not cause

    def _remove(self, ledger: Ledger, name: str, given: Intake) -> None:
        """Remove the rows file by file, and batch by batch in a file that has grown."""
        intakes, batches = given.by_file(), ledger.batches[name]
        if len(intakes) > 1:
            marks = [each.marks for each in intakes]
            run = batches.find(sum(m[0] for m in marks) % 2**64, sum(m[1] for m in marks))
            # Files that were added as one batch must be removed as one.
            intakes = [each for each in intakes if each.marks[1]]
            if run and not (len(own := batches.marks[CHECKSUM, run]) >= len(intakes) and own.any()):
                intakes = [given]
        for intake in intakes:
            batch = intake.read(0)
            for each in batches_in(ledger.batches[name], intake, batch, self.changes.again):
                before, removal = (
                    ledger.batches[name],
                    Removal(ledger, name, each, self.changes.again),
                )
                tally = removal.make(batch if each is intake else each.read(0))
                if name == "train":
                    self.monitor.remove(before, ledger.batches[name], tally.rows)
                self.entries.append(BatchChange("removed", name, each.place.file, tally))
                self.warnings += removal.warnings


def _learnt_sets(ledger: Ledger, name: str, batch: Batch) -> list[str]:
    learnt = {name, *(term.set for term in ledger.recipe.errors)}
    return [each for each in batch.sets if each in learnt]


def task_from(
    ledger: Ledger,
    fitted: Fitted,
    journal: Journal,
    place: Place | None,
    new: Mapping[str, Sequence[Rows]],
) -> Task:
    """A task with the ledger's statistics, which starts from this model's curves.

    If they are not exact, it has a loss over the `new` rows and the model's memory instead.
    """
    for name in (str(term.set) for term in ledger.recipe.errors):
        if name not in ledger.totals or not ledger.totals[name].tally.rows:
            option = "--add" if name == "train" else f"--add-{name}"
            message = f"the model would be left with no `{name}` rows"
            raise InputError(message, place, f"give some in the same update, with `{option}`")
    network, statistics = ledger.accounts()
    if not ledger.is_exact:
        task = Task(network, ledger.recipe, fitted.scope, statistics=statistics)
        task = rehearsal_task(task, fitted, ledger, new)
        journal.record("rehearsal", None)
        return replace(task, stages=tuple(journal.stages))
    network = with_shares(network, statistics["train"])
    journal.record("new statistics", None)
    start = network.wiring.to_coordinates(carried_points(fitted, network))
    stages = tuple(journal.stages)
    return Task(
        network, ledger.recipe, fitted.scope, statistics=statistics, start=start, stages=stages
    )


def standing_task(fitted: Fitted, place: Place | None = None) -> Task:
    """The task that a saved model solves: its statistics, on its own lattice and weights."""
    require_retrainable(fitted, place)
    if fitted.memory:
        task = task_from(Ledger.of(fitted), fitted, Journal(), place, {})
        return replace(task, network=fitted.network, saved=fitted)
    return Task(
        fitted.network, fitted.recipe, fitted.scope, statistics=fitted.statistics, saved=fitted
    )

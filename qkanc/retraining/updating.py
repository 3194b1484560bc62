"""A trained model and some changes to its rows, to a task that needs none of the old ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

from qkanc.base.errors import Diagnostic, InputError, Place
from qkanc.language.checker import check_scope
from qkanc.language.sample import Sample
from qkanc.language.spec import HoldoutSpec, Spec
from qkanc.model.batches import FINGERPRINT, ROWS, Batch, Batches
from qkanc.model.fitted import Fitted
from qkanc.model.journal import Journal
from qkanc.model.ledger import Ledger, require_retrainable
from qkanc.model.sets import open_for
from qkanc.network.network import spell
from qkanc.network.rows import Tally
from qkanc.retraining.adapting import adapt
from qkanc.retraining.categories import add_categories, carried_points, declared_categories
from qkanc.retraining.intake import Intake
from qkanc.retraining.misfits import (
    new_categories,
    new_category_error,
    refuse_far_rows,
    rows_warnings,
)
from qkanc.retraining.removing import AGAIN, Removal
from qkanc.statistics.cluster import Cluster
from qkanc.statistics.totals import MANY_ROWS, rounding_share
from qkanc.training.task import Task

_CATEGORIES_SHOWN = 8


@dataclass(frozen=True)
class Changes:
    """In the order in which they are made. Each item of a list is a set's name and one batch.

    `cleared` names sets that are emptied first. `seed` draws generated rows.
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
    """One batch that came or went."""

    action: str
    set: str
    label: str
    tally: Tally


@dataclass(eq=False)
class Update:
    """Makes the changes, or refuses. Either way the model that it was given stays as it is."""

    fitted: Fitted
    changes: Changes
    cluster: Cluster | None = None
    place: Place | None = None
    entries: list[BatchChange] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)

    def task(self) -> Task:
        fitted, changes, journal = self.fitted, self.changes, Journal()
        require_retrainable(fitted, self.place)
        if not (isinstance(changes.decay, Real) and 0 <= changes.decay <= 1):
            hint = "give a number from 0, which forgets every row, to 1, which forgets nothing"
            raise InputError(f"the decay is {changes.decay!r}", hint=hint)
        ledger = Ledger.of(fitted)
        if changes.spec:
            adapt(ledger, changes.spec, check_scope(fitted.scope))
        ledger.decay(float(changes.decay))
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
        if changes.remove and not ledger.is_exact_enough():
            raise InputError(
                "these rows cannot be removed exactly: rounding would leave too much of them in "
                "what remains",
                Place(self.entries[0].label),
                "remove whole batches, each with its rows in the order in which they were added, "
                "or train again on the rows that remain",
            )
        task = task_from(ledger, fitted, journal, self.place)
        scope = changes.spec.scope if changes.spec else fitted.scope
        return replace(task, scope=scope, warnings=tuple(self.warnings))

    def _intake(self, ledger: Ledger, name: str, given: Any) -> Intake:
        if isinstance(given, HoldoutSpec):
            raise InputError("a holdout is not rows", given.place, "give a table or a sample")
        seed = self.changes.seed
        recipe = ledger.recipe if seed is None else replace(ledger.recipe, seed=seed)
        source = open_for(ledger.network, recipe, given, f"given {name}")
        return Intake(ledger, name, source, self.cluster)

    def _leaving(self, ledger: Ledger, name: str, given: Any) -> Intake:
        """With `seed = auto`, a sample is the one that an update added, or else the file's own."""
        intake = self._intake(ledger, name, given)
        if not isinstance(given, Sample):
            return intake
        batch = intake.read(0)
        if ledger.batches[name].find(batch.fingerprint, batch.tally.rows):
            return intake
        source = open_for(ledger.network, ledger.recipe, given, name)
        return Intake(ledger, name, source, self.cluster)

    def _add(self, ledger: Ledger, name: str, intake: Intake) -> None:
        batches = ledger.batches[name]
        batch = intake.read(batches.seen)
        if batch.tally.unknown_level and self._learn_categories(ledger, name, intake, batch):
            batch = intake.read(batches.seen)
        if not self.changes.again:
            self._refuse_repeats(batches, intake, batch)
        if not self.changes.clamp:
            for learnt in _learnt_sets(ledger, name, batch):
                refuse_far_rows(ledger, learnt, intake, batch.sets[learnt])
        if (restored := batches.with_part_undone(batch)) is None:
            ledger.batches[name], sets = batches.with_added(batch), batch.sets
        else:  # the rounding of these sums stays when the rows leave with their batch
            ledger.batches[name], sets = restored, intake.read(0, ledger.centres).sets
            sets = {fed: own.doubted(rounding_share(own.tally.rows)) for fed, own in sets.items()}
        for fed, totals in sets.items():
            ledger.totals[fed] = ledger.totals[fed].plus(totals)
        self.entries.append(BatchChange("added", name, intake.place.file, batch.tally))
        self.warnings += rows_warnings(batch.tally, intake.place)

    def _refuse_repeats(self, batches: Batches, intake: Intake, batch: Batch) -> None:
        rows = batch.tally.rows
        if batches.find(batch.fingerprint, rows):
            these = "this row is" if rows == 1 else f"these {rows:,} rows are"
            message = f"{these} in the model already, and would count twice"
            raise InputError(message, intake.place, f"give new rows; {AGAIN}")
        # A table that has grown begins with the oldest batch.
        oldest = int(batches.marks[ROWS, 0]) if len(batches) else 0
        is_longer = MANY_ROWS <= oldest < rows and self.cluster is None
        if is_longer and intake.fingerprint_of_first(oldest) == int(batches.marks[FINGERPRINT, 0]):
            raise InputError(
                f"the first {oldest:,} of these rows are in the model already, and would count "
                "twice",
                intake.place,
                f"give only the new rows, or forget the old ones with `--decay 0`; {AGAIN}",
            )

    def _learn_categories(self, ledger: Ledger, name: str, intake: Intake, batch: Batch) -> bool:
        """Whether the model took the new categories. Only held-out rows can do without them."""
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

    def _remove(self, ledger: Ledger, name: str, intake: Intake) -> None:
        removal = Removal(ledger, name, intake, self.changes.again)
        self.entries.append(BatchChange("removed", name, intake.place.file, removal.make()))
        self.warnings += removal.warnings


def _learnt_sets(ledger: Ledger, name: str, batch: Batch) -> list[str]:
    learnt = {name, *(term.set for term in ledger.recipe.errors)}
    return [each for each in batch.sets if each in learnt]


def task_from(ledger: Ledger, fitted: Fitted, journal: Journal, place: Place | None) -> Task:
    """A task with the ledger's statistics, which starts from this model's curves."""
    for name in (str(term.set) for term in ledger.recipe.errors):
        if name not in ledger.totals or not ledger.totals[name].tally.rows:
            option = "--add" if name == "train" else f"--add-{name}"
            message = f"the model would be left with no `{name}` rows"
            raise InputError(message, place, f"give some in the same update, with `{option}`")
    network, statistics = ledger.accounts()
    journal.record("new statistics", None)
    start = network.wiring.to_coordinates(carried_points(fitted, network))
    stages = tuple(journal.stages)
    return Task(
        network, ledger.recipe, fitted.scope, statistics=statistics, start=start, stages=stages
    )


def standing_task(fitted: Fitted, place: Place | None = None) -> Task:
    """The task that this model answers: its statistics, on its own lattice and weights."""
    require_retrainable(fitted, place)
    return Task(
        fitted.network, fitted.recipe, fitted.scope, statistics=fitted.statistics, saved=fitted
    )

"""Keeps a model's history through an update, and says when the model no longer suits its stream."""

from collections import Counter
from collections.abc import Sequence
from math import exp, isfinite, log

from qkanc.base.errors import Diagnostic, DriftWarning, Place, QkancWarning, RefitWarning
from qkanc.language.checker import check_scope
from qkanc.model.batches import FINGERPRINT, Batches
from qkanc.model.fitted import Fitted
from qkanc.model.history import BatchError, History
from qkanc.network import defaults
from qkanc.retraining import drift
from qkanc.statistics.totals import MANY_ROWS

# A fresh fit is considered each time that the rows held have grown by this factor.
_GROWTH, _APPROXIMATE_GROWTH = 8, 2
# With fewer watched batches than this, new ones are compared with the rows held, where possible.
_FEWEST_COMPARED = 3
_TINY = 1e-150
# Rows with no noise leave an error that comes from rounding, and varies by chance from fit to fit.
_NEGLIGIBLE = 1e-2
_WAYS_OUT = (
    "let old rows fade with `--decay` (`decay=`), keep a sliding window with `--remove`, "
    "or train again on recent rows"
)


class Monitor:
    """Tell it an update's changes to the training rows, in order. `fitted` is the old model."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted, self._history = fitted, _begun(fitted)
        self._power = 2 if fitted.recipe.loss.is_squared_error else 1
        self._has_forgotten = False
        self.warnings: list[QkancWarning] = []

    def decay(self, factor: float) -> None:
        if not factor:
            self._history, self._has_forgotten = self._history.emptied(), True

    def remove(self, before: Batches, after: Batches, rows: int) -> None:
        """Drop the entries that could tell of rows that have left."""
        gone = Counter(before.marks[FINGERPRINT].tolist())
        gone -= Counter(after.marks[FINGERPRINT].tolist())
        # Rows that are no batch may be in any entry, and a few rows show in later controls.
        if not gone or rows < MANY_ROWS:
            self._history = self._history.emptied()
        for fingerprint in gone.elements():
            self._history = self._history.without(fingerprint)

    def add(self, found: BatchError, place: Place | None, fingerprint: int = 0) -> BatchError:
        """Record the old model's error on a new batch. Return it, marked if it proves drift."""
        # The error of a few rows would give away their targets.
        if found.rows < MANY_ROWS or not isfinite(found.error + found.control):
            return found
        if self._has_forgotten or found.error < _NEGLIGIBLE * found.control:
            self._history = self._history.without_evidence()
        else:
            found = self._tested(found, place)
        error, control = (float(f"{each:.4g}") for each in (found.error, found.control))
        accuracy = found.accuracy and round(found.accuracy, 4)
        entry = BatchError(found.rows, error, control, accuracy, found.drifted)
        self._history = self._history.with_added(entry, fingerprint)
        if self._has_forgotten:  # that error belongs to a model of other rows
            self._history = self._history.restarted()
        return found

    def finished(self, rows: float) -> History:
        """The new model's history. It holds this many `rows`, each counted as decay has left it."""
        history = self._history
        growth = _GROWTH if self._fitted.statistics else _APPROXIMATE_GROWTH
        if not history.first_rows or rows < growth * history.checked_rows:
            return history
        if outgrown := _outgrown(self._fitted, history.first_rows, int(rows)):
            message = (
                f"a fresh fit would probably pay: {outgrown} for "
                f"{history.first_rows:,} rows, and it now holds {int(rows):,}"
            )
            hint = "train again on all the rows, with `qkanc run --force`"
            self.warnings.append(RefitWarning(str(Diagnostic(message, hint=hint))))
        return history._replace(checked_rows=int(rows))

    def _tested(self, found: BatchError, place: Place | None) -> BatchError:
        history = self._history
        watched = history.entries[len(history.entries) - history.watched :]
        cleared = history.watched - history.suspect
        levels = self._levels(watched[:cleared][-drift.MOST_COMPARED :])
        baseline = history.baseline
        is_early = len(levels) < _FEWEST_COMPARED and not any(each.drifted for each in watched)
        if is_early and not history.suspect:  # or the rows held would include the suspect ones
            baseline = _held_level(self._fitted)
        levels = [baseline] if baseline else levels
        if not levels:
            return found
        usual, variance = drift.usual_level(levels, self._levels(watched[cleared:]))
        evidence = drift.evidence_after(history.evidence, self._levels([found])[0], usual, variance)
        if evidence < drift.THRESHOLD:
            history = history._replace(
                suspect=history.suspect + 1, evidence=round(evidence, 2), baseline=baseline
            )
            self._history = history if evidence else history.without_evidence()
            return found
        # From here on this batch's error is the usual one, so only a further rise is reported.
        self._history = history.restarted()
        if not any(isinstance(each, DriftWarning) for each in self.warnings):
            message = (
                f"the stream has drifted: the {self._fitted.recipe.loss.measure} on new batches "
                f"has risen from about {exp(usual[0] / self._power):.3g} to {found.error:.3g}"
            )
            hint = _WAYS_OUT
            if not self._fitted.statistics:
                hint = hint.replace(" keep a sliding window with `--remove`,", "")
            self.warnings.append(DriftWarning(str(Diagnostic(message, place, hint))))
        return found._replace(drifted=True)

    def _levels(self, entries: Sequence[BatchError]) -> list[drift.Level]:
        return [(self._power * log(each.error + _TINY), each.rows) for each in entries]


def merged_history(models: Sequence[Fitted]) -> History:
    """The models' entries, one model after another. The test for drift starts again."""
    history = _begun(models[0])
    for other in (each.history for each in models[1:]):
        known = set(zip(history.entries, history.fingerprints, strict=True))
        for pair in zip(other.entries, other.fingerprints, strict=True):
            history = history if pair in known else history.with_added(*pair)
    return history.restarted()


def _begun(fitted: Fitted) -> History:
    if fitted.history.first_rows:
        return fitted.history
    rows = int(train.effective_rows) if (train := fitted.counted.get("train")) else 0
    return fitted.history._replace(first_rows=rows, checked_rows=rows)


def _held_level(fitted: Fitted) -> drift.Level | None:
    """The loss to expect on new rows, from that on the rows held: Akaike's final prediction error.

    A model without statistics fits its rows too closely for that.
    """
    train, points = fitted.statistics.get("train"), fitted.network.wiring.size
    loss = fitted.metrics.get("train", {}).get(fitted.recipe.loss.name)
    if not (train and loss and loss > 0 and (rows := train.effective_rows) > 2 * points):
        return None
    return round(log(loss * (rows + points) / (rows - points)), 3), round(rows - points)


def _outgrown(fitted: Fitted, first_rows: int, rows: int) -> str | None:
    """What a fit of this many rows would do better, if anything."""
    if not fitted.statistics:
        return "the model's updates are approximate, its last full fit was"
    model = check_scope(fitted.scope).model
    if not (model and model.layers):
        return "the model's layers were chosen"
    if model.layers[0].options.curve or any(rule.options.curve for rule in model.layers[0].rules):
        return None
    edges = len(fitted.network.wiring.edges)
    is_finer = defaults.intervals(rows, edges) >= 1.5 * defaults.intervals(first_rows, edges)
    return "the model's curves were chosen" if is_finer else None

"""What is to be trained: a model file's network, resolved against its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from qkanc.base.deferred import Deferred
from qkanc.base.errors import Diagnostic, InputError, Place
from qkanc.data import Selection, Source, Table
from qkanc.fitting.held_out import HeldOut
from qkanc.fitting.suitability import suits_members, suits_relevance
from qkanc.fitting.tuning import Style
from qkanc.intervals.calibration import Calibration
from qkanc.language.scope import Scope
from qkanc.language.spec import Spec
from qkanc.lowering.size import MOST_VARIABLES, bqm_variables
from qkanc.model.choice import Choice, why_not_exact
from qkanc.model.history import History
from qkanc.model.journal import Stage
from qkanc.model.memory import Memory
from qkanc.model.recipe import Recipe, why_no_exact_statistics
from qkanc.network.network import Network
from qkanc.objective.mean_loss import MeanLoss
from qkanc.objective.rows import Rows

if TYPE_CHECKING:
    from qkanc.model.fitted import Fitted
    from qkanc.statistics.cluster import Cluster
    from qkanc.statistics.sums import Statistics


@dataclass(frozen=True, eq=False)
class Lineage:
    """What intervals are calibrated on: a `sample` of new rows, and `earlier` models' errors."""

    sample: Sequence[Table] | Rows = ()
    earlier: Deferred[Calibration | None] | None = None
    has_removed: bool = False
    has_forgotten: bool = False


@dataclass(frozen=True, eq=False)
class Origin:
    """The model file and the open sets that a task was made from."""

    spec: Spec
    sources: Mapping[str, Source]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(None), ()  # a frame may not be picklable


@dataclass(frozen=True, eq=False)
class Task:
    """A network, an objective and rows. `driver.Driver` trains it.

    A first training has `sets` of rows, each with its column of `weights` if it has one. A
    retraining has `statistics` in their place, or else a `loss` and a `memory`. It may have
    coordinates to `start` from, as may a task under a budget. With `saved`, the lattice and the
    `auto` weights are that model's, and nothing is fitted anew. `stages` records any work that went
    into making the task. If its layers were chosen, it has the `choice`, and the `styles` that were
    found best for its members, with what they predicted in their `trial`.
    """

    network: Network
    recipe: Recipe
    scope: Scope
    sets: Mapping[str, Selection] = field(default_factory=dict)
    weights: Mapping[str, str | None] = field(default_factory=dict)
    training_rows: int = 0
    cluster: "Cluster | None" = None
    statistics: "Mapping[str, Statistics]" = field(default_factory=dict)
    start: np.ndarray | None = None
    saved: "Fitted | None" = None
    stages: tuple[Stage, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()
    choice: Choice | None = None
    styles: tuple[Style, ...] = ()
    history: History = field(default_factory=History)
    loss: MeanLoss | None = None
    memory: Memory | None = None
    trial: HeldOut | None = None
    lineage: Lineage | None = None
    origin: Origin | None = None
    held_out: "Task | None" = None  # under `refit`, the task that keeps the test rows apart

    @property
    def is_fitted_by_members(self) -> bool:
        if self.memory and not self.memory.styles:  # its nodes were not fitted as members
            return False
        wiring = self.network.wiring
        goes_on = self.memory and suits_relevance(wiring, self.recipe, 0)
        if self.has_statistics or not (goes_on or suits_members(wiring, self.recipe)):
            return False
        return not any(edge.is_off for edge in wiring.edges)  # a member trains every curve

    def is_fitted_by_relevance(self, rows: float) -> bool:
        """Gauss-Newton keeps the small networks, whose exact BQM must have the fit as its best."""
        wiring, rows = self.network.wiring, 0 if self.has_statistics else rows
        return wiring.bit_count > MOST_VARIABLES and suits_relevance(wiring, self.recipe, rows)

    @property
    def has_statistics(self) -> bool:
        return not self.memory and why_no_exact_statistics(self.network, self.recipe) is None

    def why_no_bqm(self) -> tuple[str, str] | None:
        """Why there is no exact BQM, and how to fix that; None if there is one."""
        wiring = self.network.wiring
        if wiring.outer_degree is not None and (size := bqm_variables(wiring)) > MOST_VARIABLES:
            about = f"about {size:,}" if size < 10**12 else f"over 10^{len(str(size)) - 1}"
            return (
                f"it would take {about} variables ({wiring.bit_count:,} of them bits), "
                f"and the limit is {MOST_VARIABLES:,}",
                "use fewer bits, nodes or degrees",
            )
        reason = why_not_exact(self.network, self.recipe, self.choice)
        if self.memory and not reason:
            return "it was trained without statistics", "train it again"
        return reason

    def require_bqm(self, place: Place | None = None) -> None:
        if reason := self.why_no_bqm():
            is_for_chip = self.recipe.budget and self.recipe.budget.needs_exact_bqm
            other = "a budget in `bits`" if is_for_chip else "`strategy = stepwise`"
            hint = f"use {other}, or {reason[1]}"
            raise InputError(f"this model cannot be one BQM: {reason[0]}", place, hint)

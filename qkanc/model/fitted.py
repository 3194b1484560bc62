"""A trained model: all that is saved, and all that the back ends read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from qkanc.base.deferred import Deferred
from qkanc.base.errors import QkancError
from qkanc.intervals.calibration import Calibration
from qkanc.language.scope import Scope
from qkanc.model.choice import Choice
from qkanc.model.history import History
from qkanc.model.journal import Stage
from qkanc.model.memory import Memory
from qkanc.model.recipe import Recipe
from qkanc.network.averages import Averaged, with_averages
from qkanc.network.lattice import Lattice
from qkanc.network.network import Network
from qkanc.network.wiring import Edge, Wiring
from qkanc.statistics.sums import Statistics

# Metrics by name. With two classes, the key POSITIVE gives the one that precision and recall use.
Metrics = dict[str, Any]
POSITIVE = "positive_class"


@dataclass(frozen=True)
class Outcome:
    """How training went. `relaxed` is the objective of the continuous fit, if one was made.

    `usage` has a sampler's figures, and `bqm` the size of the exact BQM if the run made one. Those
    two and the `notes` are not saved.
    """

    value: float
    lower_bound: float | None
    relaxed: float | None
    solver: str
    stages: tuple[Stage, ...]
    usage: Mapping[str, object] = field(default_factory=dict)
    bqm: Mapping[str, Any] | None = None
    notes: tuple[str, ...] = ()
    interrupted: bool = False
    choice: Choice | None = None


@dataclass(frozen=True, eq=False)
class Fitted:
    """A trained model. `weights` has each regulariser's weight by edge, with `auto` resolved.

    It is updated from its `statistics`, or if it can have none, from its `memory`. A copy that only
    predicts has neither, and keeps the `mean_terms` that contributions are measured from. Its
    intervals come from its `calibration`. Until it is saved, it knows the fingerprints of the
    batches that it has `forgotten` by a decay of 0.
    """

    network: Network
    lattice: Lattice
    levels: np.ndarray
    recipe: Recipe
    scope: Scope
    weights: Mapping[str, np.ndarray]
    statistics: Mapping[str, Statistics]
    outcome: Outcome
    metrics: Mapping[str, Metrics] = field(default_factory=dict)
    history: History = field(default_factory=History)
    memory: Memory | None = None
    calibration: "Deferred[Calibration | None] | None" = field(default=None, kw_only=True)
    mean_terms: np.ndarray | None = None
    forgotten: frozenset[int] = frozenset()

    @property
    def counted(self) -> Mapping[str, Statistics]:
        """The statistics that know the model's batches. Without any, it cannot be updated."""
        return self.memory.counts if self.memory else self.statistics

    @cached_property
    def coordinates(self) -> np.ndarray:
        return self.lattice.values(self.levels)

    @cached_property
    def points(self) -> np.ndarray:
        """Every control point, in the wiring's order."""
        return self.network.wiring.to_points(self.coordinates)

    @cached_property
    def curves(self) -> list[tuple[Edge, np.ndarray]]:
        """Each curve in use, with its control points."""
        return self._in_use(self.network.wiring, self.points)

    @cached_property
    def averaged(self) -> Averaged:
        """The network and the points to predict with, which serve unknown categories too."""
        # The shares are those of the training rows, and other rows may have taught a category.
        only_train = all(term.set == "train" for term in self.recipe.errors)
        return with_averages(self.network, self.points, only_train)

    @cached_property
    def averaged_curves(self) -> list[tuple[Edge, np.ndarray]]:
        """`curves`, as they are in `averaged`."""
        return self._in_use(self.averaged.network.wiring, self.averaged.points)

    def is_scored_by(self, name: str) -> bool:
        """Whether a set's statistics give the errors of `predict`. They know of no averages."""
        tally, classes = self.statistics[name].tally, [e for e in self.network.inputs if e.shares]
        is_unlearnt = name != "train" and any(0 in each.shares for each in classes)
        return not (classes and (tally.unknown_level or tally.filled or is_unlearnt))

    def _in_use(self, wiring: Wiring, points: np.ndarray) -> list[tuple[Edge, np.ndarray]]:
        in_use = np.flatnonzero(self.lattice.edges_in_use(self.network.wiring))
        return [(wiring.edges[index], points[wiring.points[index]]) for index in in_use]


def finished(fitted: Fitted) -> Fitted:
    """Raise if the run was cut short: its best model so far must not pass for a solver's result."""
    if fitted.outcome.interrupted:
        raise KeyboardInterrupt
    if failure := fitted.outcome.usage.get("failure"):
        raise QkancError(str(failure))
    return fitted

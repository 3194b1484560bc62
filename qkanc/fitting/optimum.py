"""The best model on a lattice, with a proof or a lower bound.

The layer in which the objective is a convex quadratic is searched by branch and bound, for each
setting of the other layers that a quick bound does not rule out.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from qkanc.base import progress
from qkanc.fitting.annealing import anneal_levels
from qkanc.fitting.branch_and_bound import BranchAndBound, Budget
from qkanc.fitting.candidates import lowest, scored
from qkanc.fitting.linear_layer import forms_of, linear_points, rules_of
from qkanc.fitting.monotone import ceilings, hold_shapes
from qkanc.fitting.relaxation import Quadratic
from qkanc.network.lattice import Lattice
from qkanc.objective.objective import Objective
from qkanc.objective.statistics_loss import StatisticsLoss
from qkanc.solvers.exact import NODES

# The search ignores models that are better by less than this share of the objective, plus this
# share of the quadratic's terms, whose sum is rounded.
_TOLERANCE, _ROUNDING = 1e-7, 1e-15
# It counts as a proof if that is within this share of the objective, plus this one of the variance.
_PROVEN, _NEGLIGIBLE = 1e-6, 1e-10
_MOST_LISTED = 1024  # settings of the linear layer that are quicker to list than to search
_BATCH_CELLS, _NODES_A_CELL = 1 << 17, 3


@dataclass(frozen=True, eq=False)
class Optimum:
    """The best levels found, and their objective. No model on the lattice is below the bound.

    A search that `is_complete` is a proof, unless ranges are so wide that rounding errors show.
    """

    levels: np.ndarray
    value: float
    lower_bound: float
    is_proven: bool
    is_complete: bool
    nodes: int
    is_interrupted: bool

    @property
    def gap(self) -> float:
        """The share of the objective that a better model could save."""
        return 0.0 if self.is_proven else 1 - self.lower_bound / self.value


def prove_optimum(
    objective: Objective, lattice: Lattice, levels: np.ndarray, nodes: int = NODES, seed: int = 0
) -> Optimum:
    """Search the whole lattice from `levels`, until the proof, the limit of `nodes`, or Ctrl-C.

    The objective must be a squared error that comes from statistics.
    """
    with progress.task("Branch and bound", nodes) as advance:
        proof, is_interrupted = _Proof(objective, lattice, levels, Budget(nodes, advance)), False
        try:
            proof.offer(
                anneal_levels(objective, scored(objective, lattice, proof.best.levels), 1.0, seed)[
                    0
                ]
            )
            proof.run()
        except KeyboardInterrupt:
            is_interrupted = True
    levels, value = proof.best.levels, float(proof.best.value)
    bound = value * (1 - _TOLERANCE) - proof.rounding if proof.is_complete else proof.bound
    is_proven = bool(value - bound <= _PROVEN * value + _NEGLIGIBLE * objective.loss.variance)
    bound, spent = value if is_proven else float(max(bound, proof.bound)), proof.budget.spent
    return Optimum(levels, value, bound, is_proven, proof.is_complete, spent, is_interrupted)


class _Proof:
    """The state of a search. `best` and `bound` hold at every moment."""

    def __init__(
        self, objective: Objective, lattice: Lattice, levels: np.ndarray, budget: Budget
    ) -> None:
        assert isinstance(objective.loss, StatisticsLoss)
        self._objective, self._lattice, squares = objective, lattice, objective.loss.squares
        self.budget, self.best = budget, scored(objective, lattice, levels)
        self.bound, self.is_complete = squares.lower_bound + objective.constant, False
        self.rounding = 0.0  # how far rounding errors may have moved the objective
        wiring = objective.wiring
        self._linear = linear_points(wiring, lattice)
        self._listed = np.setdiff1d(np.flatnonzero(lattice.top), self._linear)
        self._count, width = prod((lattice.top[self._listed] + 1).tolist()), len(self._linear) + 1
        # The size of one setting's arrays.
        self._cells = width * (len(squares.factor) * max(wiring.widths[1:]) + width)

    def offer(self, levels: np.ndarray) -> None:
        self.best = lowest(self.best, scored(self._objective, self._lattice, levels))

    def run(self) -> None:
        if len(self._listed) and self._count * self._cells * _NODES_A_CELL > self.budget.left:
            return  # the limit would come first, with nothing gained
        for settings in self._batches():
            if not self.budget.left:
                return
            forms = forms_of(self._objective, self._lattice, self._linear, settings)
            ends = np.append(1.0, self._lattice.top[self._linear])
            if not np.isfinite(rounding := _ROUNDING * (np.abs(forms) @ ends @ ends)).all():
                return
            bounds = self._quick_bounds(forms) if len(self._listed) else np.full(1, -np.inf)
            for index in np.argsort(bounds - rounding):
                if bounds[index] - rounding[index] >= self.best.value * (1 - _TOLERANCE):
                    break
                if not self._search(settings[index], forms[index], float(rounding[index])):
                    return
        self.is_complete = True

    def _batches(self) -> Iterator[np.ndarray]:
        """Every setting of the other layers, as rows of levels with the linear layer at 0."""
        top, wiring = self._lattice.top, self._objective.wiring
        size = max(_BATCH_CELLS // self._cells, 1)
        for start in range(0, self._count, size):
            rest = np.arange(start, min(start + size, self._count))
            settings = np.zeros((len(rest), wiring.size), int)
            for point in self._listed:
                rest, settings[:, point] = np.divmod(rest, top[point] + 1)
            for chain in map(wiring.chains.__getitem__, ceilings(wiring)):
                settings = settings[settings[:, chain].sum(axis=1) <= top[chain[0]]]
            if len(settings):
                yield settings
            self.budget.spend(len(rest) * self._cells * _NODES_A_CELL)

    def _quick_bounds(self, forms: np.ndarray) -> np.ndarray:
        """Each form's least value: over the levels if they are few, or else over real numbers."""
        top = self._lattice.top[self._linear]
        if prod((top + 1).tolist()) <= _MOST_LISTED:
            every = np.indices((1, *(top + 1))).reshape(len(top) + 1, -1).astype(float)
            every[0] = 1
            pairs = (every[:, None] * every).reshape(-1, every.shape[1])
            self.budget.spend(len(forms) * every.shape[1] // 8)
            return (forms.reshape(len(forms), -1) @ pairs).min(axis=1)
        # Taking a little x·(top - x) away makes a singular form definite, and keeps it a bound.
        least = 1e-6 * self.best.value / top**2.0 + 1e-300
        bends = np.einsum("ijj->ij", forms)[:, 1:] * 1e-10 + least
        hessians = forms[:, 1:, 1:] + bends[:, None] * np.eye(len(top))
        gradients = forms[:, 1:, :1] - (bends * top / 2)[..., None]
        return forms[:, 0, 0] - (gradients * np.linalg.solve(hessians, gradients)).sum(axis=(1, 2))

    def _search(self, setting: np.ndarray, form: np.ndarray, rounding: float) -> bool:
        """Search the linear layer under one setting of the others. Return whether that ended."""
        wiring, lattice, linear = self._objective.wiring, self._lattice, self._linear
        whole = Quadratic(form[0, 0], form[0, 1:], form[1:, 1:], lattice.top[linear])
        is_single = not len(self._listed)
        # The outputs of a single layer have nothing to do with each other.
        targets = wiring.ends[2][wiring.edge_of_point[linear]] * (wiring.depth == 1)
        parts = [np.flatnonzero(targets == each) for each in np.unique(targets)] or [targets]
        self.rounding = max(self.rounding, len(parts) * rounding)
        start, value = self.best.levels[linear], self.best.value

        def placed(base: np.ndarray, part: np.ndarray, own: np.ndarray) -> np.ndarray:
            levels = base.copy()
            levels[linear[part]] = own
            return levels

        def keeps_shapes(part: np.ndarray, own: np.ndarray) -> bool:
            levels = placed(setting, part, own)
            return bool((hold_shapes(wiring, lattice, levels) == levels).all())

        searches = []
        for part in parts:
            low, high = start.copy(), start.copy()
            low[part], high[part] = 0, whole.top[part]
            quadratic, is_allowed = whole.within(low, high), partial(keeps_shapes, part)
            rules = rules_of(wiring, linear[part], quadratic)
            searches.append(BranchAndBound(quadratic, rules, value, rounding, is_allowed))
        waiting = list(zip(parts, searches, strict=True))
        while waiting and self.budget.left:
            for part, search in waiting:
                # One part cannot tell how far the others will lower the objective.
                scale = self.bound / len(parts) if len(parts) > 1 else self.best.value
                before, search.tolerance = search.value, _TOLERANCE * scale + rounding
                search.step(self.budget)
                if search.levels is not None and search.value < before:
                    base = self.best.levels if is_single else setting
                    self.offer(placed(base, part, search.levels))
            if is_single:
                drop = sum(value - each.bound for each in searches)
                self.bound = max(self.bound, (value - drop) * (1 - _TOLERANCE) - self.rounding)
            waiting = [(part, search) for part, search in waiting if search.bound < search.value]
        return not waiting

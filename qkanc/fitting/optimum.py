"""The best model on a lattice, with a proof or a lower bound.

The squared error is a convex quadratic in the levels of the last layer, and in those of any layer
that only straight lines follow. That layer is searched by branch and bound, for each setting of
the others that a quick bound does not rule out.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from qkanc.base import progress
from qkanc.curves.basis import basis_matrix
from qkanc.fitting.annealing import anneal_levels
from qkanc.fitting.branch_and_bound import BranchAndBound, Budget
from qkanc.fitting.candidates import lowest, scored
from qkanc.fitting.closest_vector import Rules
from qkanc.fitting.monotone import ceilings, hold_shapes
from qkanc.fitting.relaxation import Quadratic
from qkanc.network.lattice import Lattice
from qkanc.network.wiring import Wiring
from qkanc.objective.objective import Objective
from qkanc.objective.statistics_loss import StatisticsLoss
from qkanc.solvers.exact import NODES

# The search ignores models that are better by less than this share of the objective, plus this
# share of the quadratic's terms, whose sum is rounded.
_TOLERANCE, _ROUNDING = 1e-7, 1e-15
# It counts as a proof if that is within this share of the objective, plus this one of the variance.
_PROVEN, _NEGLIGIBLE = 1e-6, 1e-10
_MOST_LISTED = 1024  # settings of the linear layer that are quicker to list than to search
_BATCH_CELLS = 1 << 17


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
            proof.offer(anneal_levels(objective, lattice, proof.best.levels, 1.0, seed)[0])
            proof.run()
        except KeyboardInterrupt:
            is_interrupted = True
    levels, value = proof.best.levels, float(proof.best.value)
    bound = value * (1 - _TOLERANCE) - proof.rounding if proof.is_complete else proof.bound
    is_proven = bool(value - bound <= _PROVEN * value + _NEGLIGIBLE * objective.loss.variance)
    bound, spent = value if is_proven else float(max(bound, proof.bound)), proof.budget.spent
    return Optimum(levels, value, bound, is_proven, proof.is_complete, spent, is_interrupted)


def linear_points(wiring: Wiring, lattice: Lattice) -> np.ndarray:
    """The free coordinates of the layer with most settings, of those the outputs are linear in."""
    bent = [edge.layer for edge in wiring.edges if edge.curve.polynomial_degree != 1]
    first = max(bent, default=0)
    layer = first + np.bincount(wiring.layer_of_point, np.log1p(lattice.top))[first:].argmax()
    return np.flatnonzero((wiring.layer_of_point == layer) & (lattice.top > 0))


def _rules(wiring: Wiring, among: np.ndarray, quadratic: Quadratic) -> Rules:
    """The rules for a search of the coordinates `among`.

    The levels of a curve under a ceiling are a group. Curves into one node with one step are twins,
    since the height that one gains another can lose.
    """
    groups, twins = np.arange(len(among)), np.zeros(len(among), int)
    alike: list[list[np.ndarray]] = []
    rows = np.column_stack([quadratic.gradient, quadratic.hessian])

    def are_twins(first: np.ndarray, second: np.ndarray) -> bool:
        difference = rows[first].sum(axis=0) - rows[second].sum(axis=0)
        return bool(np.abs(difference).max() <= 1e-12 * np.abs(rows[first]).max())

    for index in np.unique(wiring.edge_of_point[among]).tolist():
        edge, places = wiring.edges[index], np.flatnonzero(wiring.edge_of_point[among] == index)
        if index in ceilings(wiring):
            groups[places] = places[0]
        elif not edge.shape and edge.encoding.span and len(places) == edge.curve.size:
            height = places[np.array(edge.curve.constant) > 0]
            if kind := next((each for each in alike if are_twins(each[0], height)), None):
                kind.append(height)
            elif len(height):
                alike.append([height])
    for bit, height in enumerate(max(alike, key=len, default=[])[:62]):
        twins[height] = 1 << bit
    return Rules(quadratic.top, groups, twins)


class _Proof:
    """The state of a search. `best` and `bound` hold at every moment."""

    def __init__(
        self, objective: Objective, lattice: Lattice, levels: np.ndarray, budget: Budget
    ) -> None:
        assert isinstance(objective.loss, StatisticsLoss)
        self._objective, self._lattice, self._squares = objective, lattice, objective.loss.squares
        self.budget, self.best = budget, scored(objective, lattice, levels)
        self.bound, self.is_complete = self._squares.lower_bound + objective.constant, False
        self.rounding = 0.0  # how far rounding errors may have moved the objective
        wiring = objective.wiring
        self._linear = linear_points(wiring, lattice)
        self._listed = np.setdiff1d(np.flatnonzero(lattice.top), self._linear)
        self._count, width = prod((lattice.top[self._listed] + 1).tolist()), len(self._linear) + 1
        # The size of one setting's arrays, which is also about its cost in nodes.
        self._cells = width * (len(self._squares.factor) * max(wiring.widths[1:]) + width)

    def offer(self, levels: np.ndarray) -> None:
        self.best = lowest(self.best, scored(self._objective, self._lattice, levels))

    def run(self) -> None:
        if len(self._listed) and self._count * self._cells > self.budget.left:
            return  # the limit would come first, with nothing gained
        for settings in self._batches():
            if not self.budget.left:
                return
            forms, ends = self._forms(settings), np.append(1.0, self._lattice.top[self._linear])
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
            self.budget.spend(len(rest) * self._cells)

    def _forms(self, settings: np.ndarray) -> np.ndarray:
        """For each setting, Q such that the objective is mᵀQm, for m = (1, the linear levels)."""
        objective, lattice, squares = self._objective, self._lattice, self._squares
        wiring, linear, count = objective.wiring, self._linear, len(settings)
        # The network runs with the linear layer at 0, and then with each of its levels at the top.
        probes = np.zeros((len(linear) + 1, wiring.size), int)
        probes[np.arange(len(linear)) + 1, linear] = lattice.top[linear]
        probed, fixed = (wiring.to_points(lattice.values(each).T).T for each in (probes, settings))
        layer = wiring.layer_of_point[linear[0]] if len(linear) else -1
        values = {(0, k): each for k, each in enumerate(squares.interpolation.nodes.T)}
        roots, parts = objective.roots(), []
        for index, (edge, own) in enumerate(zip(wiring.edges, wiring.points, strict=True)):
            points = probed[None, :, own] if edge.layer == layer else fixed[:, None, own]
            source, target = values[edge.layer, edge.source], (edge.layer + 1, edge.target)
            basis = basis_matrix(edge.curve, source.ravel()).reshape(*source.shape, -1)
            values[target] = values.get(target, 0) + np.einsum("...ij,...j->...i", basis, points)
            if roots:
                parts.append(points @ roots[index].T)
        for k, (centre, stretch) in enumerate(zip(squares.centres, squares.stretches, strict=True)):
            outputs = values[wiring.depth, k] - centre
            parts.append(
                np.tensordot(outputs, squares.factor.T * stretch, 1) - squares.targets[:, k]
            )
        shape = count, len(probes)
        residuals = np.concatenate(
            [np.broadcast_to(p, (*shape, p.shape[2])) for p in parts], axis=2
        )
        residuals[:, 1:] = (residuals[:, 1:] - residuals[:, :1]) / lattice.top[linear, None]
        forms = residuals @ residuals.transpose(0, 2, 1)
        forms[:, 0, 0] += squares.remainder + objective.constant
        return forms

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
        bends = (
            np.einsum("ijj->ij", forms)[:, 1:] * 1e-10 + 1e-6 * self.best.value / top**2.0 + 1e-300
        )
        hessians = forms[:, 1:, 1:] + bends[:, None] * np.eye(len(top))
        gradients = forms[:, 1:, :1] - (bends * top / 2)[..., None]
        return forms[:, 0, 0] - (gradients * np.linalg.solve(hessians, gradients)).sum(axis=(1, 2))

    def _search(self, setting: np.ndarray, form: np.ndarray, rounding: float) -> bool:
        """Search the linear layer under one setting of the others. Return whether that ended."""
        wiring, lattice, linear = self._objective.wiring, self._lattice, self._linear
        whole = Quadratic(form[0, 0], form[0, 1:], form[1:, 1:], lattice.top[linear])
        # The outputs of a single layer have nothing to do with each other.
        is_single = not len(self._listed)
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
            rules = _rules(wiring, linear[part], quadratic)
            searches.append(BranchAndBound(quadratic, rules, value, rounding, is_allowed))
        waiting = list(zip(parts, searches, strict=True))
        while waiting and self.budget.left:
            for part, search in waiting:
                # One part cannot tell how far the others will lower the objective.
                scale = self.bound / len(parts) if len(parts) > 1 else self.best.value
                before, search.tolerance = search.value, _TOLERANCE * scale + rounding
                search.step(self.budget)
                if search.levels is not None and search.value < before:
                    self.offer(
                        placed(self.best.levels if is_single else setting, part, search.levels)
                    )
            if is_single:
                drop = sum(value - each.bound for each in searches)
                self.bound = max(self.bound, (value - drop) * (1 - _TOLERANCE) - self.rounding)
            waiting = [(part, search) for part, search in waiting if search.bound < search.value]
        return not waiting

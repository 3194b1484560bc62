"""One local search over the lattice, whose moves come only from a sampler's answers to windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from qkanc.fitting.candidates import Candidate, lowest, scored
from qkanc.fitting.ranges import Projection, refit_ranges
from qkanc.lowering.windows import WindowBqm, window
from qkanc.objective.blocks import blocks_of
from qkanc.objective.objective import Objective

if TYPE_CHECKING:
    import dimod

_CANDIDATES = 4  # moves of one job that are tried on the true objective
_FIRST_COST = 0.1  # of the target's variance
_FIRST_DAMPING, _LEAST_DAMPING = 1e-2, 1e-9
# Steps grow when over this share of the points that were asked move, and shrink under that one.
_MANY, _FEW, _RATE = 0.5, 0.15, 1.4


@dataclass(frozen=True, eq=False)
class Question:
    """The windows of one job, and the quadratic model that they were cut from, in levels.

    Each of `groups` holds one window's places in `points`.
    """

    windows: list[WindowBqm]
    groups: list[np.ndarray]
    points: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray
    is_finest: bool
    projection: Projection | None

    def change(self, shifts: np.ndarray, group: np.ndarray) -> np.ndarray:
        """The predicted change in the objective for each row of `shifts` to the points `group`."""
        curvature = self.hessian[np.ix_(group, group)]
        return ((2 * self.gradient[group] + shifts @ curvature) * shifts).sum(axis=1)


class Walker:
    """A trust-region descent, with an ask-and-tell interface: `ask` for windows, `tell` samples.

    Each point's step is sized so that its curvature alone would cost about `radius`². That keeps a
    window's biases within the few bits that an annealer resolves. A walker that starts `near` an
    optimum begins with steps of one level. If it `refits`, learnt ranges are refitted after every
    move, and a move's energy is that with every learnt `low` at its best.
    """

    def __init__(
        self, objective: Objective, model: Candidate, seed: int, near: bool, refits: bool
    ) -> None:
        self._refits = refits
        self.objective, self.model, lattice = objective, model, model.lattice
        self._random = np.random.default_rng(seed)
        self._radius = 0.0 if near else np.sqrt(_FIRST_COST * objective.loss.variance)
        self._damping = _FIRST_DAMPING if objective.wiring.depth > 1 else 0.0
        self._blocks = [b for b in blocks_of(objective.wiring) if lattice.top[b.points].any()]
        self._turn = self._asked_in_vain = 0

    @property
    def is_stuck(self) -> bool:
        """Whether as many points as there are have been offered their smallest step in vain."""
        return bool(self._asked_in_vain >= np.count_nonzero(self.model.lattice.top))

    def ask(self, count: int, variables: int) -> Question:
        """Up to `count` windows that share no point, of at most `variables` each."""
        lattice, block = self.model.lattice, self._blocks[self._turn % len(self._blocks)]
        self._turn += 1
        free = np.flatnonzero(lattice.top[block.points])
        points = block.points[free]
        step, top, levels = lattice.step[points], lattice.top[points], self.model.levels[points]
        objective, projection = self.objective, None
        quadratic = objective.quadratic_model(self.model.coordinates, block).restricted(free)
        quadratic.hessian[np.diag_indices(len(free))] += (
            self._damping * objective.point_units[points]
        )
        if self._refits:
            projection = Projection.of(quadratic, objective.wiring, lattice, points)
            quadratic = projection.model
        hessian, gradient = quadratic.hessian * (step * step[:, None]), quadratic.gradient * step

        stiffness = np.sqrt(np.maximum(hessian.diagonal(), 1e-6 * hessian.max() + 1e-300))
        strides = self._strides(stiffness, longest=np.maximum((top + 1) // 4, 1))
        up, down = np.minimum(strides, top - levels), np.minimum(strides, levels)
        promise = np.abs(gradient) / stiffness * (np.where(gradient < 0, up, down) > 0)
        groups = self._groups(
            hessian, stiffness, promise, count, np.minimum(top, 2), max(variables, 2)
        )
        windows = [
            window(points[g], up[g], down[g], quadratic.value, gradient[g], hessian[np.ix_(g, g)])
            for g in groups
        ]
        return Question(windows, groups, points, gradient, hessian, strides.max() == 1, projection)

    def _strides(self, stiffness: np.ndarray, longest: np.ndarray) -> np.ndarray:
        if (can_grow := longest > 1).any():  # beyond these radii, no stride changes
            least, most = stiffness[can_grow].min(), (stiffness * longest)[can_grow].max()
            self._radius = min(max(self._radius, least), most)
        return np.clip(np.rint(self._radius / stiffness), 1, longest).astype(np.int64)

    def _groups(
        self,
        hessian: np.ndarray,
        stiffness: np.ndarray,
        promise: np.ndarray,
        count: int,
        widths: np.ndarray,
        room: int,
    ) -> list[np.ndarray]:
        """Partition points into windows: promising ones first, each with those most coupled to it.

        Coupled points improve by moving against each other, which a sampler can find only if they
        share a window; and weakly coupled windows do not spoil each other's moves. A window has
        `room` for so many variables, of which each point takes its width.
        """
        if widths.sum() <= room:
            return [np.arange(len(promise))]
        jitter = np.exp(0.5 * self._random.standard_normal(len(promise)))
        priority = (promise / (promise.max() or 1) + 0.05) * jitter
        groups: list[np.ndarray] = []
        left = len(promise)
        while left and len(groups) < count:
            group, ties = list[int](), np.full(len(promise), 1e-3)
            while len(group) < left:
                if widths[[*group, chosen := int(np.argmax(ties * priority))]].sum() > room:
                    break
                group.append(chosen)
                priority[chosen] = -1
                ties += (hessian[chosen] / stiffness / stiffness[chosen]) ** 2
            groups.append(np.sort(group))
            left -= len(group)
        return groups

    def tell(self, question: Question, answers: "Sequence[dimod.SampleSet]") -> None:
        """Make the best of the sampled moves, if it lowers the true objective."""
        asked = np.concatenate(question.groups)
        offers = [
            each.moves.shifts(answer, question.points[group])
            for each, group, answer in zip(question.windows, question.groups, answers, strict=True)
        ]
        shifts = _combined(question, offers)[:, asked] if len(offers) > 1 else offers[0]
        shifts = shifts[shifts.any(axis=1)]
        changes, ranked = np.unique(question.change(shifts, asked), return_index=True)
        objective, model, predicted = self.objective, self.model, -changes.min(initial=0.0)
        moves = np.zeros((min(len(ranked), _CANDIDATES), len(question.points)), np.int64)
        moves[:, asked] = shifts[ranked[:_CANDIDATES]]
        found = lowest(*(self._moved(question, move) for move in moves)) if len(moves) else model
        gain = model.value - found.value
        if predicted > 0 and self._damping:
            easing = 1 / 3 if gain > 0.6 * predicted else 1 if gain > 0.25 * predicted else 3
            self._damping = max(self._damping * easing, _LEAST_DAMPING)
        if gain > 0:
            moved = np.count_nonzero(found.levels != model.levels) / len(asked)
            if moved > _MANY and gain > 0.5 * predicted:
                self._radius *= _RATE
            elif moved < _FEW:
                self._radius /= _RATE
            self.model, self._asked_in_vain = found, 0
        else:
            self._radius /= 2
            self._asked_in_vain += len(asked) * question.is_finest
        if self._refits and (gain > 0 or self._turn == 1):
            self.model = refit_ranges(objective, self.model, sweeps=1)

    def _moved(self, question: Question, move: np.ndarray) -> Candidate:
        lattice, levels, points = self.model.lattice, self.model.levels.copy(), question.points
        levels[points] += move
        if question.projection:
            lattice = question.projection.lattice_after(lattice, move * lattice.step[points])
        return scored(self.objective, lattice, levels)


def _combined(question: Question, offers: list[np.ndarray]) -> np.ndarray:
    """Combine the windows' samples into joint moves, greedily taking one or none from each.

    Each window was solved as if the others stood still. Moves from fewer windows are returned too,
    in case the quadratic model does not hold for all their moves together.
    """
    groups = question.groups
    offers = [np.vstack([0 * own[:1], own]) for own in offers]
    alone = [question.change(own, group) for own, group in zip(offers, groups, strict=True)]
    order = np.argsort([changes.min() for changes in alone], kind="stable").tolist()
    total = np.zeros(len(question.points), np.int64)
    for index in order * 2:
        group = groups[index]
        total[group] = 0
        clash = 2 * offers[index] @ (question.hessian[group] @ total)
        total[group] = offers[index][np.argmin(alone[index] + clash)]
    shifts = np.zeros((_CANDIDATES, len(total)), np.int64)
    for halvings, row in enumerate(shifts):
        kept = np.concatenate([groups[index] for index in order[: len(order) >> halvings or 1]])
        row[kept] = total[kept]
    return shifts

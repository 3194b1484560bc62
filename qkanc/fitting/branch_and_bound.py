"""The least of a convex quadratic over levels, with a proof.

The boxes of levels wait in the order of their bounds. Each gets a relaxation of its own and a short
enumeration under it, and is split in two if that does not end.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from heapq import heappop, heappush

import numpy as np
from scipy.linalg.lapack import dpotrf

from qkanc.base.progress import Advance
from qkanc.fitting.closest_vector import Enumeration, enumerate_levels
from qkanc.fitting.relaxation import Quadratic, Relaxation, first_relaxation, tightened
from qkanc.kernels.fixed_loops import Integers, Reals, fixed_loop

_VISITS_A_BOX = 400_000
_FIRST_STEPS, _LATER_STEPS = 40, 4
STATS = [0, 0]


@dataclass
class Budget:
    """Work, counted in nodes of the enumeration. Other steps count as the nodes of equal time."""

    limit: int
    advance: Advance = lambda amount: None
    spent: int = 0

    @property
    def left(self) -> int:
        return max(self.limit - self.spent, 0)

    def spend(self, nodes: int) -> None:
        self.spent += nodes
        self.advance(nodes)


@dataclass(frozen=True, order=True)
class _Box:
    bound: float
    low: np.ndarray = field(compare=False)
    high: np.ndarray = field(compare=False)
    parabolas: np.ndarray | None = field(compare=False)  # its parent's, in whole levels


class BranchAndBound:
    """A search for levels that beat `value` by more than `tolerance`. It can stop at any time.

    The levels of each of `groups` add up to its `room` at most, and `is_allowed` has the last word.
    """

    def __init__(
        self,
        quadratic: Quadratic,
        groups: np.ndarray,
        room: np.ndarray,
        value: float,
        tolerance: float,
        is_allowed: Callable[[np.ndarray], bool],
    ) -> None:
        self._quadratic, self._groups, self._room = quadratic, groups, room
        self._tolerance, self._is_allowed = tolerance, is_allowed
        self.value = value
        self.levels: np.ndarray | None = None
        self._boxes = [_Box(-np.inf, np.zeros_like(quadratic.top), quadratic.top, None)]

    @property
    def bound(self) -> float:
        """No levels are better than this. It is `value` once the search has ended."""
        is_open = self._boxes and self._boxes[0].bound < self.value - self._tolerance
        return self._boxes[0].bound if is_open else self.value

    def step(self, budget: Budget) -> None:
        """Settle or split the box with the lowest bound. It stays until then, in case of Ctrl-C."""
        halves, boxes = self._halves(self._boxes[0], budget), self._boxes.copy()
        heappop(boxes)
        for half in halves:
            heappush(boxes, half)
        self._boxes = boxes

    def _offer(self, levels: np.ndarray) -> bool:
        if (value := self._quadratic.at(levels)) < self.value:
            if not self._is_allowed(levels):
                return False
            self.levels, self.value = levels, value
        return True

    def _halves(self, box: _Box, budget: Budget) -> list[_Box]:
        low, room = box.low, self._room - np.bincount(self._groups, box.low, len(self._room))
        high = np.minimum(box.high, low + room.astype(int)[self._groups])
        free, cutoff = np.flatnonzero(high > low), self.value - self._tolerance
        size = len(free)
        step_cost = 20_000 + size**3 // 16
        budget.spend(step_cost)
        if not size:
            self._offer(low)
            return []
        quadratic, relaxation = self._quadratic.within(low, high), None
        if box.parabolas is not None:
            bends, slopes = box.parabolas[:, free]
            relaxation = Relaxation.of(quadratic, bends, slopes + 2 * bends * low[free])
        steps = _LATER_STEPS if relaxation else _FIRST_STEPS
        if not relaxation:
            relaxation = first_relaxation(quadratic, self._tolerance)
            relaxation = first_relaxation(quadratic, max(cutoff - relaxation.bound, 0) / 4)
        if np.log1p(quadratic.top).sum() > np.log(step_cost):  # or listing them all is quicker
            steps = min(steps, budget.left // step_cost)
            relaxation, steps = tightened(quadratic, relaxation, cutoff, steps)
            budget.spend(steps * step_cost)
            STATS[1] += steps
        STATS[0] += 1
        if relaxation.bound >= cutoff:
            return []

        order = _order(relaxation, quadratic.top, cutoff - relaxation.bound)
        visits = min(_VISITS_A_BOX, budget.left)
        found = _enumerated(quadratic, relaxation, order, self._groups[free], room, cutoff, visits)
        budget.spend(found.visits)
        levels = low.copy()
        if found.levels is not None:
            levels[free[order]] += found.levels
        if (found.levels is None or self._offer(levels)) and found.is_complete:
            return []

        first = _branching(relaxation, quadratic.top, order)
        middle = low[free[first]] + int(
            np.clip(relaxation.centre[first], 0, quadratic.top[first] - 1)
        )
        lower, upper, parabolas = high.copy(), low.copy(), np.zeros((2, len(low)))
        lower[free[first]], upper[free[first]] = middle, middle + 1
        bends, slopes, _ = relaxation.terms
        parabolas[:, free] = bends, slopes - 2 * bends * low[free]
        bound = max(box.bound, relaxation.bound)
        return [_Box(bound, low, lower, parabolas), _Box(bound, upper, high, parabolas)]


def _branching(relaxation: Relaxation, top: np.ndarray, order: np.ndarray) -> int:
    return int(order[-1])


def _enumerated(
    quadratic: Quadratic,
    relaxation: Relaxation,
    order: np.ndarray,
    groups: np.ndarray,
    room: np.ndarray,
    cutoff: float,
    visits: int,
) -> Enumeration:
    terms, centre = relaxation.terms[:, order], relaxation.centre[order]
    triangle, failed = dpotrf(quadratic.hessian[order][:, order] - np.diag(terms[0]))
    if failed:  # by rounding alone
        triangle = np.linalg.qr(relaxation.triangle[:, order], mode="r")
    top, gap = quadratic.top[order], cutoff - relaxation.bound
    return enumerate_levels(triangle, centre, terms, top, groups[order], room, gap, visits)


def _order(relaxation: Relaxation, top: np.ndarray, gap: float) -> np.ndarray:
    """The coordinates, the last being the one that is pinned down best, and so is fixed first."""
    order = np.arange(len(top))
    _pivot(len(top), relaxation.spread(), order)
    return order


@fixed_loop
def _pivot(size: int, spread: Reals, order: Integers) -> None:
    """Sort `order` from its end, by the least variance given the coordinates after it."""
    for end in range(size - 1, 0, -1):
        for place in range(end):
            if spread[order[place] * (size + 1)] < spread[order[end] * (size + 1)]:
                order[place], order[end] = order[end], order[place]
        row = order[end] * size
        for place in range(end):
            share = spread[row + order[place]] / spread[row + order[end]]
            for column in range(size):
                spread[order[place] * size + column] -= share * spread[row + column]

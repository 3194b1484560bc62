"""The least of a convex quadratic over levels, with a proof.

The boxes of levels wait in the order of their bounds. Each gets a relaxation of its own and a short
enumeration under it, and is split in two if that does not end.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from heapq import heappop, heappush

import numpy as np

from qkanc.base.progress import Advance
from qkanc.fitting.closest_vector import Rules, enumerate_levels
from qkanc.fitting.relaxation import Quadratic, Relaxation, first_relaxation, tightened
from qkanc.kernels.fixed_loops import Integers, Reals, fixed_loop

_VISITS_A_BOX = 400_000
_FIRST_STEPS, _LATER_STEPS = 40, 6  # of Newton's method: for the whole box, and from a parent's
_ORDERING_HEAT = 0.5  # as a share of the gap


@dataclass
class Budget:
    """Work, counted in nodes of the enumeration. Other steps count as the nodes of equal time."""

    limit: int
    advance: Advance = lambda amount: None
    spent: int = 0

    @property
    def left(self) -> int:
        return self.limit - self.spent

    def spend(self, nodes: int) -> None:
        nodes = min(nodes, self.left)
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

    `rules` are kept during the search, and `is_allowed` is asked about its results.
    """

    def __init__(
        self,
        quadratic: Quadratic,
        rules: Rules,
        value: float,
        tolerance: float,
        is_allowed: Callable[[np.ndarray], bool],
    ) -> None:
        self._quadratic, self._rules = quadratic, rules
        self.tolerance, self._is_allowed = tolerance, is_allowed
        self.value = value
        self.levels: np.ndarray | None = None
        self._boxes = [_Box(-np.inf, np.zeros_like(quadratic.top), quadratic.top, None)]

    @property
    def bound(self) -> float:
        """No levels are better than this. It is `value` once the search has ended."""
        is_open = self._boxes and self._boxes[0].bound < self.value - self.tolerance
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
        """What is left to search of the box."""
        low, rules = box.low, self._rules
        high = np.minimum(box.high, low + rules.room(low)[rules.groups])
        free, cutoff = np.flatnonzero(high > low), self.value - self.tolerance
        step_cost = 20_000 + len(free) ** 3 // 16
        budget.spend(step_cost)
        if not len(free):
            self._offer(low)
            return []
        quadratic, relaxation = self._quadratic.within(low, high), None
        if box.parabolas is not None:
            bends, slopes = box.parabolas[:, free]
            relaxation = Relaxation.of(quadratic, bends, slopes + 2 * bends * low[free])
        steps = min(_LATER_STEPS if relaxation else _FIRST_STEPS, budget.left // step_cost)
        relaxation = relaxation or first_relaxation(quadratic, cutoff)
        if np.log1p(quadratic.top).sum() > np.log(_VISITS_A_BOX):  # or the enumeration will end
            relaxation, steps = tightened(quadratic, relaxation, cutoff, steps)
            budget.spend(steps * step_cost)
        bound, gap = max(box.bound, relaxation.bound), cutoff - relaxation.bound
        if bound >= cutoff:
            return []
        if budget.left < step_cost:
            return [replace(box, bound=bound)]

        spread = relaxation.spread()
        # Split on the level that the others can best make up for, which the bound says least about.
        split = int((spread.diagonal() * quadratic.hessian.diagonal()).argmax())
        order, heat = np.arange(len(free)), gap * _ORDERING_HEAT
        _sort(len(free), spread, relaxation.centre, relaxation.terms, quadratic.top, heat, order)
        _, triangle, centre, terms = relaxation.reordered(order)
        visits = min(_VISITS_A_BOX, budget.left)
        found = enumerate_levels(
            triangle, centre, terms, rules, low, high, free[order], gap, visits
        )
        budget.spend(found.visits)
        if (found.levels is None or self._offer(found.levels)) and found.is_complete:
            return []

        lower, upper, parabolas = high.copy(), low.copy(), np.zeros((2, len(low)))
        top = quadratic.top[split]
        middle = low[free[split]] + int(np.clip(relaxation.centre[split], top // 4, top * 3 // 4))
        lower[free[split]], upper[free[split]] = middle, middle + 1
        bends, slopes, _ = relaxation.terms
        parabolas[:, free] = bends, slopes - 2 * bends * low[free]
        return [_Box(bound, low, lower, parabolas), _Box(bound, upper, high, parabolas)]


@fixed_loop
def _sort(
    size: int,
    spread: Reals,
    centre: Reals,
    terms: Reals,
    top: Integers,
    heat: float,
    order: Integers,
) -> None:
    """Sort `order` from its end, by the fewest cheap levels given the coordinates after it.

    The enumeration starts there, so its tree stays narrow for longest. `spread` is used up.
    """
    for end in range(size - 1, 0, -1):
        fewest = np.inf
        for place in range(end, -1, -1):
            j = order[place]
            variance, count = abs(spread[j * (size + 1)]), 0.0
            stride = max(min(np.sqrt(variance * heat) / 2, top[j] / 16), 1.0)
            level = np.floor(max(min(centre[j] - 8 * stride, top[j] - 16 * stride), 0.0))
            for _ in range(min(top[j], 16) + 1):
                own = (terms[j] * level + terms[size + j]) * level + terms[2 * size + j]
                count += stride * np.exp(-((level - centre[j]) ** 2 / variance + own) / heat)
                level += stride
            if count < fewest:
                fewest, order[place], order[end] = count, order[end], j
        row = order[end] * size
        for place in range(end):
            share = spread[row + order[place]] / spread[row + order[end]]
            for other in range(end):
                spread[order[place] * size + order[other]] -= share * spread[row + order[other]]

"""A best-first search over formulas, by description length."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, cycle
from math import inf
from typing import Any

import numpy as np

from qkanc.base import progress
from qkanc.formulas.editing import edits
from qkanc.formulas.fitting import COEFFICIENT, EXPONENT, NEW_EXPONENT, Meter, Rows
from qkanc.formulas.growing import Grower, Proposal
from qkanc.formulas.noise import likeliest_noise
from qkanc.formulas.polynomial import polynomials
from qkanc.formulas.pool import LONGEST, SAMPLE, Candidate, Pool
from qkanc.formulas.reading import envelope
from qkanc.formulas.screening import promising_columns
from qkanc.formulas.tree import Sum, Term, columns_of, evaluate, outline, skeleton
from qkanc.formulas.views import views

# The work that an effort of 1 allows, and the shares of it at which the search changes course.
_WORK = 20e6
_BEFORE_VIEWS, _EACH_VIEW, _ON_THE_SAMPLE, _LEAST_ON_ALL = 0.2, 0.06, 0.85, 0.1
_LEAST_EFFORT_FOR_VIEWS = 0.2
# Parents are chosen in turn as if there were this many rows: few favour the short, many the exact.
_EVIDENCES = 6.0, 15.0, 3.0, 40.0, 9.0, 300.0
# Short parents come first: these are the bits of the first, and what each parent adds.
_FIRST_REACH, _MORE_REACH = 35.0, 2.0
# Bits against a parent for each earlier parent of the same skeleton.
_REPEAT = 6.0
# How many of a parent's proposals are taken in, by their level, and how many of its edits.
_TAKEN, _TAKEN_EDITS = {COEFFICIENT: 4, EXPONENT: 4, NEW_EXPONENT: 4}, 2
# How many candidates go over to new rows, for each evidence.
_CARRIED = 12
# Log2 of the error below which a column that has not been needed is taken to be idle.
_SETTLED = -8.0


class Search:
    """It starts on a sample of the rows, and takes the rest when that shows nothing more."""

    def __init__(self, x: np.ndarray, y: np.ndarray, seed: int) -> None:
        self._random, self.meter, self.knee = np.random.default_rng(seed), Meter(), inf
        # Rows far from the middle say most, so they are likelier to be in the sample.
        far = np.abs(y - np.median(y))
        order = np.argsort(self._random.exponential(size=len(y)) / (far + far.mean()))
        self._x, self._y = x[:, order], y[order]
        self.parents = self._idle = 0  # in all, and since the best formula last improved
        active = promising_columns(x, y, np.zeros(len(y)), set())
        self.pool = Pool(self._rows(active, SAMPLE), _FIRST_REACH)
        self._grower: Grower | None = None
        self._grown: set[tuple[Any, ...]] = set()
        self._visits: Counter[tuple[Any, ...]] = Counter()
        self._evidences = cycle(_EVIDENCES)
        self._first_parents = [self._seed(), ()]
        self._reweigh()

    @property
    def best(self) -> Candidate:
        return self.pool.best

    def run(self, effort: float) -> bool:
        """Return whether the best formula is exact, or leaves only noise."""
        budget = _WORK * effort
        with progress.task("Searching for a formula", budget) as advance:
            is_finished = self.explore(_BEFORE_VIEWS * budget, advance)
            if not is_finished:
                if effort >= _LEAST_EFFORT_FOR_VIEWS:
                    self._look_through_views(_EACH_VIEW * budget, _ON_THE_SAMPLE * budget, advance)
                is_finished = self.explore(_ON_THE_SAMPLE * budget, advance)
            if len(self._y) > SAMPLE:
                self._reweigh(len(self._y))
                self._idle, last = 0, self.meter.work + _LEAST_ON_ALL * budget
                is_finished = self.explore(max(budget, last), advance)
            if not is_finished:
                is_finished = not any(Grower(self.pool.rows).proposals(self.best.formula))
        self._reweigh()
        best = None
        while best is None or self.best.cost() < best.cost() - 1:
            self._edit((best := self.best).formula)
        return is_finished or self.best.is_exact

    def explore(self, budget: float, advance: progress.Advance) -> bool:
        """Grow parents until the best formula is exact, or has left only noise for a while."""
        while self.meter.work < budget and not (best := self.best).is_exact:
            spent = self.meter.work
            # The longer a formula is, the likelier that a shorter one does as well.
            if self._idle >= 1 + best.excess / (8 if self.pool.is_whole else 4):
                if self._leaves_noise():
                    return True
                self._idle = 0
            elif (parent := self._next_parent()) is None:
                return True
            else:
                self._grow(parent)
            self.parents += 1
            self.pool.reach += _MORE_REACH
            self._idle = 0 if self.best.cost() < best.cost() - 2 else self._idle + 1
            if self.parents in (2, 6) or self.parents % 12 == 0:
                self._reweigh()
                if self.parents in (2, 12):  # by the second time, idle columns may be gone
                    found = polynomials(self.pool.sample)
                    self._consider(Proposal(each, None, COEFFICIENT) for each in found)
                self._consider(self._growing().renamings(self.best.formula))
            advance(self.meter.work - spent)
        return self.best.is_exact

    def _rows(self, active: list[int], count: int) -> Rows:
        whole = Rows(self._x, self._y, np.ones(len(self._y)), active, self.meter)
        return whole.take(np.arange(min(count, whole.count)))

    def _seed(self) -> Sum:
        """Start with a constant and a product of powers. Return the product, in whole powers."""
        rows = self.pool.rows
        self.pool.keep(self._constant)
        for weights in (np.ones(rows.count), np.abs(rows.y)):
            product = envelope(rows.y, weights, rows)
            values = evaluate((product,), rows.x)
            start = (product.scaled(float(values @ rows.y / (values @ values))),)
            self.pool.consider([Proposal(start)], 1)
        return start

    @property
    def _constant(self) -> Sum:
        return (Term(float(self._y.mean() or self._y.std())),)

    def _reweigh(self, count: int | None = None) -> None:
        """Take this many rows, and choose weights and columns by what the best formula leaves."""
        old, best, x = self.pool, self.best, self._x
        may_drop = self.parents > 2 and best.log_error < _SETTLED
        used, fitted = columns_of(best.formula), evaluate(best.formula, x)
        active = promising_columns(x, self._y, fitted, used, may_drop)
        self.meter.work += 0.2 * x.size
        rows = self._rows(active, count or old.rows.count)
        knee, weights = likeliest_noise(best.formula, rows)
        if (active, rows.count) != (old.rows.active, old.rows.count):
            self._grown.clear()
        elif knee == self.knee:
            return
        self._grown.discard(outline(best.formula))
        self.knee, self._grower = knee, None
        self.pool = pool = Pool(rows.take(np.arange(rows.count), weights), old.reach)
        found = [] if best.is_exact else old.found.values()
        ranked = (sorted(found, key=lambda own: own.promise(k))[:_CARRIED] for k in _EVIDENCES)
        pool.keep(self._constant)
        for formula in dict.fromkeys(each.formula for each in chain(old.front(), *ranked)):
            if columns_of(formula) <= set(active):
                pool.keep(formula)
        for each in [] if self.best.is_exact else self._leaders(4):
            pool.snap_again(each.formula)

    def _leaders(self, count: int) -> list[Candidate]:
        return sorted(self.pool.found.values(), key=Candidate.cost)[:count]

    def _look_through_views(self, each: float, budget: float, advance: progress.Advance) -> None:
        """Search briefly for functions of the target, one of which may be a plain sum."""
        for target, inverse in views(self._y):
            if self.best.is_exact or self.meter.work > budget:
                return
            inner = Search(self._x, target, int(self._random.integers(2**31)))
            inner.explore(each, advance)
            self.meter.work += inner.meter.work
            front, active = [own.formula for own in inner.pool.front()], set(self.pool.rows.active)
            self.pool.consider((Proposal(inverse(f)) for f in front if columns_of(f) <= active), 4)

    def _next_parent(self) -> Sum | None:
        if self._first_parents and not self.pool.is_whole:
            first = self._first_parents.pop()
            if columns_of(first) <= set(self.pool.rows.active):
                return first
        evidence, reach = next(self._evidences), self.pool.reach
        if self.pool.is_whole:
            evidence, reach = 10 * evidence, max(reach, self.best.bits + 10)
        self.meter.work += 2 * len(self.pool.found)

        def rank(own: Candidate) -> tuple[bool, float]:
            return own.excess > reach, own.promise(evidence) + _REPEAT * self._visits[own.skeleton]

        waiting = [each for key, each in self.pool.found.items() if key not in self._grown]
        return min(waiting, key=rank).formula if waiting else None

    def _leaves_noise(self) -> bool:
        """Whether the rows show nothing more. If they do, grow by it."""
        pool, best = self.pool, self.best
        for each in self._leaders(2):
            self._consider(self._growing().renamings(each.formula))
        grower = Grower(pool.rows) if pool.is_whole else self._growing()
        proposals = list(grower.proposals(best.formula))
        if proposals and best.bits > min(pool.reach + 20, LONGEST - 40):
            return False  # there is more, and no room for it
        pool.consider(proposals[:12], 3, on_all=True)
        return self.best.cost() > best.cost() - 2

    def _growing(self) -> Grower:
        self._grower = self._grower or Grower(self.pool.sample)
        return self._grower

    def _grow(self, formula: Sum) -> None:
        self._grown.add(outline(formula))
        self._visits[skeleton(formula)] += 1
        grower, best = self._growing(), self.best
        self._consider(chain(grower.proposals(formula), grower.renamings(formula)))
        if not self.best.is_exact:
            self._edit(formula)
        # A new best may be too long to be grown soon, and yet one edit away from the law.
        if (new := self.best) is not best and not new.is_exact:
            self._edit(new.formula)

    def _edit(self, formula: Sum) -> None:
        self.pool.consider(edits(formula, self.pool.sample), _TAKEN_EDITS)

    def _consider(self, proposals: Iterable[Proposal]) -> None:
        proposals = [] if self.best.is_exact else list(proposals)
        for level, count in _TAKEN.items():
            if not self.best.is_exact:
                self.pool.consider((each for each in proposals if each.level == level), count)

"""A best-first search over formulas, by description length."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, cycle, islice
from math import inf
from typing import NamedTuple

import numpy as np

from qkanc.base import progress
from qkanc.formulas.algebra import tidy
from qkanc.formulas.editing import edits
from qkanc.formulas.fitting import COEFFICIENT, EXPONENT, FREE, NEW_EXPONENT, Fit, Meter, Rows, Tape
from qkanc.formulas.growing import EVIDENCE, Grower, Proposal
from qkanc.formulas.length import COLUMN, length
from qkanc.formulas.noise import likeliest_noise
from qkanc.formulas.reading import envelope
from qkanc.formulas.screening import promising_columns
from qkanc.formulas.snapping import snapped
from qkanc.formulas.tree import Sum, Term, columns_of, evaluate, skeleton, sums

# The work that an effort of 1 allows.
_WORK = 20e6
LONGEST = 190.0
# The search starts on this many rows, and takes the rest when those show nothing more.
_SAMPLE = 300
# Parents are chosen in turn as if there were this many rows: few favour the short, many the exact.
_EVIDENCES = 6.0, 15.0, 3.0, 40.0, 9.0, 300.0
# Numbers are snapped as all the rows allow, and then as if there were only this many.
_ROUGH_EVIDENCE = 12.0
# Any smooth curve gains digits with length, so digits past this error say little about a parent.
_TELLING = -7.0
# How many fitted proposals of each kind are snapped.
_KEPT, _KEPT_EDITS = {COEFFICIENT: 4, EXPONENT: 4, NEW_EXPONENT: 4}, 2
# Bits against a parent for each earlier parent of the same skeleton.
_REPEAT = 6.0
_CARRIED = 12
_EXACT = -30.0


class Candidate(NamedTuple):
    formula: Sum
    bits: float
    log_error: float
    spare: int  # the rows, less the free numbers
    is_defined: bool  # on every row
    skeleton: tuple
    excess: float  # the bits, less one mention of each column that it uses

    def cost(self, evidence: float = inf) -> float:
        """The bits of the formula and of its residuals."""
        return self.bits + min(evidence, self.spare) * self.log_error

    def promise(self, evidence: float) -> float:
        """The cost by which parents are chosen."""
        error = max(self.log_error, _TELLING + (self.log_error - _TELLING) / 4)
        return self.excess + min(evidence, self.spare) * error


def _outline(formula: Sum) -> tuple:
    """A formula without its coefficients and the last digits of its exponents."""
    return tuple(
        (
            tuple((column, round(exponent, 1)) for column, exponent in term.powers),
            tuple((c.function, _outline(c.terms), round(c.exponent, 1)) for c in term.calls),
        )
        for term in formula
    )


class Search:
    def __init__(self, x: np.ndarray, y: np.ndarray, seed: int) -> None:
        self._random, self.meter, self.knee = np.random.default_rng(seed), Meter(), inf
        self._x, self._y = x, y
        # Rows far from the middle say most, so they are likelier to be in the sample.
        far = np.abs(y - np.median(y))
        self._order = np.argsort(self._random.exponential(size=len(y)) / (far + far.mean()))
        active, first = promising_columns(x, y, np.zeros(len(y)), set()), self._order[:_SAMPLE]
        self.rows = Rows(x, y, np.ones(len(y)), active, self.meter).take(first)
        self._grower: Grower | None = None
        self.found: dict[tuple, Candidate] = {}
        self._grown: set[tuple] = set()
        self._visits: Counter[tuple] = Counter()
        self._met: set[str] = set()
        self._evidences = cycle(_EVIDENCES)
        self.trace, self.parents = False, 0

    @property
    def best(self) -> Candidate:
        return min((each for each in self.found.values() if each.is_defined), key=Candidate.cost)

    def run(self, effort: float) -> None:
        self.parents = 0
        with progress.task("Searching for a formula", _WORK * effort) as advance:
            self._seed()
            if len(self._y) > _SAMPLE:
                self._explore(0.8 * _WORK * effort, advance)
                self._reweigh(len(self._y))
            self.is_finished = self._explore(max(_WORK * effort, self.meter.work + 0.1 * _WORK * effort), advance)
        self._reweigh(len(self._y))
        self._shorten()

    def _explore(self, budget: float, advance: progress.Advance) -> bool:
        """Grow parents until the best formula is exact, or has left only noise for a while."""
        idle = 0
        while self.meter.work < budget and (best := self.best).log_error > _EXACT:
            spent = self.meter.work
            if idle >= self._patience(best):
                if self._leaves_noise(best):
                    return True
                idle = 0
            elif (parent := self._next_parent()) is None:
                return True
            else:
                self._grow(parent)
            self.parents += 1
            idle = 0 if self.best.cost() < best.cost() - 2 else idle + 1
            if self.parents in (2, 6) or self.parents % 16 == 0:
                self._reweigh(self.rows.count)
            advance(self.meter.work - spent)
        return self.best.log_error < _EXACT or self._leaves_noise(self.best)

    def _patience(self, best: Candidate) -> float:
        """The longer a formula is, the likelier that a shorter one does as well."""
        return 1 + best.excess / (4 if self.rows.count <= _SAMPLE else 8)

    def _seed(self) -> None:
        rows = self.rows
        self.keep((Term(float(rows.y.mean()) or 1e-300),))
        for weights in (np.abs(rows.y), np.ones(rows.count)):
            product = envelope(rows.y, weights, rows)
            values = evaluate((product,), rows.x)
            start = product.scaled(float(values @ rows.y / (values @ values)))
            self._settle_best([Proposal((start,))], rows, 1)
        if self.best.log_error > _EXACT:
            self._reweigh(rows.count)

    def _shorten(self) -> None:
        best = None
        while best != self.best and len(self.found) > 1:
            best = self.best
            self._settle_best(edits(best.formula, self.rows), self._sample(), _KEPT_EDITS)

    def _sample(self) -> Rows:
        """The rows that proposals are tried on."""
        return self.rows if self.rows.count <= _SAMPLE else self.rows.take(np.arange(2 * _SAMPLE)[: self.rows.count])

    def _reweigh(self, count: int) -> None:
        """Take this many rows, and choose weights and columns by what the best formula leaves."""
        x, y, best = self._x[:, self._order], self._y[self._order], self.best.formula
        active = promising_columns(x, y, evaluate(best, x), columns_of(best))
        rows = Rows(x, y, np.ones(len(y)), active, self.meter).take(np.arange(count))
        knee, weights = likeliest_noise(best, rows)
        if (knee, active, count) == (self.knee, self.rows.active, self.rows.count):
            return
        is_exact = self.best.log_error < _EXACT
        if (active, count) != (self.rows.active, self.rows.count):
            self._grown.clear()
        self.knee, self.rows, self._grower = knee, rows.take(np.arange(count), weights), None
        ranked = (sorted(self.found.values(), key=lambda c, e=e: c.promise(e)) for e in _EVIDENCES)
        carried = [*chain(*(each[: 0 if is_exact else _CARRIED] for each in ranked)), *self.front()]
        self.found, self._met = {}, set()
        self._grown.discard(_outline(best))
        for formula in dict.fromkeys(each.formula for each in carried):
            if columns_of(formula) <= set(active):
                self.keep(formula)
        for each in sorted(self.found.values(), key=Candidate.cost)[: 0 if is_exact else 4]:
            tape = Tape(each.formula, self.rows)
            self.settle(tape, tape.fit(self.rows, self._loosest(tape)))

    def front(self) -> list[Candidate]:
        """The formulas that are more exact than every shorter one."""
        found: list[Candidate] = []
        for each in sorted(self.found.values(), key=lambda own: (own.bits, own.log_error)):
            if each.is_defined and (not found or each.log_error < found[-1].log_error):
                found.append(each)
        return found

    def _next_parent(self) -> Sum | None:
        if not self.parents:
            return ()
        evidence, longest = next(self._evidences), self._longest
        if self.rows.count > _SAMPLE:
            evidence, longest = 10 * evidence, max(longest, self.best.bits + 10)
        self.meter.work += 2 * len(self.found)

        def rank(own: Candidate) -> tuple[bool, float]:
            return own.excess > longest, own.promise(evidence) + _REPEAT * self._visits[own.skeleton]

        waiting = [each for key, each in self.found.items() if key not in self._grown]
        return min(waiting, key=rank).formula if waiting else None

    def _leaves_noise(self, best: Candidate) -> bool:
        """Whether the rows show nothing more. If they do, grow by it."""
        grower = self._sample_grower() if self.rows.count <= _SAMPLE else Grower(self.rows)
        proposals = list(grower.proposals(best.formula))
        if self.trace:
            print("check", len(proposals))
        if proposals and best.bits > self._longest + 20:
            return False
        self._settle_best(proposals[:12], self.rows, 3)
        return self.best.cost() > best.cost() - 2

    def _sample_grower(self) -> Grower:
        self._grower = self._grower or Grower(self._sample())
        return self._grower

    def _grow(self, formula: Sum) -> None:
        self._grown.add(_outline(formula))
        self._visits[skeleton(formula)] += 1
        if self.trace:
            self.trace(self, formula)
        grower = self._sample_grower()
        proposals = list(grower.proposals(formula))
        for level, count in _KEPT.items():
            if self.best.log_error > _EXACT:
                self._settle_best([p for p in proposals if p.level == level], grower.rows, count)
        if self.best.log_error > _EXACT:
            self._settle_best(edits(formula, grower.rows), grower.rows, _KEPT_EDITS)

    def _loosest(self, tape: Tape, level: int = NEW_EXPONENT) -> np.ndarray:
        free = tape.up_to(level)
        return free if len(free) <= self.rows.count / 2 else tape.up_to(COEFFICIENT)

    def _settle_best(self, proposals: Iterable[Proposal], sample: Rows, count: int) -> None:
        """Fit the proposals to the sample, and the best of them to all the rows."""
        fitted = []
        for formula, new, level in proposals:
            tape = Tape(formula, sample, new)
            free, start = self._loosest(tape, level), None
            if level == NEW_EXPONENT:
                first = self._loosest(tape, EXPONENT if new else COEFFICIENT)
                start = tape.fit(sample, first, steps=4, tolerance=1e-2).numbers
            fit = tape.fit(sample, free, start, steps=20, tolerance=1e-3)
            if (error := sample.log_error(fit.squares, len(free))) < inf:
                fitted.append((error, tape.rough_length(fit.numbers), tape, fit))
        exact, short = (
            sorted(fitted, key=lambda own, k=evidence: k * own[0] + own[1])
            for evidence in (min(2 * EVIDENCE, sample.count), 4 if sample.count <= _SAMPLE else 60)
        )
        for *_, tape, fit in islice(chain(*zip(exact, short, strict=True)), 3 * count):
            # Many proposals end at one optimum.
            if (mark := f"{fit.squares:.3e} {len(fit.free)} {len(tape.numbers)}") not in self._met:
                self._met.add(mark)
                fit = tape.fit(self.rows, fit.free, fit.numbers)
                if len(fit.free) > len(tape.up_to(COEFFICIENT)):
                    loose = tape.fit(self.rows, self._loosest(tape), fit.numbers, 15, 1e-3)
                    fit = loose if loose.squares < 0.6 * fit.squares else fit
                if self._is_worth_settling(tape, fit):
                    self.settle(tape, fit)
                if not (count := count - 1) or self.best.log_error < _EXACT:
                    return

    def _is_worth_settling(self, tape: Tape, fit: Fit) -> bool:
        """Snapping is most of the work, so it is spared where the result would go unused."""
        bits, error = tape.rough_length(fit.numbers), self.rows.log_error(fit.squares, len(fit.free))
        if error < _EXACT:
            return True
        is_short = bits < self._longest + 40
        if not is_short and (bits > LONGEST or error > self.best.log_error - 2):
            return False
        rivals = (own for own in self.found.values() if own.bits < bits - 20)
        return sum(own.log_error < error + 0.01 for own in rivals) < 2

    @property
    def _longest(self) -> float:
        """Short parents come first: longer ones are let in as the search goes on."""
        return 35.0 + 2 * self.parents

    def settle(self, tape: Tape, fit: Fit) -> None:
        """Keep a fit with the snaps that all the rows allow, and again with rougher ones."""
        rows, last, recorded = self.rows, None, None
        for evidence in (rows.count, min(_ROUGH_EVIDENCE, rows.count / 3)):
            for _ in range(3):  # tidying may show a number that can be snapped
                if not rows.log_error(fit.squares, len(fit.free)) < inf:
                    return
                fit = snapped(tape, fit, rows, evidence)
                raw = tape.with_numbers(fit.numbers)
                if raw == last:
                    break
                if not (formula := self._tidy(raw)):
                    return
                tape = Tape(formula, rows)
                fit = tape.fit(rows, tape.up_to(FREE), steps=8)
                last = tape.with_numbers(fit.numbers)
                if _outline(formula) == _outline(raw):
                    break
            if last and last != recorded:
                self._record(recorded := last, fit)

    def _tidy(self, formula: Sum) -> Sum:
        self.meter.work += 120 * sum(len(terms) for *_, terms in sums(formula))
        return tidy(formula, self.rows.positive) if _is_finite(formula) else ()

    def keep(self, formula: Sum) -> None:
        tape = Tape(formula, self.rows)
        fit = tape.fit(self.rows, tape.up_to(FREE), steps=8)
        self._record(tape.with_numbers(fit.numbers), fit)

    def _record(self, formula: Sum, fit: Fit) -> None:
        rows, key, bits = self.rows, _outline(formula), length(formula)
        error, spare = rows.log_error(fit.squares, len(fit.free)), rows.count - len(fit.free)
        if bits > LONGEST or error == inf or not _is_finite(formula):
            return
        known = self.found.get(key)
        excess = bits - (COLUMN + 1) * len(columns_of(formula))
        new = Candidate(formula, bits, error, spare, True, skeleton(formula), excess)
        if known is None or new.cost() < known.cost():
            self.meter.work += 100 + 0.05 * rows.count
            is_defined = bool(np.isfinite(evaluate(formula, rows.x)).all())
            if is_defined or known is None:
                self.found[key] = new._replace(is_defined=is_defined)


def _is_finite(formula: Sum) -> bool:
    """Whether every number is one that arithmetic can go on with."""
    return all(
        abs(term.coefficient) < 1e200
        and all(abs(exponent) < 50 for _, exponent in term.powers)
        and all(abs(call.exponent) < 50 for call in term.calls)
        for *_, terms in sums(formula)
        for term in terms
    )

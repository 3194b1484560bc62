"""A best-first search over formulas, by description length."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, cycle
from math import inf
from typing import NamedTuple

import numpy as np

from qkanc.base import progress
from qkanc.formulas.algebra import tidy
from qkanc.formulas.editing import edits
from qkanc.formulas.fitting import COEFFICIENT, EXPONENT, FREE, NEW_EXPONENT, Fit, Meter, Rows, Tape
from qkanc.formulas.growing import EVIDENCE, Grower, Proposal
from qkanc.formulas.length import length
from qkanc.formulas.noise import likeliest_noise
from qkanc.formulas.reading import envelope
from qkanc.formulas.screening import promising_columns
from qkanc.formulas.snapping import snapped
from qkanc.formulas.tree import Sum, Term, columns_of, evaluate, skeleton, sums

# The work that an effort of 1 allows.
_WORK = 20e6
LONGEST = 190.0
_SAMPLE = 200
# Parents are chosen in turn as if there were this many rows: few favour the short, many the exact.
_EVIDENCES = 40.0, inf, 12.0, 150.0
_ROUGH_EVIDENCE = 25.0
# How many fitted proposals of each kind are snapped.
_KEPT_RELAXED, _KEPT_RIGID, _KEPT_EDITS = 5, 2, 3
# Bits against a parent for each earlier parent of the same skeleton.
_REPEAT = 3.0
_CARRIED = 25
_EXACT = -30.0


class Candidate(NamedTuple):
    formula: Sum
    bits: float
    log_error: float
    spare: int  # the rows, less the free numbers
    is_defined: bool  # on every row
    skeleton: tuple

    def cost(self, evidence: float = inf) -> float:
        """The bits of the formula and of its residuals."""
        return self.bits + min(evidence, self.spare) * self.log_error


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
        active = promising_columns(x, y, np.zeros(len(y)), set())
        self.rows = Rows(x, y, np.ones(len(y)), active, self.meter)
        self.found: dict[tuple, Candidate] = {}
        self._grown: set[tuple] = set()
        self._visits: Counter[tuple] = Counter()
        self._met: set[str] = set()
        self._evidences = cycle(_EVIDENCES)
        self.trace = False

    @property
    def best(self) -> Candidate:
        return min((each for each in self.found.values() if each.is_defined), key=Candidate.cost)

    def run(self, effort: float) -> None:
        self._seed()
        if self.best.log_error < _EXACT:
            return
        budget, parents, idle, checked = _WORK * effort, 0, 0, None
        with progress.task("Searching for a formula", budget) as advance:
            grower = self._next_round()
            self._grow((), grower)
            while self.meter.work < budget:
                before, spent = self.best, self.meter.work
                if before.log_error < _EXACT:
                    break
                if idle >= 3 + before.bits / 8 and checked != before.formula:
                    checked = before.formula
                    if self._leaves_noise(before):
                        break
                elif (parent := self._next_parent()) is None:
                    break
                else:
                    self._grow(parent.formula, grower)
                parents += 1
                idle = 0 if self.best.cost() < before.cost() - 1 else idle + 1
                if parents in (3, 9) or parents % 24 == 0:
                    grower = self._next_round()
                advance(self.meter.work - spent)
        self.parents = parents
        self._reweigh()
        self._shorten()

    def _seed(self) -> None:
        rows = self.rows
        self.keep((Term(float(rows.y.mean()) or 1e-300),))
        for weights in (np.abs(rows.y), np.ones(rows.count)):
            product = envelope(rows.y, weights, rows)
            values = evaluate((product,), rows.x)
            start = product.scaled(float(values @ rows.y / (values @ values)))
            self._settle_best([Proposal((start,))], rows, 1)

    def _shorten(self) -> None:
        best = None
        while best != self.best and len(self.found) > 1:
            best = self.best
            self._settle_best(edits(best.formula, self.rows), self._sample(), _KEPT_EDITS)

    def _sample(self) -> Rows:
        """Rows to try proposals on. Those far from the middle say most, so they are likelier."""
        rows = self.rows
        if rows.count <= _SAMPLE:
            return rows
        far = rows.weights * np.abs(rows.y - np.median(rows.y))
        keys = self._random.exponential(size=rows.count) / (far + far.mean())
        return rows.take(np.argsort(keys)[:_SAMPLE])

    def _next_round(self) -> Grower:
        self._reweigh()
        return Grower(self._sample())

    def _reweigh(self) -> None:
        """Choose the weights and the columns again, by what the best formula leaves."""
        rows, best = self.rows, self.best.formula
        knee, weights = likeliest_noise(best, rows)
        active = promising_columns(rows.x, rows.y, evaluate(best, rows.x), columns_of(best))
        if (knee, active) == (self.knee, rows.active):
            return
        self.knee, self.rows = knee, Rows(rows.x, rows.y, weights, active, self.meter)
        ranked = (sorted(self.found.values(), key=lambda c, e=e: c.cost(e)) for e in _EVIDENCES)
        carried = [*chain(*(each[:_CARRIED] for each in ranked)), *self.front()]
        self.found, self._met = {}, set()
        self._grown.discard(_outline(best))
        for formula in dict.fromkeys(each.formula for each in carried):
            if columns_of(formula) <= set(active):
                self.keep(formula)
        tape = Tape(best, self.rows)
        self.settle(tape, tape.fit(self.rows, self._loosest(tape)))

    def front(self) -> list[Candidate]:
        """The formulas that are more exact than every shorter one."""
        found: list[Candidate] = []
        for each in sorted(self.found.values(), key=lambda own: (own.bits, own.log_error)):
            if each.is_defined and (not found or each.log_error < found[-1].log_error):
                found.append(each)
            elif each.is_defined and not columns_of(each.formula) and each.spare < self.rows.count:
                found.append(each)
        return found

    def _next_parent(self) -> Candidate | None:
        evidence = next(self._evidences)
        waiting = (each for key, each in self.found.items() if key not in self._grown)
        scale = max(1.0, min(evidence, self.rows.count) / 150)
        self.meter.work += 3 * len(self.found)
        return min(
            waiting,
            key=lambda own: own.cost(evidence) + _REPEAT * scale * self._visits[own.skeleton],
            default=None,
        )

    def _leaves_noise(self, best: Candidate) -> bool:
        """Whether all the rows together show nothing more. If they do, grow by it."""
        proposals = list(Grower(self.rows).proposals(best.formula))
        self._settle_best(proposals[:12], self.rows, 3)
        if self.trace:
            print("check", len(proposals))
        return self.best.cost() > best.cost() - 1 and (len(proposals) < 12 or best.bits < LONGEST / 2)

    def _grow(self, formula: Sum, grower: Grower) -> None:
        self._grown.add(_outline(formula))
        self._visits[skeleton(formula)] += 1
        if self.trace:
            self.trace(self, formula)
        proposals = list(grower.proposals(formula))
        self._settle_best([each for each in proposals if each.is_rigid], grower.rows, _KEPT_RIGID)
        if self.best.log_error > _EXACT:
            relaxed = [each for each in proposals if not each.is_rigid]
            self._settle_best(relaxed, grower.rows, _KEPT_RELAXED)
            self._settle_best(edits(formula, grower.rows), grower.rows, _KEPT_EDITS)

    def _loosest(self, tape: Tape) -> np.ndarray:
        free = tape.up_to(NEW_EXPONENT)
        return free if len(free) <= self.rows.count / 2 else tape.up_to(COEFFICIENT)

    def _settle_best(self, proposals: Iterable[Proposal], sample: Rows, count: int) -> None:
        """Fit the proposals to the sample, and the best of them to all the rows."""
        fitted = []
        for formula, new, is_rigid in proposals:
            if (bits := length(formula)) > LONGEST + 40:
                continue
            tape = Tape(formula, sample, new)
            free, start = tape.up_to(COEFFICIENT) if is_rigid else self._loosest(tape), None
            if len(first := tape.up_to(EXPONENT if new else COEFFICIENT)) < len(free):
                start = tape.fit(sample, first, steps=4, tolerance=1e-2).numbers
            fit = tape.fit(sample, free, start, steps=14, tolerance=1e-3)
            if (error := sample.log_error(fit.squares, len(free))) < inf:
                fitted.append((min(EVIDENCE, sample.count) * error + bits / 2, len(fitted), tape, fit))
        for *_, tape, fit in sorted(fitted)[: 2 * count]:
            fit = tape.fit(sample, fit.free, fit.numbers, steps=40)
            # Many proposals end at one optimum.
            if (mark := f"{fit.squares:.3e} {len(fit.free)}") not in self._met:
                self._met.add(mark)
                self.settle(tape, tape.fit(self.rows, fit.free, fit.numbers, 12))
                if not (count := count - 1) or self.best.log_error < _EXACT:
                    return

    def settle(self, tape: Tape, fit: Fit) -> None:
        """Keep a fit with the snaps that all the rows allow, and again with rougher ones."""
        rows, last = self.rows, None
        for evidence in (rows.count, _ROUGH_EVIDENCE):
            for _ in range(3):  # tidying may show a number that can be snapped
                if not rows.log_error(fit.squares, len(fit.free)) < inf:
                    return
                fit = snapped(tape, fit, rows, min(evidence, rows.count - len(fit.free)))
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
            if last:
                self._record(last, fit)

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
        new = Candidate(formula, bits, error, spare, True, skeleton(formula))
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

"""The formulas found so far on some rows, and how a proposal comes to be among them."""

from collections.abc import Iterable
from itertools import chain, islice
from math import inf
from typing import Any, NamedTuple

import numpy as np

from qkanc.formulas.algebra import tidy
from qkanc.formulas.fitting import COEFFICIENT, EXPONENT, FREE, NEW_EXPONENT, Fit, Rows, Tape
from qkanc.formulas.growing import EVIDENCE, Proposal
from qkanc.formulas.length import COLUMN, length
from qkanc.formulas.snapping import snapped
from qkanc.formulas.tree import Sum, columns_of, evaluate, outline, skeleton, sums

# No formula has more bits than this.
LONGEST = 190.0
# Proposals are tried on this many rows, or on twice as many once the search has them all.
SAMPLE = 300
# Log2 of an error that only the rounding of floats explains.
_EXACT = -37.0
# Any smooth curve gains digits with length, so digits past this error say little about a parent.
_TELLING = -7.0
# Numbers are snapped as all the rows allow, and then as if there were only this many.
_ROUGH_EVIDENCE = 12.0


class Candidate(NamedTuple):
    formula: Sum
    bits: float
    excess: float  # the bits, less one mention of each column that it uses
    log_error: float
    spare: int  # the rows, less the free numbers
    skeleton: tuple[Any, ...]
    is_defined: bool = True  # on every row

    @property
    def is_exact(self) -> bool:
        return self.log_error < _EXACT

    def cost(self, evidence: float = inf) -> float:
        """The bits of the formula and of its residuals, as if there were at most so many rows."""
        return self.bits + min(evidence, self.spare) * self.log_error

    def promise(self, evidence: float) -> float:
        """The cost by which parents are chosen."""
        error = max(self.log_error, _TELLING + (self.log_error - _TELLING) / 4)
        return self.excess + min(evidence, self.spare) * error


class Pool:
    """`found` has the candidates by their outlines. `reach` is how long a parent may now be."""

    best: Candidate

    def __init__(self, rows: Rows, reach: float) -> None:
        self.rows, self.reach, self.is_whole = rows, reach, rows.count > SAMPLE
        self.sample = rows.take(np.arange(min(2 * SAMPLE, rows.count))) if self.is_whole else rows
        self.found: dict[tuple[Any, ...], Candidate] = {}
        self._optima: set[str] = set()

    def front(self, gain: float = 0.0) -> list[Candidate]:
        """The formulas that are more exact than every shorter one, and than a constant.

        They must beat the constant by `gain` bits of the residuals.
        """
        found: list[Candidate] = []
        useful = (
            own
            for own in self.found.values()
            if own.spare * own.log_error < -gain or not columns_of(own.formula)
        )
        for each in sorted(useful, key=lambda own: (own.bits, own.log_error)):
            if each.is_defined and (not found or each.log_error < found[-1].log_error):
                found.append(each)
        return found

    def keep(self, formula: Sum) -> None:
        """Take a formula in as it is, but for its free numbers."""
        tape = Tape(formula, self.rows)
        fit = tape.fit(self.rows, tape.up_to(FREE), steps=8)
        self._record(tape.with_numbers(fit.numbers), fit)

    def snap_again(self, formula: Sum) -> None:
        tape = Tape(formula, self.rows)
        self._settle(tape, tape.fit(self.rows, self._unknowns(tape, NEW_EXPONENT)))

    def consider(self, proposals: Iterable[Proposal], count: int, on_all: bool = False) -> None:
        """Fit the proposals to the sample, and take in a few: the most exact, and the shortest."""
        rows, sample, fitted = self.rows, self.rows if on_all else self.sample, []
        for proposal in proposals:
            tape, fit = self._tried(proposal, sample)
            if (error := sample.log_error(fit.squares, len(fit.free))) < inf:
                fitted.append((error, tape.rough_length(fit.numbers), tape, fit))
        evidences = min(2 * EVIDENCE, sample.count), EVIDENCE if self.is_whole else 4
        exact, short = (sorted(fitted, key=lambda own: k * own[0] + own[1]) for k in evidences)
        for *_, tape, fit in islice(chain(*zip(exact, short, strict=True)), 3 * count):
            fit = tape.fit(sample, fit.free, fit.numbers, steps=40)
            if (optimum := f"{fit.squares:.3e} {len(fit.free)} {len(fit.numbers)}") in self._optima:
                continue
            self._optima.add(optimum)
            fit = tape.fit(rows, fit.free, fit.numbers)
            if len(fit.free) > len(tape.up_to(COEFFICIENT)):
                loose = tape.fit(rows, self._unknowns(tape, NEW_EXPONENT), fit.numbers, 15, 1e-3)
                fit = loose if loose.squares < 0.6 * fit.squares else fit
            if self._is_worth_settling(tape, fit):
                self._settle(tape, fit)
            if not (count := count - 1) or self.best.is_exact:
                return

    def _unknowns(self, tape: Tape, level: int) -> np.ndarray:
        free = tape.up_to(level)
        return free if len(free) <= self.rows.count / 2 else tape.up_to(COEFFICIENT)

    def _tried(self, proposal: Proposal, rows: Rows) -> tuple[Tape, Fit]:
        tape, start = Tape(proposal.formula, rows, proposal.new), None
        if proposal.level == NEW_EXPONENT:  # a small new part would throw its exponents far
            first = self._unknowns(tape, EXPONENT if proposal.new else COEFFICIENT)
            start = tape.fit(rows, first, steps=4, tolerance=1e-2).numbers
        return tape, tape.fit(rows, self._unknowns(tape, proposal.level), start, 20, 1e-3)

    def _is_worth_settling(self, tape: Tape, fit: Fit) -> bool:
        """Snapping is most of the work, so it is spared where the result would go unused."""
        bits, error = (
            tape.rough_length(fit.numbers),
            self.rows.log_error(fit.squares, len(fit.free)),
        )
        if error < _EXACT:
            return True
        if bits > self.reach + 40 and (bits > LONGEST or error > self.best.log_error - 2):
            return False
        rivals = (own for own in self.found.values() if own.bits < bits - 20)
        return sum(own.log_error < error + 0.01 for own in rivals) < 2

    def _settle(self, tape: Tape, fit: Fit) -> None:
        """Record a fit with the snaps that all the rows allow, and again with rougher ones."""
        rows, last, recorded = self.rows, None, None
        for evidence in (rows.count, min(_ROUGH_EVIDENCE, rows.count / 3)):
            for _ in range(3):  # tidying may show a number that can be snapped
                if not rows.log_error(fit.squares, len(fit.free)) < inf:
                    return
                fit = snapped(tape, fit, rows, evidence)
                if (raw := tape.with_numbers(fit.numbers)) == last:
                    break
                rows.meter.work += 120 * sum(len(terms) for *_, terms in sums(raw))
                if not (_is_tame(raw) and (formula := tidy(raw, rows.positive))):
                    return
                tape = Tape(formula, rows)
                fit = tape.fit(rows, tape.up_to(FREE), steps=8)
                last = tape.with_numbers(fit.numbers)
                if outline(formula) == outline(raw):
                    break
            if last and last != recorded:
                self._record(recorded := last, fit)

    def _record(self, formula: Sum, fit: Fit) -> None:
        rows, bits = self.rows, length(formula)
        error, spare = rows.log_error(fit.squares, len(fit.free)), rows.count - len(fit.free)
        if bits > LONGEST or not error < inf or not _is_tame(formula):
            return
        excess = bits - (COLUMN + 1) * len(columns_of(formula))
        new = Candidate(formula, bits, excess, error, spare, skeleton(formula))
        if (known := self.found.get(key := outline(formula))) and known.cost() <= new.cost():
            return
        rows.meter.work += 100 + 0.05 * rows.count
        if not np.isfinite(evaluate(formula, rows.x)).all():
            self.found.setdefault(key, new._replace(is_defined=False))
            return
        if not self.found or new.cost() < self.best.cost():
            self.best = new
        self.found[key] = new


def _is_tame(formula: Sum) -> bool:
    """Whether every number is one that arithmetic can go on with."""
    return all(
        abs(term.coefficient) < 1e200
        and all(abs(exponent) < 50 for _, exponent in term.powers)
        and all(abs(call.exponent) < 50 for call in term.calls)
        for *_, terms in sums(formula)
        for term in terms
    )

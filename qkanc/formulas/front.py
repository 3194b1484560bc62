"""From the shortest formula to the most exact, each with its error on rows that it never saw."""

from dataclasses import dataclass
from itertools import pairwise
from math import inf
from typing import Any, NamedTuple

import numpy as np
import sympy

from qkanc.base.seeds import derive
from qkanc.base.threads import serial_blas
from qkanc.formulas.fitting import FREE, Rows, Tape
from qkanc.formulas.length import rounded
from qkanc.formulas.noise import weights_at
from qkanc.formulas.origins import better_search, near_origins
from qkanc.formulas.pool import Candidate
from qkanc.formulas.symbolic import counted_from, expression_of, latex_of, text_of
from qkanc.formulas.table import Numbers
from qkanc.formulas.tree import ONE, Sum, Term, evaluate, outline

# With fewer rows than this none can be spared, so each is held out in turn.
_FEWEST_TO_SPLIT = 40
_MOST_SEARCHED = 3000
# Where every formula is an approximation, length is weighed as if there were only so many rows.
_APPROXIMATE_EVIDENCE = 100
# Some formulas are shorter than a constant. On a few rows, one may save this many bits by chance.
_CHANCE = 8.0
_MOST_ON_THE_FRONT = 10
# An entry of the front lowers the error by at least this factor.
_STEP = 0.97


@dataclass(frozen=True)
class Formula:
    """One formula. `error` is its held-out RMSE, and `bits` its length."""

    expression: Any
    text: str
    latex: str
    error: float
    bits: float

    def __str__(self) -> str:
        return self.text

    def to_json(self) -> dict[str, Any]:
        plain = {key: getattr(self, key) for key in ("text", "latex", "error", "bits")}
        return plain | {"sympy": sympy.srepr(self.expression)}

    def _repr_latex_(self) -> str:
        return f"${self.latex}$"


class Front(NamedTuple):
    formulas: list[Formula]
    best: Formula
    is_approximate: bool  # whether the search ran out of work with structure still left


class _Scored(NamedTuple):
    candidate: Candidate
    formula: Sum
    error: float
    weighted_error: float


def split(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The training rows in a random order, and the held-out rows: a fifth, or none."""
    order = np.random.default_rng(derive(seed, "formula rows")).permutation(count)
    held = count // 5 if count >= _FEWEST_TO_SPLIT else 0
    return order[held:], order[:held]


def front_of(
    numbers: Numbers, seed: int, effort: float, most_searched: int = _MOST_SEARCHED
) -> Front:
    train, held = split(len(numbers.y), seed)
    # A column that is never positive is turned over, so that it can have any exponent.
    signs = np.where(numbers.x.max(axis=1) <= 0, -1, 1)
    x, y = numbers.x * signs[:, None], numbers.y
    columns = [int(sign) * sympy.Symbol(n) for sign, n in zip(signs, numbers.names, strict=True)]

    def written(formula: Sum, error: float, bits: float, origins: np.ndarray) -> Formula:
        expression, digits = (
            expression_of(formula, columns),
            _digits(formula, x[:, train], y[train]),
        )
        shifts = dict(zip(numbers.names, (signs * origins).tolist(), strict=True))
        text, latex = text_of(expression, digits, shifts), latex_of(expression, digits, shifts)
        return Formula(counted_from(expression, shifts), text, latex, error, bits)

    if not np.ptp(y[train]):
        level = float(y[train[0]])
        only = written((Term(level),) if level else (), _rms(y[held] - level), 0.0, 0 * signs)
        return Front([only], only, False)
    with np.errstate(all="ignore"), serial_blas:
        searched, seed = train[:most_searched], derive(seed, "formula search")
        search, is_finished, origins = found = better_search(
            x[:, searched], y[searched], near_origins(x), seed, effort, _APPROXIMATE_EVIDENCE
        )
        x = x - origins[:, None]
        candidates = search.pool.front(_CHANCE)
        weights = weights_at(search.knee, evaluate(search.best.formula, x))

        def score(candidate: Candidate, weights: np.ndarray) -> _Scored:
            rows = Rows(x, y, weights, search.pool.rows.active, search.meter)
            return _scored(candidate, rows.take(train), rows.take(held) if len(held) else None)

        scored = [own for each in candidates if (own := score(each, weights)).error < inf]
        scored = scored or [score(search.pool.found[outline((ONE,))], weights)]
        best = _chosen(scored, inf if is_finished else _APPROXIMATE_EVIDENCE)
        if search.knee < inf:
            # The weights suit the noise. A formula that misses by more is fitted for its RMSE.
            for place, each in enumerate(scored):
                if each is not best or not is_finished:
                    plain = score(each.candidate, np.ones(len(y)))
                    scored[place] = plain if plain.error < inf else each
                    best = scored[place] if each is best else best
        shown = _thinned(scored, best)
        formulas = [
            written(formula, error, candidate.bits + found.origin_bits(formula), origins)
            for candidate, formula, error, _ in shown
        ]
    return Front(formulas, formulas[shown.index(best)], not is_finished)


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2))) if len(values) else 0.0


def _scored(candidate: Candidate, training: Rows, testing: Rows | None) -> _Scored:
    """With no rows for `testing`, each training row is held out in turn."""
    tape = Tape(candidate.formula, training)

    def refitted(rows: Rows) -> Sum:
        return tape.with_numbers(tape.fit(rows, tape.up_to(FREE), steps=10, tolerance=1e-6).numbers)

    formula, every = refitted(training), np.arange(training.count)
    if testing is None:
        testing = training
        fits = (refitted(training.take(np.delete(every, row))) for row in every)
        predicted = np.array([evaluate(own, testing.x)[row] for row, own in enumerate(fits)])
    else:
        predicted = evaluate(formula, testing.x)
    errors = predicted - testing.y
    if not np.isfinite(evaluate(formula, training.x)).all():
        errors[:] = inf
    return _Scored(candidate, formula, _rms(errors), _rms(errors * testing.weights))


def _chosen(scored: list[_Scored], evidence: float) -> _Scored:
    """The least description length, among those whose gain shows on the held-out rows too."""
    best = scored[0]
    for each in scored[1:]:
        promised = best.candidate.log_error - each.candidate.log_error
        is_borne_out = each.weighted_error < best.weighted_error * 2 ** -min(promised / 4, 0.5)
        if is_borne_out and each.candidate.cost(evidence) < best.candidate.cost(evidence):
            best = each
    return best


def _thinned(scored: list[_Scored], best: _Scored) -> list[_Scored]:
    kept: list[_Scored] = []
    for each in scored:
        is_before = each.candidate.bits < best.candidate.bits
        is_better = not kept or each.error < _STEP * kept[-1].error
        if each is best or (is_better and not (is_before and each.error <= best.error)):
            kept.append(each)
    while len(kept) > _MOST_ON_THE_FRONT:
        steps = [(b.error / a.error, b) for a, b in pairwise(kept[:-1])]
        kept.remove(max((each for each in steps if each[1] is not best), key=lambda s: s[0])[1])
    return kept


def _digits(formula: Sum, x: np.ndarray, y: np.ndarray) -> int:
    """The fewest digits to which the fitted numbers can be rounded at no cost to the error."""
    x, y = x[:, :_MOST_SEARCHED], y[:_MOST_SEARCHED]
    exact = evaluate(formula, x)
    allowed = 0.1 * _rms(exact - y) + 1e-10 * y.std()
    fine = (k for k in range(3, 15) if _rms(evaluate(rounded(formula, k), x) - exact) <= allowed)
    return next(fine, 15)

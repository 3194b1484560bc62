"""A BQM as a mixed-integer linear program in the LP format, since HiGHS solves no quadratic one.

The objective is the BQM's energy, with a variable for each product. Its relaxation alone lies far
below 0 and proves nothing, so rows that no bits can break say that it is also a sum of squares.
"""

from collections.abc import Generator, Iterable, Iterator
from itertools import chain
from math import frexp

import numpy as np

from qkanc.base.threads import serial_blas
from qkanc.jobs.problem_files import ORDER, Biases, biases_of
from qkanc.lowering.penalty import Penalty
from qkanc.lowering.quadratise import BqmVariables, Lowered, quadratise
from qkanc.lowering.stamps import stamp_in

# A larger BQM is beyond any proof, and gets no squares, whose cost is cubic.
_MOST_VARIABLES_SQUARED = 1000
# These are in units that bring the largest coefficient near 2¹⁰. Solvers drop smaller entries.
_LEAST_ENTRY, _LEAST_SQUARE, _SLACK = 1e-8, 1e-6, 1e-6


def lp_name(index: int, stamp: str) -> str:
    """A variable's name in an LP file, where a label's `>`, `*` and `@` are not allowed."""
    return f"x{index}_{stamp}"


def _scale_exponent(largest: float) -> int:
    return 10 - frexp(largest)[1]


def highs_options(largest: float) -> str:
    """Options under which HiGHS's "optimal" is a proof, given the BQM's largest coefficient.

    Its tolerances are absolute, so it would take any answer for the best if the energies are tiny.
    """
    options = {
        "mip_rel_gap": 0,
        "mip_abs_gap": 0,
        "user_objective_scale": _scale_exponent(largest),
        "infinite_cost": "inf",
    }
    return "".join(f"{name} = {value}\n" for name, value in options.items())


def lp_lines(lowered: Lowered) -> Iterator[str]:
    stamp = stamp_in(lowered.labels)
    x = [lp_name(index, stamp) for index in range(len(lowered.labels))]
    variables = BqmVariables(lowered.labels, lowered.monomials, lowered.products, [])
    objective = quadratise(variables, lowered.form, Penalty(0.0)).bqm
    penalties = _penalty_floors(lowered, x)
    yield f"\\ {lp_name(0, stamp)} is variable 0, which is 0 or 1. {ORDER}"
    yield "\\ yi_j is the product of variables i and j, and vk is a penalty. With these at"
    yield "\\ their best, the objective is the BQM's energy. rk and tk only tighten the bound."
    yield "Minimize"
    yield " energy:"
    yield from _sum(_terms(biases_of(objective), x))
    yield from _sum((lowered.penalty, f"v{k}") for k in range(len(penalties)))
    yield from _sum([(objective.offset, "Constant")])  # Gurobi reads a bare number as a name
    yield "Subject To"
    # A product needs bounding only on the side to which its coefficient pushes it.
    for i, j, bias in biases_of(objective).pairs:
        if bias > 0:
            yield f" {x[i]} + {x[j]} - y{i}_{j} <= 1"
        else:
            yield f" y{i}_{j} - {x[i]} <= 0\n y{i}_{j} - {x[j]} <= 0"
    for k, floors in enumerate(penalties):
        yield from (f" {terms} - v{k} <= {bound}" for terms, bound in floors)
    squares = 0
    if 1 < len(lowered.form) <= _MOST_VARIABLES_SQUARED:
        squares = yield from _square_rows(lowered.form, biases_of(objective), x)
    yield "Bounds"
    yield " Constant = 1"
    yield from (f" r{k} free" for k in range(squares))
    yield "Binary"
    yield from (f" {name}" for name in x)
    yield "End"


def _terms(biases: Biases, x: list[str]) -> Iterator[tuple[float, str]]:
    products = ((bias, f"y{i}_{j}") for i, j, bias in biases.pairs)
    return chain(zip(biases.linear, x, strict=True), products)


def _sum(terms: Iterable[tuple[float, str]]) -> Iterator[str]:
    """A term a line, since readers limit a line's length."""
    return (f" {'-' if value < 0 else '+'} {abs(float(value))!r} {name}" for value, name in terms)


def _penalty_floors(lowered: Lowered, x: list[str]) -> list[list[tuple[str, int]]]:
    """For each penalty, some (terms, bound). At any bits it is the greatest terms - bound, or 0."""
    implied = [[(f"{x[i]} - {x[j]}", 0)] for i, j in lowered.implications]
    return implied + [
        [
            (f"{x[i]} + {x[j]} - {x[a]}", 1),
            (f"{x[a]} - {x[i]}", 0),
            (f"{x[a]} - {x[j]}", 0),
            (f"3 {x[a]} - 2 {x[i]} - 2 {x[j]}", 0),
        ]
        for a, i, j in lowered.products.tolist()
    ]


def _square_rows(form: np.ndarray, biases: Biases, x: list[str]) -> Generator[str, None, int]:
    """Rows that hold the objective above a sum of squares r², and return how many those are.

    Each r is linear in the bits, and t lies above tangents of r² at distances that halve.
    """
    scale = 2.0 ** _scale_exponent(float(np.abs(form[1:]).max()))
    gradient = scale * form[1:, 0]
    with serial_blas:
        values, vectors = np.linalg.eigh(scale * form[1:, 1:])
    roots, kept = np.sqrt(values[values > _LEAST_SQUARE]), vectors[:, values > _LEAST_SQUARE].T
    slopes, shifts = kept * roots[:, None], kept @ gradient / roots
    slopes[abs(slopes) < _LEAST_ENTRY] = 0
    for k, (slope, shift) in enumerate(zip(slopes, shifts.tolist(), strict=True)):
        yield from _sum((slope[i], x[i]) for i in np.flatnonzero(slope))
        yield f" - r{k} = {-shift!r}"
        reach = abs(shift) + float(abs(slope).sum())
        while (reach := reach / 2) ** 2 > _LEAST_SQUARE:
            for at in reach, -reach:
                yield f"{next(_sum([(2 * at, f'r{k}')]))} - t{k} <= {at * at!r}"
    # The part of the gradient that no square holds stays linear.
    linear = scale * np.array(biases.linear)
    linear[: len(gradient)] -= 2 * (gradient - shifts @ slopes)
    pairs = ((i, j, scale * bias) for i, j, bias in biases.pairs)
    terms = list(_terms(Biases(linear.tolist(), pairs, 0.0), x))
    slack = _SLACK * len(x) - min(values[0], 0) * len(x)
    slack += sum(abs(value) for value, _ in terms if abs(value) < _LEAST_ENTRY)
    if len(slopes):
        yield from _sum(each for each in terms if abs(each[0]) >= _LEAST_ENTRY)
        yield from _sum((-1.0, f"t{k}") for k in range(len(slopes)))
        yield f" >= {-float(shifts @ shifts + slack)!r}"
    return len(slopes)

"""The fitter, the algebra and the score tests, each against plain NumPy or SymPy."""

import numpy as np
import pytest
import sympy

from qkanc.formulas.algebra import tidy
from qkanc.formulas.dictionary import products
from qkanc.formulas.editing import edits
from qkanc.formulas.fitting import COEFFICIENT, NEW_EXPONENT, Meter, Rows, Tape
from qkanc.formulas.length import length
from qkanc.formulas.polynomial import polynomials
from qkanc.formulas.scoring import factor_scores, pair_scores, residual_of
from qkanc.formulas.snapping import snapped
from qkanc.formulas.symbolic import expression_of
from qkanc.formulas.tree import FUNCTIONS, GROUP, ONE, Call, Term, evaluate, power_of

RANDOM = np.random.default_rng(0)
X = np.vstack([RANDOM.uniform(0.5, 2, (2, 60)), RANDOM.uniform(-1, 1, 60)])
POSITIVE = frozenset((0, 1))


def rows_of(y):
    return Rows(X, y, np.ones(len(y)), range(3), Meter())


def random_formula(random, depth=2):
    def term():
        exponents = [*random.choice([0, 0, 1, -1, 2, 0.5], 2), random.choice([0, 0, 1, 2])]
        powers = tuple((k, float(each)) for k, each in enumerate(exponents) if each)
        names = random.choice([GROUP] * 8 + list(FUNCTIONS), random.integers(depth + 1))
        calls = tuple(
            Call(str(name), random_formula(random, depth - 1), random.choice([1.0, 1, -1, 2, 0.5]))
            for name in names
        )
        return Term(float(random.choice([1, -1, 0.3, -0.2, np.pi / 2])), powers, calls)

    return tuple(term() for _ in range(random.integers(1, 4)))


def defined_formulas(count):
    random = np.random.default_rng(1)
    while count:
        formula = random_formula(random)
        with np.errstate(all="ignore"):
            values = evaluate(formula, X)
        if np.abs(values).max() < 100 and values.std() > 1e-3:
            count -= 1
            yield formula, values


def test_tidying_keeps_the_values():
    saved = 0
    for formula, values in defined_formulas(200):
        with np.errstate(all="ignore"):
            short = tidy(formula, POSITIVE)
        assert np.allclose(evaluate(short, X), values, atol=1e-7), formula
        saved += length(formula) - length(short)
    assert saved > 0


def test_sympy_gets_the_same_values():
    symbols = sympy.symbols("a b c")
    for formula, values in defined_formulas(15):
        assert np.allclose(sympy.lambdify(symbols, expression_of(formula, symbols))(*X), values)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_kernel_has_each_function_and_its_slope(function):
    inner = Term(1.3 if function == "log" else 0.3), Term(0.1, ((0, 1.5), (2, 1.0)))
    formula = (power_of(2, 2, -1.0), Term(2.0, ((1, -1.0),), (Call(function, inner, 0.7),)))
    rows = rows_of(X[0])
    tape = Tape(formula, rows)
    # An exponent's line is centred only if its coefficient is free too.
    for index in tape.up_to(NEW_EXPONENT):
        trace = tape.trace(rows, np.array([index]))
        step = 1e-6 * (np.arange(len(tape.numbers)) == index)
        up, down = (evaluate(tape.with_numbers(tape.numbers + each), X) for each in (step, -step))
        assert np.allclose(trace.values[0], evaluate(formula, X))
        assert np.allclose(trace.jacobian[0], (up - down) / 2e-6, atol=1e-6)


def test_simple_numbers_are_snapped_and_others_are_not():
    noise = 1e-4 * np.random.default_rng(2).standard_normal(60)
    rows = rows_of(2 * np.pi * X[0] ** 1.5 + 0.83 * X[1] ** -1.17 + noise)
    tape = Tape((power_of(0), power_of(1, -1), power_of(2)), rows)
    start = tape.fit(rows, tape.up_to(COEFFICIENT)).numbers
    fit = snapped(tape, tape.fit(rows, tape.up_to(NEW_EXPONENT), start, 100), rows, rows.count)
    first, second = tidy(tape.with_numbers(fit.numbers), POSITIVE)
    assert first == power_of(0, 1.5, 2 * np.pi)
    assert second.coefficient == pytest.approx(0.83, abs=1e-3)
    assert second.powers == ((1, pytest.approx(-1.17, abs=1e-3)),)


@pytest.mark.parametrize(
    "law", ["2.5 - a*c**2 + 0.3*b**4 + c", "(a*c + 2*b)/(a + 3*b**2)", "a*b/(1 + 0.4*c)"]
)
def test_a_polynomial_or_a_ratio_keeps_only_its_own_terms(law):
    symbols, law = sympy.symbols("a b c"), sympy.sympify(law)
    x = np.random.default_rng(3).uniform(0.5, 2, (3, 150))
    y = sympy.lambdify(symbols, law)(*x)
    found = polynomials(Rows(x, y, np.ones(len(y)), range(3), Meter()))
    first = next(each for each in found if np.allclose(evaluate(each, x), y, atol=1e-7))
    own = expression_of(first, symbols).as_numer_denom()
    for part, true in zip(own, law.as_numer_denom(), strict=True):
        assert sympy.Poly(part, symbols).monoms() == sympy.Poly(true, symbols).monoms()


def test_a_square_is_completed():
    formula = power_of(0, 2, 3.0), Term(-12.0, ((0, 1), (2, 1))), power_of(1), power_of(2, 2, 12.0)
    with np.errstate(all="ignore"):
        found = [each.formula for each in edits(formula, rows_of(X[0]))]
    (short,) = (each for each in found if len(each) == 2)
    assert np.allclose(evaluate(short, X), 3 * (X[0] - 2 * X[2]) ** 2 + X[1])


def test_a_logarithm_gives_up_its_exponent():
    formula = (Call("log", (Term(8.0, ((0, 3.0), (1, -3.0))),), 2.0).alone(),)
    ((size, _, (call,)),) = short = tidy(formula, POSITIVE)
    assert (size, call.terms[0].powers) == (9, ((0, 1), (1, -1)))
    assert np.allclose(evaluate(short, X), evaluate(formula, X))


def test_scores_are_the_gains_of_least_squares():
    y, slope = np.sin(3 * X[2]) + X[0], X[1]
    rows, own = rows_of(y), np.array([evaluate((each,), X) for each in (ONE, power_of(0))])
    with np.errstate(all="ignore"):
        dictionary, left = products(rows), residual_of(y, own)
        alone, together = (
            each(dictionary, slope, left, rows) for each in (factor_scores, pair_scores)
        )

    def least_squares(*chosen):
        added = [slope * evaluate((dictionary.term(k),), X) for k in chosen]
        weights, (squares,), *_ = np.linalg.lstsq(np.vstack([own, *added]).T, y)
        return pytest.approx((1 - squares / left.size**2, weights[2]), rel=1e-3)

    assert (alone[0][30], alone[1][30]) == least_squares(30)
    assert (together[0][3, 30], together[1][3, 30]) == least_squares(3, 30)

"""From statistics to a BQM, beside PyQUBO and `dimod.make_quadratic` on the same objective."""

from functools import reduce
from operator import mul

import dimod
import numpy as np
import pyqubo

import qkanc
from benchmarks.common import PAPER_DEGREES, best_time, paper_task, print_table
from qkanc.base.threads import serial_blas
from qkanc.lowering.exact import encode_network
from qkanc.lowering.expansion import expand_in_levels, quadratic_form
from qkanc.lowering.hubo import hubo_terms
from qkanc.lowering.penalty import Penalty
from qkanc.lowering.polynomial import LEVELS
from qkanc.strategies.exact_bqm import exact_bqm

FIRST = "layer * -> 1 {{ curve = bezier({}); encoding = binary({}, [-1, 1]) }}"
SECOND = "; layer 1 -> 1 {{ curve = bezier({}); encoding = binary({}, [0, 2]) }}"
# Inputs, and layers.
MODELS = [
    (2, FIRST.format(4, 5)),
    (8, FIRST.format(4, 5)),
    (20, FIRST.format(4, 8)),
    (50, FIRST.format(4, 8)),
    (2, FIRST.format(2, 4) + SECOND.format(1, 4)),
]


def with_pyqubo(driver):
    """It is handed the objective already collected in the control points, which favours it."""
    wiring, lattice, squares = (
        driver.task.network.wiring,
        driver.plan().lattice,
        driver.loss.squares,
    )
    expansion = expand_in_levels(wiring, lattice, squares.interpolation)
    form = quadratic_form(expansion, squares, None).tolist()
    monomials = expansion.monomials[1:]
    encodings = [wiring.edges[edge].encoding for edge in wiring.edge_of_point]

    def total(parts):
        return reduce(lambda a, b: a.__add__(b), parts)  # its reflected `+` takes only numbers

    def lower():
        levels = [
            total(pyqubo.Binary(f"q{p}_{k}") * w for k, w in enumerate(each.weights))
            + each.empty_level
            for p, each in enumerate(encodings)
        ]
        terms = [reduce(mul, map(levels.__getitem__, LEVELS.variables(m))) for m in monomials]
        # Each pair once, so that PyQUBO expands no product twice.
        objective = form[0][0] + total(
            left
            * (total([left * row[i], *map(mul, terms, [2 * x for x in row[1:i]])]) + 2 * row[0])
            for i, (left, row) in enumerate(zip(terms, form[1:], strict=True), 1)
        )
        return objective.compile(strength=driver.lower().penalty).to_bqm()

    return lower


def row(name, driver):
    penalty = Penalty(driver.lower().penalty)  # the peers are given it too

    def ours():
        encode_network.cache_clear()
        with serial_blas:
            return exact_bqm(driver.task.network, driver.plan(), penalty)

    exact, theirs = ours(), with_pyqubo(driver)
    found, repeats = [], 20 if len(exact.labels) < 100 else 1
    seconds = best_time(ours, repeats), best_time(lambda: found.append(theirs()), repeats)
    reduced = "", ""
    if 0 < len(exact.products) < 300:
        terms = {tuple(m): value for m, value in hubo_terms(exact).items()}
        quadratic = best_time(
            lambda: found.append(dimod.make_quadratic(terms, exact.penalty, "BINARY")), 0
        )
        reduced = found[-1].num_variables, quadratic * 1e3
    sizes = exact.bqm.num_variables, found[0].num_variables
    return name, *sizes, *(each * 1e3 for each in seconds), seconds[1] / seconds[0], *reduced


def rows():
    for name in PAPER_DEGREES:
        path, sets = paper_task(name, 5000)
        yield row(name, qkanc.compile(path, **sets).driver)
    for inputs, layers in MODELS:
        x = np.random.default_rng(0).random((inputs, 5000))
        table = {f"x{k}": column for k, column in enumerate(x)} | {"y": np.sin(3 * x).mean(axis=0)}
        source = f"model {{ outputs y; {layers} }}\nminimize mse(train)"
        driver = qkanc.compile(source=source, train=table).driver
        yield row(str(list(driver.task.network.wiring.widths)), driver)


if __name__ == "__main__":
    header = ["model", "variables", "PyQUBO's", "ms", "PyQUBO, ms", "times faster"]
    print_table([*header, "make_quadratic's variables", "its ms"], rows())

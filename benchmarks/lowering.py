"""From statistics to a BQM, beside PyQUBO and `dimod.make_quadratic` on the same objective."""

from functools import reduce
from operator import mul

import dimod
import numpy as np
import pyqubo

import qkanc
from benchmarks.common import PAPER_DEGREES, best_time, paper_task, print_table
from qkanc.base.threads import serial_blas
from qkanc.lowering.expansion import edge_variables, expand, quadratic_form
from qkanc.lowering.polynomial import BITS, LEVELS
from qkanc.lowering.printing import hubo_terms
from qkanc.lowering.quadratise import encode_network
from qkanc.training.direct import exact_bqm

FIRST = "layer * -> 1 {{ curve = bezier({}); encoding = binary({}, [-1, 1]) }}"
SECOND = "; layer 1 -> 1 {{ curve = bezier({}); encoding = binary({}, [0, 2]) }}"
# Inputs, and layers.
MODELS = [
    (2, FIRST.format(4, 5)),
    (8, FIRST.format(4, 5)),
    (20, FIRST.format(4, 8)),
    (50, FIRST.format(4, 8)),
    (2, FIRST.format(2, 4) + SECOND.format(1, 4)),
    (2, FIRST.format(2, 3) + SECOND.format(2, 2)),
]


def with_pyqubo(task):
    """It is handed the objective already collected in the control points, which favours it."""
    wiring, lattice, squares = task.network.wiring, task.plan.lattice, task.loss.squares
    edges = [
        edge_variables(wiring, index, own, lattice.low[own], np.diag(lattice.step[own]))
        for index, own in enumerate(wiring.points)
    ]
    expansion = expand(wiring, squares.interpolation, LEVELS, edges)
    form = quadratic_form(expansion, squares, None).tolist()
    encodings = [wiring.edges[edge].encoding for edge in wiring.edge_of_point]

    def lower():
        levels = [
            sum(w * pyqubo.Binary(f"q{p}_{k}") for k, w in enumerate(each.weights))
            + each.empty_level
            for p, each in enumerate(encodings)
        ]
        terms = [
            reduce(mul, (levels[p] for p in LEVELS.variables(monomial)), 1.0)
            for monomial in expansion.monomials
        ]
        # Each pair once, so that PyQUBO expands no product twice.
        objective = sum(
            left * (row[i] * left + sum(map(mul, [2 * x for x in row[:i]], terms)))
            for i, (left, row) in enumerate(zip(terms, form, strict=True))
        )
        return objective.compile(strength=task.exact.penalty).to_bqm()

    return lower


def row(name, task, repeats):
    def ours():
        encode_network.cache_clear()
        with serial_blas:
            return exact_bqm(task.plan, None)

    exact, theirs = ours(), with_pyqubo(task)
    found = []
    seconds = best_time(ours), best_time(lambda: found.append(theirs()), repeats)
    reduced = "", ""
    if 0 < len(exact.products) < 300:
        terms = {tuple(BITS.variables(m)): value for m, value in hubo_terms(exact).items()}
        quadratic = best_time(
            lambda: found.append(dimod.make_quadratic(terms, exact.penalty, "BINARY")), 0
        )
        reduced = found[-1].num_variables, quadratic * 1e3
    sizes = exact.bqm.num_variables, found[0].num_variables
    return name, *sizes, *(each * 1e3 for each in seconds), seconds[1] / seconds[0], *reduced


def rows():
    for name in PAPER_DEGREES:
        path, sets = paper_task(name, 5000)
        yield row(name, qkanc.compile(path, **sets).task, 3)
    for inputs, layers in MODELS:
        x = np.random.default_rng(0).random((inputs, 5000))
        table = {f"x{k}": column for k, column in enumerate(x)} | {"y": np.sin(3 * x).mean(axis=0)}
        source = f"model {{ outputs y; {layers} }}\nminimize mse(train)"
        task = qkanc.compile(source=source, train=table).task
        yield row(str(list(task.network.wiring.widths)), task, 0)


if __name__ == "__main__":
    header = ["model", "variables", "PyQUBO's", "ms", "PyQUBO, ms", "times faster"]
    print_table([*header, "make_quadratic's variables", "its ms"], rows())

"""How long `exact` takes to prove one-layer models of about 72 variables, and the paper's tasks.

python -m benchmarks.proofs [paper] [tables]
"""

import sys
import time
import warnings
from itertools import product

import numpy as np

import qkanc
from benchmarks.common import EXAMPLES, PAPER_DEGREES, print_table
from benchmarks.tables import TABLES, load

VARIABLES = 72
CURVES = {  # by their points
    "bspline": lambda points: f"bspline({points - 3})" if points > 3 else None,
    "bezier": lambda points: f"bezier({points - 1})" if points > 1 else None,
}
RANGES = {"auto": "", "declared": ", range = [-0.7, 0.8]", "wide": ", range = [-3, 3]"}


def proved(problem):
    """CPU seconds, the proof's figures, and the objective of `lattice` over that of `exact`."""
    annealed = problem.solve("lattice").objective.value
    began = time.process_time()
    model = problem.solve("exact")
    seconds, proof = time.process_time() - began, model.fitted.outcome.usage["proof"]
    return seconds, proof, annealed / model.objective.value


def paper():
    def row(name):
        problem = qkanc.compile(EXAMPLES / f"{name}.qkan", threads=1)
        seconds, proof, ratio = proved(problem)
        return name, problem.bqm.num_variables, proof["is_proven"], seconds, ratio

    header = ["task", "variables", "proven", "CPU seconds", "`lattice` over the optimum"]
    print_table(header, map(row, PAPER_DEGREES))


def problems(name):
    """Each way to spend the variables on the table, whose target is standardised."""
    x, y, _, _ = load(name)
    table = {f"x{index}": column for index, column in enumerate(x.T)}
    table["y"] = (y - y.mean()) / y.std()
    for bits, kind, span, extra in product(
        (1, 2, 3, 4), CURVES, RANGES.values(), ("", " + auto * roughness")
    ):
        if curve := CURVES[kind](VARIABLES // (bits * x.shape[1])):
            layer = f"layer * -> 1 {{ curve = {curve}; encoding = binary({bits}{span}) }}"
            source = f"model {{ outputs y; {layer} }}\nminimize mse(train){extra}"
            yield qkanc.compile(source=source, train=table, threads=1)


def tables():
    def row(name):
        seconds, proofs, ratios = zip(*map(proved, problems(name)), strict=True)
        count = f"{sum(each['is_proven'] for each in proofs)} of {len(proofs)}"
        missed = sum(ratio > 1.001 for ratio in ratios)
        return name, count, float(np.median(seconds)), max(seconds), missed

    header = ["table", "proven", "median CPU seconds", "longest", "`lattice` over 0.1% worse"]
    print_table(header, map(row, TABLES))


if __name__ == "__main__":
    warnings.simplefilter("ignore", qkanc.QkancWarning)  # some ranges are too narrow on purpose
    parts = {part.__name__: part for part in (paper, tables)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()

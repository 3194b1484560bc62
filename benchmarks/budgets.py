"""`budget = bits(N)` beside the best uniform curve and encoding of that size. One thread.

Every fifth row is a test row. The uniform network is chosen on a fifth of the training rows, and
is then refitted on them all. `python -m benchmarks.budgets other` takes other tables and test rows,
and `limit` tells how low one layer's error goes with no budget.
"""

import sys
import time
import warnings
from itertools import product

import numpy as np

import qkanc
from benchmarks.common import print_table, tables_folder
from benchmarks.tables import TABLES
from qkanc.data import open_source

BUDGETS = 64, 128, 512
SIZES = 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 21, 25, 32, 42, 64
HIDDEN_NODES, HIDDEN_SIZES = (1, 2, 3, 4, 8), (3, 4, 5, 7)
OTHER_TABLES = {"mpg": "mpg.csv", "wine": "winequality-red.csv"}
MPG = "cylinders", "displacement", "horsepower", "weight", "acceleration", "model_year", "mpg"


def split(name, held):
    """Training rows and test rows, with the target last."""
    source = open_source(tables_folder() / (TABLES | OTHER_TABLES)[name])
    names = MPG if name == "mpg" else source.names
    columns = source.select(dict.fromkeys(names, "number")).whole().columns
    rows = np.column_stack([columns[each] for each in names])
    rows = rows[np.isfinite(rows).all(axis=1)]
    is_test = np.arange(len(rows)) % 5 == held
    return rows[~is_test], rows[is_test]


def error(body, train, test):
    table = {f"x{index}": column for index, column in enumerate(train.T[:-1])} | {"y": train[:, -1]}
    model = qkanc.compile(source=f"model {{ outputs y; {body} }}", train=table, threads=1).solve()
    return float(np.sqrt(np.mean((model.predict(test[:, :-1]) - test[:, -1]) ** 2)))


def one_layer(inputs, budget):
    """Each curve of each size, with the most bits that fit, up to 8."""
    for size in SIZES:
        if bits := min(budget // (inputs * size), 8):
            curves = [f"bezier({size - 1})"] * (size <= 8)
            curves += [f"bspline({size - d}, degree = {d})" for d in (1, 2, 3) if d < size]
            for curve in curves:
                yield f"layer * -> 1 {{ curve = {curve}; encoding = binary({bits}) }}"


def two_layers(inputs, budget):
    for nodes, size in product(HIDDEN_NODES, HIDDEN_SIZES):
        if bits := min(budget // ((inputs + 1) * nodes * size), 8):
            options = f"{{ curve = bspline({size - 2}, degree = 2); encoding = binary({bits}) }}"
            yield f"layer * -> {nodes} {options}; layer {nodes} -> 1 {options}"


def uniform_errors(train, test, budget):
    """The test errors of the sweep's choice: among single layers, and with hidden layers too."""
    is_held = np.random.default_rng(0).permutation(len(train)) % 5 == 0
    plain, deep = (list(each(train.shape[1] - 1, budget)) for each in (one_layer, two_layers))
    found = {body: error(body, train[~is_held], train[is_held]) for body in plain + deep}
    return [error(min(bodies, key=found.get), train, test) for bodies in (plain, plain + deep)]


def limit(name):
    """The least test error of some flexible single layers. Picking by it flatters them."""
    train, test = split(name, 4)
    forms = product([8, 32, 128] + [400] * (len(train) > 4000), ("minmax", "quantile"))
    options = ["", *(f"curve = bspline({n}, degree = 1); scale = {scale}" for n, scale in forms)]
    return name, min(error(f"layer * -> 1 {{ {each} }}", train, test) for each in options)


def main(is_other):
    names, held = ([*TABLES, *OTHER_TABLES], 1) if is_other else (list(TABLES), 4)
    ratios = {budget: [] for budget in BUDGETS}

    def rows():
        for budget, name in product(BUDGETS, names):
            train, test = split(name, held)
            plain, deep = uniform_errors(train, test, budget)
            cells, errors = [], []
            for layers in "layer * -> 1", "":
                began = time.process_time()
                errors.append(error(f"budget = bits({budget}); {layers}", train, test))
                cells.append(f"{errors[-1]:.4g}; {time.process_time() - began:.1f} s")
            ratios[budget].append([errors[0] / plain, errors[1] / plain, errors[1] / deep])
            yield budget, name, plain, cells[0], deep, cells[1]

    header = ["uniform, one layer", "budget, one layer", "uniform, any layers", "budget, no layers"]
    print_table(["bits", "test RMSE; time", *header], rows())
    ratios["all"] = [each for own in ratios.values() for each in own]
    means = ((budget, *np.exp(np.log(own).mean(axis=0)).tolist()) for budget, own in ratios.items())
    header = ["one layer over one layer", "no layers over one layer", "no layers over any layers"]
    print_table(["bits (geometric mean)", *header], means)


if __name__ == "__main__":
    warnings.simplefilter("ignore", qkanc.QkancWarning)  # most of the sweep rounds badly
    if sys.argv[1:] == ["limit"]:
        print_table(["test RMSE", "one layer, no budget"], map(limit, TABLES))
    else:
        main(sys.argv[1:] == ["other"])

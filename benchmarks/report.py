"""The report on tables of `suite`: its cost, and whether its bands mean what they say.

Two models are trained on disjoint halves of the rows. If the bands are 95% bands, the two effects
differ by less than their combined band at 95% of the points, and by about half of it typically.
"""

import sys
import time
import warnings

import numpy as np

import qkanc
from benchmarks.common import print_table
from benchmarks.suite import TABLES, load

NAMES = "ggplot2/diamonds", "modeldata/ames", "modeldata/credit_data", "carData/BEPS"
INPUTS = 12


def measured(name):
    x, y, test_x, test_y = load(name)
    rows, test = x.assign(target=y), test_x.assign(target=test_y)
    source = f"model {{ outputs target{': class' * TABLES[name][1]} }}"
    halves = np.array_split(np.random.default_rng(0).permutation(len(rows)), 2)
    models = [
        qkanc.compile(source=source, train=rows.iloc[each], test=test, threads=1).solve()
        for each in halves
    ]
    first, second = (each.explanation(rows).effects for each in models)
    others, ratios = {each.name: each for each in second}, []
    for own in first[:INPUTS]:
        other = others[own.name]
        _, mine, theirs = np.intersect1d(own.values, other.values, return_indices=True)
        if own.factor.levels != other.factor.levels or not len(mine):
            continue
        band = np.hypot(own.margins[mine], other.margins[theirs])
        ratios.append(np.abs(own.changes[mine] - other.changes[theirs]) / band)
    models[0].report(test)  # compiling kernels is not timed
    began = time.process_time()
    size = len(models[0].report(rows).html.encode())
    return [
        name,
        f"{time.process_time() - began:.1f} s",
        f"{size / 1000:.0f} kB",
        f"{np.mean([np.mean(each <= 1) for each in ratios]):.0%}",
        f"{np.mean([np.mean(each**2) for each in ratios]) ** 0.5:.2f}",
    ]


def main(names=NAMES):
    warnings.simplefilter("ignore")
    print_table(
        ["table", "time", "page", "within the band", "difference / band"], map(measured, names)
    )


if __name__ == "__main__":
    main(sys.argv[1:] or NAMES)

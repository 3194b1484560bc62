"""Each statistics kernel beside blocked NumPy with BLAS, and on two threads beside one."""

import time
from functools import reduce
from operator import mul

import numpy as np
from threadpoolctl import threadpool_limits

import qkanc
from benchmarks.common import best_time, print_table
from qkanc.base.threads import using_threads
from qkanc.curves.expression import evaluate, numpy_operations, variable
from qkanc.statistics.features import features_of
from qkanc.statistics.sums import collect, gram_kernel_of

DEEP = " }; layer 1 -> 1 { curve = bezier(2)"
# Inputs, the first layer's curve, and enough rows that starting the threads does not count.
MODELS = [
    (2, "bezier(1)", 16_000_000),
    (2, "bezier(6)", 16_000_000),
    (2, "bezier(2)" + DEEP, 16_000_000),
    (8, "bezier(3)", 2_000_000),
    (8, "bspline(5)", 2_000_000),
    (8, "bspline(30)", 2_000_000),
    (8, "fourier(3)", 2_000_000),
    (8, "gaussian(6)", 2_000_000),
    (4, "bspline(3)" + DEEP, 400_000),
    (100, "bezier(3)", 200_000),
]
BLOCK = 4096


def blocked_numpy(x, features):
    """The same features, a block of rows at a time, from each curve's formula on whole arrays."""
    (curve,), t = {curve for _, curve in features.bases}, variable()
    window, rows = curve.window(t), np.arange(BLOCK)
    lines, total = np.ones((len(features) + 1, BLOCK)), 0
    for first in range(0, x.shape[1] - BLOCK + 1, BLOCK):
        scaled = {t: np.clip(x[:, first : first + BLOCK], 0, 1)}
        start, *basis = evaluate([window.start, *window.values], scaled, numpy_operations())
        if len(basis) < curve.size:
            values, basis = basis, np.zeros((curve.size, len(x), BLOCK))
            for k, value in enumerate(values):
                basis[start.astype(int) + k, np.arange(len(x))[:, None], rows] = value
        for line, feature in zip(lines[1:], features.products[1:], strict=False):
            line[:] = reduce(mul, (basis[k][base] for base, k in feature))
        total += lines @ lines.T
    return total


def row(inputs, curve, rows):
    x = np.random.default_rng(0).random((inputs, rows))
    table = {f"x{k}": column for k, column in enumerate(x)} | {"y": x[0] * x[-1]}
    source = f"model {{ outputs y; layer * -> 1 {{ curve = {curve} }} }}"
    task = qkanc.compile(source=source, train=table).task
    features, seconds = features_of(task.network.wiring), []
    for threads in (1, 2):
        with using_threads(threads):
            work = lambda: collect(task.network, task.sets["train"])  # noqa: E731
            seconds.append(best_time(work, 5, time.perf_counter))
    with threadpool_limits(1):
        numpy = best_time(lambda: blocked_numpy(x, features), 2, time.perf_counter)
    read = best_time(lambda: [column.max() for column in table.values()], 2, time.perf_counter)
    kernel = type(gram_kernel_of(task.network, False)).__name__
    name = curve.replace(DEEP, " under bezier(2)")
    per_row = seconds[0] / rows * 1e9
    ratios = seconds[0] / read, numpy / seconds[0], seconds[0] / seconds[1]
    return inputs, name, len(features), kernel, per_row, *ratios


if __name__ == "__main__":
    header = ["inputs", "curve", "features", "kernel", "ns a row", "times reading the columns"]
    print_table(
        [*header, "times faster than NumPy", "two threads over one"],
        (row(*model) for model in MODELS),
    )

"""Each statistics kernel beside blocked NumPy with BLAS, and on two threads beside one."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

import qkanc
from benchmarks.common import best_time, print_table
from qkanc.base.threads import using_threads
from qkanc.kernels.features import features_of
from qkanc.kernels.statistics import collect, gram_kernel_of

DEEP = " }; layer 1 -> 1 { curve = bezier(2)"
# Inputs, the first layer's curve, and rows.
MODELS = [
    (2, "bezier(1)", 4_000_000),
    (2, "bezier(6)", 4_000_000),
    (2, "bezier(2)" + DEEP, 4_000_000),
    (8, "bezier(3)", 1_000_000),
    (8, "bspline(5)", 1_000_000),
    (8, "bspline(30)", 1_000_000),
    (8, "fourier(3)", 1_000_000),
    (8, "gaussian(6)", 1_000_000),
    (4, "bspline(3)" + DEEP, 400_000),
    (100, "bezier(3)", 200_000),
]
BLOCK = 4096


def blocked_numpy(x, features):
    """Whatever the curve, NumPy gets as many features, made in the cheapest way: by recurrence."""
    each = -(-(features - 1) // len(x))
    lines = np.ones((each + 1, len(x), BLOCK))
    total = 0
    for start in range(0, x.shape[1] - BLOCK + 1, BLOCK):
        twice = np.clip(x[:, start : start + BLOCK], 0, 1) * 4 - 2
        lines[1] = twice / 2
        for order in range(2, each + 1):
            np.multiply(twice, lines[order - 1], out=lines[order])
            lines[order] -= lines[order - 2]
        block = lines.reshape(-1, BLOCK)[-features - 1 :]
        total += block @ block.T
    return total


def row(inputs, curve, rows):
    x = np.random.default_rng(0).random((inputs, rows))
    table = {f"x{k}": column for k, column in enumerate(x)} | {"y": x[0] * x[-1]}
    source = f"model {{ outputs y; layer * -> 1 {{ curve = {curve} }} }}"
    task = qkanc.compile(source=source, train=table).task
    features, seconds = len(features_of(task.network.wiring)), []
    for threads in (1, 2):
        with using_threads(threads):
            work = lambda: collect(task.network, task.sets["train"])  # noqa: E731
            seconds.append(best_time(work, 5, time.perf_counter))
    with threadpool_limits(1):
        numpy = best_time(lambda: blocked_numpy(x, features), 2, time.perf_counter)
    kernel = type(gram_kernel_of(task.network, False)).__name__
    name = curve.replace(DEEP, " under bezier(2)")
    per_row = seconds[0] / rows * 1e9
    return inputs, name, features, kernel, per_row, numpy / seconds[0], seconds[0] / seconds[1]


if __name__ == "__main__":
    header = ["inputs", "curve", "features", "kernel", "ns a row", "times faster than NumPy"]
    print_table([*header, "two threads over one"], (row(*model) for model in MODELS))

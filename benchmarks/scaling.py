"""How the default fit's time and memory grow with rows and inputs. One thread.

The table is Friedman's first: five inputs matter, and the noise has a deviation of 1. The error is
measured against the function without noise. Each fit runs in a fresh process.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import print_table
from benchmarks.tables import fit_qkanc

SIZES = {"rows": [(100_000, 8), (1_000_000, 8)], "inputs": [(5000, 30), (5000, 100)]}


def friedman(rows, inputs, seed):
    x = np.random.default_rng(seed).random((inputs, rows))
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    return x.T, y


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def measure(rows, inputs):
    """The error, CPU seconds, and the peak memory that the table and its fit add."""
    with threadpool_limits(1):
        fit_qkanc(*friedman(300, 5, 0), 0)  # imports are not counted
        before = peak_megabytes()
        x, y = friedman(rows, inputs, 0)
        y += np.random.default_rng(1).standard_normal(rows)
        began = time.process_time()
        predict = fit_qkanc(x, y, 0)
        seconds, memory = time.process_time() - began, peak_megabytes() - before
    x, y = friedman(5000, inputs, 2)
    return np.sqrt(np.mean((predict(x) - y) ** 2)), seconds, memory


def main(names):
    def rows():
        for size in (size for name in names or SIZES for size in SIZES[name]):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                error, seconds, memory = process.submit(measure, *size).result()
            yield f"{size[0]:,} × {size[1]}", f"{error:.3f}", f"{seconds:.1f} s", f"{memory:.0f} MB"

    print_table(["rows × inputs", "RMSE", "CPU time", "memory"], rows())


if __name__ == "__main__":
    main(sys.argv[1:])

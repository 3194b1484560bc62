"""What the benchmarks share: a clock, the NumPy yardstick and the paper's tasks."""

import os
import time
from pathlib import Path

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from threadpoolctl import threadpool_limits

from qkanc.api.checking import read_spec

EXAMPLES = Path(__file__).parent.parent / "examples"
# The highest degree of each task's first layer, which sets its yardstick.
PAPER_DEGREES = {"circle": 2, "moon": 3, "reg1": 1, "sph": 1, "reg3a": 2, "reg3b": 2}


def best_time(work, repeats=7, clock=time.process_time):
    """The least CPU time, in seconds, of some runs after one that warms the caches."""
    times = []
    for _ in range(repeats + 1):
        began = clock()
        work()
        times.append(clock() - began)
    return min(times[1:] or times)


def yardstick(degree, rows=1_000_000, inputs=2, repeats=5):
    """Seconds for NumPy to scale the inputs, stack their Chebyshev features and take AᵀA."""
    *columns, target = np.random.default_rng(0).random((inputs + 1, rows))

    def work():
        scaled = [(x - x.min()) / (x.max() - x.min()) * 2 - 1 for x in columns]
        stacked = np.column_stack([*(chebvander(x, degree) for x in scaled), target])
        return stacked.T @ stacked

    with threadpool_limits(1):
        return best_time(work, repeats)


def paper_task(name, rows=None, seed=0):
    """The task's model file, and its sets as arrays: pass them on to `qkanc.compile`."""
    path = EXAMPLES / f"{name}.qkan"
    spec = read_spec(path, params={"rows": rows} if rows else None)
    sets = spec.data.sets.items()
    return path, {key: rule.generate(3 * seed + index) for index, (key, rule) in enumerate(sets)}


def tables_folder():
    if not (folder := os.environ.get("QKANC_DATA")):
        raise SystemExit("set QKANC_DATA to the folder of public tables (see docs/benchmarks.md)")
    return Path(folder)


def print_table(header, rows):
    """As Markdown, row by row, so that a long run shows its results as they come."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)

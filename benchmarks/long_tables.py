"""`model { outputs y }` on a million rows beside LightGBM's defaults, and on ten million in a file.

The rows follow Friedman's first function, with five of ten inputs unused and noise of deviation 1.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.common import best_time, print_table
from benchmarks.suite import fit_lightgbm, fit_mean, fit_qkanc, measure

TRAIN_FROM_FILE = """
import sys, qkanc
model = qkanc.compile(source="model { outputs y }", train=sys.argv[1]).solve()
status = dict(line.split(":") for line in open("/proc/self/status"))
print(model.score(sys.argv[2])["rmse"], int(status["VmHWM"].split()[0]) // 1024)
"""


def friedman(rows, seed):
    random = np.random.default_rng(seed)
    x = random.random((10, rows))
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    return pd.DataFrame({f"x{k}": own for k, own in enumerate(x)}), y + random.normal(size=rows)


def main():
    (x, y), test = friedman(1_000_000, 0), friedman(100_000, 1)
    fits = {"qkanc": fit_qkanc, "LightGBM": fit_lightgbm, "mean": fit_mean}
    with threadpool_limits(1):
        one, two = (
            best_time(lambda n=n: fit_qkanc(x, y, False, n), 5, time.perf_counter) for n in (1, 2)
        )
        rows = [(name, *measure(fit, x, y, *test, False)[:2]) for name, fit in fits.items()]
    print_table(["a million rows", "test RMSE", "CPU seconds"], rows)
    print_table(["wall seconds: one thread", "two", "ratio"], [(one, two, one / two)])
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("train.parquet", "test.parquet")]
        for path, (x, y) in zip(paths, [friedman(10_000_000, 2), test], strict=True):
            x.assign(y=y).sort_values("x0").to_parquet(path, index=False)
        began = time.perf_counter()
        found = subprocess.check_output([sys.executable, "-c", TRAIN_FROM_FILE, *paths], text=True)
        row = ("sorted Parquet", *map(float, found.split()), time.perf_counter() - began)
    print_table(["ten million rows", "test RMSE", "peak MB", "wall seconds"], [row])


if __name__ == "__main__":
    main()

"""The retraining experiment of arXiv 2407.16020: a million rows, then four batches of 100,000."""

from pathlib import Path
from time import perf_counter

import numpy as np

import qkanc

rng = np.random.default_rng(0)


def sph(rows):
    x, y = rng.random((2, rows))
    return {"x": x, "y": y, "z": np.sqrt(3 / (4 * np.pi)) * np.cos(np.pi * x) + 0.5}


file, model, rows = Path(__file__).with_name("sph.qkan"), None, 0
qkanc.compile(file, train=sph(10)).solve().update(sph(10))  # the times leave out loading kernels
print("     rows  milliseconds  R² on the grid")
for count in [1_000_000] + [100_000] * 4:
    batch, began = sph(count), perf_counter()
    model = model.update(add=batch) if model else qkanc.compile(file, train=batch).solve()
    seconds, rows = perf_counter() - began, rows + count
    print(f"{rows:9,}{seconds * 1e3:14.1f}{model.score('sph_grid(30)')['r2']:16.4f}")

"""The API on tables that nothing was tuned to: 100 to 10 million rows, 1 to 100 inputs."""

import time

import numpy as np

import qkanc
from benchmarks.common import best_time, print_table

ONE = "layer * -> 1 {{ curve = {} }}"
TWO = "layer * -> 4 {{ curve = {0} }}; layer 4 -> 1 {{ curve = {0} }}"
# A name, layers, inputs, and the most rows.
MODELS = [
    ("one spline", "layer * -> 1", 1, 10**7),
    ("Bézier sum", ONE.format("bezier(4)"), 5, 10**7),
    ("Fourier sum", ONE.format("fourier(3)"), 5, 10**6),
    ("Gaussian sum", ONE.format("gaussian(6)"), 5, 10**6),
    ("wide sum", "layer * -> 1", 100, 10**5),
    ("text and empty cells", "layer * -> 1", 5, 10**6),
    ("two Bézier layers", TWO.format("bezier(2)"), 5, 10**6),
    ("two spline layers", TWO.format("bspline(5)"), 5, 10**6),
    ("three layers", "layer * -> 4; layer 4 -> 2; layer 2 -> 1", 5, 10**6),
]


def table_of(inputs, rows, messy, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(inputs, rows))
    y = np.tanh(x[0] + 0.5 * x[-1]) + 0.3 * np.sin(2 * x[inputs // 2]) + 0.1 * rng.normal(size=rows)
    table = {f"x{k}": column for k, column in enumerate(x)}
    if messy:
        codes = rng.integers(0, 20, rows)
        table["site"] = np.array([f"site {k}" for k in range(20)], object)[codes]
        y += codes / 20
        x[1, ::50] = np.nan
    return table | {"y": y}


def rows_for(name, layers, inputs, most):
    source, messy = f"model {{ outputs y; {layers} }}", "text" in name
    test, before = table_of(inputs, 10_000, messy, seed=1), None
    qkanc.compile(source=source, train=table_of(inputs, 100, messy, seed=2)).solve()
    for rows in (100, *(10**power for power in range(4, 8) if 10**power <= most)):
        table, models = table_of(inputs, rows, messy, seed=0), []

        def train(table=table, models=models):
            models.append(qkanc.compile(source=source, train=table, threads=1).solve())

        began = time.process_time()
        train()
        seconds = (
            best_time(train, 2) if time.process_time() - began < 1 else time.process_time() - began
        )
        predict = best_time(lambda table=table, models=models: models[0].predict(table), 2)
        read = best_time(
            lambda table=table: [c.sum() for c in table.values() if c.dtype == float], 2
        )
        growth = seconds / before if before and rows > 10**4 else ""
        r2 = models[0].score(test)["r2"]
        yield name, inputs, f"{rows:,}", seconds * 1e3, growth, r2, predict * 1e3, read * 1e3
        before = seconds


if __name__ == "__main__":
    header = ["model", "inputs", "rows", "train, ms", "over a tenth of the rows", "test R²"]
    rows = (row for model in MODELS for row in rows_for(*model))
    print_table([*header, "predict, ms", "summing the columns, ms"], rows)

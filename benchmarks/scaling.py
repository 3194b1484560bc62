"""How the defaults' time and memory grow with the rows and the inputs. One thread, CPU time.

The table is Friedman's first: five inputs matter, and the noise has a deviation of 1. Memory is the
peak that `tracemalloc` sees in a first run, which also compiles the kernels. The second is timed.
"""

import argparse
import time
import tracemalloc
import warnings

import numpy as np
from threadpoolctl import threadpool_limits

import qkanc
from benchmarks.common import print_table
from qkanc.base.threads import using_threads

ONE_LAYER = "model { outputs y; layer * -> 1 }"
MODELS = {
    "no layers": "model { outputs y }",
    "one layer": ONE_LAYER,
    "classes": "model { outputs y: class }",
    "a date": "model { outputs y }",
    "poisson": "model { outputs y }\nminimize poisson(train) + auto * roughness",
}
WIDE_MODELS = {name: MODELS[name] for name in ("no layers", "one layer", "classes")}
WIDE_MODELS["classes, one layer"] = ONE_LAYER.replace("y;", "y: class;")
STEPS = ["train", "update", "predict", "intervals", "explain"]


def friedman(rows, inputs, seed):
    x = np.random.default_rng(seed).random((inputs, rows))
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    return x.T, y


def table_of(name, rows, inputs, seed):
    (x, y), random = friedman(rows, inputs, seed), np.random.default_rng([seed, 1])
    table, noisy = {f"x{k}": own for k, own in enumerate(x.T)}, y + random.standard_normal(rows)
    if name == "a date":
        days = random.integers(0, 1500, rows)
        table["x5"], noisy = np.datetime64("2020-01-01") + days, noisy + 3 * (days % 7 > 4)
    if name == "poisson":
        return table | {"y": random.poisson(np.exp(y / 10))}
    return table | {"y": (noisy > 14.4).astype(int) if "classes" in name else noisy}


def steps(name, table, more):
    """Do each of STEPS in turn, and yield after it. An update adds as many rows again."""
    yield (model := qkanc.compile(source=MODELS[name], train=table, threads=1).solve())
    yield model.update(add=more)
    yield model.predict(more)
    yield None if "classes" in name else model.predict_interval(more)
    yield model.report(more)


def costs(name, rows, inputs):
    """The widths that were chosen, and each step's seconds and megabytes."""
    tables, seconds, peaks = [table_of(name, rows, inputs, seed) for seed in (0, 1)], [], []
    tracemalloc.start()
    for _ in steps(name, *tables):
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
        tracemalloc.start()
    tracemalloc.stop()
    began, results = time.process_time(), []
    for result in steps(name, *tables):
        results.append(result)
        seconds.append(np.nan if result is None else time.process_time() - began)
        began = time.process_time()
    return results[0].fitted.network.widths, np.array(seconds), np.array(peaks)


def growth_rows(names, rows, inputs):
    for name in names:
        first = costs(name, rows, inputs)
        cells = _cells("{:.0f} ms; {:.1f} MB", first[1] * 1e3, first[2])
        yield name, f"{rows:,} × {inputs}", first[0], *cells
        for label, size in ("rows", (10 * rows, inputs)), ("inputs", (rows, 10 * inputs)):
            widths, seconds, peaks = costs(name, *size)
            cells = _cells("{:.1f}; {:.1f}", seconds / first[1], peaks / (first[2] + 1e-9))
            yield "", f"ten times the {label}", widths, *cells


def _cells(form, times, memories):
    return ["" if np.isnan(t) else form.format(t, m) for t, m in zip(times, memories, strict=True)]


def wide_rows(inputs):
    """On 1,000 rows. The error is the test RMSE or log loss, and the control predicts the mean."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    for name, source in WIDE_MODELS.items():
        table, test = (table_of(name, 1000, inputs, seed) for seed in (0, 1))
        qkanc.compile(source=source, train=table_of(name, 1000, 60, 0), threads=1).solve()
        x, test_x = (np.column_stack(list(own.values())[:-1]) for own in (table, test))
        is_class, y = "classes" in name, test["y"]
        peer = (LGBMClassifier if is_class else LGBMRegressor)(n_jobs=1, verbose=-1)
        times = [time.process_time()]
        model = qkanc.compile(source=source, train=table, threads=1).solve()
        times.append(time.process_time())
        peer.fit(x, table["y"])
        times.append(time.process_time())
        found = [
            own.predict_proba(rows)[:, 1] if is_class else own.predict(rows)
            for own, rows in ((model, test), (peer, test_x))
        ]
        ours, theirs, mean = (
            -np.log(np.where(y, own, 1 - own)).mean()
            if is_class
            else np.mean((own - y) ** 2) ** 0.5
            for own in (*found, table["y"].mean())
        )
        cells = (f"{e:.3f}; {s:.2f} s" for e, s in zip((ours, theirs), np.diff(times), strict=True))
        yield inputs, name, *cells, f"{mean:.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--inputs", type=int, default=10)
    parser.add_argument("--models", nargs="*", choices=MODELS, default=MODELS)
    parser.add_argument("--wide", nargs="*", type=int, default=[400, 5000], help="counts of inputs")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1), using_threads(1):
        rows = growth_rows(arguments.models, arguments.rows, arguments.inputs)
        print_table(["model", "size", "chosen", *STEPS], rows)
        rows = (row for inputs in arguments.wide for row in wide_rows(inputs))
        print_table(["inputs", "model", "qkanc", "LightGBM", "the mean"], rows)


if __name__ == "__main__":
    main()

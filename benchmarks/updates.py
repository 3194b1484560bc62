"""Approximate updates of `model { outputs y }`, beside a fresh fit of all the rows. One thread.

python -m benchmarks.updates [suite] [speed] [steady] [seasons]
"""

import sys
import tempfile
import time
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import qkanc
from benchmarks.common import best_time, print_table, tables_folder
from benchmarks.long_tables import friedman
from benchmarks.suite import TABLES, load
from qkanc.base.threads import using_threads

BIKE = "season yr mnth hr holiday weekday workingday weathersit temp atemp hum windspeed cnt"


def fit(rows, is_class=False, layers=""):
    source = f"model {{ outputs y{': class' * is_class}; {layers} }}"
    return qkanc.compile(source=source, train=rows).solve()


def error(found, y):
    if found.ndim > 1:
        return -np.log(np.maximum(found[np.arange(len(y)), y], 1e-15)).mean()
    return np.sqrt(np.mean((found - np.asarray(y)) ** 2))


def error_of(model, rows):
    predict = model.predict if model.classes is None else model.predict_proba
    return error(predict(rows), rows["y"])


def continued_lightgbm(parts, test, is_class):
    from lightgbm import LGBMClassifier, LGBMRegressor

    model, kind = None, LGBMClassifier if is_class else LGBMRegressor
    for part in parts:
        earlier = model and model.booster_
        model = kind(n_jobs=1, verbose=-1).fit(
            part.drop(columns="y"), part["y"], init_model=earlier
        )
    return error(
        (model.predict_proba if is_class else model.predict)(test.drop(columns="y")), test["y"]
    )


def suite():
    """Train on 30% of the rows, then add six batches, saving and loading each time."""
    found = []

    def row(name, is_class, path):
        x, y, test_x, test_y = load(name)
        rows, test = x.assign(y=y), test_x.assign(y=test_y)
        cuts = [0, *np.linspace(0.3 * len(rows), len(rows), 7).round().astype(int)]
        parts = [rows[start:stop] for start, stop in pairwise(cuts)]
        (first := fit(parts[0], is_class)).save(path, force=True)
        began = time.process_time()
        for part in parts[1:]:
            qkanc.update(path, add=part)
        seconds, fresh = (time.process_time() - began) / 6, error_of(fit(rows, is_class), test)
        models = first, qkanc.load(path), fit(parts[-1], is_class)
        errors = [
            *(error_of(each, test) for each in models),
            continued_lightgbm(parts, test, is_class),
        ]
        found.append(np.divide(errors, fresh))
        megabytes = path.stat().st_size / 1e6
        path.unlink()
        return name, *found[-1].tolist(), seconds, megabytes

    header = ["first 30%", "updated", "last batch alone", "LightGBM continued"]
    with tempfile.TemporaryDirectory() as folder:
        rows = (row(name, own[1], Path(folder, "model.qkm")) for name, own in TABLES.items())
        print_table(["over a fresh fit", *header, "seconds an update", "MB"], rows)
    means = np.exp(np.log(found).mean(axis=0)).tolist()
    print_table([*header, "gap closed"], [(*means, (means[0] - means[1]) / (means[0] - 1))])


def generated(rows, seed):
    x, y = friedman(rows, seed)
    return {name: column.to_numpy() for name, column in x.items()} | {"y": y}


def speed():
    million, batch = generated(10**6, 0), generated(1000, 1)
    fresh = best_time(lambda: fit(million), 2)

    def row(count):
        model = fit(generated(count, 2))
        seconds = best_time(lambda: model.update(add=batch))
        with tempfile.TemporaryDirectory() as folder:
            model.update(add=batch).save(path := Path(folder, "model.qkm"))
            return (
                count,
                model.fitted.network.widths,
                1000 * seconds,
                fresh / seconds,
                path.stat().st_size / 1e6,
            )

    header = ["rows held", "widths", "ms to add 1,000", f"times faster than {fresh:.2f} s", "MB"]
    print_table(header, map(row, [10**4, 10**6, 10**7]))


def steady():
    def row(first, batch, layers=""):
        rows, test = pd.DataFrame(generated(first + 500 * batch, 0)), generated(20_000, 1)
        model = fit(rows[:first], layers=layers)
        before = error_of(model, test)
        for start in range(first, len(rows), batch):
            model = model.update(add=rows[start : start + batch])
        fresh = error_of(fit(rows, layers=layers), test)
        return (
            model.fitted.network.widths,
            first,
            batch,
            before / fresh,
            error_of(model, test) / fresh,
        )

    streams = [(1000, 20), (5000, 100), (1000, 20, "layer * -> 4; layer 4 -> 1")]
    header = ["widths", "first rows", "500 batches of", "over a fresh fit: first", "updated"]
    print_table(header, (row(*each) for each in streams))


def seasons():
    """Each month of bike hires is predicted from those before it."""
    table = pd.read_csv(tables_folder() / "bike_sharing_hour.csv")[BIKE.split()]
    months = [own for _, own in table.rename(columns={"cnt": "y"}).groupby(["yr", "mnth"])]
    fresh = [error_of(fit(pd.concat(months[:k])), months[k]) for k in range(1, 24)]

    def row(first, decay):
        model = frozen = fit(pd.concat(months[:first]))
        errors = []
        for month in months[first:]:
            errors.append([error_of(model, month), error_of(frozen, month)])
            model = model.update(add=month, decay=decay)
        means = np.exp(np.log(errors / np.array(fresh[first - 1 :])[:, None]).mean(axis=0))
        return first, decay, *means.tolist()

    header = ["first months", "decay", "over refitting: updated", "never updated"]
    print_table(header, (row(first, decay) for first in (1, 3, 12) for decay in (0.9, 0.7)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (suite, speed, steady, seasons)}
    with threadpool_limits(1), using_threads(1):
        for chosen in sys.argv[1:] or parts:
            parts[chosen]()

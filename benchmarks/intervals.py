"""90% prediction intervals on the numeric tables of `suite`, beside conformalised LightGBM.

The peer fits the 5% and 95% quantiles on three quarters of the training rows, and calibrates them
on the rest (Romano, Patterson and Candès, 2019). The control gives qkanc's prediction one width for
all rows, calibrated on the same quarter by a model that has not seen it.
"""

import time
import warnings

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import qkanc
from benchmarks.common import print_table
from benchmarks.suite import TABLES, load
from qkanc.base.threads import using_threads

LEVEL = 0.9


def trained(x, y, layers=""):
    source = f"model {{ outputs y; {layers} }}"
    return qkanc.compile(source=source, train=x.assign(y=y), threads=1).solve()


def conformal(scores):
    return np.quantile(scores, min(LEVEL * (1 + 1 / len(scores)), 1), method="higher")


def by_lightgbm(x, y, test_x):
    from lightgbm import LGBMRegressor

    held, tail = np.arange(len(y)) % 4 == 3, (1 - LEVEL) / 2
    low, high = (
        LGBMRegressor(objective="quantile", alpha=alpha, n_jobs=1, verbose=-1)
        .fit(x[~held], y[~held])
        .predict
        for alpha in (tail, 1 - tail)
    )
    margin = conformal(np.maximum(low(x[held]) - y[held], y[held] - high(x[held])))
    return np.sort(np.column_stack([low(test_x) - margin, high(test_x) + margin]))


def by_one_width(x, y, predicted):
    held = np.arange(len(y)) % 4 == 3
    margin = conformal(np.abs(trained(x[~held], y[~held]).predict(x[held]) - y[held]))
    return predicted[:, None] + [-margin, margin]


def judged(ends, y, predicted):
    """The share held, the least share in a fifth of the predictions, and the interval score."""
    low, high = ends.T
    misses = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    fifths = np.array_split(misses[np.argsort(predicted, kind="stable")] == 0, 5)
    score = np.mean(high - low + 2 / (1 - LEVEL) * misses)
    return np.mean(misses == 0), min(each.mean() for each in fifths), score


def other_fits(x, y):
    """Models whose held-out errors come by the other routes."""
    yield trained(x, y, "layer * -> 1")
    yield trained(x, y, "layer * -> 1 { encoding = binary(2) }")
    yield trained(x[:2000], y[:2000], "layer * -> 8; layer 8 -> 1")
    quarters = [x[part::4].assign(y=y[part::4]) for part in range(4)]
    first = model = trained(x[::4], y[::4])
    for rows in quarters[1:]:
        model = model.update(rows, clamp=True)
    yield model
    yield qkanc.merge(*(first.update(rows, decay=0, clamp=True) for rows in quarters[1:3]))


def on_other_splits(name, count=10):
    """The score over LightGBM's, with the same rows divided again: the mean and the spread."""
    x, y, test_x, test_y = load(name)
    every, targets, ratios = pd.concat([x, test_x]), np.append(y, test_y), []
    for seed in range(1, count + 1):
        own, held = np.split(np.random.default_rng(seed).permutation(len(every)), [len(y)])
        x, y, test_x, test_y = every.iloc[own], targets[own], every.iloc[held], targets[held]
        both = trained(x, y).predict_interval(test_x, LEVEL), by_lightgbm(x, y, test_x)
        ratios.append(np.divide(*(judged(each, test_y, test_y)[2] for each in both)))
    return name, float(np.mean(ratios)), float(np.std(ratios))


def main():
    warnings.simplefilter("ignore")
    scores, names = [], [name for name, (_, is_class, _) in TABLES.items() if not is_class]

    def rows():
        for name in names:
            x, y, test_x, test_y = load(name)
            trained(x, y).predict_interval(test_x[:9])  # compiling kernels is not timed
            began = time.process_time()
            model = trained(x, y)
            fitted = time.process_time()
            ends = model.predict_interval(test_x, LEVEL)
            seconds, predicted = time.process_time() - fitted, model.predict(test_x)
            every = ends, by_lightgbm(x, y, test_x), by_one_width(x, y, predicted)
            found = [judged(each, test_y, predicted) for each in every]
            scores.append([score for *_, score in found])
            cells = ("{:.1%}; {:.1%}; {:.4g}".format(*each) for each in found)
            yield name, len(test_y), *cells, f"{fitted - began:.2f} s; {seconds:.3f} s"

    methods = ["qkanc", "LightGBM", "one width"]
    with threadpool_limits(1), using_threads(1):
        print_table(["held; worst fifth; score", "rows", *methods, "fit; intervals"], rows())
    ratios = np.array(scores) / np.array(scores)[:, 1:2]
    means, worst = np.exp(np.log(ratios).mean(axis=0)).tolist(), ratios.max(axis=0).tolist()
    summary = zip(methods, means, worst, strict=True)
    print_table(["over LightGBM's", "score", "worst table"], summary)
    closest = names[ratios[:, 0].argmax()]
    print_table(["ten other splits", "mean", "deviation"], [on_other_splits(closest)])

    def others():
        for name in names:
            x, y, test_x, test_y = load(name)
            found = (each.score(test_x.assign(y=test_y), LEVEL) for each in other_fits(x, y))
            yield name, *(f"{each['coverage']:.1%}" for each in found)

    with threadpool_limits(1), using_threads(1):
        print_table(["held", "one layer", "2 bits", "8 nodes", "updated", "merged"], others())


if __name__ == "__main__":
    main()

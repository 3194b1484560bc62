"""ONNX Runtime beside `predict`, and scorecards beside their models, on the public tables.

Run as `python -m benchmarks.exports`. Every fifth row is held out, and the errors are on those.
"""

import warnings

import numpy as np
import onnxruntime

import qkanc
from benchmarks.common import best_time, print_table
from benchmarks.tables import TABLES, load
from qkanc.base.threads import using_threads
from qkanc.export.scorecard import BANDS
from tests.exports.by_hand import Reader

ROWS = 10_000
NETWORKS = {
    "one layer": "layer * -> 1",
    "8 nodes": "layer * -> 8; layer 8 -> 1",
    "128 nodes": "layer * -> 128; layer 128 -> 1",
}


def columns(x):
    return {f"x{index}": column.copy() for index, column in enumerate(x.T)}


def trained(x, y, layers):
    source = f"model {{ outputs y; {layers} }}"
    return qkanc.compile(source=source, train=columns(x) | {"y": y}, threads=1).solve()


def onnx_row(name, model, x):
    """On rows that reach a domain's width beyond each end."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file := model.export("onnx"), options)
    shares = np.random.default_rng(0).uniform(-1, 2, (ROWS, x.shape[1]))
    rows = columns(x.min(axis=0) + shares * np.ptp(x, axis=0))
    one, wanted = {key: column[:1] for key, column in rows.items()}, model.predict(rows)
    gap = np.abs(session.run(None, rows)[0] - wanted).max() / np.ptp(wanted)
    works = lambda: session.run(None, rows), lambda: model.predict(rows)
    times = [best_time(work, 3) / ROWS * 1e6 for work in works]
    alone = best_time(lambda: session.run(None, one), 50) * 1e6
    return name, len(file) // 1000, f"{gap:.0e}", *times, alone


def by_quantiles(model, x, held):
    """The control: bands of equal counts, each with the mean of its rows' contributions."""
    total = np.full(len(held), model.baseline)
    for known, new, parts in zip(x.T, held.T, model.contributions(x).T, strict=True):
        values = np.unique(known)
        edges = np.quantile(known, np.arange(BANDS) / BANDS, method="lower")
        edges = (values if len(values) <= BANDS else np.unique(edges))[1:]
        bands = np.searchsorted(edges, known, "right")
        means = np.bincount(bands, parts) / np.bincount(bands)
        total += means[np.searchsorted(edges, new, "right")]
    return total


def card_row(name):
    x, y, held, targets = load(name)
    model = trained(x, y, NETWORKS["one layer"])
    reader = Reader((card := model.to_scorecard()).markdown())
    found, wanted = reader.predictions(reader.totals(columns(held)))[:, 0], model.predict(held)
    typical, *errors = (
        float(np.sqrt(np.mean((a - b) ** 2)))
        for a, b in [(found, wanted)]
        + [(each, targets) for each in (wanted, found, by_quantiles(model, x, held))]
    )
    worst = card.worst_error, float(np.abs(found - wanted).max())
    return name, card.as_json()["lines"], *worst, card.typical_error, typical, *errors


def main():
    warnings.simplefilter("ignore", qkanc.QkancWarning)
    x, y, *_ = load("concrete")
    with using_threads(1):
        print_table(
            ["concrete", "kB", "gap / range", "µs a row", "`predict`", "one row, µs"],
            (onnx_row(name, trained(x, y, own), x) for name, own in NETWORKS.items()),
        )
    header = ["table", "lines", "worst, stated", "seen", "typical, stated", "seen"]
    print_table([*header, "RMSE, model", "card", "equal counts"], map(card_row, TABLES))


if __name__ == "__main__":
    main()

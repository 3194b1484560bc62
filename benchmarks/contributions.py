"""Contributions on the sixteen real tables: their time, and how far they are from Shapley values.

One thread and CPU seconds. The error is the sum of the absolute differences over that of the
absolute values. The reference has 64 times the coalitions or more, and is exact up to 16 inputs.
The control changes one input at a time from the baseline, and so misses every interaction.
"""

import time
import warnings

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import print_table
from benchmarks.suite import TABLES, fit_qkanc, load
from qkanc.base.threads import using_threads
from qkanc.kernels.scaler import Scaler
from qkanc.kernels.stack import stack_of
from qkanc.model.contributions import MOST_COALITIONS
from qkanc.model.terms import Terms, mean_terms
from qkanc.network.rows import channel_columns


def one_at_a_time(model, table):
    network, points = model.fitted.averaged.network, model.fitted.averaged.points
    scaler = Scaler([each.scaling for each in network.channels])
    channels, means = (
        scaler.bind(channel_columns(network, table)).scale_all(),
        mean_terms(model.fitted),
    )
    nodes = Terms(network, points)(channels.T) - means + means.sum(axis=0)
    nodes = nodes.reshape(-1, nodes.shape[2])
    for layer in stack_of(network.wiring).layers[1:]:
        nodes = layer.forward(nodes, points)
    return nodes - model.baseline


def row(name, timed=500, compared=40):
    x, y, test, _ = load(name)
    model, test = fit_qkanc(x, y, TABLES[name][1]).__self__, test[:timed]
    exact = model.contributions(test[:compared], coalitions=MOST_COALITIONS)
    model.contributions(test[:1])
    began = time.process_time()
    found = model.contributions(test)
    seconds = (time.process_time() - began) / len(test)
    outputs = model.predictor.outputs(model.input_rows(test).whole())
    gap = np.abs((found.sum(axis=1) + model.baseline).reshape(outputs.shape) - outputs).max()
    control = one_at_a_time(model, model.input_rows(test[:compared]).whole())
    errors = (
        f"{np.abs(each.reshape(exact.shape) - exact).sum() / np.abs(exact).sum():.1%}"
        for each in (found[:compared], control)
    )
    return name, model.fitted.network.widths, f"{1000 * seconds:.3f}", f"{gap:.0e}", *errors


def main():
    warnings.simplefilter("ignore")
    with threadpool_limits(1), using_threads(1):
        header = ["table", "widths", "ms a row", "gap in the sum", "error", "control's error"]
        print_table(header, map(row, TABLES))


if __name__ == "__main__":
    main()

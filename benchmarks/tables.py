"""Five public tables: qkanc's defaults beside pykan and histogram boosting. One thread.

Every fifth row is held out. Figures are medians over five seeds; times are CPU seconds.
"""

import contextlib
import io
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

import qkanc
from benchmarks.common import print_table, tables_folder
from qkanc.data import open_source

TABLES = {
    "concrete": "concrete.csv",
    "airfoil": "airfoil_self_noise.dat",
    "energy": "energy_efficiency.txt",
    "yacht": "yacht_hydrodynamics.txt",
    "power plant": "power_plant.txt",
}
SEEDS = range(5)


def rows_of(name):
    """The table as one array. The target is the last column."""
    source = open_source(tables_folder() / TABLES[name])
    columns = source.select(dict.fromkeys(source.names, "number")).whole().columns
    return np.column_stack(list(columns.values()))


def load(name):
    """Training inputs and targets, then the test rows'."""
    rows = rows_of(name)
    held = np.arange(len(rows)) % 5 == 4
    return rows[~held, :-1], rows[~held, -1], rows[held, :-1], rows[held, -1]


def fit_qkanc(x, y, seed, options="", layers="layer * -> 8 {0}; layer 8 -> 1 {0}"):
    source = f"model {{ outputs y; {layers.format(options)} }}"
    table = {f"x{index}": column for index, column in enumerate(x.T)} | {"y": y}
    return qkanc.compile(source=source, train=table, seed=seed, threads=1).solve().predict


def fit_chosen(x, y, seed):
    return fit_qkanc(x, y, seed, layers="")


def fit_five_bits(x, y, seed):
    return fit_qkanc(x, y, seed, "{ encoding = binary(5) }")


def fit_continuous(x, y, seed):
    """With 32 bits, rounding leaves the continuous fit as it is."""
    return fit_qkanc(x, y, seed, "{ encoding = binary(32) }")


def fit_pykan(x, y, seed):
    import torch
    from kan import KAN

    torch.set_num_threads(1)

    def inputs(rows):
        return torch.tensor((rows - x.mean(0)) / x.std(0), dtype=torch.float32)

    labels = torch.tensor((y[:, None] - y.mean()) / y.std(), dtype=torch.float32)
    data = {"train_input": inputs(x), "train_label": labels}
    data |= {"test_input": inputs(x[:2]), "test_label": labels[:2]}  # it insists on some
    model = KAN([x.shape[1], 8, 1], grid=5, k=3, seed=seed, auto_save=False).speed()
    with contextlib.redirect_stderr(io.StringIO()):
        model.fit(data, opt="LBFGS", steps=40 if len(x) <= 5000 else 20)
    return lambda rows: model(inputs(rows)).detach().numpy()[:, 0] * y.std() + y.mean()


def fit_boosting(x, y, seed):
    from sklearn.ensemble import HistGradientBoostingRegressor

    return HistGradientBoostingRegressor(max_iter=300, random_state=seed).fit(x, y).predict


FITS = {
    "qkanc": fit_qkanc,
    "chosen": fit_chosen,
    "5 bits": fit_five_bits,
    "continuous": fit_continuous,
    "pykan": fit_pykan,
    "boosting": fit_boosting,
}


def measure(fit, x, y, test_x, test_y):
    """The median test RMSE and the median time."""
    results = []
    for seed in SEEDS:
        began = time.process_time()
        predict = fit(x, y, seed)
        seconds = time.process_time() - began
        results.append((np.sqrt(np.mean((predict(test_x) - test_y) ** 2)), seconds))
    return np.nanmedian(results, axis=0)


def main(names):
    fits = {name: FITS[name] for name in names or FITS}
    x, y, _, _ = load("yacht")
    found = []

    def rows():
        for table in TABLES:
            found.append([measure(fit, *load(table)) for fit in fits.values()])
            yield table, *(f"{error:.4g}; {seconds:.2f} s" for error, seconds in found[-1])

    for fit in fits.values():
        fit(x, y, 0)  # imports and compilation are not timed, for anyone
    with threadpool_limits(1):
        print_table(["test RMSE; time", *fits], rows())
    means = np.exp(np.log(found).mean(axis=0))
    ratios = [(name, *(means[0] / mean).tolist()) for name, mean in zip(fits, means, strict=True)]
    print_table([f"{next(iter(fits))} over (geometric mean)", "error", "time"], ratios[1:])


if __name__ == "__main__":
    main(sys.argv[1:])

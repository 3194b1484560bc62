"""How often an update reports drift on steady streams, and how soon on streams that change.

The real tables are read from the folder QKANC_DATA.
"""

import os
import warnings
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import qkanc
from benchmarks.common import print_table

ONE_LAYER = "model { outputs y; layer * -> * }\nminimize mse(train) + auto * roughness"
CHOSEN = ONE_LAYER.replace("; layer * -> *", "")
NOISES = {
    "Gaussian": lambda rng, count: rng.normal(size=count),
    "Student's t, 3 degrees": lambda rng, count: rng.standard_t(3, count),
    "log-normal": lambda rng, count: rng.lognormal(size=count),
}
GROWTHS = 2, 4, 8, 16
BIKE_INPUTS = ["hr", "workingday", "weathersit", "temp", "hum", "windspeed"]


def bike():
    table = pd.read_csv(Path(os.environ["QKANC_DATA"]) / "bike_sharing_hour.csv")
    return table[BIKE_INPUTS].assign(y=table["cnt"]), table["dteday"].str[:7]


def generated(noise):
    def draw(rng, count, shift=0.0):
        a, b = rng.random((2, count))
        return {"a": a, "b": b, "y": np.sin(3 * a) + b**2 + 0.1 * (noise(rng, count) + shift)}

    return draw


def resampled(table):
    columns = {name: table[name].to_numpy(float) for name in table}

    def draw(rng, count):
        chosen = rng.integers(len(table), size=count)
        return {name: column[chosen] for name, column in columns.items()}

    return draw


def alarms(model, batches, **options):
    """The numbers, from 1, of the batches at which drift is reported."""
    found = []
    for number, rows in enumerate(batches, 1):
        model = model.update(rows, clamp=True, **options)
        found += [number] * model.batches[0].error.drifted
    return found


def first_model(rows, source=ONE_LAYER):
    return qkanc.compile(source=source, train=rows).solve()


def false_alarms(draw, seed):
    rng = np.random.default_rng(seed)
    sizes = np.geomspace(20, 1000, 500).astype(int)
    return len(alarms(first_model(draw(rng, 1000)), (draw(rng, n) for n in rng.permutation(sizes))))


def delay(shift, rows, seed):
    """The batches from a shift of the target, in standard deviations of the noise, to the alarm."""
    rng, draw = np.random.default_rng(seed), generated(NOISES["Gaussian"])
    batches = (draw(rng, rows, shift * (number >= 20)) for number in range(40))
    return next((each - 20 for each in alarms(first_model(draw(rng, 1000)), batches)), np.inf)


def gains_of_fresh_fit(table, seed, source):
    """For each growth, whether the update is exact, and its test error over a fresh fit's."""
    table = table.sample(frac=1, random_state=seed)
    test, rows = table[: len(table) // 4], table[len(table) // 4 :][:3200]
    fresh = first_model(rows, source).score(test)["rmse"]
    for growth in GROWTHS:
        model = first_model(rows[: len(rows) // growth], source)
        for some in np.array_split(np.arange(len(rows) // growth, len(rows)), 4):
            model = model.update(rows.iloc[some], clamp=True, again=True)
        yield growth, model.is_exact, model.score(test)["rmse"] / fresh


def real_tables():
    folder = Path(os.environ["QKANC_DATA"])
    yield bike()[0]
    yield pd.read_csv(folder / "power_plant.txt", sep=r"\s+", names=list("abcdy"))
    yield pd.read_csv(folder / "concrete.csv").rename(columns={"strength": "y"})
    yield pd.read_csv(folder / "airfoil_self_noise.dat", sep=r"\s+").rename(
        columns={"Pressure": "y"}
    )


def print_gains():
    found = defaultdict(list)
    for source, table, seed in product((ONE_LAYER, CHOSEN), real_tables(), range(2)):
        for growth, is_exact, gain in gains_of_fresh_fit(table, seed, source):
            found[growth, (source == CHOSEN) + (not is_exact)].append(gain)

    def mean(gains):
        return f"{np.exp(np.mean(np.log(gains))):.3f} in {len(gains)} runs" if gains else "no run"

    header = ["growth", "default curves", "one layer was chosen", "hidden nodes were chosen"]
    print_table(header, [(n, *(mean(found[n, kind]) for kind in range(3))) for n in GROWTHS])


def main():
    warnings.simplefilter("ignore", qkanc.QkancWarning)
    table, months = bike()
    streams = {name: generated(noise) for name, noise in NOISES.items()}
    streams["bike sharing, shuffled"] = resampled(table)
    rows = [(name, sum(false_alarms(draw, s) for s in range(4))) for name, draw in streams.items()]
    print_table(["steady stream", "alarms in 4 x 500 updates"], rows)
    rows = [
        (
            shift,
            *(float(np.median([delay(shift, n, s) for s in range(3)])) for n in (20, 100, 1000)),
        )
        for shift in (1, 2, 4)
    ]
    print_table(["shift", "batches to the alarm: of 20 rows", "of 100", "of 1,000"], rows)
    first, *later = (rows for _, rows in table.groupby(months))
    print("Bike sharing, months after the first with an alarm:", alarms(first_model(first), later))
    print_gains()


if __name__ == "__main__":
    main()

"""The share of the targets that 90% intervals hold beyond the last training day. One thread.

Each series is forecast from three origins. The control has the held-out errors alone, with nothing
added for going beyond the dates. The rule was designed on the first group, and not on the second.
"""

import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd

import qkanc
from benchmarks.common import print_table
from benchmarks.forecasts import DESIGNED_ON, OTHERS, series

FURTHER = {
    "mosaicData/BirthsCDC": ("date", "births", 365, 364),
    "datasets/USAccDeaths": (("1973-01-01", "MS"), "value", 6, 12),
    "datasets/LakeHuron": (("1875-01-01", "YS"), "value", 8, 1),
    "datasets/BJsales": (("2000-01-01", "D"), "value", 14, 7),
    "forecast/woolyrnq": (("1965-01-01", "QS"), "value", 8, 4),
    "fpp2/qcement": (("1956-01-01", "QS"), "value", 8, 4),
    "fpp2/qauselec": (("1956-01-01", "QS"), "value", 8, 4),
    "fpp2/austourists": (("1999-01-01", "QS"), "value", 8, 4),
    "fpp2/debitcards": (("2000-01-01", "MS"), "value", 12, 12),
    "fpp2/qgas": (("1956-01-01", "QS"), "value", 8, 4),
}
LEVEL, ORIGINS = 0.9, 3


def no_doubts(fitted, scaler, columns):
    return np.zeros((len(columns[0]), 1)), np.ones(len(columns[0]))


def coverages(name, how):
    """For each origin, the share held, and the control's."""
    _, past, later, _ = series(name, *how)
    rows, ahead = pd.concat([past, later]), len(later)
    for start in len(past) - ahead * np.arange(ORIGINS):
        model = qkanc.compile(source="model { outputs y }", train=rows[:start], threads=1).solve()
        new = rows[start : start + ahead]
        own = model.score(new, LEVEL)["coverage"]
        with patch("qkanc.model.intervals.doubts_of", no_doubts):
            control = model.score(new, LEVEL)["coverage"]
        yield own, control


def table_rows(group):
    found = {name: np.array(list(coverages(name, how))) for name, how in group.items()}
    for name, own in (found | {"all": np.vstack(list(found.values()))}).items():
        shares = *own.mean(axis=0), own[:, 0].min(), np.mean(own[:, 0] < 0.8)
        yield name, f"{own[0, 0]:.0%}" * (name in group), *(f"{each:.0%}" for each in shares)


def main():
    warnings.simplefilter("ignore")
    header = "series", "last origin", "held", "control", "least", "forecasts under 80%"
    for group in DESIGNED_ON | OTHERS, FURTHER:
        print_table(header, table_rows(group))


if __name__ == "__main__":
    main()

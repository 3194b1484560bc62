"""A made-up daily series whose future is known, and models of it."""

from functools import cache

import numpy as np
import pandas as pd

import qkanc

ONE_LAYER = "layer * -> *"
WIDE = "layer * -> 32; layer 32 -> *"


def truth(days):
    since = np.asarray((days - pd.Timestamp("2020-01-01")) / pd.Timedelta(days=1))
    return 100 + 0.1 * since + 20 * (days.day_of_week > 4) + 8 * np.sin(2 * np.pi * since / 365.25)


def rows(first=0, stop=730):
    days = pd.date_range("2020-01-01", periods=stop)
    noisy = truth(days) + np.random.default_rng(0).normal(size=stop)
    return pd.DataFrame({"day": days, "y": noisy})[first:]


def in_days(table):
    """The table with its dates as the exports take them."""
    days = (table["day"] - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    return {name: np.asarray(own) for name, own in table.assign(day=days).items()}


def trained(body, table, more=""):
    return qkanc.compile(source=f"model {{ outputs y; {body} }}\n{more}", train=table).solve()


@cache
def fitted(body=ONE_LAYER):
    return trained(body, rows())


def miss(model, table):
    return np.sqrt(np.mean((model.predict(table) - truth(pd.DatetimeIndex(table["day"]))) ** 2))

"""One table, written by each route and read back by each other, gives the same predictions."""

import datetime
import warnings

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qkanc

MODEL = "model { outputs y; layer * -> * { curve = bezier(2); encoding = binary(12) } }"
ROWS = 90


def generated(seed, empty):
    """Plain Python values, with None for an empty cell."""
    rng, start = np.random.default_rng(seed), datetime.datetime(2023, 12, 20)
    at = rng.random((8, ROWS))

    def seconds(shares, most):
        return [datetime.timedelta(seconds=int(share * most)) for share in shares]

    columns = {
        "day": [(start + each).date() for each in seconds(at[0], 3e7)],
        "moment": [start + each for each in seconds(at[1], 1e6)],
        "clock": [(start + each).time() for each in seconds(at[2], 86_399)],
        "wait": seconds(at[3], 4e5),
        "colour": [["red", "dark green", "Blue"][int(3 * share)] for share in at[4]],
        "mass": [f"{20 + 70 * share:.1f} kg" for share in at[5]],
        "count": [int(2000 * share) for share in at[6]],
        "flag": [bool(share > 0.5) for share in at[7]],
    }
    for cells in columns.values():
        for row in np.flatnonzero(rng.random(ROWS) < empty):
            cells[row] = None
    return columns | {"y": (at.sum(axis=0) + 0.01 * rng.normal(size=ROWS)).tolist()}


def pandas_frame(columns):
    types = {"day": "period[D]", "moment": "M8[ns]", "wait": "m8[ms]", "colour": "category"}
    frame = pd.DataFrame(columns)
    frame["day"] = pd.to_datetime(frame["day"])
    return frame.astype(types | {"count": "Int64", "flag": "boolean"})


def routes(columns, folder):
    table, frame, polars = pa.table(columns), pandas_frame(columns), pl.DataFrame(columns)
    types = {"day": "M8[D]", "moment": "M8[s]", "wait": "m8[us]", "count": float, "y": float}
    path = folder.joinpath
    frame.to_csv(path("pandas.csv"), index=False)
    british = frame.assign(day=frame["day"].dt.strftime("%d/%m/%Y"))
    british.to_csv(path("semicolons.csv"), index=False, sep=";", decimal=",")
    frame.to_parquet(path("pandas.parquet"))
    polars.write_parquet(path("polars.parquet"))
    pq.write_table(table, path("int96.parquet"), use_deprecated_int96_timestamps=True)
    book = openpyxl.Workbook()
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        book.active.append(row)
    book.save(path("book.xlsx"))
    return {
        "lists": columns,
        "NumPy": {name: np.array(own, types.get(name, object)) for name, own in columns.items()},
        "Arrow": table,
        "pandas": frame,
        "pandas on Arrow": table.to_pandas(types_mapper=pd.ArrowDtype),
        "polars": polars.with_columns(pl.col("colour").cast(pl.Categorical)),
        **{each.name: each for each in folder.iterdir()},
    }


@settings(max_examples=3)
@given(seed=st.integers(0, 2**32), empty=st.sampled_from([0.1, 0.3, 0]))
def test_every_route_reads_what_every_other_wrote(tmp_path_factory, seed, empty):
    columns = generated(seed, empty)
    tables, wanted = routes(columns, tmp_path_factory.mktemp("routes")), None
    for writer, train in tables.items():
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # no unknown category, and nothing outside the domains
            model = qkanc.compile(source=MODEL, train=train).solve()
            found = {reader: model.predict(table) for reader, table in tables.items()}
        assert len(model.inputs) == 8
        wanted = found[writer] if wanted is None else wanted
        for reader, predictions in found.items():
            assert predictions == pytest.approx(wanted, abs=1e-6), (writer, reader)
    # The mean of `y` would agree by every route too.
    assert np.std(wanted - columns["y"]) < 0.75 * np.std(columns["y"])

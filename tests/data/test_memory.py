import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from qkanc.base.errors import InputError
from qkanc.data import CATEGORY_LIMIT, find_column, open_source
from tests.data.reading import cells, read

COLUMNS = {
    "x": [1.5, None, -2.0],
    "n": [1, 2, None],
    "word": ["a", None, "b"],
    "flag": [True, False, None],
    "day": [datetime.date(2024, 1, 31), None, datetime.date(1900, 3, 1)],
    "price": [Decimal("0.10"), Decimal("2.30"), None],
}
READ = COLUMNS | {
    "flag": ["True", "False", None],
    "day": [45322, None, 61],
    "price": [0.1, 2.3, None],
}


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).astype({"word": "category", "day": "M8[ns]"}),
        lambda columns: dict(pd.DataFrame(columns).items()),
        pl.DataFrame,
        pl.LazyFrame,
        lambda columns: pl.DataFrame(columns).cast({"word": pl.Categorical}),
        lambda columns: pl.DataFrame(columns).to_dict(),
        pa.table,
        lambda columns: pa.concat_tables([pa.table(columns)[:1], pa.table(columns)[1:]]),
        lambda columns: pa.table({k: v[:1] + v for k, v in columns.items()})[1:],
        lambda columns: pa.table(columns).to_pylist(),
    ],
)
def test_every_container_gives_the_same_table(make):
    assert read(make(COLUMNS)) == READ


def test_shapes():
    matrix = np.arange(6).reshape(3, 2)
    assert read(matrix) == read(pd.DataFrame(matrix)) == {"c1": [0, 2, 4], "c2": [1, 3, 5]}
    assert read(matrix.tolist(), columns=["a", "b"], skip=1) == {"a": [2, 4], "b": [3, 5]}
    assert read({"x": 1.5, "w": "a"}) == {"x": [1.5], "w": ["a"]}
    assert read({"x": matrix[:, :1], "k": 7}) == {"x": [0, 2, 4], "k": [7, 7, 7]}
    assert read({"x": np.ma.masked_equal([1, 2], 2)}) == {"x": [1, None]}
    assert read({"x": []}) == {"x": []}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": [1, 2], "y": [1]}, "`x` has 2 and `y` has 1"),
        ({"x": np.zeros((2, 2))}, r"shape \(2, 2\)"),
        (np.zeros(3), "not a table"),
        ([[1, 2], [3]], "not a table"),
        (None, "not a table"),
        ({"x": [1j]}, "complex"),
        ({"x": [1, np.inf]}, "row 2: column `x` holds inf"),
        ({"x": [np.nan, 1, -1e200]}, r"row 3: column `x` holds -1e\+200"),
        ({"x": [1, 2, "oops", 4]}, "row 3: column `x` holds 'oops', which is not a number"),
        (pa.table({"x": [[1], [2]]}), "neither numbers nor text"),
    ],
)
def test_bad_data_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        read(data)


def test_float_arrays_are_not_copied():
    x = np.arange(600_000.0)
    batches = list(open_source({"x": x}).select({"x": "number"}, ["x"]).batches())
    assert len(batches) > 1
    assert all(np.shares_memory(batch.columns["x"], x) for batch in batches)
    assert np.array_equal(np.concatenate([batch.columns["x"] for batch in batches]), x)
    assert str(batches[-1].locate(batches[-1].rows - 1)) == "the table, row 600000"


def test_names_match_loosely_only_where_that_is_unambiguous():
    source = open_source({" Body Mass ": [1], "a": [2], "A": [3], "Bb": [4], "BB": [5]})
    assert read(source, {"body_mass": "number", "A": "number"}) == {"body_mass": [1], "A": [3]}
    assert find_column(source, "bb") is None
    with pytest.raises(InputError, match=r"no column `body mas`\n.*did you mean ` Body Mass `"):
        source.select({"body mas": "number"})


def test_kinds_convert():
    data = {"n": [1.0, 2.5, np.nan], "b": np.array([True, False, True]), "s": ["1.0", "007", "NA"]}
    assert read(data, dict.fromkeys(data, "text")) == {
        "n": ["1", "2.5", None],
        "b": ["True", "False", "True"],
        "s": ["1.0", "007", None],
    }
    assert read(data, {"b": "number", "s": "number"}) == {"b": [1, 0, 1], "s": [1, 7, None]}


def test_rows_without_a_required_cell_are_skipped_and_counted():
    source = open_source({"x": [1, 99, 3, 98], "y": [1, None, 3, 4], "k": ["a", "b", "a", ""]})
    selection = source.select({"x": "number", "y": "number", "k": "text"}, ["y", "k"])
    survey = selection.survey()
    assert (survey.rows, selection.skipped, survey.columns["x"].high) == (2, 2, 3)
    assert survey.columns["k"].counts == {"a": 2}
    assert str(selection.whole().locate(1)) == "the table, row 3"


def test_survey_agrees_with_numpy():
    random = np.random.default_rng(0)
    rows = 300_000
    data = {
        "x": np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows)),
        "hour": np.arange(rows) % 24,
        "two": random.choice([-1, 1], rows),
        "many": random.choice([0.5, 2, 3, np.nan], rows),
        "none": np.full(rows, np.nan),
    }
    found = open_source(data).select(dict.fromkeys(data, "number")).survey(["two", "many"]).columns
    x = data["x"]
    assert (found["x"].low, found["x"].high) == (np.nanmin(x), np.nanmax(x))
    assert found["x"].empty == np.isnan(x).sum()
    shares = [0.1, 0.5, 0.9]
    assert np.allclose(np.quantile(found["x"].sample, shares), np.nanquantile(x, shares), atol=0.1)
    assert set(found["hour"].sample) == set(range(24))
    assert len(found["none"].sample) == 0
    for name in ("two", "many"):
        assert found[name].counts == pd.Series(data[name]).value_counts().to_dict()
        assert found[name].empty == np.isnan(data[name]).sum()


def test_category_counting_stops_at_its_limit():
    ids = [f"id{n}" for n in range(CATEGORY_LIMIT + 5)]
    summary = open_source({"id": ids}).select({"id": "text"}).survey().columns["id"]
    assert (len(summary.counts), summary.uncounted) == (CATEGORY_LIMIT, 5)


def test_parts_are_small_and_add_up():
    y = np.arange(600_000.0)
    y[5] = np.nan
    selection = open_source({"y": y}).select({"y": "number"}, ["y"])
    sent = [pickle.dumps(part) for part in selection.parts()]
    assert sum(map(len, sent)) < 2.1 * y.nbytes
    parts = [pickle.loads(part) for part in sent]
    assert [cells(b.columns["y"]) for part in parts for b in part.batches()] == [
        cells(batch.columns["y"]) for batch in selection.batches()
    ]
    assert sum(part.skipped for part in parts) == 1

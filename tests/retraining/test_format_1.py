"""A file of format 1 keeps its meaning: its curves, the order of its sums, and its batches' hashes.

The fixture is SOURCE trained on day(0), then updated with day(1) at a decay of 0.5, then day(2).
SHOPS was trained on the glob of a1 and a2, and given that of b1 and b2. c1 came and went.
"""

from datetime import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qkanc
from tests.retraining.support import assert_as_fresh, assert_same_bqm, joined, shuffled
from tests.support.tables import write_csv

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1.qkm"
SHOPS = FIXTURE.with_name("format-1-shops.qkm")
SOURCE = """
data { weight = w; test = holdout(0.25) }
model {
    inputs a in [0, 1], b in [0, 1], kind in ["blue", "green", "red"]: class
    outputs y
    layer 3 -> 1 {
        encoding = binary(3, range = [-0.5, 0.5])
        edge a -> 1 { curve = bezier(2) }
        edge b -> 1 { curve = bspline(intervals = 2, degree = 1) }
    }
    layer 1 -> 1 { curve = bezier(2); encoding = binary(2, range = [0, 3]) }
}
minimize mse(train) + 1e-4 * ridge
solve { penalty = 2 }
"""


def day(number, weight=1.0):
    count = np.arange(100) + 100 * number
    a, b, kind = count * 37 % 101 / 100, count * 53 % 103 / 102, count % 3
    names = np.array(["blue", "green", "red"], object)[kind]
    return {"a": a, "b": b, "kind": names, "w": np.full(100, weight), "y": a * a + b + kind / 4}


@pytest.fixture(scope="module")
def model():
    return qkanc.load(FIXTURE)


def test_it_predicts_what_it_did(model):
    rows = {"a": [0, 0.3, 2], "b": [0.1, 0.9, None], "kind": ["blue", "red", "green"]}
    known = [-0.02857142857142847, 1.5600000000000005, 1.857142857142857]
    assert model.predict(rows) == pytest.approx(known, rel=1e-12)


def test_it_knows_its_batches(model):
    with pytest.raises(qkanc.InputError, match="in the model already"):
        model.update(shuffled(day(2)))


def test_it_updates(model):
    newer = model.update(add=day(3), remove=day(1))
    assert_as_fresh(newer, SOURCE, joined(day(0, weight=0.5), day(2), day(3)))
    assert newer.score(day(4))["r2"] > 0.9


def shop(number):
    """A file of the second fixture, in which `hour` comes before `temp` and is declared after."""
    count = np.arange(60) + 60 * number
    hour, temp = count % 4, count * 37 % 101 / 10
    town = np.array(["York", "Bath", ""], object)[count * 7 % 11 % 3]
    sold = np.where(temp + hour + 2 * (town == "York") > 7, "yes", "no")
    temp = np.where(count % 13, temp.astype(str), "")
    return {"hour": hour, "temp": temp, "town": town, "sold": sold}


def test_a_classifier_predicts_what_it_did():
    model = qkanc.load(SHOPS)
    rows = {"hour": [0, 3, 9, None], "temp": [1, None, 5, 99], "town": ["Bath", "", "Hull", "York"]}
    known = [0.0, 0.7258064516129032, 0.40322580645161293, 1.0]
    assert list(model.classes) == ["no", "yes"]
    with pytest.warns(qkanc.RowsWarning, match="unknown category"):
        assert model.predict_proba(rows)[:, 1] == pytest.approx(known, rel=1e-12)
    assert model.inputs == ["temp", "town", "hour"]


def test_its_batches_can_be_removed_though_they_were_globs(tmp_path):
    for number, name in enumerate(["a1", "a2", "b1", "b2", "c1", "d1"]):
        write_csv(tmp_path / f"{name}.csv", shop(number))
    model, path = qkanc.load(SHOPS), lambda pattern: str(tmp_path / pattern)
    model = model.update(path("[abd]*.csv"))
    assert [each.tally.rows for each in model.batches] == [60]
    with pytest.raises(qkanc.InputError, match="removed already"):
        model.update(remove=path("c1.csv"))
    left = model.update(remove=[path("a*.csv"), path("b*.csv")])
    alone = model.update(path("d1.csv"), decay=0)
    assert_same_bqm(left.problem().bqm, alone.problem().bqm)


def test_it_reads_periods_times_and_dates_as_it_learnt_to(tmp_path):
    """Format 1 took a period for its ordinal and a time for text, and put no year first."""
    days = pd.period_range("1970-01-03", periods=2, freq="D")
    frame = pd.DataFrame({"day": days, "at": [time(8), time(9)], "on": ["13/01/24", "14/01/24"]})
    frame.to_parquet(path := tmp_path / "rows.parquet")
    kinds = {"day": "number", "at": "text", "on": "number"}
    found = qkanc.load(FIXTURE).open(path).select(kinds).whole().columns
    assert found["day"].tolist() == [2, 3]
    assert found["at"].categories == ("08:00:00.000000", "09:00:00.000000")
    assert found["on"].tolist() == [45304, 45305]

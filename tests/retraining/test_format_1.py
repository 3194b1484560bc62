"""A file of format 1 keeps its meaning: its curves, the order of its sums, and its batches' hashes.

The fixture is SOURCE trained on day(0), then updated with day(1) at a decay of 0.5, then day(2).
"""

from pathlib import Path

import numpy as np
import pytest

import qkanc
from tests.retraining.support import assert_as_fresh, joined, shuffled

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1.qkm"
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

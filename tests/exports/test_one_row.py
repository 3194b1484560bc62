"""One row takes a short way. It must end where the general way does."""

import copy
import pickle
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from qkanc.base.errors import InputError
from qkanc.model.one_row import OneRow
from tests.exports.models import CASES, case, random_model, rows_of

CELLS = [
    *(0.5, -3, True, None, np.nan, np.inf, -1e200, 10**400, 2**70, 1j, "1,5", " RED ", "", "NA"),
    *(np.float32(0.1), np.float16(2), np.int8(5), np.uint64(2), np.bool_(True), np.str_("red")),
    *([2], ["red"], [None], [], [1, 2], [[1]], (1,), b"red", np.datetime64("2024-01-01")),
    *(np.array(1.0), np.array([5.0]), np.array(["red"]), np.array([[2]]), np.array([True], object)),
    *(np.array(["red"], object), np.array([2.0], object), np.ma.masked_all(1), np.zeros(0)),
]


def outcome(function, data):
    try:
        return function(data).tolist()
    except InputError as error:
        return str(error)


def row_at(rows, index):
    return {name: column[index] for name, column in rows.items()}


@pytest.mark.parametrize("name", CASES)
def test_each_row_alone_gives_the_same_bits(name):
    model, rows = case(name), rows_of(40, 1, wild=True)
    assert OneRow(model.fitted).outputs(row_at(rows_of(), 0)) is not None
    for predict in [model.predict, model.predict_proba][: 1 + (model.classes is not None)]:
        found = np.concatenate([predict(row_at(rows, index)) for index in range(40)])
        assert found.dtype == predict(rows).dtype
        assert found.tolist() == predict(rows).tolist()


@pytest.mark.parametrize("column", ["a", "hour", "size", "colour", "unused", 7])
def test_any_cell_gives_the_same_result_or_error(column):
    model = case("regression")
    for cell in CELLS * 2:
        row = row_at(rows_of(), 0) | {column: cell}
        assert outcome(model.predict, row) == outcome(model.predict, OrderedDict(row)), cell


def test_missing_and_respelt_columns():
    model, row = case("regression"), row_at(rows_of(), 0)
    wanted = model.predict(row)
    row["Hour"] = row.pop("hour")
    assert model.predict(row) == wanted
    del row["a"]
    with pytest.raises(InputError, match="no column `a`"):
        model.predict(row)


@pytest.mark.parametrize("dtype", [float, np.float32, int, bool, object])
def test_an_array_is_laid_out_as_a_longer_one(dtype):
    rows = {name: rows_of()[name] for name in ("y", "e", "d", "size", "a")}
    layer = "layer * -> 1 { curve = bezier(2) }"
    model = random_model(f"model {{ inputs a, size: class, e; outputs y; {layer} }}", rows)
    for width in range(7):
        row = np.array([[0.3, 2, -0.7, 5, 1, 2][:width]]).astype(dtype)
        wanted = outcome(lambda data: model.predict(data)[:1], np.vstack([row, row]))
        assert outcome(model.predict, row) == wanted


def test_threads_and_copies_do_not_share_arrays():
    model, rows = case("regression"), rows_of(400)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda index: model.predict(row_at(rows, index)), range(400)))
    assert np.concatenate(found).tolist() == model.predict(rows).tolist()
    for other in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert other.predict(row_at(rows, 7)) == found[7]

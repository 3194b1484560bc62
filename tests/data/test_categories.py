"""No category is lost or merged unseen, and the container of a table makes no difference."""

import csv

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import qkanc
from qkanc.data import frames
from qkanc.data.categories import category_indices
from qkanc.drafting.draft import draft
from tests.data.reading import read

SUM = "layer * -> * { curve = bezier(1) }"


def containers(columns, folder):
    with open(folder / "t.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    pq.write_table(pa.table(columns), folder / "t.parquet")
    frame = pd.DataFrame(columns)
    coded = frame.astype({"k": "category"})
    return [folder / "t.csv", folder / "t.parquet", columns, frame, coded, pl.DataFrame(columns)]


def table_of(labels):
    codes = np.arange(120) % len(labels)
    x = np.random.default_rng(0).random(120).round(3)
    return {"x": x.tolist(), "k": [labels[code] for code in codes], "y": (codes**2.0).tolist()}


def trained(columns, rows):
    return qkanc.compile(source=f"model {{ {columns}; {SUM} }}", train=rows).solve()


@pytest.mark.parametrize(
    ("labels", "declared"),
    [
        (["NA", "EU", "APAC"], ""),
        (["NA", "N/A", "null", "north", "south"], ""),
        (["01", "1", "001", "2"], ""),
        (["01", "02", "10"], ""),
        (["1.1", "1.10", "1.2"], ", k: class"),
        (["1", "2", "3+"], ", k: class"),
        (["none", "1", "2"], ", k: class"),
        (["9007199254740992", "9007199254740993"], ", k: class"),
        (["nan", "1", "2"], ', k in ["1", "2", "nan"]'),
    ],
)
def test_each_category_has_its_own_value_in_any_container(labels, declared, tmp_path):
    rows = table_of(labels)
    tables = containers(rows, tmp_path)
    models = [trained(f"inputs *{declared}; outputs y", table) for table in tables]
    for model, table in zip(models, tables, strict=True):
        assert model.fitted.network.inputs[1].categories == tuple(sorted(labels))
        assert model.fitted.points.tolist() == models[0].fitted.points.tolist()
        assert model.predict(table) == pytest.approx(rows["y"], abs=0.2)
    for code, label in enumerate(labels):  # alone, a cell has no others to be judged by
        assert models[0].predict({"x": 0.5, "k": label}) == pytest.approx([code**2], abs=0.2)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["NA", "EU", "APAC"], ["APAC", "EU", "NA"]),
        (["NA", "female", "male"], ["female", "male"]),
        (["NA", "YES", "NO"], ["NO", "YES"]),
        (["01", "02"], ["01", "02"]),
        (["1", "2.0", "1.0", "NA"], [1, 2]),
    ],
)
def test_classes_keep_their_spelling_and_a_missing_one_is_skipped(labels, classes, tmp_path):
    for table in containers(table_of(labels), tmp_path):
        model = trained("outputs k: class", table)
        assert model.classes.tolist() == classes
        assert model.score(table)["skipped"] == ("NA" in set(labels) - set(classes)) * 120 // len(
            labels
        )


def test_na_may_come_later_among_codes():
    model, later = trained("outputs y", table_of(["EU", "APAC"])), table_of(["EU", "APAC", "NA"])
    assert model.count_unusual(later).unknown_level == 40
    with pytest.warns(qkanc.RowsWarning, match="NA"):
        assert model.update(later).fitted.network.inputs[1].categories == ("APAC", "EU", "NA")


def test_init_lists_a_class_called_na(tmp_path):
    path = str(containers(table_of(["NA", "EU", "APAC"]), tmp_path)[0])
    assert 'outputs k in ["APAC", "EU", "NA"]: class' in draft(path, "k", path).text


def test_na_is_empty_in_a_file_that_writes_it_among_numbers(tmp_path):
    rows = table_of(["NA", "female", "male"])
    rows["x"] = ["NA", *map(str, rows["x"][1:])]
    path = containers(rows, tmp_path)[0]
    model = trained("outputs y", path)
    assert (
        model.predict(path).tolist()
        == trained("outputs y", pd.read_csv(path)).predict(path).tolist()
    )
    assert (model.count_unusual(path).empty, model.count_unusual(path).unknown_level) == (40, 0)


def test_a_late_code_is_kept_and_a_late_word_refused(saved, streaming):
    lines = "k,y\n" + "1,0\n2,1\n" * 200
    model = trained("inputs k: class; outputs y", saved(lines + "01,5\n"))
    assert model.fitted.network.inputs[0].categories == ("01", "1", "2")
    with pytest.raises(qkanc.InputError, match="csv:402: column `k` holds 'l'"):
        trained("outputs k: class", saved(lines + "l,5\n"))


def test_whole_numbers_too_long_for_a_float_are_no_class():
    rows = {"k": np.array([2**53, 2**53 + 1] * 5), "y": np.arange(10.0)}
    with pytest.raises(qkanc.InputError, match="store the column as text"):
        trained("inputs k: class; outputs y", rows)


def test_only_a_slip_is_merged_and_that_is_told():
    kept = {"aa": 30, "Aa": 1, "AaBb": 30, "AABB": 1, "100": 30, "0100": 1}
    counts = kept | {"female": 30, "FEMALE": 1, "female.": 1}
    labels = [label for label, count in counts.items() for _ in range(count)]
    source = f"model {{ outputs y; {SUM} }}"
    problem = qkanc.compile(source=source, train={"k": labels, "y": np.arange(len(labels))})
    assert problem.task.network.inputs[0].categories == tuple(sorted([*kept, "female"]))
    assert "`FEMALE` as `female`" in str(problem.warnings[0])


def test_category_indices():
    cells = ["yes", " NO ", "new", "", "1.0", "TRUE", "Ab", "AB", "cafe\u0301", "NA", "na"]
    found = category_indices(cells, ["No", "yes", "1", "Ab", "ab", "Café", "Na"])
    assert found == [1, 0, -2, -1, 2, 2, 3, -2, 5, -1, 6]


@pytest.mark.parametrize("dtype", [object, "U", "S", "T"])
def test_long_arrays_of_text(dtype, monkeypatch):
    monkeypatch.setattr(frames, "_WORTH_ARROW", 1000)
    cells = np.array(["ab", "ab ", "", "c"] * 3000 + ["late"], object).astype(dtype)[::-1][::-1]
    assert read({"k": cells})["k"] == ["ab", "ab", None, "c"] * 3000 + ["late"]
    assert read({"k": cells[::4]})["k"] == ["ab"] * 3000 + ["late"]


def test_a_nan_among_strings_is_empty_and_numbers_as_objects_are_numbers():
    rows = {"k": ["nan", np.nan, None], "x": np.array([1, 2.5, None], object)}
    kinds = {"k": frozenset({"nan"}), "x": "number"}
    assert read(rows, kinds) == {"k": ["nan", None, None], "x": [1, 2.5, None]}

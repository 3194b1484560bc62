"""A model reads later tables as it read its first, and an ambiguous file names its two readings."""

import datetime
import json
import pickle
import uuid
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import qkanc
from qkanc.data import open_source
from qkanc.sklearn import KANRegressor

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.RowsWarning")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def file(name, header, rows, encoding="utf-8"):
    with open(name, "w", encoding=encoding) as out:
        out.writelines(f"{line}\n" for line in [header, *rows])
    return name


def trained(train, model="outputs y", more=""):
    layer = "layer * -> * { curve = bezier(1); encoding = binary(14) }"
    return qkanc.compile(source=f"model {{ {model}; {layer} }} {more}", train=train).solve()


def refused(words):
    return pytest.raises(qkanc.InputError, match=f"(?s){words}")


def column(data, name, **options):
    source = open_source(data, **options)
    return source.select({name: source.kind(name)}).whole().columns[name]


def serial(*date):
    return (datetime.date(*date) - datetime.date(1899, 12, 30)).days


def test_a_point_that_may_set_off_thousands():
    rows = [f"{size};{20 * size:,}".replace(",", ".") for size in range(30, 200)]
    file("rents.csv", "size;y", rows)
    with refused(r"rents.csv:22: .*'1.000'.* 1(\.0*)? or 1000.*decimal = "):
        trained("rents.csv")
    model = trained('table("rents.csv", decimal = ",")')
    assert model.predict({"size": 150}) == pytest.approx(3000, abs=1)


@pytest.mark.parametrize("text", ["lat;rent\n52.5201;1.250\n48.1;980", "rent\tn\n1.250\t1\n95\t2"])
def test_whole_numbers_beside_three_decimals_are_in_doubt(text):
    with refused("1.25 or 1250"):
        column(file("rents.csv", text, []), "rent")


def test_typed_numbers_have_no_decimal_mark():
    model = trained(
        file("sizes.csv", "x;y", [f"{n / 2};{n / 2}".replace(".", ",") for n in range(9)])
    )
    for cells in [Decimal("1.125")], [np.float64(1.125), None], pd.Series([1.125, pd.NA]):
        assert model.predict({"x": cells})[0] == pytest.approx(1.125, abs=0.01)


def test_the_decimal_mark_is_remembered():
    rows = [f"{size + 0.5};{size}".replace(".", ",") for size in range(0, 5000, 50)]
    trained(file("sizes.csv", "size;y", rows)).save("model.qkm")
    found = qkanc.load("model.qkm").predict(file("asked.csv", "size", ["3.500", "1,250"]))
    assert found == pytest.approx([3499.5, 0.75], abs=1)


@pytest.mark.parametrize(("spelling", "day"), [("%d/%m/%Y", 33), ("%m/%d/%Y", 61)])
def test_the_order_of_day_and_month_is_remembered(spelling, day):
    days = pd.date_range("2024-01-01", periods=200).strftime(spelling)
    trained(file("days.csv", "day,y", map("{},{}".format, days, range(200)))).save("model.qkm")
    model = qkanc.load("model.qkm")
    assert model.predict(file("one.csv", "day", ["03/02/2024"])) == pytest.approx(day, abs=0.1)
    assert model.predict({"day": "03/02/2024"}) == pytest.approx(day, abs=0.1)
    assert model.score(file("two.csv", "day,y", [f"03/02/2024,{day}"]))["rmse"] < 0.1


def test_dates_that_could_be_read_two_ways():
    file("days.csv", "day,y", ["24-01-13,1", "24-01-14,2"])
    with refused("24-01-13.*24 January 2013 or 13 January 2024.*dates = "):
        column("days.csv", "day")
    assert column("days.csv", "day", dates="ymd")[0] == serial(2024, 1, 13)


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["09APR2024", "18jun2024"], serial(2024, 4, 9)),
        (["2024-01", "2024-02"], serial(2024, 1, 1)),
        (["2024Q2", "2024Q3"], serial(2024, 4, 1)),
        (["08:30", "17:45:10"], 8.5 / 24),
    ],
)
def test_other_dates_and_times(cells, first):
    path = file("at.csv", "at,y", [f"{cell},1" for cell in cells])
    assert column(path, "at")[0] == pytest.approx(first, rel=1e-12)


def test_a_year_of_two_digits_does_not_change_more_often_than_the_day():
    days = pd.date_range("2024-01-01", periods=60).strftime("%d/%m/%y")
    assert column({"day": list(days)}, "day")[33] == serial(2024, 2, 3)


@pytest.mark.parametrize("cells", [["2008-09", "2009-10"], ["59:30", "1:02:10"]])
def test_labels_that_resemble_dates_or_times(cells):
    assert column({"x": cells}, "x").categories == tuple(cells)


def test_more_units():
    assert column({"area": [f"{n}.5 m2" for n in range(20)]}, "area")[3] == 3.5
    with refused(r"in \$.* in %"):
        column({"share": ["12%", "13%", "$0.5"]}, "share")


def test_exports_refuse_dates_that_are_not_days():
    days = np.datetime64("2024-01-01", "ns") + np.arange(40) * np.timedelta64(1, "D")
    module = trained({"day": days, "y": np.arange(40)}).to_torch()
    with pytest.raises(ValueError, match="days since 30 December 1899"):
        module.encode({"day": days})


def test_a_unit_is_remembered():
    model = trained(file("kg.csv", "w,y", [f"{w}.5 kg,{10 * w + 5}" for w in range(40, 120)]))
    file("lb.csv", "w,y", ["110 lb,500"])
    for use in model.predict, model.score, model.update:
        with refused("lb.csv:2: .* in lb.* in kg"):
            use("lb.csv")
    assert model.predict({"w": ["50 kg", "60"]}) == pytest.approx([500, 600], abs=0.2)


def test_one_column_has_one_currency():
    file("prices.csv", "price,y", [f"{sign}{100 + n},1" for n, sign in enumerate("$$€¥")])
    with refused(r"prices.csv:4: .* in €.* in \$"):
        column("prices.csv", "price")


def test_predict_drops_no_row():
    brands = np.resize(["BP", "Esso", "Shell", "Total"], 80)
    model = trained({"brand": brands, "x": np.arange(80) % 61, "y": np.arange(80) % 61})
    asked = file("asked.csv", "brand,x", ["BP,12", "Esso,15", "Shell,11", "Total,38"])
    assert model.predict(asked) == pytest.approx([12, 15, 11, 38], abs=0.1)


@pytest.mark.parametrize("label", ["", "Gesamtergebnis", "All", "合計"])
@pytest.mark.parametrize("route", ["file", "frame"])
def test_a_row_of_sums_is_named_and_left_out(label, route):
    x = np.random.default_rng(0).uniform(1, 9, 50).round(2)
    frame = pd.DataFrame({"shop": np.resize(["a", "b"], 50), "x": x, "y": 2 * x})
    frame.loc[50] = [label, x.sum(), 2 * x.sum()]
    frame.to_csv("sums.csv", index=False)
    with pytest.warns(qkanc.QkancWarning, match="(:52|row 51): this row is left out"):
        model = trained("sums.csv" if route == "file" else frame)
    assert model.metrics["train"]["rows"] == 50


def test_a_line_that_may_be_a_comment():
    file("runs.csv", "run,x,y", [*(f"r{n},{n},{n}" for n in range(9)), "# r9,3,99", "r10,1,1"])
    with refused("runs.csv:11: .*comments = true"):
        column("runs.csv", "y")
    assert 99 not in column("runs.csv", "y", comments=True)
    assert 99 in column("runs.csv", "y", comments=False)


@pytest.mark.parametrize("writer", ["pandas", "R", "dask"])
def test_row_numbers_are_no_input_unless_named(writer):
    x = np.sort(np.random.default_rng(0).random(60))
    frame, path, name = pd.DataFrame({"x": x, "y": x}), "rows.csv", "c1"
    if writer == "pandas":
        frame.to_csv(path)
    elif writer == "R":
        file(path, '"","x","y"', [f'"{n}",{v},{v}' for n, v in enumerate(x, 1)])
    else:
        path, name = "rows.parquet", "__null_dask_index__"
        frame.assign(**{name: range(60)}).to_parquet(path)
    with pytest.warns(qkanc.QkancWarning, match="index of the frame"):
        model = trained(path)
    assert list(model.inputs) == ["x"]
    assert model.predict(frame.to_numpy()) == pytest.approx(x, abs=0.01)
    assert name in trained(path, f'inputs *, "{name}"; outputs y').inputs


def test_an_array_and_a_headerless_file_have_the_training_table_s_order():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"season": rng.integers(4, size=99), "temp": rng.random(99)})
    frame["y"] = frame.season % 2 + frame.temp
    model = trained(frame, "inputs *, season: class; outputs y")
    array = frame[["season", "temp"]].to_numpy()
    np.savetxt("bare.csv", array, delimiter=",")
    assert list(model.inputs) == ["season", "temp"]
    for same in array, "bare.csv":
        assert model.predict(same) == pytest.approx(frame.y, abs=0.01)


def test_a_pandas_category_of_numbers_is_a_class():
    shops = np.resize([10, 20, 30], 90)
    frame = pd.DataFrame({"shop": pd.Categorical(shops), "y": shops % 20})
    assert trained(frame).predict(frame) == pytest.approx(frame.y, abs=0.05)


def test_categories_match_through_float32():
    import torch

    doses = np.resize([0.1, 0.2, 0.7], 90)
    rows = {"dose": doses.astype("f4"), "y": np.resize([0.0, 10, 3], 90)}
    for train, asked in (rows, doses[:3]), (rows | {"dose": doses}, rows["dose"][:3]):
        model = trained(train, "inputs dose: class; outputs y")
        assert model.predict({"dose": asked}) == pytest.approx([0, 10, 3], abs=0.05)
        found = model.to_torch()(torch.tensor(asked[:, None]).double())
        assert found.detach().numpy().ravel() == pytest.approx([0, 10, 3], abs=0.05)


def test_far_dates_of_old_parquet_files():
    ends = [datetime.datetime(9999, 12, 31), datetime.datetime(2024, 1, 1)]
    pq.write_table(pa.table({"end": ends}), "old.parquet", use_deprecated_int96_timestamps=True)
    assert column("old.parquet", "end").tolist() == [serial(9999, 12, 31), serial(2024, 1, 1)]


def test_an_estimator_takes_dates_in_any_unit_and_arrow_tables():
    days, y = np.datetime64("2024-01-01") + np.arange(200), np.sin(np.arange(200) / 40)
    model = KANRegressor().fit(days.astype("M8[ns]")[:, None], y)
    assert model.predict(days.astype("M8[s]")[:, None]) == pytest.approx(y, abs=0.02)
    table = pa.table({"day": days})
    assert KANRegressor().fit(table, y).predict(table) == pytest.approx(y, abs=0.02)


def test_an_encoding_is_named():
    file("towns.csv", "town,y", ["Zürich,1", "Besançon,2"], "cp1252")
    with refused('not UTF-8.*encoding = "cp1252"'):
        open_source("towns.csv")
    assert column("towns.csv", "town", encoding="cp1252").categories == ("Zürich", "Besançon")


def test_a_workbook():
    book = openpyxl.Workbook()
    for row in [["Sales"], [], ["day", "price", "y"]]:
        book.active.append(row)
    for n in range(30):
        book.active.append([datetime.date(2024, 2, 1) + datetime.timedelta(n), 1.125 + n, 980 + n])
    book.save("book.xlsx")
    assert column("book.xlsx", "day")[2] == serial(2024, 2, 3)
    assert column("book.xlsx", "price")[0] == 1.125
    for row, label in enumerate(["grade", 1.125, *["big"] * 29], 3):
        book.active.cell(row, 4, label)
    book.save("book.xlsx")
    assert column("book.xlsx", "grade").categories == ("1.125", "big")
    book.create_sheet("Notes").append(["by", "whom"])
    book.save("book.xlsx")
    with refused("`Sheet` and `Notes`.*sheet = "):
        open_source("book.xlsx")
    assert trained('table("book.xlsx", sheet = "Sheet")').metrics["train"]["rows"] == 30


def test_folders_of_parquet(tmp_path):
    for year in 2023, 2024:
        (part := tmp_path / "sales" / f"year={year}").mkdir(parents=True)
        pq.write_table(pa.table({"y": [1.0, 2.0]}), part / "000000_0")
    parts = ["sales/year=2023", "sales/year=2024/000000_0"]
    assert column(parts[0], "year", expected=["year"]).tolist() == [2023, 2023]
    for given in "sales", "sales/year=*/*", "sales/year=*", parts:
        assert column(given, "year").tolist() == [2023, 2023, 2024, 2024]
    (tmp_path / "sales" / "_delta_log").mkdir()
    for given in "sales", "sales/year=*/*", parts:
        with refused("Delta"):
            open_source(given)


def test_unusual_types_are_read_or_named():
    ids = [uuid.UUID(int=1), uuid.UUID(int=2)]
    table = pa.table({"id": pa.array([each.bytes for each in ids], pa.uuid()), "list": [[1], [2]]})
    pq.write_table(table, "odd.parquet")
    for data in table, "odd.parquet", pd.DataFrame({"id": ids, "list": [[1], [2]]}):
        assert column(data, "id").categories == tuple(map(str, ids))
        with refused("`list`"):
            column(data, "list")
    wide = pl.DataFrame({"n": pl.Series([1, 2**70], dtype=pl.Int128), "list": [[1], [2]]})
    assert column(wide, "n").tolist() == [1, 2.0**70]
    with refused("`list`"):
        column(wide, "list")
    many = pl.DataFrame({"n": pl.Series(range(40), dtype=pl.Int128)})
    assert KANRegressor().fit(many, range(40)).score(many, range(40)) > 0.99


@pytest.mark.parametrize("labels", [["good", "bad"], ["bad", "good"]])
def test_classes_keep_their_declared_order(labels):
    debt = np.random.default_rng(0).random(300)
    rows = {"debt": debt, "status": np.where(debt > 0.7, "bad", "good")}
    text = (
        f"model {{ outputs status in {json.dumps(labels)}: class; "
        "layer * -> * { shape = increasing } }"
    )
    if labels[1] == "good":
        with pytest.warns(qkanc.QkancWarning, match="left `debt` with no effect.*`good`"):
            qkanc.compile(source=text, train=rows).solve()
        return
    model = qkanc.compile(source=text, train=rows).solve()
    assert list(model.classes) == labels
    assert model.predict_proba({"debt": [0.1, 0.9]})[:, 1] == pytest.approx([0, 1], abs=0.1)
    scores = model.score(rows)
    assert (scores["positive_class"], scores["recall"] > 0.9) == ("bad", True)


def test_a_label_that_a_float_cannot_hold_is_not_exported_so():
    x = np.arange(60.0)
    model = trained({"x": x, "y": np.where(x < 30, 20240101, 20240201)}, "outputs y: class")
    with refused("cannot hold the category 20240101.*double"):
        model.export("c", precision="float")
    assert "20240101" in model.export("c")


def test_a_problem_can_be_pickled():
    rows = pd.DataFrame({"x": np.arange(50.0) % 7, "y": np.arange(50.0) % 7})
    rows.to_csv("rows.csv", index=False)
    for layers in "layer * -> *", "layer * -> 2; layer 2 -> *":
        for train in rows, "rows.csv":
            problem = qkanc.compile(source=f"model {{ outputs y; {layers} }}", train=train)
            again = pickle.loads(pickle.dumps(problem))
            assert again.solve().objective == problem.solve().objective

"""`qkanc init`, and the models that it writes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qkanc
from qkanc.cli.main import main
from qkanc.data import files
from qkanc.drafting import profile as glance

ROWS = 400


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(table, target="y", *more):
        if isinstance(table, dict):
            pd.DataFrame(table).to_csv("rows.csv", index=False)
            table = "rows.csv"
        assert main(["init", str(table), "--target", target, "--json", "--force", *more]) == 0
        result = json.loads(capsys.readouterr().out)
        assert main(["fmt", "--check", result["file"]]) == 0
        return result

    return run


def scores(file="model.qkan"):
    problem = qkanc.compile(file)
    assert not problem.warnings
    return problem.metrics(problem.solve())["test"]


def honest(rows=ROWS):
    random = np.random.default_rng(0)
    a, b = random.random((2, rows))
    return {"a": a, "b": b, "y": 10 + 5 * np.sin(2 * a) + 3 * b + 0.3 * random.normal(size=rows)}


@pytest.mark.parametrize(
    ("file", "target", "ignored", "measure", "least"),
    [
        ("airfoil_self_noise.dat", "Pressure", [], "r2", 0.85),
        ("concrete.csv", "strength", [], "r2", 0.85),
        ("power_plant.txt", "c5", [], "r2", 0.92),
        ("energy_efficiency.txt", "c9", [], "r2", 0.98),
        ("yacht_hydrodynamics.txt", "c7", [], "r2", 0.98),
        ("mpg.csv", "mpg", ["name"], "r2", 0.8),
        ("winequality-red.csv", "quality", [], "r2", 0.15),
        ("bike_sharing_hour.csv", "cnt", ["instant"], "r2", 0.7),
        ("banknote_authentication.csv", "c5", [], "accuracy", 0.98),
        ("penguins.csv", "species", [], "accuracy", 0.93),
    ],
)
def test_public_tables_give_good_models(init, real_tables, file, target, ignored, measure, least):
    assert list(init(real_tables / file, target)["ignored"]) == ignored
    assert scores()[measure] > least


def extra_columns():
    rows, random = honest(), np.random.default_rng(1)
    return {
        "row number": np.arange(ROWS),
        "shuffled id": random.permutation(3 * ROWS // 2)[:ROWS] + 5000,
        "customer_id": random.integers(10**9, size=ROWS),
        "free text": [f"note {each}" for each in random.integers(10**6, size=ROWS)],
        "parcel": random.integers(10**8, 10**9, size=ROWS),
        "constant": np.ones(ROWS),
        "empty": np.full(ROWS, np.nan),
        "other unit": 1.8 * rows["y"] + 32,
        "partly numbers": [f"A/{k}" if k % 9 == 0 else str(k * 7) for k in range(ROWS)],
    }


@pytest.mark.parametrize("name", extra_columns())
def test_a_column_that_misleads_is_ignored_with_its_reason(init, name):
    result = init(honest() | {name: extra_columns()[name]})
    assert (list(result["ignored"]), result["inputs"]) == ([name], ["a", "b"])
    assert result["ignored"][name] in Path("model.qkan").read_text()
    assert [each.name for each in qkanc.compile("model.qkan").task.network.inputs] == ["a", "b"]


def suspects():
    y = honest()["y"]
    return {
        "noisy copy": y + 0.01 * np.random.default_rng(1).normal(size=ROWS),
        "logarithm": np.log(y - 9),
        "rounded": np.round(y),
        "band": np.where(y > np.median(y), "high", "low"),
    }


@pytest.mark.parametrize("name", suspects())
def test_a_suspect_is_kept_with_a_warning(init, name):
    result = init(honest() | {name: suspects()[name]})
    assert (result["inputs"], list(result["doubts"])) == (["a", "b", name], [name])
    assert result["doubts"][name] in Path("model.qkan").read_text()


def test_a_long_number_is_an_id_and_no_date(init):
    assert "is an id" in init(honest() | {"parcel": extra_columns()["parcel"]})["ignored"]["parcel"]


def tables_with_signal():
    random, rows = np.random.default_rng(2), honest()
    mass, pull = random.uniform(1, 9, (2, ROWS))
    days = pd.date_range("2020-01-01", periods=ROWS).strftime("%Y-%m-%d")
    shops = np.repeat(np.arange(1900), 10)
    few = np.arange(ROWS) % 150 % 7 + 0.1 * rows["b"]
    slipped = rows["a"].astype(str).astype(object)
    slipped[7] = "#DIV/0!"
    return {
        "product": {"mass": mass, "pull": pull, "b": rows["b"], "y": mass * pull},
        "trend": {"day": days, "b": rows["b"], "y": np.arange(ROWS) / 10 + rows["b"]},
        "many categories": {
            "shop": [f"shop {each}" for each in shops],
            "y": random.normal(size=1900)[shops] + 0.1 * random.normal(size=len(shops)),
        },
        "few rows a category": {"shop": [f"s{n % 150}" for n in range(ROWS)], "y": few},
        "a sweep": {
            "heat": np.arange(ROWS) + 1,
            "b": rows["b"],
            "y": np.arange(ROWS) + 9 * rows["b"],
        },
        "a spreadsheet's error": rows | {"a": slipped},
    }


@pytest.mark.parametrize("name", tables_with_signal())
def test_no_signal_is_thrown_away(init, name):
    assert not init(tables_with_signal()[name])["ignored"]
    problem = qkanc.compile("model.qkan")
    assert problem.metrics(problem.solve())["test"]["r2"] > (0.7 if "few" in name else 0.9)


@pytest.mark.parametrize("combine", [np.add, np.subtract, np.multiply])
def test_columns_that_give_the_target_away_together(init, combine):
    rows = honest()
    one, other = rows["y"], np.random.default_rng(1).uniform(1, 3, ROWS)
    y = combine(one, other)
    y[:3] += 5  # mistyped
    assert list(init(rows | {"one": one, "other": other, "y": y})["doubts"]) == ["one", "other"]


def test_strong_honest_predictors_stay(init):
    rows, random = honest(), np.random.default_rng(1)
    y = rows["y"]
    more = {
        "yesterday": y + 0.1 * y.std() * random.normal(size=ROWS),
        "price": np.round(1e6 * y + 1e6 * random.normal(size=ROWS)),
        "year": np.arange(ROWS) + 1600,
        "built": pd.to_datetime(1000 * rows["a"], unit="D").strftime("%Y-%m-%d"),
    }
    assert not init(rows | more)["ignored"]


def test_the_only_causes_of_a_noiseless_target_stay(init):
    rows = honest()
    rows |= {"y": 2 * rows["a"] + 3 * rows["b"], "noise": np.random.default_rng(1).random(ROWS)}
    result = init(rows)
    assert (result["ignored"], list(result["doubts"])) in (({}, ["a", "b"]), ({}, ["b", "a"]))
    assert init({"x": np.arange(50), "y": np.sqrt(np.arange(50))})["inputs"] == ["x"]


def test_columns_that_give_a_class_away(init):
    rows = honest()
    is_high = rows["y"] > 15
    leaks = {
        "code": is_high * 1,
        "score": rows["y"],
        "reason": np.where(is_high, np.where(rows["a"] > 0.7, "p", "q"), "r"),
        "refund": np.where(is_high, rows["b"], np.nan),
    }
    result = init(rows | leaks | {"y": np.where(is_high, "yes", "no")})
    assert (result["kind"], list(result["ignored"])) == ("class", ["code"])
    assert list(result["doubts"]) == ["score", "reason", "refund"]


def test_the_targets_kind(init):
    rows = honest()
    codes, grades = np.arange(ROWS) % 3, np.round(rows["y"] / 2)
    assert init(rows | {"y": codes})["kind"] == "class"
    assert init(rows | {"y": codes}, "y", "--kind", "number")["kind"] == "number"
    assert init(rows | {"y": grades})["kind"] == "number"
    assert init(rows | {"y": grades}, "y", "--kind", "class")["kind"] == "class"


def test_odd_names_stay_text(init):
    rows = honest(60)
    names = ["sample", "a b", 'say "x"', "two\nlines", "} solve {", "class", "[red]", "größe", "*"]
    table = {
        name: np.resize(["p", "q", "r"], 60)[np.argsort(rows["b"] * k % 1)]
        for k, name in enumerate(names, 2)
    }
    table |= {"id\n# x": np.arange(60), "a": rows["a"], "1 # y": rows["y"]}
    assert init(table, "1 # y")["inputs"] == [*names, "a"]
    assert sorted(qkanc.compile("model.qkan").solve().inputs) == sorted([*names, "a"])


def test_a_class_of_one_row_may_fall_among_the_test_rows(init):
    labels = ["p", "q"] * 10
    labels[4] = "rare"
    init({"a": np.random.default_rng(0).random(20), "y": labels})
    assert scores()["rows"] == 4


def test_no_file_is_replaced_unasked(init, capsys):
    init(honest())
    Path("model.qkan").write_text("mine")
    before = Path("rows.csv").read_bytes()
    assert main(["init", "rows.csv", "--target", "y"]) == 2
    assert "--force" in capsys.readouterr().err
    assert main(["init", "rows.csv", "--target", "y", "-o", "rows.csv", "--force"]) == 2
    assert (Path("model.qkan").read_text(), Path("rows.csv").read_bytes()) == ("mine", before)


def test_the_path_starts_from_the_model_file(init):
    Path("models").mkdir()
    init(honest(60), "y", "-o", "models/m.qkan")
    assert scores("models/m.qkan")["r2"] > 0.8


@pytest.mark.parametrize(
    ("table", "target", "words"),
    [
        ("a,price\n1,2\n3,5\n", "prize", "did you mean `price`"),
        ("a,y\n1,2\n3,2\n", "y", "never changes"),
        ("a,y\n1,2\n1,3\n", "y", "no column is left"),
        ("a,y\n" + "".join(f"{k % 3},name {k}\n" for k in range(9)), "y", "too many for classes"),
    ],
)
def test_bad_input_writes_nothing(init, capsys, table, target, words):
    Path("rows.csv").write_text(table)
    assert main(["init", "rows.csv", "--target", target]) == 2
    assert words in capsys.readouterr().err
    assert not Path("model.qkan").exists()


def test_a_large_table_is_judged_by_a_sample(init, monkeypatch):
    monkeypatch.setattr(files, "RESIDENT_BYTES", 0)
    monkeypatch.setattr(glance, "MOST_ROWS", 2000)
    rows = pd.DataFrame(honest(20_000))
    rows = rows.assign(n=rows.index, half=rows.y / 2, at=pd.to_datetime(rows.index + 4e5, unit="h"))
    for part in range(20):
        rows[part * 1000 : (part + 1) * 1000].to_parquet(f"{part}.parquet", index=False)
    result = init("*.parquet")
    assert (result["rows_seen"], list(result["ignored"])) == (2000, ["n", "half"])

"""Scorecards, read from their own files and added up by hand beside `predict`."""

import csv
import io
import json
import re
from functools import cache

import numpy as np
import pytest

import qkanc
from qkanc.cli.main import main
from tests.exports.by_hand import Reader
from tests.exports.models import case, dated_rows, nasty_model, one_layer, random_model

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.base.errors.RowsWarning")
LINKS = [
    ("y", "mse"),
    ("claims", "poisson"),
    ("kind: class", "logloss"),
    ("sign: class", "mse"),
    ("third: class", "logloss"),
    ("y, z", "mse"),
]


def errors(model, text, rows):
    """The card's distance from the model, for each row that is on it."""
    reader = Reader(text)
    totals = reader.totals(rows, dates=["day"])
    found = reader.predictions(totals, rows.get("years"))
    if model.classes is None:
        wanted = model.predict(rows).reshape(found.shape)
    else:
        wanted = model.predict_proba(rows)
    if model.positive is not None:
        wanted = wanted[:, model.classes == model.positive]
    gaps = found / wanted - 1 if "exp(" in reader.formulas[0] else found - wanted
    return np.abs(gaps[~np.isnan(totals[:, 0])])


@cache
def loans():
    rng = np.random.default_rng(0)
    rows = {
        "income": rng.lognormal(10, 0.6, 2000),
        "age": rng.integers(18, 76, 2000),
        "owner": rng.integers(0, 2, 2000),
        "used": rng.uniform(-1.5, 1.2, 2000).clip(0, 1),
    }
    risk = -np.log(rows["income"] / 9000) - rows["age"] / 40 - rows["owner"] + 3 * rows["used"]
    return rows | {"risk": risk, "loan": np.where(rng.logistic(size=2000) < risk, "bad", "good")}


@cache
def trained(output, loss):
    source = f"model {{ inputs income, age, owner, used; outputs {output}; layer * -> 1 }}"
    return qkanc.compile(
        source=f"{source}\nminimize {loss}(train) + auto * roughness", train=loans()
    ).solve()


@pytest.mark.parametrize(("outputs", "loss"), LINKS)
def test_a_card_added_up_by_hand_is_within_its_stated_error(outputs, loss):
    model, rows, tame = one_layer(outputs, loss), dated_rows(120, 1, wild=True), dated_rows(120, 2)
    for name in ("b", "d"):  # most of their wild values are off the card
        rows[name][20:] = tame[name][20:]
    card = model.to_scorecard(bands=30)
    found = errors(model, card.markdown(), rows)
    assert 60 < len(found) < 120
    assert (found <= Reader(card.markdown()).stated("Worst error")).all()
    np.testing.assert_allclose(Reader(card.csv()).stated("Worst error"), card.worst_error)
    np.testing.assert_array_equal(errors(model, card.csv(), rows), found)


@pytest.mark.parametrize(
    "curve",
    ["bezier(9)", "bspline(7, degree = 1)", "gaussian(9)", "fourier(3, period = 0.4)"],
)
def test_the_bound_is_true_and_tight(curve):
    """With one input there is no other's error to hide behind."""
    source = f"model {{ outputs y; layer * -> 1 {{ curve = {curve}; scale = log }} }}"
    train = {"x": np.geomspace(0.37, 812.5, 50), "y": np.linspace(-1, 1, 50)}
    model, rows = random_model(source, train), {"x": np.geomspace(0.3, 900, 700)}
    for options in [{"bands": 1}, {"bands": 5}, {"error": 0.15}]:
        card = model.to_scorecard(**options)
        assert 0.8 * card.worst_error < errors(model, card.csv(), rows).max() <= card.worst_error
        assert card.csv().count('"band"') <= options.get("bands", 1000)
    assert card.worst_error <= 0.15


@pytest.mark.parametrize(("output", "loss"), [("risk", "mse"), ("loan", "logloss")])
def test_whole_numbers_are_told_from_others_that_end_on_them(output, loss):
    model = trained(output, loss)
    reader = Reader(text := model.to_scorecard().markdown())
    assert reader.whole == ["owner"]
    assert [line[1] for line in reader.tables["owner", ""]] == ["at most 0", "at least 1", "empty"]
    assert len(reader.tables["used", ""]) > 5
    assert not any("." in line[1] for name in ("age", "income") for line in reader.tables[name, ""])
    rows = {name: column[:300] for name, column in loans().items()}
    found = errors(model, text, rows | {"owner": np.linspace(0, 1, 300)})
    assert reader.stated("Worst error") < found.max() <= reader.stated("is then")


def test_the_typical_error_is_that_of_the_training_rows():
    model, rows = trained("risk", "mse"), {name: own[:600] for name, own in loans().items()}
    for card in (model.to_scorecard(), model.to_scorecard(error=0.1)):
        found = errors(model, card.csv(), rows)
        assert np.sqrt(np.mean(found**2)) == pytest.approx(card.typical_error, rel=0.25)
        assert found.max() <= card.worst_error
    assert 0.07 < card.worst_error <= 0.1
    assert model.for_prediction().to_scorecard().typical_error is None


@pytest.mark.parametrize("positive", ["good", "bad"])
def test_a_credit_score_has_its_scale_and_its_cut_off(positive):
    model = trained("loan", "logloss").with_threshold(0.7, positive)
    rows = {name: own[:300] for name, own in loans().items()}
    reader = Reader(text := model.to_scorecard(error=0.02, pdo=100, base=(660, 72)).markdown())
    np.testing.assert_allclose(
        reader.predictions(np.array([[660], [760]]))[:, 0], [72 / 73, 144 / 145]
    )
    assert errors(model, text, rows).max() <= 0.02
    cut, label = re.search(r"A total of (\d+) or more gives `(\w+)`", text).groups()
    below, above = reader.predictions(np.array([[int(cut) - 1], [int(cut)]]))
    assert (label, below <= 0.7 < above) == (positive, True)
    shown = np.array(re.findall(r"\| (\d+) +\| +([\d.]+)% \|", text), float)
    np.testing.assert_allclose(reader.predictions(shown[:, :1]), shown[:, 1:] / 100, atol=6e-4)


def test_points_suit_the_values_that_the_rows_had():
    """The middle of a band would be far off, since these values lie at their bands' ends."""
    x = np.tile([0.25, 1.5, 2.5, 9.75], 30)
    rows = {"x": x, "y": np.sqrt(x)}
    model = qkanc.compile(source="model { outputs y; layer * -> 1 }", train=rows).solve()
    card = model.to_scorecard(bands=6)
    assert errors(model, card.csv(), rows).max() < 0.02 < 0.2 < card.worst_error
    assert errors(model, card.csv(), {"x": np.linspace(0, 11, 200)}).max() <= card.worst_error


def test_a_constant_model_is_its_start():
    rows = {"x": np.linspace(0, 1, 50), "y": np.full(50, 2.0)}
    model = qkanc.compile(source="model { outputs y; layer * -> 1 }", train=rows).solve()
    text = model.to_scorecard().markdown()
    assert "No points for `x`" in text
    assert errors(model, text, rows).max() < 1e-3


def test_users_text_stays_text():
    source = "model { outputs y; layer * -> 1 }"
    labels = ["=1+1", "@SUM(A1)", "a | b", "`x` <b>", "empty", "two\nlines", "-5"]
    rows = {"=cmd|x": np.array(labels * 3, object), "y": np.arange(21.0)}
    card = random_model(source, rows).to_scorecard()
    cells = [cell for row in csv.reader(io.StringIO(card.csv())) for cell in row]
    assert {"'=cmd|x", "'=1+1", "'@SUM(A1)", "two\nlines", "-5"} <= set(cells)
    assert not any(cell.startswith(("=", "@", "+")) for cell in cells)
    lines = Reader(card.markdown()).tables["=cmd|x", ""]
    shown = {text for kind, text, *_ in lines if kind == "category"}
    assert shown == {label.replace("\n", "\ufffd") for label in labels}
    text = nasty_model()[0].to_scorecard().markdown()
    assert "<" not in re.sub(r"`[^`]*`", "", text)


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (model := trained("loan", "logloss")).save("m.qkm")
    card = model.with_threshold(positive="bad").to_scorecard(5, base=(500, 1))
    words = "export m.qkm --to scorecard --bands 5 --base 500:1 --positive bad"
    for name, text in [("card.md", card.markdown()), ("card.CSV", card.csv())] * 2:
        assert main([*words.split(), "-o", name, "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["worst_error"] == card.worst_error
        assert (tmp_path / name).read_text() == text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("deep.qkm", "`layer * -> *`"),
        ("m.qkm --bands 3 --error 1", "only one"),
        ("m.qkm --error nan", "above 0"),
        ("m.qkm --error 1e-5", "the finest is within"),
        ("m.qkm --pdo 20", "log odds"),
        ("m.qkm --bands 999", "from 1 to 200"),
        ("m.qkm -o rows.csv", "did not write"),
        ("m.qkm -o card.xlsx", ".md, .txt or .csv"),
    ],
)
def test_refusals(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    (case("two classes") if "deep" in words else trained("risk", "mse")).save(words.split()[0])
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n")
    assert main(["export", "--to", "scorecard", "-o", "card.md", *words.split()]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "card.md").exists()
    assert (tmp_path / "rows.csv").read_text() == "a,b\n1,2\n"

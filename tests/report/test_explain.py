import csv
import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import dimod
import numpy as np
import pytest

import qkanc
from qkanc.api.models import Model
from qkanc.base.errors import InputError
from qkanc.cli.main import main
from qkanc.report import evidence
from qkanc.report.bqm_picture import bias_matrix, bqm_view
from qkanc.report.svg import ticks
from tests.exports.models import CASES, COLOURS, NASTY, case, nasty_model, random_model, rows_of

ADDITIVE = """model { outputs y; layer * -> 1 { curve = bezier(2); encoding = binary(10) } }
minimize mse(train)"""


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(source)
        self.headings = re.findall("<h2>(.*?)</h2>", source)
        self.pictures = [
            ElementTree.fromstring(each) for each in re.findall("<svg.*?</svg>", source, re.DOTALL)
        ]
        assert not re.search(r'[" ML-](nan|inf)\b', source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.texts.append(data)


def page_of(model, rows=None):
    return Page(model.report(rows).html)


def saved(model, rows, folder):
    model.save(folder / "m.qkm")
    with open(folder / "rows.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([rows, *zip(*rows.values(), strict=True)])
    return str(folder / "m.qkm"), str(folder / "rows.csv")


@pytest.fixture(scope="module")
def additive():
    rng = np.random.default_rng(0)
    rows = {name: rng.uniform(-1, 1, 1500) for name in ("idle", "weak", "strong")}
    rows["y"] = 3 * rows["strong"] + rows["weak"]
    return qkanc.compile(source=ADDITIVE, train=rows).solve(), rows


@pytest.mark.parametrize("with_rows", [True, False])
def test_importance_is_the_spread_that_each_input_causes(additive, with_rows):
    model, rows = additive
    found = model.explanation(rows if with_rows else None).importances
    assert [each.name for each in found] == ["strong", "weak", "idle"]
    assert [each.share for each in found] == pytest.approx([0.9, 0.1, 0], abs=0.015)
    assert [each.effect for each in found] == pytest.approx([3**0.5, 3**-0.5, 0], abs=0.06)


def test_importance_sees_an_input_that_acts_only_with_another():
    rng = np.random.default_rng(0)
    rows = {name: rng.uniform(-1, 1, 500) for name in ("a", "b", "idle")}
    rows["y"] = rows["a"] * rows["b"]
    layers = "layer * -> 2 { curve = bezier(1) }; layer 2 -> 1 { curve = bezier(2) }"
    model = qkanc.compile(source=f"model {{ outputs y; {layers} }}", train=rows).solve()
    shares = {each.name: each.share for each in model.explanation(rows).importances}
    assert shares == pytest.approx({"a": 0.5, "b": 0.5, "idle": 0}, abs=0.08)


def test_a_card_shows_the_curve_in_the_columns_own_units(additive):
    picture = ElementTree.fromstring(additive[0].plot()._repr_svg_())
    heights = {}
    for path in picture.iterfind(".//{*}path[{*}title]"):
        ys = np.array(re.findall(r"[\d.]+ ([\d.]+)", path.get("d")), float)
        heights[path[0].text] = ys[0] - ys[-1]
    assert heights["strong → y"] == pytest.approx(3 * heights["weak → y"], rel=0.02)
    assert heights["weak → y"] > 10


@pytest.mark.parametrize(
    ("name", "rows"),
    [(name, rows_of(60, 1, wild=True)) for name in CASES]
    + [("regression", None), ("three classes", rows_of(1)), ("two classes, logloss", None)],
)
def test_the_page_has_its_parts_in_order_and_needs_nothing_else(name, rows):
    model = case(name)
    page = page_of(model, rows)
    assert page.headings[:2] == ["How good is it?", "What matters most?"]
    assert page.headings[2].startswith("What does each input do")
    assert page.headings[-1] == "How is it built?"
    fit = {"Predicted and true"} if model.classes is None else {"ROC", "Calibration"}
    assert (fit <= set(page.texts)) == (rows is not None)
    has_rows = rows is not None and len(rows["a"]) > 1
    assert ("Which inputs act together?" in page.headings) == has_rows
    assert ("does not know where its rows lay" in "".join(page.texts)) != has_rows
    assert all(link.startswith("data:image/png") for link in page.links)


def test_the_confusion_matrix_counts_every_row_and_the_sample_is_bounded(monkeypatch):
    monkeypatch.setattr(evidence, "SAMPLE_ROWS", 50)
    monkeypatch.setattr("qkanc.data.selection.batch_rows", lambda columns: 64)
    model, rows = case("three classes"), rows_of(400)
    found, predicted = model.explanation(rows).evidence, model.predict(rows)
    wanted = [
        [np.sum((rows["third"] == truth) & (predicted == label)) for label in model.classes]
        for truth in model.classes
    ]
    assert found.whole.confusion.tolist() == wanted
    places = np.flatnonzero(np.isin(rows["a"], found.sample.columns["a"]))
    assert len(places) == 50
    assert places.min() < 64 < 320 < places.max()


def test_the_heat_map_is_the_models_bqm(additive):
    model, _ = additive
    view = bqm_view(model.explanation())
    bits = np.array(list(model.problem().encode(model).values()))
    energy = bits @ np.triu(bias_matrix(view.bqm)) @ bits + view.bqm.offset
    assert energy == pytest.approx(model.objective.value, abs=1e-9)
    large = dimod.BinaryQuadraticModel(1000, "BINARY")
    large.add_quadratic_from({(0, 999): -5, (1, 998): 1})
    assert bias_matrix(large)[[0, -1], [-1, 0]].tolist() == [-5, -5]


def test_without_an_exact_bqm_it_shows_a_window_or_says_why_not():
    model = case("regression")
    assert "not Bézier" in (view := bqm_view(model.explanation())).words
    assert view.bqm is None
    assert "first window" in (view := bqm_view(model.explanation(rows_of()))).words
    assert 0 < view.bqm.num_variables <= 128


def test_odd_models_are_drawn():
    fitted = case("two classes").fitted
    lattice = fitted.lattice.without(np.arange(len(fitted.levels)))
    dead = Model(replace(fitted, lattice=lattice, levels=fitted.levels * 0))
    assert "switched off" in "".join(page_of(dead, rows_of()).texts)
    assert dead.formula() == 0
    flat = {"x": np.full(20, 1e9), "y": np.zeros(20)}
    assert page_of(qkanc.compile(source=ADDITIVE, train=flat).solve(), flat).pictures
    rng = np.random.default_rng(0)
    wide = {f"x{k}": rng.normal(size=200) * 10.0 ** (k - 35) for k in range(70)}
    wide |= {"town": np.arange(200) % 50, "y": np.arange(200) % 40}
    layers = "layer * -> 10 { curve = bezier(1) }; layer 10 -> * { curve = bspline(1, 1) }"
    model = random_model(f"model {{ inputs *, town: class; outputs y: class; {layers} }}", wide)
    assert "The first 8 of 40 outputs are shown." in page_of(model, wide).texts


@pytest.mark.parametrize(
    "span", [(0, 1), (-4.1, 4.3), (1e9, 1e9 + 1), (1e-30, 3e-30), (5.1, 9.9), (-9e4, 3e6)]
)
def test_ticks_say_where_they_are(span):
    found = ticks(span, 3)
    assert len({words for _, words in found}) == len(found) > 1
    for value, words in found:
        plain = words.replace("−", "-").replace("k", "e3").replace("M", "e6").replace("B", "e9")
        assert float(plain) == pytest.approx(value, rel=1e-12, abs=0)


def test_small_ticks_are_written_one_way():
    assert [words for _, words in ticks((-6e-5, 1.1e-4), 4)] == ["−5e−5", "0", "5e−5", "1e−4"]


def test_names_stay_text_everywhere(tmp_path, capsys):
    model, rows = nasty_model()
    assert main(["explain", *saved(model, rows, tmp_path), "-o", str(tmp_path / "r.html")]) == 0
    printed, page = capsys.readouterr().out, Page((tmp_path / "r.html").read_text())
    for name in NASTY:
        assert f" {name} " in printed
        assert name in page.texts
    assert set(COLOURS) <= set(page.texts)
    words = ["explain", *saved(model, rows, tmp_path), "--row", "1", "-o", str(tmp_path / "r.html")]
    assert main(words) == 0
    printed, one = capsys.readouterr().out, Page((tmp_path / "r.html").read_text())
    assert all(f" {name} " in printed and name in one.texts for name in NASTY)
    assert not {"script", "b"} & {*page.tags, *one.tags}
    assert Page(model.report(rows, row=1)._repr_html_()).tags == ["iframe"]
    model.plot(rows).save(tmp_path / "plot.svg")
    assert "<script>" in ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()
    with pytest.raises(InputError, match="SVG"):
        model.plot().save(tmp_path / "plot.png")


def test_the_command(additive, tmp_path, capsys):
    model, rows = additive
    path, table = saved(model, rows, tmp_path)
    assert main(["explain", path, table, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["importance"][0]["input"] == "strong"
    assert found["metrics"]["rows"] == 1500
    assert found["scores"][0]["standing"] == "trained"
    assert len(found["effects"][0]["values"]) == len(found["effects"][0]["margins"])
    assert found["equations"][-1]["symbol"] == "y"
    assert main(["explain", path, table, "-o", table]) == 2
    assert "also an input" in capsys.readouterr().err
    (tmp_path / "bare.csv").write_text("idle,weak,strong\n1,2,3\n")
    assert main(["explain", path, str(tmp_path / "bare.csv")]) == 0
    assert "has no values of y" in capsys.readouterr().out
    (tmp_path / "short.csv").write_text("idle,weak\n1,2\n")
    assert main(["explain", path, str(tmp_path / "short.csv"), "-o", str(tmp_path / "r")]) == 2
    assert not (tmp_path / "r").exists()


def test_a_long_formula_is_left_out_unless_it_is_asked_for(tmp_path, capsys):
    path, _ = saved(case("regression"), rows_of(), tmp_path)
    main(["explain", path])
    short = capsys.readouterr().out
    main(["explain", path, "--full"])
    full = capsys.readouterr().out
    assert "--full gives the model's exact equations" in short
    assert "clamp(" not in short
    assert "left out" not in full
    assert short.count("\n") < 70 < full.count("\n")

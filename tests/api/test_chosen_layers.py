"""A model file with no layers, through the command, the API, the estimators and the exports."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import qkanc
from qkanc.api.checking import read_spec
from qkanc.api.vocabulary import BUILTINS
from qkanc.editor.document import Document
from qkanc.editor.study import study
from qkanc.experiments.arena import Arena, clock_for
from qkanc.experiments.sweep_jobs import statistics_key
from qkanc.export import formula
from qkanc.losses import LOSSES
from qkanc.model.choice import Choice
from qkanc.report.choice import choice_lines
from qkanc.sklearn import KANClassifier, KANRegressor
from tests.exports.models import assert_close
from tests.exports.test_code import Compiled, check_python, needs_cc
from tests.support.command import Command

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.RowsWarning")
SOURCE = "model { outputs y }"


def product_rows(rows=600, seed=0):
    """Rows that no sum of curves fits, with enough noise that a wide network is chosen."""
    random = np.random.default_rng(seed)
    a, b, c = random.uniform(-1, 1, (3, rows))
    kind = random.choice(["wet", "dry"], rows)
    y = 4 * a * b + np.where(kind == "wet", c, -c) + 0.4 * random.normal(size=rows)
    return pd.DataFrame({"a": a, "b": b, "c": c, "kind": kind, "y": y})


def sum_rows(seed=0):
    """Too few rows for a trial."""
    a, b = np.random.default_rng(seed).random((2, 40))
    return pd.DataFrame({"a": a, "b": b, "y": np.sin(2 * a) - b})


@pytest.fixture(scope="module")
def problem():
    return qkanc.compile(source=SOURCE, train=product_rows())


@pytest.fixture(scope="module")
def model(problem):
    model = problem.solve()
    assert model.choice.nodes >= 32
    return model


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    product_rows().to_csv("rows.csv", index=False)
    Path("model.qkan").write_text(f'data {{ train = table("rows.csv") }}\n{SOURCE}\n')
    return Command(capfd)


def test_the_words_on_a_choice():
    mse, logloss = (next(e() for e in LOSSES if e.name == name) for name in ("mse", "logloss"))
    errors = (0, 3000.0), (32, 2100.0), (128, 2000.0)
    assert choice_lines(Choice(128, errors), mse) == [
        "Chosen: 128 hidden nodes, with a held-out rmse of 2,000. "
        "The next smaller network, 32 hidden nodes, would err 5.0% more, at 2,100.",
        "To keep these layers, write in the `model` block: layer * -> 128; layer 128 -> *",
    ]
    said = choice_lines(Choice(0, ((0, 0.5), (32, 0.6))), logloss)[0]
    assert said.startswith("Chosen: one layer, with a held-out logloss of 0.5. Hidden nodes did")
    assert "no trial" in choice_lines(Choice(0), mse)[0]
    assert choice_lines(None, mse) == []


def test_each_command_tells_the_choice(command, model):
    layers, (nodes, error) = model.choice.layers, model.choice.smaller
    assert "declare `layer * -> *`" in command("run")
    assert layers in command.out
    for words in ["check"], ["compile"], ["explain", "model.qkm", "rows.csv", "-o", "page.html"]:
        assert layers in command(*words)
        assert len(command.out) < 8000
    assert layers.replace(">", "&gt;") in Path("page.html").read_text()
    for words in ["run"], ["check"], ["explain", "model.qkm"]:
        found = command.json(*words)["choice"]
        assert (found["layers"], found["measure"]) == (layers, "rmse")
        assert found["smaller"] == pytest.approx(
            {"nodes": nodes, "error": error, "cost": error / found["error"] - 1}
        )


def test_json_leaves_out_what_grows_with_the_network(command):
    Path("model.qkan").write_text("model { outputs y; layer * -> 256; layer 256 -> * }")
    found = command.json("run", "--train", "rows.csv")
    assert (found["widths"], found["choice"], found["curves"]) == ([4, 256, 1], None, None)
    assert command.json("explain", "model.qkm")["equations"] is None


def test_the_pasted_layers_give_the_same_network(model):
    source = f"model {{ outputs y; {model.choice.layers} }}"
    pasted = qkanc.compile(source=source, train=product_rows()).solve()
    assert pasted.choice is None
    assert pasted.fitted.network.wiring.edges == model.fitted.network.wiring.edges


def test_the_way_out_makes_a_classifiers_updates_exact(command):
    product_rows().eval("y = y > 0").to_csv("rows.csv", index=False)
    Path("model.qkan").write_text("model { outputs y: class }")
    layer, objective = "layer * -> *", "minimize mse(train) + auto * roughness"
    assert f"declare `{layer}` and `{objective}`" in command("run", "--train", "rows.csv")
    Path("model.qkan").write_text(f"model {{ outputs y: class; {layer} }}\n{objective}")
    assert "retrained exactly" in command("run", "--train", "rows.csv")


def test_init_leaves_the_layers_out_and_shows_how_to_declare_them(command):
    command("init", "rows.csv", "--target", "y", "--force")
    assert not read_spec("model.qkan").model.layers
    text = Path("model.qkan").read_text()
    for line, widths in ("layer * -> *", [4, 1]), ("layer * -> 8", [4, 8, 1]):
        declared = qkanc.compile(source=text.replace(f"# {line}", line))
        assert declared.task.network.widths == widths


def test_the_choice_is_saved(model, tmp_path):
    model.save(tmp_path / "model.qkm")
    loaded, rows = qkanc.load(tmp_path / "model.qkm"), product_rows(20, seed=1)
    assert loaded.choice == model.choice
    assert np.array_equal(loaded.predict(rows), model.predict(rows))


def test_one_chosen_layer_retrains_merges_and_decodes():
    source = f"param weight = 1e-4\n{SOURCE}\nminimize mse(train) + weight * roughness"
    problem = qkanc.compile(source=source, train=sum_rows())
    model = problem.solve()
    assert model.choice == Choice(0)
    assert np.array_equal(problem.decode(problem.encode(model)).fitted.levels, model.fitted.levels)
    other = model.update(add=sum_rows(1), decay=0, params={"weight": 1e-5}, clamp=True)
    both = qkanc.merge(model, other).update(source="model { outputs y; layer * -> * }")
    assert both.choice is None
    assert both.update(source=SOURCE).score(sum_rows(2))["r2"] > 0.99


def test_python_and_torch_predict_the_same(model):
    rows = product_rows(20, seed=1)
    check_python(model, rows)
    pytest.importorskip("torch")
    module = model.to_torch()
    found = module.predict(module.encode({name: rows[name].tolist() for name in model.inputs}))
    assert_close(found.detach().numpy().ravel(), model.predict(rows))


@needs_cc
def test_c_predicts_the_same(model, tmp_path):
    Compiled(model, tmp_path).check(product_rows(20, seed=1))


def test_a_formula_that_is_too_large_is_refused(command, model, monkeypatch):
    monkeypatch.setattr(formula, "MOST_POINTS", 1000)
    for write in model.formula, model.equations, lambda: model.export("latex"):
        with pytest.raises(qkanc.InputError, match="export it to Python or C"):
            write()
    model.save("model.qkm")
    assert "too long to write" in command("explain", "model.qkm", "--full")
    assert command.json("explain", "model.qkm", "--full")["equations"] is None


def test_a_wide_network_is_drawn_legibly_and_its_pair_is_found(model):
    rows = product_rows(300)
    assert set(model.explanation(rows).pairs[0].names) == {"a", "b"}
    assert model.explanation().origin == "sketch"
    assert set(model.explanation().pairs[0].names) == {"a", "b"}
    texts = [each.text or "" for each in ElementTree.fromstring(model.plot(rows).svg).iter()]
    assert sum(each.startswith("h1.") and "→" not in each for each in texts) == 8


def test_a_comparison_has_one_network_for_all_seeds(problem):
    arena = Arena.of(read_spec(None, SOURCE), problem.task, clock_for(False), None)
    task = arena.fresh_task(seed=5)
    assert (task.choice, task.network.widths) == (None, problem.task.network.widths)


def test_a_sweep_chooses_again_for_each_objective():
    source = f"param weight = 1\n{SOURCE}\nminimize mse(train) + weight * roughness"
    keys = {statistics_key(read_spec(None, source, {"weight": each}), 0) for each in (1, 2)}
    assert len(keys) == 2


def test_the_editor_and_the_formatter(command):
    document = Document(Path("model.qkan").read_text(), Path("model.qkan").resolve(), BUILTINS)
    document.study = study(document.spec)
    assert document.study.wiring and not document.study.errors
    assert "chosen" in document.hover(1, 2)
    command("fmt", "--check", "model.qkan")


@pytest.mark.parametrize("is_class", [False, True])
def test_estimators_choose_in_fit_but_not_in_a_stream(is_class):
    x = product_rows()
    y = x.pop("y") > 0 if is_class else x.pop("y")
    estimator = KANClassifier(loss="mse") if is_class else KANRegressor()
    stream = type(estimator)().partial_fit(x[:300], y[:300]).partial_fit(x[300:], y[300:])
    assert stream.model_.choice is None
    assert estimator.fit(x, y).model_.choice.nodes
    assert stream.model_.is_exact and not estimator.partial_fit(x, y).model_.is_exact
    assert estimator.set_params(encoding="binary(6)").fit(x, y).model_.choice is None

"""The ONNX file, run by ONNX Runtime beside `predict`."""

import json
import sys

import numpy as np
import onnx
import onnxruntime
import pytest

import qkanc
from qkanc.cli.main import main
from tests.exports.models import (
    CASES,
    SHAPED,
    case,
    dated_rows,
    nasty_model,
    one_layer,
    random_model,
    rows_of,
    spelling_case,
)

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.base.errors.RowsWarning")
TYPES = {"tensor(double)": np.float64, "tensor(float)": np.float32, "tensor(string)": object}


def run(file, rows):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(file, options)
    feed = {e.name: np.asarray(rows[e.name], TYPES[e.type]) for e in session.get_inputs()}
    return dict(zip([e.name for e in session.get_outputs()], session.run(None, feed), strict=True))


def check(model, rows, precision="double", tolerance=1e-9):
    """The tolerance is a share of the predictions' range."""
    file = model.export("onnx", precision=precision)
    onnx.checker.check_model(file, full_check=True)
    found, wanted = run(file, rows), model.predict(rows)
    if model.classes is not None:
        labels, found = found.values()
        assert labels.dtype == wanted.dtype
        assert labels.tolist() == wanted.tolist()
        wanted = model.predict_proba(rows)
    else:
        found = np.column_stack([found[name] for name in model.outputs]).reshape(wanted.shape)
    assert (np.abs(found - wanted) <= tolerance * np.ptp(wanted, axis=0)).all()


def wild_rows(seed):
    rows = rows_of(200, seed, wild=True)
    rows["colour"][rows["colour"] == " Dark  Green"] = " DARK GREEN"
    return rows


@pytest.mark.parametrize("name", CASES)
def test_onnx_agrees_with_predict(name):
    check(case(name), wild_rows(1))
    check(case(name), rows_of(200, 2))


@pytest.mark.parametrize(("outputs", "loss"), [("y", "mse"), ("claims", "poisson")])
def test_dates_lines_fences_and_exposures(outputs, loss):
    model, rows = one_layer(outputs, loss), dated_rows(300, 1, wild=True)
    kinds = {channel.scaling.kind for channel in model.fitted.network.channels}
    assert kinds >= {"line", "log_line", "day", "week", "year", "empty", "periodic", "quantile"}
    assert model.count_unusual(rows).far
    check(model, rows)
    check(model, dated_rows(100, 2))


def test_a_deep_network_whose_curves_go_on():
    source = """model {
        inputs a, b, day: date; outputs y
        layer * -> 2 { beyond = line }
        layer 2 -> 1 { curve = bezier(3) }
    }"""
    check(random_model(source, dated_rows()), dated_rows(200, 3, wild=True))


def test_a_wide_network_is_a_small_graph_that_works_on_blocks_of_rows():
    source = "model { inputs a, b, colour; outputs y; layer * -> 128; layer 128 -> 1 }"
    model, rows = random_model(source, rows_of()), rows_of(601, 3)
    nodes = onnx.load_from_string(file := model.export("onnx")).graph.node
    (scan,) = (node for node in nodes if node.op_type == "Scan")
    assert len(nodes) + len(onnx.helper.get_node_attr_value(scan, "body").node) < 200
    check(model, wild_rows(3))
    for count in (0, 1, 256, 257, 601):
        found = run(file, {name: column[:count] for name, column in rows.items()})
        np.testing.assert_allclose(found["y"], model.predict(rows)[:count], atol=1e-9)


def test_columns_that_had_one_value():
    rows = {"a": [1.0, 2, 4], "k": [3.5] * 3, "c": ["x"] * 3, "n": [7] * 3, "y": [0.0, 1, 3]}
    model = random_model("model { inputs a, k, c, n: class; outputs y; layer * -> 1 }", rows)
    check(model, rows | {"k": [1, 3.5, np.nan], "c": ["x", "", "z"], "n": [7, np.nan, 8]})


def test_floats_agree_to_five_digits():
    check(case("two outputs"), wild_rows(4), "float", 1e-5)


def test_a_float_that_cannot_hold_a_class_is_refused():
    rows = {"id": [2.0**30, 2.0**30 + 1, 0.1] * 3, "y": np.arange(9.0)}
    model = random_model("model { inputs id: class; outputs y; layer * -> 1 }", rows)
    check(model, {"id": [2.0**30, 2.0**30 + 1, 2.0**30 + 2, float(np.float32(0.1)), 0.11, np.nan]})
    with pytest.raises(qkanc.InputError, match="cannot hold the values of `id`"):
        model.export("onnx", precision="float")


def test_the_threshold_goes_with_the_model():
    model, rows = case("two classes, logloss"), wild_rows(5)
    threshold = float(np.quantile(model.predict_proba(rows)[:, 0], 0.2))
    changed = model.with_threshold(threshold + 1e-6, positive="no")
    assert (changed.predict(rows) != model.predict(rows)).any()
    check(changed, rows)


def test_booleans_and_names_that_the_graph_would_use():
    rows = rows_of()
    rows |= {"v0": rows["a"], "probabilities": rows["b"], "v1": rows["y"] > 0}
    source = SHAPED.replace("inputs a, b", "inputs v0, probabilities").replace("edge a", "edge v0")
    source = source.replace("edge b", "edge probabilities").format(outputs="v1: class", loss="mse")
    check(model := random_model(source, rows), rows)
    assert list(run(model.export("onnx"), rows)) == ["v1", "probabilities_"]


def test_any_names_and_any_number_of_rows():
    model, rows = nasty_model()
    check(model, rows)
    file = model.export("onnx")
    facts = {e.key: json.loads(e.value) for e in onnx.load_from_string(file).metadata_props}
    assert facts["classes"] == model.classes.tolist()
    for count in (0, 1):
        found = run(file, {name: column[:count] for name, column in rows.items()})
        assert found["probabilities"].shape == (count, 3)


def test_usual_spellings_match_as_in_predict():
    model, _ = spelling_case()
    cells = ["Straße", "STRASSE", " blå bær", "Blå Bær ", "É", "e\u0301", "01", "1", "2.5", "N/A"]
    cells += ["NA", "", "nan", "yes", "YES", "true", "TRUE", "서울", "unheard of", None]
    check(model, {"k": cells, "other": [cell and cell.lstrip("0") for cell in cells]})


@pytest.mark.parametrize(
    ("name", "cell", "words"),
    [("a", np.inf, "infinite"), ("size", -1e200, "infinite"), ("years", 0, "above 0")],
)
def test_what_predict_refuses_stops_the_run(name, cell, words):
    model, rows = one_layer("claims", "poisson"), dated_rows(100)
    rows[name][7] = cell
    with pytest.raises(qkanc.InputError):
        model.predict(rows)
    with pytest.raises(Exception, match=words):
        run(model.export("onnx"), rows)


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (model := case("two classes")).save("m.qkm")
    for _ in range(2):  # its own file may be replaced
        assert main(["export", "m.qkm", "-o", "m.onnx", "--threshold", "0.2"]) == 0
    assert (tmp_path / "m.onnx").read_bytes() == model.with_threshold(0.2).export("onnx")
    (tmp_path / "other.onnx").write_bytes(b"\x08\x07\x12\x07pytorch")
    for words, message in [("-o other.onnx", "did not write"), ("--to onnx", "-o OUT.onnx")]:
        assert main(["export", "m.qkm", *words.split()]) == 2
        assert message in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert main(["export", "m.qkm", "-o", "new.onnx"]) != 0
    assert 'pip install ".[onnx]"' in capsys.readouterr().err
    assert not (tmp_path / "new.onnx").exists()

"""The integer C keeps what it states: its error for any input, its size and its arithmetic."""

import json
import re
import subprocess
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import qkanc
from qkanc.cli.main import main
from tests.exports.integers import EMPTY, Program, any_cells, share_of_stated_error
from tests.exports.models import CASES, NASTY, case, nasty_model, random_model, rows_of
from tests.exports.test_code import needs_cc

pytestmark = pytest.mark.filterwarnings("ignore:.*`spike` is")

DATED = """
data { exposure = hours }
model {
    inputs day: date, load, spike, site in ["north", "south", "unseen"], rate in [0.5, 1.25]: class
    outputs y
    layer * -> 1 { edge load -> * { beyond = line; scale = log; curve = bezier(3) } }
}
minimize poisson(train) + auto * roughness
"""
WIDE = "model { inputs a, b, colour; outputs z; layer * -> 32; layer 32 -> 1 }"
NAMES = [*CASES, "nasty", "dated", "wide", "scaled", "threshold"]


def dated_rows(count=600):
    random = np.random.default_rng(0)
    rows = {
        "day": np.datetime64("2019-01-01T00") + np.arange(count) * np.timedelta64(49, "h"),
        "load": random.lognormal(0, 1, count),
        "spike": random.normal(size=count),
        "site": random.choice(["north", "south", ""], count),
        "rate": random.choice([0.5, 1.25], count),
        "hours": random.uniform(0.1, 3, count),
        "y": random.poisson(3, count).astype(float),
    }
    rows["load"][::9], rows["spike"][5] = np.nan, 1e5
    return rows


@cache
def model_and_rows(name):
    if name == "nasty":
        return nasty_model()
    if name == "dated":
        return random_model(DATED, dated_rows()), dated_rows()
    rows = rows_of(200, 1, wild=True)
    if name == "wide":
        return random_model(f"{WIDE}\nminimize logmse(train)", rows_of()), rows
    if name == "threshold":
        fitted = case("two classes, logloss").fitted
        usual = float(np.median(qkanc.Model(fitted).predict_proba(rows_of())[:, 1]))
        decision = replace(fitted.recipe.decision, threshold=usual)
        return qkanc.Model(replace(fitted, recipe=replace(fitted.recipe, decision=decision))), rows
    return case("two outputs" if name == "scaled" else name), rows


@cache
def export_of(name):
    scales = {"a": 7, "b": 0.3, "y": 100, "z": 1e6} if name == "scaled" else None
    return model_and_rows(name)[0].to_integer_c(f"m{NAMES.index(name)}", scales)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    exports = {f"m{at}": export_of(name) for at, name in enumerate(NAMES)}
    return Program(exports, tmp_path_factory.mktemp("integers"))


@needs_cc
@pytest.mark.parametrize("name", NAMES)
def test_any_input_is_within_the_stated_error_and_nothing_overflows(program, name):
    (model, rows), export = model_and_rows(name), export_of(name)
    cells = any_cells(export, rows, 3000)
    share = share_of_stated_error(program, f"m{NAMES.index(name)}", model, export, cells)
    assert share <= 1
    # The bound says something, unless three layers of wild curves each multiply the last's.
    assert share > 0.02 or model.fitted.network.wiring.depth == 3


def test_the_dated_model_has_every_kind_of_source():
    (model, rows), export = model_and_rows("dated"), export_of("dated")
    kinds = {each.scaling.kind for each in model.fitted.network.channels}
    assert kinds >= {"day", "week", "year", "line", "log_line", "empty"}
    assert model.fitted.network.inputs[2].fence[1] < 1e5
    assert list(export.reaches) == ["day", "load"]
    given = export.encode({name: own[:1] for name, own in rows.items()} | {"site": ["unseen"]})
    assert given[0, [0, 1, 3]].tolist() == [43466 * 1440, EMPTY, 2]
    assert (export.scales["rate"], export.scales["hours"]) == (100, 1000)


@needs_cc
def test_the_object_has_the_stated_table_and_calls_nothing(tmp_path):
    export = export_of("dated")
    code = re.sub(r"//.*", "", export.source)
    assert not re.search(r"[/%]|float|double|int64|\blong|\d\.", code)
    (tmp_path / "m.c").write_text(export.source)
    subprocess.run(["cc", "-c", "-fno-stack-protector", "m.c"], cwd=tmp_path, check=True)
    listed = subprocess.run(["nm", "-S", "m.o"], cwd=tmp_path, capture_output=True, check=True)
    symbols = [line.split() for line in listed.stdout.decode().splitlines()]
    others = [(int(own[1], 16), own[2]) for own in symbols if own[-2].lower() != "t"]
    assert others == [(export.table_bytes, "r")]


def test_names_stay_text():
    source = export_of("nasty").source
    assert source.isascii()
    assert not re.search(r"\\$|\?\?/", source, re.MULTILINE)
    assert not any(name in re.sub(r"//.*", "", source) for name in NASTY if name != "lambda")


def test_whole_readings_are_given_as_they_are():
    rows = {
        "adc": np.arange(200.0, 3900, 37),
        "share": np.arange(100) % 7 / 6 * (np.arange(100) > 60),
    }
    model = random_model("model { outputs y; layer * -> 1 }", rows | {"y": rows["adc"]})
    scales = model.to_integer_c().scales
    assert scales["adc"] == 1 and scales["share"] >= 10_000
    assert "`adc` has under 100 steps" in model.to_integer_c(scales={"adc": 0.003}).lines[1]


@pytest.mark.parametrize(
    ("scales", "message"),
    [
        ({"aa": 10}, "no column `aa`"),
        ({"a": 0}, "the scale of `a` is 0"),
        ({"a": float("nan")}, "the scale of `a` is nan"),
        ({"a": 1e9}, "`a` does not fit in 32 bits"),
        ({"y": 1e12}, "`y` does not fit in 32 bits"),
        ({"colour": 2}, "takes no scale"),
    ],
)
def test_a_bad_scale_is_refused(scales, message):
    with pytest.raises(qkanc.InputError, match=message):
        case("two outputs").to_integer_c(scales=scales)


def test_the_command_states_the_size_and_the_error(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    case("two outputs").save("m.qkm")
    words = ["export", "m.qkm", "-o", "m.c", "--scale", "y=100"]
    assert main(words) == 2 and not (tmp_path / "m.c").exists()
    assert main([*words, "--precision", "int", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert facts["outputs"]["y"]["scale"] == 100
    assert main([*words, "--precision", "int"]) == 0
    for text in capsys.readouterr().out, (tmp_path / "m.c").read_text():
        assert f"The table takes {facts['table_bytes']} bytes" in text
        assert f"within {facts['outputs']['y']['error']} of" in text

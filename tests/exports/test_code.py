"""The Python and the C, run beside `predict`."""

import ctypes
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import qkanc
from qkanc.api.models import Model
from qkanc.base.errors import InputError
from qkanc.export.c_names import c_name
from qkanc.export.c_source import c_source
from qkanc.export.python_source import python_source
from tests.exports.models import (
    CASES,
    COLOURS,
    SHAPED,
    assert_close,
    case,
    nasty_model,
    random_model,
    rows_of,
    spelling_case,
)

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror"]
needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


def records(model, rows):
    columns = [rows[name].tolist() for name in model.inputs]
    return [dict(zip(model.inputs, row, strict=True)) for row in zip(*columns, strict=True)]


def check_python(model, rows):
    module = {}
    exec(python_source(model.fitted), module)
    found = [module["predict"](row) for row in records(model, rows)]
    assert found[:3] == [module["predict"](list(row.values())) for row in records(model, rows)[:3]]
    if model.classes is None:
        assert_close(found, model.predict(rows))
    else:
        assert found == model.predict(rows).tolist()
        chances = [module["predict_proba"](row) for row in records(model, rows)]
        assert_close(chances, model.predict_proba(rows))


class Compiled:
    def __init__(self, model, folder, precision="double"):
        self.model, self.real = model, getattr(ctypes, f"c_{precision}")
        path = folder / f"{precision}.c"
        path.write_text(c_source(model.fitted, "m", precision))
        extra = ["-Wdouble-promotion"] * (precision == "float")
        command = [
            "cc",
            *STRICT,
            *extra,
            "-O1",
            "-shared",
            "-fPIC",
            path,
            "-o",
            f"{path}.so",
            "-lm",
        ]
        subprocess.run(command, check=True)
        self.library = ctypes.CDLL(f"{path}.so")

    def code(self, place, cell):
        if not isinstance(cell, str):
            return cell
        self.library.m_code.restype = self.real
        return self.library.m_code(place, cell.encode())

    def label(self, code):
        if self.model.classes.dtype != object:
            return code
        self.library.m_text.restype = ctypes.c_char_p
        return self.library.m_text(self.real(code)).decode()

    def run(self, function, rows, width):
        found = []
        for row in records(self.model, rows):
            out, cells = (self.real * width)(), map(self.code, range(len(row)), row.values())
            self.library[function]((self.real * len(row))(*cells), out)
            found.append(list(out))
        return np.array(found)

    def check(self, rows, tolerance=1e-9):
        model, wanted = self.model, self.model.predict(rows)
        found = self.run("m_predict", rows, len(model.outputs)).reshape(wanted.shape)
        if model.classes is None:
            assert_close(found, wanted, tolerance)
        else:
            assert list(map(self.label, found.tolist())) == wanted.tolist()
            chances = self.run("m_probabilities", rows, len(model.classes))
            assert_close(chances, model.predict_proba(rows), tolerance)


@pytest.mark.parametrize("name", CASES)
def test_python_agrees_with_predict(name):
    check_python(case(name), rows_of(200, 1, wild=True))


@needs_cc
@pytest.mark.parametrize("name", CASES)
def test_c_agrees_with_predict(name, tmp_path):
    Compiled(case(name), tmp_path).check(rows_of(200, 1, wild=True))


@needs_cc
@pytest.mark.parametrize("name", ["regression", "three classes"])
def test_c_in_float_comes_close(name, tmp_path):
    Compiled(case(name), tmp_path, "float").check(rows_of(100, 1, wild=True), 2e-3)


@needs_cc
def test_a_trained_model_with_chosen_ranges_shapes_and_a_constant_column(tmp_path):
    source = """model {
        inputs a, e, flat, colour, hour in [0, 24]: periodic; outputs y
        layer * -> 1 {
            curve = bspline(intervals = 3, base = silu); scale = minmax; encoding = binary(6)
            edge a -> * { curve = bspline(intervals = 4); shape = increasing }
            edge e -> * { curve = gaussian(3); shape = decreasing }
        }
    }"""
    flat = {"flat": np.ones(120)}
    model = qkanc.compile(source=source, train=rows_of() | flat).solve()
    rows = rows_of(120, 1, wild=True) | flat
    Compiled(model, tmp_path).check(rows)
    check_python(model, rows)
    table = re.search(
        r"uint(?:8|16)_t m_levels\[\] = \{(.*?)\}", c_source(model.fitted, "m"), re.DOTALL
    )
    assert len(re.findall(r"\d+", table[1])) == model.fitted.network.wiring.size + len(COLOURS) + 4


@needs_cc
def test_a_model_with_every_curve_switched_off(tmp_path):
    fitted = case("two classes").fitted
    lattice = fitted.lattice.without(np.arange(len(fitted.levels)))
    model = Model(replace(fitted, lattice=lattice, levels=fitted.levels * 0))
    Compiled(model, tmp_path).check(rows_of(5))
    check_python(model, rows_of(5))


@needs_cc
def test_names_stay_text(tmp_path):
    model, rows = nasty_model()
    Compiled(model, tmp_path).check(rows)
    check_python(model, rows)


@needs_cc
def test_any_spelling_of_a_level_is_read_as_predict_reads_it(tmp_path):
    model, rows = spelling_case()
    assert len(set(model.predict(rows))) > 12
    Compiled(model, tmp_path).check(rows)
    check_python(model, rows)


@needs_cc
@pytest.mark.parametrize("name", ["two outputs", "three classes"])
def test_what_predict_refuses_gets_no_answer(name, tmp_path):
    model, module = case(name), {}
    rows = rows_of(3) | {"a": np.array([np.inf, -np.inf, 1e200])}
    exec(python_source(model.fitted), module)
    for row in records(model, rows):
        for predict in model.predict, module["predict"]:
            with pytest.raises(ValueError, match=r"1e\+150"):
                predict(row)
    assert np.isnan(Compiled(model, tmp_path).run("m_predict", rows, len(model.outputs))).all()


def test_truths_come_back_as_truths():
    rows = {"x": np.arange(20.0), "y": np.arange(20) > 9}
    check_python(random_model("model { outputs y; layer * -> 1 }", rows), rows)


def enums(model):
    return dict(re.findall(r"(m_colour_\w+) = (\d+),", c_source(model.fitted, "m")))


def test_level_enums_survive_new_levels():
    source, rows = SHAPED.format(outputs="y", loss="mse"), rows_of()
    before = enums(random_model(source, rows))
    rows["colour"] = np.concatenate([["amber", "zinc", "黄"], rows["colour"][3:]])
    after = enums(random_model(source, rows))
    assert len(before) == 6
    assert len(set(after.values())) == 9
    assert before.items() <= after.items()


@needs_cc
def test_two_models_link_into_one_program_that_needs_only_libm(tmp_path):
    models = {"one": case("regression"), "two": case("three classes")}
    for name, model in models.items():
        (tmp_path / f"{name}.c").write_text(c_source(model.fitted, name))
    (tmp_path / "main.c").write_text("""
        #include <math.h>
        #include <stdio.h>
        #define one_DECLARATIONS
        #define two_DECLARATIONS
        #include "one.c"
        #include "two.c"
        int main(void) {
            double in[two_INPUTS] = {0.5, NAN, 0}, out[two_OUTPUTS];
            in[two_in_colour] = two_colour_red;
            two_predict(in, out);
            puts(two_text(out[two_out_third]));
            return one_INPUTS - 8;
        }
    """)
    subprocess.run(["cc", *STRICT, "-c", "main.c", "one.c", "two.c"], cwd=tmp_path, check=True)
    subprocess.run(["cc", "main.o", "one.o", "two.o", "-lm"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "a.out"], text=True)
    assert printed.strip() == models["two"].predict({"a": 0.5, "b": None, "colour": "red"})[0]
    needed = subprocess.check_output(["nm", "-u", tmp_path / "one.o"], text=True)
    known = {"floor", "exp", "log", "sin", "cos", "stack_chk_fail", "GLOBAL_OFFSET_TABLE_"}
    assert {line.split()[-1].lstrip("_") for line in needed.splitlines()} <= known


def test_names_and_numbers_that_c_cannot_hold_are_refused():
    assert [c_name(stem) for stem in ("my-model.v2", "3d", "模型")] == [
        "my_model_v2",
        "model_3d",
        "model",
    ]
    with pytest.raises(InputError, match="C function"):
        c_source(case("two classes").fitted, "a*/b")
    rows = rows_of() | {"a": rows_of()["a"] * 1e60}
    with pytest.raises(InputError, match="too large for a float"):
        c_source(random_model(SHAPED.format(outputs="y", loss="mse"), rows).fitted, "m", "float")

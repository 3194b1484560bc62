import math
import re

import numpy as np
import pytest
import sympy

from qkanc.base.errors import InputError
from qkanc.export import formula
from qkanc.export.classes import holds_text
from qkanc.export.formula_text import latex_source, text_blocks
from tests.exports.models import (
    CASES,
    NASTY,
    assert_close,
    case,
    nasty_model,
    nodes_of,
    random_model,
    rows_of,
)

# What a printed formula needs, with nothing of SymPy in it.
ELSEWHERE = {
    **{name: getattr(np, name) for name in ("exp", "log", "sin", "cos", "floor")},
    "Max": np.maximum,
    "Min": np.minimum,
    "Eq": np.equal,
    "oo": math.inf,
    "Piecewise": lambda *cases: np.select(
        np.broadcast_arrays(*(np.asarray(test, bool) for _, test in cases)),
        [value for value, _ in cases],
    ),
}


def numbers(model, rows):
    """Text as its level's index."""
    found = {}
    for each in model.fitted.network.inputs:
        places = {level: index for index, level in enumerate(each.categories)}
        cells = rows[each.name]
        found[each.name] = (
            np.array([places.get(" ".join(c.lower().split()), np.nan) for c in cells])
            if holds_text(each)
            else cells
        )
    return found


def elsewhere(expression, values):
    return eval(sympy.sstr(expression, order="none"), ELSEWHERE, values)


def two_layers(first, second, scale="minmax", inputs="a, b, c, d"):
    source = f"""model {{
        inputs {inputs}; outputs y
        layer * -> 2 {{ curve = {first}; scale = {scale} }}
        layer 2 -> 1 {{ curve = {second} }}
    }}"""
    return random_model(source, rows_of())


@pytest.mark.parametrize("name", CASES)
def test_equations_agree_with_predict(name):
    model, rows = case(name), rows_of(300, 1, wild=True)
    values = numbers(model, rows)
    for symbol, expression in model.equations():
        values[symbol.name] = elsewhere(expression, values)
    outputs = list(values.values())[-model.fitted.network.target.width :]
    assert_close(np.column_stack(outputs), nodes_of(model, rows))


@pytest.mark.parametrize(
    ("first", "second", "scale", "inputs"),
    [
        ("bspline(intervals = 4)", "bspline(intervals = 3, base = silu)", "minmax", "c, d, colour"),
        ("bezier(3)", "gaussian(3)", "quantile", "b, size"),
        ("gaussian(4)", "fourier(3)", "log", "b, c"),
        ("fourier(30)", "bezier(2)", "minmax", "d, hour in [0, 24]: periodic"),
        (
            "bspline(intervals = 60, degree = 5)",
            "bspline(intervals = 1, degree = 1)",
            "minmax",
            "a",
        ),
        ("bezier(30)", "bezier(1)", "minmax", "a"),
        ("bezier(1)", "bspline(intervals = 20)", "minmax", "a"),
    ],
)
def test_the_printed_formula_agrees_with_predict(first, second, scale, inputs):
    model, rows = two_layers(first, second, scale, inputs), rows_of(300, 1, wild=True)
    assert_close(elsewhere(model.formula(), numbers(model, rows)), model.predict(rows))


def test_sympy_can_substitute_into_it_lambdify_it_and_read_it_back():
    model = two_layers("bspline(intervals = 2)", "bezier(2)", inputs="c, d, colour")
    rows, expression = rows_of(50, 1, wild=True), model.formula()
    values, wanted = numbers(model, rows), model.predict(rows)
    symbols = [sympy.Symbol(name) for name in model.inputs]
    assert expression.free_symbols == set(symbols)
    for each in expression, sympy.sympify(str(expression)):
        assert_close(sympy.lambdify(symbols, each, "numpy")(*values.values()), wanted)
    row = int(np.argmax(np.isfinite(sum(values.values()))))
    assert_close(float(expression.subs({k: v[row] for k, v in values.items()})), wanted[row])


def test_several_outputs_come_by_name():
    model, rows = case("three classes"), rows_of(50, 1, wild=True)
    found = model.formula()
    assert list(found) == ["third=*/ mid", "third=high", "third=low"]
    columns = [elsewhere(each, numbers(model, rows)) for each in found.values()]
    assert_close(np.column_stack(columns), nodes_of(model, rows))


def test_without_clamping_a_polynomial_is_one():
    model = two_layers("bezier(1)", "bezier(2)", inputs="a, e")
    expanded = sympy.expand(model.formula(clamped=False))
    assert sympy.Poly(expanded).total_degree() == 2
    assert_close(elsewhere(expanded, rows_of()), model.predict(rows_of()))


def test_a_formula_too_large_to_write_is_refused(monkeypatch):
    monkeypatch.setattr(formula, "MOST_NODES", 1000)
    with pytest.raises(InputError, match="equations"):
        case("regression").formula()


def test_helpers_do_not_take_the_names_of_columns():
    rows = {"t1": rows_of()["a"], "h1_1": rows_of()["e"], "f1": rows_of()["y"]}
    layers = "layer * -> 2 { curve = bspline(2) }; layer 2 -> 1 { curve = bezier(2) }"
    model = random_model(f"model {{ outputs f1; {layers} }}", rows)
    values = {name: rows[name] for name in model.inputs}
    for symbol, expression in model.equations():
        assert symbol.name not in values
        values[symbol.name] = elsewhere(expression, values)
    assert_close(values["f1"], model.predict(rows))


def test_the_text_for_people_says_the_same():
    model, rows = case("regression"), rows_of(20, 1, wild=True)
    rows["colour"] = np.char.replace(rows["colour"], " Dark  Green", "dark green")
    sources = {}
    for lines in text_blocks(model.fitted, None, 80):
        name, _, right = " ".join(line.strip() for line in lines).partition(" = ")
        right = re.sub(r'(if \S+ [<=] (?:"[^"]*"|\S+))', r"\1 else", right).replace(" = ", " == ")
        sources[name] = right.removesuffix("otherwise")
    assert len(sources) == len(model.equations())

    class Values(dict):
        def __missing__(self, name):
            self[name] = eval(sources[name], functions, self)
            return self[name]

    functions = vars(math) | {
        "clamp": lambda x, low, high: min(max(x, low), high),
        "fill": lambda x, usual: usual if math.isnan(x) else x,
    }
    found = [Values({name: rows[name][row] for name in model.inputs})["y"] for row in range(20)]
    assert_close(found, model.predict(rows))


def test_latex_is_balanced_and_names_stay_text():
    for model in case("regression"), nasty_model()[0]:
        latex = latex_source(model.fitted)
        bare = re.sub(r"\\[\\{}$%]", "", latex.split("\n", 2)[2])
        assert bare.count("{") == bare.count("}")
        assert bare.count(r"\begin") == bare.count(r"\end")
        assert not {"$", "%"} & set(bare)
    assert r"\text{\textless{}script\textgreater{}}" in latex
    assert all(rf"\text{{{name}}}" in latex for name in NASTY[1:5])

"""`find_formula`, the command, and the short formula in `explain`."""

import numpy as np
import pandas as pd
import pytest
import sympy

import qkanc
from tests.support.command import Command

a, b, c = sympy.symbols("a b c")
# Semi-major axes in astronomical units, and periods in years.
PLANETS = """planet,a,T
Mercury,0.387,0.2408
Venus,0.723,0.6152
Earth,1,1
Mars,1.524,1.881
Jupiter,5.203,11.86
Saturn,9.537,29.45
Uranus,19.19,84.02
Neptune,30.07,164.8
"""


def table(law, rows=100, low=1, high=3, noise=0.0, idle=1):
    random = np.random.default_rng(0)
    names = ["a", "b", "c", *(f"idle{k}" for k in range(idle))]
    columns = dict(zip(names, random.uniform(low, high, (len(names), rows)), strict=True))
    y = sympy.lambdify([a, b, c], law)(columns["a"], columns["b"], columns["c"])
    return columns | {"y": y + noise * random.standard_normal(rows)}


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(capfd)


@pytest.mark.parametrize(
    ("law", "rows"),
    [
        (sympy.exp(sympy.sin(sympy.pi * a) + b**2), {"low": -1, "high": 1, "rows": 200}),
        (a * b / (4 * sympy.pi * c**2), {"idle": 60, "rows": 300}),
        (b / sympy.sqrt(1 - a**2 / (16 * c**2)), {}),
        (a * b - c**3, {"low": -2, "high": 2, "rows": 15}),
        (b * sympy.sqrt(-a), {"low": -3, "high": -1}),
        (sympy.sqrt(a * b / c), {}),
        (a + sympy.log(b / c), {}),
        (c * (1 + a) ** b, {}),
        (b * sympy.sinh(2 * a), {"low": -1, "high": 1}),
    ],
    ids=str,
)
def test_a_law_comes_back(law, rows):
    found = qkanc.find_formula(table(law, **rows), "y")
    columns = table(law, low=rows.get("low", 1) * 1.2, high=rows.get("high", 3) * 1.1)
    values = sympy.lambdify([a, b, c], found.expression)(*(columns[name] for name in "abc"))
    assert np.allclose(values, columns["y"], rtol=1e-12)
    assert not found.expression.atoms(sympy.Float)
    assert sympy.count_ops(found.expression) <= sympy.count_ops(law) + 2
    assert "idle0" in found.unused
    assert not found.is_approximate


def test_noise_leaves_the_form_and_its_own_size():
    columns = table(2.37 * a / b**2, rows=35, noise=0.02)
    found = qkanc.find_formula(columns, "y")
    constant, form = found.expression.as_coeff_Mul()
    assert (float(constant), form) == (pytest.approx(2.37, abs=0.02), a / b**2)
    # Each row is predicted by the least-squares constant of the others.
    u, y = columns["a"] / columns["b"] ** 2, columns["y"]
    left_out = (u @ y - u * y) / (u @ u - u * u) * u - y
    assert found.best.error == pytest.approx(np.sqrt(np.mean(left_out**2)), rel=1e-3)
    assert [each.bits for each in found.front] == sorted(each.bits for each in found.front)
    assert [each.error for each in found.front] == sorted(each.error for each in found.front)[::-1]
    assert found == qkanc.find_formula(columns, "y")


@pytest.mark.parametrize("rows", [8, 60])
def test_pure_noise_gives_a_constant(rows):
    columns = table(sympy.Integer(5), rows, noise=1.0)
    assert float(qkanc.find_formula(columns, "y").expression) == pytest.approx(5, abs=3 / rows**0.5)


@pytest.mark.parametrize("seed", [2, 3])
def test_a_chance_fit_of_ten_rows_is_no_formula(seed):
    random = np.random.default_rng([10, seed])
    columns = {f"x{k}": random.uniform(1, 3, 10) for k in range(4)}
    found = qkanc.find_formula(columns | {"y": random.normal(size=10) + 5 * (seed % 2)}, "y")
    assert found.expression.is_number


def test_it_says_when_a_network_does_better():
    columns = table(a, 200)
    columns = {
        "a": columns["a"],
        "y": np.interp(columns["a"], np.linspace(1, 3, 9), columns["b"][:9]),
    }
    with pytest.warns(qkanc.QkancWarning, match="no short formula is near"):
        found = qkanc.find_formula(columns, "y", effort=0.005)
    assert found.is_approximate
    assert found.best.error > 1.1 * found.model_error


def test_text_and_empty_cells():
    frame = pd.DataFrame(table(a * b)).assign(
        kind=["old", "new"] * 50, name=list(map(hex, range(100)))
    )
    frame["y"] += 3 * (frame["kind"] == "old")
    frame.loc[:9, "a"], frame.loc[20:, "c"] = np.nan, np.nan
    found = qkanc.find_formula(frame, "y")
    assert sympy.expand(found.expression) in (
        a * b + 3 * sympy.Symbol("kind=old"),
        a * b + 3 - 3 * sympy.Symbol("kind=new"),
    )
    assert (found.rows, found.incomplete_rows, set(found.left_out)) == (90, 10, {"c", "name"})


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({"a": [1, 2, 3], "y": ["p", "q", "r"]}, {}, "holds text"),
        ({"a": [1, 2], "y": [1, 2]}, {}, "needs 3 rows"),
        ({"a": [1, 1, 1], "y": [1, 2, 3]}, {}, "`a` never changes"),
        ({"a": [1, 2, 3], "z": [1, 2, 3]}, {}, "`y`"),
        ({"a": [1, 2, 3], "y": [1, 2, 3]}, {"inputs": ["b"]}, "`b`"),
        ({"a": [1, 2, 3], "y": [1, 2, 3]}, {"effort": 0}, "effort"),
    ],
)
def test_bad_input(columns, options, words):
    with pytest.raises(qkanc.InputError, match=words):
        qkanc.find_formula(columns, "y", **options)


def test_keplers_law(command, tmp_path):
    (tmp_path / "planets.csv").write_text(PLANETS)
    assert "\nT = a**(3/2)\n" in command("formula", "planets.csv", "--target", "T")
    assert "Left out `planet`" in command.out


def test_names_stay_text(command):
    pd.DataFrame(table(a * b**2)).rename(columns={"a": "50% [b]"}).to_csv("rows.csv", index=False)
    best = command.json("formula", "rows.csv", "--target", "y")["best"]
    assert best["text"] == '"50% [b]"*b**2'
    assert r"\text{50\% [b]}" in best["latex"]
    assert sympy.sympify(best["sympy"]) == sympy.Symbol("50% [b]") * b**2


def test_explain_prints_a_formula_that_is_as_good_as_the_model(command, tmp_path):
    columns = table(3 * a**2 - b, rows=300, noise=0.05)
    pd.DataFrame(columns).to_csv("rows.csv", index=False)
    source = "model { outputs y; layer * -> 1 { curve = bezier(3) } }"
    qkanc.compile(source=source, train="rows.csv").solve().save("model.qkm")
    found = sympy.sympify(command.json("explain", "model.qkm", "rows.csv")["formula"]["sympy"])
    assert sympy.nsimplify(found, tolerance=0.01) == 3 * a**2 - b
    assert "follows the model" in command("explain", "model.qkm", "-o", "page.html")
    assert "a**2" in command.out
    assert "A short formula" in (tmp_path / "page.html").read_text()


def test_explain_gives_no_page_of_equations_unless_asked(command):
    columns = table(a, 200)
    y = np.interp(columns["a"], np.linspace(1, 3, 15), columns["b"][:15])
    source = "model { outputs y; layer * -> 1 { curve = bspline(45) } }"
    qkanc.compile(source=source, train={"a": columns["a"], "y": y}).solve().save("model.qkm")
    brief = command("explain", "model.qkm")
    assert "No short formula" in brief
    assert len(command("explain", "model.qkm", "--full").splitlines()) > brief.count("\n") + 30


@pytest.mark.parametrize(
    ("cells", "law", "most_bits"),
    [
        (1.7e9 + 60 * np.arange(100), lambda t: 3 + (t - 1.7e9) / 6000, 35),
        (1.7e9 + 60 * np.arange(100), lambda t: 5 * np.exp((1.7e9 - t) / 2000), 40),
        (-np.arange(1921.0, 2021), lambda t: 10 / (1 + np.exp((t + 1975) / 12)), 55),
    ],
)
def test_a_column_far_from_zero_is_counted_from_a_nearer_origin(cells, law, most_bits):
    best = qkanc.find_formula({"t": cells, "y": law(cells)}, "y", effort=0.1).best
    assert best.bits <= most_bits
    beyond = 2 * cells[-1] - cells  # only the law itself holds there
    assert sympy.lambdify("t", best.expression)(beyond) == pytest.approx(law(beyond), 1e-7)
    assert eval(best.text, {"t": beyond, "exp": np.exp}) == pytest.approx(law(beyond), 1e-7)


def test_a_column_named_pi_is_told_from_the_constant():
    cells = np.linspace(1, 3, 20)
    best = qkanc.find_formula({"pi": cells, "y": np.pi * cells**2}, "y").best
    assert best.text == 'pi*"pi"**2'
    assert r"\text{pi}" in best.latex

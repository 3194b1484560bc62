"""Generated rows, against NumPy, SciPy and scikit-learn."""

import numpy as np
import pytest

from qkanc.base.errors import InputError
from qkanc.language import evaluate_data
from qkanc.language.functions import FUNCTIONS, OPERATORS
from tests.language.support import MODEL, check


def sample(text, header=""):
    return evaluate_data(check(f"import std.datasets\n{header}\n{MODEL}").scope, text)


def draw(text, header=""):
    return sample(text, header).generate(1)


def test_seeds():
    auto, fixed = sample("rings(50)"), sample("rings(50, seed = 7)")
    assert auto.names == ("label", "x", "y")
    assert np.array_equal(auto.generate(7)["x"], fixed.generate(1)["x"])
    assert not np.array_equal(auto.generate(1)["x"], auto.generate(2)["x"])


def test_distributions():
    rows = draw(
        "sample(40_000) { u ~ uniform(2, 6); n ~ normal(u, 0.5); fixed = 3\n"
        'c ~ choice(["a", "b"], weights = [1, 3]); copy = u }'
    )
    assert np.quantile(rows["u"], [0, 0.25, 1]) == pytest.approx([2, 3, 6], abs=0.03)
    noise = rows["n"] - rows["u"]
    assert (noise.mean(), noise.std()) == pytest.approx((0, 0.5), abs=0.01)
    assert np.mean(rows["c"] == "b") == pytest.approx(0.75, abs=0.01)
    assert set(rows["fixed"]) == {3}
    assert not np.shares_memory(rows["copy"], rows["u"])


def test_each_tilde_draws_afresh_and_a_name_keeps_its_values():
    header = "def two(d) = sample(2000) { a ~ d; b ~ d; zero = a - a }"
    rows = draw("two(normal(0, 1))", header)
    assert abs(np.corrcoef(rows["a"], rows["b"])[0, 1]) < 0.1
    assert not rows["zero"].any()


def test_grids_cross():
    rows = draw("sample { x ~ grid(0, 1, 3); y ~ grid(-1, 1, 4) }")
    x, y = np.meshgrid(np.linspace(0, 1, 3), np.linspace(-1, 1, 4), indexing="ij")
    assert np.array_equal(rows["x"], x.ravel())
    assert np.array_equal(rows["y"], y.ravel())
    assert list(draw("sample(5) { x ~ grid(0, 1, 2) }")["x"]) == [0, 1, 0, 1, 0]


def test_columns_and_constants_agree_on_every_function():
    forms = [f"{{0}} {sign} {{1}}" for sign in OPERATORS]
    forms += [
        f.name + ("({0}, {1})" if "a" in f.__dataclass_fields__ else "({0})") for f in FUNCTIONS
    ]
    for form in forms:
        varying, constant = form.format("a", "b"), form.format(0.75, -0.5)
        rows = draw(f"sample(1) {{ a = 0.75; b = -0.5; v = {varying}; c = {constant} }}")
        assert rows["v"] == pytest.approx(rows["c"], rel=1e-14), form
        assert rows["v"].dtype == np.float64


def test_a_long_chain_of_columns():
    lines = "\n".join(f"_c{n + 1} = _c{n} + 1" for n in range(1500))
    assert list(draw(f"sample(2) {{ _c0 = 0\n{lines}\n y = _c1500 }}")["y"]) == [1500, 1500]


def test_a_value_that_is_not_finite_is_refused():
    with pytest.raises(InputError, match="column `y` of this sample is -inf in row 1"):
        draw("sample { x ~ grid(0, 1, 2); y = log(x) }")


@pytest.mark.parametrize("name", ["rings", "moons"])
def test_classes_lie_where_scikit_learn_puts_them(name):
    from sklearn.datasets import make_circles, make_moons

    rows = draw(f"{name}(20_000)")
    make = {"rings": lambda *a, **k: make_circles(*a, factor=0.5, **k), "moons": make_moons}[name]
    points, labels = make(20_000, noise=0.1, random_state=0)
    for label in (0, 1):
        ours = np.column_stack([rows["x"], rows["y"]])[rows["label"] == label]
        theirs, shares = points[labels == label], [0.05, 0.25, 0.5, 0.75, 0.95]
        assert np.quantile(ours, shares, 0) == pytest.approx(
            np.quantile(theirs, shares, 0), abs=0.04
        )


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("reg1", lambda x, y: 1.5 * x / np.cosh(y)),
        ("sph", lambda x, y: np.sqrt(3 / 4 / np.pi) * np.cos(np.pi * x) + 0.5),
        ("reg3", lambda x, y: 2 * np.hypot(1, np.hypot(x, y))),
    ],
)
def test_regression_targets(name, target):
    for rows in (draw(f"{name}(900)"), draw(f"{name}_grid")):
        assert len(rows["z"]) == 900
        assert 0 <= rows["x"].min() < 0.01 < 0.99 < rows["y"].max() <= 1
        assert rows["z"] == pytest.approx(target(rows["x"], rows["y"]))

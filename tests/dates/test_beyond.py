"""`beyond = line`: curves that go on along their tangents."""

import numpy as np
import pytest

import qkanc
from qkanc.base.errors import InputError
from tests.dates.series import trained
from tests.exports.models import assert_close
from tests.exports.test_code import check_python
from tests.exports.test_formula import elsewhere

X = np.linspace(1, 3, 200)
BENT, WIDER = {"x": X, "y": X**2}, {"x": np.linspace(-2, 8, 41)}
PLAIN = "minimize mse(train)"


@pytest.mark.parametrize("curve", ["bezier(2)", "bspline(3)", "fourier(4)"])
def test_a_curve_goes_on_along_its_tangents(curve, tmp_path):
    trained(f"layer * -> * {{ curve = {curve}; beyond = line }}", BENT, PLAIN).save(
        tmp_path / "m.qkm"
    )
    model, x = qkanc.load(tmp_path / "m.qkm"), WIDER["x"]
    found, inside = model.predict(WIDER), np.clip(x, 1, 3)
    assert_close(found, inside**2 + 2 * inside * (x - inside), 0.15)
    assert_close(np.diff(found[x >= 3], 2), 0)
    assert_close(elsewhere(model.formula(), WIDER), found, 1e-7)
    check_python(model, WIDER)


def test_a_logarithm_goes_on():
    body = "layer * -> * { curve = bezier(1); scale = log; beyond = line }"
    model, x = trained(body, {"x": X, "y": np.log(X)}, PLAIN), np.array([0.01, 1000])
    assert_close(model.predict({"x": x}), np.log(x), 1e-5)
    assert np.isfinite(model.predict({"x": [-5, 0]})).all()


def test_hidden_polynomials_do_not_blow_up():
    body = "layer * -> 1 { curve = bezier(1); beyond = line }; layer 1 -> 1 { curve = bezier(2) }"
    model = trained(body, BENT, PLAIN)
    assert_close(model.predict(BENT), BENT["y"], 0.02)
    far = model.predict({"x": [100, 200, 300]})
    assert far[2] - far[1] == pytest.approx(far[1] - far[0])


def test_only_the_edges_that_say_so_go_on():
    a, b = np.random.default_rng(0).random((2, 500))
    table = {"a": a, "b": b, "y": 3 * a + b}
    for layers in "layer * -> * { {} }", "layer * -> 32 { {} }; layer 32 -> *":
        model = trained(layers.replace("{}", "edge a -> * { beyond = line }"), table)
        with pytest.warns(qkanc.RowsWarning, match="1 row outside"):
            assert_close(model.predict({"a": [2, 0.5], "b": [0.5, 9]}), [6.5, 2.5], 0.15)


@pytest.mark.parametrize(
    ("layers", "more"),
    [
        ("layer * -> * { curve = bspline(3); beyond = line }", ""),
        (
            "layer * -> 1 { curve = bspline(1); encoding = binary(2); beyond = line }\n"
            "layer 1 -> 1 { curve = bezier(2); encoding = binary(2) }",
            "solve { strategy = direct }",
        ),
    ],
)
def test_statistics_hold_rows_beyond_the_domain(layers, more):
    later = {"x": X + 3, "y": (X + 3) ** 2}
    source = f"model {{ outputs y; {layers} }}\n{PLAIN}\n{more}"
    with pytest.warns(qkanc.RowsWarning, match=r"`x` beyond \[1, 3\], where its curves stay"):
        model = qkanc.compile(source=source, train=BENT).solve().update(later)
    errors = [model.predict(each) - each["y"] for each in (BENT, later)]
    assert model.objective.value == pytest.approx(np.mean(np.square(errors)), rel=1e-5)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("layer * -> * { scale = quantile; beyond = line }", "ends with the rows"),
        ("layer * -> 2 { beyond = line }; layer 2 -> 1 { beyond = clamp }", "must go on too"),
        ('inputs x in ["2020-01-01", "soon"]: date', "is no date"),
    ],
)
def test_contradictions_are_refused(body, words):
    with pytest.raises(InputError, match=words):
        trained(body, BENT)


def test_an_update_cannot_change_it():
    source = "model { outputs y; layer * -> * { beyond = line } }"
    with pytest.raises(InputError, match="are for `beyond = clamp`"):
        trained("layer * -> *", BENT).update(source=source)

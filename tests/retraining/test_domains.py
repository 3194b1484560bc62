"""A stream that leaves its domains gives the BQM of a fresh compile with the final curves."""

import re
import warnings

import numpy as np
import pytest

import qkanc
from qkanc.data import open_source
from qkanc.model.sets import labelled_rows
from qkanc.statistics.sums import collect
from tests.retraining.support import (
    ENCODING,
    assert_as_fresh,
    assert_same_bqm,
    batch,
    joined,
    picked,
    refused,
    source,
    trained,
)

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.QkancWarning")

BITS = "encoding = binary(1, range = [-1, 1])"
ABOVE = f"\nlayer 1 -> * {{ curve = bezier(2); {BITS} }}"
INPUTS = "a in [1, 2], b in [0, 1]"
SPLINE = f"layer * -> * {{ curve = bspline(4); {ENCODING} }}"
FIRST_LAYERS = {
    "spline": SPLINE,
    "polyline": f"layer * -> * {{ curve = bspline(16, degree = 1); {ENCODING} }}",
    "bezier": f"layer * -> * {{ curve = bezier(7); {ENCODING} }}",
    "waves": f"layer * -> * {{ curve = fourier(2, period = 3); {ENCODING} }}",
    "log": f"layer * -> * {{ curve = bspline(3); {ENCODING}; edge a -> * {{ scale = log }} }}",
    "deep bezier": f"layer * -> 1 {{ curve = bezier(3); {BITS} }}{ABOVE}",
    "deep spline": f"layer * -> 1 {{ curve = bspline(2, degree = 2); {BITS} }}{ABOVE}",
    "mixed": f"layer * -> 3 {{ curve = bspline(2, degree = 1); {BITS}; "
    "edge a -> 2 { curve = bezier(2) }; edge a -> 3 { curve = bspline(4, degree = 2) } }\n"
    f"layer 3 -> * {{ curve = bezier(1); {BITS} }}",
}


def moved(seed, a=1.0, b=0.0, count=60):
    """Rows with `a` between this value and twice it, and `b` shifted by this much."""
    rows = batch(seed, count)
    return rows | {"a": a * (1 + rows["a"]), "b": rows["b"] + b}


class Stream:
    """A model, and the file that its updates' notes tell a user to write."""

    def __init__(self, layers, rows, inputs=INPUTS, more="", **options):
        self.layers, self.more, self.options = layers, more, options
        self.first = self.text = source(layers, inputs + more, **options)
        self.model = trained(self.text, rows)

    def apply(self, action):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            self.model = action()
        for each in caught:
            if found := re.search("inputs `(.*?)` and its first layer `(.*?)`", str(each.message)):
                first, *later = self.layers.split("\n")
                layers = "\n".join([f"{first[:-1]}; {found[2]} }}", *later])
                self.text = source(layers, found[1] + self.more, **self.options)

    def update(self, *rows, **options):
        self.apply(lambda: self.model.update(*rows, **options))

    def assert_fresh(self, *batches, tolerance=1e-9):
        assert_as_fresh(self.model, self.text, joined(*batches), tolerance)


def assert_sums(model, rows):
    """The statistics are those of these rows under the model's own network."""
    network = model.fitted.network
    wanted = collect(network, labelled_rows(network, open_source(rows), None)).matrix
    found = model.fitted.statistics["train"].matrix
    assert np.abs(found - wanted).max() < 1e-10 * np.abs(wanted).max()


@pytest.mark.parametrize("name", FIRST_LAYERS)
def test_a_stream_that_leaves_its_domains_is_a_fresh_compile(name, tmp_path):
    rng = np.random.default_rng(list(FIRST_LAYERS).index(name))
    steps = np.cumsum(rng.normal([0.2, -0.6], 0.6, (4, 2)), axis=0)
    batches = [moved(0), *(moved(at, np.exp(a), b) for at, (a, b) in enumerate(steps, 1))]
    stream = Stream(FIRST_LAYERS[name], batches[0])
    for rows in batches[1:]:
        stream.update(rows)
        stream.model.save(tmp_path / "model.qkm")
        stream.model = qkanc.load(tmp_path / "model.qkm")
    assert stream.text != stream.first
    stream.assert_fresh(*batches)
    with refused("in the model already"):
        stream.update(batches[1])
    stream.update(remove=batches[0], source=stream.first)
    stream.assert_fresh(*batches[1:])


@pytest.mark.parametrize("scale", ["quantile", "ranks", "log"])
def test_scales_that_were_fitted_to_the_rows_go_on(scale):
    batches = [moved(at, 1, b) for at, b in enumerate([0, 0.5, 4])]
    batches[0]["b"] = batches[0]["b"] ** 3 - 0.1
    model = trained(source(SPLINE.replace("}", f"; scale = {scale} }}"), "b"), batches[0])
    with pytest.warns(qkanc.RowsWarning, match="scale of `b` would be fitted to the rows again"):
        model = model.update(batches[1]).update(batches[2])
    assert not model.fitted.statistics["train"].tally.clamped
    assert_sums(model, joined(*batches))


def test_holdouts_validation_rows_and_classes_grow_too():
    options = {"data": "weight = w; test = holdout(0.2)", "objective": "mse(train)"}
    stream = Stream(SPLINE, moved(0), more=", kind: class", **options)
    checks, rows = moved(5, 0.7), moved(1, 1.5, 1)
    rows["kind"][:20] = "white"
    stream.update(add_validation=checks)
    stream.update(rows)
    fresh = qkanc.compile(source=stream.text, train=joined(moved(0), rows), validation=checks)
    assert_same_bqm(stream.model.problem().bqm, fresh.bqm)
    for name in "test", "validation":
        wanted = fresh.solve().fitted.metrics[name]["mse"]
        assert stream.model.fitted.metrics[name]["mse"] == pytest.approx(wanted, rel=1e-6)


@pytest.mark.parametrize("origin", [0, 1.7e9])
def test_a_window_slides_along_a_long_trend(origin):
    def day(at):
        rows = moved(at, b=1.4**at - 1)
        return rows | {"b": origin + 86_399 * rows["b"]}

    stream = Stream(SPLINE, day(0), "a in [1, 2], b")
    stream.update(day(1))
    for at in range(2, 24):
        stream.update(day(at), day(at - 2))
    assert stream.model.fitted.network.wiring.size <= 7 + 35
    stream.assert_fresh(day(22), day(23))


@pytest.mark.parametrize("layers", [f"layer * -> * {{ {ENCODING} }}", SPLINE])
def test_constants_and_flags_gain_values(layers):
    def month(at):
        return moved(at) | {"a": np.full(60, at + 1.0), "b": np.arange(60.0) % (2 + at // 2)}

    stream = Stream(layers, month(0), "a, b")
    for at in range(1, 5):
        stream.update(month(at))
    stream.assert_fresh(*map(month, range(5)))
    assert [(each.low, each.high) for each in stream.model.fitted.network.inputs] == [
        (1, 5),
        (0, 3),
    ]
    stream.update(remove=month(0), source=stream.first)
    stream.assert_fresh(*map(month, range(1, 5)))


def test_a_few_valued_input_of_a_deep_model_gains_values():
    first, later = (moved(n) | {"a": np.arange(60.0) % n} for n in (3, 6))
    stream = Stream(f"layer * -> 1 {{ {BITS} }}{ABOVE}", first, "a, b in [0, 1]")
    stream.update(later)
    assert "bspline(intervals = 3, degree = 2)" in stream.text
    stream.assert_fresh(first, later)


@pytest.mark.parametrize("first", [moved(0), moved(0) | {"b": np.zeros(60)}])
def test_sites_that_grew_differently_merge(first):
    stream = Stream(SPLINE, first, "a in [1, 2], b")
    rows = [moved(1, 1.2, 30), moved(2, 0.5, -0.3), moved(3, 1, 0.1)]
    sites = [stream.model.update(each, decay=0) for each in rows]
    stream.apply(lambda: qkanc.merge(stream.model, *sites))
    stream.assert_fresh(first, *rows)
    stream.update(remove=rows[1])
    stream.assert_fresh(first, rows[0], rows[2])


def test_clamped_rows_leave_as_they_came(tmp_path):
    stream, far, later = Stream(SPLINE, moved(0)), moved(1, 1, 0.5), moved(2, 1, 1)
    beyond, within = (picked(far, np.flatnonzero(own)[:2]) for own in (far["b"] > 1, far["b"] < 1))
    stream.update(far, clamp=True)
    assert stream.text == stream.first
    stream.update(remove=beyond)
    stream.update(later)
    stream.model.save(tmp_path / "model.qkm")
    stream.model = qkanc.load(tmp_path / "model.qkm")
    with refused("may or may not have been clamped"):
        stream.update(remove=picked(later, [0]))
    stream.update(beyond, within)
    stream.update(remove=far)
    stream.assert_fresh(moved(0), later, beyond)
    stream.update(remove=picked(later, [0]))
    stream.assert_fresh(moved(0), picked(later, slice(1, None)), beyond)


def test_a_wild_cell_stretches_nothing_and_leaves_exactly():
    stream, wild = Stream(SPLINE, moved(0)), moved(1, 1, 0.2)
    wild["b"][:2] = 1e9, -9999
    stream.update(wild)
    column = stream.model.fitted.network.inputs[1]
    assert (column.low, column.high) == (0, 1.25)
    stream.update(moved(2, 1, 1))
    stream.update(remove=wild)
    stream.assert_fresh(moved(0), moved(2, 1, 1))


def test_a_fence_moves_with_a_trend():
    first, batches = moved(0, count=200), [moved(at, 1, 8 * at) for at in range(1, 4)]
    first["b"][0] = 20
    model = trained(source(SPLINE, "a in [1, 2], b"), first)
    assert model.fitted.network.inputs[1].fence[1] < 11
    for rows in batches:
        model = model.update(rows)
    assert model.fitted.statistics["train"].tally.far == 1
    model = model.update(remove=first).update(remove=batches[1])
    assert_sums(model, joined(batches[0], batches[2]))


def test_files_from_before_a_growth_still_apply():
    stream = Stream(SPLINE, moved(0))
    stream.update(moved(1, 1, 1))
    stream.update(source=(middle := stream.text))
    stream.update(moved(2, 1, 2))
    for text in middle, stream.first, stream.text:
        stream.update(source=text)
        stream.assert_fresh(moved(0), moved(1, 1, 1), moved(2, 1, 2))
    for old, new in ("bspline(4)", "bspline(5)"), ("b in [0, 1]", "b in [0.5, 9]"):
        with refused("train again"):
            stream.update(source=stream.first.replace(old, new))


def test_a_wider_declared_domain_admits_one_far_value():
    stream, jump = Stream(SPLINE, moved(0)), moved(1) | {"b": np.full(60, 7.0)}
    with refused("60 rows lie far outside.*--file"):
        stream.update(jump)
    stream.update(jump, source=stream.first.replace("b in [0, 1]", "b in [0, 7]"))
    stream.assert_fresh(moved(0), jump)


def test_many_small_growths_leave_a_polynomial_exact():
    batches = [moved(at, b=at / 10, count=20) for at in range(60)]
    stream = Stream(FIRST_LAYERS["bezier"].replace("(7)", "(12)"), batches[0])
    for rows in batches[1:]:
        stream.update(rows)
    stream.assert_fresh(*batches, tolerance=1e-11)


def test_growth_stays_within_the_limit_of_features():
    rng = np.random.default_rng(0)
    first, later = ({f"x{k}": rng.random(99) + at for k in range(4)} for at in (0, 5))
    text = source(f"layer * -> 1 {{ curve = bspline(8); {BITS} }}{ABOVE}", "*")
    first["y"], later["y"] = rng.random((2, 99))
    problem = qkanc.compile(source=text, train=first)
    assert_sums(problem.solve().update(later), joined(first, later))


def test_a_grown_model_is_exported_and_explained():
    rows = moved(1, 3, 2)
    model = trained(source(FIRST_LAYERS["log"], INPUTS), moved(0)).update(rows)
    formula = model.formula()
    cells = {symbol: rows[symbol.name][0] for symbol in formula.free_symbols}
    assert float(formula.subs(cells)) == pytest.approx(model.predict(rows)[0])
    assert len(model.explanation().importances) == 2


def test_a_model_without_statistics_follows_a_trend():
    def day(at):
        rows = moved(at, b=at / 2, count=300)
        return rows | {"y": np.sin(2 * rows["b"]) + rows["a"]}

    text = "model { inputs a, b; outputs y; layer * -> 2; layer 2 -> 1 }"
    grown = clamped = trained(text, day(0))
    for at in 1, 2, 3:
        grown, clamped = grown.update(day(at)), clamped.update(day(at), clamp=True)
    rows = joined(*map(day, range(4)))
    errors = [np.std(each.predict(rows) - rows["y"]) for each in (grown, clamped)]
    assert errors[0] < errors[1] / 3


@pytest.mark.parametrize("curve", ["bspline(4)", "bezier(3)"])
def test_a_shape_holds_on_the_wider_domain(curve):
    layer = f"layer * -> * {{ curve = {curve}; edge b -> * {{ shape = increasing }} }}"
    model = trained(source(layer, INPUTS), moved(0)).update(moved(1, 1, 1.5))
    heights = model.predict({"a": np.ones(50), "b": np.linspace(0, 2.5, 50)})
    assert np.diff(heights).min() > -1e-12
    assert heights[-1] > heights[0]

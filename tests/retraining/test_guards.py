"""Changes that would give a wrong model are refused, with the way out."""

import itertools

import numpy as np
import pytest

import qkanc
from qkanc.data import open_source
from qkanc.model.sets import labelled_rows
from qkanc.statistics.sums import collect
from tests.retraining.support import (
    NUMBERS,
    WITH_CLASS,
    assert_as_fresh,
    batch,
    joined,
    picked,
    refused,
    shuffled,
    source,
    trained,
)

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.RowsWarning")


@pytest.fixture(scope="module")
def model():
    return trained(source(inputs=WITH_CLASS), batch(0)).update(batch(1)).update(batch(2))


def fingerprint(model, rows):
    network = model.fitted.network
    return collect(network, labelled_rows(network, open_source(rows), None)).fingerprint


@pytest.mark.parametrize("values", [(0, 1), (-1, 1), (1, 1 + 2**-52), (1e9, 1e9 + 1)])
def test_no_two_sets_of_plain_rows_have_one_fingerprint(values):
    model = trained(source(inputs=NUMBERS + ", z in [0, 1]"), batch(0))
    sums = np.zeros(1, np.uint64)
    for row in itertools.product(values, repeat=4):
        own = fingerprint(model, {name: [cell] for name, cell in zip("abzy", row, strict=True)})
        sums = np.concatenate([sums, sums + np.uint64(own)])
    assert len(np.unique(sums)) == 2**16


def test_a_fingerprint_sees_swapped_cells_but_no_order(model):
    rows = batch(3) | {"a": np.append(np.arange(198.0), [np.nan, 0])}
    other_signs = rows | {"a": np.append(np.arange(198.0), [-np.nan, -0.0])}
    assert fingerprint(model, shuffled(other_signs)) == fingerprint(model, rows)
    swapped = rows | {"a": rows["a"][[1, 0, *range(2, 200)]]}
    crossed = rows | {"a": rows["b"], "b": rows["a"]}
    assert len({fingerprint(model, each) for each in (rows, swapped, crossed)}) == 3


@pytest.mark.parametrize("rows", [batch(0), shuffled(batch(1)), joined(batch(2), batch(1))])
def test_a_batch_is_not_added_twice(model, rows):
    with refused("in the model already.*--again"):
        model.update(rows)
    counted = model.update(rows, again=True).fitted.statistics["train"].tally.rows
    assert counted == 600 + len(rows["y"])


def test_a_batch_that_has_left_may_come_back(model):
    halves = [picked(batch(1), slice(start, None, 2)) for start in (0, 1)]
    back = model.update(remove=halves[0]).update(remove=halves[1]).update(batch(1))
    assert_as_fresh(back, source(inputs=WITH_CLASS), joined(*map(batch, range(3))))


@pytest.mark.parametrize("rows", [batch(1), picked(batch(1), slice(3))])
def test_rows_are_not_removed_twice(model, rows):
    with refused("removed already"):
        model.update(remove=rows).update(remove=shuffled(rows))


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (batch(7, 601), "holds only 600"),
        (batch(7, 600), "never added"),
        (batch(7, 20, shift=5), "never added"),
        (batch(7, 1, scale=1e6), "never added"),
        (batch(7, 1) | {"a": [1.5]}, "never added"),
        (batch(7, 300) | {"kind": "red"}, "never added"),
        (joined(*map(batch, range(3))), "left with no `train` rows"),
        (batch(7) | {"y": np.full(200, np.nan)}, "no row has a value for `y`"),
    ],
)
def test_removals_that_cannot_be_right(model, rows, words):
    with refused(words):
        model.update(remove=rows)


def test_part_of_a_batch_is_not_removed_after_decay(model):
    with refused("how far they decayed"):
        model.update(batch(3), decay=0.5).update(remove=picked(batch(1), slice(9)))


@pytest.mark.parametrize("decay", [-0.1, 1.5, float("nan"), "half"])
def test_a_decay_is_a_share(model, decay):
    with refused("from 0.*to 1"):
        model.update(decay=decay)


def test_a_holdout_by_position_needs_the_batch_as_it_came():
    model = trained(source(data="test = holdout(0.25, pick = last)"), batch(0)).update(batch(1))
    assert model.fitted.statistics["test"].tally.rows == 100
    assert model.update(remove=batch(0)).fitted.statistics["test"].tally.rows == 50
    with refused("in the model already"):
        model.update(shuffled(batch(1)))
    for rows in shuffled(batch(1)), picked(batch(1), slice(8)):
        with refused("goes by a row's position"):
            model.update(remove=rows)


def test_a_holdout_takes_no_rows_of_its_own():
    with refused("`validation` is a holdout"):
        trained(source(data="validation = holdout(0.2)"), batch(0)).update(validation=batch(1))


@pytest.mark.parametrize("data", ["", "test = holdout(0.3)"])
def test_of_a_table_that_has_grown_only_the_new_rows_are_added(data):
    text, grown = source(data=data), joined(batch(0), batch(3, 7))
    with pytest.warns(qkanc.RowsWarning, match="200 of these rows are in the model already"):
        model = trained(text, batch(0)).update(grown)
    assert_as_fresh(model, text, grown)
    assert_as_fresh(model.update(grown, decay=0), text, grown)


def test_rows_outside_the_domains_are_counted_or_refused(model):
    near, far = batch(3) | {"b": batch(3)["b"] + 0.05}, batch(3) | {"b": np.full(200, 9.0)}
    with pytest.warns(qkanc.RowsWarning, match=f"{(near['b'] > 1).sum()} of 200 rows"):
        model.update(near, clamp=True)
    with refused(r"200 rows lie far outside.*`b` in \[0, 1\]"):
        model.update(far)
    with pytest.warns(qkanc.RowsWarning, match="200 of 200"):
        clamped = model.update(far, clamp=True)
    assert_as_fresh(clamped, source(inputs=WITH_CLASS), joined(*map(batch, range(3)), far))


def test_far_rows_count_by_their_weight():
    model, rows = trained(source(data="weight = w"), batch(0)), batch(1, 100)
    rows["b"][:2], rows["w"][:2] = 9, 500
    with refused("2 rows lie far outside"):
        model.update(rows)
    rows["b"][:50], rows["w"][:50] = 9, 1e-3
    assert model.update(rows).fitted.statistics["train"].tally.clamped == 50


def test_far_is_measured_on_the_scale():
    layer = "layer * -> 1 { curve = gaussian(4); scale = log }"
    model = trained(source(layer, "a in [1, 10000]"), batch(0) | {"a": np.geomspace(1, 1e4, 200)})
    assert model.update(batch(1) | {"a": 15_000.0}).fitted.statistics["train"].tally.clamped == 200
    for value in 0.1, -5.0, 30_000.0:
        with refused("200 rows lie far outside"):
            model.update(batch(1) | {"a": value})


def test_far_rows_do_not_creep_in_by_small_batches(model):
    for seed in range(10, 13):
        model = model.update(batch(seed, 10) | {"b": 9.0})
    with refused("10 rows lie far outside"):
        model.update(batch(13, 10) | {"b": 9.0})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("model { inputs a; outputs y; layer * -> 2; layer 2 -> 1 }", "not Bézier"),
        ("model { inputs a; outputs label; layer * -> * }; minimize logloss(train)", "`logloss`"),
    ],
)
def test_a_model_without_statistics_refuses_removal_with_the_way_out(text, words):
    model = trained(text, batch(0, 60)).update(batch(1))
    with refused(f"can only be removed exactly.*{words}(.|\n)*train it again"):
        model.update(remove=batch(1))


OTHER_MODELS = {
    "`b` has the domain": source(inputs=WITH_CLASS.replace("b in [0, 1]", "b in [0.5, 2]")),
    "`kind` has the categories": source(inputs=WITH_CLASS.replace("red", "pink")),
    "the curve a -> y is bspline": source("spline", WITH_CLASS),
    "the inputs are": source(),
    "the outputs are": source(inputs=WITH_CLASS, outputs="z"),
    "the widths are": source("deep", WITH_CLASS),
    "the column of weights": source(inputs=WITH_CLASS, data="weight = w"),
    "the holdouts are": source(inputs=WITH_CLASS, data="test = holdout(0.1)"),
}


@pytest.mark.parametrize("difference", OTHER_MODELS)
def test_unlike_models_neither_merge_nor_lend_their_files(model, difference):
    with refused(f"{difference}.*--decay 0"):
        qkanc.merge(model, trained(OTHER_MODELS[difference], batch(5)))
    with refused("train again"):
        model.update(source=OTHER_MODELS[difference])


def test_models_that_share_a_batch_do_not_merge(model):
    with refused("3 of this one's `train` batches.*twice"):
        qkanc.merge(model.update(batch(3)), model.update(batch(4)))


def test_sites_merge_unless_they_filled_empty_cells_differently():
    gappy = [batch(seed) | {"a": np.append(batch(seed)["a"][1:], np.nan)} for seed in (1, 2)]
    whole, first, second = (trained(source(), rows) for rows in (batch(0), *gappy))
    merged = qkanc.merge(whole, first)
    assert merged.fitted.network.inputs == first.fitted.network.inputs
    assert merged.update(remove=gappy[0]).fitted.statistics["train"].tally.empty == 0
    with refused("an empty `a` is taken as"):
        qkanc.merge(whole, first, second)


def test_a_sample_with_no_seed_is_removed_as_it_was_drawn():
    text = """
        def line(rows, seed = auto) = sample(rows, seed) { x ~ uniform(0, 1); y ~ normal(x, 1) }
        data { train = line(100) }
        model { inputs x in [0, 1]; outputs y; layer 1 -> 1 { curve = bezier(2) } }
    """
    later = "line(2000, seed = 2)"
    first = qkanc.compile(source=text).solve()
    grown = first.update(add=later).update(add="line(100)")
    left = grown.update(remove="line(100)").update(remove="line(100)")
    alone = first.update(decay=0, add=later)
    assert left.fitted.outcome.value == pytest.approx(alone.fitted.outcome.value, rel=1e-5)
    with refused("removed already"):
        left.update(remove="line(100)")


def test_a_batch_with_no_weight_is_told_so():
    text = "data { weight = w }\nmodel { outputs y; layer 1 -> 1 { curve = bezier(2) } }"
    x = np.linspace(0, 1, 50)
    weighted = qkanc.compile(source=text, train={"x": x, "y": x**2, "w": 1 + x}).solve()
    with refused("a weight `w` above 0"):
        weighted.update(add={"x": x, "y": x, "w": 0 * x})

"""Whatever came and went, the BQM is that of a fresh compile of the rows that remain."""

from fractions import Fraction

import numpy as np
import pytest

import qkanc
from qkanc.statistics.exact_sums import distil, times
from tests.retraining.support import (
    NUMBERS,
    WITH_CLASS,
    assert_as_fresh,
    batch,
    joined,
    picked,
    shuffled,
    source,
    trained,
)
from tests.support.oracle import objective_of

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.RowsWarning")

MODELS = {
    "bezier": source(),
    "spline with a class": source("spline", WITH_CLASS),
    "waves, two outputs": source("waves", outputs="y, z"),
    "deep, weighted": source("deep", data="weight = w"),
    "three classes": source(outputs="label in [0, 1, 2]: class"),
    "held out": source(data="validation = holdout(0.2)", objective="mse(train) + mse(validation)"),
}
WEIGHTED = source(data="weight = w")


def test_distilled_terms_keep_the_exact_sum():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(9, 50)) * 10.0 ** rng.integers(-40, 40, (9, 50))
    found = distil(times([*terms, -terms[2], -terms[5]], 0.3))
    for given, own in zip(np.delete(terms, [2, 5], axis=0).T, np.array(found).T, strict=True):
        exact = sum(map(Fraction, given)) * Fraction(0.3)
        assert sum(map(Fraction, own)) == exact
        assert own[0] == pytest.approx(float(exact), rel=3e-16, abs=0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", MODELS)
def test_any_sequence_of_adds_removes_and_merges(name, seed, tmp_path):
    text, rng = MODELS[name], np.random.default_rng(seed)

    def new_rows():
        count = int(rng.choice([1, 7, 60, 400]))
        return batch(rng.integers(2**32), count, rng.choice([1, 5]), rng.choice([0, 30]))

    first, held = batch(seed), []
    model = trained(text, first)
    for step in rng.choice(["add", "add", "merge", "remove", "shuffled", "some", "save"], 14):
        if step == "merge":
            held.append(batch(rng.integers(2**32), shift=rng.choice([0, -1000])))
            model = qkanc.merge(*rng.permutation([model, trained(text, held[-1])]))
        elif step == "save":
            model.save(tmp_path / "model.qkm")
            model = qkanc.load(tmp_path / "model.qkm")
        elif step == "add" or not held:
            held.append(new_rows())
            model = model.update(held[-1])
        else:
            rows = held.pop(rng.integers(len(held)))
            if rows["y"].min() < -100 and step != "remove":
                held.append(rows)  # so far off, only the batch as it came can be removed
                continue
            if step == "some" and len(rows["y"]) > 1:
                held.append(picked(rows, slice(1, None, 2)))
                rows = picked(rows, slice(0, None, 2))
            model = model.update(remove=shuffled(rows) if step == "shuffled" else rows)
        assert_as_fresh(model, text, joined(first, *held))


def test_hundreds_of_steps_of_a_drifting_window(tmp_path):
    text = source()
    window = [batch(0, 50)]
    model, sizes = trained(text, window[0]), []
    for step in range(1, 301):
        window.append(batch(step, 50, shift=0.5 * step))
        model = model.update(window[-1], window.pop(0) if len(window) > 4 else None)
        if step in (100, 300):
            model.save(tmp_path / "model.qkm")
            sizes.append((tmp_path / "model.qkm").stat().st_size)
    assert_as_fresh(model, text, joined(*window), 1e-12)
    assert sizes[1] - sizes[0] < 200 * (10 + 50 * 8)  # a removed row leaves its hash


def test_a_window_that_cuts_across_batches():
    text, stream = source("spline"), batch(0, 2100)
    model = trained(text, picked(stream, slice(100)))
    for start in range(0, 2000, 40):
        old, new = slice(start, start + 40), slice(start + 100, start + 140)
        model = model.update(picked(stream, new), picked(stream, old))
    assert_as_fresh(model, text, picked(stream, slice(2000, None)), 1e-11)


@pytest.mark.parametrize("name", ["bezier", "spline with a class", "deep, weighted", "held out"])
@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (1e30, 0), (0, 9.97e36)])
def test_a_huge_batch_leaves_no_trace(name, scale, shift, tmp_path):
    text, huge = MODELS[name], batch(1, scale=scale, shift=shift)
    trained(text, batch(0)).update(huge).update(batch(2)).save(tmp_path / "model.qkm")
    model = qkanc.load(tmp_path / "model.qkm").update(remove=huge)
    assert_as_fresh(model, text, joined(batch(0), batch(2)), 1e-13)
    assert model.objective.value <= 1.3 * trained(text, joined(batch(0), batch(2))).objective.value


def test_the_first_batch_may_be_the_huge_one():
    text, huge = source(), batch(0, scale=1e9)
    model = trained(text, huge).update(batch(1)).update(batch(2, 1)).update(remove=huge)
    assert_as_fresh(model, text, joined(batch(1), batch(2, 1)), 1e-13)


@pytest.mark.parametrize("part", [slice(None, None, -1), slice(100)])
def test_a_removal_that_cannot_be_exact_is_refused(part):
    huge, calm = batch(1, 100, scale=1e6), batch(2, 100)
    model = trained(source(), batch(0)).update(joined(huge, calm))
    with pytest.raises(qkanc.InputError, match="cannot be removed exactly"):
        model.update(remove=picked(joined(huge, calm), part))


@pytest.mark.parametrize("scale", 10.0 ** np.arange(5))
def test_every_removal_that_is_allowed_is_exact(scale):
    text, large = source(), batch(1, 70_000, scale)
    large["y"] = np.round(large["y"], 1)  # repeated values round the same way again and again
    model = trained(text, batch(0, 500)).update(large)
    try:
        model = model.update(remove=picked(large, np.argsort(large["y"])))
    except qkanc.InputError:
        assert scale > 1
    else:
        assert_as_fresh(model, text, batch(0, 500), 1e-10)


def test_a_level_whose_rows_have_all_left_is_not_fitted_to_noise():
    text = "model { inputs a, kind; outputs y; layer * -> 1 }; minimize mse(train)"
    rows = batch(0, 900)
    red = rows["kind"] == "red"
    model = trained(text, rows).update(remove=picked(rows, red))
    fresh = trained(text, picked(rows, ~red))
    assert model.objective.value == pytest.approx(fresh.objective.value, rel=0.03)
    assert np.abs(model.predict(rows)).max() < 10


def test_decay_is_a_weight_on_the_old_rows():
    batches = [batch(seed) for seed in range(4)]
    huge = batch(9, scale=1e6)
    model = trained(WEIGHTED, batches[0]).update(huge)
    for rows in batches[1:]:
        model = model.update(rows, decay=0.7)
    model = model.update(remove=huge).update(remove=shuffled(batches[2]))
    aged = [batches[at] | {"w": batches[at]["w"] * 0.7 ** (3 - at)} for at in (0, 1, 3)]
    assert_as_fresh(model, WEIGHTED, joined(*aged), 1e-12)
    assert model.problem().driver.loss.rows == round(200 * (0.7**3 + 0.7**2 + 1))


def test_sites_that_start_from_one_model_merge():
    text = "model { inputs a, b, kind; outputs y; layer * -> 1 }"
    wide = batch(0) | {"a": np.linspace(0, 1, 200) ** 4, "b": np.linspace(1, 0, 200)}
    base = trained(text, wide, test=batch(5))
    sites = [base.update(batch(seed, shift=seed), decay=0) for seed in (1, 2, 3)]
    merged = qkanc.merge(*sites)
    whole = base.update(joined(*(batch(seed, shift=seed) for seed in (1, 2, 3))), decay=0)
    assert merged.predict(wide) == pytest.approx(whole.predict(wide), abs=0.02)
    assert merged.objective.lower_bound == pytest.approx(whole.objective.lower_bound, rel=1e-9)
    assert merged.fitted.statistics["test"].tally.rows == 200


@pytest.mark.parametrize("pick", ["random", "every"])
def test_holdouts_keep_their_rule(pick):
    text = source(
        data=f"validation = holdout(0.2, pick = {pick}); test = holdout(0.1)",
        objective="mse(train) + 0.5 * mse(validation)",
    )
    batches = [batch(seed, count) for seed, count in enumerate([203, 1, 48, 77])]
    model = trained(text, batches[0])
    for rows in batches[1:]:
        model = model.update(rows, seed=7)
    assert_as_fresh(model, text, joined(*batches))
    assert_as_fresh(model.update(remove=batches[3]), text, joined(*batches[:3]))
    assert_as_fresh(model.update(remove=joined(*batches[2:])), text, joined(*batches[:2]))


def test_validation_rows_update_separately():
    text = source(objective="mse(train) + 0.9 * mse(validation)")
    model = trained(text, batch(0), validation=batch(1))
    model = model.update(batch(2), add_validation=batch(3))
    rows = joined(batch(0), batch(2))
    assert_as_fresh(model, text, rows, validation=joined(batch(1), batch(3)))
    assert_as_fresh(model.update(remove_validation=batch(1)), text, rows, validation=batch(3))
    assert_as_fresh(model.update(validation=batch(4)), text, rows, validation=batch(4))


@pytest.mark.parametrize("solver", ["lattice", "neal(reads = 5)"])
def test_the_objective_is_that_of_all_the_rows(solver):
    text = f"model {{ inputs {NUMBERS}; outputs y; layer * -> 1 {{ curve = bezier(2) }} }}"
    model = trained(text, batch(0)).update(batch(1, shift=4), solver=solver)
    wanted = objective_of(model.fitted, {"train": joined(batch(0), batch(1, shift=4))})
    problem = model.problem()
    assert model.objective.value == pytest.approx(wanted, rel=1e-9)
    assert problem.bqm.energy(problem.encode(model)) == pytest.approx(wanted, rel=1e-9)


def test_automatic_ranges_follow_the_drift():
    model = trained(f"model {{ inputs {NUMBERS}; outputs y; layer * -> 1 }}", batch(0))
    moved = model.update(batch(1, scale=50, shift=1e9), batch(0))
    assert moved.score(batch(2, scale=50, shift=1e9))["r2"] > 0.65


def test_bits_ranges_and_weights_change_without_the_rows(tmp_path):
    (tmp_path / "parts.qkan").write_text("def code(n, r) = binary(n, range = [-r, r])")
    layer = "layer * -> 1 { curve = bezier(degree); encoding = code(bits, reach) }"
    head = 'import "parts.qkan"\nparam bits = 3; param reach = 2; param pull = 0; param degree = 2'
    path = tmp_path / "model.qkan"
    path.write_text(head + source(layer, objective="mse(train) + pull * ridge"))
    params = {"bits": 5, "reach": 3, "pull": 0.01}
    fresh = qkanc.compile(path, train=batch(0), params=params).solve()
    model = qkanc.compile(path, train=batch(0)).solve()
    by_file = model.update(file=path, params=params)
    (tmp_path / "parts.qkan").unlink()
    by_params = model.update(params={"bits": 5}).update(params={"reach": 3, "pull": 0.01})
    assert by_params.problem().bqm == by_file.problem().bqm == fresh.problem().bqm
    with pytest.raises(qkanc.InputError, match=r"are for `bezier\(2\)` on a -> y"):
        model.update(params={"degree": 3})


def test_a_shape_can_be_imposed_without_the_rows():
    text = "model {{ inputs a, b; outputs y; layer * -> 1 {{ {} }} }}"
    model = trained(text.format(""), batch(0))
    shaped = model.update(source=text.format("edge a -> * { shape = increasing }"))
    line = {"a": np.linspace(0, 1, 50), "b": 0.5}
    assert np.diff(model.predict(line)).min() < -1e-3
    assert np.diff(shaped.predict(line)).min() > -1e-12


def test_a_wide_model_keeps_its_slopes_held_when_a_param_changes():
    x = np.random.default_rng(0).random((21, 40))
    rows = {f"x{k}": column for k, column in enumerate(x[1:])} | {"y": 3 * x[1] + x[0]}
    text = "param bits = 8\nmodel { outputs y; layer * -> 1 { encoding = binary(bits) } }"
    fresh = qkanc.compile(source=text, train=rows, params={"bits": 12}).solve()
    changed = qkanc.compile(source=text, train=rows).solve().update(params={"bits": 12})
    assert changed.fitted.recipe.terms == fresh.fitted.recipe.terms
    assert changed.fitted.weights.keys() == {"roughness", "ridge"}

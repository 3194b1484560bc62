"""Updates of models without statistics, beside a fresh fit and beside not updating."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

import qkanc
from qkanc.base.errors import InputError
from qkanc.model import model_file
from qkanc.statistics.sketch import Bins, Sketch

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.QkancWarning")

WIDE = "model { outputs y; layer * -> 32; layer 32 -> * }"
NARROW = "model { outputs y; layer * -> 3; layer 3 -> * }"
CLASSES = "model { outputs y: class; layer * -> * }"
WIDE_CLASSES = WIDE.replace("outputs y", "outputs y: class")
EFFECTS = {"red": 0.0, "green": 1.0, "blue": -1.0, "pink": 3.0}


def rows(seed, count, source=WIDE, colours=("red", "green", "blue"), low=0.0):
    random = np.random.default_rng(seed)
    a, b, c = random.random((3, count))
    a, colour = a + low, random.choice(colours, count)
    y = 2 * np.sin(4 * a * b) + 2 * c + [EFFECTS[each] for each in colour]
    y += 0.4 * random.standard_normal(count) - 2
    y = np.digitize(y, [-0.7, 0.7]) if ": class" in source else y
    return pd.DataFrame({"a": a, "b": b, "c": c, "colour": colour, "y": y})


def fit(source, table):
    return qkanc.compile(source=source, train=table).solve()


def error(model, table):
    return model.score(table)["rmse" if model.classes is None else "logloss"]


@pytest.mark.parametrize("source", [WIDE, NARROW, CLASSES, WIDE_CLASSES])
def test_updates_close_much_of_the_gap_to_a_fresh_fit(source, tmp_path):
    parts, test = [rows(seed, 300, source) for seed in range(6)], rows(9, 4000, source)
    (first := fit(source, parts[0])).save(path := tmp_path / "model.qkm")
    for part in parts[1:]:
        model = qkanc.update(path, add=part)
    before, fresh = error(first, test), error(fit(source, pd.concat(parts)), test)
    assert error(model, test) < fresh + 0.6 * (before - fresh) and not model.is_exact
    assert error(model, test) < error(fit(source, parts[-1]), test)


@pytest.mark.parametrize("source", [WIDE, NARROW, CLASSES])
def test_a_saved_model_updates_as_the_one_in_memory_does(source, tmp_path):
    (model := fit(source, rows(0, 200, source))).save(tmp_path / "model.qkm")
    twins = model, qkanc.load(tmp_path / "model.qkm"), pickle.loads(pickle.dumps(model))
    found = [each.update(rows(1, 50, source)).fitted.points for each in twins]
    assert (found[0] == found[1]).all() and (found[0] == found[2]).all()


@pytest.mark.parametrize("source", [WIDE, NARROW, CLASSES])
def test_solving_again_with_no_new_rows_changes_next_to_nothing(source):
    model, test = fit(source, rows(0, 400, source)), rows(1, 2000, source)
    again = model.update().update().update()
    assert error(again, test) == pytest.approx(error(model, test), rel=0.01)
    assert again.objective.value == pytest.approx(model.objective.value, rel=0.02)


@pytest.mark.parametrize("source", [WIDE, NARROW])
def test_old_rows_are_not_forgotten_where_the_domain_grows(source):
    model, old, new = fit(source, rows(0, 800)), rows(1, 1000), rows(2, 1000, low=1.0)
    newer = model.update(rows(3, 800, low=1.0))
    assert error(newer, old) < 1.15 * error(model, old)
    assert error(newer, new) < 0.5 * error(model, new)


@pytest.mark.parametrize("source", [WIDE, NARROW])
def test_new_categories_and_empty_cells_are_learnt(source):
    def later(seed):
        table = rows(seed, 400, colours=("pink", "red"))
        is_empty = table.index % 3 == 0
        return table.assign(c=table.c.mask(is_empty), y=table.y + is_empty * (5 - 2 * table.c))

    model, old = fit(source, rows(0, 600)), rows(1, 1000)
    newer = model.update(later(2))
    assert error(newer, later(3)) < 0.7 and error(newer, old) < 1.2 * error(model, old)
    shares = newer.fitted.network.inputs[-1].shares  # blue, green, pink, red
    assert shares == pytest.approx([0.2, 0.2, 0.2, 0.4], abs=0.04)


@pytest.mark.parametrize("source", [WIDE, NARROW])
def test_decay_weighs_the_old_rows(source):
    model, test = fit(source, rows(0, 600)), rows(2, 1000)
    shifted = rows(1, 600).eval("y = y + 2")
    for decay in 1, 0.25, 0:
        rise = np.mean(model.update(shifted, decay=decay).predict(test) - test.y)
        assert rise == pytest.approx(2 / (1 + decay), abs=0.3)


@pytest.mark.parametrize("source", [WIDE, NARROW, CLASSES])
def test_sites_merge_into_a_model_of_all_their_rows(source):
    base, test = fit(source, rows(0, 300, source)), rows(3, 3000, source)
    colours = ("red",), ("green", "blue")
    sites = [base.update(rows(k, 500, source, own), decay=0) for k, own in enumerate(colours, 1)]
    merged = qkanc.merge(*sites)
    assert error(merged, test) < min(error(each, test) for each in [base, *sites])
    fresh = fit(source, pd.concat([rows(k, 500, source, own) for k, own in enumerate(colours, 1)]))
    # Members follow their rows more or less closely, by the style that they were given.
    assert source == WIDE or 0.6 < merged.objective.value / fresh.objective.value < 1.4
    with pytest.raises(InputError, match="would count twice"):
        qkanc.merge(merged, sites[0])


def test_a_weight_can_rise_but_not_fall():
    model = fit(f"param w = 1e-7\n{NARROW}\nminimize mse(train) + w * roughness", rows(0, 400))
    smoother = model.update(params={"w": 0.1})
    assert error(smoother, rows(0, 400)) > 1.2 * error(model, rows(0, 400))
    with pytest.raises(InputError, match="can only be a number that rises"):
        smoother.update(params={"w": 1e-7})


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_wide_network_takes_three_rows_and_decay_alone():
    model = fit(WIDE, rows(0, 3)).update(rows(1, 200))
    assert model.update(decay=0.01).objective.value == pytest.approx(
        model.objective.value, rel=0.05
    )


def test_rows_that_are_held_are_known_by_their_file(tmp_path):
    for seed in range(2):
        rows(seed, 100).to_csv(tmp_path / f"{seed}.csv", index=False)
    model = fit(NARROW, str(tmp_path / "*.csv"))
    rows(2, 60).to_csv(tmp_path / "2.csv", index=False)
    newer = model.update(str(tmp_path / "*.csv"))
    assert [each.tally.rows for each in newer.batches] == [60]
    with pytest.raises(InputError, match="in the model already"):
        newer.update(tmp_path / "0.csv")


def test_held_out_rows_are_not_learnt():
    source = "data { test = holdout(0.5, pick = last) }\n" + NARROW
    model, batch = fit(source, rows(0, 400)), rows(1, 400)
    spoilt = batch.assign(y=batch.y + 3 * (batch.index >= 200))
    assert error(model.update(spoilt), rows(2, 1000)) < error(model, rows(2, 1000))


def test_a_shape_outlasts_an_update():
    source = WIDE.replace("-> 32;", "-> 32 { edge c -> * { shape = increasing } };")
    model = fit(source, rows(0, 300)).update(rows(1, 600).eval("y = y - 4 * c"))
    line = rows(2, 1).loc[[0] * 50].assign(c=np.linspace(0, 1, 50))
    assert np.diff(model.predict(line)).min() > -1e-9


def test_a_sampler_can_solve_an_update():
    model = fit(NARROW, rows(0, 200))
    newer = model.update(rows(1, 200), solver="neal(2, jobs = 3)")
    assert error(newer, rows(2, 1000)) < error(model, rows(2, 1000))
    assert newer.fitted.outcome.usage["jobs"] == 3
    assert newer.problem().solve().objective.value <= 1.02 * newer.objective.value


def test_the_file_does_not_grow_with_the_rows_and_a_predictor_has_no_memory(tmp_path):
    def members(model):
        model.save(tmp_path / "model.qkm", force=True)
        with zipfile.ZipFile(tmp_path / "model.qkm") as archive:
            return {each.filename: each.file_size for each in archive.infolist()}

    model = fit(NARROW, rows(0, 6000))
    assert sum(members(model.update(rows(1, 40_000))).values()) < 1.2 * sum(members(model).values())
    assert not any(
        "sketch" in name or "offsets" in name for name in members(model.for_prediction())
    )


def test_a_damaged_sketch_is_refused(tmp_path):
    model = fit(NARROW, rows(0, 100))
    model.fitted.memory.sketches["train"].moments[0, -1] = 1e6
    model_file.save(model.fitted, tmp_path / "model.qkm")
    with pytest.raises(InputError, match="not a whole qkanc model"):
        qkanc.load(tmp_path / "model.qkm")


def test_a_sketch_keeps_histograms_and_dependence_but_no_row():
    bins = Bins(fit(NARROW, rows(0, 100)).fitted.network)
    random, sketch, seen = np.random.default_rng(0), Sketch.empty(bins), []
    for batch in range(1, 5):
        a, c = random.random((2, 1000))
        seen.append(np.array([a, 4 * a * (1 - a), c.round(), (3 * c).astype(int)]))
        sketch = sketch.with_rows(bins, seen[-1], np.ones(1000), 1 / batch, 1000 * batch)
    real, (a, b, flag, colour) = np.hstack(seen), sketch.drawn(bins, 4000, seed=1)
    assert np.abs(np.sort(a) - np.sort(real[0])).max() < 0.02
    assert np.bincount(colour.astype(int)) == pytest.approx(np.bincount(real[3].astype(int)), 0.02)
    assert np.abs(flag - flag.round()).max() < 1e-6 and flag[colour == 0].max() < 0.5
    assert np.std(b - 4 * a * (1 - a)) < 0.3 * np.std(b)
    assert not np.isin(a, real[0]).any()

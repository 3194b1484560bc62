"""Effects, bands and masks, against `predict` and NumPy."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import qkanc
from qkanc.report.effect_pictures import EffectCards
from qkanc.report.pairs import Pair
from qkanc.report.scales import SCALES, amount
from tests.exports.models import assert_close, case, rows_of

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.RowsWarning")

LINES = """model { outputs y; layer * -> 1 { curve = bezier(2); encoding = binary(10) } }
minimize mse(train)"""


def effects_of(model, rows):
    return {each.name: each for each in model.explanation(rows).effects}


def answers(model, rows):
    return model.predict(rows)[:, None] if model.classes is None else model.predict_proba(rows)


@pytest.mark.parametrize("name", ["regression", "three classes, logloss"])
def test_a_number_has_accumulated_local_effects_and_a_level_its_mean_effect(name):
    model, rows = case(name), pd.DataFrame(rows_of(256))
    rows["a"] = np.arange(256) % 5 / 2 - 1 + (rows["e"] > 0)  # it goes with another input
    rows.loc[:15, "a"] = np.nan
    found, full = effects_of(model, rows), rows.dropna()
    values, heights = np.unique(full["a"]), [0 * answers(model, rows)[0]]
    for low, high in pairwise(values):
        near = full[full["a"].between(low, high)]
        rise = answers(model, near.assign(a=high)) - answers(model, near.assign(a=low))
        heights.append(heights[-1] + rise.mean(axis=0))
    own = found["a"]
    assert_close(own.values, [*values, np.nan])
    assert_close(own.changes[:-1] - own.changes[0], heights)
    assert_close(own.by_rows.mean(axis=0), 0)
    own = found["colour"]
    names = list(map(own.factor.spell, own.values))
    means = np.array([answers(model, rows.assign(colour=each)).mean(axis=0) for each in names])
    assert_close(
        own.changes, means - rows["colour"].value_counts(normalize=True)[names].to_numpy() @ means
    )


def test_an_input_that_goes_with_no_other_is_given_to_the_same_rows():
    model, rows = case("two outputs"), pd.DataFrame(rows_of(500))
    rows["a"] = np.arange(500) % 4 - 1.5
    own = effects_of(model, rows)["a"]
    means = np.array([model.predict(rows.assign(a=each)).mean(axis=0) for each in own.values])
    assert_close(own.changes, means - means.mean(axis=0))


def test_a_target_that_has_no_logarithm_is_scored_all_the_same():
    rows = {"x": np.arange(30.0), "y": np.arange(1.0, 31)}
    model = qkanc.compile(source=LINES.replace("mse", "logmse"), train=rows).solve()
    assert "On the 30 rows" in model.report(rows | {"y": rows["y"] - 1}).html


def test_the_effect_is_of_the_positive_class():
    model, rows = case("two classes, logloss"), rows_of()
    other = model.with_threshold(positive="no")
    assert_close(effects_of(other, rows)["a"].changes, -effects_of(model, rows)["a"].changes)


def test_a_band_is_the_confidence_interval_of_least_squares():
    rng = np.random.default_rng(0)
    kind = rng.choice(3, 900, p=[0.6, 0.3, 0.1])
    rows = {"kind": np.array(list("abc"))[kind], "y": 5.0 * kind + rng.normal(size=900)}
    model = qkanc.compile(source=LINES.replace("curve = bezier(2); ", ""), train=rows).solve()
    counts = np.bincount(kind)
    wanted = 1.96 * np.sqrt(1 / counts - 1 / 900)
    assert effects_of(model, rows)["kind"].margins[:, 0] == pytest.approx(wanted, rel=0.15)
    # Fewer rows at hand do not make the model less sure.
    some = {name: own[:300] for name, own in rows.items()}
    assert effects_of(model, some)["kind"].margins[:, 0] == pytest.approx(wanted, rel=0.3)
    assert effects_of(model.for_prediction(), rows)["kind"].margins is None


def test_nothing_is_drawn_where_there_are_no_rows():
    rng = np.random.default_rng(0)
    a = rng.uniform(0, 3, 1200) + 7 * (np.arange(1200) % 2)
    rows = {"a": a, "b": a + rng.uniform(0, 2, 1200), "c": rng.uniform(0, 1, 1200)}
    rows["y"] = rows["a"] + rows["b"] + 3 * rows["c"]
    model = qkanc.compile(source=LINES, train=rows).solve()
    explanation = model.explanation(rows)
    found = {each.name: each for each in explanation.effects}
    assert found["a"].factor.gaps == [(a[a < 5].max(), a[a > 5].min())]
    drawn = EffectCards(explanation.units, [0], 1, True).card(found["a"], "")
    lines = re.findall(r'<path d="([^"]+)" fill="none" stroke="#2563c9"', drawn)
    xs = [np.array(re.findall(r"([\d.]+) [\d.]+", each), float) for each in lines]
    assert (xs[1].min() - xs[0].max()) / (xs[1].max() - xs[0].min()) == pytest.approx(0.4, abs=0.01)

    both = explanation.map_of(Pair((found["a"].factor, found["b"].factor), 0))
    edges = [each.edges for each in both.bins]
    counts = np.histogram2d(rows["a"], rows["b"], edges)[0]
    assert np.array_equal(np.isnan(both.changes[:, :, 0]), counts < 3)
    assert 0.5 < np.mean(counts < 3) < 1
    level = model.predict(rows | {"c": 0 * a})
    sums = np.histogram2d(rows["a"], rows["b"], edges, weights=level - level.mean())[0]
    assert_close(both.changes[counts >= 3, 0], sums[counts >= 3] / counts[counts >= 3], 1e-3)


def test_a_date_is_a_trend_and_named_cycles():
    days = pd.date_range("2021-01-01", "2023-06-30")
    y = (
        5.0 * (days.day_of_week == 5)
        + 3 * np.cos((days.day_of_year - 196) / 58.13)
        + np.arange(len(days)) / 100
    )
    rows = pd.DataFrame({"day": days, "y": y})
    source = "model { inputs day: date; outputs y; layer * -> 1 }"
    model = qkanc.compile(source=source, train=rows).solve()
    trend, week, year = model.explanation(rows).effects
    highest = [e.factor.spell(e.values[e.changes.argmax()]) for e in (trend, week, year)]
    assert highest[:2] == ["30 Jun 2023", "Saturday"]
    assert highest[2].endswith("Jul")
    assert [np.ptp(each.changes) for each in (trend, week, year)] == pytest.approx(
        [9.1, 5, 6], abs=0.2
    )
    texts = re.findall(">([^<]+)<", model.report(rows).html)
    assert {"Jan 2022", "Jul", "Monday", "Over time"} <= set(texts)


@pytest.mark.parametrize("days", [0.5, 3, 50, 400, 9000, 900_000])
def test_a_date_axis_has_a_few_marks_within_it(days):
    marks = SCALES["date"].ticks((45_000.25, 45_000.25 + days), 6)
    assert 2 <= len({words for _, words in marks}) == len(marks) <= 7
    assert all(0 <= at - 45_000.25 <= days for at, _ in marks)


def test_amounts_are_written_for_a_reader():
    found = [amount(each, signed=True) for each in (27256.4, -0.012345, 999.9, 0, 3e-9)]
    assert found == ["+27,300", "−0.0123", "+1,000", "0", "+3e-09"]

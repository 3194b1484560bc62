"""Rows that leave by themselves go once, whatever happens to their batch later."""

import numpy as np
import pytest

import qkanc
from tests.retraining.support import (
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

TEXT = source("spline", WITH_CLASS, data="weight = w; test = holdout(0.2)")


@pytest.fixture(scope="module")
def model():
    return trained(TEXT, batch(0)).update(batch(1)).update(batch(2, 3000))


def books(model):
    return model.fitted.statistics["train"].batches


def test_a_batch_goes_without_the_rows_that_went_before(model, tmp_path):
    some = joined(picked(batch(1), slice(30)), picked(batch(0), slice(5)))
    with pytest.warns(qkanc.RowsWarning, match="taken on trust"):
        model.update(remove=some).save(tmp_path / "model.qkm")
    with pytest.warns(qkanc.RowsWarning, match="30 of these rows had been removed already"):
        left = qkanc.update(tmp_path / "model.qkm", remove=shuffled(batch(1)))
    assert_as_fresh(left, TEXT, joined(picked(batch(0), slice(5, None)), batch(2, 3000)))


@pytest.mark.parametrize("seed", range(3))
def test_a_sliding_window_with_deletions(seed):
    """A file leaves as it came, or with the deleted rows gone from it too."""
    rng, window = np.random.default_rng(seed), [(batch(0), np.ones(200, bool))]
    model = trained(TEXT, batch(0))
    for step in range(1, 20):
        leaving = None
        if len(window) > 4:
            rows, is_held = window.pop(0)
            leaving = picked(rows, is_held) if rng.random() < 0.5 else rows
        window.append((batch(step), np.ones(200, bool)))
        model, deleted = model.update(window[-1][0], leaving), []
        for at in rng.integers(len(window), size=rng.integers(4)):
            rows, is_held = window[at]
            is_held[row := rng.choice(np.flatnonzero(is_held))] = False
            deleted.append(picked(rows, [row]))
        model = model.update(remove=joined(*deleted)) if deleted else model
    assert_as_fresh(model, TEXT, joined(*(picked(*each) for each in window)))
    assert len(books(model)) == len(window)
    assert sum(part.rows for part in books(model).parts) == sum((~h).sum() for _, h in window)


@pytest.mark.parametrize("leaving", [slice(None), slice(1, None)])
def test_after_decay_too(leaving):
    model = trained(TEXT, batch(0)).update(remove=picked(batch(0), [0]))
    model = model.update(batch(1), decay=0.5).update(remove=picked(batch(0), leaving))
    assert_as_fresh(model, TEXT, batch(1))


@pytest.mark.parametrize("leaving", [slice(None), slice(1, None)])
def test_no_row_of_a_past_batch_goes_again(model, leaving, tmp_path):
    left = model.update(remove=picked(batch(1), [0])).update(remove=picked(batch(1), leaving))
    left.save(tmp_path / "model.qkm")
    left = qkanc.load(tmp_path / "model.qkm")
    for again in slice(None), leaving, [0], [77], slice(50, 150):
        with refused("removed already"):
            left.update(remove=picked(batch(1), again))
    back = left.update(batch(1)).update(remove=picked(batch(1), [0, 77]))
    kept = np.setdiff1d(range(200), [0, 77])
    assert_as_fresh(back, TEXT, joined(batch(0), picked(batch(1), kept), batch(2, 3000)))


def test_past_the_limit_no_hash_of_a_past_batch_is_kept(model, monkeypatch):
    monkeypatch.setattr("qkanc.retraining.removing.MOST_GONE", 300)
    left = model.update(remove=batch(1)).update(remove=batch(0))
    assert books(left).gone is None
    row = picked(batch(2, 3000), [0])
    with refused("may be among those that have left.*--again"):
        left.update(remove=row)
    assert_as_fresh(
        left.update(remove=row, again=True), TEXT, picked(batch(2, 3000), slice(1, None))
    )


def test_a_file_that_lacks_one_removed_row_and_still_has_another(model):
    left = model.update(remove=picked(batch(1), [0])).update(remove=picked(batch(1), [1]))
    left = left.update(remove=picked(batch(1), slice(1, None)))
    assert_as_fresh(left, TEXT, joined(batch(0), batch(2, 3000)))


def test_the_bound_on_rounding_does_not_tell_a_deleted_row():
    text, rows = source(data="weight = w"), batch(0)
    rows["y"][:2], rows["w"][:2] = (5.1, 5.2), (1.3, 1.4)
    model = trained(text, rows).update(batch(1))
    doubts = []
    for row in 0, 1:
        left = model.update(remove=picked(rows, [row]))
        for each in left, left.update(remove=rows):
            doubt = each.fitted.statistics["train"].totals.doubt
            doubts.append((doubt.mass, *doubt.mean, *doubt.squares))
    assert doubts[:2] == doubts[2:]


@pytest.mark.parametrize("leaving", [slice(None), slice(2000, None)])
def test_a_large_part_is_known_row_by_row(model, leaving):
    rows = batch(2, 3000)
    model = model.update(remove=picked(rows, slice(2000))).update(remove=picked(batch(0), [0]))
    for again in slice(700, 800), [1], [1999]:
        with refused("this row was removed already"):
            model.update(remove=picked(rows, again))
    left = model.update(remove=batch(1)).update(remove=picked(rows, leaving))
    assert_as_fresh(left, TEXT, picked(batch(0), slice(1, None)))
    assert len(books(left)) == 1


@pytest.mark.parametrize("size", [20, 1500])
def test_parts_that_overlap(model, size):
    rows = batch(2, 3000)
    with refused(r"row \d+: this row was removed already"):
        model.update(remove=picked(rows, slice(size))).update(
            remove=picked(rows, slice(size * 9 // 10, size + 50))
        )


def test_a_row_that_came_back_leaves_with_its_new_batch(model):
    row = picked(batch(1), [0])
    later = joined(row, batch(3))
    left = model.update(remove=row).update(later).update(remove=later)
    assert_as_fresh(left, TEXT, joined(batch(0), picked(batch(1), slice(1, None)), batch(2, 3000)))


@pytest.mark.parametrize("count", [3, 1500])
def test_a_removal_can_be_undone(model, count):
    rows = batch(2, 3000)
    some = picked(rows, slice(count))
    back = model.update(remove=some).update(shuffled(some))
    assert_as_fresh(back.update(remove=rows), TEXT, joined(batch(0), batch(1)))
    rest = joined(batch(0), batch(1), picked(rows, slice(count, None)))
    assert_as_fresh(back.update(remove=some), TEXT, rest)


def test_part_of_a_removal_can_be_undone(model):
    back = model.update(remove=picked(batch(1), slice(5))).update(picked(batch(1), slice(3)))
    assert_as_fresh(back.update(remove=batch(1)), TEXT, joined(batch(0), batch(2, 3000)))


def test_rows_that_come_back_after_decay_are_a_younger_batch():
    some = picked(batch(0), slice(30))
    model = trained(TEXT, batch(0)).update(remove=some).update(some, decay=0.5)
    assert_as_fresh(model.update(batch(1), batch(0)), TEXT, joined(some, batch(1)))


@pytest.mark.parametrize("data", ["", "test = holdout(0.2)"])
def test_a_window_of_rows_that_often_repeat(data):
    text, rng = source(data=data), np.random.default_rng(0)
    rows = {name: rng.integers(4, size=700) / 3 for name in "aby"}
    model = trained(text, picked(rows, slice(325)))
    for at in range(0, 350, 50):
        model = model.update(*(picked(rows, slice(n, n + 50)) for n in (at + 325, at)), again=True)
    assert_as_fresh(model, text, picked(rows, slice(350, 675)))
    few = picked(rows, slice(350, 360))
    with refused("removed already"):
        model.update(remove=few).update(remove=few)


@pytest.mark.parametrize("repeated", [range(5), [0] * 50])
def test_repeats_do_not_hide_an_overlap(repeated):
    rows = joined(picked(batch(0), list(repeated)), batch(0), batch(1))
    model = trained(source(), rows).update(remove=picked(rows, slice(100)))
    with refused("this row was removed already"):
        model.update(remove=picked(rows, slice(70, 170)))


def test_among_equal_rows_it_is_unknown_which_one_left():
    text, rng = source(), np.random.default_rng(0)
    old, new = ({name: rng.integers(2, size=50) * 1.0 for name in "aby"} for _ in range(2))
    model = trained(text, old).update(new).update(remove=picked(new, [0]))
    with refused("or else rows equal to them.*--again"):
        model.update(remove=old)
    assert_as_fresh(model.update(remove=old, again=True), text, picked(new, slice(1, None)))


def test_the_wrong_file_is_no_batch_of_a_window():
    model = trained(source(), batch(0)).update(batch(1)).update(batch(2))
    with refused("as many as a whole batch, but no batch that was added"):
        model.update(remove=batch(9))
    stream = joined(*map(batch, range(3)))
    left = model.update(remove=picked(stream, slice(300, 500)), again=True)
    assert_as_fresh(left, source(), picked(stream, np.r_[:300, 500:600]))


def test_a_file_leaves_with_its_corrections():
    old, corrected = batch(0), batch(0)
    corrected["y"][5] += 1
    model = trained(TEXT, old).update(batch(1)).update(picked(corrected, [5]), picked(old, [5]))
    with refused("corrections.*--again"):
        model.update(remove=corrected)
    left = model.update(batch(2), corrected, again=True).update(remove=batch(1))
    assert_as_fresh(left, TEXT, batch(2))


def test_a_row_that_was_never_added_comes_to_light():
    stray = batch(9, 1)
    model = trained(TEXT, batch(0)).update(batch(1), stray)
    with refused("lost rows that it never had.*add those rows back"):
        model.update(remove=batch(0))
    mended = model.update(stray, batch(0), again=True)
    assert_as_fresh(mended.update(batch(2)), TEXT, joined(batch(1), batch(2)))


def test_a_merge_remembers_each_site_s_deletions():
    north, south = (trained(TEXT, batch(n)).update(remove=picked(batch(n), [0])) for n in (0, 1))
    left = qkanc.merge(north, south).update(remove=batch(1))
    assert_as_fresh(left, TEXT, picked(batch(0), slice(1, None)))

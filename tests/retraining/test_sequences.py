"""Whatever is added and removed, by file, glob, grown file or row, no row is miscounted."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qkanc
from tests.retraining.support import assert_as_fresh, batch, picked, source, trained
from tests.support.tables import write_csv

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.QkancWarning")

POOL = {name: batch(0, 2000)[name] for name in "aby"}
KINDS = ["new file", "grow file", "add file", "add glob", "add rows"]
KINDS += ["remove file", "remove glob", "remove rows", "edit file", "save"]


class Folder:
    """Files of rows from the pool, each known by its numbers there."""

    def __init__(self, path):
        self.path, self.files, self.used = path, [], 0

    def fresh(self, count):
        self.used += count
        return list(range(self.used - count, self.used))

    def write(self, at, numbers):
        self.files[at : at + 1] = [numbers]
        write_csv(self.path / f"{at}.csv", picked(POOL, numbers))

    def given(self, what, at):
        if what == "glob":
            return str(self.path / "*.csv"), [n for numbers in self.files for n in numbers]
        return str(self.path / f"{at}.csv"), self.files[at]


@pytest.mark.parametrize("data", ["", "test = holdout(0.2)"])
@settings(max_examples=25)
@given(seed=st.integers(0, 2**32), steps=st.lists(st.sampled_from(KINDS), min_size=8, max_size=16))
def test_each_row_counts_once_or_the_step_is_refused(tmp_path_factory, data, seed, steps):
    text, rng = source(data=data), np.random.default_rng(seed)
    folder = Folder(tmp_path_factory.mktemp("inbox"))
    for at in range(2):
        folder.write(at, folder.fresh(rng.integers(20, 40)))
    pattern, first = folder.given("glob", 0)
    # These rows are in no file and never leave, so that the model is never empty.
    kept = folder.fresh(50)
    model = trained(text, pattern).update(picked(POOL, kept))
    held, ever = {*first, *kept}, set(first)
    for step in steps:
        action, _, what = step.partition(" ")
        at = int(rng.integers(len(folder.files)))
        if action == "new":
            folder.write(len(folder.files), folder.fresh(rng.integers(1, 40)))
        elif action == "grow":
            folder.write(at, folder.files[at] + folder.fresh(rng.integers(1, 20)))
        elif action == "edit":  # rows that were removed by themselves leave the file too
            left = [n for n in folder.files[at] if n in held or n not in ever]
            if 0 < len(folder.files[at]) - len(left) <= 4 < len(left):
                folder.write(at, left)
        elif action == "save":
            model.save(folder.path / "model.qkm")
            model = qkanc.load(folder.path / "model.qkm")
        else:
            if what == "rows":
                choice = folder.fresh(2) if action == "add" else sorted(ever)
                numbers = rng.choice(choice, rng.integers(1, 3), replace=False).tolist()
                rows = picked(POOL, numbers)
            else:
                rows, numbers = folder.given(what, at)
            # That rows were ever added is taken on trust, unless their file begins with a batch.
            if action == "remove" and any(
                f[0] not in ever for f in folder.files if f[0] in numbers
            ):
                continue
            try:
                model = model.update(**{action: rows})
            except qkanc.InputError:
                continue
            held = held | {*numbers} if action == "add" else held - {*numbers}
            ever |= held - {*kept}
            assert_as_fresh(model, text, picked(POOL, sorted(held)), 1e-8)


def test_a_folder_that_grows_adds_only_what_is_new(tmp_path):
    """The property above would also hold if every step were refused."""
    text, folder = source(), Folder(tmp_path)
    folder.write(0, folder.fresh(200))
    model, counts = trained(text, folder.given("file", 0)[0]), Counter()
    for day in 1, 2, 3:
        folder.write(day, folder.fresh(200))
        folder.write(0, folder.files[0] + folder.fresh(5))
        pattern, numbers = folder.given("glob", 0)
        with pytest.warns(qkanc.RowsWarning, match="in the model already, and were passed over"):
            model = model.update(pattern)
        counts.update(each.tally.rows for each in model.batches)
        assert_as_fresh(model, text, picked(POOL, numbers))
    assert counts == {5: 3, 200: 3}
    left = model.update(remove=[folder.given("file", at)[0] for at in (0, 2)])
    assert_as_fresh(left, text, picked(POOL, folder.files[1] + folder.files[3]))


def test_a_file_whose_newest_rows_are_on_top(tmp_path):
    text, folder = source(), Folder(tmp_path)
    folder.write(0, folder.fresh(200))
    model = trained(text, folder.given("file", 0)[0])
    for _ in range(2):
        folder.write(0, folder.fresh(30) + folder.files[0])
        model = model.update(folder.given("file", 0)[0])
    assert_as_fresh(model, text, picked(POOL, folder.files[0]))

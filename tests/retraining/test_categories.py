"""A model gains categories, and is then the model of a fresh compile that has them."""

import numpy as np
import pytest

import qkanc
from tests.retraining.support import (
    NUMBERS,
    WITH_CLASS,
    assert_as_fresh,
    batch,
    joined,
    picked,
    refused,
    source,
    trained,
)

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.RowsWarning")

OPEN = NUMBERS + ", kind"
ALL = ["amber", "blue", "green", "pink", "red"]


def with_categories(seed, *categories):
    rows = batch(seed)
    for at, category in enumerate(categories):
        rows["kind"][at::5] = category
        rows["y"][at::5] += 1
    return rows


@pytest.mark.parametrize(
    "options",
    [
        {"layers": "spline"},
        {"layers": "deep", "data": "weight = w"},
        {"outputs": "label in [0, 1, 2]: class", "data": "test = holdout(0.2)"},
    ],
)
def test_batches_come_and_go_while_categories_are_gained(options, tmp_path):
    text, path = source(inputs=OPEN, **options), tmp_path / "model.qkm"
    fresh = source(inputs=f"{OPEN} in {ALL}: class".replace("'", '"'), **options)
    batches = [batch(0), with_categories(1, "pink"), with_categories(2, "amber", "pink")]
    model = trained(text, batches[0]).update(remove=picked(batches[0], [3]))
    with pytest.warns(qkanc.RowsWarning, match="`kind` gains the category `pink`"):
        model.update(batches[1]).save(path)
    model = qkanc.update(path, batches[2])
    assert_as_fresh(model, fresh, picked(joined(*batches), np.arange(600) != 3), 1e-11)
    for rows in batches:
        with refused("in the model already|but for row 4, which was removed"):
            model.update(rows)
    model = qkanc.load(path).update(remove=batches[0]).update(remove=batches[1])
    assert_as_fresh(model, fresh, batches[2], 1e-11)
    assert len(model.fitted.statistics["train"].batches) == 1


def test_a_new_category_is_learnt_with_the_defaults():
    text = "model { inputs a, b, kind; outputs y; layer * -> 1 }"
    first, later, test = batch(0), with_categories(1, "pink"), with_categories(2, "pink")
    first["kind"][:9], later["kind"][1:3] = None, ["RED", "Pink"]
    model, fresh = trained(text, first).update(later), trained(text, joined(first, later))
    assert model.fitted.network.inputs[2].categories == fresh.fitted.network.inputs[2].categories
    assert model.score(test)["mse"] == pytest.approx(fresh.score(test)["mse"], rel=0.05)


def test_numbers_as_categories_and_two_classes_at_once():
    def rows(seed, *codes):
        return with_categories(seed, *["pink"] * (seed > 0)) | {"z": np.resize(codes, 200)}

    model = trained(source("deep", "a in [0, 1], z: class, kind"), rows(0, 4.0))
    model = model.update(rows(1, 9.0, 4.0, -1.5))
    fresh = source("deep", "a in [0, 1], z: class, kind")
    assert_as_fresh(model, fresh, joined(rows(0, 4.0), rows(1, 9.0, 4.0, -1.5)))


def test_sites_that_met_other_categories_merge():
    text = source(inputs=OPEN)
    base, batches = (
        trained(text, batch(0)),
        [with_categories(1, "pink"), with_categories(2, "amber")],
    )
    merged = qkanc.merge(base, *(base.update(rows, decay=0) for rows in batches))
    assert_as_fresh(merged, text, joined(batch(0), *batches))
    assert_as_fresh(merged.update(remove=batch(0)), text, joined(*batches))
    with refused("`kind` has the categories"):
        qkanc.merge(merged, trained(text, with_categories(3, "amber", "pink")))


def test_declared_categories_grow_only_with_the_file():
    model, rows = trained(source(inputs=WITH_CLASS), batch(0)), with_categories(1, "blue", "pink")
    with refused("row 2: `kind` is `pink` here, which is not among its declared.*--file"):
        model.update(rows, clamp=True)
    wider = source(inputs=WITH_CLASS.replace('"]', '", "pink"]'))
    assert_as_fresh(model.update(rows, source=wider), wider, joined(batch(0), rows))


def test_no_category_is_gained_that_held_rows_might_have():
    text = source(inputs=OPEN, objective="mse(train) + mse(validation)")
    model = trained(text, batch(0), validation=with_categories(1, "pink"))
    with refused(
        "`kind` cannot gain categories such as `pink`: 40 of the model's `validation` rows"
    ):
        model.update(with_categories(2, "pink"))


def test_a_column_of_names_is_refused():
    names = np.array([f"name {number}" for number in range(2500)], object)
    with refused("a class may have 2,000"):
        trained(source(inputs=OPEN), batch(0)).update(batch(1, 2500) | {"kind": names})

"""The positive class and its threshold."""

import numpy as np
import pytest
from sklearn import metrics

import qkanc
from qkanc.sklearn import KANClassifier


def bad_above(model, rows, threshold):
    chances = model.predict_proba(rows)[:, list(model.classes).index("bad")]
    return np.where(chances > threshold, "bad", "good")


def test_the_file_sets_them_and_every_copy_keeps_them(lender, loans, tmp_path):
    expected = bad_above(lender, loans, 0.3)
    assert (expected != bad_above(lender, loans, 0.5)).any()
    assert list(lender.classes) == ["good", "bad"]
    for model in lender, lender.for_prediction():
        model.save(tmp_path / "m.qkm")
        model = qkanc.load(tmp_path / "m.qkm")
        assert (model.positive, model.threshold) == ("bad", 0.3)
        assert (model.predict(loans) == expected).all()
    figures = lender.score(loans)
    assert (figures["positive_class"], figures["threshold"]) == ("bad", 0.3)
    recall = metrics.recall_score(loans["status"], expected, pos_label="bad")
    assert figures["recall"] == pytest.approx(recall)


def test_the_other_class_can_be_made_positive_afterwards(lender, loans):
    model, is_good = lender.with_threshold(0.8, "good"), loans["status"] == "good"
    assert (model.predict(loans) == bad_above(lender, loans, 0.2)).all()
    assert lender.with_threshold(positive="good").threshold == 0.7
    chances, figures = lender.predict_proba(loans)[:, 0], model.score(loans)
    assert figures["precision"] == pytest.approx(metrics.precision_score(is_good, chances > 0.8))
    expected = metrics.average_precision_score(is_good, chances)
    assert figures["average_precision"] == pytest.approx(expected)
    total = model.baseline + model.contributions(loans).sum(axis=1)
    assert model.predictor.probabilities(total[:, None])[:, 1] == pytest.approx(chances)


def test_an_update_keeps_them_unless_the_file_changes_them(lender, loans):
    assert lender.with_threshold(0.4).update(params={"cut": 0.3}).threshold == 0.4
    model = lender.update(params={"cut": 0.6})
    assert (model.predict(loans) == bad_above(model, loans, 0.6)).all()


def test_the_commands_take_them(lender, loans, loans_file, command):
    lender.save("m.qkm")
    expected = bad_above(lender, loans, 0.1)
    lines = command("predict", "m.qkm", loans_file, "--threshold", 0.1).replace('"', "").split()
    assert lines[1:] == list(expected)
    figures = command.json("score", "m.qkm", loans_file, "--positive", "good", "--threshold", 0.9)
    assert figures["positive_class"] == "good"
    assert figures["accuracy"] == pytest.approx(np.mean(expected == loans["status"]))
    for wrong in "30", "0", "nan":
        assert "between 0 and 1" in command(
            "score", "m.qkm", loans_file, "--threshold", wrong, status=2
        )
    assert "`bad`" in command("predict", "m.qkm", loans_file, "--positive", "baad", status=2)


def test_the_exports_honour_them(lender, loans):
    expected, exported = list(lender.predict(loans)), {}
    exec(lender.export("python"), exported)
    rows = [{"x1": a, "x2": b} for a, b in zip(loans["x1"], loans["x2"], strict=True)]
    assert list(map(exported["predict"], rows)) == expected
    module = lender.to_torch()
    assert [module.classes[at] for at in module.predict(module.encode(loans))] == expected


def test_the_estimator_honours_a_threshold(loans):
    x, y = np.column_stack([loans["x1"], loans["x2"]]), loans["status"]
    fitted = KANClassifier((), threshold=0.8).fit(x, y)
    assert (fitted.predict(x) == np.where(fitted.predict_proba(x)[:, 1] > 0.8, "good", "bad")).all()
    with pytest.raises(qkanc.InputError, match="3 classes"):
        KANClassifier((), threshold=0.8).fit(x, np.arange(len(x)) % 3)


@pytest.mark.parametrize(
    ("written", "label", "labels"),
    [("0", 0, [0, 1]), ("false", False, [False, True]), ("2.5", 2.5, [2.5, 4.0])],
)
def test_a_class_may_be_a_number_or_a_truth(written, label, labels, loans):
    rows = {**loans, "status": np.where(loans["status"] == "bad", *labels)}
    source = f"model {{ outputs status: class; positive = {written}; layer * -> 1 }}"
    model = qkanc.compile(source=source, train=rows).solve()
    assert model.positive == model.classes[1] == label
    assert np.mean(model.predict(rows) == rows["status"]) > 0.75


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('outputs status: class; positive = "late"', "not a class of `status`"),
        ("outputs status: class; threshold = 1", "between 0 and 1"),
        ("outputs x1; threshold = 0.3", "is a number"),
    ],
)
def test_a_wrong_setting_is_refused(body, message, loans):
    with pytest.raises(qkanc.InputError, match=message):
        qkanc.compile(source=f"model {{ {body} }}", train=loans)

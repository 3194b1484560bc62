"""AUC, average precision and log loss, against scikit-learn's."""

from functools import reduce

import numpy as np
import pytest
from sklearn import metrics

from qkanc.model.class_metrics import ClassSums, class_sums


def drawn(rows, classes, steps=None):
    random = np.random.default_rng(0)
    odds = np.exp(3 * random.normal(size=(rows, classes)))
    odds = np.ceil(odds.clip(max=steps)) if steps else odds
    chances = odds / odds.sum(axis=1, keepdims=True)
    truth = (chances.cumsum(axis=1) < random.random((rows, 1))).sum(axis=1)
    return truth, chances, random.integers(0, 4, rows) / 2


def in_batches(truth, chances, weights, count):
    for at in np.array_split(np.arange(len(truth)), count):
        own = None if weights is None else weights[at]
        yield class_sums(truth[at], chances[at].argmax(axis=1), chances[at], own)


def expected(truth, chances, weights):
    marks, own = np.eye(chances.shape[1])[truth], slice(1 if chances.shape[1] == 2 else 0, None)
    ranked = marks[:, own], chances[:, own]
    return {
        "auc": metrics.roc_auc_score(*ranked, sample_weight=weights),
        "average_precision": metrics.average_precision_score(*ranked, sample_weight=weights),
        "logloss": metrics.log_loss(truth, chances, sample_weight=weights),
    }


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("steps", [None, 3])
@pytest.mark.parametrize("classes", [2, 4])
def test_ties_weights_and_batches(classes, steps, is_weighted):
    truth, chances, weights = drawn(500, classes, steps)
    rows = truth, chances, weights if is_weighted else None
    found = reduce(ClassSums.pooled, in_batches(*rows, 3)).figures()
    assert {key: found[key] for key in expected(*rows)} == pytest.approx(expected(*rows), abs=1e-12)


def test_many_rows_take_bounded_memory_in_any_order():
    truth, chances, _ = drawn(200_000, 2)
    parts = list(in_batches(truth, chances, None, 4))
    sums, backwards = (reduce(ClassSums.pooled, each) for each in (parts, parts[::-1]))
    assert sums.rankings[1].shift
    assert len(sums.rankings[1].keys) <= 2**17
    found = sums.figures()
    assert found == pytest.approx(backwards.figures(), abs=1e-14)
    for key, value in expected(truth, chances, None).items():
        assert found[key] == pytest.approx(value, abs=1e-5)


def test_a_class_with_no_rows_is_left_out():
    truth, chances, _ = drawn(100, 3)
    found = next(in_batches(truth % 2, chances, None, 1)).figures()
    each = [metrics.roc_auc_score(truth % 2 == at, chances[:, at]) for at in (0, 1)]
    assert found["auc"] == pytest.approx(np.mean(each))
    assert next(in_batches(0 * truth, chances, None, 1)).figures()["auc"] is None


def test_a_model_is_scored_by_its_probabilities(lender, loans):
    truth = (loans["status"] == "bad").astype(int)
    wanted, found = expected(truth, lender.predict_proba(loans), None), lender.score(loans)
    assert {key: found[key] for key in wanted} == pytest.approx(wanted)

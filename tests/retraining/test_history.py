"""The error on each new batch, the history that keeps it, and the warnings that follow from it."""

import json
import warnings
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import qkanc
from qkanc.cli.main import main
from qkanc.model.history import MOST_ENTRIES, BatchError
from qkanc.model.model_file import write_members
from qkanc.retraining.monitoring import Monitor
from tests.retraining.support import batch, joined, picked, refused, source, trained
from tests.support.tables import write_csv

FINE = "layer * -> * { curve = bezier(3) }"
pytestmark = pytest.mark.filterwarnings("ignore::qkanc.QkancWarning")


@pytest.fixture(scope="module")
def first():
    return trained(source(FINE), batch(0, 500))


def rms(misses, weights=None):
    return np.sqrt(np.average(np.square(misses).reshape(len(misses), -1).mean(1), weights=weights))


def followed(model, batches, **options):
    """The last model, and the numbers from 1 of the batches that were warned of, with the words."""
    said = {}
    for number, rows in enumerate(batches, 1):
        with warnings.catch_warnings(record=True, action="always") as caught:
            model = model.update(rows, **options)
        for each in caught:
            if each.category is not qkanc.RowsWarning:
                said[number] = each.message
    return model, said


@pytest.mark.parametrize("layers", ["spline", "deep"])
@pytest.mark.parametrize("shift", [0, 50])
def test_the_error_is_the_old_models_on_all_the_new_rows(layers, shift):
    text = source(layers, outputs="y, z", data="weight = w; test = holdout(0.2)")
    model, new = trained(text, batch(0)), batch(1, shift=shift)
    wanted = np.column_stack([new["y"], new["z"]])
    found = model.update(new, decay=0.5).batches[0].error
    assert found.rows == 200
    assert found.error == pytest.approx(rms(model.predict(new) - wanted, new["w"]), rel=1e-9)


def test_the_control_predicts_the_mean_of_the_old_rows(first):
    new = batch(2, shift=1)
    mean = joined(batch(0, 500), batch(1))["y"].mean()
    model = first.update(batch(1)).update(new)
    assert model.batches[0].error.control == pytest.approx(rms(new["y"] - mean), rel=1e-9)
    assert model.history[-1].control == pytest.approx(rms(new["y"] - mean), rel=1e-3)


def test_the_error_of_rows_under_logloss():
    text = source(FINE, outputs="label: class", data="weight = w", objective="logloss(train)")
    model, new = trained(text, old := batch(0)), batch(1)
    chances, shares = model.predict_proba(new), np.bincount(old["label"], old["w"])
    shares, weights = shares / shares.sum(), new["w"]
    found = model.update(new).batches[0].error
    own = chances[np.arange(200), new["label"]]
    assert found.error == pytest.approx(np.average(-np.log(own), weights=weights))
    assert found.control == pytest.approx(np.average(-np.log(shares[new["label"]]), None, weights))
    hits = model.predict(new) == new["label"]
    assert found.accuracy == pytest.approx(np.average(hits, weights=weights))


def test_a_steady_stream_is_quiet_and_its_history_is_bounded(first, tmp_path):
    rng = np.random.default_rng(0)
    batches = [batch(seed, int(rng.integers(20, 1000))) for seed in range(1, 131)]
    for rows in batches:
        rows["y"] += 0.1 * rng.standard_t(3, len(rows["y"]))
    model, said = followed(trained(source(FINE), batches[0]), batches[1:])
    assert not said
    assert [each.rows for each in model.history] == [len(b["y"]) for b in batches[-MOST_ENTRIES:]]
    model.save(tmp_path / "model.qkm")
    assert qkanc.load(tmp_path / "model.qkm").fitted.history == model.fitted.history
    assert model.problem().solve().history == model.history
    assert model.for_prediction().history == first.history == ()


@pytest.mark.parametrize("steady", [0, 12])
def test_a_change_is_reported_once_at_its_second_batch(first, steady):
    batches = [batch(n + 1, shift=0.8 * (n >= steady)) for n in range(steady + 8)]
    model, said = followed(first, batches)
    assert list(said) == [steady + 2]
    assert isinstance(said[steady + 2], qkanc.DriftWarning)
    assert "--decay" in str(said[steady + 2])
    assert [n for n, each in enumerate(model.history, 1) if each.drifted] == [steady + 2]


def test_a_sliding_window_is_watched_too(first):
    model = first.update(batch(1)).update(batch(2)).update(batch(3, shift=1), batch(1))
    with pytest.warns(qkanc.DriftWarning):
        model = model.update(batch(4, shift=1), batch(2))
    assert len(model.history) == 2


@pytest.mark.parametrize(("errors", "alarms"), [([1e3, 1], []), ([2, 2], [21]), ([0.5, 0.5], [])])
def test_without_statistics_only_a_lasting_rise_is_drift(first, errors, alarms):
    monitor = Monitor(replace(first.fitted, statistics={}))
    found = [monitor.add(BatchError(500, e, 9.0), None) for e in [1.0] * 20 + errors + errors[1:]]
    assert [at for at, each in enumerate(found) if each.drifted] == alarms
    assert ["--remove" in str(each) for each in monitor.warnings] == [False] * len(alarms)


def test_rows_that_leave_or_are_few_are_not_in_the_history(first):
    model = first.update(batch(1, 100)).update(batch(2, 150)).update(batch(3, 15))
    assert model.batches[0].error.rows == 15
    assert [each.rows for each in model.history] == [100, 150]
    assert model.update(remove=batch(1, 100)).history == model.history[1:]
    assert model.update(remove=batch(3, 15)).history == ()
    assert model.update(remove=picked(batch(2, 150), slice(40))).history == ()
    assert model.update(add_validation=batch(4)).history == model.history


def test_sites_forget_the_history_and_a_merge_joins_theirs(first):
    base = first.update(batch(1))
    north, south = (base.update(batch(n, 100 * n), decay=0) for n in (2, 3))
    both = qkanc.merge(north, south)
    assert [each.rows for each in both.history] == [200, 300]
    assert both.update(remove=batch(2, 200)).history == south.history


@pytest.mark.parametrize(
    ("layers", "outgrown"), [("", "layers"), ("layer * -> *", "curves"), (FINE, None)]
)
def test_a_fresh_fit_is_suggested_once_and_only_if_it_would_choose_anew(layers, outgrown):
    model = trained(source(layers), batch(0, 30))
    said = followed(model, [batch(seed, 60) for seed in range(1, 9)])[1]
    assert list(said) == ([4] if outgrown else [])
    for each in said.values():
        assert isinstance(each, qkanc.RefitWarning)
        assert f"{outgrown} were chosen for 30 rows, and it now holds 270" in str(each)
    assert not followed(model, [batch(seed, 60) for seed in range(1, 9)], decay=0.5)[1]


def test_without_statistics_a_fresh_fit_is_suggested_at_each_doubling():
    model = trained(source(FINE, outputs="label: class", objective="logloss(train)"), batch(0))
    said = followed(model, [batch(seed, 100) for seed in range(1, 8)])[1]
    assert list(said) == [2, 6]
    assert all(isinstance(each, qkanc.RefitWarning) for each in said.values())


@pytest.mark.parametrize(
    "wrong",
    [{"watched": 2}, {"evidence": -1}, {"fingerprints": []}, {"entries": [[0, 1, 1, None, False]]}],
)
def test_a_wrong_history_is_refused(first, tmp_path, wrong):
    first.update(batch(1)).save(path := tmp_path / "model.qkm")
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    description = json.loads(members["model.json"])
    description["history"] |= wrong
    write_members(members | {"model.json": json.dumps(description).encode()}, path)
    with refused("not a whole qkanc model .*history"):
        qkanc.load(path)


def test_the_command_reports_errors_drift_and_exactness(first, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    first.save("model.qkm")
    for seed in 1, 2:
        write_csv(tmp_path / f"{seed}.csv", batch(seed, shift=1))
    error = rms(first.predict(batch(1)) - batch(1, shift=1)["y"])
    assert main(["update", "model.qkm", "--add", "1.csv"]) == 0
    assert f"{error:.5g}" in (out := capsys.readouterr().out)
    assert "approximate" not in out
    assert main(["update", "model.qkm", "--add", "2.csv", "--json"]) == 0
    out, err = capsys.readouterr()
    report = json.loads(out)
    assert "2.csv: the stream has drifted" in err
    assert (report["exact"], report["measure"]) == (True, "rmse")
    assert report["batches"][0]["drifted"] is True
    wanted = [error, report["batches"][0]["error"]]
    assert [each["error"] for each in report["history"]] == pytest.approx(wanted, rel=1e-3)


def test_a_model_without_statistics_says_that_it_is_approximate(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = source(FINE, outputs="label: class", objective="logloss(train)")
    trained(text, batch(0)).save("model.qkm")
    for seed in 1, 2:
        write_csv(tmp_path / f"{seed}.csv", batch(seed))
    assert main(["update", "model.qkm", "--add", "1.csv"]) == 0
    assert "approximate" in capsys.readouterr().out
    assert main(["update", "model.qkm", "--add", "2.csv", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["exact"], report["measure"], len(report["history"])) == (False, "logloss", 2)

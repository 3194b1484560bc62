"""Cross-validation."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import qkanc
from qkanc.base.errors import Note
from qkanc.data import open_source
from qkanc.data.folds import folds
from qkanc.solvers.dwave.declarations import Remote
from qkanc.training import folds as training
from tests.support.tables import smooth_rows

MODEL = "model { outputs y1; layer * -> 1 }"


@pytest.fixture
def parts(monkeypatch):
    """The rows that each fold is trained and scored on, as frames."""
    found = []

    def watched(*arguments):
        for pair in folds(*arguments):
            tables = (e.select(dict.fromkeys(e.names, "number")).whole() for e in pair)
            found.append([pd.DataFrame(each.columns) for each in tables])
            yield pair

    monkeypatch.setattr(training, "folds", watched)
    return found


def test_each_fold_is_a_training_of_its_own(parts):
    rows = smooth_rows(203)
    found = qkanc.compile(source=MODEL, train=rows).cross_validate(4)
    assert sorted(pd.concat(held for _, held in parts)["x1"]) == sorted(rows["x1"])
    errors, trivial = [], []
    for rest, held in parts:
        assert len(held) in (50, 51)
        assert sorted([*rest["x1"], *held["x1"]]) == sorted(rows["x1"])
        errors.append(qkanc.compile(source=MODEL, train=rest).solve().score(held)["rmse"])
        trivial.append(np.sqrt(np.mean((held["y1"] - rest["y1"].mean()) ** 2)))
    assert [each.metrics["rmse"] for each in found.folds] == errors
    assert found.mean["rmse"] == pytest.approx(np.mean(errors))
    assert found.spread["rmse"] == pytest.approx(np.std(errors, ddof=1))
    assert found.trivial["rmse"] == pytest.approx(np.mean(trivial))


@pytest.mark.parametrize(
    ("pick", "way", "dealing"), [("last", 1, "in order"), ("first", -1, "in reverse")]
)
def test_time_order_is_kept_and_the_test_rows_take_no_part(parts, pick, way, dealing):
    rows = smooth_rows(200) | {"t": np.arange(200.0)[::way]}
    source = f"""data {{ test = holdout(0.2, pick = {pick}) }}
        model {{ outputs y1; ignore t; layer 2 -> 1 }}"""
    assert qkanc.compile(source=source, train=rows).cross_validate(3).dealing == dealing
    assert [[sorted(each["t"]) for each in pair] for pair in parts] == [
        [list(range(start)), list(range(start, start + 40))] for start in (40, 80, 120)
    ]


@pytest.mark.parametrize("pick", ["random", "last"])
def test_validation_rows_are_learnt_from_but_not_those_of_the_future(monkeypatch, pick):
    def watched(task, solver):
        seen.append(task.sets["validation"].whole().columns["x1"].max())
        return trained(task, solver)

    seen, trained = [], training._trained
    monkeypatch.setattr(training, "_trained", watched)
    source = f"""data {{ validation = holdout(0.2, pick = {pick}) }}\n{MODEL}
        minimize mse(train) + mse(validation) + auto * roughness"""
    rows = smooth_rows(150) | {"x1": np.arange(150.0)}
    qkanc.compile(source=source, train=rows).cross_validate(2)
    assert seen == [39, 79] if pick == "last" else seen[0] == seen[1] > 120


def test_copies_of_a_row_stay_together(parts):
    rows = {name: np.tile(cells, 2) for name, cells in smooth_rows(100).items()}
    assert qkanc.compile(source=MODEL, train=rows).cross_validate(3).dealing == "grouped"
    assert sum(len(held) for _, held in parts) == 200
    assert not any({*rest["x1"]} & {*held["x1"]} for rest, held in parts)


def test_a_cycle_in_the_rows_does_not_fall_into_one_fold():
    for _, held in folds(open_source({"day": np.arange(700) % 7}), 7, "random", 0, {}):
        assert len(set(held.select({"day": "number"}).whole().columns["day"])) == 7


def test_the_trivial_model_follows_the_loss(parts):
    rows = smooth_rows() | {"years": np.resize([0.5, 1, 4], 200)}
    rows["y1"] = np.random.default_rng(0).poisson(np.exp(rows["y1"]) * rows["years"])
    found = qkanc.compile(source=f"data {{ exposure = years }}\n{MODEL}", train=rows)
    (fold, _), (rest, held) = found.cross_validate(2).folds, parts[0]
    counts = held["years"] * rest["y1"].sum() / rest["years"].sum()
    assert fold.trivial["poisson"] == pytest.approx(
        metrics.mean_poisson_deviance(held["y1"], counts)
    )
    assert fold.metrics["poisson"] < fold.trivial["poisson"]


def test_the_command_then_saves_the_usual_model(command, loans_file):
    with open(loans_file, "a") as file:
        file.write("0.5,0.5,rare\n")
    Path("m.qkan").write_text("model { outputs status: class; layer * -> * }")
    words = "run", "m.qkan", "--train", loans_file
    found = command.json(*words, "--folds", 3)["cross_validation"]
    assert sum(each["metrics"]["rows"] for each in found["folds"]) == 301
    assert found["mean"]["auc"] > 0.7 > found["trivial"]["auc"] == 0.5
    assert "trivial model" in command(*words, "--folds", 2, "-o", "again.qkm")
    command(*words, "-o", "plain.qkm")
    assert Path("plain.qkm").read_bytes() == Path("m.qkm").read_bytes()
    for wrong in 1, 200:
        assert "from 2 to 100" in command(*words, "--folds", wrong, status=2)


def test_a_paid_solver_is_not_used(monkeypatch):
    monkeypatch.setattr(Remote, "connect", lambda _: pytest.fail("it would spend D-Wave time"))
    problem = qkanc.compile(source=MODEL, train=smooth_rows(), solver="qpu")
    with pytest.warns(Note, match="`lattice` stands in"):
        assert problem.cross_validate(2).solver == "lattice"
    with pytest.raises(qkanc.InputError, match="no table"):
        pickle.loads(pickle.dumps(problem)).cross_validate(2, "lattice")

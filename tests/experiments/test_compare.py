"""`qkanc compare` and `qkanc paper`."""

import csv
import json
import sys
from pathlib import Path
from time import process_time

import numpy as np
import pytest

import qkanc
from qkanc.api.checking import read_spec, task_of
from qkanc.cli.main import main
from qkanc.curves.basis import basis_matrix
from qkanc.curves.bezier import Bezier
from qkanc.curves.bspline import BSpline
from qkanc.experiments.arena import Arena, Goal
from qkanc.experiments.trials import LEARNING_RATES
from tests.support.tables import smooth_rows, write_csv

pytest.importorskip("torch")

ADDITIVE = """
    data { train = table("rows.csv"); test = table("test.csv") }
    model { ignore x3; outputs y1; layer * -> 1 { curve = bezier(3) } }
    minimize mse(train)
"""
QUICK = ("--solver", "lattice", "--seeds", "1", "--steps", "300", "--seconds", "100000")
DEEP = "layer * -> 2 { curve = bezier(2) }; layer 2 -> * { curve = bezier(2) }"
SILU = "layer * -> 2 { curve = bspline(3, base = silu) }; layer 2 -> * { curve = bspline(3) }"
SHAPED = (
    "layer * -> * { curve = bezier(3); edge a -> * { shape = increasing; curve = bspline(3) } }"
)


def mixed_rows(count, seed):
    random = np.random.default_rng(seed)
    a, b, w = random.random((3, count))
    kind = random.choice(["p", "q", "r"], count)
    y = 5000 + 40 * a * (1 + b) + 9 * (kind == "p") + random.normal(size=count)
    three = np.digitize(y + 9 * random.normal(size=count), [5020, 5040])
    return {"a": a, "b": b, "kind": kind, "w": w, "y": y, "two": three % 2, "three": three}


@pytest.mark.parametrize(
    ("outputs", "layers", "data", "objective"),
    [
        ("y", DEEP, "", "mse(train) + 0.9 * mse(validation) + 1e-3 * roughness + 0.01 * ridge"),
        ("y, two", SILU, "weight = w", "mse(train) + 2 * mse(validation) + auto * roughness"),
        ("y", SHAPED, "weight = w", "mse(train) + 1e-4 * roughness"),
        ("y", DEEP, "", "mse(train) + 1e-5 * roughness + 3 * edges"),
        ("two: class", DEEP, "", "logloss(train) + 1e-3 * roughness"),
        ("three: class", SILU, "weight = w", "logloss(train) + 0.5 * logloss(validation)"),
        ("three: class", DEEP, "", "mse(train) + 1e-3 * ridge"),
    ],
)
def test_torch_minimises_the_compilers_objective(outputs, layers, data, objective):
    from qkanc.experiments.torch_fit import TorchFit

    model = f"model {{ inputs a, b, kind; outputs {outputs}; {layers} }}"
    spec = read_spec(None, f"data {{ {data} }}\n{model}\nminimize {objective}")
    task = task_of(spec, {"train": mixed_rows(150, 0), "validation": mixed_rows(50, 1)})
    goal = Goal.of((problem := qkanc.Problem(task)).solve().fitted, problem)
    fit = TorchFit(goal, Arena.of(spec, task, process_time, None).tables)
    fit.points = fit.random_points(0) + 0.2 * np.random.default_rng(0).normal(size=len(fit.points))
    expected = (goal.value(fit.points) - goal.objective.constant) / goal.objective.loss.variance
    assert fit.backward(fit.whole()) == pytest.approx(expected, rel=1e-4)
    random = np.random.default_rng(0)
    assert fit.backward([fit.draw(random)]) == pytest.approx(expected, rel=0.05)
    batches = fit.minibatches(random)
    mean = np.mean([fit.backward([next(batches)]) for _ in range(60)])
    assert mean == pytest.approx(expected, rel=0.05)


def write_tables(test_seed=1):
    write_csv(Path("test.csv"), smooth_rows(50, inputs=3, seed=test_seed))
    write_csv(Path("rows.csv"), rows := smooth_rows(400, inputs=3))
    return rows


def test_every_method_meets_least_squares(command):
    rows = write_tables()
    result = command("compare", *QUICK, "--solver", "neal(reads = 5, jobs = 3)", source=ADDITIVE)
    methods = {each["method"]: each for each in result["methods"]}
    assert len(methods) == 11
    basis = np.hstack([np.vander(rows[name], 4) for name in ("x1", "x2")])
    least = np.mean((basis @ np.linalg.lstsq(basis, rows["y1"])[0] - rows["y1"]) ** 2)
    assert methods["least squares"]["objective"]["median"] == pytest.approx(least, rel=1e-6)
    assert methods["L-BFGS, full batch"]["objective"]["median"] == pytest.approx(least, rel=1e-2)
    for each in methods.values():
        (run,) = each["runs"]
        assert run["objective"] == pytest.approx(run["metrics"]["train"]["mse"], rel=1e-6)
        assert run["objective"] <= 1.05 * methods["lattice"]["objective"]["median"]
        assert run["preparation"] < run["arrival"] <= run["preparation"] + run["solving"]
    assert methods["SGD, minibatch"]["runs"][0]["details"]["learning_rate"] in LEARNING_RATES
    retrained = {each["method"]: each for each in result["retraining"]["methods"]}
    assert retrained["lattice"]["arrived"] == retrained["Adam, full batch"]["arrived"] == 4
    assert (
        json.loads(Path("model-compare/results.json").read_text())["methods"] == result["methods"]
    )
    with open("model-compare/table.csv") as file:
        assert [row["method"] for row in csv.DictReader(file)] == list(methods)
    assert [Path(name).read_bytes()[1:4] for name in result["files"][2:]] == [b"PNG"] * 3


def test_test_rows_play_no_part(command):
    def runs(test_seed):
        write_tables(test_seed)
        words = "compare", *QUICK, "--optimisers", "adam", "--no-retraining"
        found = [each["runs"][0] for each in command(*words, source=ADDITIVE)["methods"][2:]]
        return [(run["objective"], run["details"]) for run in found]

    assert runs(1) == runs(2)


def test_a_method_that_never_arrives_says_so(command, capsys):
    write_tables()
    words = ["compare", *QUICK, "--steps", "2", "--optimisers", "sgd", "--no-retraining"]
    result = command(*words, source=ADDITIVE)
    assert result["fastest_gradient"] is None
    assert [each["seconds"]["arrival"]["median"] for each in result["methods"][2:]] == [None] * 2
    assert main(words) == 0
    assert "never" in capsys.readouterr().out


def test_without_torch_or_matplotlib_the_solvers_are_compared(command, monkeypatch, small_samplers):
    write_tables()
    for module in ("torch", "matplotlib.figure"):
        monkeypatch.setitem(sys.modules, module, None)
    result = command("compare", *QUICK, "--solver", "neal", "--strategy", "direct", source=ADDITIVE)
    assert [each["method"] for each in result["methods"]] == ["lattice", "least squares"]
    assert "[torch]" in result["notes"][0]
    assert "neal could not run" in result["notes"][1]
    assert len(result["files"]) == 2


def test_a_folder_of_other_files_is_left_alone(command, capsys):
    write_tables()
    Path("model.qkan").write_text(ADDITIVE)
    Path("results.json").write_text("mine")
    assert main(["compare", "-o", "."]) == 2
    assert "did not write" in capsys.readouterr().err
    assert Path("results.json").read_text() == "mine"


def test_the_papers_figures(command):
    small = "--rows", "2000", "--runs", "2", "--seeds", "1", "--optimisers", "none"
    result = command("paper", *small, "--solver", "neal(reads = 4, jobs = 3)")
    figures = result["figures"]
    assert figures["1"]["circle"]["methods"][0]["metrics"]["test"]["accuracy"]["median"] > 0.95
    assert figures["2"]["sph"]["retraining"]["batch_rows"] == 200
    assert figures["3"]["reg3b"]["methods"][-1]["r2"] == pytest.approx([0.9898] * 2, abs=0.005)
    assert len(figures["S1"]["reg1"]["methods"][0]["seconds"]) == 4
    assert [Path(name).read_bytes()[1:4] for name in result["files"][1:]] == [b"PNG"] * 4


def test_a_rate_that_no_search_could_make_arrive_serves_every_seed(command):
    write_tables()
    words = *QUICK, "--seeds", "2", "--steps", "2", "--optimisers", "sgd", "--no-retraining"
    first, second = command("compare", *words, source=ADDITIVE)["methods"][-1]["runs"]
    assert first["details"]["learning_rate"] == second["details"]["learning_rate"]
    assert first["tuning"] == second["tuning"] and first["objective"] != second["objective"]


@pytest.mark.parametrize("curve", [BSpline(4), BSpline(1, degree=1), Bezier(3)], ids=str)
def test_hidden_curves_agree_with_their_bases_inside_and_outside_the_domain(curve):
    import torch

    from qkanc.experiments.torch_curves import quick_form

    random = np.random.default_rng(0)
    points, nodes = random.normal(size=(3, curve.size, 2)), random.uniform(-2, 3, (200, 3))
    expected = sum(basis_matrix(curve, nodes[:, k].copy()) @ points[k] for k in range(3))
    found = quick_form(curve)(torch.tensor(points).float(), torch.tensor(nodes).float())
    assert found.numpy() == pytest.approx(expected, abs=1e-3)

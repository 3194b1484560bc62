"""An answer from another machine becomes its model, or gets a clear error."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import dimod
import numpy as np
import openjij
import pytest

import qkanc
from qkanc.api.jobs import build
from qkanc.api.models import Model
from qkanc.solvers.adapter import DimodSampler
from tests.jobs.models import highs_with, problem_of, proven, source

ROWS = {"x": np.linspace(0, 1, 30), "y": np.linspace(1, -1, 30)}


def solved(kind, folder="build", stem="m"):
    """A build's files, its BQM, and the bits and the energy of its ground state."""
    paths = build(problem_of(kind), folder, stem, ["lp"], None).paths
    with open(paths["bqm"], "rb") as file:
        bqm = dimod.BQM.from_file(file)
    best = dimod.ExactSolver().sample(bqm).first
    return paths, bqm, [int(best.sample[label]) for label in bqm.variables], best.energy


def text_of(bits):
    return "".join(map(str, bits))


def decoded(command, content, *words):
    Path("answer").write_text(content if isinstance(content, str) else json.dumps(content))
    return command.json("decode", "answer", "-o", "out.qkm", *words)


def test_every_kind_of_answer_gives_the_optimum(command):
    paths, bqm, bits, optimum = solved("deep")
    problem, highs, poor = problem_of("deep"), highs_with(paths), [1] * len(bits)
    spins, own = [2 * bit - 1 for bit in bits], bits[: len(problem.hubo.variables)]
    samples = dimod.SampleSet.from_samples_bqm(([poor, bits], bqm.variables), bqm)
    by_index = dict(reversed(list(enumerate(bits))))
    counts = {text_of(poor): 900, text_of(bits[::-1]): 1}
    either = [bits, spins, own, [poor, bits], text_of(bits), by_index, counts]
    for answer in [*either, np.array([poor, bits], bool), samples, samples.samples()]:
        assert problem.decode(answer).objective.value == pytest.approx(optimum)

    proven(highs)
    for style in 0, 1, 4:
        highs.writeSolution(f"{style}.sol", style)
    assert problem.decode(Path("0.sol")).objective.value == pytest.approx(optimum)
    values = dict(zip(highs.allVariableNames(), bits, strict=False))
    chosen = [{"VarName": name, "X": 1} for name, bit in values.items() if bit]
    files = [
        *(Path(f"{style}.sol").read_text() for style in (0, 1, 4)),
        "# Objective value = 1\n" + "".join(f"{n} {b - 1e-9}\n" for n, b in values.items()),
        {"SolutionInfo": {"SolCount": 1}, "Vars": chosen},
        samples.change_vartype("SPIN", inplace=False).to_serializable(),
        f"{text_of(poor)}\r\n{text_of(bits)}\r\n",
        "\n".join(f"{spin:.3e}" for spin in spins),
    ]
    for answer in [*files, *either]:
        assert decoded(command, answer)["objective"]["value"] == pytest.approx(optimum), answer
    assert command.json("decode", text_of(bits), "-o", "out.qkm")["sampling"]["reads"] == 1
    assert "901 answers" in command("decode", "answer", "-o", "out.qkm")

    model, twin = qkanc.load("out.qkm"), problem.decode(bits)
    assert np.array_equal(model.predict(ROWS), twin.predict(ROWS))
    assert model.update(ROWS).objective == twin.update(ROWS).objective


def test_a_string_in_qiskits_order_gets_a_note(command):
    *_, bits, _ = solved("flat")
    command("decode", text_of(bits), "-o", "out.qkm")
    assert not command.err
    command("decode", text_of(bits[::-1]), "-o", "out.qkm")
    assert "backwards" in command.err


def test_one_seed_gives_openjij_the_same_model_twice(command):
    _, bqm, _, optimum = solved("flat")
    saved = []
    for _ in range(2):
        samples = openjij.SASampler().sample(bqm, num_reads=20, num_sweeps=20, seed=3)
        assert len(samples.aggregate()) > 1
        report = decoded(command, samples.to_serializable())
        assert report["objective"]["value"] == pytest.approx(optimum)
        saved.append((samples.record.sample.tobytes(), Path("out.qkm").read_bytes()))
    assert saved[0] == saved[1]

    sampler = DimodSampler(openjij.SASampler(), jobs=2, num_reads=2, num_sweeps=1)
    first, again = (problem_of("deep").solve(sampler, seed=1).fitted.levels for _ in range(2))
    assert np.array_equal(first, again)


def test_a_window_is_decoded_from_its_folder_alone(command):
    Path("m.qkan").write_text(source("window"))
    command("compile")
    command("compile", "--set", "unit=2", "-o", "other")
    Path("m.qkan").unlink()
    meanings = json.loads(Path("build/m.window.map.json").read_text())
    start = qkanc.load("build/m.window.frame.qkm")
    decoded(command, dict.fromkeys(meanings, 0))
    assert "no answer improves" in command.err
    assert "another BQM" in command("decode", "answer", "--build", "other", "-o", "x.qkm", status=2)

    # From a worse start, a window has something to find.
    worse = replace(start.fitted, levels=start.fitted.lattice.top - start.fitted.levels)
    fit = start.fitted.points + start.fitted.memory.offsets
    memory = replace(worse.memory, offsets=(fit - worse.points).astype(np.float32))
    Model(replace(worse, memory=memory)).save("worse.qkm")
    command("compile", "worse.qkm", "-o", "worse")
    with open("worse/worse.window.bqm", "rb") as file:
        bqm = dimod.BQM.from_file(file)
    samples = dimod.ExactSolver().sample(bqm)
    report = decoded(command, samples.to_serializable(), "--build", "worse")
    assert report["objective"]["value"] == pytest.approx(samples.first.energy)
    expected = worse.coordinates.copy()
    for label, meaning in json.loads(Path("worse/worse.window.map.json").read_text()).items():
        expected[meaning["point"]] += meaning["adds"] * samples.first.sample[label]
    model = qkanc.load("out.qkm")
    assert model.fitted.coordinates == pytest.approx(expected)
    assert (model.fitted.levels != worse.levels).any()
    assert model.fitted.points + model.fitted.memory.offsets == pytest.approx(fit, abs=1e-6)
    assert np.isfinite(model.update(ROWS).predict(ROWS)).all()


def test_a_wrong_answer_is_refused_and_nothing_is_written(command):
    paths, _, bits, _ = solved("flat")
    other_paths, other, *_ = solved("walls", "other")
    highs, foreign = highs_with(paths), highs_with(other_paths)
    highs.writeSolution("none.sol", 0)
    for name, each in ("own", highs), ("foreign", foreign):
        proven(each)
        each.writeSolution(f"{name}.sol", 0)
    highs.writeSolution("sparse.sol", 4)
    own = Path("own.sol").read_text()
    for content, said in [
        (Path("foreign.sol").read_text(), "another BQM"),
        (dimod.ExactSolver().sample(other).to_serializable(), "another BQM"),
        (Path("none.sol").read_text(), "no solution"),
        (own[: own.index("x4_")], "lacks 2"),
        (Path("sparse.sol").read_text()[:-12], "cut short"),
        (Path(paths["lp"]).read_text(), "no value"),
        (bits[1:], "5 values"),
        ({"0101": 3}, "4 values"),
        ([bits, bits[1:]], "differ in length"),
        ([0.5, *bits[1:]], "such as 0.5"),
        ([float("nan"), *bits[1:]], "such as nan"),
        ([0, -1, 1, 1, 1, 1], "both 0 and -1"),
        (dict(enumerate(bits, 1)), "indices"),
        ({"sample_data": 1}, "damaged"),
        ([None] * 6, "not a sample"),
        ("[0, 1", "not valid JSON"),
        ("x,y\n1,2", "not an answer"),
        ("", "no samples"),
    ]:
        Path("answer").write_text(content if isinstance(content, str) else json.dumps(content))
        error = command("decode", "answer", "-o", "out.qkm", status=2)
        assert said in error and "answer" in error, error
    assert "cannot read" in command("decode", "missing.sol", "-o", "out.qkm", status=2)
    assert "also an input" in command("decode", "own.sol", "-o", paths["frame"], status=2)
    assert "no build" in command("decode", "own.sol", "--build", ".", "-o", "out.qkm", status=2)
    shutil.copy(other_paths["frame"], paths["frame"])
    assert "has changed" in command("decode", "own.sol", "-o", "out.qkm", status=2)
    assert not Path("out.qkm").exists()


def test_among_several_builds_the_answer_must_fit_one(command):
    paths, bqm, bits, _ = solved("flat", stem="a.1")
    build(problem_of("flat", 1e11), "build", "b", [], None)
    assert decoded(command, dict(zip(bqm.variables, bits, strict=True)))["bqm"] == paths["bqm"]
    assert "fits 2 BQMs" in command("decode", text_of(bits), "-o", "out.qkm", status=2)
    assert decoded(command, bits, "--build", paths["bqm"])["bqm"] == paths["bqm"]
    bundle = build(problem_of("flat"), "jobs", "m", ["job"], None).paths["job"]
    assert decoded(command, bits, "--build", bundle)["bqm"] == bundle

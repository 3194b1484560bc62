"""The command and the API are one program, and the API is typed for its users."""

import inspect
import json
import os
import pydoc
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import dimod
import grimp
import numpy as np
import pandas as pd
import pytest

import qkanc
from tests.support.command import Command

ROOT = Path(__file__).parents[2]
MODELS = {
    "one layer": "model { outputs y; ignore big; layer * -> 1 }",
    "deep": "model { outputs y; ignore big; layer * -> 3; layer 3 -> 1 }",
    "classes": "model { outputs big: class; ignore y; layer * -> 1 }",
    "logloss": "model { outputs big; ignore y; layer * -> 1 }; minimize logloss(train)",
}


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["rows", "more"]):
        a, b, noise = np.random.default_rng(seed).random((3, 200)).round(2)
        y = a * b + noise / 2
        table = {"a": a, "b": b, "kind": np.where(noise > 0.5, "p", "q"), "y": y, "big": y > 0.5}
        pd.DataFrame(table).to_csv(f"{name}.csv", index=False)
    return Command(capsys)


def write_model(name):
    Path("m.qkan").write_text(
        'data { train = table("rows.csv"); test = holdout(0.2) }\n' + MODELS[name]
    )


def saved(model):
    model.save("api.qkm")
    return Path("api.qkm").read_bytes()


@pytest.mark.parametrize("name", MODELS)
def test_run_and_solve_write_the_same_bytes(command, name):
    write_model(name)
    command("run", "--seed", 3)
    assert saved(qkanc.compile("m.qkan", seed=3).solve()) == Path("m.qkm").read_bytes()
    command("run", "--solver", "neal(jobs = 2)", "--strategy", "stepwise", "-o", "neal.qkm")
    model = qkanc.compile("m.qkan").solve("neal(jobs = 2)", strategy="stepwise")
    assert saved(model) == Path("neal.qkm").read_bytes()


def test_updates_write_the_same_bytes(command):
    write_model("one layer")
    command("run")
    command("update", "m.qkm", "--add", "more.csv", "--decay", 0.5, "-o", "new.qkm")
    model = qkanc.load("m.qkm").update("more.csv", decay=0.5)
    assert saved(model) == Path("new.qkm").read_bytes()


@pytest.mark.parametrize("name", ["deep", "logloss"])
def test_a_window_is_listed_as_its_bqm(command, name):
    write_model(name)
    paths = command.json("compile", "--emit", "ir", "--emit", "hubo")
    with open(paths["bqm"], "rb") as file:
        bqm = dimod.BQM.from_file(file)
    bits = np.random.default_rng(0).integers(2, size=len(bqm.variables))
    sample = dict(zip(bqm.variables, bits, strict=True))
    terms = [line.split() for line in Path(paths["hubo"]).read_text().splitlines()[1:]]
    energy = sum(float(first) * np.prod([sample[bit] for bit in own]) for first, *own in terms)
    assert energy == pytest.approx(bqm.energy(sample))
    listing = Path(paths["ir"]).read_text()
    for label, meaning in json.loads(Path(paths["map"]).read_text()).items():
        assert f"({meaning['adds']:+.15g} d/d{label.split('.')[0]}) {label}\n" in listing


def test_every_option_is_named():
    assert "function search" in pydoc.render_doc(qkanc.search)
    for name in qkanc.__all__:
        thing = getattr(qkanc, name)
        methods = [each for key, each in vars(thing).items() if not key.startswith("_")]
        for function in filter(inspect.isfunction, [thing, *methods]):
            assert inspect.getfullargspec(function).varkw is None


def test_mypy_checks_a_users_file(tmp_path):
    (tmp_path / "user.py").write_text(
        "import qkanc\n"
        "model = qkanc.compile('m.qkan', train='t.csv').solve('neal').update(add='u.csv')\n"
        "qkanc.compile(trian='t.csv')\n"
        "model.update(decai=0.5)\n"
        "qkanc.lod('m.qkm')\n"
    )
    options = f"--config-file={ROOT / 'pyproject.toml'}", "--follow-imports=silent"
    words = sys.executable, "-m", "mypy", *options, f"--cache-dir={ROOT / '.mypy_cache'}", "user.py"
    environment = os.environ | {"MYPYPATH": str(ROOT)}
    said = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, check=False)
    errors = [line for line in said.stdout.decode().splitlines() if ": error:" in line]
    assert [line.split(":")[1] for line in errors] == ["3", "4", "5"]
    assert '"trian"' in errors[0]


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("qkanc", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("qkanc.api.models") < order.index("qkanc.cli.commands.run")

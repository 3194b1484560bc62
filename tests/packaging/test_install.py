"""Installed away from the checkout, the package still has its grammar and its library."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation"]


def run(*words, **options):
    return subprocess.run(words, check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_runs_an_example(route, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("qkanc", "grammar", "stdlib", "examples"):
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    if route == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=source)
        (wanted,) = (source / "dist").glob("*.whl")
    else:
        author = "-c", "user.name=qkanc", "-c", "user.email=qkanc@example.invalid"
        for words in (["init"], ["add", "."], [*author, "commit", "-m", "Copy"]):
            run("git", *words, cwd=source)
        wanted = f"git+{source.as_uri()}"
    run(*PIP, "--no-compile", "--target", site, wanted)
    shipped = {path.relative_to(site) for path in site.glob("qkanc/**/*.py")}
    assert shipped >= {path.relative_to(source) for path in source.glob("qkanc/**/*.py")}

    # Only the installed library knows this name, so the checkout's cannot stand in for it.
    with (site / "qkanc/stdlib/datasets.qkan").open("a") as library:
        library.write("def installed_rows = 2000\n")
    shutil.copy(ROOT / "examples/sph.qkan", tmp_path)
    words = "run", "--set", "rows=installed_rows", "--json"
    environment = os.environ | {"PYTHONPATH": str(site)}
    report = json.loads(run(site / "bin/qkanc", *words, cwd=tmp_path, env=environment))
    assert report["metrics"]["train"]["rows"] == 2000
    assert report["metrics"]["test"]["r2"] > 0.97

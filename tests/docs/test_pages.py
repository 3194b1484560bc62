"""Every code block of the README and the manual is run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from qkanc.api.vocabulary import BUILTINS
from qkanc.language import check_text

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\S*) ?(\S*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("MPLBACKEND", "Agg")
    shutil.copytree(ROOT / "examples", "examples")
    namespace = {"__name__": "__main__"}
    for kind, name, text in BLOCK.findall(page.read_text()):
        assert kind in {"qkan", "sh", "python", "csv", "text"} or (kind, page) == ("bash", PAGES[0])
        if name:
            Path(name).write_text(text)
        if kind == "qkan":
            check_text(text, folder=tmp_path, builtins=BUILTINS, allow_library=True)
        elif kind == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif kind == "sh":
            words = ["bash", "-e", "-o", "pipefail", "-c", text]
            done = subprocess.run(words, capture_output=True, text=True, check=False)
            assert done.returncode == 0, text + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)$", target.read_text(), re.MULTILINE)
            assert anchor in {
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            }


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme] == []

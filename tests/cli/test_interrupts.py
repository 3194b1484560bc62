"""Ctrl-C ends the command wherever it lands."""

import signal
import subprocess
import sys

import pytest

PROGRAM = """
import signal
from importlib import import_module
from qkanc.cli import main

class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def run(words):
    {}
    print("went on")
    return 0

main._run = run
print(main.main())
"""
PRESS = "signal.raise_signal(signal.SIGINT)"
LIBRARIES = {
    "dropping": f"try:\n    {PRESS}\nexcept BaseException:\n    pass",
    "converting": f"try:\n    {PRESS}\nexcept BaseException:\n    raise ImportError",
    "nesting": "try:\n    import dropping\nexcept BaseException:\n    pass",
    "finalising": "import __main__\n__main__.Finalised()",
    "hanging": f"{PRESS}\n{PRESS}\nprint('hung')",
}


def printed(statement, folder, handler=signal.SIG_DFL):
    for name, source in LIBRARIES.items():
        (folder / f"{name}.py").write_text(f"import signal\n{source}\n", "utf-8")
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM.format(statement)],
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=120,
        preexec_fn=lambda: signal.signal(signal.SIGINT, handler),
    )
    return done.stdout, done.stderr


@pytest.mark.parametrize(
    "statement",
    [PRESS, "Finalised()", "import_module('dropping')", *(f"import {name}" for name in LIBRARIES)],
)
def test_ctrl_c_is_not_lost(statement, tmp_path):
    assert printed(statement, tmp_path) == ("130\n", "note: interrupted\n")


def test_a_process_started_to_ignore_ctrl_c_does(tmp_path):
    assert printed(PRESS, tmp_path, signal.SIG_IGN) == ("went on\n0\n", "")

"""Running the qkanc command."""

import json
import os
import subprocess
import sys

from qkanc.cli.main import main


def in_new_process(*words, cwd=None, **environment):
    return subprocess.run(
        [sys.executable, "-m", "qkanc", *map(str, words)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )


class Command:
    """Runs in this process, and keeps what was printed."""

    def __init__(self, capture):
        self._capture = capture

    def __call__(self, *words, status=0):
        found = main(list(map(str, words)))
        self.out, self.err = self._capture.readouterr()
        assert found == status, self.err
        return self.err if status else self.out

    def json(self, *words):
        return json.loads(self(*words, "--json"))

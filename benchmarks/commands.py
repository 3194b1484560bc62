"""Each command as a whole process on a small table, cold and warm, beside `import dimod`."""

import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import EXAMPLES, print_table

MODEL = """param bits = 8
data { train = table("pendulum.csv"); validation = holdout(0.2) }
model { outputs period; layer * -> 1 { encoding = binary(bits) } }
"""
DEEP = (
    'data { train = table("pendulum.csv") }\nmodel { outputs period; layer * -> 8; layer 8 -> 1 }'
)
COMMANDS = [
    "check",
    "run",
    "run deep.qkan",
    "run --solver neal --set bits=3 -o other.qkm",
    "run --solver tabu --set bits=3 -o other.qkm",
    "run --solver qpu_sim --set bits=3 -o other.qkm",
    "compile",
    "predict model.qkm pendulum.csv",
    "score model.qkm pendulum.csv",
    "update model.qkm --add pendulum.csv --again -o newer.qkm",
    "export deep.qkm --to c",
    "explain deep.qkm pendulum.csv -o report.html",
    "init pendulum.csv --target period -o {fresh}.qkan",
    "sweep --set bits=3,5,8 -o {fresh}",
    "run ghz.qkan",
]


def seconds(words, folder, cache):
    caches = {"QKANC_CACHE": str(cache)}
    # Bytecode is cached, as it is after an install.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"} | caches
    words = [word.format(fresh=os.urandom(4).hex()) for word in words]
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, *words], cwd=folder, env=environment, capture_output=True, check=True
    )
    return time.perf_counter() - began


def row(command, folder):
    words, cache = ["-m", "qkanc", *shlex.split(command)], Path(tempfile.mkdtemp(dir=folder))
    cold = seconds(words, folder, cache)
    pairs = [
        (seconds(words, folder, cache), seconds(["-c", "import dimod"], folder, cache))
        for _ in range(5)
    ]
    warm = statistics.median(ours for ours, _ in pairs)
    ratio = statistics.median(ours / dimod for ours, dimod in pairs)
    return f"`{command.replace('{fresh}', 'NEW')}`", cold, warm, ratio


def main(chosen):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file in ("pendulum.csv", "ghz.qkan"):
            shutil.copy(EXAMPLES / file, folder)
        (folder / "model.qkan").write_text(MODEL)
        (folder / "deep.qkan").write_text(DEEP)
        header = ["qkanc …", "empty caches, s", "warm, s", "times `import dimod`"]
        print_table(header, (row(command, folder) for command in chosen or COMMANDS))


if __name__ == "__main__":
    main(sys.argv[1:])

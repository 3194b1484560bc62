"""Each feature through the command and the API, cold and warm: `[small|large] [NAME ...]`.

Cold is a new process with empty caches. A warm command is a new process too, and is set beside one
that only imports dimod, or only reads the large table with Arrow. A warm call is a repeated one.
"""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.common import EXAMPLES, print_table

MODEL = """param bits = 8
data { train = table("rows.csv"); validation = holdout(0.2) }
model { outputs period; layer * -> 1 { encoding = binary(bits) } }
"""
_ROWS = 'data { train = table("rows.csv") }\n'
FILES = {
    "model": MODEL,
    "deep": _ROWS + "model { outputs period; layer * -> 8; layer 8 -> 1 }",
    "chosen": _ROWS + "model { outputs period }",
    "bytes": _ROWS + "model { outputs period; budget = bytes(256) }",
    "gamma": MODEL + "minimize gamma(train) + auto * roughness",
    "days": 'data { train = table("days.csv") }\nmodel { outputs visits }',
    "cluster": "search { target = graph(grid(4, 5)); coupling = line(20) }",
}
LARGE_ROWS = 1_000_000


def solving(solver, strategy=None):
    command = f"run --solver {solver} --set bits=3 -o other.qkm"
    call = f"compile('model.qkan', params={{'bits': 3}}).solve({solver!r}, strategy={strategy!r})"
    return command + (f" --strategy {strategy}" if strategy else ""), call


# A name, the command, the same through `qkanc`, and whether the work grows with the rows.
FEATURES = [
    ("check", "check", None, False),
    ("init", "init rows.csv --target period -o {new}.qkan", None, True),
    ("compile", "compile", "compile('model.qkan').bqm", True),
    ("run", "run", "compile('model.qkan').solve()", True),
    ("run, deep", "run deep.qkan", "compile('deep.qkan').solve()", True),
    ("run, layers chosen", "run chosen.qkan", "compile('chosen.qkan').solve()", True),
    ("run, gamma", "run gamma.qkan", "compile('gamma.qkan').solve()", True),
    ("run, dates", "run days.qkan", "compile('days.qkan').solve()", True),
    ("run, bytes(256)", "run bytes.qkan", "compile('bytes.qkan').solve()", False),
    ("run, 5 folds", "run --folds 5", "compile('model.qkan').cross_validate(5)", True),
    ("formula", "formula rows.csv --target period", "find_formula('rows.csv', 'period')", False),
    ("neal", *solving("neal"), False),
    ("neal, direct", *solving("neal", "direct"), False),
    ("neal, stepwise", *solving("neal", "stepwise"), False),
    ("lattice, stepwise", *solving("lattice", "stepwise"), False),
    ("tabu", *solving("tabu"), False),
    ("exact", *solving("exact"), False),
    ("qpu_sim", *solving("qpu_sim"), False),
    (
        "update",
        "update model.qkm --add rows.csv --again -o {new}.qkm",
        "load('model.qkm').update(add='rows.csv', again=True)",
        True,
    ),
    (
        "predict",
        "predict deep.qkm rows.csv -o {new}.csv",
        "load('deep.qkm').predict('rows.csv')",
        True,
    ),
    (
        "predict, intervals",
        "predict deep.qkm rows.csv --interval 0.9 -o {new}.csv",
        "load('deep.qkm').predict_interval('rows.csv')",
        True,
    ),
    (
        "predict, contributions",
        "predict deep.qkm rows.csv --contributions -o {new}.csv",
        "load('deep.qkm').contributions('rows.csv')",
        True,
    ),
    ("score", "score deep.qkm rows.csv", "load('deep.qkm').score('rows.csv')", True),
    ("export, C", "export deep.qkm --to c", None, False),
    (
        "export, integer C",
        "export deep.qkm --to c --precision int",
        "load('deep.qkm').to_integer_c()",
        False,
    ),
    ("export, ONNX", "export deep.qkm -o {new}.onnx", "load('deep.qkm').export('onnx')", False),
    (
        "export, scorecard",
        "export model.qkm --to scorecard",
        "load('model.qkm').to_scorecard()",
        False,
    ),
    ("export, torch", "export deep.qkm --to torch", "load('deep.qkm').to_torch()", False),
    ("export, formula", "export model.qkm --to latex", "load('model.qkm').formula()", False),
    (
        "explain",
        "explain deep.qkm rows.csv -o report.html",
        "load('deep.qkm').report('rows.csv')",
        True,
    ),
    (
        "explain, a row",
        "explain deep.qkm rows.csv --row 7",
        "load('deep.qkm').explain_row('rows.csv', 7)",
        True,
    ),
    ("compile, other machines", "compile --emit lp --emit ising --emit pauli", None, False),
    ("decode", "decode answer.txt --build answered -o {new}.qkm", None, False),
    ("sweep", "sweep --set bits=3,5,8 -o {new}", None, True),
    ("search", "run ghz.qkan", "search('ghz.qkan')", False),
    ("search, 20 qubits", "run cluster.qkan", "search('cluster.qkan')", False),
]
PEERS = {
    "small": ("`import dimod`", "import dimod"),
    "large": ("reading it", "import pyarrow.csv; pyarrow.csv.read_csv('rows.csv')"),
}
_TIMED_CALLS = """import time, qkanc
for _ in range(3):
    began = time.perf_counter()
    qkanc.{}
    print(time.perf_counter() - began)
"""


def write_table(path, rows):
    """Pendulums again, with a text column and some empty cells."""
    random = np.random.default_rng(0)
    length, angle, mass = random.uniform([0.2, 5, 0.1], [2, 80, 1], (rows, 3)).round(2).T
    planet = random.integers(3, size=rows)
    period = 2 * np.pi * np.sqrt(length / np.array([9.81, 3.71, 8.87])[planet])
    period *= 1 + np.radians(angle) ** 2 / 16 + 0.01 * random.normal(size=rows)
    columns = {
        "length": length,
        "angle": angle,
        "mass": pa.array(mass, mask=random.random(rows) < 0.02),
        "planet": np.array(["earth", "mars", "venus"])[planet],
        "period": period.round(3),
    }
    pyarrow.csv.write_csv(pa.table(columns), path)


def write_days(path, rows):
    """Visits with a weekly and a yearly cycle, on at most ten years of days."""
    random, day = np.random.default_rng(0), np.arange(rows) * min(3650 / rows, 1) // 1
    usual = 100 + day / 50 + 20 * (day % 7 > 4) + 10 * np.sin(day / 58)
    dates = np.datetime64("2015-01-01") + day.astype(int)
    pyarrow.csv.write_csv(pa.table({"day": dates, "visits": random.poisson(usual)}), path)


def prepare(folder, size):
    shutil.copy(EXAMPLES / "ghz.qkan", folder)
    shutil.copy(EXAMPLES / "pendulum.csv", folder / "rows.csv")
    if size == "large":
        write_table(folder / "rows.csv", LARGE_ROWS)
    write_days(folder / "days.csv", LARGE_ROWS if size == "large" else 300)
    for name, source in FILES.items():
        (folder / f"{name}.qkan").write_text(source, "utf-8")
    for command in "run model.qkan", "run deep.qkan", "compile -o answered --json":
        printed = python(["-m", "qkanc", *command.split()], folder, folder / "cache")[1]
    (folder / "answer.txt").write_text("0" * json.loads(printed)["variables"]["total"])


def python(words, folder, cache):
    """The wall time of a process, and what it printed."""
    # Bytecode is cached, as it is after an install.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    words = [sys.executable, *(word.replace("{new}", os.urandom(4).hex()) for word in words)]
    began = time.perf_counter()
    printed = subprocess.run(
        words,
        cwd=folder,
        env=environment | {"QKANC_CACHE": str(cache)},
        capture_output=True,
        check=True,
    ).stdout
    return time.perf_counter() - began, printed


def row(name, command, call, peer, folder):
    words, cache = ["-m", "qkanc", *shlex.split(command)], tempfile.mkdtemp(dir=folder)
    cold = python(words, folder, cache)[0]
    pairs = [[python(each, folder, cache)[0] for each in (words, ["-c", peer])] for _ in range(3)]
    warm = statistics.median(ours for ours, _ in pairs)
    ratio = statistics.median(ours / theirs for ours, theirs in pairs)
    if call is None:
        return name, cold, warm, ratio, "", ""
    printed = python(["-c", _TIMED_CALLS.format(call)], folder, tempfile.mkdtemp(dir=folder))[1]
    first, *later = map(float, printed.split())
    return name, cold, warm, ratio, first, min(later)


def main(size, names):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        prepare(folder, size)
        words, peer = PEERS[size]
        header = [f"{size} table", "command, cold, s", "warm, s", f"times {words}"]
        rows = (
            row(name, command, call, peer, folder)
            for name, command, call, grows in FEATURES
            if (grows or size == "small") and (name in names or not names)
        )
        print_table([*header, "API, cold, s", "warm, s"], rows)


if __name__ == "__main__":
    sizes = [word for word in sys.argv[1:] if word in PEERS]
    for size in sizes or PEERS:
        main(size, [word for word in sys.argv[1:] if word not in PEERS])

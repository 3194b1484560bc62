"""`qpu` through Ocean's client and the fake service. No real hardware is involved.

python -m benchmarks.qpu [paper] [noisy] [first_job] [plot]
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

import qkanc
from benchmarks.common import EXAMPLES, PAPER_DEGREES, print_table, tables_folder
from qkanc.base.files import cache_folder
from qkanc.solvers.dwave.journal import Journalled
from tests.dwave.fake_service import FakeService
from tests.solvers.problems import CONCRETE, FOUR_BIT_REG3

RANDOM = "stepwise(start = random)"
PICTURE = EXAMPLES.parent / "docs" / "images" / "noise.png"


@contextmanager
def fake_service():
    with (
        tempfile.TemporaryDirectory() as folder,
        FakeService() as fake,
        patch.dict(os.environ, fake.environment(Path(folder)), clear=True),
    ):
        yield


def solved(problem, solver, strategy=None, seed=0):
    """The model, its figures, and the median CPU milliseconds from one job to the next.

    That is this thread's time: qkanc's own work, and the client's encoding of the job.
    """
    times, run = [], Journalled.__call__

    def noted(machine, order):
        times.append(time.thread_time())
        return run(machine, order)

    with fake_service(), patch.object(Journalled, "__call__", noted):
        model = problem.solve(solver, strategy=strategy, seed=seed)
    return model, model.fitted.outcome.usage, 1000 * float(np.median(np.diff(times)))


def paper():
    def rows():
        for name in PAPER_DEGREES:
            problem = qkanc.compile(EXAMPLES / f"{name}.qkan")
            optimum = problem.solve("lattice(10)").objective.value
            for solver in ("qpu", "hybrid"):
                model, usage, own = solved(problem, solver)
                test = problem.metrics(model)["test"]
                score, ratio = test["accuracy"] or test["r2"], model.objective.value / optimum
                control = usage["control"] / optimum
                yield (
                    name,
                    solver,
                    score,
                    ratio,
                    control,
                    usage["jobs"],
                    usage["charged_seconds"],
                    own,
                )

    header = ["task", "solver", "accuracy or R²", "objective over the optimum", "control", "jobs"]
    print_table([*header, "seconds charged", "own ms a job"], rows())


def noisy():
    def row(name, problem, jobs, seeds, figure):
        runs = [solved(problem, f"qpu(jobs = {jobs})", RANDOM, seed) for seed in range(seeds)]
        errors = [problem.metrics(model)["test"][figure] for model, _, _ in runs]
        own = float(np.median([run[2] for run in runs]))
        flips = (
            problem.solve(f"random(jobs = {jobs})", strategy=RANDOM, seed=s) for s in range(seeds)
        )
        control = float(np.median([problem.metrics(model)["test"][figure] for model in flips]))
        return name, jobs, seeds, figure, float(np.median(errors)), max(errors), control, own

    def rows():
        yield row("reg3, 4 bits", qkanc.compile(source=FOUR_BIT_REG3), 40, 10, "mse")
        table = tables_folder() / "concrete.csv"
        yield row("concrete, [8,3,1]", qkanc.compile(source=CONCRETE, train=table), 60, 5, "rmse")

    print_table(
        ["model", "jobs", "seeds", "test", "median", "worst", "control", "own ms a job"], rows()
    )


CLIQUE = """
import dimod
from qkanc.solvers.dwave.declarations import Qpu
with Qpu().connect() as connection:
    connection.sample([dimod.generators.ran_r(1, 150, seed=0)], 0)
"""


def _timed(words, interrupt_after=None):
    """Seconds from the start of a process to its first job, and from Ctrl-C to its end.

    Ctrl-C comes with the first job, or earlier. The cache has kernels, but no embedding.
    """
    with tempfile.TemporaryDirectory() as folder, FakeService() as fake:
        fake.holding = True
        shutil.rmtree(cache_folder() / "embeddings", ignore_errors=True)
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *words],
            cwd=folder,
            env=fake.environment(Path(folder)),
            stderr=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        while not fake.jobs and time.perf_counter() - began < (interrupt_after or 120):
            time.sleep(0.005)
        sent = time.perf_counter()
        process.send_signal(signal.SIGINT)
        process.wait()
        return sent - began, time.perf_counter() - sent


def first_job():
    """On a Pegasus chip with 13 dead qubits and 17 dead couplers."""

    def row(name, words):
        _timed(words)
        first, stops = zip(*(_timed(words) for _ in range(3)), strict=True)
        earlier = [_timed(words, share * min(first))[1] for share in (0.3, 0.5, 0.7, 0.8, 0.9)]
        return name, float(np.median(first)), max(*stops, *earlier)

    runs = {
        name: ["-m", "qkanc", "run", str(EXAMPLES / f"{name}.qkan"), "--solver", "qpu"]
        for name in PAPER_DEGREES
    }
    runs["a clique of 150, from Python"] = ["-c", CLIQUE]
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, QKANC_CACHE=cache):
        header = ["task", "seconds to the first job", "slowest of 8 stops"]
        print_table(header, (row(*each) for each in runs.items()))


def plot():
    """Each method gets 300 reads, on about as many qubits."""
    from matplotlib.figure import Figure

    source, noises = (EXAMPLES / "reg3b.qkan").read_text("utf-8"), [0.0, 0.02, 0.05, 0.15, 0.4]
    methods = {
        "one BQM, the paper's penalty": ("penalty = 20 * largest", "300", "direct"),
        "one BQM, the tight penalty": ("penalty = auto", "300", "direct"),
        "stepwise from a random start": ("penalty = auto", "20, jobs = 15", RANDOM),
    }
    figure = Figure((7, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, (penalty, effort, strategy) in methods.items():
        problem = qkanc.compile(source=f"{source}\nsolve {{ {penalty} }}")
        errors = [
            [
                problem.metrics(problem.solve(solver, strategy=strategy, seed=seed))["test"]["mse"]
                for seed in range(5)
            ]
            for solver in (f"qpu_sim({effort}, noise = {noise})" for noise in noises)
        ]
        low, middle, high = np.quantile(errors, [0, 0.5, 1], axis=1)
        (line,) = axes.plot(noises, middle, "o-", label=name)
        flips = [problem.solve(f"random({effort})", strategy=strategy, seed=s) for s in range(5)]
        control = np.median([problem.metrics(model)["test"]["mse"] for model in flips])
        axes.axhline(control, color=line.get_color(), linestyle="--", linewidth=1)
        axes.fill_between(noises, low, high, alpha=0.15)
    best = problem.metrics(problem.solve("lattice(10)"))["test"]
    for level, words in [
        (best["mse"] / (1 - best["r2"]), "predicting the mean"),
        (best["mse"], "the best model on the lattice"),
    ]:
        axes.axhline(level, color="grey", linestyle=":", zorder=0)
        axes.annotate(words, (0.3, level), (0, -11), textcoords="offset points", ha="center")
    axes.set(yscale="log", ylim=(5e-4, None), ylabel="test MSE: median and range of 5 seeds")
    axes.set_xlabel("noise on each bias, where couplings span ±1")
    axes.set_title("reg3b on a simulated Zephyr chip, 300 reads each. Dashed: coin flips")
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE, dpi=110)
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (paper, noisy, first_job, plot)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()

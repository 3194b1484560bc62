"""Models of one and two bits a point, on real tables. No real hardware is involved.

python -m benchmarks.few_bits [lattice] [jobs] [fake] [control]

A random fifth of the rows is the test set.
"""

import sys
import time
import warnings
from itertools import product
from unittest.mock import patch

import numpy as np

import qkanc
from benchmarks.common import print_table
from benchmarks.qpu import RANDOM, fake_service
from benchmarks.tables import rows_of
from qkanc.strategies.sampling import SamplerRun

# A table, its hidden nodes and its bits.
MODELS = [
    *(("concrete", nodes, bits) for nodes, bits in [(0, 1), (0, 2), (3, 1), (3, 2), (8, 1)]),
    *(("airfoil", nodes, 1) for nodes in (0, 8)),
    *(("power plant", nodes, bits) for nodes, bits in [(0, 1), (0, 2), (3, 1)]),
]
SAMPLED = list(product([1, 2], ["concrete", "airfoil", "power plant"]))
NEAR, JOBS_A_BIT = 1.1, 30


def problem_of(name, nodes, bits):
    rows = rows_of(name)
    test, train = (
        {f"x{at}": column for at, column in enumerate(rows[own, :-1].T)} | {"y": rows[own, -1]}
        for own in np.split(np.random.default_rng(0).permutation(len(rows)), [len(rows) // 5])
    )
    ends = [("*", nodes), (nodes, 1)] if nodes else [("*", 1)]
    layers = "; ".join(f"layer {a} -> {b} {{ encoding = binary({bits}) }}" for a, b in ends)
    source = f"model {{ outputs y; {layers} }}"
    return qkanc.compile(source=source, train=train, test=test, threads=1)


def lattice():
    def row(name, nodes, bits):
        problem_of(name, nodes, bits).solve()  # compiles the kernels
        began = time.process_time()
        model = problem_of(name, nodes, bits).solve()
        seconds, test = time.process_time() - began, model.metrics["test"]
        fit, mean = model.fitted.outcome.relaxed, np.sqrt(test["mse"] / (1 - test["r2"]))
        return name, nodes, bits, fit, model.objective.value, test["rmse"], mean, seconds

    header = ["table", "hidden nodes", "bits", "continuous", "objective", "test RMSE"]
    print_table([*header, "of the mean", "CPU seconds"], (row(*each) for each in MODELS))


def jobs_needed(problem, goal, solver, strategy, seed):
    """The jobs after which the run is at the goal, where it is stopped; or infinity."""
    follow = SamplerRun._follow

    def until_near(run, stage, search, has_model):
        def stopping():
            while run.best.value > goal and (found := next(search, None)):
                yield found

        follow(run, stage, stopping(), has_model)

    with patch.object(SamplerRun, "_follow", until_near), fake_service():
        outcome = problem.solve(solver, strategy=strategy, seed=seed).fitted.outcome
    return outcome.usage["jobs"] if outcome.value <= goal else np.inf


def _table(runs, seeds, share=1):
    def rows():
        for bits, name in SAMPLED:
            problem = problem_of(name, 0, bits)
            goal = NEAR * (best := problem.solve("lattice(10)").objective.value)
            for solver, strategy in runs:
                if strategy != RANDOM and problem.bqm.num_variables > 180:
                    continue  # no chip takes it
                solver = solver.format(jobs=f"jobs = {share * JOBS_A_BIT * bits}")
                jobs = [jobs_needed(problem, goal, solver, strategy, seed) for seed in range(seeds)]
                near = f"{np.isfinite(jobs).sum()} of {seeds}"
                figures = float(np.median(jobs)), min(jobs), max(jobs)
                yield name, bits, best, solver, strategy or "default", near, *figures

    header = ["table", "bits", "best known", "solver", "strategy", "within 10%", "median jobs"]
    print_table([*header, "fewest", "most"], rows())


def jobs():
    _table([("qpu_sim({jobs})", RANDOM)], seeds=10)


def fake():
    _table([("qpu({jobs})", RANDOM)], seeds=10)


def control():
    runs = [("random({jobs})", strategy) for strategy in (RANDOM, "direct", None)]
    _table([*runs, ("random({jobs}, window = 8)", RANDOM)], seeds=3, share=4)


if __name__ == "__main__":
    warnings.simplefilter("ignore", qkanc.QkancWarning)
    parts = {part.__name__: part for part in (lattice, jobs, fake, control)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()

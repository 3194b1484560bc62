"""Classical samplers on the paper's tasks and on concrete, and the `auto` penalty.

python -m benchmarks.samplers [paper] [concrete] [penalty]
"""

import sys
import time

import numpy as np
from dwave.samplers import SimulatedAnnealingSampler

import qkanc
from benchmarks.common import EXAMPLES, print_table, tables_folder
from qkanc.api.runs import whole_run
from qkanc.lowering.penalty import Penalty
from qkanc.solvers.coin_flips import Random
from qkanc.solvers.lattice import LatticeSolver
from qkanc.solvers.local import Neal
from qkanc.strategies.exact_bqm import exact_bqm
from qkanc.strategies.stepwise import Stepwise
from tests.solvers.problems import CONCRETE

RANDOM = Stepwise("random")
# CPU seconds of the annealing in Quantum-KAN (commit 7732a97), on a two-core AMD EPYC.
REFERENCE = {"circle": 3.4, "moon": 10.7, "reg1": 8.3, "sph": 6.3, "reg3a": 45, "reg3b": 41}


def timed(*arguments):
    """The control stays off the clock."""
    began = time.process_time()
    return whole_run(*arguments), time.process_time() - began


def paper():
    def row(name):
        problem = qkanc.compile(EXAMPLES / f"{name}.qkan", threads=1)
        optimum = problem.solve("lattice(10)").objective.value
        problem.solve("neal(1, jobs = 2)")
        runs, times = zip(*(timed(problem, Neal(), None, seed) for seed in range(10)), strict=True)
        hits, flips = (
            sum(value <= optimum * (1 + 1e-9) for value in values)
            for values in zip(
                *((run.fitted.outcome.value, run.control()) for run in runs), strict=True
            )
        )
        seconds = float(np.median(times))
        return name, f"{hits} of 10", f"{flips} of 10", seconds, REFERENCE[name] / seconds

    header = [
        "task",
        "`neal` at the optimum",
        "control",
        "CPU seconds",
        "times faster than the reference",
    ]
    print_table(header, map(row, REFERENCE))


def concrete():
    problem = qkanc.compile(source=CONCRETE, train=tables_folder() / "concrete.csv", threads=1)

    def row(solver, strategy):
        runs = [timed(problem, solver, strategy, seed) for seed in range(5)]
        errors = [problem.driver.metrics(run.fitted)["test"]["rmse"] for run, _ in runs]
        return solver, strategy or "", float(np.median(errors)), np.median([t for _, t in runs])

    flips = Random(reads=8, jobs=Neal.jobs, window=256, side_by_side=1)  # as `neal` has
    rows = (row(*each) for each in [(LatticeSolver(), None), (Neal(), RANDOM), (flips, RANDOM)])
    print_table(["solver", "strategy", "median test RMSE", "CPU seconds"], rows)


def penalty():
    multiples = [1.1, 4, 8, 16, 32, 64, 256, 4096]

    def row(name):
        problem = qkanc.compile(EXAMPLES / f"{name}.qkan", params={"rows": 20_000})
        plan, optimum = problem.driver.plan(), problem.solve().objective.value
        ratios = []
        for multiple in multiples:
            exact = exact_bqm(problem.task.network, plan, Penalty(multiple * optimum))
            samples = SimulatedAnnealingSampler().sample(exact.bqm, num_reads=500, seed=1)
            values = [plan.objective.value(plan.lattice.values(x)) for x in exact.decode(samples)]
            ratios.append(float(np.quantile(values, 0.01) / optimum))
        return name, *ratios

    print("\nThe best 1% of `neal`'s reads over the optimum, by the penalty over the optimum:")
    print_table(["task", *map(str, multiples)], map(row, ["reg1", "sph", "reg3a", "reg3b"]))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (paper, concrete, penalty)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()

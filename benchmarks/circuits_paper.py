"""Redo the experiments of KANQAS (arXiv 2406.17630), and set the results beside the paper's.

`python -m benchmarks.circuits_paper` runs them all at full length, and has Qiskit check the
fidelity of each run's best circuits.
"""

import argparse
from pathlib import Path
from statistics import fmean, median

import numpy as np

from benchmarks.common import EXAMPLES, print_table
from qkanc.api.checking import read_spec
from qkanc.circuits.comparison import paper_kan, tally
from qkanc.circuits.learning.plots import plot_learning
from qkanc.circuits.result import run
from qkanc.circuits.vocabulary import Mlp
from qkanc.language import Expression
from tests.circuits.support import ghz, qiskit_density

DEEP, WIDE = (30, 30, 30), (100, 100, 100)
# Each network, with the paper's figure for it.
BELL = {paper_kan(2, 3): "36.31%", Mlp(DEEP): "35.36%"}
GHZ = {paper_kan(3, 4): "48.41%", Mlp((3,)): "38.23%", Mlp(DEEP): "38.61%"}
WEAK_NOISE = {paper_kan(2, 3): 0.9925, Mlp(DEEP): 0.9925}
STRONG_NOISE = {
    paper_kan(10, 4, depth=3): 0.7328,
    Mlp(DEEP, "relu"): 0.5005,
    Mlp(DEEP): 0.73,
    Mlp(DEEP, "elu"): 0.683,
    Mlp(WIDE, "relu"): 0.73,
    Mlp(WIDE): 0.85,
}
INTERVALS_AND_DEGREES = (5, 2), (5, 4), (5, 6), (2, 4), (10, 4)
# The bit flips and the depolarising of the examples that have noise.
NOISE = {"noisy_bell_low": (0.1, 0.01), "noisy_bell_high": (0.3, 0.2)}


def outcomes(example, preset, design, arguments):
    params = {"agent": Expression(f"{preset}()")}
    search = read_spec(EXAMPLES / f"{example}.qkan", params=params).search.value
    runs = [run(search, seed, design) for seed in range(arguments.seeds)]
    for found in (found for each in runs for found in [each.best, *each.shortest]):
        density = qiskit_density(found.circuit.qasm(), *NOISE.get(example, (0, 0)))
        state = ghz(found.circuit.qubits)
        assert np.isclose(state @ density @ state, found.fidelity), found
    return runs


def spread(values, form):
    values = list(values)
    return f"{median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def label(runs):
    return runs[0].learning.network.label


def noiseless(name, networks, arguments):
    learnings = {}

    def row(design):
        runs = outcomes(name, f"paper_{name}", design, arguments)
        learnings[label(runs)] = [each.learning for each in runs]
        figures = tally(runs)
        rates = spread((each.learning.success_rate or 0 for each in runs), ".0%")
        share = spread((each.learning.late_share or 0 for each in runs), ".1%")
        counts = figures["shortest"], figures["successful"]
        return label(runs), figures["parameters"], rates, share, networks[design], *counts

    header = "parameters", "success", "late share", "paper", "shortest", "distinct"
    print_table((name, *header), map(row, networks))
    if arguments.pictures:
        plot_learning(learnings, arguments.pictures / f"circuits-{name}.png")


def noisy(example, preset, networks, arguments):
    def row(design):
        runs = outcomes(example, preset, design, arguments)
        ends = (max(episode.fidelity for episode in each.learning.episodes) for each in runs)
        seen = (each.fidelity for each in runs)
        return label(runs), networks[design], spread(ends, ".4f"), spread(seen, ".4f")

    print_table((example, "paper", "best at an episode's end", "best seen"), map(row, networks))


def grid_and_order(arguments):
    def row(setting):
        intervals, degree = setting
        runs = outcomes("ghz", "paper_ghz", paper_kan(3, degree, intervals), arguments)
        wins = [[e.steps for e in each.learning.episodes if e.success] for each in runs]
        counts = spread(map(len, wins), ",.0f"), spread((own.count(3) for own in wins), ",.0f")
        return *setting, *counts, fmean(steps for own in wins for steps in own)

    header = "intervals", "degree", "successes", "with 3 gates", "mean gates"
    print_table(header, map(row, INTERVALS_AND_DEGREES))


EXPERIMENTS = {
    "bell": lambda arguments: noiseless("bell", BELL, arguments),
    "ghz": lambda arguments: noiseless("ghz", GHZ, arguments),
    "weak": lambda arguments: noisy("noisy_bell_low", "paper_bell", WEAK_NOISE, arguments),
    "strong": lambda arguments: noisy("noisy_bell_high", "paper_noisy", STRONG_NOISE, arguments),
    "grid": grid_and_order,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--seeds", type=int, default=5, help="the paper has 15 to 20")
    parser.add_argument("--pictures", type=Path, help="a folder for the learning curves")
    arguments = parser.parse_args()
    for experiment in arguments.only:
        EXPERIMENTS[experiment](arguments)

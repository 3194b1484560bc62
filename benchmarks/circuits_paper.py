"""Redo the experiments of KANQAS (arXiv 2406.17630), and set the results beside the paper's.

`python -m benchmarks.circuits_paper` runs them all, at full length and with the paper's numbers
of seeds.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from benchmarks.common import EXAMPLES, print_table
from qkanc.api.checking import read_spec
from qkanc.circuits.comparison import paper_kan, tally
from qkanc.circuits.learning.plots import plot_learning
from qkanc.circuits.result import run
from qkanc.circuits.vocabulary import Mlp
from qkanc.language import Expression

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


def outcomes(example, preset, design, seeds, arguments):
    """A shortened run explores over its length as a full one does over its own."""
    params = {"agent": Expression(f"{preset}()")}
    search = read_spec(EXAMPLES / f"{example}.qkan", params=params).search.value
    full, share = search.agent.value, arguments.share
    episodes, decay = round(full.episodes * share), full.epsilon_decay ** (1 / share)
    agent = replace(search.agent, value=replace(full, episodes=episodes, epsilon_decay=decay))
    search = replace(search, agent=agent)
    return [run(search, seed, design) for seed in range(arguments.seeds or seeds)]


def label(runs):
    return runs[0].learning.network.label


def noiseless(name, networks, seeds, arguments):
    learnings = {}

    def row(design):
        runs = outcomes(name, f"paper_{name}", design, seeds, arguments)
        learnings[label(runs)] = [each.learning for each in runs]
        figures = tally(runs)
        spread = "{least_success_rate:.0%} to {greatest_success_rate:.0%}".format(**figures)
        rates = f"{figures['success_rate']:.0%} ({spread})"
        share = f"{figures['late_share'] or 0:.1%}"
        counts = figures["shortest"], figures["successful"]
        return label(runs), figures["parameters"], rates, share, networks[design], *counts

    header = "parameters", "success", "late share", "paper", "shortest", "distinct"
    print_table((name, *header), map(row, networks))
    if arguments.pictures:
        plot_learning(learnings, arguments.pictures / f"circuits-{name}.png")


def noisy(example, preset, networks, arguments):
    def row(design):
        runs = outcomes(example, preset, design, 1, arguments)
        ends = (max(episode.fidelity for episode in each.learning.episodes) for each in runs)
        return label(runs), networks[design], max(ends), max(each.fidelity for each in runs)

    print_table((example, "paper", "best at an episode's end", "best seen"), map(row, networks))


def grid_and_order(arguments):
    def row(setting):
        intervals, degree = setting
        runs = outcomes("ghz", "paper_ghz", paper_kan(3, degree, intervals), 1, arguments)
        wins = [e.steps for each in runs for e in each.learning.episodes if e.success]
        depths = [found.circuit.depth for each in runs for found in each.successful]
        means = (fmean(values) if values else "–" for values in (wins, depths))
        return *setting, len(wins) // len(runs), wins.count(3) // len(runs), *means

    header = "intervals", "degree", "successes", "with 3 gates", "mean gates", "distinct depth"
    print_table(header, map(row, INTERVALS_AND_DEGREES))


EXPERIMENTS = {
    "bell": lambda arguments: noiseless("bell", BELL, 20, arguments),
    "ghz": lambda arguments: noiseless("ghz", GHZ, 15, arguments),
    "weak": lambda arguments: noisy("noisy_bell_low", "paper_bell", WEAK_NOISE, arguments),
    "strong": lambda arguments: noisy("noisy_bell_high", "paper_noisy", STRONG_NOISE, arguments),
    "grid": grid_and_order,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--seeds", type=int, help="default: the paper's")
    parser.add_argument("--share", type=float, default=1.0, help="of the paper's episodes")
    parser.add_argument("--pictures", type=Path, help="a folder for the learning curves")
    arguments = parser.parse_args()
    for experiment in arguments.only:
        EXPERIMENTS[experiment](arguments)

"""Redo Figures 1 to 3 and S1 of arXiv 2407.16020 with the solvers at hand."""

import argparse
from pathlib import Path

from qkanc.base.threads import using_threads
from qkanc.cli import experiments, options

_FIGURES = ("1", "2", "3", "S1")
_SOLVERS = ("neal", "qpu_sim")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--figure",
        action="append",
        type=str.upper,
        choices=_FIGURES,
        help="just this one; may be repeated",
    )
    experiments.add_contest(parser, " and ".join(_SOLVERS))
    parser.add_argument(
        "--runs", type=options.positive, default=50, metavar="N", help="for Figure 3 (default: 50)"
    )
    parser.add_argument(
        "--rows", type=options.positive, metavar="N", help="train on at most this many rows"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="the first seed (default: 0)")
    parser.add_argument("-o", "--output", default="paper", metavar="DIR", help="default: paper")
    options.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    from qkanc.experiments import folder
    from qkanc.experiments.paper import Paper
    from qkanc.experiments.paper_report import save_pictures, show_paper

    output = Path(arguments.output)
    folder.claim(output, "paper")
    paper = Paper(
        lambda spec, task: experiments.contest_of(spec, task, arguments, _SOLVERS),
        arguments.rows,
        arguments.runs,
        arguments.seed,
    )
    wanted = [number for number in _FIGURES if number in (arguments.figure or _FIGURES)]
    with using_threads(arguments.threads or 1):
        result = {
            "figures": {number: paper.figure(number) for number in wanted},
            "notes": paper.notes,
        }
    names = folder.save(output, "paper", result, None, lambda: save_pictures(result, output))
    return experiments.conclude(result, show_paper, output, names, arguments.json)

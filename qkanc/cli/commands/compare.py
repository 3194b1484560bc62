"""Train one network by each solver and by gradient descent, and time them all.

For a circuit search, compare KAN and MLP agents.
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qkanc.base.threads import using_threads
from qkanc.cli import experiments, options

if TYPE_CHECKING:
    from qkanc.language.spec import Spec


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_file(parser)
    experiments.add_contest(parser, "neal, tabu and the file's, unless that is D-Wave's service")
    parser.add_argument("--strategy", help="for the samplers: direct, or stepwise with its options")
    experiments.add_repeats(parser)
    parser.add_argument("--no-retraining", action="store_true", help="skip that experiment")
    parser.add_argument("-o", "--output", metavar="DIR", help="default: FILE's name, then -compare")


def run(arguments: argparse.Namespace) -> int:
    spec = options.spec_of(arguments)
    if not spec.search:
        with using_threads(arguments.threads or 1):
            return _compare(spec, arguments)
    experiments.refuse_samplers(spec, arguments)
    from qkanc.cli.circuits import compare_search

    return compare_search(spec, arguments)


def _compare(spec: "Spec", arguments: argparse.Namespace) -> int:
    from qkanc.experiments import folder
    from qkanc.experiments.comparison_pictures import save_pictures
    from qkanc.experiments.comparison_text import columns, show_comparison
    from qkanc.experiments.repeats import Repeats, state_spending
    from qkanc.experiments.retraining import BATCHES, retraining
    from qkanc.report.choice import choice_lines
    from qkanc.solvers.dwave.declarations import Remote

    task = options.task_of(spec, arguments)
    own = [] if isinstance(task.recipe.solver, Remote) else [task.recipe.solver]
    usual = [name for name in ("neal", "tabu") if name != task.recipe.solver.name]
    contest = experiments.contest_of(spec, task, arguments, [*own, *usual])
    contest.notes.extend(choice_lines(task.choice, task.recipe.loss)[:1])
    if not own and not arguments.solvers:
        name = task.recipe.solver.name
        contest.notes.append(f"{name} is left out, since it spends a quota; add `--solver {name}`")
    output = Path(arguments.output or f"{Path(spec.file).stem}-compare")
    folder.claim(output, "compare")
    has_bqm = task.why_no_bqm() is None
    runs = len(contest.seeds) + has_bqm + (0 if arguments.no_retraining else 1 + BATCHES)
    state_spending(list(dict.fromkeys(contest.solvers)) * runs)
    result: dict[str, Any] = contest.run().summary()
    result["repeats"] = contest.repeats(Repeats(arguments.repeats, arguments.gap or 0.0))
    result["retraining"] = None if arguments.no_retraining else retraining(contest)
    (output / "retraining.png").unlink(missing_ok=True)
    names = folder.save(
        output, "compare", result, columns(result), lambda: save_pictures(result, output)
    )
    return experiments.conclude(result, show_comparison, output, names, arguments.json)

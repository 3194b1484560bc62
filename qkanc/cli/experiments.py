"""What `compare`, `paper` and `sweep` share."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qkanc.base.errors import InputError, Place, suggest
from qkanc.cli import options
from qkanc.report.text import tell

if TYPE_CHECKING:
    from qkanc.experiments.comparison import Comparison
    from qkanc.language.spec import Spec
    from qkanc.training.task import Task

_SEEDS = 3


def _optimisers(text: str) -> list[str]:
    from qkanc.experiments.trials import OPTIMISERS

    names = [] if text == "none" else text.lower().replace("-", "").replace(" ", "").split(",")
    for name in set(names) - set(OPTIMISERS):
        raise argparse.ArgumentTypeError(f"`{name}` is unknown; {suggest(name, OPTIMISERS)}")
    return list(dict.fromkeys(names))


def seconds(text: str) -> float:
    if not 0 < (amount := float(text)) <= 604_800:
        raise argparse.ArgumentTypeError(f"`{text}` is not above 0 and within a week")
    return amount


def _gap(text: str) -> float:
    try:
        if 0 <= (percent := float(text.removesuffix("%"))) <= 1000:
            return percent / 100
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"`{text}` is not a percentage from 0 to 1000")


def add_repeats(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--repeats",
        type=options.positive,
        metavar="N",
        help="jobs of each sampler on the exact BQM, for its time to solution (default: 10, or 3 "
        "above 200 variables)",
    )
    parser.add_argument(
        "--gap",
        type=_gap,
        metavar="PERCENT",
        help="count a read this far above the optimum as a hit (default: 0)",
    )


def refuse_samplers(spec: "Spec", arguments: argparse.Namespace) -> None:
    """Refuse, for a search file, the options that concern samplers."""
    given = {"solver": arguments.solvers, "repeats": arguments.repeats, "gap": arguments.gap}
    for name in (name for name, value in given.items() if value is not None):
        message = f"--{name} has no meaning for a circuit search"
        raise InputError(message, Place(spec.file), "leave it out")


def add_contest(parser: argparse.ArgumentParser, usual_solvers: str) -> None:
    parser.add_argument(
        "--solver",
        dest="solvers",
        action="append",
        metavar="SOLVER",
        help=f"to set beside lattice; may be repeated (default: {usual_solvers})",
    )
    parser.add_argument(
        "--optimisers",
        "--optimizers",
        type=_optimisers,
        default="adam,sgd,adagrad,lbfgs",
        metavar="NAMES",
        help="some of adam,sgd,adagrad,lbfgs (the default), or none",
    )
    parser.add_argument("--seeds", type=options.positive, metavar="N", help=f"default: {_SEEDS}")
    limit = "the most for one gradient run (default: {})"
    parser.add_argument("--steps", type=options.positive, metavar="N", help=limit.format(2000))
    parser.add_argument("--seconds", type=seconds, metavar="S", help=limit.format(5))


def contest_of(
    spec: "Spec", task: "Task", arguments: argparse.Namespace, usual_solvers: Sequence[Any]
) -> "Comparison":
    from qkanc.api.arguments import as_builtin, as_data
    from qkanc.experiments.arena import Arena, clock_for
    from qkanc.experiments.comparison import Comparison
    from qkanc.experiments.trials import Limits, Method
    from qkanc.solvers.dwave.declarations import Remote

    solvers = [
        as_builtin(spec.scope, each, "solver") for each in arguments.solvers or usual_solvers
    ]
    clock = clock_for(any(isinstance(each, Remote) for each in solvers))
    declared = as_data(spec.scope, getattr(arguments, "train", None)) or spec.data.sets["train"]
    return Comparison(
        Arena.of(spec, task, clock, declared),
        range(task.recipe.seed, task.recipe.seed + (arguments.seeds or _SEEDS)),
        solvers,
        [Method(name, is_full) for name in arguments.optimisers for is_full in (True, False)],
        Limits(arguments.steps or Limits.steps, arguments.seconds or Limits.seconds),
    )


def conclude(
    result: Mapping[str, Any],
    show_result: Callable[[Any], None],
    folder: Path,
    names: Sequence[str],
    as_json: bool,
) -> int:
    if as_json:
        options.print_json({**result, "files": [str(folder / name) for name in names]})
    else:
        from qkanc.report.terminal import show

        show_result(result)
        show(f"Wrote {', '.join(names)} in {folder}.")
    for note in result["notes"]:
        tell("note", note)
    return 0

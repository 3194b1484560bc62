"""Make a model of another machine's answer to a compiled BQM. It needs only the build folder."""

import argparse
from time import perf_counter
from typing import cast

from qkanc.api.guards import check_model_output
from qkanc.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "answer",
        metavar="ANSWER",
        help="a file with a dimod sample set, Qiskit's counts or a list of bits or spins in JSON, "
        "a HiGHS or Gurobi solution, or bit strings; or one bit string, with variable 0 first",
    )
    words = "the folder that `compile` wrote, or one .bqm file in it; default: build"
    parser.add_argument("--build", metavar="DIR", default="build", help=words)
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="the model to write")
    options.add_force(parser)
    options.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    began = perf_counter()

    from qkanc.api.decoding import decode
    from qkanc.cli.results import conclude
    from qkanc.jobs.decoder import MOST_FLIPS

    model, bqm = decode(arguments.answer, arguments.build)
    frame = bqm / "frame.qkm" if bqm.is_dir() else bqm.with_suffix(".frame.qkm")
    check_model_output(arguments.output, [frame], arguments.force)
    model.save(arguments.output, force=arguments.force)
    if not arguments.json:
        from qkanc.report.terminal import show

        usage = model.fitted.outcome.usage
        reads, control = cast(int, usage["reads"]), cast(float, usage["control"])
        flips = (
            f"{min(reads, MOST_FLIPS):,} draws of coin flips reach an objective of {control:.6g}"
        )
        best = f"The best of {reads:,} answers to {bqm}. As a control, {flips}."
        show(best if reads > 1 else f"One answer to {bqm}.", "")
    return conclude(model, arguments.output, began, arguments.json, more_json={"bqm": str(bqm)})

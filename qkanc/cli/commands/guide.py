"""Train a KAN that guides the search for stabiliser states on device maps, or draw its curves."""

import argparse
from dataclasses import asdict

from qkanc.api.guards import check_output
from qkanc.base.errors import InputError
from qkanc.base.pictures import check_picture
from qkanc.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "maps", metavar="MAP", nargs="*", help="such as 'grid(4, 5)', or a list of pairs"
    )
    parser.add_argument(
        "-o", "--output", metavar="OUT.qkm", help="train on the maps, and save the guide here"
    )
    parser.add_argument(
        "--from",
        dest="start",
        metavar="GUIDE.qkm",
        help="with OUT, train on from this guide; without, try this one and not qkanc's own",
    )
    parser.add_argument("--plot", metavar="PICTURE", help="draw the curves: .png, .svg or .pdf")
    parser.add_argument(
        "--searches", type=options.positive, metavar="N", help="default: about two minutes' worth"
    )
    parser.add_argument("--width", type=options.positive, metavar="N", help="of the training beam")
    parser.add_argument("--network", choices=("kan", "mlp"), help="default: kan")
    parser.add_argument("--seed", type=int, metavar="N", help="default: 0")
    options.add_force(parser, "a .qkm file that is not a guide")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    from qkanc.api.guides import check_guide_output, load_guide, train_guide
    from qkanc.report.terminal import show, table

    names = "searches", "width", "network", "seed"
    settings = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    if settings and not arguments.output:
        raise InputError(f"--{next(iter(settings))} is for training", hint="add `-o OUT.qkm`")
    if arguments.start and arguments.network:
        raise InputError("the guide of --from has its own network", hint="leave --network out")
    if arguments.plot:
        check_picture(arguments.plot)
        check_output(arguments.plot, [arguments.start], [".png", ".svg", ".pdf"], "a picture")
    if arguments.output:
        check_guide_output(arguments.output, arguments.force)
        start = arguments.start and load_guide(arguments.start)
        found = train_guide(*arguments.maps, start=start, **settings)
        found.save(arguments.output, arguments.force)
    else:
        found = load_guide(arguments.start)
    if arguments.plot:
        found.plot(arguments.plot)
    trials = list(found.trials(*arguments.maps))
    if arguments.json:
        about = {"network": str(found.guide.network), "training": asdict(found.guide.training)}
        files = {"output": arguments.output, "plot": arguments.plot}
        options.print_json({**about, "trials": trials, **files})
        return 0
    show(f"{found}.")
    if trials:
        title = "Mean two-qubit gates for new random states"
        show("", table(title, list(trials[0]), (list(each.values()) for each in trials)))
    if written := [each for each in (arguments.output, arguments.plot) if each]:
        show(f"Saved {' and '.join(written)}.")
    elif trials:
        show("Nothing was trained: add `-o OUT.qkm` to train on these maps.")
    return 0

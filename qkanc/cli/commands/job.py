"""Send a compiled BQM to D-Wave, and collect the model later, from any process."""

import argparse
from time import perf_counter

from qkanc.api.guards import check_model_output
from qkanc.cli import options
from qkanc.cli.experiments import seconds

ACTIONS = {
    "submit": "send the job; one that the service already has is not sent again",
    "status": "tell how the job stands",
    "fetch": "wait for the answer, and save the model",
    "cancel": "withdraw the job, if it has not run",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, summary in ACTIONS.items():
        own = actions.add_parser(name, help=summary, description=summary)
        words = "what `compile --emit job` wrote, or the folder with it; default: build"
        own.add_argument("bundle", nargs="?", metavar="BUNDLE", default="build", help=words)
        if name == "submit":
            own.add_argument("--solver", help="qpu or hybrid, with options; default: the bundle's")
        else:
            words = "how long to wait; default: the solver's `timeout`"
            own.add_argument("--timeout", type=seconds, metavar="SECONDS", help=words)
        if name == "fetch":
            words = "default: the bundle's name here, ending in .qkm"
            own.add_argument("-o", "--output", metavar="OUT", help=words)
            options.add_force(own)
        options.add_common(own)


def run(arguments: argparse.Namespace) -> int:
    began = perf_counter()

    from qkanc.api.jobs import Job

    job = Job(arguments.bundle, getattr(arguments, "solver", None))
    if arguments.action == "fetch":
        from qkanc.cli.results import conclude

        output = arguments.output or job.folder.resolve().name.removesuffix(".job") + ".qkm"
        check_model_output(output, list(job.folder.rglob("*")), arguments.force)
        model = job.fetch(arguments.timeout)
        model.save(output, force=arguments.force)
        return conclude(model, output, began, arguments.json)
    if arguments.action == "submit":
        sent = job.submit()
    else:
        sent = (job.status if arguments.action == "status" else job.cancel)(arguments.timeout)
    if arguments.json:
        options.print_json({"bundle": str(job.folder), "jobs": sent})
        return 0
    from qkanc.report.terminal import show, table

    rows = [(each["id"], each["solver"], each["status"].lower().replace("_", " ")) for each in sent]
    show(table(f"Jobs of {job.folder}", ["id", "solver", "status"], rows))
    return 0

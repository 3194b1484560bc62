"""Check a model file, and its tables if it has any, without training."""

import argparse

from qkanc.cli import options
from qkanc.report.text import plain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_file(parser)
    options.add_solver(parser)


def run(arguments: argparse.Namespace) -> int:
    spec = options.spec_of(arguments)
    warnings, line = list(spec.warnings), f"{spec.file} is fine."
    choice = None
    if spec.model and (arguments.train or "train" in spec.data.sets):
        from qkanc.report.choice import choice_json, choice_lines

        task = options.task_of(spec, arguments)
        widths, wiring, warnings = task.network.widths, task.network.wiring, list(task.warnings)
        line = f"{spec.file} is fine: {widths}, {wiring.size:,} points, {wiring.bit_count:,} bits."
        line = "\n".join([line, *choice_lines(task.choice, task.recipe.loss)])
        choice = choice_json(task.choice, task.recipe.loss)
    else:
        options.tell_all(warnings)
        if spec.model:
            line += " Give --train DATA to check its columns too."
    if arguments.json:
        found = {"file": spec.file, "warnings": list(map(str, warnings))}
        options.print_json(found | ({"choice": choice} if choice else {}))
    else:
        print(plain(line))
    return 0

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
    choice = budget = None
    if spec.model and (arguments.train or "train" in spec.data.sets):
        from qkanc.report.budget import budget_json, budget_lines
        from qkanc.report.choice import choice_json, choice_lines

        task = options.task_of(spec, arguments)
        widths, wiring, warnings = task.network.widths, task.network.wiring, list(task.warnings)
        points = sum(edge.curve.size for edge in wiring.edges if not edge.is_off)
        line = f"{spec.file} is fine: {widths}, {points:,} points, {wiring.bit_count:,} bits."
        spending = budget_lines(task.network, task.recipe.budget)
        line = "\n".join([line, *spending, *choice_lines(task.choice, task.recipe.loss)])
        choice = choice_json(task.choice, task.recipe.loss)
        budget = budget_json(task.network, task.recipe.budget)
        if budget and not arguments.json:
            from qkanc.report.networks import network_table
            from qkanc.report.terminal import show

            show(network_table(task.network))
    else:
        options.tell_all(warnings)
        if spec.model:
            line += " Give --train DATA to check its columns too."
    if arguments.json:
        found = {"file": spec.file, "warnings": list(map(str, warnings))}
        chosen = {"choice": choice, "budget": budget}
        options.print_json(found | {key: each for key, each in chosen.items() if each})
    else:
        print(plain(line))
    return 0

"""What the commands that train print before and after."""

import os
from collections.abc import Mapping
from dataclasses import replace
from time import perf_counter

from qkanc.api.models import Model
from qkanc.base.errors import Interrupted
from qkanc.cli.options import print_json
from qkanc.model.choice import why_not_exact
from qkanc.model.fitted import Metrics
from qkanc.network.defaults import ENCODING
from qkanc.network.rows import count_lines
from qkanc.report.budget import budget_lines
from qkanc.report.choice import choice_lines
from qkanc.report.results import result_json, show_result
from qkanc.report.text import tell
from qkanc.training.task import Task

_ERROR_KEYS = ("error", "control", "accuracy", "drifted")
_APPROXIMATE = (
    "This retraining is approximate: the model has no statistics, so a fresh fit of all its rows "
    "would differ."
)


def announce(task: Task) -> None:
    from qkanc.report.networks import network_table, retraining_line
    from qkanc.report.terminal import show

    reason = why_not_exact(task.network, task.recipe, task.choice)
    chosen = budget_lines(task.network, task.recipe.budget)
    chosen += choice_lines(task.choice, task.recipe.loss)
    show(network_table(task.network), *chosen, retraining_line(reason), "")


def conclude(
    model: Model,
    output: str,
    began: float,
    as_json: bool,
    metrics: Mapping[str, Metrics] | None = None,
    more_json: dict[str, object] | None = None,
) -> int:
    """Report on a model that has been saved as `output`, and give the exit status."""
    fitted = replace(model.fitted, metrics=metrics or model.metrics)
    for note in fitted.outcome.notes:
        tell("note", note)
    status = int("failure" in fitted.outcome.usage)
    if as_json:
        print_json(result_json(fitted, output, perf_counter() - began) | (more_json or {}))
        return status
    from qkanc.report.networks import network_table, size_table
    from qkanc.report.terminal import show

    edges = fitted.network.wiring.edges
    has_more_bits = any(edge.chooses_bits and edge.encoding != ENCODING for edge in edges)
    is_pruned = len(fitted.curves) < sum(not edge.is_off for edge in edges)
    # An update may have taken bits from some curves, to keep within the budget.
    if has_more_bits or is_pruned or (fitted.recipe.budget and model.batches):
        show(network_table(fitted.network, [edge for edge, _ in fitted.curves]))
    if fitted.outcome.bqm:
        show(size_table("BQM", fitted.outcome.bqm))
    show_result(fitted)
    show(f"Saved {output} after {perf_counter() - began:.2f} s.")
    return status


def conclude_interrupted(model: Model, output: str, began: float, as_json: bool) -> int:
    """Save the best model so far: as `output` if that is free, and otherwise beside it."""
    is_taken = os.path.isfile(output) and os.path.getsize(output)
    path = f"{output.removesuffix('.qkm')}.interrupted.qkm" if is_taken else output
    model.save(path, force=True)
    also = f", and {output} is as it was" if is_taken else ""
    tell("note", f"interrupted: the best model so far is kept in {path}{also}")
    status = (conclude_retraining if model.batches else conclude)(model, path, began, as_json)
    return Interrupted.exit_status if is_taken else status


def conclude_retraining(model: Model, output: str, began: float, as_json: bool) -> int:
    """As `conclude`, but first print a table of the batches added, removed or merged."""
    if not as_json:
        _show_changes(model)
    batches = [
        {"action": each.action, "set": each.set, "source": each.label, **vars(each.tally)}
        | {key: getattr(each.error, key, None) for key in _ERROR_KEYS}
        for each in model.batches
    ]
    more = {
        "batches": batches,
        "exact": model.is_exact,
        "measure": model.fitted.recipe.loss.measure,
        "history": [each._asdict() for each in model.history],
    }
    status = conclude(model, output, began, as_json, more_json=more)
    if status:  # rerunning the same command would decay or add twice
        again = f"to solve again, run `qkanc update {output}` without them"
        tell("note", f"the changes to the rows are saved: {again}")
    return status


def _show_changes(model: Model) -> None:
    from qkanc.report.terminal import show, table

    changes, title = model.batches, "Batches"
    names = {
        "error": model.fitted.recipe.loss.measure,
        "control": "control",
        "accuracy": "accuracy",
    }
    keys = [key for key in names if any(getattr(c.error, key, None) is not None for c in changes)]
    if keys:
        title += " (errors are from before the update; the control predicts the old mean)"
    rows = [
        (c.label, c.action, c.set, c.tally.rows, *(getattr(c.error, key, None) for key in keys))
        for c in changes
    ]
    header = ["from", "action", "set", "rows", *(names[key] for key in keys)]
    lines = [line for each in changes for line in count_lines(vars(each.tally), each.label)]
    if not model.is_exact:
        lines.append(_APPROXIMATE)
    show(table(title, header, rows) if rows else None, *lines, "" if lines else None)

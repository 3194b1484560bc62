"""`run` and `compare` for a file with a `search` block."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import Any

from qkanc.api.guards import check_output
from qkanc.api.searching import compare_agents, run_search_block, search_block
from qkanc.base.errors import Diagnostic, InputError, Place
from qkanc.circuits.core.drawing import draw, sparkline
from qkanc.circuits.learning.episodes import Learning
from qkanc.circuits.result import CURVE_POINTS, SearchOutcome
from qkanc.circuits.vocabulary import Search
from qkanc.cli import options
from qkanc.language.spec import Spec
from qkanc.language.syntax import SET_NAMES
from qkanc.report.text import tell

_SEEDS = 5
_SHOWN_CIRCUITS = 12
_DRAWN_GATES, _DRAWN_QUBITS = 400, 16
_TRAINING_OPTIONS = (*SET_NAMES, "solver", "strategy", "record", "replay")

Rows = Iterator[tuple[str, object]]


def checked_block(spec: Spec, arguments: argparse.Namespace) -> Search:
    for name in _TRAINING_OPTIONS:
        if getattr(arguments, name, None):
            message = f"--{name} has no meaning for a circuit search"
            raise InputError(message, Place(spec.file), "leave it out")
    options.tell_all(spec.warnings)
    return search_block(spec)


def run_search(spec: Spec, arguments: argparse.Namespace) -> int:
    """Run the search and save the best circuit. Return 1 if it does not reach the target."""
    began, block = perf_counter(), checked_block(spec, arguments)
    output = arguments.output or Path(spec.file).stem + ".qasm"
    files = [each for each in vars(block.target.value).values() if isinstance(each, Path)]
    if not arguments.output and any(each.resolve() == Path(output).resolve() for each in files):
        output = Path(spec.file).stem + ".found.qasm"
    check_output(output, [spec.file, *files], [".qasm"], "a circuit")
    outcome = run_search_block(block, arguments.seed)
    outcome.save(output)
    if arguments.json:
        summary = outcome.summary()
        summary["circuit"]["qasm"] = str(output)
        summary["seconds"]["total"] = perf_counter() - began
        options.print_json(summary)
    else:
        _show(outcome, f"Saved {output} after {perf_counter() - began:.2f} s.")
    for note in outcome.notes:
        tell("note", note)
    if not outcome.reached:
        message = f"the target was not reached: the best fidelity is {outcome.fidelity:.10g}"
        hint = "allow more gates or other gates, join more qubits, raise `effort`, or ask for less"
        tell("error", Diagnostic(message, Place(spec.file), hint))
    return int(not outcome.reached)


def _show(outcome: SearchOutcome, closing: str) -> None:
    from qkanc.report.terminal import console, show, table

    if len(outcome.circuit.gates) <= _DRAWN_GATES and outcome.problem.qubits <= _DRAWN_QUBITS:
        show(draw(outcome.circuit, min(console().width, 120), outcome.layout), "")
    title = "Circuit" if outcome.reached else "Nearest circuit: the target was not reached"
    show(table(title, (), _circuit_rows(outcome)))
    if outcome.learning and outcome.episodes:
        show(table("Learning", (), _learning_rows(outcome.learning)))
    if shortest := outcome.shortest:
        count = len(shortest[0].circuit.gates)
        show(
            f"Distinct circuits found: {len(outcome.successful):,} reach the target, "
            f"and {len(shortest):,} of them with just {count} gate{'s' * (count != 1)}."
        )
        if count <= _SHOWN_CIRCUITS:
            show(*(f"  {found.circuit}" for found in shortest[:_SHOWN_CIRCUITS]))
            show(*["  …"] * (len(shortest) > _SHOWN_CIRCUITS), "")
    show(closing)


def _circuit_rows(outcome: SearchOutcome) -> Rows:
    best, problem = outcome.best, outcome.problem
    yield "found by", best.method
    yield "gate set", ", ".join(problem.gates)
    yield "gates", len(best.circuit.gates)
    yield "two-qubit gates", best.circuit.cx
    yield "two-qubit depth", best.circuit.cx_depth
    yield "depth", best.circuit.depth
    if outcome.layout != tuple(range(len(outcome.layout))):
        yield "layout", ", ".join(map(str, outcome.layout))
    yield "fidelity", f"{best.fidelity:.8g}"
    if problem.noise:
        yield "without noise", f"{best.noiseless_fidelity:.8g}"
    if spectrum := problem.target.spectrum:
        yield "energy", f"{best.energy:.9g}"
        yield "ground energy", f"{spectrum.lowest:.9g}"


def _learning_rows(learning: Learning) -> Rows:
    yield "network", str(learning.network)
    yield "moves", learning.description
    yield "episodes", f"{len(learning.episodes):,}, with {learning.updates:,} updates"
    if learning.success_rate is not None:
        bars = sparkline(learning.curve("success", CURVE_POINTS), 1)
        yield "success", f"{bars}  {learning.success_rate:.1%} in the last quarter"
        steps = learning.curve("steps", CURVE_POINTS)
        bars = sparkline(steps, max(filter(None, steps), default=1))
        yield "steps", f"{bars}  {learning.curve('steps', 4)[-1]:.1f} in the last quarter"
    if learning.late_share is not None:
        yield "late share", f"{learning.late_share:.1%} of all successes came in the last quarter"
    greedy, words = learning.greedy, "does not reach the target"
    if greedy and greedy.reached:
        words = f"{len(greedy.circuit.gates)} gates, {greedy.circuit.cx} of them on two qubits"
    yield "greedy circuit", words


def compare_search(spec: Spec, arguments: argparse.Namespace) -> int:
    from qkanc.circuits.comparison import tally
    from qkanc.circuits.learning.plots import plot_learning
    from qkanc.experiments import folder

    block = checked_block(spec, arguments)
    first = arguments.seed if arguments.seed is not None else block.seed or 0
    seeds = range(first, first + (arguments.seeds or _SEEDS))
    contest = compare_agents(block, seeds)
    output = Path(arguments.output or f"{Path(spec.file).stem}-compare")
    folder.claim(output, "compare")
    runs = dict(contest)
    rows = [{"size": size, **tally(outcomes)} for size, outcomes in runs.items()]

    def draw_curves() -> list[str]:
        learnings = ([each.learning for each in own if each.learning] for own in runs.values())
        labels = (row["network"] for row in rows)
        plot_learning(dict(zip(labels, learnings, strict=True)), output / "learning.png")
        return ["learning.png"]

    result = {"seeds": list(seeds), "networks": rows}
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    names = folder.save(output, "compare", result, columns, draw_curves)
    if arguments.json:
        options.print_json(result)
    else:
        _show_comparison(rows, len(seeds), f"Saved {', '.join(names)} in {output}.")
    return 0


def _show_comparison(rows: list[dict[str, Any]], seeds: int, closing: str) -> None:
    from qkanc.report.terminal import show, table

    header = "network", "size", "parameters", "success", "range", "late share", "greedy"
    cells = (
        (
            "".join(row["network"].partition("]")[:2]),  # the widths, without the curves
            *(row["size"], row["parameters"]),
            f"{row['success_rate']:.1%}",
            f"{row['least_success_rate']:.0%}–{row['greatest_success_rate']:.0%}",
            None if row["late_share"] is None else f"{row['late_share']:.1%}",
            f"{row['greedy_reached']}/{seeds}",
            *(round(row["fidelity"], 4), round(row["shortest"], 1), round(row["seconds"], 2)),
        )
        for row in rows
    )
    title = f"KAN against MLP, by learning alone: means over {seeds} seed{'s' * (seeds > 1)}"
    show(
        table(title, (*header, "fidelity", "shortest", "seconds"), cells),
        "success: of the last quarter's episodes. late share: its share of all successes.",
        "greedy: seeds whose policy reaches the target. shortest: distinct shortest circuits.",
        closing,
    )

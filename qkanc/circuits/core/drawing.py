"""Circuits and learning curves as text."""

from collections.abc import Sequence

import numpy as np

from qkanc.circuits.core.circuit import Circuit, Gate

_BARS = "▁▂▃▄▅▆▇█"
_ENDS = {"cx": ("●", "⊕"), "cz": ("●", "●"), "ecr": ("ECR0", "ECR1")}


def _columns(circuit: Circuit) -> list[list[Gate]]:
    """Each layer, split where a two-qubit gate's line would pass through another gate."""
    columns: list[list[Gate]] = []
    clocks = [0] * circuit.qubits
    for layer in circuit.layers:
        for gate in sorted(layer, key=lambda each: max(each.qubits) - min(each.qubits)):
            span = slice(min(gate.qubits), max(gate.qubits) + 1)
            if (place := max(clocks[span])) == len(columns):
                columns.append([])
            columns[place].append(gate)
            clocks[span] = [place + 1] * (span.stop - span.start)
    return columns


def _cells(column: Sequence[Gate], qubits: int) -> list[str]:
    """One column's text: a row for each wire, and a row between each two wires."""
    marks = [""] * (2 * qubits - 1)
    for gate in column:
        if len(gate.qubits) == 1:
            name, bracket, angle = gate.label(3).partition("(")
            marks[2 * gate.qubits[0]] = name.upper() + bracket + angle
            continue
        control, target = (2 * qubit for qubit in gate.qubits)
        for row in range(min(control, target), max(control, target)):
            marks[row] = "│" if row % 2 else "┼"
        marks[control], marks[target] = _ENDS[gate.name]
    width = max(map(len, marks)) + 2
    return [mark.center(width, " " if row % 2 else "─") for row, mark in enumerate(marks)]


def draw(circuit: Circuit, width: int = 100, idle: Sequence[int] | None = None) -> str:
    """The circuit with qubit 0 on top, folded to fit `width`. Idle qubits show if in `idle`."""
    used = (qubit for gate in circuit.gates for qubit in gate.qubits)
    shown = sorted({*used, *(range(circuit.qubits) if idle is None else idle)})
    circuit = circuit.on(np.searchsorted(shown, range(circuit.qubits)).tolist(), len(shown))
    margin = len(f"q{shown[-1]} ")
    labels = [f"q{shown[row // 2]}".ljust(margin) + "─" for row in range(2 * len(shown) - 1)]
    labels[1::2] = [" " * (margin + 1)] * (circuit.qubits - 1)
    panels = [labels]
    for column in _columns(circuit):
        cells = _cells(column, circuit.qubits)
        if panels[-1] is not labels and len(panels[-1][0]) + len(cells[0]) + 1 > width:
            panels.append(labels)
        panels[-1] = [line + cell for line, cell in zip(panels[-1], cells, strict=True)]
    ends = ["»"] * (len(panels) - 1) + ["─"]
    return "\n\n".join(
        "\n".join(line.rstrip() if row % 2 else line + end for row, line in enumerate(panel))
        for panel, end in zip(panels, ends, strict=True)
    )


def sparkline(values: Sequence[float | None], highest: float) -> str:
    """A bar for each value from 0 to `highest`. A missing value is a gap."""
    steps = (len(_BARS) - 1) / (highest or 1)
    return "".join(" " if value is None else _BARS[round(value * steps)] for value in values)

"""Circuits as steps (controlled one-qubit matrices) in no gate set, and their simplification."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from qkanc.circuits.core.circuit import FIXED, Gate
from qkanc.circuits.core.simulator import zero_state

X, Z, H = FIXED["x"], FIXED["z"], FIXED["h"]
TINY = 1e-9  # an amplitude or an angle that is only rounding
_LOOK_BACK = 40


class Controlled(NamedTuple):
    """A one-qubit matrix on the last qubit, where all the others are 1."""

    matrix: np.ndarray
    qubits: tuple[int, ...]

    def on(self, *qubits: int) -> "Controlled":
        return Controlled(self.matrix, qubits)


def cx(control: int, target: int) -> Controlled:
    return Controlled(X, (control, target))


def phase(value: complex, *qubits: int) -> Controlled:
    return Controlled(np.diag([1, value + 0j]), qubits)


def steps_of(gates: Iterable[Gate]) -> list[Controlled]:
    steps = []
    for gate in gates:
        frame = [Controlled(H, gate.qubits[1:])] * (gate.name == "cz")
        steps += [*frame, Controlled(X if gate.qubits[1:] else gate.matrix, gate.qubits), *frame]
    return steps


def cx_count(steps: Iterable[Controlled]) -> int:
    return sum(len(step.qubits) > 1 for step in steps)


def _is_nothing(amplitudes: np.ndarray) -> bool:
    return bool(np.vdot(amplitudes, amplitudes).real < TINY**2)


def pruned(steps: Iterable[Controlled], qubits: int) -> list[Controlled]:
    """Drop the steps and the controls that make no difference when starting from |0…0⟩."""
    state = zero_state(qubits).reshape((2,) * qubits)

    def part(ones: Iterable[int], qubit: int, value: int) -> np.ndarray:
        chosen = {**dict.fromkeys(ones, 1), qubit: value}
        return state[(*(chosen.get(each, slice(None)) for each in range(qubits)), ...)]

    kept = []
    for step in steps:
        (a, b), (c, d) = step.matrix
        *controls, target = step.qubits
        zero, one = part(controls, target, 0), part(controls, target, 1)
        new_zero, new_one = a * zero + b * one, c * zero + d * one
        if controls:
            if _is_nothing(new_zero - zero) and _is_nothing(new_one - one):
                continue
            weight = np.vdot(zero, zero) + np.vdot(one, one)
            factor = (np.vdot(zero, new_zero) + np.vdot(one, new_one)) / weight
            if _is_nothing(new_zero - factor * zero) and _is_nothing(new_one - factor * one):
                step = phase(factor / abs(factor), *controls)
            for control in step.qubits[:-1]:
                if _is_nothing(part(step.qubits[:-1], control, 0)):
                    step = step.on(*(each for each in step.qubits if each != control))
        zero[...], one[...] = new_zero, new_one
        kept.append(step)
    return kept


def _commutes(step: Controlled, control: int, target: int) -> bool:
    """Whether the step commutes with this CX."""
    if target in step.qubits[:-1]:
        return False
    axis = {control: Z, target: X}.get(step.qubits[-1])
    return axis is None or _is_nothing(axis @ step.matrix - step.matrix @ axis)


def cancelled(steps: Iterable[Controlled]) -> list[Controlled]:
    """Merge each run of steps on one qubit, and drop the pairs of CX that cancel."""
    kept: list[Controlled] = []
    for step in steps:
        for place in reversed(range(max(len(kept) - _LOOK_BACK, 0), len(kept))):
            earlier = kept[place]
            if earlier.qubits == step.qubits:
                if len(step.qubits) == 1:
                    kept[place] = Controlled(step.matrix @ earlier.matrix, step.qubits)
                else:
                    del kept[place]
                break
            is_apart = set(step.qubits).isdisjoint(earlier.qubits)
            if not (is_apart or (len(step.qubits) == 2 and _commutes(earlier, *step.qubits))):
                kept.append(step)
                break
        else:
            kept.append(step)
    return kept

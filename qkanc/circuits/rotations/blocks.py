"""Two-qubit blocks of a circuit, resynthesised with the fewest CX that they need."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from qkanc.circuits.core.circuit import FIXED, Gate
from qkanc.circuits.rotations.angles import Fitter
from qkanc.circuits.synthesis.steps import TINY, Controlled, cx_count, steps_of
from qkanc.circuits.task.targets import TargetState

_TRIES = 6
_YY = np.kron(FIXED["y"], FIXED["y"])


def with_merged_blocks(
    steps: Sequence[Controlled], random: np.random.Generator
) -> list[Controlled]:
    blocks: list[list[Controlled]] = []
    latest: dict[int, list[Controlled]] = {}
    for step in steps:
        block = latest.get(step.qubits[0])
        if block is None or block is not latest.get(step.qubits[-1]):
            blocks.append(block := [])
            latest |= dict.fromkeys(step.qubits, block)
        block.append(step)
    return [step for block in blocks for step in _merged(block, random)]


def _merged(block: list[Controlled], random: np.random.Generator) -> list[Controlled]:
    if cx_count(block) < 2:
        return block
    pair, matrix = block[0].qubits, np.eye(4, dtype=complex)
    for step in block:
        *controls, target = (pair.index(qubit) for qubit in step.qubits)
        rows = matrix.reshape(2, 2, 4).swapaxes(0, target)[len(controls) :]
        rows[:] = step.matrix @ rows
    count = _fewest_cx(matrix)
    return fitted(matrix, pair, [count] * (count < cx_count(block)), random) or block


def fitted(
    columns: np.ndarray, pair: Sequence[int], counts: Iterable[int], random: np.random.Generator
) -> list[Controlled] | None:
    """Steps whose matrix begins with these 1, 2 or 4 columns, or None if none is found.

    The first of `counts` that works is the number of CX. The matrix is fitted as a state, by
    applying it to halves of Bell pairs (its Choi state).
    """
    halves = range(columns.shape[1].bit_length() - 1)
    opening = [gate for q in halves for gate in (Gate("h", (q,)), Gate("cx", (q, q + 2)))]
    state = columns.T.ravel() / np.linalg.norm(columns)
    fitter = Fitter(TargetState(state, state[None]))
    turns = [("ry",)] * np.isrealobj(columns) + [("rz", "ry", "rz")]
    for count, turn, _ in product(counts, turns, range(_TRIES)):
        layer = [Gate(name, (qubit,)) for qubit in (0, 1) for name in turn]
        gates = layer + [Gate("cx", (0, 1)), *layer] * count
        fit = fitter([*opening, *(g._replace(angle=random.uniform(-3, 3)) for g in gates)])
        if fit.error < 1e-14:
            steps = steps_of(fit.gates[len(opening) :])
            return [step.on(*(pair[qubit] for qubit in step.qubits)) for step in steps]
    return None


def _fewest_cx(matrix: np.ndarray) -> int:
    """The fewest CX for a two-qubit unitary, from γ, whose spectrum one-qubit gates preserve."""
    gamma = matrix @ _YY @ matrix.T @ _YY / np.sqrt(np.linalg.det(matrix))
    if abs((trace := np.trace(gamma)).imag) > TINY:
        return 3
    if abs(trace) > 4 - TINY**1.5:
        return 0
    return 1 if abs(trace) + abs(np.trace(gamma @ gamma) + 4) < TINY else 2

"""The gates of an OpenQASM program, as CX and one-qubit matrices."""

from collections.abc import Iterator, Sequence

import numpy as np

from qkanc.circuits.core.circuit import FIXED, Gate
from qkanc.circuits.core.qelib import Operation
from qkanc.circuits.synthesis.steps import TINY, Controlled, H, X, cx, phase, pruned


def expanded(operations: Sequence[Operation], qubits: int, keep_swaps: bool) -> list[Controlled]:
    """A program as steps. Unless `keep_swaps`, a swap relabels the qubits of earlier gates.

    That is free, since all qubits start as |0⟩.
    """
    wires, backwards = list(range(qubits)), []
    for operation in reversed(operations):
        if operation.name == "swap" and not keep_swaps:
            first, second = operation.qubits
            wires[first], wires[second] = wires[second], wires[first]
        else:
            backwards += _controlled_steps(operation, [wires[q] for q in operation.qubits])[::-1]
    return [each for step in pruned(backwards[::-1], qubits) for each in _with_only_cx(step)]


def _controlled_steps(operation: Operation, qubits: Sequence[int]) -> list[Controlled]:
    match operation.name, qubits:
        case "swap", [a, b]:
            return [cx(a, b), cx(b, a), cx(a, b)]
        case "cswap", [control, a, b]:
            return [cx(b, a), Controlled(X, (control, a, b)), cx(b, a)]
        case "rzz" | "rxx", [a, b]:
            turn = Controlled(Gate("rz", (), *operation.angles).matrix, (b,))
            frame = [Controlled(H, (a,)), Controlled(H, (b,))] * (operation.name == "rxx")
            return [*frame, cx(a, b), turn, cx(a, b), *frame]
        case "rccx", [a, b, c]:
            h, t, tdg = (Controlled(FIXED[name], (c,)) for name in ("h", "t", "tdg"))
            return [h, t, cx(b, c), tdg, cx(a, c), t, cx(b, c), tdg, h]
    all_ones = 2 ** (len(qubits) - 1) - 1
    block = np.s_[all_ones :: all_ones + 1]
    return [Controlled(operation.matrix[block, block], tuple(qubits))]


def _with_only_cx(step: Controlled) -> Iterator[Controlled]:
    """A controlled step as CX and one-qubit steps.

    In its eigenbasis the matrix is two phases. If they are opposite, it is a Z, and needs one CX.
    """
    *controls, target = step.qubits
    if not controls or (len(controls) == 1 and np.array_equal(step.matrix, X)):
        yield step
        return
    values, vectors = np.linalg.eig(step.matrix)
    first = np.abs(values - 1).argmin()
    low, high, (top, bottom) = values[first], values[1 - first], vectors[:, first]
    bottom, top = bottom * np.exp(-1j * np.angle(top)), abs(top)
    basis = np.array([[top, -bottom.conjugate()], [bottom, top]])
    yield Controlled(basis.conj().T, (target,))
    if len(controls) == 1 and abs(low + high) < TINY:
        yield from (Controlled(H, (target,)), cx(*step.qubits), Controlled(H, (target,)))
    else:
        yield from _phase_on_ones(float(np.angle(high / low)), step.qubits)
    yield from _phase_on_ones(float(np.angle(low)), controls)
    yield Controlled(basis, (target,))


def _phase_on_ones(angle: float, qubits: Sequence[int]) -> Iterator[Controlled]:
    """Steps that apply a phase where all these qubits are 1.

    A product of bits is a signed sum of their parities, which a Gray code visits in turn.
    """
    share = angle / 2 ** (len(qubits) - 1)
    for count in reversed(range(len(qubits) * (abs(angle) > TINY))):
        for index in range(1, 2**count + 1):
            yield phase(np.exp(1j * share * (1 if index % 2 else -1)), qubits[count])
            if count:
                changed = min((index & -index).bit_length(), count)
                yield cx(qubits[count - changed], qubits[count])

"""Preparing any state with at most 2ⁿ − n − 1 CX, by multiplexed rotations.

One qubit after another is rotated to |0⟩, under the control of the others. With k controls that
takes 2ᵏ − 1 CX, if its phases are left for the later rotations to correct.
"""

from collections.abc import Sequence

import numpy as np

from qkanc.circuits.synthesis.steps import TINY, Controlled, H, Z, cx


def multiplexed(state: np.ndarray, distances: np.ndarray) -> list[Controlled]:
    """Steps that prepare `state`. Outer qubits go first, and the nearest control is used most."""
    left = list(range(len(distances)))
    tensor, undoing = state.reshape((2,) * len(left)).T, list[Controlled]()
    while left:
        target = max(left, key=lambda qubit: distances[qubit, left].sum())
        others = sorted(set(left) - {target}, key=lambda qubit: -distances[target, qubit])
        pairs = tensor.transpose([left.index(qubit) for qubit in (*others, target)])
        directions = _without_idle_controls(pairs)
        controls = [q for q, size in zip(others, directions.shape, strict=False) if size > 1]
        turns = _to_zero(directions.reshape(-1, 2))
        steps, phases = _split(turns, controls, target)
        tensor = (pairs * (phases[:, :1] * turns[:, 0]).reshape(directions.shape)).sum(axis=-1)
        left, undoing = others, undoing + steps
    return [Controlled(step.matrix.conj().T, step.qubits) for step in reversed(undoing)]


def _without_idle_controls(pairs: np.ndarray) -> np.ndarray:
    """Cut to length 1 the axis of each control that the target's direction does not depend on."""
    for axis in range(pairs.ndim - 1):
        zero, one = np.split(pairs, 2, axis)
        sizes = [np.linalg.norm(each, axis=-1, keepdims=True) for each in (zero, one)]
        crossed = np.abs(zero[..., :1] * one[..., 1:] - zero[..., 1:] * one[..., :1])
        if (crossed <= TINY * np.maximum(*sizes)).all():
            pairs = np.where(sizes[0] >= sizes[1], zero, one)
    return pairs


def _to_zero(pairs: np.ndarray) -> np.ndarray:
    pairs = np.where(np.abs(pairs).max(axis=1, keepdims=True) > TINY**2, pairs, [1, 0])
    top, bottom = pairs.T / np.linalg.norm(pairs, axis=1)
    return np.array([[top.conj(), bottom.conj()], [-bottom, top]]).transpose(2, 0, 1)


def _split(
    turns: np.ndarray, controls: Sequence[int], target: int
) -> tuple[list[Controlled], np.ndarray]:
    """Steps that apply turn i where the controls spell i, but with its rows times `phases[i]`."""
    if not controls:
        return [Controlled(turns[0], (target,))], np.ones((1, 2))
    if_zero, if_one = np.split(turns, 2)
    ratio = if_zero @ if_one.conj().mT
    corner = np.exp(1j * np.angle(ratio[:, 0, 0]))
    mending = np.column_stack([corner.conj(), -corner / np.linalg.det(ratio)])
    # The mended ratio is a reflection, so in its eigenbasis the two halves differ by a CZ.
    basis = np.linalg.eigh(mending[:, :, None] * ratio)[1][:, :, ::-1]
    before, phases = _split(Z @ basis.conj().mT @ if_one, controls[1:], target)
    after, phases = _split(basis * phases.conj()[:, None], controls[1:], target)
    steps = [
        *before,
        Controlled(H, (target,)),
        cx(controls[0], target),
        Controlled(H, (target,)),
        *after,
    ]
    return steps, np.concatenate([phases * mending, phases])

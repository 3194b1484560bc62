"""Circuits with rotations: a skeleton of two-qubit gates, with turns around each.

A turn is a short sequence of one-qubit gates whose angles are free, such as RY then RZ.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from math import pi

import numpy as np

from qkanc.circuits.core.circuit import ROTATIONS, Circuit, Gate
from qkanc.circuits.core.simulator import state_vector
from qkanc.circuits.rotations.angles import AngleFit, Fitter
from qkanc.circuits.synthesis.euler import sideways
from qkanc.circuits.task.problem import SearchProblem

Skeleton = tuple[Gate, ...]


def turns(problem: SearchProblem) -> Iterator[tuple[str, ...]]:
    """Each kind of turn that the gate set allows, as gate names. A cheaper kind comes first."""
    gates, state = problem.gates, problem.target.state
    axes = [name for name in ROTATIONS if name in gates]
    word = [gate.name for gate in sideways(axes[0], problem.singles) or ()]
    is_real = np.abs((state / state[np.abs(state).argmax()]).imag).max() < 1e-9
    if "ry" in axes and is_real and (len(axes) > 1 or word):
        yield ("ry",)
    if len(axes) > 1:
        # Two angles are enough where the third would pass through the two-qubit gate before.
        yield ("ry", axes[-1] if "rz" in axes else "rx") if "ry" in axes else ("rz", "rx", "rz")
    else:
        yield (axes[0], *word) * (2 if word else 0) + (axes[0],)


def skeleton_of(gates: Sequence[Gate]) -> Skeleton:
    return tuple(gate for gate in gates if len(gate.qubits) == 2)


def without_entangler(gates: Sequence[Gate], index: int) -> list[Gate]:
    """The gates without the two-qubit gate at `index` and the turns that follow it."""
    kept, bare = list(gates[:index]), set(gates[index].qubits)
    for gate in gates[index + 1 :]:
        if len(gate.qubits) == 2:
            bare -= set(gate.qubits)
        if gate.qubits[0] not in bare:
            kept.append(gate)
    return kept


class Ansatz:
    """A turn on every qubit, then each two-qubit gate followed by a turn on both of its qubits."""

    def __init__(
        self,
        problem: SearchProblem,
        turn: tuple[str, ...],
        fitter: Fitter,
        random: np.random.Generator,
    ) -> None:
        self.problem, self.turn, self.fitter, self.random = problem, turn, fitter, random
        name = min(problem.entanglers, key=problem.cost).name if problem.entanglers else ""
        # With whole turns around it, neither the kind of gate nor its direction matters.
        self.entanglers = [
            gate
            for gate in problem.entanglers
            if gate.name == name and (len(turn) == 1 or gate.qubits[0] < gate.qubits[1])
        ]
        quarters = 0.0, pi, pi / 2, -pi / 2
        self._rest = next(
            angles
            for angles in product(*(quarters if each in ROTATIONS else [0.0] for each in turn))
            if abs(state_vector(Circuit(1, tuple(self._turn(0, angles))))[1]) < 1e-9
        )

    def _turn(self, qubit: int, angles: Sequence[float]) -> list[Gate]:
        return [
            Gate(name, (qubit,), angle if name in ROTATIONS else 0.0)
            for name, angle in zip(self.turn, angles, strict=True)
        ]

    def _near_rest(self, qubit: int, spread: float) -> list[Gate]:
        return self._turn(
            qubit, (self._rest + self.random.normal(0, spread, len(self.turn))).tolist()
        )

    def block(self, gate: Gate, spread: float = pi) -> list[Gate]:
        return [gate, *(each for qubit in gate.qubits for each in self._near_rest(qubit, spread))]

    def shuffled(self, skeleton: Skeleton) -> Skeleton:
        """The skeleton with each CX pointing in a random direction."""
        flips = self.random.random(len(skeleton)) < 0.5
        return tuple(
            gate.on(*gate.qubits[::-1]) if flip and gate.name == "cx" else gate
            for gate, flip in zip(skeleton, flips, strict=True)
        )

    def fresh(self, skeleton: Skeleton) -> AngleFit:
        """Fit a skeleton from random angles."""
        return self.fitter(self._gates(skeleton, pi))

    def deepened(self, fit: AngleFit, skeleton: Sequence[Gate]) -> AngleFit:
        """Refit with the skeleton put first, where at small angles it leaves |0…0⟩ nearly alone."""
        return self.fitter([*self._gates(skeleton, 0.1), *fit.gates])

    def _gates(self, skeleton: Sequence[Gate], spread: float) -> list[Gate]:
        opening = (
            g for qubit in range(self.problem.qubits) for g in self._near_rest(qubit, spread)
        )
        return [*opening, *(each for gate in skeleton for each in self.block(gate, spread))]

    def preceded(self, fit: AngleFit, gate: Gate) -> AngleFit:
        """Refit with `gate` put first, on qubits near |0⟩, so the old fit is a warm start."""
        size, gates, moved = len(self.turn), list(fit.gates), []
        for qubit in gate.qubits:
            place = slice(qubit * size, (qubit + 1) * size)
            moved += gates[place]
            gates[place] = self._near_rest(qubit, 0.4)
        first = self.problem.qubits * size
        return self.fitter([*gates[:first], gate, *moved, *gates[first:]])


def tidied(fitter: Fitter, fit: AngleFit, allowed: float, longest: int) -> AngleFit:
    """Drop one-qubit gates while the error stays `allowed`, then any gates beyond `longest`."""
    for _ in range(2):
        for index in reversed(range(len(fit.gates))):
            if len(fit.gates[index].qubits) == 1 and not fitter.is_spent:
                trial = fitter(_without(fit.gates, index))
                fit = trial if trial.error <= allowed else fit
    while len(fit.gates) > longest:
        places = [len(fit.gates) - 1] if fitter.is_spent else range(len(fit.gates))
        fit = min((fitter(_without(fit.gates, index)) for index in places), key=lambda f: f.error)
    return fit


def _without(gates: Sequence[Gate], index: int) -> list[Gate]:
    """The gates less one. A rotation's angle is added to a like one on its qubit, as a start."""
    gone, rest = gates[index], [*gates[:index], *gates[index + 1 :]]
    for place in (*range(index - 1, -1, -1), *range(index, len(rest))):
        if gone.name in ROTATIONS and rest[place][:2] == gone[:2]:
            rest[place] = rest[place]._replace(angle=rest[place].angle + gone.angle)
            break
    return rest

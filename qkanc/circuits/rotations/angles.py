"""Fit the angles of a circuit's rotations, by BFGS on exact gradients."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qkanc.circuits.core.circuit import FIXED, PAULIS, ROTATIONS, Gate
from qkanc.circuits.numba_cache import jitted
from qkanc.circuits.task.targets import TargetState

_NUMBERS = {name: number for number, name in enumerate([*ROTATIONS, *FIXED])}
# What each gate does to its last qubit; for a rotation, its axis.
_MATRICES = np.array(
    [PAULIS[n[1]] if n in (*ROTATIONS, "cx", "cz") else FIXED[n] for n in _NUMBERS], complex
).reshape(-1, 4)
_RY, _RZ, _CX = _NUMBERS["ry"], _NUMBERS["rz"], _NUMBERS["cx"]
DEAR_FIT = 3e7  # the `Fitter.work` above which one fit counts as expensive
_CONVERGED = 1e-15
_STALL = 1e-4  # the share of the error that a few steps must remove, for the fit to go on


@jitted
def _mixed(weight: float, first: complex, other: float, second: complex) -> complex:
    """weight·first + other·second. numba would multiply by the reals as if they were complex."""
    real = weight * first.real + other * second.real
    return complex(real, weight * first.imag + other * second.imag)


@jitted
def _apply_gate(state: np.ndarray, gate: tuple, wave: complex, undo: bool) -> None:
    """Apply a gate: its number, its qubit's bit, and its control's bit or 0.

    `wave` is the cosine and sine of half the angle. RZ is taken up to a phase.
    """
    number, bit, control = gate
    size, unit = np.uint64(len(state)), np.uint64(1)
    high = mask = bit | control
    cos, sin = wave.real, -wave.imag if undo else wave.imag
    if number == _RZ:
        factor = complex(cos * cos - sin * sin, 2 * cos * sin)
        while high < size:
            state[high] *= factor
            high = (high + unit) | mask
    elif number == _RY:
        while high < size:
            zero, one = state[high ^ bit], state[high]
            state[high ^ bit], state[high] = (
                _mixed(cos, zero, -sin, one),
                _mixed(cos, one, sin, zero),
            )
            high = (high + unit) | mask
    elif number == _CX:
        while high < size:
            state[high ^ bit], state[high] = state[high], state[high ^ bit]
            high = (high + unit) | mask
    else:
        a, b = _MATRICES[number, 0], _MATRICES[number, 1]
        c, d = _MATRICES[number, 2], _MATRICES[number, 3]
        if number < _RY:
            a, b, c, d = complex(cos), complex(0, -sin), complex(0, -sin), complex(cos)
        elif undo:
            a, b, c, d = a.conjugate(), c.conjugate(), b.conjugate(), d.conjugate()
        while high < size:
            zero, one = state[high ^ bit], state[high]
            state[high ^ bit], state[high] = a * zero + b * one, c * zero + d * one
            high = (high + unit) | mask


@jitted
def _slope(state: np.ndarray, adjoint: np.ndarray, number: int, bit: np.uint64) -> float:
    """A rotation's derivative: Im⟨adjoint|P|state⟩ for its axis P. ⟨adjoint|state⟩ must be real."""
    size, unit, high, total = np.uint64(len(state)), np.uint64(1), bit, 0.0
    while high < size:
        zero, one = adjoint[high ^ bit].conjugate(), adjoint[high].conjugate()
        if number == _RZ:
            total -= 2 * (one * state[high]).imag
        elif number == _RY:
            total += (one * state[high ^ bit] - zero * state[high]).real
        else:
            total += (one * state[high ^ bit] + zero * state[high]).imag
        high = (high + unit) | bit
    return total


@jitted
def _error(
    gates: np.ndarray, angles: np.ndarray, goal: tuple, scratch: tuple, slopes: np.ndarray
) -> float:
    """⟨ψ|A|ψ⟩, and its gradient in `slopes` by the adjoint method.

    `goal` gives A, a sparse matrix less a projector.
    """
    starts, columns, values, wanted = goal
    state, adjoint, waves = scratch
    for index in range(len(waves)):
        waves[index] = complex(np.cos(angles[index] / 2), np.sin(angles[index] / 2))
    for index in range(len(state)):
        state[index] = index == 0
    angle = 0
    for place in range(len(gates)):
        gate = gates[place, 0], gates[place, 1], gates[place, 2]
        _apply_gate(state, gate, waves[angle], np.bool_(False))
        angle += gate[0] <= _RZ
    overlap, error = 0j, 0.0
    for index in range(len(state)):
        overlap += wanted[index].conjugate() * state[index]
    for index in range(len(state)):
        total = -overlap * wanted[index]
        for entry in range(starts[index], starts[index + 1]):
            total += values[entry] * state[columns[entry]]
        adjoint[index] = total
        error += (state[index].conjugate() * total).real
    for place in range(len(gates) - 1, -1, -1):
        gate = gates[place, 0], gates[place, 1], gates[place, 2]
        if gate[0] <= _RZ:
            angle -= 1
            slopes[angle] = _slope(state, adjoint, gate[0], gate[1])
        _apply_gate(state, gate, waves[angle], np.bool_(True))
        _apply_gate(adjoint, gate, waves[angle], np.bool_(True))
    return error


@jitted
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@jitted
def _minimise(
    gates: np.ndarray,
    goal: tuple,
    limit: int,
    scratch: tuple,
    vectors: np.ndarray,
    inverse: np.ndarray,
) -> tuple[float, int]:
    """Run BFGS on the angles in `vectors[0]`. Return the error, and the number of evaluations."""
    angles, slopes, trial, new_slopes = vectors[0], vectors[1], vectors[2], vectors[3]
    step, bent, count = vectors[4], vectors[5], len(inverse)
    error = earlier = _error(gates, angles, goal, scratch, slopes)
    calls = 1
    for i in range(count):
        step[i] = -inverse[i, i] * slopes[i]
    for iteration in range(1, limit):
        descent, length, lower = _dot(step, slopes), 1.0, np.inf
        while error > _CONVERGED and descent < 0 and length > 1e-4:
            for i in range(count):
                trial[i] = angles[i] + length * step[i]
            lower = _error(gates, trial, goal, scratch, new_slopes)
            calls += 1
            if lower <= error + 1e-4 * length * descent:
                break
            length *= 0.3
        if lower >= error:
            break
        error = lower
        # With H the inverse Hessian: `bent` becomes H times the change in the slopes.
        for i in range(count):
            bent[i] = step[i]
            step[i], angles[i] = trial[i] - angles[i], trial[i]
            slopes[i], new_slopes[i], trial[i] = new_slopes[i], new_slopes[i] - slopes[i], 0.0
        for i in range(count):
            for j in range(count):
                trial[j] += inverse[i, j] * slopes[i]
        for i in range(count):
            bent[i] += trial[i]
        curvature = _dot(step, new_slopes)
        if curvature > 1e-30:
            weight = (1 + _dot(bent, new_slopes) / curvature) / 2
            for i in range(count):
                bent[i] = (weight * step[i] - bent[i]) / curvature
            by_step, by_bent = _dot(step, slopes), _dot(bent, slopes)
            for i in range(count):
                along, across = step[i], bent[i]
                trial[i] += along * by_bent + across * by_step
                for j in range(count):
                    inverse[i, j] += along * bent[j] + across * step[j]
        for i in range(count):
            step[i] = -trial[i]
        if iteration % 12 == 0:
            if earlier - error < _STALL * error:
                break
            earlier = error
    return error, calls


class AngleFit(NamedTuple):
    """Gates with their fitted angles, and the error that is left."""

    error: float
    gates: list[Gate]


class Fitter:
    """Fits circuits to one target. `work` counts amplitudes touched, and stands in for time."""

    def __init__(self, target: TargetState) -> None:
        size = self._size = len(target.state)
        parts = np.arange(size + 1), np.arange(size), np.ones(size), target.state
        if target.spectrum is not None:
            matrix = target.spectrum.excess
            parts = matrix.indptr, matrix.indices, matrix.data, np.zeros(size)
        kinds = np.int64, np.int64, complex, complex
        self._goal: tuple[np.ndarray, ...] = tuple(
            np.array(part, kind) for part, kind in zip(parts, kinds, strict=True)
        )
        self._states = np.zeros(size, complex), np.zeros(size, complex)
        self.work, self._until = 0, np.inf

    def allow(self, work: float) -> None:
        """Set a budget of `work` from now. Past it, `is_spent` holds and long fits stop early."""
        self._until = self.work + work

    @property
    def is_spent(self) -> bool:
        return self.work > self._until

    def __call__(self, gates: Sequence[Gate]) -> AngleFit:
        """Fit the rotations' angles, starting from those that the gates have."""
        rows = [
            (_NUMBERS[name], 1 << qubits[-1], 1 << qubits[0] if len(qubits) > 1 else 0)
            for name, qubits, _ in gates
        ]
        start = [gate.angle for gate in gates if gate.name in ROTATIONS]
        count = len(start)
        vectors = np.zeros((6, count + 1))
        vectors[0, :count] = start
        table, inverse = np.array(rows, np.uint64).reshape(-1, 3), 4 * np.eye(count)
        scratch = *self._states, np.empty(count + 1, complex)
        each = len(gates) * (self._size + 12) + len(self._goal[1]) // 2 + count * count // 10
        limit = int(min(100 + 12 * count, max(self._until - self.work, DEAR_FIT) / each))
        error, calls = _minimise(table, self._goal, limit, scratch, vectors, inverse)
        self.work += calls * each + 400 * len(gates) + 5000
        fitted = iter(((vectors[0] + np.pi) % (2 * np.pi) - np.pi).tolist())
        return AngleFit(
            error,
            [Gate(g.name, g.qubits, next(fitted)) if g.name in ROTATIONS else g for g in gates],
        )

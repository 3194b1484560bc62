"""CSS states, whose generators each have only Xs or only Zs, once each qubit's axes are renamed.

Axes are a row for each qubit, with the Paulis that stand for X and for Z there.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from qkanc.circuits.core.tableau import bit_matrix, dependencies, integers, ones
from qkanc.circuits.stabilisers.routes import X, Z, syndrome

_TRIES = 200


def renamed(state: Sequence[int], axes: np.ndarray) -> list[int]:
    return [syndrome(state, q, pauli) for q, own in enumerate(axes.tolist()) for pauli in own]


def graph_form(state: Sequence[int]) -> tuple[list[int], np.ndarray]:
    """Each qubit's neighbours, and the axes in which the state is that graph's state."""
    qubits = len(state) // 2
    axes = np.tile([X, Z], (qubits, 1))
    axes[[each.bit_length() - 1 for each in dependencies(state[1::2])]] = Z, X
    state = renamed(state, axes)
    sums = [each % (1 << qubits) for each in dependencies([*state[1::2], *state[::2]])]
    axes[:, 0] ^= axes[:, 1] * [each >> q & 1 for q, each in enumerate(sums)]
    return [each & ~(1 << q) for q, each in enumerate(sums)], axes


def entangled_parts(neighbours: Sequence[int]) -> Iterator[list[int]]:
    """The qubits of each connected piece of a graph."""
    waiting = (1 << len(neighbours)) - 1
    while waiting:
        part = [next(ones(waiting))]
        waiting &= waiting - 1
        for qubit in part:
            part += ones(neighbours[qubit] & waiting)
            waiting &= ~neighbours[qubit]
        yield part


def css_axes(state: Sequence[int]) -> np.ndarray | None:
    """Axes in which the state is a CSS state, or None if there seem to be none."""
    qubits = len(state) // 2
    if sum(1 for part in (0, 1) for _ in dependencies(state[part::2])) == qubits:
        return np.tile([X, Z], (qubits, 1))
    neighbours, axes = graph_form(state)
    graph = bit_matrix(neighbours, qubits)
    for part in entangled_parts(neighbours):
        if (found := _projections(graph[np.ix_(part, part)])) is None:
            return None
        x, z = axes[part].T[:, :, None]
        axes[part] = x * (found & 1) ^ z * (found >> 1)
    return axes


def _projections(graph: np.ndarray) -> np.ndarray | None:
    """The CSS axes of a connected graph's state.

    Dropping the Zs of a CSS state's stabiliser leaves a stabiliser. So look for a projection on
    each qubit that keeps the group. To keep it, and to have a trace of 1, are linear conditions on
    the entries. To have rank 1 is not, but if any solution does then a quarter of them do.
    """
    size, random = len(graph), np.random.default_rng(0)
    unit, conditions = np.eye(size, dtype=np.uint8), []
    for x, z in zip(graph, unit, strict=True):  # the syndromes of one qubit's X and Z
        terms = (z, x, 1), (x, x, 0), (z, z, 0), (x, z, 1)  # X from X, Z from X, X from Z, Z from Z
        conditions += integers(np.array([[*(z * t), *np.outer(a, b).flat] for a, b, t in terms]))
    solutions = bit_matrix(list(dependencies([*conditions, (1 << size) - 1])), 4 * size + 1)
    for _ in range(_TRIES):
        entries = random.integers(2, size=len(solutions)) @ solutions % 2
        xx, xz, zx, zz = entries[:-1].reshape(size, 4).T
        if entries[-1] and not (xx * zz ^ xz * zx).any():
            kept = np.maximum(xx + 2 * zx, xz + 2 * zz)
            dropped = np.maximum(1 - xx + 2 * zx, xz + 2 * (1 - zz))
            return np.column_stack([kept, dropped])
    return None

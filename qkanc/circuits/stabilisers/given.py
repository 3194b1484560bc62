"""The route of a Clifford circuit that came with the target, so that no result is worse."""

from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np

from qkanc.circuits.core.qelib import Operation
from qkanc.circuits.core.tableau import Action, actions
from qkanc.circuits.stabilisers.routes import as_route, moved, syndrome
from qkanc.circuits.task.device import Device


@cache
def _factored(action: Action, may_swap: bool) -> tuple[Sequence[Sequence[int]], list[int]]:
    """The fewest (P, Q) that undo a gate's entangling, and each Pauli's image under what is left.

    That is one-qubit gates, and perhaps a swap.
    """
    for count in range(4):
        for kinds in product(product((1, 2, 3), repeat=2), repeat=count):
            images = [image for image, _ in action]
            for p, q in kinds:
                images = [
                    each ^ 4 * q * (each & 3 not in (0, p)) ^ p * (each >> 2 not in (0, q))
                    for each in images
                ]
            first = images[1] | images[2]
            if first < 4 or (may_swap and not first & 3):
                return kinds, images
    raise AssertionError("every two-qubit Clifford takes at most three CX")


def route_of(
    operations: Sequence[Operation], state: Sequence[int], device: Device
) -> np.ndarray | None:
    """The route, or None unless there is a Clifford circuit that keeps to the device's pairs.

    It leaves out gates that do nothing, and where any pair may be joined it leaves out swaps.
    """
    # For each qubit of the circuit: the route's qubit, and the route's name for each Pauli.
    wires = [(qubit, [0, 1, 2, 3]) for qubit in range(device.qubits)]
    route = []
    for action, qubits in reversed(list(actions(operations))):
        if action is None:
            return None
        kinds, images = _factored(action, device.is_complete)
        ends = [wires[qubit] for qubit in qubits]
        for p, q in kinds:
            (a, names_a), (b, names_b) = ends
            if syndrome(state, a, names_a[p]) and syndrome(state, b, names_b[q]):
                if b not in device.neighbours[a]:
                    return None
                route.append((a, names_a[p], b, names_b[q]))
                state = moved(state, route[-1:])
        for end, qubit in enumerate(qubits):
            own = [images[pauli << 2 * end] for pauli in range(4)]
            wire, names = ends[own[1] > 3]
            wires[qubit] = wire, [names[each & 3 | each >> 2] for each in own]
    return as_route(route) if operations else None

"""A route for any stabiliser state on any map, with no search: free one qubit after another."""

from collections.abc import Iterator, Sequence

import numpy as np

from qkanc.circuits.core.tableau import dependencies
from qkanc.circuits.stabilisers.routes import X, Z, as_route, lone_pauli, moved
from qkanc.circuits.task.device import Device


def eliminated(state: Sequence[int], device: Device) -> np.ndarray | None:
    """The route, or None if the state is entangled between parts of the map with no path."""
    order: dict[int, int] = {}
    for centre in np.argsort(device.distances.sum(axis=1), kind="stable").tolist():
        if centre not in order:
            order |= device.tree([centre])
    route: list[tuple[int, int, int, int]] = []
    for root in reversed(list(order)):  # from the outside in, so the rest stays in one piece
        if not lone_pauli(state, root):
            near = list(device.tree([root], order))
            local = dependencies(state[2 * qubit + part] for qubit in near for part in (0, 1))
            if not (found := next((each for each in local if each & 3), 0)):
                return None
            paulis = {q: pauli for k, q in enumerate(near) if (pauli := found >> 2 * k & 3)}
            moves = list(_gathered(paulis, root, device.part(near), near))
            state, route = moved(state, moves), route + moves
        del order[root]
    return as_route(route)


def _gathered(
    paulis: dict[int, int], root: int, part: Device, sites: list[int]
) -> Iterator[tuple[int, int, int, int]]:
    """Moves that shrink one stabiliser onto `root`, which is the first of `sites`."""
    support = [index for index, site in enumerate(sites) if site in paulis]
    parents = part.tree([0], {*support, *part.bridges(support)})
    for index in reversed(parents):
        child, parent = sites[index], sites[parents[index]]
        if child != root and child in paulis:
            if parent not in paulis:
                paulis[parent] = paulis[child]
                yield child, _other(paulis[child]), parent, paulis[child]
            yield child, paulis.pop(child), parent, _other(paulis[parent])


def _other(pauli: int) -> int:
    return X if pauli == Z else Z

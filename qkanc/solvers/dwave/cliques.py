"""Cliques on a chip's lattice, by minorminer's busclique on patches of it.

On Pegasus its time grows as the fourth power of the side, so a patch is no larger than it needs.
A *ladder* has the largest clique for each length of chain, so one search serves every size.
"""

import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

from qkanc.base.errors import QkancError
from qkanc.solvers.dwave.device import Chains, Device, ideal_graph

# Ctrl-C cannot stop busclique, which above this side takes over 0.3 s on Pegasus.
_QUICK_SIDE = 12
# Tiling ends once patches with this many qubits in all have failed in a row.
_MOST_IN_VAIN = 40_000


def first_clique(ladder: list[Chains], size: int) -> Chains:
    """The clique of this size that has the shortest chains, or an empty list."""
    return next((chains[:size] for chains in ladder if len(chains) >= size), [])


def _least_side(device: Device, size: int) -> int:
    """The side of the smallest perfect lattice that holds the clique."""
    if device.family == "pegasus":
        return max(-(-size // 12) + 1, 2 + (size > 10))
    tile = device.shape[-1] if len(device.shape) > 1 + (device.family == "chimera") else 4
    return -(-(size + 2 * tile) // (4 * tile)) if device.family == "zephyr" else -(-size // tile)


def sides_for(device: Device, size: int) -> list[int]:
    """The patches to try for one clique: first one with room to avoid faults, then the chip."""
    least, whole = _least_side(device, size), device.shape[0]
    if device.family == "pegasus" and least + 2 <= min(_QUICK_SIDE, whole - 1):
        return [least + 2, whole]
    return [whole] if least <= whole else []


def best_ladder(device: Device, side: int) -> list[Chains]:
    """The ladder of the whole chip, or of its patch of this side that has most working qubits."""
    if side == device.shape[0]:
        is_quick = device.family != "pegasus" or side <= _QUICK_SIDE
        return (_ladder if is_quick else _ladder_in_a_process)(device.graph)
    patch, working = _patch(device, side), set(device.graph)
    places = list(_placements(device, patch))[::16]
    qubit_of = max((_qubits_under(patch, place, working) for place in places), key=len)
    return _ladder_under(device, patch, qubit_of)


def tiles(device: Device, size: int) -> Iterator[Chains]:
    """Embeddings of a clique on disjoint qubits: its least patch, tried at each position."""
    side = _least_side(device, size)
    if side >= min(device.shape[0], _QUICK_SIDE):
        return
    patch, free, in_vain = _patch(device, side), set(device.graph), 0
    for place in _placements(device, patch):
        qubit_of = _qubits_under(patch, place, free)
        if len(qubit_of) < 0.85 * len(patch):
            continue
        if chains := first_clique(_ladder_under(device, patch, qubit_of), size):
            free.difference_update(*chains)
            in_vain = 0
            yield chains
        elif (in_vain := in_vain + len(patch)) > _MOST_IN_VAIN:
            return


def _patch(device: Device, side: int) -> Any:
    assert device.family
    sides = 2 if device.family == "chimera" else 1
    return ideal_graph(device.family, (side,) * sides + device.shape[sides:])


def _placements(device: Device, patch: Any) -> Iterator[Callable[[int], int]]:
    import dwave.graphs

    assert device.family
    mappings = getattr(dwave.graphs, f"{device.family}_sublattice_mappings")
    return iter(mappings(patch, ideal_graph(device.family, device.shape)))


def _qubits_under(patch: Any, place: Callable[[int], int], free: set[int]) -> dict[int, int]:
    return {node: qubit for node in patch if (qubit := place(node)) in free}


def _ladder_under(device: Device, patch: Any, qubit_of: dict[int, int]) -> list[Chains]:
    spot = type(patch)(**patch.graph)
    spot.add_nodes_from(qubit_of)
    spot.add_edges_from(
        (a, b) for a, b in patch.edges if device.graph.has_edge(qubit_of.get(a), qubit_of.get(b))
    )
    return [[[qubit_of[node] for node in chain] for chain in rung] for rung in _ladder(spot)]


def _ladder(graph: Any) -> list[Chains]:
    from minorminer.busclique import busgraph_cache

    # Only minorminer's private names can do these two things, so pyproject.toml bounds its version.
    class InMemory(busgraph_cache):  # or it would write a file for every patch that is tried
        def _fetch_cache(self, dirname: str, compute: Callable[[], Any], **_: Any) -> Any:
            return compute()

    finder = InMemory(graph)
    # Or it would search again for 64 ways around the dead couplers, to gain a few variables.
    finder._graph.set_mask_bound(1)
    ladder: list[Chains] = [[]]
    while found := finder.find_clique_embedding(len(ladder[-1]) + 1):
        rung = finder.largest_clique_by_chainlength(max(map(len, found.values())))
        ladder.append(sorted(map(list, max(rung, found, key=len).values()), key=len))
    return ladder[1:]


def _ladder_in_a_process(graph: Any) -> list[Chains]:
    """As `_ladder`, but Ctrl-C ends it at once."""
    code = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as it; it._serve()"
    done = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(graph), capture_output=True, check=False
    )
    if done.returncode:
        raise QkancError(f"the search for an embedding ended with status {done.returncode}")
    return list(pickle.loads(done.stdout))


def _serve() -> None:
    pickle.dump(_ladder(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)

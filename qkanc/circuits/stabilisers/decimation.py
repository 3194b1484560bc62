"""A beam search that removes the edges of a graph state, where any pair of qubits may be joined.

Every stabiliser state is a graph state in some axes. A move on (a, b) cuts their edge, or adds the
neighbours of b to those of a, or does both. Local complementations and pivots only rename the axes,
so they are free, and after each move the beam takes those that remove edges.

A graph is an array [row, qubit]. Its last three rows are the qubit's X axis, its Z axis and its
clock, which counts layers. The rest hold its neighbours, as words.
"""

from collections.abc import Sequence

import numpy as np

from qkanc.circuits.numba_cache import jitted
from qkanc.circuits.stabilisers.bits import count_ones, lowest_one, roll, scrambled
from qkanc.circuits.stabilisers.css import graph_form
from qkanc.circuits.stabilisers.routes import X, Y, Z, packed

_X_AXIS, _Z_AXIS, _CLOCK = -3, -2, -1
_EDGE = 1024  # the cost of an edge
_SHORTLIST = 2  # times the width: the moves that are made, and simplified, at each step
_BRANCHES = 12  # the most moves from one graph
_STARTS, _HEATING = 32, 40  # graphs that are annealed to begin with, and from what heat
_POWER = 0.8  # of each degree in a graph's cost, so that finishing a qubit counts for more


@jitted
def _joined(graph: np.ndarray, a: int, b: int) -> int:
    return graph[b >> 6, a] >> (b & 63) & 1


@jitted
def _toggle(graph: np.ndarray, a: int, b: int) -> None:
    graph[b >> 6, a] ^= 1 << (b & 63)
    graph[a >> 6, b] ^= 1 << (a & 63)


@jitted
def _neighbours(graph: np.ndarray, qubit: int, found: np.ndarray) -> int:
    count = 0
    for word in range(len(graph) - 3):
        left = graph[word, qubit]
        while left:
            found[count] = 64 * word + lowest_one(left)
            count, left = count + 1, left & (left - 1)
    return count


@jitted
def _complement(graph: np.ndarray, qubit: int, near: np.ndarray) -> None:
    """Local complementation: toggle each edge between two of the qubit's neighbours."""
    graph[_Z_AXIS, qubit] ^= graph[_X_AXIS, qubit]
    for index in range(_neighbours(graph, qubit, near)):
        other = near[index]
        graph[_X_AXIS, other] ^= graph[_Z_AXIS, other]
        graph[other >> 6, other] ^= 1 << (other & 63)
        for word in range(len(graph) - 3):
            graph[word, other] ^= graph[word, qubit]


@jitted
def _simplify(
    graph: np.ndarray, is_css: bool, heat: int, dice: np.ndarray, near: np.ndarray
) -> int:
    """One pass of free moves, which may each add up to `heat` edges. Returns the edges removed."""
    words, qubits = len(graph) - 3, graph.shape[1]
    removed, first = 0, roll(dice, qubits)
    for offset in range(qubits):
        u = first + offset - qubits * (first + offset >= qubits)
        degree = _neighbours(graph, u, near)
        if degree < 2:
            continue
        if not is_css:
            gain = -(degree * (degree - 1) // 2)
            for word in range(words):
                for index in range(degree):
                    gain += count_ones(graph[word, np.uint32(near[index])] & graph[word, u])
            if gain > 0 or (gain >= -heat and roll(dice, 2) == 0):
                _complement(graph, u, near)
                removed += gain
                continue
        for which in range(degree):
            v = near[which]
            if v > u:
                break
            # A pivot on (u, v) toggles the edges among three sets: the neighbours of u alone,
            # of v alone, and of both.
            only_u = only_v = both = present = 0
            for word in range(words):
                of_u = graph[word, u] & ~((v >> 6 == word) << (v & 63))
                of_v = graph[word, v] & ~((u >> 6 == word) << (u & 63))
                only_u += count_ones(of_u & ~of_v)
                only_v += count_ones(of_v & ~of_u)
                both += count_ones(of_u & of_v)
                if is_css and of_v:
                    for index in range(degree):
                        present += count_ones(graph[word, np.uint32(near[index])] & of_v)
                elif of_v:
                    for index in range(degree):
                        other = np.uint32(near[index])
                        rest = ~(of_u & -_joined(graph, v, other))
                        present += count_ones(graph[word, other] & of_v & rest)
            present -= only_v  # those of v itself
            if not is_css:
                present -= both
            gain = 2 * present - only_u * only_v - both * (only_u + only_v)
            if only_u * only_v and (gain > 0 or (gain >= -heat and roll(dice, 2) == 0)):
                for qubit in (u, v, u):
                    _complement(graph, qubit, near)
                removed += gain
                break
    return removed


@jitted
def _settle(graph: np.ndarray, is_css: bool, heat: int, dice: np.ndarray, near: np.ndarray) -> None:
    for level in range(heat, 0, -1):
        _simplify(graph, is_css, level, dice, near)
    while _simplify(graph, is_css, 0, dice, near) > 0:
        pass


@jitted
def _propose(
    graphs: np.ndarray, is_css: bool, haste: int, dice: np.ndarray, best: np.ndarray
) -> None:
    """Fill `best[graph, branch]` with the gain, a, b and the Pauli on b, of the best moves."""
    words, qubits = graphs.shape[1] - 3, graphs.shape[2]
    degrees, shared = np.empty(qubits, np.int64), np.empty(qubits, np.int64)
    for index in range(len(graphs)):
        graph, own, least = graphs[index], best[index], 0
        degrees[:] = 0
        for word in range(words):
            for b in range(qubits):
                degrees[b] += count_ones(graph[word, b])
        for b in range(qubits):
            if not degrees[b]:
                continue
            shared[:] = 0
            for word in range(words):
                mine = graph[word, b]
                for a in range(qubits * (mine != 0)):
                    shared[a] += count_ones(graph[word, a] & mine)
            for a in range(qubits):
                edge = graph[b >> 6, a] >> (b & 63) & 1
                gain, pauli = 2 * shared[a] - degrees[b] + edge, X
                if edge and not is_css:
                    gain, pauli = gain + 1, Y
                if gain < 1 and edge and a < b:
                    gain, pauli = 1, Z
                if gain < 1 or (gain + 1) * _EDGE <= own[least, 0] or a == b:
                    continue
                late = haste * abs(graph[_CLOCK, a] - graph[_CLOCK, b])
                gain = gain * _EDGE - late + roll(dice, _EDGE // 2)
                if gain > own[least, 0]:
                    own[least, 0], own[least, 1], own[least, 2], own[least, 3] = gain, a, b, pauli
                    for branch in range(len(own)):
                        least = branch if own[branch, 0] < own[least, 0] else least


@jitted
def _advance(
    graphs: np.ndarray,
    moves: np.ndarray,
    is_css: bool,
    weights: np.ndarray,
    dice: np.ndarray,
    marks: np.ndarray,
) -> None:
    """Make each graph's move, and rewrite that as a route's. `marks` gets edges, cost and a key."""
    near = np.empty(graphs.shape[2], np.int64)
    for index in range(len(graphs)):
        graph, (_, a, b, pauli) = graphs[index], moves[index]
        axis = graph[_X_AXIS, b] * (pauli & 1) ^ graph[_Z_AXIS, b] * (pauli >> 1)
        moves[index, 0], moves[index, 1], moves[index, 3] = a, graph[_Z_AXIS, a], axis
        for other in near[: _neighbours(graph, b, near) * (pauli & 1)]:
            if other != a:
                _toggle(graph, a, other)
        if pauli >> 1:
            _toggle(graph, a, b)
        graph[_X_AXIS, a] ^= graph[_Z_AXIS, a] * (pauli == Y)
        graph[_CLOCK, a] = graph[_CLOCK, b] = max(graph[_CLOCK, a], graph[_CLOCK, b]) + 1
        _settle(graph, is_css, np.int64(0), dice, near)
        ends = cost = key = 0
        for qubit in range(graph.shape[1]):
            degree = 0
            for word in range(len(graph) - 3):
                degree += count_ones(graph[word, qubit])
                key = scrambled(key + graph[word, qubit] + 1)
            ends, cost = ends + degree, cost + weights[degree]
        marks[index, 0], marks[index, 1], marks[index, 2] = ends // 2, cost, key


class Decimation:
    """The beam for one state. That of a CSS state, in its CSS axes, keeps to CX gates."""

    def __init__(self, state: Sequence[int], is_css: bool, random: np.random.Generator) -> None:
        neighbours, axes = graph_form(state)
        self._qubits, self._is_css = len(neighbours), is_css
        self._graph = np.vstack([packed(neighbours, self._qubits).T, axes.T, 0 * axes[:, 0]])
        self._dice = random.integers(1 << 62, size=1)
        self._near = np.empty(self._qubits, np.int64)
        _settle(self._graph, is_css, _HEATING, self._dice, self._near)

    @property
    def work(self) -> float:
        """The work of `route` for each unit of width, in units of about a nanosecond."""
        qubits, words = self._qubits, len(self._graph) - 3
        edges = int(np.bitwise_count(self._graph[:words].view(np.uint64)).sum()) // 2
        step = qubits**2 * (1 + words / 2) + edges * (30 + 3 * words * edges / qubits) + 1500
        return step * (qubits + edges / 3)

    def route(self, width: int, haste: float = 0.0) -> np.ndarray:
        """`haste` is the cost, in edges, of making one qubit wait one gate."""
        qubits, words, is_css = self._qubits, len(self._graph) - 3, self._is_css
        graphs = np.repeat(self._graph[None], min(width, _STARTS), axis=0)
        for graph in graphs[1:]:
            _settle(graph, is_css, _HEATING, self._dice, self._near)
        degrees = np.bitwise_count(graphs[:, :words].view(np.uint64)).sum(axis=1, dtype=int)
        edges = degrees.sum(axis=1) // 2
        weights = (np.arange(qubits) ** _POWER * _EDGE / 2).astype(np.int64)
        costs, late, history = weights[degrees].sum(axis=1), round(haste * _EDGE), []
        while edges.all():
            best = np.full((len(graphs), _BRANCHES, 4), -(1 << 40))
            _propose(graphs, is_css, late, self._dice, best)
            parents, branches = np.nonzero(best[:, :, 1] >= 0)
            guesses = costs[parents] - best[parents, branches, 0]
            chosen = np.argsort(guesses, kind="stable")[: _SHORTLIST * width]
            parents, moves = parents[chosen], best[parents[chosen], branches[chosen]]
            graphs, marks = graphs[parents], np.empty((len(parents), 3), np.int64)
            _advance(graphs, moves, is_css, weights, self._dice, marks)
            costs = (marks[:, 1] + late * graphs[:, _CLOCK].sum(axis=1)) * (marks[:, 0] > 0)
            order = np.argsort(costs, kind="stable")
            kept = order[np.sort(np.unique(marks[order, 2], return_index=True)[1])[:width]]
            graphs, edges, costs = graphs[kept], marks[kept, 0], costs[kept]
            history.append((parents[kept].astype(np.int32), moves[kept].astype(np.int16)))
        route, place = np.empty((len(history), 4), np.int64), 0
        for step in reversed(range(len(history))):
            place, route[step] = history[step][0][place], history[step][1][place]
        return route

"""A beam search that disentangles a stabiliser state, by gates on a device's pairs."""

from collections.abc import Sequence

import numpy as np

from qkanc.circuits.stabilisers.elimination import eliminated
from qkanc.circuits.stabilisers.routes import X, Z, as_route, moved, packed
from qkanc.circuits.stabilisers.scoring import Scorer
from qkanc.circuits.stabilisers.sweeps import KINDS, Sweeps

_UNIT = 2.0**40  # a cost of 1, in the integers that the beam adds up
_SALT = 1 << 28  # so small a random part tells states of equal cost apart, and barely moves them
_LOOKED_AT = 12  # times the states wanted, since many moves lead to the same state
_PATIENCE = 12  # moves with no lower cost, after which elimination takes over
TIE = 0.002  # a `haste` that chooses the shallower of routes that are otherwise alike


class MapBeam:
    """The beam for one device and one scorer. `work` counts what its searches have done."""

    def __init__(
        self, sweeps: Sweeps, scorer: Scorer, random: np.random.Generator, is_css: bool = False
    ) -> None:
        self.sweeps, self.scorer, self.work = sweeps, scorer, 0
        costs = scorer.costs(sweeps)
        self._table = (costs * _UNIT).astype(np.int64) + random.integers(_SALT, size=costs.shape)
        self._table[:, 0] = 0
        pairs, kinds = np.divmod(np.arange(KINDS * len(sweeps.pairs)), KINDS)
        first, second = sweeps.pairs[pairs].T
        self.moves = np.column_stack([first, kinds // 3 + 1, second, kinds % 3 + 1])
        # A CSS state, in its CSS axes, keeps to CX gates.
        is_kept = (self.moves[:, 1] * self.moves[:, 3] == X * Z) | (not is_css)
        self._kept, self.moves = np.flatnonzero(is_kept), self.moves[is_kept]

    def route(
        self, state: Sequence[int], width: int, haste: float = TIE, limit: float = np.inf
    ) -> np.ndarray | None:
        """A route from these syndromes. `haste` is the cost of making one qubit wait one gate.

        Elimination finishes it if the beam stalls, or its work passes `limit`.
        """
        sweeps, qubits = self.sweeps, self.sweeps.device.qubits
        states = np.ascontiguousarray(packed(state, qubits).T)[None]
        clocks, kinds = np.zeros((1, qubits), np.int64), len(self.moves) // len(sweeps.pairs)
        lowest = int(self._table[np.arange(len(self._table)), sweeps.entropies(states)[0]].sum())
        seen, history = {lowest}, list[tuple[np.ndarray, np.ndarray]]()
        best = 0, 0  # the length of the route to the lowest cost, and its place in the beam
        while lowest and len(history) < best[0] + _PATIENCE and self.work < limit:
            self.work += len(states) * sweeps.work + 150_000
            totals = sweeps.outlook(states, self._table)
            if totals.shape[1] > len(self._kept):
                totals = totals.take(self._kept, axis=1)
            ends = clocks[:, sweeps.pairs]
            waits = clocks.sum(axis=1)[:, None] + np.abs(ends[..., 0] - ends[..., 1])
            ranks = totals + (waits * (haste * _UNIT)).astype(np.int64).repeat(kinds, axis=1)
            if not totals.all():
                ranks[totals != 0] = np.iinfo(np.int64).max
            chosen = _fresh(totals.ravel(), ranks.ravel(), seen, width * self.scorer.shortlist)
            if not len(chosen):
                break
            parents, moves = np.divmod(chosen, len(self.moves))
            states, costs = after(states[parents], self.moves[moves]), totals.ravel()[chosen]
            if len(chosen) > width and costs[0]:
                late = (ranks.ravel()[chosen] - costs) / _UNIT
                better = self.scorer.rescored(sweeps, states, costs / _UNIT) + late
                kept = np.argsort(better, kind="stable")[:width]
                states, costs, parents, moves = (a[kept] for a in (states, costs, parents, moves))
            clocks, rows = clocks[parents], np.arange(len(moves))[:, None]
            touched = self.moves[moves, ::2]
            clocks[rows, touched] = clocks[rows, touched].max(axis=1, keepdims=True) + 1
            seen.update(costs.tolist())
            history.append((parents, moves))
            if costs.min() < lowest:
                lowest, best = int(costs.min()), (len(history), int(costs.argmin()))
        taken, place = [], best[1]
        for parents, moves in reversed(history[: best[0]]):
            taken.append(self.moves[moves[place]].tolist())
            place = parents[place]
        rest = eliminated(moved(state, taken[::-1]), sweeps.device)
        return None if rest is None else np.vstack([as_route(taken[::-1]), rest])


def _fresh(totals: np.ndarray, ranks: np.ndarray, seen: set[int], count: int) -> np.ndarray:
    """The indices of the lowest ranks, one for each total that has not been seen."""
    most = _LOOKED_AT * count + 32
    best = np.argpartition(ranks, most)[:most] if most < len(ranks) else np.arange(len(ranks))
    best = best[np.lexsort((best, ranks[best]))]
    best = best[np.sort(np.unique(totals[best], return_index=True)[1])]
    return best[[total not in seen for total in totals[best].tolist()]][:count]


def after(states: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Make one move on each of `states[state, word, column]`, in place."""
    rows, (a, p, b, q) = np.arange(len(states)), moves.T

    def syndromes(qubits: np.ndarray, paulis: np.ndarray) -> np.ndarray:
        x, z = states[rows, :, 2 * qubits], states[rows, :, 2 * qubits + 1]
        return x * (paulis & 1)[:, None] ^ z * (paulis >> 1)[:, None]

    for qubits, paulis, other in (a, p, syndromes(b, q)), (b, q, syndromes(a, p)):
        states[rows, :, 2 * qubits] ^= other * (paulis >> 1)[:, None]
        states[rows, :, 2 * qubits + 1] ^= other * (paulis & 1)[:, None]
    return states

"""A beam search that disentangles a stabiliser state, by gates on a device's pairs."""

from collections.abc import Sequence

import numpy as np

from qkanc.circuits.numba_cache import jitted
from qkanc.circuits.stabilisers.elimination import eliminated
from qkanc.circuits.stabilisers.routes import X, Z, as_route, moved, packed
from qkanc.circuits.stabilisers.scoring import Scorer
from qkanc.circuits.stabilisers.sweeps import KINDS, Sweeps

# The beam adds up integers. Their low bits are random for each cut and entropy, so a total's low
# bits are a key to all of a state's entropies, and barely move its cost.
_KEY_BITS, _UNIT = 34, 2.0**46
_KEY = (1 << _KEY_BITS) - 1
_SEEN_BITS = 22  # the most, of a key's place in the table of those seen
_LOOKED_AT = 12  # times the states wanted, since many moves lead to the same state
_RESCUE, _PATIENCE = 5, 14  # steps with no lower cost, before a rescue and before elimination
_WIDEST_RESCUE = 1024
TIE = 0.002  # a `haste` that chooses the shallower of routes that are otherwise alike


class MapBeam:
    """The beam for one device and one scorer. `work` counts what its searches have done."""

    def __init__(
        self, sweeps: Sweeps, scorer: Scorer, random: np.random.Generator, is_css: bool = False
    ) -> None:
        self.sweeps, self.scorer, self.work = sweeps, scorer, 0
        self._table, self._prices = (
            np.rint(each * (_UNIT / (_KEY + 1))).astype(np.int64) << _KEY_BITS
            for each in scorer.costs(sweeps)
        )
        self._table[:, 1:] += random.integers(_KEY, size=self._table[:, 1:].shape)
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
        seen = np.zeros(1 << min((16 * width * qubits**2).bit_length(), _SEEN_BITS), np.int64)
        states = np.ascontiguousarray(packed(state, qubits).T)[None]
        beam = lowest = states, np.zeros((1, qubits), np.int64)  # and each qubit's depth
        history: list[np.ndarray] = []
        cost, length, place, idle = np.inf, 0, 0, 0  # of the lowest state, and the steps since
        is_done = not sweeps.entropies(states).any()
        while not is_done and idle < _PATIENCE and self.work < limit:
            room, is_rescue = width, idle == _RESCUE
            if is_rescue:
                # The way on may be a move that changes no entropy, so try every move once.
                beam, history, seen[:] = lowest, history[:length], 0
                history[-1:], place = [each[place : place + 1] for each in history[-1:]], 0
                room = int(min((limit - self.work) / sweeps.work / 4, _WIDEST_RESCUE)) + 1
            totals, chosen = self._outlook(beam, room, haste)
            beam, chosen = _advanced(
                beam, totals, chosen, self.moves, seen, min(room, len(chosen)), is_rescue
            )
            history.append(chosen)
            costs, idle = totals.ravel()[chosen], idle + 1
            if not len(chosen):
                idle = _RESCUE if idle <= _RESCUE else _PATIENCE
                continue
            is_done = not costs[0] & _KEY and not sweeps.entropies(beam[0][:1]).any()
            if costs[best := 0 if is_done else int(costs.argmin())] < cost or is_done:
                cost, length, place, idle = costs[best], len(history), best, 0
                lowest = beam[0][best : best + 1], beam[1][best : best + 1]
        taken: list[list[int]] = []
        for chosen in reversed(history[:length]):
            place, move = divmod(chosen[place], len(self.moves))
            taken.insert(0, self.moves[move].tolist())
        rest = as_route([]) if is_done else eliminated(moved(state, taken), sweeps.device)
        return None if rest is None else np.vstack([as_route(taken), rest])

    def _outlook(self, beam: tuple, width: int, haste: float) -> tuple[np.ndarray, np.ndarray]:
        """The total after each move from each state, and the places of the best few, in order."""
        self.work += len(beam[0]) * self.sweeps.work + 50_000
        totals = self.sweeps.outlook(beam[0], self._table, self._prices)
        if totals.shape[1] > len(self._kept):
            totals = totals.take(self._kept, axis=1)
        ranks = _ranks(totals, beam[1], self.moves, haste)
        most = min(_LOOKED_AT * width + 32, len(ranks) - 1)
        chosen = np.flatnonzero(ranks <= np.partition(ranks, most)[most])
        return totals, chosen[np.argsort(ranks[chosen], kind="stable")]


@jitted
def _ranks(totals: np.ndarray, clocks: np.ndarray, moves: np.ndarray, haste: float) -> np.ndarray:
    """Each move's cost with that of the waits so far. One that seems to finish comes first."""
    ranks = np.empty(totals.size)
    for state in range(len(totals)):
        waited = 0
        for clock in clocks[state]:
            waited += clock
        for move in range(len(moves)):
            waits = waited + abs(clocks[state, moves[move, 0]] - clocks[state, moves[move, 2]])
            total = totals[state, move]
            cost = total / _UNIT if total & _KEY else -1e6
            ranks[state * len(moves) + move] = cost + haste * waits
    return ranks


@jitted
def _advanced(
    beam: tuple,
    totals: np.ndarray,
    chosen: np.ndarray,
    moves: np.ndarray,
    seen: np.ndarray,
    width: int,
    repeats: bool,
) -> tuple:
    """The beam after the first of the chosen moves that lead to unseen entropies, and those moves.

    With `repeats`, entropies that were seen will do.
    """
    states, clocks = beam
    (_, words, columns), count = states.shape, 0
    new_states, taken = np.empty((width, words, columns), np.int64), np.empty(width, np.int64)
    new_clocks = np.empty((width, columns // 2), np.int64)
    for index in chosen:
        parent, move = divmod(index, len(moves))
        a, p, b, q = moves[move, 0], moves[move, 1], moves[move, 2], moves[move, 3]
        key = totals[parent, move] & _KEY
        if seen[key & len(seen) - 1] == key and key and not repeats:
            continue
        acts_on_a = acts_on_b = 0
        for word in range(words):
            old, new = states[parent, word], new_states[count, word]
            for column in range(columns):
                new[column] = old[column]
            of_p = old[2 * a] * (p & 1) ^ old[2 * a + 1] * (p >> 1)
            of_q = old[2 * b] * (q & 1) ^ old[2 * b + 1] * (q >> 1)
            for qubit, pauli, other in (a, p, of_q), (b, q, of_p):
                new[2 * qubit] ^= other * (pauli >> 1)
                new[2 * qubit + 1] ^= other * (pauli & 1)
            acts_on_a, acts_on_b = acts_on_a | of_p, acts_on_b | of_q
        if not (acts_on_a and acts_on_b):  # a qubit is free along its Pauli
            continue
        for qubit in range(columns // 2):
            new_clocks[count, qubit] = clocks[parent, qubit]
        new_clocks[count, a] = new_clocks[count, b] = max(clocks[parent, a], clocks[parent, b]) + 1
        seen[key & len(seen) - 1], taken[count] = key, index
        count += 1
        if count == width:
            break
    return (new_states[:count], new_clocks[:count]), taken[:count]

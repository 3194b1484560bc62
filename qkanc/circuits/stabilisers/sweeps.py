"""The entropy of a stabiliser state across many cuts, and how each move would change it.

A sweep takes the qubits in some order, and each of its beginnings is one side of a cut. One
Gaussian elimination serves all the cuts of a sweep, and all the moves across them.

A Pauli is detected if it anticommutes with a stabiliser that lies wholly on its own side. If it is
not, it has a twin on the other side that acts alike. A move (a, P, b, Q) adds a bit of entropy if P
and Q are both detected, and removes one if neither is and P anticommutes with the twin of Q.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from qkanc.circuits.numba_cache import jitted
from qkanc.circuits.task.device import Device

KINDS = 9  # of move on a pair: 3 × (P − 1) + Q − 1
# The signs at a cut. A move across it shows one of the first five: which of its Paulis are
# detected, or that it removes entropy. Each pair across it has 0 to 2 independent undetected Paulis
# on its inner and on its outer qubit, and is reducible if some move on it removes entropy.
NEITHER, INNER, OUTER, ADDS, REMOVES, LOOSE_INNER, LOOSE_OUTER, REDUCIBLE = range(SIGNS := 8)


def _signs() -> np.ndarray:
    """For a pair across a cut: the sign that each kind of move shows, then the pair's own three.

    The index is: whether the pair's second qubit is the inner one, the Paulis detected on the inner
    and on the outer qubit, and the inner qubit's part of the twins of the outer X and Z.
    """
    flipped, inner, outer, of_x, of_z = np.indices((2, 8, 8, 4, 4)).reshape(5, -1)
    signs = np.zeros((len(inner), 16), np.uint8)
    for p, q in product((1, 2, 3), repeat=2):
        detected = (inner >> p - 1 & 1) + 2 * (outer >> q - 1 & 1)
        twin = of_x * (q & 1) ^ of_z * (q >> 1)
        removes = (detected == 0) & (twin != 0) & (twin != p)
        kinds = np.where(flipped, 3 * q + p, 3 * p + q) - 4
        signs[np.arange(len(inner)), kinds] = np.where(removes, REMOVES, detected)
    for side, detected in enumerate((inner, outer)):
        signs[:, KINDS + side] = 2 - (detected > 0) - (detected == 7)
    signs[:, KINDS + 2] = (signs[:, :KINDS] == REMOVES).any(axis=1)
    return signs


_SIGNS = _signs()


class Sweeps:
    """The distinct cuts of some sweeps over a device. `sides[cut, qubit]` marks a cut's inside."""

    def __init__(self, device: Device, orders: Sequence[Sequence[int]]) -> None:
        self.device, qubits = device, device.qubits
        self.pairs = np.array(device.pairs, np.int64).reshape(-1, 2)
        self.orders = np.array(orders, np.int64).reshape(-1, qubits)
        numbers: dict[int, int] = {}
        self._cuts = np.full(self.orders.shape, -1)  # -1 for a cut that an earlier sweep has
        for sweep, order in enumerate(self.orders.tolist()):
            side = 0
            for step, qubit in enumerate(order[:-1]):
                side |= 1 << qubit
                if (key := min(side, (1 << qubits) - 1 - side)) not in numbers:
                    self._cuts[sweep, step] = numbers[key] = len(numbers)
        sweeps, steps = np.nonzero(self._cuts >= 0)
        self._lengths = np.zeros(len(self.orders), np.int64)
        self._lengths[sweeps] = steps + 1
        self.sides = np.argsort(self.orders, axis=1)[sweeps] <= steps[:, None]
        self.sizes = np.minimum(steps + 1, qubits - steps - 1)  # the most entropy across each cut
        inside = self.sides[:, self.pairs]
        cuts, pairs = np.nonzero(inside[..., 0] != inside[..., 1])
        flipped = inside[cuts, pairs, 1].astype(np.int64)
        ends = self.pairs[pairs, flipped], self.pairs[pairs, 1 - flipped]
        self._across = np.column_stack([*ends, KINDS * pairs, flipped << 10]).astype(np.uint32)
        self.crossings = np.bincount(cuts, minlength=len(sweeps))  # the pairs across each cut
        self._starts = np.concatenate([[0], np.cumsum(self.crossings)])

    @property
    def work(self) -> int:
        """The work of `outlook` for one state, in units of about a nanosecond."""
        qubits, words = self.device.qubits, -(-self.device.qubits // 64)
        eliminating = int(self._lengths.sum()) * (40 + qubits * (1 + words))
        return eliminating + 12 * len(self._across) + 10 * KINDS * len(self.pairs) + 500

    def outlook(self, states: np.ndarray, table: np.ndarray, prices: np.ndarray) -> np.ndarray:
        """By state and move, the sum over cuts of `table[cut, entropy]` after the move.

        Each sign before the move adds its `prices[cut, entropy, sign]`. `states[state, word,
        column]` holds syndromes. A move is 9 × its pair + its kind.
        """
        return self._swept(states, table, prices, self._starts)[1]

    def entropies(self, states: np.ndarray) -> np.ndarray:
        """By state and cut, the entropy in bits."""
        shape = len(self.sizes), self.sizes.max(initial=0) + 2
        table, prices = np.zeros(shape, np.int64), np.zeros((*shape, SIGNS), np.int64)
        return self._swept(states, table, prices, 0 * self._starts)[0]

    def _swept(
        self, states: np.ndarray, table: np.ndarray, prices: np.ndarray, starts: np.ndarray
    ) -> tuple:
        entropies = np.empty((len(states), len(self.sizes)), np.uint8)
        totals = np.zeros((len(states), KINDS * len(self.pairs)), np.int64)
        plan = self.orders, self._lengths, self._cuts, starts, self._across
        _sweep(states, plan, table, prices, _SIGNS, entropies, totals)
        return entropies, totals


@jitted
def _sweep(
    states: np.ndarray,
    plan: tuple,
    table: np.ndarray,
    prices: np.ndarray,
    signs: np.ndarray,
    entropies: np.ndarray,
    totals: np.ndarray,
) -> None:
    orders, lengths, cuts, starts, across = plan
    _, words, columns = states.shape
    work, flips = np.empty((words, columns), np.int64), np.empty(columns, np.int64)
    unused, detected = np.empty(words, np.int64), np.empty(columns // 2, np.int64)
    # Where each column has its pivot. The bit is 0 for a column that depends on earlier ones.
    pivot_word, pivot_bit = np.zeros(columns, np.uint32), np.zeros(columns, np.int64)
    changes = np.empty(SIGNS, np.int64)
    for state in range(len(states)):
        total = 0
        for sweep in range(len(orders)):
            for word in range(words):
                unused[word] = -1
                for column in range(columns):
                    work[word, column] = states[state, word, column]
            entropy = 0
            for step in range(lengths[sweep]):
                qubit = np.uint32(orders[sweep, step])
                detected[qubit] = pivot_bit[2 * qubit] = pivot_bit[2 * qubit + 1] = 0
                entropy -= 1
                for new in (2 * qubit, 2 * qubit + 1):
                    home = 0
                    while home < words - 1 and not work[home, new] & unused[home]:
                        home += 1
                    free = work[home, new] & unused[home]
                    if free:
                        bit = free & -free
                        pivot_word[new], pivot_bit[new] = home, bit
                        unused[home] ^= bit
                        entropy += 1
                        for column in range(columns):
                            flips[column] = -np.int64(work[home, column] & bit != 0)
                        for word in range(words):
                            rest = work[word, new] ^ bit * (word == home)
                            for column in range(columns):
                                work[word, column] ^= rest & flips[column]
                        continue
                    # The column and its pivots make a stabiliser that lies wholly inside.
                    for earlier in range(step + 1):
                        a = np.uint32(orders[sweep, earlier])
                        x, z = np.uint32(2 * a), np.uint32(2 * a + 1)
                        has_x = (work[pivot_word[x], new] & pivot_bit[x] != 0) | (x == new)
                        has_z = (work[pivot_word[z], new] & pivot_bit[z] != 0) | (z == new)
                        detected[a] |= has_z + 2 * has_x + 4 * (has_x ^ has_z)
                cut = cuts[sweep, step]
                if cut < 0:
                    continue
                entropies[state, cut], now = entropy, table[cut, entropy]
                for sign in range(SIGNS):
                    changes[sign] = prices[cut, entropy, sign]
                changes[ADDS] += table[cut, entropy + 1] - now
                changes[REMOVES] += table[cut, max(entropy - 1, 0)] - now
                total += now
                for entry in range(starts[cut], starts[cut + 1]):
                    row = np.uint32(entry)
                    a, b = across[row, 0], across[row, 1]
                    x, z = np.uint32(2 * b), np.uint32(2 * b + 1)
                    of_x = of_z = of_y = 0
                    for word in range(words):
                        of_x |= work[word, x] & unused[word]
                        of_z |= work[word, z] & unused[word]
                        of_y |= (work[word, x] ^ work[word, z]) & unused[word]
                    index = across[row, 3] + (detected[a] << 7)
                    index += 16 * (of_x != 0) + 32 * (of_z != 0) + 64 * (of_y != 0)
                    for part in range(2):
                        own = np.uint32(2 * a + part)
                        holder, mask = pivot_word[own], pivot_bit[own]
                        twins = 4 * (work[holder, x] & mask != 0) + (work[holder, z] & mask != 0)
                        index += twins << part
                    own, first = np.uint32(index), across[row, 2]
                    for kind in range(KINDS):
                        totals[state, np.uint32(first + kind)] += changes[signs[own, kind]]
                    for sign in range(3):
                        total += changes[LOOSE_INNER + sign] * signs[own, KINDS + sign]
        for move in range(totals.shape[1]):
            totals[state, move] += total

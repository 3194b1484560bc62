"""Annealing over the CX circuits that prepare one CSS state.

Pull the target's X generators back to some moment, and push the Zs of the qubits that start in |0⟩
forward to it. The circuit is right if they all commute. Give each wire two labels: p, the X
generators that have it, and q, those Zs that have it. A CX put in at that moment changes the matrix
of commutators by exactly p(control) ⊗ q(target).

So a step takes out one gate, or two that share a label, which leaves an error p ⊗ q. It then looks
through the whole circuit for no gate, one gate or two gates that mend this. A label is a random
linear hash of its set, so it is one word for any number of qubits.

Some steps instead turn round a gate that makes a Bell pair, which changes the qubits that start in
|0⟩.

Gates are an array [end, gate], in the circuit's order; end 0 is the control. Labels are an array
[side, wire], with p on side 0.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from qkanc.circuits.core.tableau import bit_matrix
from qkanc.circuits.numba_cache import jitted
from qkanc.circuits.stabilisers.bits import roll
from qkanc.circuits.stabilisers.routes import X, Z
from qkanc.circuits.task.device import Device

_SPARE_GATES = 64
_OPTIONS = 1 << 11  # the most places for a gate that one step looks at
_CHANCES = 1 << 30
_TURNS = 8  # one step in so many turns a gate round
_STRETCH = 2e8  # of work in one compiled call, since Ctrl-C waits for its end


@jitted
def _pull_back(gates: np.ndarray, count: int, target: np.ndarray, labels: np.ndarray) -> None:
    """Set each wire's p, at the circuit's start."""
    for wire in range(len(target)):
        labels[0, wire] = target[wire]
    for back in range(count):
        gate = np.uint32(count - 1 - back)
        labels[0, gates[1, gate]] ^= labels[0, gates[0, gate]]


@jitted
def _error(labels: np.ndarray, zeros: np.ndarray) -> tuple[int, int, bool]:
    """Set each wire's q at the start. Return p and q of the error, and whether it has that form."""
    p = q = 0
    is_simple = True
    for wire in range(len(zeros)):
        labels[1, wire] = zeros[wire]
        if zeros[wire] != 0 and labels[0, wire] != 0:
            is_simple &= p == 0 or p == labels[0, wire]
            p, q = labels[0, wire], q ^ zeros[wire]
    return p, q, is_simple


@jitted
def _options(
    gates: np.ndarray,
    count: int,
    labels: np.ndarray,
    side: int,
    wanted: int,
    coupled: np.ndarray,
    holders: np.ndarray,
    options: np.ndarray,
) -> int:
    """List the gates whose label on `side` is `wanted`: other label, place, and the two wires."""
    own, other, qubits = labels[side], labels[1 - side], labels.shape[1]
    near, far = gates[side], gates[1 - side]
    held = listed = found = 0
    for wire in range(qubits):
        holders[held] = wire
        held += own[wire] == wanted
    for place in range(count + 1):
        while listed < held:
            holder = np.uint32(holders[listed])
            for wire in range(qubits * (found + qubits < _OPTIONS)):
                row = np.uint32(found)
                options[row, 0], options[row, 1] = other[wire], place << 32 | holder << 16 | wire
                found += coupled[holder, wire] & (other[wire] != 0)
            listed += 1
        if place == count:
            break
        a, b = near[place], far[place]
        before = own[b]
        own[b] ^= own[a]
        other[a] ^= other[b]
        if before == wanted and own[b] != wanted:
            held = listed = held - 1
            for index in range(held):
                holders[index] = holders[held] if holders[index] == b else holders[index]
        for index in range(held * (found + held < _OPTIONS)):
            holder, row = np.uint32(holders[index]), np.uint32(found)
            options[row, 0], options[row, 1] = other[a], place + 1 << 32 | holder << 16 | a
            found += coupled[holder, a] & (other[a] != 0)
        if own[b] == wanted and before != wanted:
            holders[held] = b
            held += 1
    return found


@jitted
def _mend(
    options: np.ndarray, found: int, wanted: int, most: int, table: np.ndarray, dice: np.ndarray
) -> tuple[int, int]:
    """One option with the wanted label or else two that sum to it, at random; -1 for none."""
    first = second = -1
    ways = 0
    for index in range(found):
        if options[index, 0] == wanted:
            ways += 1
            first = index if roll(dice, ways) == 0 else first
    if most < 2 or (ways and most == 2):
        return first, second
    first, ways, mask = -1, 0, len(table) - 1
    for index in range(found):
        label = options[index, 0]
        partner = table[(label ^ wanted) & mask]  # perhaps left from an earlier step, so check it
        if partner < index and options[partner, 0] == label ^ wanted:
            ways += 1
            if roll(dice, ways) == 0:
                first, second = index, int(partner)
        table[label & mask] = index
    return first, second


@jitted
def _insert(gates: np.ndarray, count: int, option: int, side: int, dice: np.ndarray) -> None:
    """Put a gate in at its place, or at random anywhere later that it commutes to."""
    place = last = option >> 32
    near, far = option >> 16 & 0xFFFF, option & 0xFFFF
    while last < count and gates[side, last] != far and gates[1 - side, last] != near:
        last += 1
    place += roll(dice, last - place + 1)
    for end in range(2):
        for back in range(count - place):
            gates[end, np.uint32(count - back)] = gates[end, np.uint32(count - back - 1)]
    gates[side, place], gates[1 - side, place] = near, far


@jitted
def _turn(
    gates: np.ndarray,
    count: int,
    zeros: np.ndarray,
    trial: np.ndarray,
    bases: np.ndarray,
    dice: np.ndarray,
) -> bool:
    """Turn round a gate that commutes back to |+⟩|0⟩, if any does, and put it first in `trial`."""
    for wire in range(len(zeros)):
        bases[wire] = X if zeros[wire] == 0 else Z
    chosen, ways = -1, 0
    for gate in range(count):
        control, target = gates[0, gate], gates[1, gate]
        if bases[control] == X and bases[target] == Z:
            ways += 1
            chosen = gate if roll(dice, ways) == 0 else chosen
        bases[control] &= X
        bases[target] &= Z
    for gate in range(count * (ways > 0)):
        source = np.uint32(gate - (gate <= chosen) if gate else chosen)
        trial[0, gate], trial[1, gate] = gates[int(not gate), source], gates[int(gate > 0), source]
    return ways > 0


@jitted
def _exchange(zeros: np.ndarray, gates: np.ndarray) -> None:
    """Swap how the first gate's two wires start."""
    zeros[gates[0, 0]], zeros[gates[1, 0]] = zeros[gates[1, 0]], zeros[gates[0, 0]]


@jitted
def _survey(
    gates: np.ndarray, count: int, labels: np.ndarray, marks: np.ndarray, clocks: np.ndarray
) -> tuple[int, float]:
    """Note each gate's labels. Return the depth, and the same smoothed by the gates near it."""
    clocks[:] = 0
    for gate in range(count):
        control, target = gates[0, gate], gates[1, gate]
        marks[0, gate], marks[1, gate] = labels[0, control], labels[1, target]
        labels[0, target] ^= labels[0, control]
        labels[1, control] ^= labels[1, target]
        clocks[control] = clocks[target] = max(clocks[control], clocks[target]) + 1
    depth, crowd = clocks.max(), 0
    for clock in clocks:
        crowd += 1 << 30 >> min(depth - clock, 31)
    return depth, depth + np.log2(crowd) - 30


@jitted
def _anneal(
    held: np.ndarray,
    counts: np.ndarray,
    task: tuple,
    steps: int,
    heats: np.ndarray,
    prices: np.ndarray,
    dice: np.ndarray,
    lowest: float,
) -> float:
    """Go on from the first circuit `held`, and keep the best as the second. Return its cost.

    `counts` has their lengths. `prices` are those of a layer, in the annealing and in choosing the
    best, with a gate at 1.
    """
    target, zeros, coupled = task
    start, best = held[0], held[1]
    count, qubits, room = counts[0], len(target), best.shape[1]
    gates, trial = np.empty_like(best), np.empty_like(best)
    labels, marks = np.empty((2, qubits), np.int64), np.empty((2, room), np.int64)
    new_marks, scratch = np.empty_like(marks), np.empty(max(qubits + 1, room), np.int64)
    options, table = np.empty((_OPTIONS, 2), np.int64), np.zeros(4 * _OPTIONS, np.int16)
    clocks = np.empty(qubits, np.int64)
    energy, length = np.inf, count
    for gate in range(count):
        trial[0, gate], trial[1, gate] = start[0, gate], start[1, gate]
    for step in range(steps):
        heat = heats[0] + (heats[1] - heats[0]) * step / steps
        allowed = energy - heat * np.log((roll(dice, _CHANCES) + 1) / _CHANCES)
        is_turned = step > 0 and roll(dice, _TURNS) == 0
        if is_turned:
            if not _turn(gates, count, zeros, trial, scratch, dice):
                continue
            length = count
            _exchange(zeros, trial)
        elif step:
            side, first, partners = roll(dice, 2), roll(dice, count), 0
            for gate in range(count * (roll(dice, 3) > 0)):
                scratch[partners] = gate
                partners += (marks[side, gate] == marks[side, first]) & (gate != first)
            second = scratch[roll(dice, partners)] if partners else -1
            length = 0
            for gate in range(count):
                row = np.uint32(length)
                trial[0, row], trial[1, row] = gates[0, gate], gates[1, gate]
                length += (gate != first) & (gate != second)
            _pull_back(trial, length, target, labels)
            p, q, is_simple = _error(labels, zeros)
            if not is_simple:
                continue
            if p:
                p, q = (q, p) if side else (p, q)
                may_grow = allowed - energy + prices[0] / 4 >= 1 and count + 2 < room
                most = count - length + 2 * may_grow
                found = _options(trial, length, labels, side, p, coupled, scratch, options)
                one, two = _mend(options, found, q, most, table, dice)
                if one < 0:
                    continue
                for index in (one, two):  # the later first, so that the other's place holds
                    if index >= 0:
                        _insert(trial, length, options[index, 1], side, dice)
                        length += 1
        _pull_back(trial, length, target, labels)
        if _error(labels, zeros)[0]:  # one of two new gates feeds the other
            continue
        depth, smooth = _survey(trial, length, labels, new_marks, clocks)
        if length + prices[0] * smooth > allowed:
            if is_turned:
                _exchange(zeros, trial)
            continue
        gates, trial, marks, new_marks = trial, gates, new_marks, marks
        count, energy = length, length + prices[0] * smooth
        if count + prices[1] * depth < lowest:
            lowest, counts[1] = count + prices[1] * depth, count
            for gate in range(count):
                best[0, gate], best[1, gate] = gates[0, gate], gates[1, gate]
    counts[0] = count
    for gate in range(count):
        start[0, gate], start[1, gate] = gates[0, gate], gates[1, gate]
    return lowest


class Rewiring:
    """The annealer for one CSS state, in its CSS axes, on one device."""

    def __init__(self, state: Sequence[int], device: Device, random: np.random.Generator) -> None:
        qubits, self._random = device.qubits, random
        hashes = random.integers(1, 1 << 62, qubits)
        self._target = np.bitwise_xor.reduce(bit_matrix(state[1::2], qubits) * hashes, axis=1)
        self._coupled = np.zeros((qubits, qubits), bool)
        for qubit, others in enumerate(device.neighbours):
            self._coupled[qubit, others] = True

    def shortened(
        self,
        route: np.ndarray,
        work: float,
        heats: tuple[float, float],
        prices: tuple[float, float],
    ) -> np.ndarray:
        """The best route seen while the heat falls from one value to the other."""
        gates = np.where(route[:, 1] == Z, route[:, ::2].T, route[:, 2::-2].T)[:, ::-1]
        gates = np.ascontiguousarray(gates, np.uint16)
        labels = np.empty((2, len(self._target)), np.int64)
        _pull_back(gates, len(route), self._target, labels)
        zeros = self._random.integers(1, 1 << 62, len(self._target)) * (labels[0] == 0)
        held = np.empty((2, 2, len(route) + _SPARE_GATES), np.uint16)
        held[0, :, : len(route)], counts, lowest = gates, np.array([len(route), 0]), np.inf
        task, dice = (self._target, zeros, self._coupled), self._random.integers(1 << 62, size=1)
        stretches = int(work / _STRETCH) + 1
        steps = int(work / stretches / (180 + 11 * len(route) + 10 * len(self._target))) + 1
        for ends in pairwise(np.linspace(*heats, stretches + 1)):
            schedule = np.array(ends), np.array(prices, float)
            lowest = _anneal(held, counts, task, steps, *schedule, dice, lowest)
        count = counts[1]
        controls, targets = held[1, :, :count][:, ::-1].astype(np.int64)
        return np.column_stack([controls, [Z] * count, targets, [X] * count]).astype(np.int64)

"""Two beams for stabiliser states: one for the fewest two-qubit gates, one for the least depth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qkanc.circuits.stabilisers.clifford import Move
from qkanc.circuits.stabilisers.untangling import Outlook, Untangler
from qkanc.circuits.task.findings import Findings, Found, judge

Steps = list[tuple[Move, Sequence[int]]]  # in the order of the circuit
Worth = Callable[[Outlook], np.ndarray]  # of each outcome: minus the cost that is left

_POLISHED = 6


class RouteStep(NamedTuple):
    """One step back from the target: the keys on all cheapest routes, and one route's action."""

    keys: np.ndarray
    action: int


def cheapest_routes(rules: Untangler, worth: Worth, width: int) -> list[RouteStep] | None:
    tableaux, costs = rules.target[None], np.zeros(1)
    visited: dict[float, float] = {}
    rounds: list[tuple[np.ndarray, ...]] = []
    best, length = np.inf, 0
    while len(rounds) < rules.steps and len(costs):
        outlook = rules.outlook(tableaux)
        if not outlook.seen.any():
            return []
        parents, actions = np.nonzero(outlook.useful)
        if not len(parents):
            break
        outcomes = outlook.outcomes[parents, actions]
        totals = (costs[parents] + rules.costs[actions]).round(9)
        least = np.full(len(outlook.keys), np.inf)
        np.minimum.at(least, outcomes, totals)
        ways = np.flatnonzero(totals == least[outcomes])
        estimates = least - worth(outlook)
        kept = []
        for outcome in np.argsort(estimates, kind="stable")[: np.isfinite(least).sum()]:
            if least[outcome] < visited.get(outlook.keys[outcome], np.inf):
                visited[outlook.keys[outcome]] = least[outcome]
                kept.append(outcome)
                if len(kept) == width:
                    break
        if outlook.keys[0] == 0 and least[0] < best:
            best, length = least[0], len(rounds) + 1
        going = np.array([k for k in kept if least[k] + rules.costs.min() < best - 1e-9], int)
        way_to = np.zeros(len(least), int)
        way_to[outcomes[ways]] = ways
        taken = np.column_stack([parents[way_to], actions[way_to]])
        rounds.append((outlook.keys, going, parents[ways], outcomes[ways], taken))
        tableaux = rules.acted(tableaux[taken[going, 0]], taken[going, 1])
        costs = least[going]
    routes, wanted, followed = [], np.zeros(1, int), 0
    for index in reversed(range(length)):
        keys, _, parents, outcomes, taken = rounds[index]
        parent, action = taken[followed]
        routes.append(RouteStep(keys[wanted], int(action)))
        if index:
            going = rounds[index - 1][1]
            wanted, followed = np.unique(going[parents[np.isin(outcomes, wanted)]]), going[parent]
    return routes[::-1] or None


@dataclass(frozen=True)
class _Tails:
    """A beam of circuit suffixes, each with the tableau that it takes to the target."""

    tableaux: np.ndarray
    clocks: np.ndarray  # each qubit's depth, counted from the end
    gates: np.ndarray
    costs: np.ndarray
    moves: np.ndarray  # pair × the number of moves + move, the circuit's last first


def _planes(tableaux: np.ndarray) -> np.ndarray:
    """An invariant under one-qubit gates: each qubit's X, Z and Y columns, sorted."""
    x, z = tableaux[:, ::2], tableaux[:, 1::2]
    return np.sort([x, z, x ^ z], axis=0)


def _extended(
    rules: Untangler, tails: _Tails, stage: RouteStep, sure: np.ndarray, width: int
) -> _Tails:
    """The best ways to put one more move before the tails, and arrive at the stage's keys.

    A state may have the right key and still be a dead end. `sure` is a tableau on a known route, so
    states equivalent to it get a share of the beam to themselves.
    """
    keys = stage.keys
    cliffords, outlook = rules.cliffords, rules.outlook(tails.tableaux)
    shape = len(tails.costs), len(rules.pairs), rules.kinds
    on_route = np.isin(outlook.keys, keys)[outlook.outcomes].reshape(shape)
    rows, pairs, moves = np.nonzero(on_route[:, :, cliffords.kinds])
    groups = outlook.outcomes.reshape(shape)[rows, pairs, cliffords.kinds[moves]]
    near = np.flatnonzero((pairs == stage.action // rules.kinds) & keys.any())  # 0 is the end
    after = rules.moved(tails.tableaux[rows[near]], pairs[near], cliffords.columns[moves[near]])
    groups[near[(_planes(after) == _planes(sure)).all(axis=(0, 2))]] = -1
    ends, words = rules.pairs[pairs], cliffords.lengths[moves]
    times = (tails.clocks[rows[:, None], ends] + words).max(axis=1) + 1
    gates = tails.gates[rows] + words.sum(axis=1) + 1
    costs = (tails.costs[rows] + rules.move_costs[pairs, moves]).round(9)
    # A rough cut first, so that few tableaux have to be made.
    share = max(width // len(keys), 4)
    rough = np.maximum(times, tails.clocks.max(axis=1)[rows])
    chosen = _best_of_each(groups, (costs, rough, gates, times), 16 * share)
    rows, pairs, moves, groups = rows[chosen], pairs[chosen], moves[chosen], groups[chosen]
    tableaux = rules.moved(tails.tableaux[rows], pairs, cliffords.columns[moves])
    clocks, gates, costs = tails.clocks[rows], gates[chosen], costs[chosen]
    np.put_along_axis(clocks, ends[chosen], times[chosen, None], axis=1)
    # A qubit that is free of the others has only its opening word to come.
    x, z = tableaux[:, ::2], tableaux[:, 1::2]
    free = (x == 0) | (z == 0) | (x == z)
    opening = free * cliffords.opening_lengths[(x != 0) + 2 * (z != 0)]
    depths = (clocks + np.where(free, opening, 1)).max(axis=1)
    crowding = (~free * 2.0**clocks).sum(axis=1)  # log₂ of it bounds the depth of joining them
    salt = np.random.default_rng(0).integers(1 << 40, size=3 * rules.problem.qubits)
    order = np.lexsort((gates, costs))
    distinct = order[np.unique(np.hstack([tableaux, clocks])[order] @ salt, return_index=True)[1]]
    marks = costs, depths, gates + opening.sum(axis=1), crowding
    kept = distinct[_best_of_each(groups[distinct], [m[distinct] for m in marks], share)]
    history = np.column_stack([tails.moves[rows], pairs * len(cliffords.moves) + moves])
    return _Tails(tableaux[kept], clocks[kept], gates[kept], costs[kept], history[kept])


def _best_of_each(groups: np.ndarray, marks: Sequence[np.ndarray], count: int) -> np.ndarray:
    """The indices of each group's first `count`, sorted by `marks`, the first mark foremost."""
    order = np.lexsort((*reversed(marks), groups))
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return order[ranks < count]


def realise(
    findings: Findings, rules: Untangler, routes: list[RouteStep], width: int, method: str
) -> Found | None:
    """Choose the directions and the one-qubit gates along the routes. Returns the best circuit."""
    problem, cliffords = rules.problem, rules.cliffords
    nothing = np.zeros((1, problem.qubits), int)
    tails = _Tails(rules.target[None], nothing, nothing[:, 0], np.zeros(1), nothing[:, :0])
    sure = tails.tableaux
    for stage in routes:
        sure = rules.acted(sure, np.array([stage.action]))
        tails = _extended(rules, tails, stage, sure, width)
    finalists = []
    for history in tails.moves[: max(width // 16, 4)]:
        numbers = (divmod(int(number), len(cliffords.moves)) for number in history[::-1])
        steps: Steps = [(cliffords.moves[move], problem.pairs[pair]) for pair, move in numbers]
        if circuit := cliffords.circuit(steps):
            finalists.append((judge(problem, circuit, method), steps))
    finalists.sort(key=lambda finalist: finalist[0].rank)
    if width >= 64:
        finalists[:_POLISHED] = [_polished(rules, *each) for each in finalists[:_POLISHED]]
    offered = (findings.offer(found.circuit.gates, method) for found, _ in finalists)
    return min(filter(None, offered), key=lambda found: found.rank, default=None)


def _polished(rules: Untangler, found: Found, steps: Steps) -> tuple[Found, Steps]:
    """Try words that differ by a Pauli, and keep any that improve the circuit.

    Tableaux ignore signs, which the opening words correct. A Pauli elsewhere may be cheaper.
    """
    for index, side in np.ndindex(len(steps), 2):
        move, pair = steps[index]
        for word in rules.cliffords.alike[move.words[side]]:
            if word == move.words[side] or len(word) > len(move.words[side]) + 1:
                continue
            words = (move.words[0], word) if side else (word, move.words[1])
            trial = [*steps[:index], (Move(move.gate, words), pair), *steps[index + 1 :]]
            if circuit := rules.cliffords.circuit(trial):
                other = judge(rules.problem, circuit, found.method)
                if other.rank < found.rank:
                    found, steps = other, trial
    return found, steps

"""`layout = auto`: where on a device each of the target's qubits should end."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from qkanc.base import progress
from qkanc.circuits.core.circuit import ENTANGLERS, Gate
from qkanc.circuits.core.noise import Noise
from qkanc.circuits.numba_cache import jitted
from qkanc.circuits.stabilisers.bits import roll
from qkanc.circuits.stabilisers.planner import Plan, Planner
from qkanc.circuits.stabilisers.routes import syndromes_of
from qkanc.circuits.task.device import Device, device_for
from qkanc.circuits.task.problem import resolve
from qkanc.circuits.task.targets import TargetState
from qkanc.circuits.vocabulary import Search

_WORK_BY_GATES, _MOST_WORK = 1e6, 1.2e10  # times the cube of the gates with no map, and its cap
_WIDTH = 8  # of the beam that judges a layout
_SWEEPS = 400  # of annealing: moves for each pair of qubits, up to `_MOST_MOVES`
_MOST_MOVES = 1_500_000
_STEPS = 1000  # in the length of the noisiest coupling
_FRESH_SHARE = 0.5  # of the work, for layouts from new circuits; the rest changes the best one


class Placed(NamedTuple):
    """A layout, with any route that was found while judging it."""

    layout: tuple[int, ...]
    plans: Sequence[Plan] = ()


@jitted
def _anneal(
    ties: np.ndarray, distances: np.ndarray, sites: np.ndarray, moves: int, dice: np.ndarray
) -> None:
    """Reorder `sites`, whose first few hold the qubits, so that tied qubits are near each other."""
    qubits, hottest = len(ties), ties.sum() / len(ties)
    for move in range(moves):
        first, second = roll(dice, qubits), roll(dice, len(sites))
        here, there, change = distances[sites[first]], distances[sites[second]], 0.0
        for other in range(qubits):
            if other != first and other != second:
                pull = ties[first, other] - ties[min(second, qubits - 1), other] * (second < qubits)
                change += pull * (there[sites[other]] - here[sites[other]])
        heat = hottest * (1 - move / moves) ** 3
        if change <= -heat * np.log((roll(dice, 1 << 30) + 1) / (1 << 30)):
            sites[first], sites[second] = sites[second], sites[first]


def _region(distances: np.ndarray, qubits: int) -> list[int]:
    """The qubits nearest the middle of the map, with some room to spare."""
    near = np.argsort(distances[distances.sum(axis=1).argmin()], kind="stable")
    return near[: 2 * qubits + 8].tolist()


def _drawn_together(
    ties: np.ndarray, distances: np.ndarray, random: np.random.Generator
) -> tuple[int, ...]:
    qubits, sites = len(ties), np.array(_region(distances, len(ties)))
    moves, dice = min(_SWEEPS * qubits**2, _MOST_MOVES), random.integers(1 << 62, size=1)
    _anneal(ties + ties.T, distances, sites, moves, dice)
    return tuple(sites[:qubits].tolist())


def _mutual_information(state: np.ndarray, qubits: int) -> np.ndarray:
    tensor, shared = state.reshape((2,) * qubits).T, np.zeros((qubits, qubits))

    def entropy(*side: int) -> float:
        matrix = np.moveaxis(tensor, side, range(len(side))).reshape(1 << len(side), -1)
        weights = np.linalg.svd(matrix, compute_uv=False) ** 2
        return float(-weights @ np.log2(weights.clip(1e-300)))

    for first, second in combinations(range(qubits), 2):
        shared[first, second] = entropy(first) + entropy(second) - entropy(first, second)
    return shared.clip(0)


def _noisy_distances(device: Device, noise: Noise) -> np.ndarray:
    """Distances in which a coupling's length is its rate of errors, in whole steps."""
    from scipy.sparse import coo_array, csgraph

    rates = [max(noise.hazard(Gate(name, pair)) for name in ENTANGLERS) for pair in device.pairs]
    if not any(rates):
        return device.distances
    lengths = np.round(_STEPS * np.array(rates) / max(rates)) + 1
    graph = coo_array((lengths, np.transpose(device.pairs)), (device.qubits,) * 2)
    distances = csgraph.shortest_path(graph.tocsr(), directed=False)
    return distances.clip(max=_STEPS * device.qubits).astype(np.int64)


def _for_amplitudes(
    target: TargetState, device: Device, distances: np.ndarray, random: np.random.Generator
) -> Placed:
    """Bring together the qubits that the given circuit joins, or that share most information."""
    qubits = target.qubits
    ties = _mutual_information(target.state, qubits)
    for operation in target.operations:
        for pair in combinations(operation.qubits, 2):
            ties[pair] += 1
    # Among layouts that are otherwise alike, keep the qubits in their order and in one piece.
    ties = ties / (ties.max() or 1) + 0.02 * np.eye(qubits, k=1) + 0.002 * np.tri(qubits, k=-1)
    layouts = [tuple(range(qubits)), tuple(_region(distances, qubits)[:qubits])]
    layouts += [_drawn_together(ties, distances, random) for _ in range(8)]

    def cost(layout: tuple[int, ...]) -> tuple[int, float]:
        spread = (ties * distances[np.ix_(layout, layout)]).sum()
        return len(device.bridges(layout)), round(spread, 6)

    return Placed(min(layouts, key=cost))


class _Scout:
    """Tries layouts for a stabiliser state, judging each by a narrow beam."""

    def __init__(
        self, search: Search, target: TargetState, device: Device, random: np.random.Generator
    ) -> None:
        assert target.tableau is not None
        self.search, self.target, self.device, self.random = search, target, device, random
        self.by_depth = search.objective is not None and search.objective.value == "depth"
        complete = device_for(None, target.qubits)
        self.free = Planner(syndromes_of(target.tableau), complete, self.by_depth, random)
        self.gates = len(self.free.scouted(1, 0).route)
        self.budget = min(_WORK_BY_GATES * self.gates**3, _MOST_WORK) * search.effort
        self.work = 0.0
        self.size: tuple[float, ...] = (np.inf,)
        self.best = Placed(tuple(range(target.qubits)))

    def _candidates(self) -> Iterator[tuple[Sequence[int], Plan | None]]:
        qubits, random = self.target.qubits, self.random
        yield range(qubits), None
        yield _region(self.device.distances, qubits)[:qubits], None
        while True:
            plan, ties = self.free.scouted(1, 1e4 * self.gates**2), np.zeros((qubits, qubits))
            np.add.at(ties, tuple(plan.route[:, ::2].T), 1)
            self.work += 2e4 * self.gates**2 + min(_SWEEPS * qubits**2, _MOST_MOVES) * (30 + qubits)
            yield _drawn_together(ties, self.device.distances, random), plan
            while self.work > _FRESH_SHARE * self.budget:
                layout = self.best.layout
                here = layout[random.integers(qubits)]
                there = int(random.choice(self.device.neighbours[random.choice(layout)] or [here]))
                yield [{here: there, there: here}.get(site, site) for site in layout], None

    def _judge(self, layout: Sequence[int], plan: Plan | None) -> None:
        problem = resolve(self.search, self.target, layout)
        assert problem.tableau is not None
        planner = Planner(syndromes_of(problem.tableau), problem.device, self.by_depth, self.random)
        self.work += 2e4 * problem.qubits**2 + 2e6
        if not planner.is_possible:
            return
        neighbours = problem.device.neighbours
        if plan is None or any(b not in neighbours[a] for a, b in plan.route[:, ::2].tolist()):
            plan = planner.scouted(_WIDTH if self.target.qubits < 40 else 1, 2e4 * self.gates**2)
        self.work += planner.work
        if (size := planner.size(plan)[:1]) <= self.size:  # a tie moves on, across a plateau
            self.size, self.best = size, Placed(tuple(layout), [plan])

    def run(self) -> Placed:
        with progress.task("Trying layouts", self.budget) as advance:
            for tried, (layout, plan) in enumerate(self._candidates(), 1):
                before = self.work
                self._judge(layout, plan)
                advance(self.work - before)
                is_least = self.size == (self.free.fewest,) and not self.by_depth
                if is_least or (self.work > self.budget and tried > 2):
                    break
        return self.best


def placed(
    search: Search, target: TargetState, device: Device, random: np.random.Generator
) -> Placed:
    if device.is_complete:
        return Placed(tuple(range(target.qubits)))
    is_entangled = target.tableau and not target.tableau.lone_stabilisers()
    if is_entangled and not (target.spectrum or search.noise or search.has_other_agent):
        return _Scout(search, target, device, random).run()
    if not target.has_amplitudes:
        return Placed(tuple(range(target.qubits)))
    noise = Noise(tuple(each.value for each in search.noise))
    distances = _noisy_distances(device, noise) if noise else device.distances
    return _for_amplitudes(target, device, distances, random)

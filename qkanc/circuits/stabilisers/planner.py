"""Which searches look for a stabiliser state's routes, and how they share the work.

Work is counted in units of about a nanosecond, and is a formula of the sizes, never a clock.
"""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from qkanc.base import progress
from qkanc.circuits.stabilisers.css import css_axes, entangled_parts, graph_form, renamed
from qkanc.circuits.stabilisers.decimation import Decimation
from qkanc.circuits.stabilisers.map_beam import TIE, MapBeam
from qkanc.circuits.stabilisers.rewiring import Rewiring
from qkanc.circuits.stabilisers.routes import X, Z, depth_of
from qkanc.circuits.stabilisers.scoring import Scorer, sweeps_over
from qkanc.circuits.task.device import Device

DECIMATION, REWIRING = "graph decimation", "annealing of CX gates"
_WORK_BY_GATES, _MOST_WORK = 6e4, 3e10  # times the cube of the gates, and its cap
_LONG, _LONGEST = 100, 400  # gates of a CSS state, between which the cap grows with them
_BEAM_WORK, _WIDEST = 1e9, 1024  # on a map of 20 qubits
_SWEPT_UP_TO = 12  # qubits, for the beam on a map where any pair may be joined
_ROUNDS, _ROUND_WORK = 16, 45_000  # the most restarts; the least work of one, over gates squared
_HEATS = 0.3, 0.15  # in gates
# What a wait of one layer costs in a beam, and what a layer costs in annealing, in gates.
_HASTES, _DEPTH_HASTES = (TIE,), (0.05, 0.15, 0.4, 1.0)
_LAYER_PRICE, _DEPTH_PRICES = 0.5, (2.0, 4.0)


class Plan(NamedTuple):
    """A route, and the method that found it."""

    route: np.ndarray
    method: str


class Planner:
    """The searches for one state on one device. A CSS state is searched in its CSS axes."""

    def __init__(
        self, state: Sequence[int], device: Device, by_depth: bool, random: np.random.Generator
    ) -> None:
        self.device, self.by_depth, self.random = device, by_depth, random
        axes = css_axes(state)
        self.is_css = axes is not None
        axes = np.tile([X, Z], (device.qubits, 1)) if axes is None else axes
        self._state = renamed(state, axes)
        self._names = np.column_stack([0 * axes[:, 0], axes, axes[:, 0] ^ axes[:, 1]])
        self.parts = list(entangled_parts(graph_form(state)[0]))
        self.fewest = device.qubits - len(self.parts)  # a lower bound on the gates
        self.work = 0.0
        self._step_work = 1  # of the beam on the map, for one state
        self.is_cut_short = False  # whether the cap on work was less than the state's size asks

    @property
    def is_possible(self) -> bool:
        """Whether the map has a path between any two qubits that are entangled."""
        return all(self.device.tree(part[:1]).keys() >= set(part) for part in self.parts)

    def size(self, plan: Plan) -> tuple[int, int]:
        gates, depth = len(plan.route), depth_of(plan.route)
        return (depth, gates) if self.by_depth else (gates, depth)

    def _translated(self, route: np.ndarray, names: np.ndarray) -> np.ndarray:
        route = route.copy()
        route[:, 1::2] = names[route[:, ::2], route[:, 1::2]]
        return route

    def _decimated(self, work: float, haste: float) -> Plan:
        beam = Decimation(self._state, self.is_css, self.random)
        route = beam.route(int(min(work / beam.work, 8 * _WIDEST)) + 1, haste)
        return Plan(self._translated(route, self._names), DECIMATION)

    def _swept(self, scorer: Scorer, width: int, haste: float, limit: float = np.inf) -> Plan:
        sweeps = sweeps_over(self.device, self.random)
        beam = MapBeam(sweeps, scorer, self.random, self.is_css)
        route = beam.route(self._state, width, haste, limit)
        assert route is not None
        self.work, self._step_work = self.work + beam.work, sweeps.work
        return Plan(self._translated(route, self._names), scorer.method)

    def _rewired(self, plan: Plan, work: float, price: float = 0.0) -> Plan:
        route = self._translated(plan.route, self._names.argsort(axis=1))
        if not (self.is_css and len(route) and (route[:, 1] * route[:, 3] == X * Z).all()):
            return plan
        self.work += work
        prices = price, 1000 if self.by_depth else 0.001
        annealer = Rewiring(self._state, self.device, self.random)
        route = annealer.shortened(route, work, _HEATS, prices)
        return min(plan, Plan(self._translated(route, self._names), REWIRING), key=self.size)

    def scouted(self, width: int, work: float) -> Plan:
        """A quick route, with a little annealing."""
        haste = _DEPTH_HASTES[1] if self.by_depth else TIE
        if self.device.is_complete:
            plan = self._decimated(work, haste)
        else:
            plan = self._swept(Scorer(), width, haste, _MOST_WORK / 4)
        return self._rewired(plan, work, _DEPTH_PRICES[0] * self.by_depth)

    def guided(self, scorer: Scorer, effort: float) -> Iterator[Plan]:
        """Routes from a narrow beam on the map, and then from the widest that the budget allows."""
        work = min(_BEAM_WORK * max(self.device.qubits / 20, 1) ** 2, _MOST_WORK / 2)
        hastes = _DEPTH_HASTES if self.by_depth else _HASTES
        yield (narrow := self._swept(scorer, 1, hastes[0], 2 * work * max(effort, 1)))
        width = work / (len(narrow.route) * self._step_work + 1)
        self.is_cut_short |= width < _WIDEST / 16
        width = min(width, _WIDEST, len(narrow.route) ** 2) * effort / len(hastes)
        for haste in hastes[width < 1 :]:
            yield self._swept(scorer, int(width) + 1, haste, 2 * work * max(effort, 1))

    def plans(self, effort: float, known: Sequence[Plan] = ()) -> list[Plan]:
        """Routes from all the plain searches, and from annealing those already known."""
        plans = list(known)
        if self.device.is_complete:
            plans += [self._decimated(0, haste) for haste in (TIE, 1.0)]
        if not self.device.is_complete or (self.device.qubits <= _SWEPT_UP_TO and not self.is_css):
            plans += self.guided(Scorer(), effort)
        best = min(plans, key=self.size)
        gates = len(best.route)
        most = _MOST_WORK if self.device.is_complete else _MOST_WORK / 3  # the beam has had its own
        if self.is_css:
            most *= np.clip(gates, _LONG, _LONGEST) / _LONG
        work = min(_WORK_BY_GATES * gates**3, most) * effort
        if gates == self.fewest:  # only the depth can fall
            work = min(work, 2e4 * gates**2 * effort)
        elif self.is_css or self.device.is_complete:
            self.is_cut_short |= _WORK_BY_GATES * gates**3 > most
        if self.is_css:
            plans += self._annealed(plans, work, effort)
        elif self.device.is_complete:
            hastes = _DEPTH_HASTES if self.by_depth else _HASTES * 2
            plans += [self._decimated(work / 4 / len(hastes), haste) for haste in hastes]
        return sorted(plans, key=self.size)

    def _annealed(self, plans: list[Plan], work: float, effort: float) -> Iterator[Plan]:
        """Anneal many starts a little and the best for long, at the end with a price on depth."""
        gates = len(min(plans, key=self.size).route)
        least = _ROUND_WORK * gates**2 * max(gates / _LONG, 1)  # long routes need a wide beam
        rounds = int(np.clip(work / least, 1, _ROUNDS * max(effort, 1)))
        share = work / 3 / rounds
        prices = cycle(_DEPTH_PRICES if self.by_depth else [0.0])
        with progress.task("Annealing circuits", rounds + 3) as advance:
            found = [self._rewired(min(plans, key=self.size), share, next(prices))]
            for haste in islice(cycle(_DEPTH_HASTES if self.by_depth else _HASTES), rounds):
                if self.device.is_complete:
                    start = self._decimated(share * 1.5, haste)
                else:
                    width = min(share / 2 / (gates * self._step_work), _WIDEST)
                    start = self._swept(Scorer(), int(width) + 1, haste, share * 2)
                found.append(self._rewired(start, share, next(prices)))
                advance(1)
            best = self._rewired(min(found, key=self.size), work / 3, next(prices))
            advance(2)
            yield from found
            yield self._rewired(best, work / 10, next(prices) or _LAYER_PRICE)

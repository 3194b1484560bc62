"""Search over skeletons of two-qubit gates, fitting the angles of each.

Layers are added until the target is reached, and then gates are taken out or moved while it
still is. A beam that grows skeletons from nothing looks for shorter ones.
"""

from collections import Counter
from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from qkanc.base import progress
from qkanc.circuits.core.circuit import Circuit, Gate
from qkanc.circuits.core.words import clifford_words, shortened
from qkanc.circuits.rotations.angles import DEAR_FIT, AngleFit, Fitter
from qkanc.circuits.rotations.ansatz import (
    Ansatz,
    Skeleton,
    skeleton_of,
    tidied,
    turns,
    without_entangler,
)
from qkanc.circuits.rotations.blocks import with_merged_blocks
from qkanc.circuits.rotations.peeling import peeled
from qkanc.circuits.rotations.truncation import cores, on_a_line, truncated
from qkanc.circuits.synthesis.drafts import Sketch, drafts
from qkanc.circuits.synthesis.spelling import with_rotations, with_whole_turns
from qkanc.circuits.synthesis.steps import cancelled, cx_count, steps_of
from qkanc.circuits.task.bounds import Bounds
from qkanc.circuits.task.findings import Findings
from qkanc.circuits.task.problem import EXACT, SearchProblem
from qkanc.circuits.task.targets import TargetState

_WORK = 2.5e9  # the budget of `Fitter.work`, at an effort of 1
_MAX_ANGLES = 1500
_NEAR = 0.3  # below this error, adding layers gets a larger budget
_MISSES = 4  # failed fits, after which a skeleton is not tried again
_WIDTHS = (2, 8, 32)
_FINALISTS, _TIDYINGS = 12, 100
_WALK = 100  # moves without a shorter circuit, for each two-qubit gate, before giving up


class SkeletonSearch:
    """The search with one kind of turn. `fewest` is the count of two-qubit gates to beat."""

    def __init__(self, findings: Findings, ansatz: Ansatz, bounds: Bounds) -> None:
        self.findings, self.ansatz, self.bounds = findings, ansatz, bounds
        self.problem, self.fitter, self.random = findings.problem, ansatz.fitter, ansatz.random
        # Under noise a nearer circuit may be worth its gates, so none is near enough to stop at.
        self.allowed = min(self.problem.allowed, EXACT if self.problem.noise else np.inf)
        self._words = clifford_words(self.problem.singles)
        most = min(self.problem.longest, _MAX_ANGLES // (2 * len(ansatz.turn)))
        best = findings.best
        is_known = best.reached and not (self.problem.noise and self.problem.is_lenient)
        self.fewest = min(best.circuit.cx, most + 1) if is_known else most + 1
        # The fits that reach the target with `fewest` gates, keyed by their skeleton's layers.
        self.reached: dict[object, tuple[AngleFit, str]] = {}
        self.nearest: dict[int, AngleFit] = {}  # by the count of two-qubit gates
        self._misses: Counter[object] = Counter()

    def _circuit(self, skeleton: Skeleton) -> Circuit:
        return Circuit(self.problem.qubits, skeleton)

    def note(self, fit: AngleFit, method: str) -> bool:
        skeleton = skeleton_of(fit.gates)
        if fit.error < self.nearest.get(len(skeleton), AngleFit(np.inf, [])).error:
            self.nearest[len(skeleton)] = fit
        if fit.error > self.allowed:
            return False
        if len(skeleton) < self.fewest:
            self.fewest, self.reached = len(skeleton), {}
        if len(skeleton) == self.fewest:
            self.reached.setdefault(self._circuit(skeleton).layers, (fit, method))
        return True

    def _missing(self, skeleton: Skeleton) -> np.ndarray:
        return self.bounds.missing([gate.qubits for gate in skeleton])

    def _sweep(self) -> list[Gate]:
        """The cheapest gates that join all the qubits, as far as any can, in a shallow order."""
        group, clocks = np.arange(self.problem.qubits), np.zeros(self.problem.qubits, int)
        sweep: list[Gate] = []
        while apart := [g for g in self.ansatz.entanglers if len(set(group[list(g.qubits)])) > 1]:
            gate = min(apart, key=lambda g: (self.problem.cost(g), clocks[list(g.qubits)].max()))
            first, second = gate.qubits
            group[group == group[first]] = group[second]
            clocks[[first, second]] = clocks[[first, second]].max() + 1
            sweep.append(gate)
        return sweep

    def start_from(self, draft: Sketch, work: float) -> None:
        names = {gate.name for gate in self.ansatz.entanglers}.union(self.ansatz.turn)
        if cx_count(draft.steps) <= self.fewest and (
            gates := with_whole_turns(
                replace(self.problem, gates=tuple(sorted(names))), draft.steps
            )
        ):
            self.fitter.allow(work)
            fit, sweep = self.fitter(gates), self._sweep()
            while not self.note(fit, draft.method):  # an approximate draft gains layers
                if self.fitter.is_spent or not 0 < len(sweep) < self.fewest - len(
                    _places(fit.gates)
                ):
                    return
                fit = self.ansatz.deepened(fit, sweep)
            self.remove_gates(work)

    def add_layers(self, share: float) -> None:
        """Add layers until the target is reached, within `share` of work, or 4 times it if near."""
        sweep, count, stalls, lowest = self._sweep()[::-1], 0, 0, np.inf
        began = self.fitter.work
        self.fitter.allow(5 * share)
        while count < self.fewest and stalls < 6:
            skeleton = tuple(islice(cycle(sweep), count))
            for _ in range(1 if self._missing(skeleton).any() else 3):
                if (spent := self.fitter.work - began) > share * (4 if lowest < _NEAR else 1):
                    return
                fit = self.ansatz.fresh(skeleton)
                if self.note(fit, "layers of fitted gates"):
                    return
                if self.fitter.work - began - spent > DEAR_FIT:  # more layers are a better bet
                    break
            if not sweep:
                return
            stalls, lowest = (0, fit.error) if fit.error < 0.99 * lowest else (stalls + 1, lowest)
            longer = count + len(sweep) * max(1, count // len(sweep) // 2)
            count = min(longer, max(self.fewest - 1, count + 1))

    def remove_gates(self, work: float) -> None:
        """Random-walk among skeletons that reach the target, dropping a gate wherever possible."""
        if not self.reached:
            return
        self.fitter.allow(work)
        fit, failures = next(reversed(self.reached.values()))[0], 0
        while self.fewest > self.bounds.fewest and not self.fitter.is_spent:
            if (failures := failures + 1) > _WALK * self.fewest * self.problem.effort:
                return
            gates = without_entangler(fit.gates, self.random.choice(_places(fit.gates)))
            if failures > self.fewest and self.random.random() < 0.6:
                gate = self.ansatz.entanglers[self.random.integers(len(self.ansatz.entanglers))]
                place = self.random.choice([*_places(gates), len(gates)])
                gates[place:place] = self.ansatz.block(gate, 0.5)
            key = self._circuit(skeleton := skeleton_of(gates)).layers
            if self._misses[key] >= _MISSES or self._missing(skeleton).any():
                continue
            before, trial = self.fitter.work, self.fitter(gates)
            if trial.error > self.allowed and self.fitter.work - before < DEAR_FIT:
                trial = self.ansatz.fresh(skeleton)
            failures *= len(skeleton) == self.fewest or trial.error > self.allowed
            if self.note(trial, "pruning of fitted gates"):
                fit = trial
            else:
                self._misses[key] += 1

    def grow(self, width: int, work: float) -> None:
        """Beam search: keep the best `width` skeletons of each length, up to the best known."""
        self.fitter.allow(work)
        beam = [min((self.ansatz.fresh(()) for _ in range(3)), key=lambda fit: fit.error)]
        length = stalls = 0
        while beam and (length := length + 1) <= self.fewest and stalls < 3 * self.problem.qubits:
            children: dict[object, tuple[float, int, AngleFit]] = {}
            for parent in beam:
                for gate in self.ansatz.entanglers:
                    skeleton = (gate, *skeleton_of(parent.gates))
                    key, missing = self._circuit(skeleton).layers, self._missing(skeleton)
                    if self.fitter.is_spent:
                        return
                    if key in children or length + missing.max() > self.fewest:
                        continue
                    fit = self.ansatz.preceded(parent, gate)
                    if fit.error > self.allowed:
                        fit = min(fit, self.ansatz.fresh(skeleton), key=lambda each: each.error)
                    self.note(fit, "beam over fitted gates")
                    children[key] = float(f"{fit.error:.3g}"), int(missing.sum()), fit
            lowest, beam = beam[0].error, _varied(list(children.values()), width)
            stalls = stalls + 1 if beam and beam[0].error > 0.99 * lowest else 0

    def offer(self, work: float) -> None:
        """Offer the best skeletons to the findings, without the rotations that they can spare."""
        problem = self.problem
        self.fitter.allow(work)

        def promise(entry: tuple[AngleFit, str]) -> tuple[float, int]:
            skeleton = skeleton_of(entry[0].gates)
            return round(sum(map(problem.cost, skeleton)), 9), self._circuit(skeleton).depth

        finalists = sorted(self.reached.values(), key=promise)[:_FINALISTS]
        for attempt, (fit, method) in enumerate(islice(cycle(finalists), _TIDYINGS)):
            if attempt >= len(finalists):  # other angles may spare other turns
                fit = self.ansatz.fresh(self.ansatz.shuffled(skeleton_of(fit.gates)))
            if fit.error <= self.allowed:
                fit = tidied(self.fitter, fit, self.allowed, problem.longest)
                self.findings.offer(shortened(fit.gates, self._words), method)
                if self.fitter.is_spent:  # tidying was cut short
                    self.findings.offer(with_rotations(problem, steps_of(fit.gates)) or (), method)
            if self.fitter.is_spent:
                break
        if problem.noise or not self.findings.best.reached:
            ranked = sorted(
                self.nearest.items(), key=lambda each: (round(each[1].error, 7), each[0])
            )
            for _, fit in ranked:
                fit = tidied(self.fitter, fit, fit.error + 1e-10, problem.longest)
                self.findings.offer(fit.gates, "layers of fitted gates")
                if self.fitter.is_spent:
                    break


def _places(gates: list[Gate]) -> list[int]:
    return [place for place, gate in enumerate(gates) if len(gate.qubits) == 2]


def _varied(children: list[tuple[float, int, AngleFit]], width: int) -> list[AngleFit]:
    """The best `width` fits, preferring distinct errors: equal ones mostly come from symmetry."""
    counts: Counter[float] = Counter()
    tiers = []
    for error, _, fit in sorted(children, key=lambda child: child[:2]):
        tiers.append((counts[error] // max(width // 4, 1), error, fit))
        counts[error] += 1
    return [fit for *_, fit in sorted(tiers, key=lambda tier: tier[:2])[:width]]


def _drafted(findings: Findings, random: np.random.Generator) -> Sketch | None:
    """Offer the best circuit that synthesis gives with no search, and return its sketch."""
    problem = findings.problem
    found = [*drafts(problem), *peeled(problem, random)]
    fewest = min((cx_count(draft.steps) for draft in found), default=0)
    merged = (
        Sketch(cancelled(with_merged_blocks(steps, random)), method)
        for steps, method in found
        if cx_count(steps) <= 4 * fewest
    )
    for draft in sorted(merged, key=lambda each: cx_count(each.steps)):
        if (gates := with_rotations(problem, draft.steps)) is not None:
            findings.offer(gates, draft.method)
            return draft
    return None


def _matrix_product_draft(problem: SearchProblem, random: np.random.Generator) -> list[Sketch]:
    """The target cut to bonds of 2, which takes at most two CX a qubit, if that changes it."""
    near, _ = truncated(problem.target.state, 2, problem.allowed)
    if abs(np.vdot(near, problem.target.state)) ** 2 > 1 - EXACT:
        return []
    found = peeled(replace(problem, target=TargetState(near, near[None])), random)
    return [Sketch(steps, "matrix product state") for steps, _ in found[:1]]


def search_skeletons(findings: Findings, random: np.random.Generator) -> None:
    """Search the simpler problems first: on a line, and without the qubits that hardly matter."""
    problem, effort = findings.problem, findings.problem.effort
    if line := on_a_line(problem):  # just as a search on a line does, so more pairs never cost more
        search_skeletons(part := Findings(line), random)
        for found in part.successful or [part.best]:
            findings.offer(found.circuit.gates, found.method)
        effort /= 2
    stages = cores(problem)
    if stages[-1].idle and problem.target.operations:
        _drafted(findings, random)
    for core in stages:
        if findings.best.reached and findings.best.circuit.cx <= Bounds(problem).fewest and line:
            return
        part = Findings(replace(core.problem, effort=effort / len(stages)))
        part.offer(core.narrowed(findings.best.circuit.gates), findings.best.method)
        _search(part, random)
        findings.notes = list(dict.fromkeys(findings.notes + part.notes))
        for found in [*part.successful, part.best, *filter(None, [part.best_miss])]:
            findings.offer(core.widened(problem, found.circuit.gates), found.method)


def _search(findings: Findings, random: np.random.Generator) -> None:
    problem = findings.problem
    bounds, kinds = Bounds(problem), list(turns(problem))
    share = _WORK * problem.effort / len(kinds)
    fitter = Fitter(problem.target)
    known = findings.best
    starts = [Sketch(steps_of(known.circuit.gates), known.method)] if known.reached else []
    starts += filter(None, [_drafted(findings, random), *_matrix_product_draft(problem, random)])
    with progress.task("Fitting angles", 5 * len(kinds)) as advance:
        for turn in kinds:
            search = SkeletonSearch(findings, Ansatz(problem, turn, fitter, random), bounds)
            for draft in sorted(starts, key=lambda each: cx_count(each.steps)):
                search.start_from(draft, share / 6)
            search.add_layers(share)
            advance(1)
            for width in _WIDTHS:
                search.grow(width, share / 6)
                search.remove_gates(share / 6)
                advance(1)
            if fitter.is_spent and search.fewest > bounds.fewest:
                findings.ran_out("The search over fitted gates")
            search.offer(share / 3)
            advance(1)
            if search.reached and search.fewest <= bounds.fewest and not problem.noise:
                break
            if search.reached:  # complex turns seldom shorten what real ones have reached
                share /= 4

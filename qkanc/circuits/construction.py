"""Circuits in fixed gates that are too long to search for: synthesised, or fitted and rounded."""

from dataclasses import replace
from typing import Any

import numpy as np

from qkanc.circuits.core.noise import Noise
from qkanc.circuits.rotations.skeletons import search_skeletons
from qkanc.circuits.synthesis.dictionary import are_dense
from qkanc.circuits.synthesis.drafts import REWRITTEN, Sketch, drafts
from qkanc.circuits.synthesis.spelling import with_fixed_gates, with_rotations
from qkanc.circuits.synthesis.steps import cx_count, steps_of
from qkanc.circuits.task.bounds import Bounds
from qkanc.circuits.task.findings import Findings
from qkanc.circuits.task.problem import EXACT, UNIVERSAL_GATES

ROUNDED = "fitted gates, rounded"
_FITTING_EFFORT = 0.3
_FITTING_SHARE = 0.7  # of the error allowed; the rest is for rounding


def fit_angles(findings: Findings, random: np.random.Generator) -> None:
    """Search with rotations. ECR is a CX between one-qubit gates, so the fits use CX for it."""
    problem = findings.problem
    if "ecr" not in problem.gates:
        search_skeletons(findings, random)
        return

    def with_cx(names: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(dict.fromkeys("cx" if name == "ecr" else name for name in names))

    channels = (replace(c, gates=c.gates and with_cx(c.gates)) for c in problem.noise.channels)
    fitted = Findings(replace(problem, gates=with_cx(problem.gates), noise=Noise((*channels,))))
    search_skeletons(fitted, random)
    findings.notes += fitted.notes
    for found in fitted.successful or [fitted.best]:
        findings.offer(with_rotations(problem, steps_of(found.circuit.gates)) or (), found.method)


def construct(findings: Findings) -> None:
    """Synthesise circuits, and approximate each one-qubit unitary by a word of fixed gates."""
    problem = findings.problem
    is_wanted = not findings.best.reached and are_dense(problem.singles)
    for draft in drafts(problem) if is_wanted or problem.target.operations else ():
        if draft.method == REWRITTEN or (is_wanted and not findings.best.reached):
            _spell(findings, draft)


def round_a_fit(findings: Findings, random: np.random.Generator) -> None:
    """Search with rotations, then approximate each one-qubit unitary by a word of fixed gates."""
    problem, best = findings.problem, findings.best
    is_settled = problem.allowed <= EXACT or best.circuit.cx <= Bounds(problem).fewest
    if (best.reached and is_settled) or not are_dense(problem.singles):
        return
    fitted = Findings(
        replace(
            problem,
            gates=UNIVERSAL_GATES,
            pairs=problem.pairs if problem.entanglers else (),
            allowed=max(problem.allowed * _FITTING_SHARE, min(problem.allowed, EXACT)),
            effort=problem.effort * _FITTING_EFFORT,
        )
    )
    search_skeletons(fitted, random)
    for found in fitted.successful[:3] or [fitted.best]:
        _spell(findings, Sketch(steps_of(found.circuit.gates), ROUNDED))


def _spell(findings: Findings, draft: Sketch) -> None:
    if findings.best.reached and cx_count(draft.steps) > findings.best.circuit.cx:
        return
    for gates in with_fixed_gates(findings.problem, draft.steps):
        found = findings.offer(gates, draft.method)
        if found is None or found.reached:
            return

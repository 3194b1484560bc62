"""A classical stand-in for the chip: its control errors, then simulated annealing."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import dimod
import numpy as np

from qkanc.solvers.dwave.physical import Ising
from qkanc.solvers.thermal import anneal_bits

SWEEPS = 1000
# The inverse temperatures for s = 0 and s = 1 in a schedule. Chains freeze near s = 0.45.
_BETAS = 0.1, 100.0


def anneal(
    problem: Ising, parameters: Mapping[str, Any], noise: float, seed: int
) -> dimod.SampleSet:
    """Add Gaussian noise to every scaled bias, once for the job, and run `neal` on the qubits.

    `parameters` are Ocean's. A schedule shares the sweeps out, and does not add to them.
    """
    random = np.random.default_rng(seed)
    noisy = replace(
        problem,
        h=problem.h + random.normal(0, noise, len(problem.h)),
        j=problem.j + random.normal(0, noise, len(problem.j)),
    )
    options: dict[str, Any] = {}
    if schedule := parameters.get("anneal_schedule"):
        times, shares = np.transpose(schedule)
        path = np.interp(np.linspace(0, times[-1], SWEEPS), times, shares)
        options = {"betas": _BETAS, "path": path}
    if state := parameters.get("initial_state"):
        options["start"] = np.array([state[qubit] for qubit in problem.qubits.tolist()])
    return anneal_bits(noisy.to_bqm(), parameters.get("num_reads", 1), SWEEPS, seed, **options)

"""Synthesis for states of little entanglement, such as W: disentangle one qubit at a time.

If a pair of qubits has a Schmidt rank of at most 2 with the rest, two CX move its state into one.
"""

from dataclasses import replace

import numpy as np

from qkanc.circuits.rotations.blocks import fitted
from qkanc.circuits.synthesis.drafts import Sketch, drafts
from qkanc.circuits.synthesis.routing import distances_between
from qkanc.circuits.synthesis.steps import Controlled
from qkanc.circuits.task.problem import SearchProblem
from qkanc.circuits.task.targets import TargetState

PEELED = "peeling of qubits"
_NEGLIGIBLE = 1e-6  # an amplitude, whose square is far below `EXACT`


def peeled(problem: SearchProblem, random: np.random.Generator) -> list[Sketch]:
    """Circuits that disentangle outer qubits first, and use multiplexers for any that remain."""
    qubits, state = problem.qubits, problem.target.state
    distances, clocks = distances_between(qubits, problem.pairs), np.zeros(qubits, int)
    tensor = (state / state[np.abs(state).argmax()] * np.abs(state).max()).reshape((2,) * qubits).T
    left, ending = list(range(qubits)), list[Controlled]()
    while problem.entanglers:
        pairs = [(kept, freed) for kept in left for freed in left if distances[kept, freed] == 1]
        pairs.sort(key=lambda pair: (-distances[pair[1], left].sum(), clocks[list(pair)].max()))
        for pair in pairs:
            matrix = np.moveaxis(tensor, pair[::-1], (0, 1)).reshape(4, -1)
            matrix = matrix.real if np.abs(matrix.imag).max() < _NEGLIGIBLE else matrix
            columns, weights, rows = np.linalg.svd(matrix, full_matrices=False)
            rank = int((weights > _NEGLIGIBLE).sum())
            if rank <= 2 and (steps := fitted(columns[:, :rank], pair, range(3), random)):
                break
        else:
            break
        matrix = np.zeros(matrix.shape, complex)
        matrix[:rank] = weights[:rank, None] * rows[:rank]
        tensor = np.moveaxis(matrix.reshape(tensor.shape), (0, 1), pair[::-1])
        clocks[list(pair)] = clocks[list(pair)].max() + 1
        ending = steps + ending
        left.remove(pair[1])
    if not ending:
        return []
    rest = tensor.T.ravel()
    starts = drafts(replace(problem, target=TargetState(rest, rest[None])))
    return [Sketch(start.steps + ending, PEELED) for start in starts]

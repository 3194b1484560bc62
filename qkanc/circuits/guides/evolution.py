"""Training a guide by evolution strategies, on the gates that its beam takes for random states.

Each trial searches for one state twice, with the parameters moved one way and the opposite way.
Nothing stands between the guide and the count of gates: temporal differences, and imitating the
beam's best routes, both make a guide that is worse than plain scoring on a grid.
"""

from collections.abc import Sequence

import numpy as np

from qkanc.base import progress
from qkanc.base.seeds import derive
from qkanc.circuits.guides.guide import Guide, Training
from qkanc.circuits.learning.network import Design, QNetwork
from qkanc.circuits.stabilisers.map_beam import MapBeam
from qkanc.circuits.stabilisers.scoring import Scorer, sweeps_over
from qkanc.circuits.stabilisers.sweeps import Sweeps
from qkanc.circuits.task.device import Device

_TRIALS = 10  # on one map, between steps
_SPREAD, _RATE = 0.25, 0.03  # of a parameter in a trial, and in the first step
_TRAINING_WORK, _TRYING_WORK, _MOST_SEARCHES = 1.5e11, 2e9, 40_000
WIDTH, _TRYING_WIDTH = 4, 16  # of the beams


def random_state(qubits: int, random: np.random.Generator) -> list[int]:
    """The syndromes of a random graph state. Up to one-qubit gates, any state is a graph state."""
    edges = np.triu(random.integers(2, size=(qubits, qubits)), 1)
    rows = np.packbits(edges + edges.T, axis=1, bitorder="little")
    pairs = ((int.from_bytes(row.tobytes(), "little"), 1 << q) for q, row in enumerate(rows))
    return [syndrome for pair in pairs for syndrome in pair]


def _gates(
    state: Sequence[int], sweeps: Sweeps, scorer: Scorer, width: int, random: np.random.Generator
) -> int:
    route = MapBeam(sweeps, scorer, random).route(state, width)
    assert route is not None
    return len(route)


def _work(device: Device, width: int) -> int:
    """The work of one plain search for a random state."""
    random = np.random.default_rng(0)
    beam = MapBeam(sweeps_over(device, random), Scorer(), random)
    beam.route(random_state(device.qubits, random), width)
    return beam.work + 500_000


def affordable(devices: Sequence[Device], width: int) -> int:
    """The default number of searches."""
    work = np.mean([_work(device, width) for device in devices])
    return int(np.clip(_TRAINING_WORK / work, 2 * _TRIALS * len(devices), _MOST_SEARCHES))


def evolved(start: Design | QNetwork, training: Training, devices: Sequence[Device]) -> Guide:
    """A guide trained on each of these connected maps in turn, from plain scoring or a network."""
    random = np.random.default_rng(training.seed)
    guide = Guide(start.design if isinstance(start, QNetwork) else start, training)
    network = guide.network
    if isinstance(start, QNetwork):
        network.copy_from(start)
    else:
        network.initialise(random).parameters[-network.layers[-1].size :] = 0
    centre, steps = network.parameters.copy(), -(-training.searches // (2 * _TRIALS))
    with progress.task("Training a guide", steps) as advance:
        for step in range(steps):
            device = devices[step % len(devices)]
            sweeps = sweeps_over(device, random)
            nudges, gains = random.normal(size=(_TRIALS, len(centre))), np.zeros(_TRIALS)
            for trial, nudge in enumerate(nudges):
                state = random_state(device.qubits, random)
                for sign in 1, -1:
                    network.parameters[:] = centre + sign * _SPREAD * nudge
                    gains[trial] -= sign * _gates(state, sweeps, guide, training.width, random)
            # Gains count in units of their own scatter, so that every map counts alike.
            centre += _RATE * (1 - step / steps) * gains @ nudges / np.linalg.norm(gains).clip(1)
            advance(1)
    network.parameters[:] = centre.round(5)
    return guide


def tried(guide: Guide, device: Device) -> dict[str, float]:
    """The mean gates for the same new states, by plain scoring and by the guide."""
    random = np.random.default_rng(derive(guide.training.seed, "trial"))
    count = int(np.clip(_TRYING_WORK / _work(device, _TRYING_WIDTH), 2, 40))
    gates = np.zeros(2)
    for _ in range(count):
        state, sweeps = random_state(device.qubits, random), sweeps_over(device, random)
        gates += [_gates(state, sweeps, each, _TRYING_WIDTH, random) for each in (Scorer(), guide)]
    plain, guided = (gates / count).round(2).tolist()
    return {"states": count, "width": _TRYING_WIDTH, "plain": plain, "guided": guided}

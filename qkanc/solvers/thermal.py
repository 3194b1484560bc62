"""D-Wave's `neal`, on all threads, and with its temperatures worked out on arrays."""

from collections.abc import Callable

import dimod
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler

from qkanc.base.seeds import derive
from qkanc.base.threads import ordered_map

# One call of `neal` cannot be interrupted, and costs about as much as a few dozen sweeps.
_SWEEPS_A_CALL = 5000
_MOST_WORK_A_CALL = 5 * 10**8


def sweep_work(bqm: dimod.BinaryQuadraticModel) -> int:
    """The cost of one sweep, in units of one coupling."""
    return bqm.num_interactions + 10 * bqm.num_variables


def usual_betas(
    fields: np.ndarray, rows: np.ndarray, columns: np.ndarray, couplings: np.ndarray
) -> tuple[float, float]:
    """The beta range that `neal` would choose. Its own loop can outlast a short anneal.

    At the hot end any spin flips half the time. At the cold end the weakest bias is violated once
    in a hundred.
    """
    fields, couplings, size = np.abs(fields), np.abs(couplings), len(fields)
    largest_fields = (
        fields + np.bincount(rows, couplings, size) + np.bincount(columns, couplings, size)
    )
    weakest = min(each[each > 0].min(initial=np.inf) for each in (fields, couplings))
    is_weakest = fields == weakest
    is_weakest[rows[couplings == weakest]] = is_weakest[columns[couplings == weakest]] = True
    return np.log(2) / (2 * largest_fields.max()), np.log(100 * is_weakest.sum()) / (2 * weakest)


def anneal_bits(
    bqm: dimod.BinaryQuadraticModel,
    reads: int,
    sweeps: int,
    seed: int,
    betas: tuple[float, float] | None = None,
    advance: Callable[[float], None] = lambda reads: None,
    path: np.ndarray | None = None,
    start: np.ndarray | None = None,
) -> dimod.SampleSet:
    """Sample with `neal`, in parallel batches whose results do not depend on the thread count.

    `path` places each sweep between the hot beta, at 0, and the cold one, at 1. Every read begins
    at `start`, which is positive for each variable that is on, or else at random.
    """
    fields, pairs, offset = bqm.change_vartype("SPIN", False).to_numpy_vectors(sort_labels=False)
    betas = betas or usual_betas(fields, *pairs)
    # dimod is far quicker on variables that count from 0.
    spins = dimod.BinaryQuadraticModel.from_numpy_vectors(fields, pairs, offset, "SPIN")
    at_once = max(min(_SWEEPS_A_CALL, _MOST_WORK_A_CALL // sweep_work(bqm)) // sweeps, 1)
    options: dict[str, object] = {"num_sweeps": sweeps, "beta_range": betas}
    if path is not None:
        schedule = betas[0] * (betas[1] / betas[0]) ** path
        options = {"beta_schedule_type": "custom", "beta_schedule": schedule}
    if start is not None:
        states = np.where(start > 0, 1, -1).astype(np.int8)[None], range(len(fields))
        options |= {"initial_states": states, "initial_states_generator": "tile"}

    def batch(done: int) -> np.recarray:
        count, own = min(at_once, reads - done), derive(seed, done)
        return (
            SimulatedAnnealingSampler().sample(spins, num_reads=count, seed=own, **options).record
        )

    batches = []
    for record in ordered_map(batch, range(0, reads, at_once)):
        batches.append(record)
        advance(len(record))
    found = np.concatenate(batches)
    values = np.where(found["sample"] > 0, 1, min(bqm.vartype.value)).astype(np.int8)
    return dimod.SampleSet.from_samples(
        (values, bqm.variables), bqm.vartype, found["energy"], sort_labels=False
    )

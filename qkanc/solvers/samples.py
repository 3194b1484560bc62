"""Checks and small conversions that every sampler needs."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from qkanc.base.errors import InputError
from qkanc.solvers.contract import Start

if TYPE_CHECKING:
    import dimod
    import numpy as np


def require_finite(bqm: "dimod.BinaryQuadraticModel") -> None:
    """Refuse a NaN or an infinity: D-Wave's client would drop or misalign it in silence."""
    import numpy as np

    linear, (_, _, quadratic), offset = bqm.to_numpy_vectors(sort_labels=False)
    if not (np.isfinite(linear).all() and np.isfinite(quadratic).all() and np.isfinite(offset)):
        raise InputError(
            "the BQM holds a bias that is not a finite number",
            hint="look for huge values in the data, the ranges and the penalty",
        )


def is_flat(bqm: "dimod.BinaryQuadraticModel") -> bool:
    """Whether all assignments have one energy, so that there is nothing to ask a sampler."""
    linear, (_, _, quadratic), _ = bqm.to_numpy_vectors(sort_labels=False)
    return not (linear.any() or quadratic.any())


def starting_bits(bqm: "dimod.BinaryQuadraticModel", start: Start) -> "np.ndarray":
    """Which of the BQM's variables are on at the start."""
    import numpy as np

    return np.array([bool(start and start[label] > 0) for label in bqm.variables], bool)


def samples_of(
    bqm: "dimod.BinaryQuadraticModel", on: "np.ndarray", **vectors: "np.ndarray"
) -> "dimod.SampleSet":
    """A sample for each row of `on`, which says what is on, in the order of the BQM's variables."""
    import dimod
    import numpy as np

    values = np.where(on, 1, min(bqm.vartype.value)).astype(np.int8)
    if "num_occurrences" in vectors:  # solvers differ, and dimod joins only equal types
        vectors["num_occurrences"] = vectors["num_occurrences"].astype(np.int64)
    return dimod.SampleSet.from_samples_bqm(
        (values, bqm.variables), bqm, sort_labels=False, **vectors
    )


def any_sample(bqm: "dimod.BinaryQuadraticModel") -> "dimod.SampleSet":
    """The answer to a flat BQM: every bit off."""
    return samples_of(bqm, starting_bits(bqm, None)[None])


def without_arrays(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The journal knows a job by its parameters' text, in which NumPy would cut an array short."""
    return {k: v.tolist() if hasattr(v, "tolist") else v for k, v in parameters.items()}


def joined(parts: "Sequence[dimod.SampleSet]") -> "dimod.SampleSet":
    """The samples of one BQM from several calls."""
    import dimod

    return parts[0] if len(parts) == 1 else dimod.concatenate(parts)

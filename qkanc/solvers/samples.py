"""Checks and small conversions that every sampler needs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from qkanc.base.errors import InputError

if TYPE_CHECKING:
    import dimod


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


def any_sample(bqm: "dimod.BinaryQuadraticModel") -> "dimod.SampleSet":
    """The answer to a flat BQM: every bit off."""
    import dimod

    return dimod.SampleSet.from_samples_bqm(
        [dict.fromkeys(bqm.variables, min(bqm.vartype.value))], bqm
    )


def joined(parts: "Sequence[dimod.SampleSet]") -> "dimod.SampleSet":
    """The samples of one BQM from several calls."""
    import dimod

    return parts[0] if len(parts) == 1 else dimod.concatenate(parts)

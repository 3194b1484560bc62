"""Samples from any sampler, as rows of bits."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import numpy as np

from qkanc.base.errors import InputError
from qkanc.lowering.stamps import is_foreign

if TYPE_CHECKING:
    import dimod


def broken_products(
    products: np.ndarray, labels: list[str], samples: "dimod.SampleSet"
) -> np.ndarray:
    """For each sample, whether any auxiliary disagrees with its product."""
    bits = columns_of(samples, labels)
    auxiliary, left, right = (bits[:, column] for column in products.T)
    return (auxiliary != left * right).any(axis=1)


def columns_of(samples: "dimod.SampleSet | Mapping[str, int]", labels: list[str]) -> np.ndarray:
    """Samples as rows of 0 and 1, with these variables in order. Spins are read as bits."""
    import dimod

    try:
        # `SampleSet.first` is a tuple that holds its sample.
        one = getattr(samples, "sample", samples) if isinstance(samples, tuple) else samples
        values, variables = dimod.as_samples(one)
    except (TypeError, ValueError):
        hint = "give a dict from labels to bits, or a `dimod.SampleSet`"
        raise InputError(f"this {type(samples).__name__} is not a sample", hint=hint) from None
    if not len(values):
        raise InputError("there are no samples to decode", hint="ask the sampler for some reads")
    chosen = values[:, places_of(labels, variables)]
    if not np.isin(chosen, (-1, 0, 1)).all():
        raise InputError("the sample holds values that are not bits", hint="give 0 or 1 for each")
    return (chosen > 0).astype(np.int64)


def places_of(labels: list[str], variables: Collection[object]) -> list[int]:
    """Where each label is among a sample's variables."""
    places = {label: place for place, label in enumerate(variables)}
    if missing := [label for label in labels if label not in places]:
        if is_foreign(variables, labels):
            raise InputError(
                "this sample is of another BQM, whose curves, domains or ranges differ",
                hint="compile with the rows, params and seed that made that BQM; where the file "
                "declares those and the scales, any rows and seed will do",
            )
        raise InputError(
            f"the sample lacks {len(missing)} of the model's bits, such as `{missing[0]}`",
            hint="give a sample of this problem's own BQM",
        )
    return [places[label] for label in labels]


def with_products(bits: list[int], products: np.ndarray) -> list[int]:
    """The bits, and after them auxiliaries that agree with them."""
    values = bits + [0] * len(products)
    for auxiliary, left, right in products.tolist():
        values[auxiliary] = values[left] * values[right]
    return values

"""Statistics, factored into a sum of squares over the network's values at a few points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import iadd, itemgetter

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtrs

from qkanc.network.network import Network
from qkanc.statistics.features import features_of
from qkanc.statistics.interpolation import Interpolation, interpolation_of

# The bound is given up when rounding could have moved it by this share of the targets' squares.
_TRUSTED = 1e-10


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The squared error as a function of ŷ, the network's values at the interpolation nodes.

    It is |factor·(ŷ - centres)·stretches - targets|² + remainder. No ŷ, whether or not this network
    can produce it, takes it below `lower_bound`.
    """

    interpolation: Interpolation
    factor: np.ndarray
    targets: np.ndarray
    centres: np.ndarray
    stretches: np.ndarray
    remainder: float
    lower_bound: float

    def residuals(self, outputs: np.ndarray) -> np.ndarray:
        return self.factor @ (outputs - self.centres) * self.stretches - self.targets


def least_squares(
    network: Network, sets: Sequence[tuple[float, np.ndarray]], stretches: np.ndarray
) -> LeastSquares:
    """Factor a weighted sum of mean squared errors, given each set's weight and Gram matrix."""
    features, outputs = features_of(network.wiring), network.target.width
    assert features is not None
    interpolation = interpolation_of(features)
    kept = interpolation.kept
    shares = [(weight / (matrix[0, 0] * outputs), matrix) for weight, matrix in sets]

    def total(part: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return reduce(iadd, (part(matrix) * share for share, matrix in shares))

    cross = total(lambda matrix: matrix[kept, -outputs:]) * stretches
    diagonal = total(np.diagonal)
    squares = float(diagonal[-outputs:] @ stretches**2)

    # Features that the rows cannot tell apart make the matrix singular. A ridge the size of
    # its rounding errors lets it factor, and changes the objective by no more than they do.
    ridge = 4 * np.finfo(float).eps * np.maximum(diagonal[kept], 1e-16 * diagonal[0])
    among = np.s_[: len(kept), : len(kept)] if kept[-1] < len(kept) else np.ix_(kept, kept)
    while True:
        gram = total(itemgetter(among))
        gram[np.diag_indices(len(kept))] += ridge
        triangle, failed = dpotrf(gram.T, overwrite_a=True)
        if not failed:
            break
        ridge *= 4
    targets = dtrtrs(triangle, cross, trans=1)[0]
    remainder = squares - float(np.sum(targets**2))
    # The ridge raises the minimum by about `bias`, unless the best fit leans on directions that
    # are weaker than the ridge itself. One more solve picks out its part in those.
    best = dtrtrs(triangle, targets)[0]
    weak = dpotrs(triangle, ridge[:, None] * best)[0]
    bias, hidden = (float(ridge @ np.sum(each**2, axis=1)) for each in (best, weak))
    bound = remainder - 4 * bias - 1e-15 * squares if hidden <= _TRUSTED * squares else 0.0
    factor, centres = interpolation.on_values(triangle), np.array(network.target.centres)
    return LeastSquares(
        interpolation, factor, targets, centres, stretches, remainder, max(bound, 0.0)
    )

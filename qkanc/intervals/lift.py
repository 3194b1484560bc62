"""How far a fitted quantile is moved, so that its level holds on new rows.

A fit bends towards its own rows, so fewer new targets lie on its usual side than old ones did.
"""

from dataclasses import dataclass

import numpy as np

from qkanc.losses.robust import quantiles

# An earlier lift counts as much as new rows that have this many targets beyond the quantile.
_TRUSTED_TAIL = 5


@dataclass(frozen=True, eq=False)
class Lift:
    """For each output, the quantile of the errors on rows `seen`, and the `rest` for other rows."""

    seen: np.ndarray
    rest: np.ndarray

    @staticmethod
    def first(level: float, seen: np.ndarray, held: np.ndarray, weights: np.ndarray) -> "Lift":
        """From the errors on the same rows, as the fit has them and as held out."""
        own, whole = (quantiles(each, weights, [level])[0] for each in (seen, held))
        return Lift(own, whole - own)

    @property
    def size(self) -> np.ndarray:
        return self.seen + self.rest

    def after(
        self,
        level: float,
        seen: np.ndarray,
        before: np.ndarray | None,
        weights: np.ndarray,
        fading: float,
    ) -> "Lift":
        """From the errors on an update's rows, and any that the model had `before` it saw them."""
        faded = Lift(self.seen, self.rest * fading)
        if before is None:
            latest = Lift(quantiles(seen, weights, [level])[0], faded.rest)
        else:  # a shift of them all was drift, which is now learnt
            drift = quantiles(before, weights, [0.5])[0] - quantiles(seen, weights, [0.5])[0]
            latest = Lift.first(level, seen, before - drift, weights)
        tail = weights.sum() ** 2 / (weights @ weights) * min(level, 1 - level)
        return faded.merged(latest, tail / (tail + _TRUSTED_TAIL))

    def merged(self, other: "Lift", share: float) -> "Lift":
        pairs = (self.seen, other.seen), (self.rest, other.rest)
        return Lift(*(a + share * (b - a) for a, b in pairs))

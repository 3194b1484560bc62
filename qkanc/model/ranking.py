"""How well probabilities rank one class above the rest: AUC and average precision.

Rows are summed by their probability, so ties and weights are exact. Past a limit the probabilities
are rounded, as little as will do, so the memory is bounded and batches can come in any order.
"""

from typing import NamedTuple

import numpy as np

# How many different probabilities are told apart, over all classes and at least for each.
_MOST_STEPS, _FEWEST_STEPS = 1 << 17, 1 << 13
_HALF = int(np.float64(0.5).view(np.int64))


class Ranking(NamedTuple):
    """The weight of the class's rows and of the `others` at each key, which rises with probability.

    The keys have lost their last `shift` bits, so that there are at most `limit` of them.
    """

    keys: np.ndarray
    own: np.ndarray
    others: np.ndarray
    shift: int
    limit: int

    def pooled(self, other: "Ranking") -> "Ranking":
        shift = max(self.shift, other.shift)
        keys = np.concatenate([each.keys >> (shift - each.shift) for each in (self, other)])
        order = keys.argsort(kind="stable")  # it merges the two runs in one pass
        own, others = np.append(self.own, other.own), np.append(self.others, other.others)
        return _summed(keys[order], own[order], others[order], shift, self.limit)

    @property
    def auc(self) -> float | None:
        """The chance that a row of the class ranks above another row. A tie counts as half."""
        own, others = self.own.sum(), self.others.sum()
        if not (own > 0 and others > 0):
            return None
        below = (np.cumsum(self.others) - self.others / 2) / others
        return float(np.sum(self.own * below) / own)

    @property
    def average_precision(self) -> float | None:
        """The mean, over the class's rows, of the precision with the threshold just below each."""
        own, others = self.own[::-1], self.others[::-1]
        if not own.sum() > 0:
            return None
        hits, flagged = np.cumsum(own)[own > 0], np.cumsum(own + others)[own > 0]
        return float(np.sum(own[own > 0] * (hits / flagged)) / own.sum())


def ranking_of(
    chances: np.ndarray, is_own: np.ndarray, weights: np.ndarray | None, rankings: int = 1
) -> Ranking:
    """The ranking of one batch of rows. It shares the limit with the other `rankings`."""
    # A float's bits rise with it. Mirrored at a half, they are as fine near 1 as near 0.
    bits = (np.minimum(chances, 1 - chances) + 0.0).view(np.int64)
    keys = np.where(chances > 0.5, 2 * _HALF - bits, bits)
    if weights is None:  # sorting is several times faster than finding the order
        marked = np.sort(keys.view(np.uint64) << np.uint64(1) | is_own)
        keys, own = (marked >> np.uint64(1)).view(np.int64), (marked & np.uint64(1)).astype(float)
        others = 1 - own
    else:
        order = keys.argsort()
        keys, own, others = keys[order], (weights * is_own)[order], (weights * ~is_own)[order]
    return _summed(keys, own, others, 0, max(_MOST_STEPS // rankings, _FEWEST_STEPS))


def _summed(
    keys: np.ndarray, own: np.ndarray, others: np.ndarray, shift: int, limit: int
) -> Ranking:
    """Add up the weights of equal keys, which are sorted, after rounding down to the limit."""
    changes = keys[1:] ^ keys[:-1]
    more = int(np.partition(changes, -limit)[-limit]).bit_length() if len(keys) > limit else 0
    starts = np.append(0, np.flatnonzero(changes >> more) + 1)
    sums = np.add.reduceat(own, starts), np.add.reduceat(others, starts)
    return Ranking(keys[starts] >> more, *sums, shift + more, limit)

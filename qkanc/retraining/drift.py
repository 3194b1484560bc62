"""Page's CUSUM test for a rise in the error on new batches.

It works on the logarithm of each batch's mean loss, whose variance falls as 1 / rows. The variance
for one row is estimated from the earlier batches, so heavy tails make the test more patient.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import log
from typing import NamedTuple

# A smaller rise in the mean loss is not worth a word, however many rows prove it.
_TOLERATED = log(1.2)
# In standard deviations. A batch counts for at most _CLIP, so that no single one raises the alarm.
_ALLOWANCE, _CLIP, THRESHOLD = 0.75, 3.75, 6.0
MOST_COMPARED = 24
# The variance for one row is 2 under Gaussian noise. A cautious guess counts as a few batches.
_GUESSED_VARIANCE, _GUESS_COUNTS = 16.0, 3
_TINY = 1e-300


class Level(NamedTuple):
    """The logarithm of a mean loss, and how many rows it was measured on."""

    log_loss: float
    rows: float

    @staticmethod
    def of(loss: float, rows: float) -> "Level":
        return Level(log(max(loss, _TINY)), rows)


def usual_level(earlier: Sequence[Level]) -> tuple[Level, float]:
    """The batches' level together, and the variance for one row."""
    rows = sum(count for _, count in earlier)
    mean = sum(value * count for value, count in earlier) / rows
    # Differences between neighbours measure the noise without the trend of a model that learns.
    squares = sum((a - b) ** 2 / (1 / m + 1 / n) for (a, m), (b, n) in pairwise(earlier))
    variance = (squares + _GUESS_COUNTS * _GUESSED_VARIANCE) / (len(earlier) - 1 + _GUESS_COUNTS)
    return Level(mean, rows), variance


def evidence_after(evidence: float, batch: Level, usual: Level, variance: float) -> float:
    """The cumulative sum, with one more batch. It proves drift once it reaches THRESHOLD."""
    spread = (variance * (1 / batch.rows + 1 / usual.rows)) ** 0.5
    surprise = (batch.log_loss - usual.log_loss - _TOLERATED) / spread
    return max(evidence + min(surprise, _CLIP) - _ALLOWANCE, 0.0)

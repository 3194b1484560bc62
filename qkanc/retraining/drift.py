"""Page's CUSUM test for a rise in the error on new batches.

It works on the logarithm of each batch's mean loss, whose variance falls as 1 / rows. The variance
for one row is estimated from the earlier batches, so heavy tails make the test more patient.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import exp, log

# A smaller rise in the mean loss is not worth a word, however many rows prove it.
_TOLERATED = log(1.2)
# In standard deviations. A batch counts for at most _CLIP, so that no single one raises the alarm.
_ALLOWANCE, _CLIP, THRESHOLD = 0.75, 3.75, 6.0
_MANY_COMPARED, MOST_COMPARED = 8, 24
# The variance for one row is 2 under Gaussian noise. A cautious guess counts as a few batches.
_GUESSED_VARIANCE, _GUESS_COUNTS = 16.0, 3

# The logarithm of a mean loss, and how many rows it was measured on.
Level = tuple[float, float]


def usual_level(earlier: Sequence[Level], suspect: Sequence[Level]) -> tuple[Level, float]:
    """The level that a new batch is compared with, and the variance for one row."""
    # Small batches miss a heavy tail that larger ones then show. So larger suspects count too,
    # unless the earlier batches are so few that this would hide a real rise.
    large = 2 * sum(count for _, count in earlier) / len(earlier)
    is_safe = len(earlier) >= _MANY_COMPARED
    pooled = [*earlier, *((value, count) for value, count in suspect if is_safe and count > large)]
    rows, top = sum(count for _, count in pooled), max(pooled)[0]
    mean = top + log(sum(exp(value - top) * count for value, count in pooled) / rows)
    # Differences between neighbours measure the noise without the trend of a model that learns.
    squares = sum((a - b) ** 2 / (1 / m + 1 / n) for (a, m), (b, n) in pairwise(earlier))
    variance = (squares + _GUESS_COUNTS * _GUESSED_VARIANCE) / (len(earlier) - 1 + _GUESS_COUNTS)
    return (mean, rows), variance


def evidence_after(evidence: float, batch: Level, usual: Level, variance: float) -> float:
    """The cumulative sum, with one more batch. It proves drift once it reaches THRESHOLD."""
    (value, rows), (usual_value, usual_rows) = batch, usual
    surprise = (value - usual_value - _TOLERATED) / (variance * (1 / rows + 1 / usual_rows)) ** 0.5
    return max(evidence + min(surprise, _CLIP) - _ALLOWANCE, 0.0)

"""The metrics of a class output, from sums that batches of rows add to."""

from typing import NamedTuple

import numpy as np

from qkanc.model.fitted import Metrics
from qkanc.model.ranking import Ranking, ranking_of

CLASS_FIGURES = ("accuracy", "precision", "recall", "f1", "auc", "average_precision")
# A score under `mse` can give the true class no chance at all.
_LEAST_CHANCE = float(np.finfo(float).eps)


class ClassSums(NamedTuple):
    """Weights by true and then predicted class, the summed log loss, and the classes' rankings.

    The figures are means over the classes that have a ranking: the positive one of two, or all.
    """

    confusion: np.ndarray
    logloss: float
    rankings: dict[int, Ranking]

    def pooled(self, other: "ClassSums") -> "ClassSums":
        rankings = {at: own.pooled(other.rankings[at]) for at, own in self.rankings.items()}
        return ClassSums(self.confusion + other.confusion, self.logloss + other.logloss, rankings)

    def figures(self) -> Metrics:
        """Of more than two classes, one that is neither present nor predicted is left out."""
        confusion, rankings = self.confusion, self.rankings
        hits, present, predicted = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
        counted = list(rankings) if len(hits) == 2 else np.flatnonzero(present + predicted)

        def mean_share(whole: np.ndarray) -> float:
            return float(np.mean((hits / np.where(whole > 0, whole, 1))[counted]))

        return {
            "accuracy": float(hits.sum() / confusion.sum()),
            "precision": mean_share(predicted),
            "recall": mean_share(present),
            "f1": mean_share((present + predicted) / 2),
            "auc": _mean([each.auc for each in rankings.values()]),
            "average_precision": _mean([each.average_precision for each in rankings.values()]),
            "logloss": self.logloss / float(confusion.sum()),
        }


def class_sums(
    truth: np.ndarray,
    predicted: np.ndarray,
    chances: np.ndarray,
    weights: np.ndarray | None,
    positive: int = 1,
) -> ClassSums:
    """The sums of one batch. The classes are indices, and `chances` is rows by classes."""
    count = chances.shape[1]
    confusion = np.bincount(truth * count + predicted, weights, count**2).reshape(count, count)
    losses = -np.log(np.maximum(chances[np.arange(len(truth)), truth], _LEAST_CHANCE))
    ranked = [positive] if count == 2 else range(count)
    return ClassSums(
        confusion,
        float(losses.sum() if weights is None else weights @ losses),
        {at: ranking_of(chances[:, at], truth == at, weights, len(ranked)) for at in ranked},
    )


def _mean(figures: list[float | None]) -> float | None:
    known = [each for each in figures if each is not None]
    return sum(known) / len(known) if known else None

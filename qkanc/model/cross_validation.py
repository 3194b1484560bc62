"""What cross-validation found."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean, stdev
from typing import Any

from qkanc.data.folds import Dealing
from qkanc.model.fitted import Metrics
from qkanc.model.metrics import FIGURES


@dataclass(frozen=True)
class Fold:
    """The metrics of one fold's model and of the trivial one, on the rows that neither saw."""

    metrics: Metrics
    trivial: Metrics
    widths: list[int]


@dataclass(frozen=True)
class CrossValidation:
    """Each figure's `mean` and standard deviation over the `folds`, beside the `trivial` mean."""

    folds: tuple[Fold, ...]
    dealing: Dealing
    solver: str

    @property
    def mean(self) -> Metrics:
        return _over([each.metrics for each in self.folds], fmean, fewest=1)

    @property
    def spread(self) -> Metrics:
        return _over([each.metrics for each in self.folds], stdev, fewest=2)

    @property
    def trivial(self) -> Metrics:
        return _over([each.trivial for each in self.folds], fmean, fewest=1)

    def to_json(self) -> dict[str, Any]:
        return {"mean": self.mean, "spread": self.spread, "trivial": self.trivial, **asdict(self)}


def _over(
    folds: Sequence[Metrics], summary: Callable[[list[float]], float], fewest: int
) -> Metrics:
    """A fold that lacks a figure, as one with a single class lacks an AUC, is left out of it."""
    known = {key: [each[key] for each in folds if each.get(key) is not None] for key in FIGURES}
    return {key: summary(own) if len(own) >= fewest else None for key, own in known.items()}

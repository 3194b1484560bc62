"""The methods that can be compared, and the record of one run of one of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from statistics import median
from typing import Any, Literal

from qkanc.model.fitted import Metrics

LEARNING_RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.7, 1.5)
OPTIMISERS = {"adam": "Adam", "sgd": "SGD", "adagrad": "AdaGrad", "lbfgs": "L-BFGS"}

Family = Literal["solver", "least squares", "gradient"]


@dataclass(frozen=True)
class Method:
    """A gradient method: one of OPTIMISERS, on the full batch or on minibatches."""

    optimiser: str
    is_full: bool

    def __str__(self) -> str:
        return f"{OPTIMISERS[self.optimiser]}, {'full batch' if self.is_full else 'minibatch'}"


@dataclass(frozen=True)
class Limits:
    """What one run of a gradient method may spend. Its tuning may spend half as much again."""

    steps: int = 2000
    seconds: float = 5.0


@dataclass(frozen=True)
class Tuning:
    """The search for a learning rate: what it chose, whether that arrived, and what it cost."""

    rate: float | None
    arrived: bool
    seconds: float


@dataclass(frozen=True)
class Trial:
    """One method's run on one seed. Times are in seconds.

    `arrival` is the preparation and solving until the goal was reached, if it was. `trace` pairs
    such times with the best objective so far, divided by the default solver's. `control` is the
    objective of coin flips with a sampler's jobs and reads.
    """

    seed: int
    preparation: float
    tuning: float
    solving: float
    arrival: float | None
    objective: float
    metrics: Mapping[str, Metrics]
    trace: Sequence[tuple[float, float]]
    details: Mapping[str, Any] = field(default_factory=dict)
    control: float | None = None
    control_arrived: bool = False


def spread_of(values: Sequence[float | None]) -> dict[str, float | None]:
    """The median, least and greatest value. None stands for never, and is above every number."""
    known = [inf if value is None else value for value in values]
    figures = {"median": median(known), "least": min(known), "greatest": max(known)}
    return {key: None if value == inf else value for key, value in figures.items()}


def summary(name: str, family: Family, trials: Sequence[Trial]) -> dict[str, Any]:
    """A method's figures over its seeds, ready for JSON."""
    times = ("preparation", "tuning", "solving", "arrival")
    return {
        "method": name,
        "family": family,
        "arrived": sum(trial.arrival is not None for trial in trials),
        "objective": spread_of([trial.objective for trial in trials]),
        "control": spread_of([trial.control for trial in trials]),
        "control_arrived": sum(trial.control_arrived for trial in trials),
        "seconds": {key: spread_of([getattr(trial, key) for trial in trials]) for key in times},
        "metrics": {
            name: {
                key: spread_of([trial.metrics[name][key] for trial in trials])
                for key, value in figures.items()
                if value is not None
            }
            for name, figures in trials[0].metrics.items()
        },
        "runs": [vars(trial) for trial in trials],
    }

"""The ways in which a solver can be given a model."""

from dataclasses import dataclass
from typing import Literal

from qkanc.base.builtin import Builtin, option


@dataclass(frozen=True)
class Strategy(Builtin):
    """A value of `strategy` in a model file."""

    family = "strategy"


@dataclass(frozen=True)
class Direct(Strategy):
    """One BQM whose energy is the objective. Its size grows quickly with depth."""

    name = "direct"


@dataclass(frozen=True)
class Stepwise(Strategy):
    """Many small BQMs, each asking which control points should go up or down by a step.

    It takes any network, and needs neither auxiliary variables nor a penalty.
    """

    name = "stepwise"

    start: Literal["relaxed", "random"] = option(
        "relaxed",
        doc="`relaxed` begins at the rounded continuous fit; `random` begins at small random "
        "curves and leaves all the search to the solver",
    )


STRATEGIES: tuple[type[Strategy], ...] = (Direct, Stepwise)

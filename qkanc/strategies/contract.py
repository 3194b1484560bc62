"""The interface between the training driver and a strategy.

A strategy's file imports its implementation lazily, since checking a model file needs only its name
and its options.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from qkanc.base.builtin import Builtin
from qkanc.solvers.contract import Connection, Solver

if TYPE_CHECKING:
    import numpy as np

    from qkanc.fitting.planning import Plan
    from qkanc.lowering.exact import ExactBqm
    from qkanc.model.journal import Journal
    from qkanc.network.wiring import Wiring


@dataclass(frozen=True, eq=False)
class Request:
    """What a strategy is given.

    `lower` makes the exact BQM, and is None if the model has none. Given a plan that has few bits,
    it makes the BQM on that plan's ranges, with the learnt heights left free.
    """

    plan: "Plan"
    solver: Solver
    seed: int
    lower: "Callable[..., ExactBqm] | None"


@dataclass(frozen=True, eq=False)
class Solution:
    """The best levels found on the lattice of `plan`, with an account of the search.

    `usage` has a sampler's figures, and `bqm` the size of the exact BQM, if that was made.
    `control` runs the same search with coin flips for a sampler, and gives its objective.
    """

    plan: "Plan"
    levels: "np.ndarray"
    solver: str
    journal: "Journal"
    usage: Mapping[str, object] = field(default_factory=dict)
    bqm: Mapping[str, Any] | None = None
    control: Callable[[], float] | None = None


@dataclass(frozen=True)
class Strategy(Builtin, ABC):
    """A way from a plan to the best levels. `strategy` in a model file names one."""

    family = "strategy"

    # Whether a model that has no exact BQM is refused, and default curves are chosen to have one.
    needs_exact_bqm: ClassVar[bool] = False
    # Whether it gives BQMs even to `lattice`, which otherwise works on levels.
    always_samples: ClassVar[bool] = False

    def needs_fit(self, wiring: "Wiring") -> bool:
        """Whether to make a continuous fit first, even where a plan could do without one."""
        return True

    def connect(self, solver: Solver) -> AbstractContextManager[Any]:
        """Open the solver. This comes before the fit, so that a failure wastes no time."""
        return solver.connect()

    @abstractmethod
    def solve(self, request: Request, connection: Connection) -> Solution:
        """Search on the open connection. At Ctrl-C, return the best so far, if there is one."""


def needs_exact_bqm(named: Builtin | None) -> bool:
    """Whether a model file that names this strategy, or none, must have an exact BQM."""
    return isinstance(named, Strategy) and named.needs_exact_bqm

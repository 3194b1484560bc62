"""What the strategies ask of a solver that works on bits."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal, get_args

from qkanc.base.builtin import Builtin
from qkanc.base.errors import QkancError

if TYPE_CHECKING:
    import dimod

TOO_LARGE_HINT = (
    "use `strategy = stepwise`, which sends small windows, or fewer bits, or another solver"
)

# What the samples are for, which decides an `auto` effort: the run's final result, a starting
# point for windows, or one window's move.
Purpose = Literal["result", "start", "window"]
PURPOSES: tuple[Purpose, ...] = get_args(Purpose)
# The current model's bits, for a warm start. With None every bit is off: a window's "no move".
Start = Mapping[str, int] | None
Bqms = Sequence["dimod.BinaryQuadraticModel"]


class BudgetSpentError(QkancError):
    """The next job would pass the budget, so it was not sent."""


@dataclass(frozen=True)
class WindowPlan:
    """The size of window that a sampler solves well, and how many windows share one job."""

    variables: int
    side_by_side: int


def chip_window(given: int | None, few_bits: bool) -> int:
    """The variables in a window on a chip, which keeps its chains short.

    With few bits a curve's points only improve by moving together, so one must fit in whole.
    """
    return given or (32 if few_bits else 16)


class Connection(ABC):
    """An open sampler. It owns the budget, and counts what was spent."""

    @property
    @abstractmethod
    def label(self) -> str:
        """The sampler's name in reports. A simulation says that it is one."""

    @property
    @abstractmethod
    def jobs_left(self) -> int:
        """How many more calls of `sample` the budget allows."""

    @abstractmethod
    def plan_windows(self, wanted_variables: int, few_bits: bool = False) -> WindowPlan:
        """Size the windows for a model whose whole window would have this many variables.

        It has `few_bits` if its ranges are refitted between jobs.
        """

    @abstractmethod
    def refusal(self, bqm: "dimod.BinaryQuadraticModel") -> str | None:
        """Why this sampler cannot take the BQM, or None if it can. Sends nothing."""

    @abstractmethod
    def sample(
        self, bqms: Bqms, seed: int, purpose: Purpose = "result", start: Start = None
    ) -> "list[dimod.SampleSet]":
        """Solve independent BQMs as one job, and return the samples of each."""

    @abstractmethod
    def usage(self) -> dict[str, object]:
        """Figures for the report, ready for JSON: at least `jobs`.

        `warm_start` is true if the exact BQM's reads begin at the current model.
        """


class Observer(Connection, ABC):
    """A connection that passes its calls on to another, whose name and budget it has."""

    def __init__(self, inner: Connection) -> None:
        self._inner = inner

    @property
    def label(self) -> str:
        return self._inner.label

    @property
    def jobs_left(self) -> int:
        return self._inner.jobs_left

    def usage(self) -> dict[str, object]:
        return self._inner.usage()


@dataclass(frozen=True)
class Solver(Builtin, ABC):
    """A value of `solver` in a model file."""

    family = "solver"

    # The largest dense BQM that the solver does well on.
    comfortable_variables: ClassVar[int | None] = None
    is_simulation: ClassVar[bool] = False

    @abstractmethod
    def connect(self) -> AbstractContextManager[Connection]:
        """Open the sampler. Leaving the context closes it and cancels what is pending."""


@dataclass(frozen=True)
class Sampler(Solver, ABC):
    """A solver that works on BQMs alone, as every one but `lattice` does."""

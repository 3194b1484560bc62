"""The classical solver's declaration. Its steps are in `rounding` and `annealing`."""

from dataclasses import dataclass

from qkanc.base.builtin import option
from qkanc.solvers.contract import Solver


@dataclass(frozen=True)
class LatticeSolver(Solver):
    """The default, and the yardstick for the others. It needs neither bits nor penalties.

    It fits the control points as real numbers, rounds them so that each error is made up for by
    the points still free, then anneals over their levels.
    """

    name = "lattice"

    effort: float = option(1.0, doc="multiplies the annealing moves", low=0, high=10_000)

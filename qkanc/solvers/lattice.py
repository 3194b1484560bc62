"""The classical solver's declaration. `fitting` and `strategies.lattice` do its work."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qkanc.base.builtin import option
from qkanc.solvers.contract import Connection, Solver
from qkanc.solvers.inprocess import InProcess

if TYPE_CHECKING:
    import dimod


@dataclass(frozen=True)
class LatticeSolver(Solver):
    """The default, and the yardstick for the others. It needs neither bits nor penalties.

    It fits the control points as real numbers, rounds them so that each error is made up for by
    the points still free, then anneals over their levels.
    """

    name = "lattice"

    effort: float = option(1.0, doc="multiplies the annealing moves", low=0, high=10_000)

    def connect(self) -> AbstractContextManager[Connection]:
        """For `strategy = stepwise`: a window's bits are annealed as points with two levels."""
        return nullcontext(InProcess(str(self), self._solve, jobs=300, window=512, limit=4096))

    def _solve(self, bqm: "dimod.BinaryQuadraticModel", seed: int) -> "dimod.SampleSet":
        import dimod
        import numpy as np

        from qkanc.solvers.annealing import Monomials, anneal

        linear, (rows, columns, couplings), _ = bqm.to_numpy_vectors(sort_labels=False)
        size = len(linear)
        form = np.zeros((size, size))
        form[rows, columns] = form[columns, rows] = couplings / 2
        temperature = max(float(np.abs(linear).mean()), 1e-300)
        start, top = np.zeros(size, np.int64), np.ones(size, np.int64)
        temperatures, moves = (
            temperature * np.array([0.3, 0.1, 0.03]),
            max(round(100 * size * self.effort), 1),
        )
        bits = anneal(
            Monomials.linear(size),
            form,
            linear / 2,
            start,
            top,
            temperatures,
            temperature / 300,
            moves,
            seed,
        )
        return dimod.SampleSet.from_samples_bqm((bits, list(bqm.variables)), bqm)

"""The one BQM that repeated jobs solve, with the objective of its reads, and its optimum."""

from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from qkanc.api.models import Problem
from qkanc.base.threads import serial_blas
from qkanc.fitting.candidates import scored
from qkanc.fitting.optimum import Optimum, prove_optimum
from qkanc.fitting.planning import Plan
from qkanc.fitting.ranges import floating_outputs
from qkanc.lowering.exact import ExactBqm
from qkanc.objective.objective import Objective
from qkanc.objective.statistics_loss import StatisticsLoss

if TYPE_CHECKING:
    import dimod

_NODES = 250_000_000  # about five seconds


@dataclass(frozen=True, eq=False)
class Instance:
    """The first exact BQM that training sends a sampler. Its lattice stays as it is."""

    plan: Plan
    exact: ExactBqm

    @staticmethod
    def of(problem: Problem) -> "Instance":
        driver = problem.driver
        plan = driver.finished_plan(needs_fit=False)
        wiring = plan.objective.wiring
        if len(floating_outputs(wiring, plan.lattice)) < wiring.widths[-1]:
            return Instance(plan, driver.lower())
        with serial_blas:
            return Instance(replace(plan, objective=_floating(plan.objective)), driver.lower(plan))

    def objectives(self, samples: "dimod.SampleSet") -> np.ndarray:
        """The objective of the model that each read decodes to, whatever its auxiliaries say."""
        levels, which = np.unique(self.exact.decode(samples), axis=0, return_inverse=True)
        with serial_blas:
            values = [scored(self.plan.objective, self.plan.lattice, row).value for row in levels]
        return np.repeat(np.array(values)[which.ravel()], samples.record.num_occurrences)

    def optimum(self, seed: int) -> Optimum:
        """The best model that annealing on levels, and then branch and bound, can find."""
        plan = self.plan
        with serial_blas:
            found = prove_optimum(plan.objective, plan.lattice, plan.levels, _NODES, seed)
        if found.is_interrupted:
            raise KeyboardInterrupt
        return found


def _floating(objective: Objective) -> Objective:
    """The objective with every output at its best height, as in the BQM of learnt ranges."""
    loss = copy(objective.loss)
    assert isinstance(loss, StatisticsLoss)
    squares, height = loss.squares, loss.squares.factor.sum(axis=1)
    factor, targets = (
        each - np.outer(height, height @ each / (height @ height))
        for each in (squares.factor, squares.targets)
    )
    loss.squares = replace(squares, factor=factor, targets=targets)
    loss._last = None  # its Hessian is another
    return replace(objective, loss=loss)

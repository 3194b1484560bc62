"""The paper's strategy: one BQM that equals the objective."""

import numpy as np

from qkanc.lowering.bits import BitLayout
from qkanc.lowering.expansion import expand, quadratic_form
from qkanc.lowering.penalty import Penalty, provable_penalty
from qkanc.lowering.polynomial import BITS
from qkanc.lowering.quadratise import ExactBqm, quadratise
from qkanc.network.lattice import Lattice
from qkanc.training.monotone import hold_shapes
from qkanc.training.objective import Objective
from qkanc.training.planning import Plan
from qkanc.training.polish import polish
from qkanc.training.statistics_loss import StatisticsLoss


def exact_bqm(plan: Plan, penalty: Penalty | None) -> ExactBqm:
    objective, loss = plan.objective, plan.objective.loss
    assert isinstance(loss, StatisticsLoss)
    layout = BitLayout(objective.wiring, plan.lattice)
    expansion = expand(objective.wiring, loss.squares.interpolation, BITS, layout.variables)
    form = quadratic_form(expansion, loss.squares, objective.roots())
    form[0, 0] += objective.constant
    penalty = penalty or provable_penalty(_attained(plan), loss.variance)
    return quadratise(layout, expansion, form, penalty)


def _attained(plan: Plan) -> float:
    """The objective of a good model on the lattice. A poor one would inflate the penalty."""
    objective, value = plan.objective, plan.value
    if objective.wiring.depth > 1 and value > 2 * (objective.loss.lower_bound or 0.0):
        _, value = polish(objective, plan.lattice, plan.levels, effort=1.0, seed=0)
    return value - objective.constant


def best_of(
    objective: Objective, lattice: Lattice, candidates: np.ndarray
) -> tuple[np.ndarray, float]:
    """The row of levels with the lowest true objective, whatever a sampler made of them."""
    distinct = {row.tobytes(): row for row in candidates}.values()
    held = [hold_shapes(objective.wiring, lattice, row) for row in distinct]
    values = [objective.value(lattice.values(levels)) for levels in held]
    best = int(np.argmin(values))
    return held[best], values[best]

"""A plan's objective as one BQM, with a penalty that provably keeps its best model."""

import numpy as np

from qkanc.fitting.annealing import monomials_of
from qkanc.fitting.planning import Plan
from qkanc.fitting.ranges import floating_outputs
from qkanc.lowering.exact import Encoded, ExactBqm, encode_network
from qkanc.lowering.expansion import quadratic_form
from qkanc.lowering.penalty import Penalty, provable_penalty
from qkanc.lowering.stamps import stamp_of
from qkanc.network.network import Network
from qkanc.objective.statistics_loss import StatisticsLoss
from qkanc.solvers.annealing import anneal

_MOST_MONOMIALS = 600


def exact_bqm(
    network: Network, plan: Plan, penalty: Penalty | None, floats: bool = False
) -> ExactBqm:
    """If it `floats`, an output whose height is learnt is at its best one in every sample."""
    objective, loss = plan.objective, plan.objective.loss
    assert isinstance(loss, StatisticsLoss)
    stamp = stamp_of(network, plan.lattice)
    encoded = encode_network(objective.wiring, plan.lattice, loss.squares.interpolation, stamp)
    floating = floating_outputs(objective.wiring, plan.lattice) if floats else ()
    form = quadratic_form(encoded.expansion, loss.squares, objective.roots(), floating)
    form[0, 0] += objective.constant
    penalty = penalty or provable_penalty(_attained(plan, encoded, form), loss.variance)
    return encoded.lowered(form, penalty)


def _attained(plan: Plan, encoded: Encoded, form: np.ndarray) -> float:
    """The objective of a good model on the lattice. A poor one would inflate the penalty.

    The bits are annealed with their products computed, not as auxiliaries, so every state is a
    model.
    """
    value, loss, layout = plan.value, plan.objective.loss, encoded.layout
    if len(form) <= _MOST_MONOMIALS and value > 2 * (loss.lower_bound or 0.0) and layout.labels:
        bits = np.array(layout.encode(plan.levels))
        monomials = monomials_of(encoded.expansion)
        temperatures, top = np.full(4, loss.variance), np.ones(len(bits), np.int64)
        gradient, cold = form @ monomials.values(bits), 3e-3 * loss.variance
        bits = anneal(
            monomials, form, gradient, bits, top, temperatures, cold, 20 * len(bits), seed=0
        )
        value = float(monomials.values(bits) @ form @ monomials.values(bits))
    return value - plan.objective.constant

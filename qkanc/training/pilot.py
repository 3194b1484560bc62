"""A quick first fit, which measures the errors for a robust loss."""

from dataclasses import replace

import numpy as np

from qkanc.fitting import tuning
from qkanc.fitting.descent import descend, start_fit
from qkanc.fitting.evidence import Evidence
from qkanc.fitting.planning import first_objective
from qkanc.fitting.starts import random_start
from qkanc.fitting.widths import follow_errors, smooth
from qkanc.losses.robust import RobustLoss
from qkanc.model.recipe import Term
from qkanc.network.lattice import Lattice
from qkanc.training.choosing import training_loss
from qkanc.training.task import Task

_ROWS = 4096
# A step costs the cube of the points, so with more the targets' own spread must do.
_MOST_POINTS = 1500


def measured_loss(plain: Task) -> RobustLoss:
    """The task's loss, with widths that suit the errors of its one layer."""
    per_row, wiring = plain.recipe.loss, plain.network.wiring
    assert isinstance(per_row, RobustLoss)
    spread = plain.cluster.map if plain.cluster else None
    recipe = replace(plain.recipe, terms=(Term("roughness", None), Term("ridge", None)))
    sample = plain.sets["train"].sample(_ROWS / plain.training_rows, spread)
    loss = training_loss(replace(plain, recipe=recipe), sample)
    ((rows, _),) = loss.stretches()
    deviations = np.sqrt(loss.scale.variances)
    widths = per_row.widths_of(rows.targets - np.median(rows.targets, axis=0), rows.weights)
    per_row = per_row.measured(np.maximum(widths, tuning.LEAST_WIDTH * deviations))
    if wiring.size > _MOST_POINTS:
        return per_row
    objective = first_objective(wiring, loss.under(smooth(per_row)), recipe)
    lattice = Lattice.declared(wiring)
    fit = start_fit(objective, random_start(objective, lattice, 0), lattice.bounds(wiring))
    fit.evidence = Evidence(wiring, objective.weights, lattice.edges_in_use(wiring))
    descend(fit, tuning.GAUSS_NEWTON_FINISHING, reweigh=True)
    return per_row.with_widths(follow_errors(fit).widths)

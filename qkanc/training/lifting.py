"""Moves a fitted quantile by its calibration's lift. The continuous fit stays where it was."""

from dataclasses import replace

import numpy as np

from qkanc.losses.robust import Quantile
from qkanc.model.fitted import Fitted


def lifted_level(fitted: Fitted) -> float | None:
    """The quantile's level, unless the objective is written out in numbers, and so is the aim."""
    loss, terms = fitted.recipe.loss, fitted.recipe.regularisers
    is_auto = any(term.weight is None for term in terms)
    if not (isinstance(loss, Quantile) and is_auto):
        return None
    return loss.level if len(_carriers(fitted)) == fitted.network.target.width else None


def lifted(fitted: Fitted) -> Fitted:
    memory, calibration = fitted.memory, fitted.calibration
    if not (memory and calibration and lifted_level(fitted)):
        return fitted
    if not ((found := calibration.get()) and found.lift):
        return fitted
    wiring, rises = fitted.network.wiring, np.zeros(len(fitted.points))
    for output, points in _carriers(fitted).items():
        rises[points] = found.lift.size[output]
    lattice = replace(fitted.lattice, low=fitted.lattice.low + wiring.to_coordinates(rises))
    memory = replace(memory, offsets=(memory.offsets - rises).astype(np.float32))
    sizes = ", ".join(f"{each:+.3g}" for each in found.lift.size)
    note = f"the fit is moved by {sizes}, so that its level holds on new rows rather than its own"
    outcome = replace(fitted.outcome, notes=(*fitted.outcome.notes, note))
    return replace(fitted, lattice=lattice, memory=memory, outcome=outcome)


def _carriers(fitted: Fitted) -> dict[int, np.ndarray]:
    """For each output that has one, the points of a curve that is free to move up and down."""
    wiring = fitted.network.wiring
    in_use = fitted.lattice.edges_in_use(wiring)
    return {
        edge.target: points
        for edge, points, is_on in zip(wiring.edges, wiring.points, in_use, strict=True)
        if is_on and edge.layer == wiring.depth - 1
        if edge.encoding.span is None and set(edge.curve.constant) == {1}
    }

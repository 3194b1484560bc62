"""From a continuous fit to the lattice, one curve at a time.

The points not yet rounded make up for each error, and an automatic range is chosen only when its
curve's turn comes, so it fits what the curve has become by then.
"""

import numpy as np
from scipy.linalg.lapack import dtrtrs

from qkanc.fitting import tuning
from qkanc.fitting.closest_vector import nearest_levels
from qkanc.fitting.descent import descend, stepper_for
from qkanc.fitting.gauss_newton import Turn
from qkanc.fitting.linear_algebra import factor, restricted
from qkanc.fitting.monotone import level_off
from qkanc.fitting.range_annealing import Schedule, anneal_with_ranges
from qkanc.fitting.ranges import learnt_points, lone_points, range_width
from qkanc.fitting.state import FitState
from qkanc.network.lattice import Lattice
from qkanc.network.wiring import Wiring
from qkanc.objective.blocks import Block, blocks_of
from qkanc.objective.mean_loss import QuadraticModel
from qkanc.objective.objective import Objective


def round_curves(fit: FitState, lattice: Lattice) -> tuple[Lattice, np.ndarray]:
    """Return the lattice with every range chosen, and levels on it. This overwrites `fit`."""
    wiring = fit.objective.wiring
    lattice = Lattice(lattice.low.copy(), lattice.step.copy(), lattice.top)
    levels = np.zeros(wiring.size, np.int64)
    waiting = lattice.top > 0
    fit.low, fit.high = fit.low.copy(), fit.high.copy()
    blocks = blocks_of(wiring)
    refits = len(blocks) == 1 and wiring.depth > 1
    stepper = stepper_for(fit.objective)
    is_fine = stepper.rounds_whole_layers and (lattice.top[waiting] >= tuning.FINE_LEVELS).all()
    pieces = tuning.ROUNDS_A_LAYER if refits and not is_fine else 1
    for layer in range(wiring.depth):
        for block in blocks:
            for left in range(pieces, 0, -1):
                if not (waiting & (wiring.layer_of_point == layer))[block.points].any():
                    break
                done = _round_some(fit, block, lattice, levels, waiting, layer, left)
                waiting[done] = False
                fit.low[done] = fit.high[done] = fit.coordinates[done]
                if waiting.any() and refits:  # for what the quadratic model did not foresee
                    descend(fit, stepper.refit_sweeps)
            if len(blocks) > 1:
                stepper.step(fit, Turn(blocks[(blocks.index(block) + 1) % len(blocks)]))
    return lattice, levels


def _round_some(
    fit: FitState,
    block: Block,
    lattice: Lattice,
    levels: np.ndarray,
    waiting: np.ndarray,
    layer: int,
    rounds_left: int,
) -> np.ndarray:
    """Round a share of the layer's waiting curves, and move the block's other points to suit."""
    wiring = fit.objective.wiring
    quadratic, coordinates = fit.quadratic_model(block), fit.coordinates
    places = np.flatnonzero(waiting[block.points])
    points = block.points[places]
    owners = wiring.edge_of_point[points]

    # The points whose errors would cost most go first, while most others can make up for them.
    harm = (
        quadratic.hessian.diagonal()[places]
        * _likely_steps(wiring, lattice, coordinates)[points] ** 2
    )
    jointly = len(points) <= tuning.JOINTLY_UP_TO and not lattice.is_open[points].any()
    if jointly:
        order = np.argsort(harm)
        turns = [len(points)]
    else:
        in_turn = wiring.layer_of_point[points] == layer
        order = np.lexsort((harm, owners, np.bincount(owners, harm)[owners], in_turn))
        starts = np.flatnonzero(np.diff(owners[order], prepend=-1))
        sizes = np.diff(starts, append=len(points))[in_turn[order][starts]][::-1]
        turns = sizes[: -(-len(sizes) // rounds_left)].tolist()
    places, points = places[order], points[order]

    damping = fit.objective.point_units[points] * fit.damping
    # Making up for errors along nearly flat directions would carry points out of their range.
    slack = lattice.is_open[points] / (lattice.top[points] + 1.0) ** 2
    is_learnt = learnt_points(wiring, lattice)
    slack[is_learnt[points]] *= tuning.LEARNT_SLACK
    damping += quadratic.hessian.diagonal()[places] * slack
    triangle = factor(restricted(quadratic.hessian, places), damping)
    here = coordinates[points]
    at_edge = (here <= fit.low[points]) | (here >= fit.high[points])
    slopes = quadratic.gradient[places] * at_edge
    carried_error, stop, moved = np.zeros(len(points)), len(points), coordinates.copy()
    for size in turns:
        turn = slice(stop - size, stop)
        own, corner = points[turn], triangle[turn, turn]
        centre = here[turn] - dtrtrs(corner, carried_error[turn])[0]
        if lattice.is_open[own[0]]:
            moved[own] = centre
            _choose_range(wiring, lattice, int(wiring.edge_of_point[own[0]]), moved, fit)
        low, step = lattice.low[own], lattice.step[own]
        visits = tuning.VISITS_JOINTLY if jointly else tuning.VISITS_A_CURVE
        levels[own] = nearest_levels(
            corner * step,
            (centre - low) / step,
            slopes[turn] * step,
            lattice.top[own],
            visits,
        )
        if is_learnt[own[0]]:
            _learn_range(fit.objective, lattice, levels, own, corner.T @ corner, centre)
        level_off(wiring, lattice, levels)
        moved[own] = lattice.low[own] + lattice.step[own] * levels[own]
        stop -= size
        carried_error[:stop] += triangle[:stop, turn] @ (moved[own] - here[turn])
    if stop:
        rest = points[:stop]
        shift = dtrtrs(triangle[:stop, :stop], carried_error[:stop])[0]
        moved[rest] = np.clip(here[:stop] - shift, fit.low[rest], fit.high[rest])
    fit.coordinates = moved
    return points[stop:]


def _learn_range(
    objective: Objective,
    lattice: Lattice,
    levels: np.ndarray,
    own: np.ndarray,
    form: np.ndarray,
    centre: np.ndarray,
) -> None:
    """Move one curve's range and levels, in place, nearer to `centre` as measured by `form`."""
    order = np.argsort(own)
    error = lattice.values(levels)[own] - centre
    quadratic = QuadraticModel(0.0, form @ error, form).restricted(order)
    schedule = Schedule(np.array(tuning.CURVE_SCHEDULE[0]), tuning.CURVE_SCHEDULE[1])
    found, own_levels = anneal_with_ranges(
        objective, lattice, levels, quadratic, own[order], schedule, seed=int(own[0])
    )
    lattice.low[own], lattice.step[own], levels[own] = (
        found.low[own],
        found.step[own],
        own_levels[own],
    )


def _likely_steps(wiring: Wiring, lattice: Lattice, coordinates: np.ndarray) -> np.ndarray:
    if not lattice.is_open.any():
        return lattice.step
    owners, (low, high) = wiring.edge_of_point, wiring.extents(wiring.to_points(coordinates))
    return np.where(
        lattice.is_open, (high - low)[owners] / np.maximum(lattice.top, 1), lattice.step
    )


def _choose_range(
    wiring: Wiring, lattice: Lattice, edge: int, coordinates: np.ndarray, fit: FitState
) -> None:
    """Set a curve's range in `lattice` to span its coordinates, or a lone one's to centre it."""
    own = wiring.points[edge]
    values, top = coordinates[own], lattice.top[own[0]]
    is_rise = wiring.is_rise[own]
    lone = lone_points(wiring)[own]
    spread = values[~lone] if not lone.all() else values
    low, high = 0.0 if is_rise.any() else spread.min(), spread.max()
    step = range_width(low, high, fit.objective.spreads[edge]) / top
    lattice.step[own] = step
    lattice.low[own] = np.where(lone, values - step * (top // 2), low)

"""Minibatch Adam on a sketch. Its curves are read as polylines, so any forms share two loops."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from scipy.sparse import block_diag, csr_array

from qkanc.curves import BSpline, Categories, Curve
from qkanc.curves.basis import basis_matrix
from qkanc.fitting import tuning
from qkanc.fitting.sketch import Sketch, spread_form
from qkanc.kernels.fixed_loops import Integers, Reals, fixed_loop
from qkanc.losses import RowOutputs

# The corners of the polyline that stands for a smooth curve, for each of its points.
_CORNERS_A_POINT = 4
_MOMENTUM, _MEMORY = 0.9, 0.99


@cache
def _corners(curve: Curve) -> tuple[np.ndarray, int]:
    """The matrix from a curve's points to its polyline's corners, and the intervals in a t of 1."""
    if isinstance(curve, Categories):
        return np.eye(curve.size)[np.arange(max(curve.size, 2)) % curve.size], 1
    is_polyline = (curve.degree if isinstance(curve, BSpline) else curve.polynomial_degree) == 1
    intervals = curve.size - 1 if is_polyline else _CORNERS_A_POINT * curve.size
    return basis_matrix(curve, np.linspace(0, 1, intervals + 1)), intervals


@cache
def _frame(curve: Curve) -> np.ndarray:
    """The moves that Adam makes, as points by moves: each point's own, and the curve's tilt."""
    is_tilted = curve.follows_points and curve.size > 2
    tilts = np.linspace(-1, 1, curve.size)[:, None] * np.ones(int(is_tilted))
    return np.hstack([np.eye(curve.size), tilts])


def _shrinking(curve: Curve) -> np.ndarray:
    """What a step takes off the points: some of their spread, and more of their bends."""
    bends = np.diff(np.eye(curve.size), 2, axis=0) * curve.follows_points
    return tuning.SKETCH_DECAY * spread_form(curve) + tuning.SKETCH_SMOOTHING * bends.T @ bends


def _sparse(blocks: Iterable[np.ndarray]) -> csr_array:
    matrix = csr_array(block_diag([*blocks]))
    matrix.eliminate_zeros()
    return matrix


def take_steps(sketch: Sketch, steps: int, rate: float, random: np.random.Generator) -> None:
    """Move the points and heights of a deep sketch. The rate falls from `rate` to 0."""
    used, rows, batch = sketch.in_use, sketch.rows, tuning.BATCH_ROWS
    units = [np.full(width, 0.5 / tuning.HIDDEN_REACH_IN_UNITS) for width in sketch.widths[1:-1]]
    units.append(np.sqrt(sketch.scale.variances) * tuning.SKETCH_OUTPUT_RATE)
    edges, curves = [sketch.edges[index] for index, _ in used], [form.curve for _, form in used]
    corners, heights = list(map(_corners, curves)), np.eye(sum(sketch.widths[1:]))
    frames = (_frame(c) * units[e.layer][e.target] for e, c in zip(edges, curves, strict=True))
    moves = _sparse([*frames, heights * np.concatenate(units)])
    to_tables = _sparse([*(own for own, _ in corners), heights])
    shrinking = _sparse([*map(_shrinking, curves), 0 * heights])
    shrinking *= (tuning.USUAL_ROWS / len(rows.weights)) ** tuning.DECAY_FADING
    to_moves = csr_array((to_tables @ moves).T)
    points = sketch.vector()
    # All the nodes lie in one array: the channels, and then each layer's.
    offsets = np.cumsum([0, len(rows.channels), *sketch.widths[1:]]).tolist()
    starts = np.cumsum([0, *(len(own) for own, _ in corners)])
    plan = np.array(
        [
            (offsets[e.layer] + f.source, offsets[e.layer + 1] + e.target, start, len(c) - 2, n)
            for e, (_, f), (c, n), start in zip(edges, used, corners, starts, strict=False)
        ],
        np.int64,
    )
    values, pulls = np.zeros((2, offsets[-1], batch))
    (mean, square), inner, last = np.zeros((2, moves.shape[1])), offsets[1], offsets[-2]
    channels, count = rows.channels.T.copy(), len(rows.weights)
    order = np.concatenate([random.permutation(count) for _ in range(steps * batch // count + 1)])
    for step in range(steps):
        some, tables = order[step * batch : (step + 1) * batch], to_tables @ points
        values[:inner], values[inner:] = channels[some].T, tables[starts[-1] :, None]
        _add_curves(len(plan), batch, plan, tables, values)
        found = values[last:].T, rows.targets[some], rows.weights[some], sketch.scale.importance
        pulls[:last], pulls[last:] = 0, sketch.loss.half_gradient(RowOutputs(*found)).T
        gradient = np.zeros(len(tables))
        _pull_curves(len(plan), batch, inner, plan, tables, values, pulls, gradient)
        gradient[starts[-1] :] = pulls[inner:].sum(axis=1)
        gradient = to_moves @ gradient
        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (gradient**2 - square) * max(1 - _MEMORY, 1 / (step + 1))
        move = moves @ (mean / (np.sqrt(square) + 1e-300)) + shrinking @ points
        points -= rate * (1 - step / steps) * move
    if np.isfinite(points).all():
        sketch.move_to(points)


@fixed_loop
def _add_curves(edges: int, rows: int, plan: Integers, tables: Reals, values: Reals) -> None:
    """`plan` has each edge's source, target, first corner, last interval and intervals."""
    for edge in range(edges):
        source, target = plan[5 * edge] * rows, plan[5 * edge + 1] * rows
        first, last, stretch = plan[5 * edge + 2], plan[5 * edge + 3], plan[5 * edge + 4]
        for row in range(rows):
            place = values[source + row] * stretch
            at = int(min(place, last)) if place > 0 else 0
            low = tables[first + at]
            values[target + row] += low + (tables[first + at + 1] - low) * (place - at)


@fixed_loop
def _pull_curves(
    edges: int,
    rows: int,
    channels: int,
    plan: Integers,
    tables: Reals,
    values: Reals,
    pulls: Reals,
    gradient: Reals,
) -> None:
    """From the loss's derivatives by the outputs, those by the hidden nodes and the corners."""
    for edge in range(edges - 1, -1, -1):
        source, target = plan[5 * edge] * rows, plan[5 * edge + 1] * rows
        first, last, stretch = plan[5 * edge + 2], plan[5 * edge + 3], plan[5 * edge + 4]
        is_hidden = plan[5 * edge] >= channels
        for row in range(rows):
            place, pull = values[source + row] * stretch, pulls[target + row]
            at = int(min(place, last)) if place > 0 else 0
            gradient[first + at] += pull * (1 - place + at)
            gradient[first + at + 1] += pull * (place - at)
            if is_hidden:
                pulls[source + row] += (
                    pull * (tables[first + at + 1] - tables[first + at]) * stretch
                )

"""Learnt ranges: with few levels, each curve's `low` and `step` are fitted to its levels.

A coordinate is `low + step * level`, so with the levels held, both enter linearly.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg.lapack import dtrtrs

from qkanc.curves.basis import basis_matrix
from qkanc.fitting import tuning
from qkanc.fitting.candidates import Candidate, scored
from qkanc.fitting.linear_algebra import boxed_step, factor
from qkanc.network.lattice import Lattice
from qkanc.network.wiring import Wiring
from qkanc.objective.blocks import blocks_of
from qkanc.objective.mean_loss import QuadraticModel
from qkanc.objective.objective import Objective


def learnt_points(wiring: Wiring, lattice: Lattice) -> np.ndarray:
    """Which coordinates have a learnt range: one that is `auto`, with few levels."""
    is_coarse = (lattice.top > 0) & (lattice.top < tuning.FINE_LEVELS)
    return is_coarse & Lattice.declared(wiring).is_open


@lru_cache(maxsize=16)
def lone_points(wiring: Wiring) -> np.ndarray:
    """Which coordinates have a `low` of their own, and not their curve's.

    That is the one that sets a curve's height, if just one does, and otherwise those that do not,
    such as a spline's base.
    """
    lone = np.zeros(wiring.size, bool)
    for edge, own in zip(wiring.edges, wiring.points, strict=True):
        is_rise = wiring.is_rise[own]
        carries_height = ~is_rise if is_rise.any() else np.array(edge.curve.constant) > 0
        lone[own] = carries_height if carries_height.sum() == 1 else ~carries_height & ~is_rise
    return lone


def floating_outputs(wiring: Wiring, lattice: Lattice) -> set[int]:
    """The outputs that a learnt `low` can raise or lower by a constant."""
    is_learnt, some = learnt_points(wiring, lattice), np.linspace(0, 1, 7)
    return {
        edge.target
        for edge, own in zip(wiring.edges, wiring.points, strict=True)
        if edge.layer == wiring.depth - 1 and is_learnt[own[0]]
        if np.allclose(basis_matrix(edge.curve, some) @ edge.curve.constant, 1, 0, 1e-12)
    }


def range_width(
    low: np.ndarray | float, high: np.ndarray | float, spread: np.ndarray | float
) -> np.ndarray:
    """The width of a range from `low` to `high`, for a curve into a node of this spread.

    A flat curve still needs steps that survive being added to its height.
    """
    return np.maximum(high - low, 1e-4 * spread + 1e-12 * np.abs(high))


def _sharing(keys: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """Points by unknowns: 1 where a free point has that unknown, and like keys share one."""
    return (keys[:, None] == np.unique(keys[is_free])) * is_free[:, None].astype(float)


def lows_of(wiring: Wiring, lattice: Lattice, among: np.ndarray) -> np.ndarray:
    """For these coordinates, which learnt `low` each has. A rise always starts from 0."""
    keys = np.where(lone_points(wiring)[among], -1 - among, wiring.edge_of_point[among])
    return _sharing(keys, (learnt_points(wiring, lattice) & ~wiring.is_rise)[among])


@dataclass(frozen=True, eq=False)
class Projection:
    """A quadratic model in which each learnt `low` is at its best for every move.

    That takes the curves' common height out of the couplings, where it would drown the rest.
    """

    model: QuadraticModel
    _among: np.ndarray
    _lows: np.ndarray
    _response: np.ndarray  # the lows' shifts, for (1, a move)

    @staticmethod
    def of(
        model: QuadraticModel, wiring: Wiring, lattice: Lattice, among: np.ndarray
    ) -> "Projection":
        """Project `model`, which is over the coordinates `among`."""
        lows = lows_of(wiring, lattice, among)
        if not lows.size:
            return Projection(model, among, lows, np.zeros((0, 1 + len(among))))
        pulls = lows.T @ np.column_stack([model.gradient, model.hessian])
        own = pulls[:, 1:] @ lows
        triangle = factor(own, tuning.RANGE_DAMPING * own.diagonal() + 1e-300)
        halves = dtrtrs(triangle, pulls, trans=1)[0]
        gains = halves.T @ halves
        projected = QuadraticModel(
            model.value - gains[0, 0], model.gradient - gains[0, 1:], model.hessian - gains[1:, 1:]
        )
        return Projection(projected, among, lows, -dtrtrs(triangle, halves)[0])

    def lattice_after(self, lattice: Lattice, move: np.ndarray) -> Lattice:
        """The lattice with the lows that suit this move of the coordinates."""
        if not self._lows.size:
            return lattice
        low = lattice.low.copy()
        low[self._among] += self._lows @ (self._response @ np.append(1.0, move))
        return Lattice(low, lattice.step, lattice.top)


def upright(
    objective: Objective, lattice: Lattice, levels: np.ndarray
) -> tuple[Lattice, np.ndarray]:
    """The same model with positive steps: where one is negative, its levels count from the top."""
    wiring, is_reversed = objective.wiring, lattice.step < 0
    low = np.where(is_reversed, lattice.high, lattice.low)
    widths = np.abs(lattice.step) * lattice.top
    least = range_width(0.0, 0.0, objective.spreads[wiring.edge_of_point])
    is_flat = learnt_points(wiring, lattice) & (widths < least)
    step = np.where(is_flat, least / np.maximum(lattice.top, 1), np.abs(lattice.step))
    levels = np.where(is_reversed, lattice.top - levels, levels)
    return Lattice(low, step, lattice.top), levels


def stretched(wiring: Wiring, lattice: Lattice, random: np.random.Generator) -> Lattice:
    """The lattice with some learnt ranges made wider or narrower, to leave a local minimum."""
    logs = random.normal(0, tuning.STRETCH, len(wiring.edges))
    logs *= random.random(len(logs)) < tuning.STRETCHED_SHARE
    step = lattice.step * np.exp(logs[wiring.edge_of_point] * learnt_points(wiring, lattice))
    return Lattice(
        lattice.low + (lattice.step - step) * _pivots(wiring, lattice), step, lattice.top
    )


def _pivots(wiring: Wiring, lattice: Lattice) -> np.ndarray:
    """The level that stays put as a step changes: the middle, which keeps it apart from a low."""
    return np.where(wiring.is_rise, 0, lattice.top / 2)


def refit_ranges(objective: Objective, model: Candidate, sweeps: int = 2) -> Candidate:
    """The model with its learnt ranges fitted to its levels, by Gauss-Newton. It is never worse."""
    wiring = objective.wiring
    is_learnt, blocks = learnt_points(wiring, model.lattice), blocks_of(wiring)
    for _ in range(1 if objective.is_quadratic and len(blocks) == 1 else sweeps):
        before = model.value
        for block in blocks:
            if is_learnt[block.points].any():
                quadratic = objective.quadratic_model(model.coordinates, block)
                model = _refitted(objective, model, quadratic, block.points)
        if model.value > (1 - tuning.TOLERANCE) * before:
            break
    return model


def _refitted(
    objective: Objective, model: Candidate, quadratic: QuadraticModel, among: np.ndarray
) -> Candidate:
    """One step in the ranges of the coordinates `among`, damped until it helps."""
    wiring, (lattice, levels, _) = objective.wiring, model
    lows = lows_of(wiring, lattice, among)
    steps = _sharing(wiring.edge_of_point[among], learnt_points(wiring, lattice)[among])
    pivots = _pivots(wiring, lattice)[among]
    design = np.hstack([steps * (levels[among] - pivots)[:, None], lows])
    hessian, gradient = design.T @ quadratic.hessian @ design, design.T @ quadratic.gradient
    count, floor = steps.shape[1], np.full(len(gradient), -np.inf)
    ceiling = -floor
    rises = steps * wiring.is_rise[among, None]
    floor[:count] = np.where(rises.any(axis=0), -lattice.step[among][rises.argmax(axis=0)], -np.inf)
    units = objective.point_units[among] @ np.hstack([steps * lattice.top[among, None] ** 2, lows])
    for damping in tuning.RANGE_DAMPINGS[wiring.depth > 1 :]:
        move = boxed_step(hessian, gradient, units * damping, floor, ceiling).move
        low, step = lattice.low.copy(), lattice.step.copy()
        step[among] += (widening := steps @ move[:count])
        low[among] += lows @ move[count:] - widening * pivots
        trial = scored(objective, *upright(objective, Lattice(low, step, lattice.top), levels))
        if trial.value < model.value:
            return trial
        if -move @ gradient < 1e-9 * model.value:
            break
    return model

"""The `edges` term: switching off the curves that are not worth their weight."""

import numpy as np
from scipy.linalg.lapack import dpotri

from qkanc.fitting import tuning
from qkanc.fitting.descent import descend
from qkanc.fitting.linear_algebra import factor, restricted
from qkanc.fitting.state import FitState
from qkanc.network.lattice import Lattice
from qkanc.objective.blocks import Block, blocks_of


def auto_edge_weight(fit: FitState) -> float:
    """The `auto` weight of `edges`: the BIC penalty for an average curve's control points."""
    objective = fit.objective
    wiring, loss = objective.wiring, objective.loss
    fitted = wiring.to_points(fit.coordinates)
    error = max(loss.value(fitted), 1e-6 * loss.variance)
    freedom = fit.evidence.freedom if fit.evidence else min(wiring.size, loss.rows / 2)
    points = max(wiring.size / len(wiring.edges) - 1, 1)
    return loss.noise(fitted, error, freedom) * np.log(max(loss.rows, 3)) * points


def prune(fit: FitState, lattice: Lattice, weight: float) -> Lattice:
    """Remove curves while that lowers the objective. `fit` is left at the refitted model."""
    wiring = fit.objective.wiring
    share = 0.5
    for _ in range(tuning.MOST_PRUNING_ROUNDS):
        in_use = lattice.edges_in_use(wiring)
        before = fit.objective.value(fit.coordinates) + weight * in_use.sum()
        kept = fit.coordinates, fit.low, fit.high
        trial = lattice
        for block in blocks_of(wiring):
            trial = _remove_cheapest(fit, block, trial, weight, share)
        removed = in_use.sum() - trial.edges_in_use(wiring).sum()
        if not removed:
            break
        descend(fit, 8)
        after = fit.objective.value(fit.coordinates) + weight * (in_use.sum() - removed)
        if after < before:
            lattice = trial
            continue
        fit.coordinates, fit.low, fit.high = kept
        if not share:
            break
        share = share / 4 if share * removed > 0.5 else 0.0
    return lattice


def _remove_cheapest(
    fit: FitState, block: Block, lattice: Lattice, weight: float, share: float
) -> Lattice:
    """Remove up to `share` of a block's curves, one at a time, by Optimal Brain Surgeon.

    Each removal's cost is predicted with all the other points moved to make up for it.
    """
    wiring = fit.objective.wiring
    places = np.flatnonzero(lattice.top[block.points] > 0)
    if not len(places):
        return lattice
    among = block.points[places]
    damping = fit.objective.point_units[among] * 1e-9
    triangle = factor(restricted(fit.quadratic_model(block).hessian, places), damping)
    lower = np.tril(dpotri(triangle.T, lower=True)[0])
    covariance = lower + np.tril(lower, -1).T
    here = fit.coordinates[among]
    edges = {
        edge: np.searchsorted(among, wiring.points[edge])
        for edge in np.unique(wiring.edge_of_point[among]).tolist()
    }
    in_use = lattice.edges_in_use(wiring)
    ends = np.array([(edge.layer, edge.source, edge.target) for edge in wiring.edges])

    def cost(own: np.ndarray) -> float:
        return float(here[own] @ np.linalg.lstsq(restricted(covariance, own), here[own])[0])

    budget = max(int(share * len(edges)), 1)
    for edge in sorted(edges, key=lambda edge: cost(edges[edge]))[: 2 * budget]:
        own = edges[edge]
        siblings = in_use & (ends[:, [0, 2]] == ends[edge, [0, 2]]).all(axis=1)
        holds_the_mean = ends[edge, 0] == wiring.depth - 1 and siblings.sum() == 1
        if not budget or holds_the_mean or not cost(own) < weight:
            continue
        gain = np.linalg.lstsq(restricted(covariance, own), covariance[own])[0]
        here = here - here[own] @ gain
        covariance = covariance - covariance[:, own] @ gain
        in_use[edge], budget = False, budget - 1

    # A node that feeds nothing needs no curves into it.
    for layer in range(wiring.depth - 2, -1, -1):
        feeding = ends[in_use & (ends[:, 0] == layer + 1), 1]
        in_use &= (ends[:, 0] != layer) | np.isin(ends[:, 2], feeding)
    lattice = lattice.without(np.flatnonzero(~in_use[wiring.edge_of_point]))
    moved = fit.coordinates.copy()
    moved[among] = here
    fit.low, fit.high = lattice.bounds(wiring)
    fit.coordinates = np.clip(moved, fit.low, fit.high)
    return lattice

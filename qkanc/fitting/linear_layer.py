"""The objective as a quadratic in the levels of one layer, with the other layers held.

That is exact for the last layer, and for any that only straight lines follow.
"""

import numpy as np

from qkanc.curves.basis import basis_matrix
from qkanc.fitting.closest_vector import Rules
from qkanc.fitting.monotone import ceilings
from qkanc.fitting.relaxation import Quadratic
from qkanc.network.lattice import Lattice
from qkanc.network.wiring import Wiring
from qkanc.objective.objective import Objective
from qkanc.objective.statistics_loss import StatisticsLoss


def linear_points(wiring: Wiring, lattice: Lattice) -> np.ndarray:
    """The free coordinates of the layer with most settings, of those the outputs are linear in."""
    bent = [edge.layer for edge in wiring.edges if edge.curve.polynomial_degree != 1]
    first = max(bent, default=0)
    layer = first + np.bincount(wiring.layer_of_point, np.log1p(lattice.top))[first:].argmax()
    return np.flatnonzero((wiring.layer_of_point == layer) & (lattice.top > 0))


def rules_of(wiring: Wiring, among: np.ndarray, quadratic: Quadratic) -> Rules:
    """The rules for a search of the coordinates `among`.

    The levels of a curve under a ceiling are a group. Curves into one node with one step are twins,
    since the height that one gains another can lose.
    """
    groups, twins = np.arange(len(among)), np.zeros(len(among), int)
    rows = np.column_stack([quadratic.gradient, quadratic.hessian])
    alike: list[tuple[np.ndarray, list[np.ndarray]]] = []  # what rising does, and the twins
    for index in np.unique(wiring.edge_of_point[among]).tolist():
        edge, places = wiring.edges[index], np.flatnonzero(wiring.edge_of_point[among] == index)
        if not edge.encoding.span:  # a fitted step is the curve's own
            continue
        if index in ceilings(wiring):
            (height,) = places[~wiring.is_rise[among[places]]]
            groups[places], effect = height, rows[height]
        else:
            places = places[np.array(edge.curve.constant) > 0]
            effect = rows[places].sum(axis=0)
        slack = 1e-12 * np.abs(rows[places]).max(initial=0)
        if kind := next((own for row, own in alike if np.abs(row - effect).max() <= slack), None):
            kind.append(places)
        elif len(places):
            alike.append((effect, [places]))
    for bit, places in enumerate(max((own for _, own in alike), key=len, default=[])[:62]):
        twins[places] = 1 << bit
    return Rules(quadratic.top, groups, twins)


def forms_of(
    objective: Objective, lattice: Lattice, linear: np.ndarray, settings: np.ndarray
) -> np.ndarray:
    """For each setting, Q such that the objective is mᵀQm, for m = (1, levels at `linear`)."""
    assert isinstance(objective.loss, StatisticsLoss)
    wiring, squares = objective.wiring, objective.loss.squares
    # The network runs with the linear layer at 0, and then with each of its levels at the top.
    probes = np.zeros((len(linear) + 1, wiring.size), int)
    probes[np.arange(len(linear)) + 1, linear] = lattice.top[linear]
    probed, fixed = (wiring.to_points(lattice.values(each).T).T for each in (probes, settings))
    layer = wiring.layer_of_point[linear[0]] if len(linear) else -1
    values = {(0, k): each for k, each in enumerate(squares.interpolation.nodes.T)}
    roots, parts = objective.roots(), []
    for index, (edge, own) in enumerate(zip(wiring.edges, wiring.points, strict=True)):
        points = probed[None, :, own] if edge.layer == layer else fixed[:, None, own]
        source, target = values[edge.layer, edge.source], (edge.layer + 1, edge.target)
        basis = basis_matrix(edge.curve, source.ravel()).reshape(*source.shape, -1)
        values[target] = values.get(target, 0) + np.einsum("...ij,...j->...i", basis, points)
        if roots:
            parts.append(points @ roots[index].T)
    for k, (centre, stretch) in enumerate(zip(squares.centres, squares.stretches, strict=True)):
        outputs = values[wiring.depth, k] - centre
        parts.append(np.tensordot(outputs, squares.factor.T * stretch, 1) - squares.targets[:, k])
    shape = len(settings), len(probes)
    residuals = np.concatenate([np.broadcast_to(p, (*shape, p.shape[2])) for p in parts], axis=2)
    residuals[:, 1:] = (residuals[:, 1:] - residuals[:, :1]) / lattice.top[linear, None]
    forms = residuals @ residuals.transpose(0, 2, 1)
    forms[:, 0, 0] += squares.remainder + objective.constant
    return forms

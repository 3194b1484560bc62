"""Networks and objectives worked out row by row in plain NumPy."""

import itertools
from dataclasses import replace

import numpy as np

from qkanc.api.models import Model
from qkanc.curves.basis import basis_matrix
from qkanc.curves.expression import evaluate, numpy_operations, variable
from qkanc.objective.regularisers import root_of


def channel_values(network, rows):
    x, found = variable(), []
    for channel in network.channels:
        column = network.inputs[channel.input]
        cells = rows[column.name]
        if column.categories:
            places = {level: index for index, level in enumerate(column.categories)}
            cells = [places.get(cell, np.nan) for cell in cells]
        expression = channel.scaling.expression(x)
        (t,) = evaluate([expression], {x: np.asarray(cells, float)}, numpy_operations())
        found.append(np.broadcast_to(t, len(cells)))
    return np.column_stack(found)


def outputs_of(fitted, rows):
    values, widths = channel_values(fitted.network, rows), fitted.network.wiring.widths
    for layer, width in enumerate(widths[1:]):
        nodes = np.zeros((len(values), width))
        for edge, points in fitted.curves:
            if edge.layer == layer:
                nodes[:, edge.target] += basis_matrix(edge.curve, values[:, edge.source]) @ points
        values = nodes
    return values


def targets_of(network, rows):
    target = network.target
    if not target.labels:
        return np.column_stack([rows[name] for name in target.names])
    labels = target.labels[1:] if target.width == 1 else target.labels
    return np.column_stack([np.asarray(rows[target.names[0]]) == each for each in labels]) * 1.0


def objective_of(fitted, sets):
    """The objective of a model that minimises squared errors and regularisers."""
    network, wiring, total = fitted.network, fitted.network.wiring, 0.0

    def mean(values, rows):
        return np.average(values, axis=0, weights=rows.get(fitted.recipe.weight))

    for term in fitted.recipe.errors:
        rows = sets[term.set]
        misses = outputs_of(fitted, rows) - targets_of(network, rows)
        total += term.weight * mean(misses**2, rows).mean()
    wanted = targets_of(network, sets["train"])
    variance = mean((wanted - mean(wanted, sets["train"])) ** 2, sets["train"]).mean()
    for kind, weights in fitted.weights.items():
        for edge, own, weight in zip(wiring.edges, wiring.points, weights, strict=True):
            unit = 1 / wiring.widths[-1] if edge.layer == wiring.depth - 1 else variance
            root = root_of(kind, edge, wiring.depth)
            total += weight * unit * np.sum((root @ fitted.points[own]) ** 2)
    return total


def with_levels(model, levels):
    return Model(replace(model.fitted, levels=np.array(levels)))


def every_model(model):
    for levels in itertools.product(*(range(top + 1) for top in model.fitted.lattice.top)):
        yield with_levels(model, levels)


def bias_sum(bqm):
    linear, (_, _, quadratic), offset = bqm.to_numpy_vectors()
    return np.abs(linear).sum() + np.abs(quadratic).sum() + abs(offset)

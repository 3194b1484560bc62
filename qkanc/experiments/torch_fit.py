"""A network and its objective in torch, arranged for speed.

The first layer's basis functions are worked out once, and only for rows that are used. Targets
are standardised, which suits every learning rate and makes float32 safe.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from qkanc.base.seeds import derive
from qkanc.curves.expression import ARITHMETIC, evaluate, variable
from qkanc.data import Table
from qkanc.data.rows import take
from qkanc.experiments.arena import Goal
from qkanc.experiments.torch_curves import quick_form
from qkanc.export.torch_layers import layers_of, point_places
from qkanc.export.torch_module import layers_module, point_order
from qkanc.fitting.starts import random_start
from qkanc.losses import ElementwiseLoss
from qkanc.losses.robust import Huber
from qkanc.network.lattice import Lattice
from qkanc.network.rows import row_weights
from qkanc.objective.rows import rows_of

BATCH_ROWS, _FEWEST_BATCH_ROWS = 1024, 32
# Above a few times this many rows, minibatches come from draws of this size.
DRAW_ROWS = 16_384
# A full batch is summed in strips whose intermediate values stay in the cache.
_STRIP_CELLS = 1 << 18

_TORCH_OPERATIONS = {
    **ARITHMETIC,
    **{name: getattr(torch, name) for name in ("floor", "exp", "log", "sin", "cos")},
    **{name: getattr(torch, name) for name in ("maximum", "minimum")},
    "constant": torch.tensor,
    "if_less": lambda a, b, then, otherwise: torch.where(a < b, then, otherwise),
}


class Minibatch(NamedTuple):
    """Rows as tensors. `shares` is each row's weight in the loss; a float if all are equal."""

    features: Any
    targets: Any
    shares: Any

    def part(self, rows: Any, factor: float = 1.0) -> "Minibatch":
        shares = self.shares if isinstance(self.shares, float) else self.shares[rows]
        return Minibatch(self.features[rows], self.targets[rows], shares * factor)


class TorchFit:
    """The goal's network in torch, with the gradient of its objective over some batches."""

    def __init__(self, goal: Goal, tables: Mapping[str, Table]) -> None:
        self.goal, self._tables = goal, tables
        wiring, loss = goal.objective.wiring, goal.objective.loss
        self._loss = goal.fitted.recipe.loss
        self._used = goal.in_use[wiring.edge_of_point]
        self._module = layers_module(layers_of(wiring, np.zeros(wiring.size), goal.in_use)).float()
        self.parameters = list(self._module.parameters())
        groups = [group for layer in point_places(wiring) for group in layer]
        self._places = np.concatenate([group.points.ravel() for group in groups])
        self._order = point_order(wiring)
        self._forms = {
            curves: quick_form(group.part)
            for curves, group in zip(
                (c for layer in self._module for c in layer), groups, strict=True
            )
        }
        self._spreads = np.sqrt(loss.variance / loss.scale.worth)
        last = wiring.depth - 1
        scales = [self._spreads[e.target] if e.layer == last else 1.0 for e in wiring.edges]
        self._scales = np.array(scales)[wiring.edge_of_point]
        self._offsets, self._means = self._centring()
        self._regulariser = self._padded_roots()
        self._width = sum(group.points[:, :, 0].size for group in point_places(wiring)[0])

    def _centring(self) -> tuple[np.ndarray, np.ndarray]:
        """Control points that predict the targets' means, split among the last layer's curves."""
        wiring, means = self.goal.objective.wiring, self.goal.objective.loss.scale.means
        means = means * isinstance(self._loss, ElementwiseLoss)  # log odds cannot shift a class
        last = [
            index
            for index, edge in enumerate(wiring.edges)
            if edge.layer == wiring.depth - 1 and self.goal.in_use[index]
        ]
        meeting = np.bincount([wiring.edges[index].target for index in last], minlength=len(means))
        offsets = np.zeros(wiring.size)
        for index in last:
            edge = wiring.edges[index]
            share = means[edge.target] / meeting[edge.target]
            offsets[wiring.points[index]] = np.multiply(edge.curve.constant, share)
        return offsets, means * (meeting > 0)

    def _padded_roots(self) -> tuple[Any, Any] | None:
        """For each edge R and its parameters' places, such that the regularisers are |R·p|²."""
        if (roots := self.goal.objective.roots()) is None:
            return None
        height, width = (max(root.shape[axis] for root in roots) for axis in (0, 1))
        padded, places = np.zeros((len(roots), height, width)), np.zeros((len(roots), width), int)
        for index, (root, own) in enumerate(
            zip(roots, self.goal.objective.wiring.points, strict=True)
        ):
            scales = (
                self._scales[own] * self._used[own] / np.sqrt(self.goal.objective.loss.variance)
            )
            padded[index, : len(root), : len(own)] = root * scales
            places[index, : len(own)] = self._order[own]
        return torch.tensor(padded, dtype=torch.float32), torch.tensor(places).unsqueeze(-1)

    def random_points(self, seed: int) -> np.ndarray:
        """The solvers' random start, but not clipped to the lattice's ranges."""
        objective = self.goal.objective
        unbounded = Lattice(*np.full((3, objective.wiring.size), np.nan))
        return objective.wiring.to_points(random_start(objective, unbounded, derive(seed, "start")))

    @property
    def points(self) -> np.ndarray:
        flat = np.concatenate([each.detach().numpy().ravel() for each in self.parameters])
        return (flat[self._order] * self._scales + self._offsets) * self._used

    @points.setter
    def points(self, points: np.ndarray) -> None:
        flat = ((points - self._offsets) / self._scales * self._used)[self._places]
        torch.nn.utils.vector_to_parameters(
            torch.tensor(flat, dtype=torch.float32), self.parameters
        )

    @cached_property
    def _sets(self) -> list[tuple[Table, float, np.ndarray | None]]:
        """Each set of the objective, its weight, and its rows' weights if they differ."""
        recipe, target = self.goal.fitted.recipe, self.goal.fitted.network.target
        differ = recipe.weight or target.exposure
        return [
            (table, term.weight, row_weights(target, recipe.weight, table) if differ else None)
            for term in recipe.errors
            for table in [self._tables[str(term.set)]]
            if term.weight
        ]

    @property
    def rows(self) -> int:
        return sum(table.rows for table, _, _ in self._sets)

    def _batch(self, table: Table, shares: Any) -> Minibatch:
        rows = rows_of(self.goal.fitted.network, table, None)
        channels = torch.from_numpy(rows.channels).float().T
        parts = [curves.features(channels) for curves in self._module[0]]
        targets = torch.from_numpy((rows.targets - self._means) / self._spreads).float()
        shares = shares / targets.shape[1] if isinstance(self._loss, ElementwiseLoss) else shares
        shares = torch.tensor(shares).float()[:, None] if np.ndim(shares) else float(shares)
        return Minibatch(parts[0] if len(parts) == 1 else torch.cat(parts, 1), targets, shares)

    def whole(self) -> list[Minibatch]:
        """All the rows, in strips that fit the cache."""
        step, batches = max(_STRIP_CELLS // self._width, 2048), []
        for table, weight, own in self._sets:
            shares = weight / table.rows if own is None else own * (weight / own.sum())
            for start in range(0, table.rows, step):
                rows = range(start, min(start + step, table.rows))
                some = shares[start : rows.stop] if isinstance(shares, np.ndarray) else shares
                batches.append(self._batch(take(table, rows), some))
        return [_joined(batches)] if self.rows <= step else batches

    def draw(self, random: np.random.Generator, count: int = DRAW_ROWS) -> Minibatch:
        """A sample of rows, drawn in proportion to their weights, so that all weigh the same."""
        total = sum(weight for _, weight, _ in self._sets)
        counts = random.multinomial(count, [weight / total for _, weight, _ in self._sets])
        batches = []
        for (table, _, own), number in zip(self._sets, counts, strict=True):
            rows = random.choice(table.rows, number, p=None if own is None else own / own.sum())
            columns = {name: _picked(column, rows) for name, column in table.columns.items()}
            batches.append(self._batch(Table(columns, len(rows), table.locate), total / count))
        if len(batches) == 1:
            return batches[0]
        return _joined(batches).part(torch.from_numpy(random.permutation(count)))

    @property
    def is_large(self) -> bool:
        return self.rows > 3 * DRAW_ROWS

    def minibatches(self, random: np.random.Generator, factor: int = 1) -> Iterator[Minibatch]:
        """An endless stream of minibatches. `factor` multiplies their size."""
        size = factor * int(np.clip(self.rows // 8, _FEWEST_BATCH_ROWS, BATCH_ROWS))
        whole = None if self.is_large else _joined(self.whole())
        while True:
            if whole is None:
                pool = self.draw(random)
            else:
                pool = whole.part(torch.from_numpy(random.permutation(self.rows)))
            rows = len(pool.targets)
            for start in range(0, max(rows - size, 0) + 1, size):
                yield pool.part(slice(start, start + size), rows / min(size, rows))

    def _outputs(self, features: Any) -> Any:
        first, *later = self._module
        weights = [curves.weights() for curves in first]
        nodes = features @ (weights[0] if len(weights) == 1 else torch.cat(weights))
        for layer in later:
            one, *others = (self._curves_of(nodes, curves) for curves in layer)
            nodes = sum(others, one)
        return nodes

    def _curves_of(self, nodes: Any, curves: Any) -> Any:
        form = self._forms[curves]
        if form is None or len(curves.points) != nodes.shape[1]:
            return curves(nodes)
        return form(curves.weights().view_as(curves.points), nodes)

    @cached_property
    def _torch_loss(self) -> Callable[..., Any]:
        """Torch's own function where it has one, so that the baseline is as quick as can be."""
        if self._loss.is_squared_error:
            return functional.mse_loss
        if isinstance(self._loss, ElementwiseLoss):
            return partial(self._from_graph, self._loss)
        is_binary = self.goal.fitted.network.target.width == 1
        return (
            functional.binary_cross_entropy_with_logits if is_binary else functional.cross_entropy
        )

    def _from_graph(self, loss: ElementwiseLoss, outputs: Any, targets: Any, reduction: str) -> Any:
        """A loss from its expression, on the targets' own scale, in units of the variance."""
        node, target = variable(), variable()
        spreads, means = (torch.from_numpy(each).float() for each in (self._spreads, self._means))
        scale = self.goal.objective.loss.scale
        delta = loss.width_array(len(means)) if isinstance(loss, Huber) else 1  # `error` has 1
        units, worth = torch.tensor(np.array([delta + 0 * scale.means, scale.curvatures])).float()
        bindings = {node: outputs * spreads + means, target: targets * spreads + means}
        bindings = {symbol: own / units for symbol, own in bindings.items()}
        errors = evaluate([loss.error(node, target)], bindings, _TORCH_OPERATIONS)[0]
        errors = errors * ((units / spreads) ** 2 / worth)
        return errors.sum() if reduction == "sum" else errors

    def _error(self, batch: Minibatch) -> Any:
        outputs, targets = self._outputs(batch.features), batch.targets
        is_even = isinstance(batch.shares, float)
        error = self._torch_loss
        if is_even:
            return error(outputs, targets, reduction="sum") * batch.shares
        return (
            error(outputs, targets, reduction="none").view(len(targets), -1) * batch.shares
        ).sum()

    def backward(self, batches: Sequence[Minibatch]) -> float:
        """Set the gradients, and return the objective in units of the targets' variance."""
        for each in self.parameters:
            each.grad = None
        total = 0.0
        for index, batch in enumerate(batches):
            value = self._error(batch)
            if index == 0 and self._regulariser:
                roots, places = self._regulariser
                flat = torch.cat([each.flatten() for each in self.parameters])
                value = value + torch.bmm(roots, flat[places]).square().sum()
            value.backward()
            total += value.item()
        return total


def _picked(column: Any, rows: np.ndarray) -> Any:
    if isinstance(column, np.ndarray):
        return column[rows]
    return type(column)(column.codes[rows], column.categories)


def _joined(batches: Sequence[Minibatch]) -> Minibatch:
    if len(batches) == 1:
        return batches[0]
    features, targets, shares = zip(*batches, strict=True)
    if all(isinstance(each, float) for each in shares) and len(set(shares)) == 1:
        return Minibatch(torch.cat(features), torch.cat(targets), shares[0])
    spread = [torch.ones(len(rows), 1) * each for rows, each in zip(targets, shares, strict=True)]
    return Minibatch(torch.cat(features), torch.cat(targets), torch.cat(spread))

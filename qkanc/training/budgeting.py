"""Spending a budget: the curves, bits and scales that the file leaves out, and the layers too."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from math import isqrt

import numpy as np

from qkanc.base import progress
from qkanc.base.errors import InputError, Place
from qkanc.base.seeds import derive
from qkanc.base.threads import serial_blas
from qkanc.fitting.allocation import Allocation, bits_of, needed_edges
from qkanc.fitting.ensemble import folds_of
from qkanc.fitting.first_sketch import BITS_A_NODE, MOST_FIRST_POINTS, first_sketch, wide_sketch
from qkanc.fitting.thinning import FEWEST_BITS, NODES, Thinning, can_thin, has_thinning_room
from qkanc.language.spec import ModelSpec
from qkanc.lowering.size import MOST_VARIABLES, bqm_variables
from qkanc.model.choice import Choice
from qkanc.model.journal import Journal
from qkanc.model.spending import excess, spent
from qkanc.network.menus import Menus, budgeted
from qkanc.network.network import Network
from qkanc.network.wiring import wire
from qkanc.objective.rows import Rows
from qkanc.packing.layout import stored_spline
from qkanc.packing.prices import TableTariff
from qkanc.training.choosing import allows_trial, chosen_task, member_room, training_loss
from qkanc.training.task import Task

# A default network of more points than this is better than any sketch, if the budget holds it.
_MOST_SKETCHED_POINTS = 1000
# The rows times outputs that a sketch holds, and the fewest rows.
_CELLS, _DEEP_CELLS, _FEWEST_SKETCHED_ROWS = 8192, 2048, 512
# A deep network is thinned gently, through these multiples of the budget. Any network ends with
# some rounds at the budget itself, and a deep one has more cells in those.
_THINNING, _LAST_ROUNDS, _LAST_CELLS = (2, 1.5, 1.2, 1), 2, 4096
# While a table is too large, each further round gets at most this share of the bits.
_RETREAT = 0.99
# Nodes and their curves share the bits, so the best width grows as the square root of the budget.
_BITS_A_SQUARED_NODE = 7
# A held-out fold is cut into groups, whose scatter gives the standard error of a gain. Hidden nodes
# must gain this many standard errors, and folds are added until the gain is so far from that.
_GROUPS, _NEEDED, _CLEAR = 10, 1.0, 2.0
# They must also take the first share off the loss. The second needs no more folds.
_MARGIN, _DECISIVE = 0.02, 0.7


def budgeted_task(
    task: Task,
    model: ModelSpec,
    samples: Mapping[str, np.ndarray],
    with_nodes: Callable[[int], Task] | None,
    exact: bool,
) -> Task:
    """The task within its budget. With `with_nodes`, hidden layers are tried against it.

    `samples` has the sorted values of the inputs whose scales may be chosen. If `exact`, the result
    needs an exact BQM.
    """
    assert model.budget
    budget = model.budget.value
    if budget.is_packed:
        _require_packable(task.network, model.budget.place)
    ample = chosen_task(task, with_nodes) if with_nodes and member_room(task) else task
    wiring = ample.network.wiring
    if wiring.size > _MOST_SKETCHED_POINTS and not exact and not excess(ample.network, budget):
        wiring = wire(wiring.widths, tuple(map(budgeted, wiring.edges)))
        return replace(ample, network=replace(ample.network, wiring=wiring))
    journal, choice = Journal(), None
    with serial_blas, progress.task("Spending the budget"):
        spender = _Spender(task, model.with_layers_of(task.network.widths), samples, exact)
        if with_nodes and allows_trial(task):
            for nodes, needs_thinning in _node_counts(task, budget.most_bits):
                try:
                    deep = _Spender(with_nodes(nodes), model.with_hidden(nodes), samples, exact)
                except InputError:  # the budget holds no such network, and nobody asked for one
                    continue
                if deep.is_thinned or not needs_thinning:
                    choice = _choice(spender, deep, nodes)
                    spender = deep if choice.nodes else spender
                    break
        task = spender.task()
    journal.record("spending the budget", None)
    return replace(task, choice=choice, stages=tuple(journal.stages))


def _require_packable(network: Network, place: Place) -> None:
    """A copy of a hidden curve is as long as its node's range, which only the fit will tell."""
    for edge in network.wiring.edges:
        if edge.layer and any(stored_spline(network, edge, e).is_copy for e in edge.curve.parts):
            message = f"a budget in bytes cannot count `{edge.curve}` after the first layer"
            raise InputError(message, place, "use `bezier`, or a `bspline` of degree 1 to 3")


def _node_counts(task: Task, bits: int) -> Iterator[tuple[int, bool]]:
    """The hidden nodes that are worth a trial, the best first, and whether they must be thinned."""
    channels, outputs = task.network.wiring.widths
    if bits >= FEWEST_BITS and outputs <= NODES and has_thinning_room(task.network.wiring):
        yield NODES, True
    most = min(bits // (BITS_A_NODE * outputs), MOST_FIRST_POINTS // (2 * channels + 4 * outputs))
    nodes = min(max(isqrt(bits // _BITS_A_SQUARED_NODE), outputs), most, NODES)
    if nodes >= outputs:
        yield nodes, False


def _choice(plain: "_Spender", deep: "_Spender", nodes: int) -> Choice:
    """The hidden nodes, if their gain on held-out rows is more than chance."""
    losses = np.zeros((2, 0))
    for fold in zip(plain.held_out_losses(), deep.held_out_losses(), strict=True):
        losses = np.hstack([losses, fold])
        if not np.isfinite(losses).all():
            return Choice(0)
        gains = losses[0] - losses[1]
        error = gains.std(ddof=1) / np.sqrt(len(gains))
        lead = gains.mean() - max(_NEEDED * error, _MARGIN * losses[0].mean())
        if abs(lead) >= _CLEAR * error or (
            lead > 0 and gains.mean() > _DECISIVE * losses[0].mean()
        ):
            break
    errors = losses.mean(axis=1) ** (0.5 if plain.is_squared_error else 1)
    return Choice(nodes if lead > 0 else 0, tuple(zip((0, nodes), errors.tolist(), strict=True)))


class _Spender:
    """Spends the budget on one task's layers, by a sketch on a sample of its training rows."""

    def __init__(
        self, task: Task, model: ModelSpec, samples: Mapping[str, np.ndarray], exact: bool
    ) -> None:
        assert model.budget
        self._task, self._exact, self._place = task, exact, model.budget.place
        self._budget = budget = model.budget.value
        self._menus = Menus.of(task.network, model, samples, budget, exact)
        if budget.is_packed:
            self._menus = replace(self._menus, tariff=TableTariff.of(self._menus))
        self.is_thinned = budget.most_bits >= FEWEST_BITS and not exact and can_thin(self._menus)
        self._least = self._fewest_bits()
        spread = task.cluster.map if task.cluster else None
        sample = task.sets["train"].sample(_CELLS / task.training_rows, spread)
        self._loss = training_loss(replace(task, network=self._menus.network), sample)
        ((rows, _),) = self._loss.stretches()
        self._rows = replace(rows, targets=self._loss.scale.fenced(rows.targets))
        self.is_squared_error = self._loss.per_row.is_squared_error
        self._tried: list[Allocation] = []

    def _fewest_bits(self) -> int:
        """The bits of the smallest model that the file allows. Raise if it exceeds the budget."""
        menus, budget, needed = self._menus, self._budget, needed_edges(self._menus)
        forms = [menu.cheapest if at in needed else None for at, menu in enumerate(menus.each)]
        smallest = menus.network_of(forms)[0]
        self._smallest = smallest
        if self._exact:
            replace(self._task, network=smallest).require_bqm(self._place)
        if (size := spent(smallest, budget)) <= budget.limit:
            return bits_of(menus, needed)
        is_declared = any(m.is_required or not m.edge.chooses_bits for m in menus.each)
        what = "what the file declares" if is_declared else "the smallest model"
        ways = ["declare fewer curves, points or bits"] * is_declared
        ways += ["use one layer"] * (smallest.wiring.depth > 1)
        enough = f"bytes({size})" if budget.is_packed else f"bits({smallest.wiring.bit_count})"
        ways += [f"write `{enough}` or more"]
        message = (
            f"{what} takes at least {size:,} {budget.unit}, and `{budget}` allows {budget.limit:,}"
        )
        raise InputError(message, self._place, ", or ".join(ways))

    def held_out_losses(self) -> Iterator[list[float]]:
        """For each fold, the losses on groups of rows that took no part, with the rounding."""
        rows, folds = self._rows, folds_of(len(self._rows.weights), self._task.recipe.seed)
        for trained, held in folds[: 1 + len(folds) // 2]:
            self._tried.append(allocation := self._allocated(rows.at(trained)))
            sketch, losses = allocation.sketch, []
            rounding, usual = sketch.rounding_cost(), rows.weights[held].sum() / _GROUPS
            for group in (held[first::_GROUPS] for first in range(_GROUPS)):
                if weight := rows.weights[group].sum():
                    sketch.take(rows.at(group))
                losses.append((sketch.value() + rounding) * weight / usual)
            yield losses

    def task(self) -> Task:
        """The task with its chosen network, and a deep one with the sketch as its start."""
        tried, bits = self._tried or [self._allocated(self._rows)], self._budget.most_bits
        for each in tried:
            cells = _LAST_CELLS if each.sketch.is_deep else _CELLS
            each.sketch.take(self._rows if self.is_thinned else self._drawn(self._rows, cells))
        allocation = min(tried, key=lambda each: each.sketch.value() + each.sketch.rounding_cost())
        sketch = allocation.sketch
        for _ in range(_LAST_ROUNDS):
            bits = self._allowance(allocation)
            allocation.round(bits, rescales=not sketch.is_deep)
        network, order = self._menus.network_of(sketch.forms)
        while self._has_too_many_variables(network) and bits > self._least:
            bits = max(min(bits, network.wiring.bit_count) * 4 // 5, self._least)
            allocation.round(bits)
            network, order = self._menus.network_of(sketch.forms)
        while self._budget.is_packed and excess(network, self._budget):
            if bits <= self._least:
                return replace(self._task, network=self._smallest)
            bits = max(min(self._allowance(allocation), int(bits * _RETREAT)), self._least)
            allocation.round(bits, rescales=False)
            network, order = self._menus.network_of(sketch.forms)
        wiring, points = network.wiring, sketch.all_points()
        # A sketch knows nothing of shapes and declared ranges.
        if not sketch.is_deep or wiring.chains or any(each.span for each in wiring.encodings):
            return replace(self._task, network=network)
        start = np.empty(wiring.size)
        for places, index in zip(wiring.points, order, strict=True):
            start[places] = points[index]
        return replace(self._task, network=network, start=start)

    def _allowance(self, allocation: Allocation) -> int:
        """The bits for the next round. A table's prices are estimates, so its last size tells."""
        if not self._budget.is_packed:
            return self._budget.limit
        size = spent(self._menus.network_of(allocation.sketch.forms)[0], self._budget)
        return max(allocation.spent + 8 * (self._budget.limit - size), self._least)

    def _has_too_many_variables(self, network: Network) -> bool:
        most = self._budget.limit if self._budget.needs_exact_bqm else MOST_VARIABLES
        return self._exact and bqm_variables(network.wiring) > most

    def _allocated(self, rows: Rows) -> Allocation:
        """A new allocation on these rows, but for its last rounds."""
        limit, seed = self._budget.most_bits, derive(self._task.recipe.seed, len(self._tried))
        is_deep = self._menus.network.wiring.depth > 1
        if self.is_thinned:
            sketch = wide_sketch(self._menus, rows, self._loss, limit, seed)
            thinning = Thinning(sketch, self._task.training_rows, seed)
            thinning.descend(limit)
            return thinning
        rows = self._drawn(rows, _DEEP_CELLS if is_deep else _CELLS)
        sketch = first_sketch(self._menus, rows, self._loss, limit, seed)
        allocation = Allocation(sketch, self._task.training_rows)
        for turn, times in enumerate(_THINNING if is_deep else (1, 1)):
            allocation.round(int(times * limit), rescales=turn < 2)
        return allocation

    def _drawn(self, rows: Rows, cells: int) -> Rows:
        """About as many of these rows as fill so many cells."""
        count = max(cells // self._menus.network.wiring.widths[-1], _FEWEST_SKETCHED_ROWS)
        is_long = len(rows.weights) > 1.25 * count
        return rows.drawn(rows.weight / count, rows.moments, seed=0) if is_long else rows

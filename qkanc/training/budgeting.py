"""Spending a budget: the curves, bits and scales that the file leaves out, and the layers too."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from qkanc.base import progress
from qkanc.base.errors import InputError
from qkanc.base.threads import serial_blas
from qkanc.fitting.allocation import Allocation, bits_of, needed_edges
from qkanc.fitting.ensemble import folds_of
from qkanc.fitting.first_sketch import BITS_A_NODE, MOST_FIRST_POINTS, first_sketch
from qkanc.language.spec import ModelSpec
from qkanc.lowering.size import MOST_VARIABLES, bqm_variables
from qkanc.model.choice import Choice
from qkanc.model.journal import Journal
from qkanc.model.spending import spent
from qkanc.network.menus import Menus, budgeted
from qkanc.network.network import Network
from qkanc.network.wiring import wire
from qkanc.objective.rows import Rows
from qkanc.training.choosing import allows_trial, chosen_task, member_room, training_loss
from qkanc.training.task import Task

# A default network of more points than this is better than any sketch, if the budget holds it.
_MOST_SKETCHED_POINTS = 1000
# The rows times outputs that a sketch holds, and the fewest rows.
_CELLS, _DEEP_CELLS, _FEWEST_SKETCHED_ROWS = 8192, 2048, 512
# The multiples of the budget in each round. A deep network is thinned gently.
_ROUNDS: tuple[float, ...] = 1, 1, 1, 1
_DEEP_ROUNDS: tuple[float, ...] = 2, 1.5, 1.2, 1, 1
# The hidden layers that may be tried. One is skipped if a wider one is, and its nodes would have
# more bits each than they can use.
_NODES, _AMPLE_BITS_A_NODE = (1, 2, 3, 5, 8), 64
# More nodes are taken only if they lower the held-out error by this share.
_MARGIN = 0.02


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
    limit = model.budget.value.limit
    ample = chosen_task(task, with_nodes) if with_nodes and member_room(task) else task
    wiring = ample.network.wiring
    if wiring.size > _MOST_SKETCHED_POINTS and wiring.bit_count <= limit and not exact:
        wiring = wire(wiring.widths, tuple(map(budgeted, wiring.edges)))
        return replace(ample, network=replace(ample.network, wiring=wiring))
    journal, choice = Journal(), None
    with serial_blas, progress.task("Spending the budget"):
        spenders = {0: _Spender(task, model.with_layers_of(task.network.widths), samples, exact)}
        if with_nodes and (counts := _node_counts(task, limit)):
            for count in counts:
                spenders[count] = _Spender(
                    with_nodes(count), model.with_hidden(count), samples, exact
                )
            choice = _choice({nodes: each.held_out_error() for nodes, each in spenders.items()})
        task = spenders[choice.nodes if choice else 0].task()
    journal.record("spending the budget", None)
    return replace(task, choice=choice, stages=tuple(journal.stages))


def _node_counts(task: Task, bits: int) -> list[int]:
    channels, outputs = task.network.wiring.widths
    most = min(bits // (BITS_A_NODE * outputs), MOST_FIRST_POINTS // (2 * channels + 4 * outputs))
    counts = [count for count in _NODES if outputs <= count <= most and allows_trial(task)]
    return [count for count in counts if bits <= _AMPLE_BITS_A_NODE * count] or counts[-1:]


def _choice(errors: Mapping[int, float]) -> Choice:
    tried = {nodes: error for nodes, error in errors.items() if error < np.inf}
    enough = min(tried.values(), default=0) * (1 + _MARGIN)
    return Choice(
        next((nodes for nodes in tried if tried[nodes] <= enough), 0), tuple(tried.items())
    )


class _Spender:
    """Spends the budget on one task's layers, by a sketch on a sample of its training rows."""

    def __init__(
        self, task: Task, model: ModelSpec, samples: Mapping[str, np.ndarray], exact: bool
    ) -> None:
        assert model.budget
        self._task, self._exact, self._place = task, exact, model.budget.place
        self._budget = budget = model.budget.value
        self._menus = Menus.of(task.network, model, samples, budget.most_bits_a_point, exact)
        self._least = self._fewest_bits()
        spread = task.cluster.map if task.cluster else None
        sample = task.sets["train"].sample(_CELLS / task.training_rows, spread)
        self._loss = training_loss(replace(task, network=self._menus.network), sample)
        ((self._rows, _),) = self._loss.stretches()
        self._allocation: Allocation | None = None

    def _fewest_bits(self) -> int:
        """The bits of the smallest model that the file allows. Raise if it exceeds the budget."""
        menus, budget, needed = self._menus, self._budget, needed_edges(self._menus)
        forms = [menu.cheapest if at in needed else None for at, menu in enumerate(menus.each)]
        smallest = menus.network_of(forms)[0]
        if self._exact:
            replace(self._task, network=smallest).require_bqm(self._place)
        if (size := spent(smallest.wiring, budget)) <= budget.limit:
            return bits_of(menus, needed)
        is_declared = any(m.is_required or not m.edge.chooses_bits for m in menus.each)
        what = "what the file declares" if is_declared else "the smallest model"
        ways = ["declare fewer curves, points or bits"] * is_declared
        ways += ["use one layer"] * (smallest.wiring.depth > 1)
        ways += [f"write `bits({smallest.wiring.bit_count})` or more"]
        message = (
            f"{what} takes at least {size:,} {budget.unit}, and `{budget}` allows {budget.limit:,}"
        )
        raise InputError(message, self._place, ", or ".join(ways))

    def held_out_error(self) -> float:
        """The error on a fold that took no part in the choice, with the predicted rounding."""
        trained, held = folds_of(len(self._rows.weights), self._task.recipe.seed)[0]
        sketch = self._allocated(self._rows.at(trained)).sketch
        rounding = sketch.rounding_cost()
        sketch.take(self._rows.at(held))
        return (sketch.value() + rounding) ** (0.5 if sketch.loss.is_squared_error else 1)

    def task(self) -> Task:
        """The task with its chosen network, and a deep one with the sketch as its start."""
        allocation = self._allocated(self._rows)
        sketch, bits = allocation.sketch, self._budget.limit
        network, order = self._menus.network_of(sketch.forms)
        while self._has_too_many_variables(network) and bits > self._least:
            bits = max(min(bits, network.wiring.bit_count) * 4 // 5, self._least)
            allocation.round(bits)
            network, order = self._menus.network_of(sketch.forms)
        wiring, points = network.wiring, sketch.all_points()
        # A sketch knows nothing of shapes and declared ranges.
        if not sketch.is_deep or wiring.chains or any(each.span for each in wiring.encodings):
            return replace(self._task, network=network)
        start = np.empty(wiring.size)
        for places, index in zip(wiring.points, order, strict=True):
            start[places] = points[index]
        return replace(self._task, network=network, start=start)

    def _has_too_many_variables(self, network: Network) -> bool:
        most = self._budget.limit if self._budget.needs_exact_bqm else MOST_VARIABLES
        return self._exact and bqm_variables(network.wiring) > most

    def _allocated(self, rows: Rows) -> Allocation:
        """The allocation on these rows. A deep one that a trial left needs only its last rounds."""
        wiring, limit = self._menus.network.wiring, self._budget.limit
        cells, rounds = (_CELLS, _ROUNDS) if wiring.depth == 1 else (_DEEP_CELLS, _DEEP_ROUNDS)
        count = max(cells // wiring.widths[-1], _FEWEST_SKETCHED_ROWS)
        if len(rows.weights) > 1.25 * count:
            rows = rows.drawn(rows.weight / count, rows.moments, seed=0)
        if self._allocation and wiring.depth > 1:
            self._allocation.sketch.take(rows)
            rounds = rounds[-2:]
        else:
            sketch = first_sketch(self._menus, rows, self._loss, limit, self._task.recipe.seed)
            self._allocation = Allocation(sketch)
        self._allocation.share = min(len(rows.weights) / self._task.training_rows, 1)
        for times in rounds:
            self._allocation.round(int(times * limit))
        return self._allocation

"""The task of an approximate update or merge: the old rows are made up from the model's memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from qkanc.base.seeds import derive
from qkanc.data import Selection
from qkanc.losses.robust import RobustLoss
from qkanc.model.fitted import Fitted
from qkanc.model.ledger import Ledger
from qkanc.model.memory import Memory
from qkanc.network.network import Network
from qkanc.objective.rehearsal import Anchor, RehearsalLoss
from qkanc.objective.rows import Rows, rows_of
from qkanc.objective.streamed_loss import MOST_CELLS_CACHED, cells_of
from qkanc.retraining.recollection import Recollection
from qkanc.statistics.sketch import Bins, Sketch
from qkanc.training.reading import target_scale
from qkanc.training.remembering import sketched
from qkanc.training.task import Task


def scaled(network: Network, rows: Selection, weight: str | None, count: int) -> Rows:
    """A batch of `count` rows in memory: all of them, or a sample of too long a one."""
    share, parts = MOST_CELLS_CACHED / 2 / max(cells_of(network, count), 1), []
    for table in rows.batches():
        parts.append(own := rows_of(network, table, weight))
        if share < 1 and table.rows:
            parts[-1] = own.drawn(own.weight / (share * table.rows), own.moments, len(parts))
    return Rows.joined(parts)


def rehearsal_task(
    task: Task, fitted: Fitted, ledger: Ledger, new: Mapping[str, Sequence[Rows]]
) -> Task:
    """The task, with a loss over the `new` rows and the model's old ones that the ledger holds."""
    assert fitted.memory
    network, recipe, memory = task.network, task.recipe, fitted.memory
    old, seed = (
        Recollection(fitted, network),
        derive(recipe.seed, ledger.totals["train"].fingerprint),
    )
    sets, made_up, sketches, shares, entropy = {}, {}, {}, {}, 0.0
    for term in recipe.errors:
        name, totals = str(term.set), ledger.totals[str(term.set)]
        parts = list(new.get(name, ()))
        share = shares[name] = 1 - sum(each.weight for each in parts) / totals.weight
        sketch = sketches[name] = old.sketches.get(name, Sketch.empty(old.bins))
        if parts:
            share = shares[name] = share if share > 1e-9 else 0.0
            sketches[name] = sketched(
                sketch, old.bins, Rows.joined(parts), 1 - share, totals.effective_rows
            )
        count = sum(len(each.weights) for each in parts)
        if share:
            rows, value = old.rows(
                name, share * totals.weight, share * totals.effective_rows, 1 - share, seed
            )
            parts, entropy = [*parts, rows], entropy + (term.weight or 0) * share * value
        sets[name] = Rows.joined(parts)
        made_up[name] = np.arange(len(sets[name].weights)) >= count
    train = task.statistics["train"]
    task = replace(
        task,
        network=_with_shares(network, sketches.get("train"), old.bins),
        statistics={},
        memory=Memory(task.statistics, sketches, memory.offsets, memory.loss, memory.styles),
    )
    share = shares.get("train", max(shares.values()))
    terms = [term for term in recipe.errors if term.weight]
    is_robust = isinstance(recipe.loss, RobustLoss)
    anchor = Anchor(
        old.points,
        memory.loss,
        old.weights(),
        share,
        memory.counts["train"].effective_rows,
        train.effective_rows,
        max(train.tally.rows - ledger.totals["train"].copies, 1),
    )
    loss = RehearsalLoss(
        network,
        [(term.weight or 0, sets[str(term.set)]) for term in terms],
        recipe.loss,
        # Sums cannot tell wild targets from the rest.
        target_scale(network, recipe, sets[str(terms[0].set)] if is_robust else train),
        np.concatenate([made_up[str(term.set)] for term in terms]),
        anchor,
        share * memory.loss - entropy,
    )
    return replace(task, loss=loss)


def _with_shares(network: Network, sketch: Sketch | None, bins: Bins) -> Network:
    """The network, with its classes' shares of the rows in this sketch."""
    if sketch is None or not any(each.shares for each in network.inputs):
        return network
    parts = np.split(sketch.shares.sum(axis=0, dtype=float), bins.starts[1:-1])
    shares = {
        e.name: tuple((p / p.sum()).tolist())
        for e, p in zip(network.declared_inputs, parts, strict=False)  # cycles come last
    }
    inputs = (replace(e, shares=shares[e.name]) if e.shares else e for e in network.inputs)
    return replace(network, inputs=tuple(inputs))

"""Reads the rows of an update: divides them by the model's holdouts, and sums them."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.data import Kind, Selection, Source, Table
from qkanc.data.rows import take
from qkanc.data.sampling import watched
from qkanc.data.selection import LARGEST
from qkanc.data.source import ROW_NUMBER, MemorySource, RowRange
from qkanc.fitting.held_out import UPDATE_ROWS
from qkanc.model.batches import Batch
from qkanc.model.counting import counts_of
from qkanc.model.hashing import Hasher
from qkanc.model.ledger import Ledger, goes_by_position
from qkanc.model.recipe import WildValues
from qkanc.model.sets import counted_rows, hold_out, labelled_rows
from qkanc.network.network import Network
from qkanc.network.rows import target_columns
from qkanc.statistics.cluster import Cluster, collect_on
from qkanc.statistics.totals import Totals

_ROWS_LOOKED_AT = 63


class Intake:
    """One source's rows, to add to or remove from the set `name`. `rows` has each set's share."""

    def __init__(self, ledger: Ledger, name: str, source: Source, cluster: Cluster | None) -> None:
        self._ledger, self._name, self.source, self._cluster = ledger, name, source, cluster
        self.rows: dict[str, Selection] = {}
        self.place = Place(source.label)

    def read(self, first_row: int, centres: np.ndarray | None = None) -> Batch:
        """Sum the rows about these centres, or else about ones that are near their targets."""
        network, recipe = self._ledger.network, self._ledger.recipe
        divided = recipe if self._name == "train" else replace(recipe, holdouts=())
        counted = first_row * any(each.pick == "every" for each in divided.holdouts)
        shares = hold_out(self.source, divided, network.input_kinds | network.target_kinds, counted)
        self.rows = {
            self._name if name == "train" else name: self._labelled(share)
            for name, share in shares.items()
        }
        if "train" in self.rows and not network.target.labels:
            self.rows["train"] = watched(self.rows["train"], UPDATE_ROWS)
        centres = self._near_centres() if centres is None else centres
        sets = {name: self._sum(rows, centres, self._cluster) for name, rows in self.rows.items()}
        if not any(each.tally.rows for each in sets.values()):
            message = f"no row has a value for `{'` and `'.join(network.target.names)}`"
            if recipe.weight:
                message += f" and a weight `{recipe.weight}` above 0"
            hint = "give rows whose target is filled in"
            if wild := [value for own in recipe.wild_targets.values() for value in own]:
                message += f", other than wild ones such as {wild[-1]:g}"
                hint = "correct the targets; if they are right, train again with all the rows"
            raise InputError(message, self.place, hint)
        return Batch(sets, counted if goes_by_position(self._name, recipe) else None)

    def totals_of(self, table: Table, centres: np.ndarray) -> Totals:
        """The totals of a table that holds a few of the rows."""
        columns = list(table.columns.values()).__getitem__
        source = MemorySource("the rows", tuple(table.columns), table.rows, columns, table.locate)
        return self._sum(self._labelled(source), centres, None)

    def hashed_tables(self) -> Iterator[tuple[str, Table, np.ndarray]]:
        """All the rows, a table at a time, with their set and their hashes."""
        for name, rows in self.rows.items():
            yield from ((name, table, self._hasher.hashes(table)) for table in rows.batches())

    def undivided(self) -> Selection:
        return self.rows[self._name] if len(self.rows) == 1 else self._labelled(self.source)

    @cached_property
    def marks(self) -> tuple[int, int]:
        """The rows' fingerprint and count, which are quicker to find than their statistics."""
        found = [
            (int(own.sum()), len(own))
            for own in map(self._hasher.hashes, self.undivided().batches())
        ]
        return sum(each[0] for each in found) % 2**64, sum(each[1] for each in found)

    def first_hashes(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The hashes and row numbers of the first `count` rows that have a target."""
        network, hashes, numbers = self._ledger.network, [], []
        kinds: dict[str, Kind] = {
            **network.input_kinds,
            **network.target_kinds,
            ROW_NUMBER: "number",
        }
        rows = counted_rows(
            RowRange(self.source),
            kinds,
            network.target.names,
            self._ledger.recipe.weight,
            self._wild,
        )
        for table in rows.batches():
            hashes.append(self._hasher.hashes(first := take(table, range(table.rows)[:count])))
            numbers.append(np.asarray(first.columns[ROW_NUMBER], int))
            if (count := count - table.rows) <= 0:
                break
        return np.concatenate(hashes), np.concatenate(numbers)

    def of_rows(self, start: int, stop: int = 2**62) -> "Intake":
        return Intake(self._ledger, self._name, RowRange(self.source, start, stop), self._cluster)

    def under(self, network: Network) -> "Intake":
        """The same rows, as another network reads them."""
        (ledger := copy(self._ledger)).network = network
        return Intake(ledger, self._name, self.source, self._cluster)

    @property
    def path(self) -> str:
        """The first file that the rows come from, or "" if they are in memory."""
        return self.undivided().files[0]

    def by_file(self) -> list["Intake"]:
        files = self.source.files()
        return (
            [self]
            if len(files) < 2
            else [Intake(self._ledger, self._name, each, self._cluster) for each in files]
        )

    @property
    def _hasher(self) -> Hasher:
        return Hasher(self._ledger.network, self._ledger.recipe)

    def _labelled(self, source: Source) -> Selection:
        return labelled_rows(self._ledger.network, source, self._ledger.recipe.weight, self._wild)

    @property
    def _wild(self) -> WildValues:
        return self._ledger.recipe.wild_targets if self._name == "train" else {}

    def _sum(self, rows: Selection, centres: np.ndarray, cluster: Cluster | None) -> Totals:
        network, recipe = self._ledger.network, self._ledger.recipe
        network = replace(network, target=replace(network.target, centres=tuple(centres.tolist())))
        if not self._ledger.is_exact:
            return Totals.of(
                counts_of(cluster, network, recipe, rows, recipe.weight, True), centres
            )
        totals = Totals.of(collect_on(cluster, network, rows, recipe.weight), centres)
        if self._hasher.is_as_kernels:
            return totals
        # The kernels hash by the present categories and fences, so hash again.
        work = self._hasher.fingerprint
        fingerprint = sum(cluster.map(work, rows.parts())) if cluster else work(rows)
        return replace(totals, fingerprint=fingerprint % 2**64)

    def _near_centres(self) -> np.ndarray:
        """The ledger's centres, or the first targets' median for an output whose centre is far."""
        centres, target = self._ledger.centres.copy(), self._ledger.network.target
        if target.labels:
            return centres
        # The sums check every cell, so a look at a few need not.
        takes_any = target.sign == "any" and not target.is_logged
        trusted = ((takes_any and rows.unchecked()) or rows for rows in self.rows.values())
        table = next((table for rows in trusted for table in rows.batches()), None)
        for output in range(target.width if table else 0):
            assert table
            first = np.sort(target_columns(target, table)[output][:_ROWS_LOOKED_AT])
            low, middle, high = (first[len(first) * quarter // 4] for quarter in (1, 2, 3))
            if np.abs(first).max() < LARGEST and abs(middle - centres[output]) > 2 * (high - low):
                centres[output] = middle
        return centres

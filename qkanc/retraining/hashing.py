"""The hashes of single rows. Those of a batch add up to its fingerprint."""

from collections.abc import Iterator
from dataclasses import dataclass
from zlib import crc32

import numpy as np

from qkanc.data import Selection, Table
from qkanc.kernels.emitter import LANES
from qkanc.kernels.jit import address
from qkanc.kernels.scaler import BoundColumns, Scaler
from qkanc.kernels.strips import Moving, Strips
from qkanc.model.recipe import Recipe
from qkanc.network.network import Input, Network, spell
from qkanc.network.rows import channel_columns, target_columns, weight_column
from qkanc.network.scaling import shifted

_BLOCK_ROWS = 1 << 13


@dataclass(frozen=True)
class Hasher:
    """A category is hashed by its index at the first compile, or by its text if it came later.

    So a row keeps its hash while the model gains categories.
    """

    network: Network
    recipe: Recipe

    def hashes(self, table: Table) -> np.ndarray:
        """Each row is scaled as a strip of its own, and adds to a tally of its own."""
        bound, tallies = self._bound(table), np.zeros((table.rows, 2), np.uint64)
        kernel, (*arguments, _) = bound.call(np.empty((bound.arguments[2], LANES)), tallies)
        own_tally = Moving(address(tallies), by_first=tallies.strides[0])
        Strips([(kernel, [*arguments, own_tally])], 1).run(0, table.rows)
        return tallies[:, 1]

    def fingerprint(self, rows: Selection, most: int = 2**62) -> int:
        """Of all these rows, or of the first so many."""
        return sum(self._block_fingerprints(rows, most)) % 2**64

    def _block_fingerprints(self, rows: Selection, most: int) -> Iterator[int]:
        for table in rows.batches():
            bound, count = self._bound(table), min(table.rows, most)
            for start in range(0, count, _BLOCK_ROWS):
                yield int(bound.scale(start, min(start + _BLOCK_ROWS, count))[1][1])
            if not (most := most - count):
                return

    def _bound(self, table: Table) -> BoundColumns:
        network, weight = self.network, self.recipe.weight
        columns = channel_columns(network, table)
        for at, channel in enumerate(network.channels):
            if (codes := self._lasting_codes(network.inputs[channel.input])) is not None:
                columns[at] = codes[np.nan_to_num(columns[at], nan=-1).astype(int)]
        columns += target_columns(network.target, table)
        columns += [weight_column(weight, table)] if weight else []
        return Scaler([shifted()] * len(columns)).bind(columns)

    def _lasting_codes(self, column: Input) -> np.ndarray | None:
        """For each category and then for an empty cell. None where the indices have not moved."""
        if not (late := self.recipe.late_categories.get(column.name)):
            return None
        is_late = np.isin(column.categories, late)
        texts = [-1.0 - crc32(spell(each).encode(errors="replace")) for each in column.categories]
        return np.append(np.where(is_late, texts, np.cumsum(~is_late) - 1), np.nan)

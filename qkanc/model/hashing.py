"""The hashes of single rows. Those of a batch add up to its fingerprint."""

from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np

from qkanc.data import Selection, Table
from qkanc.kernels.scaler import Scaler
from qkanc.model.recipe import Recipe
from qkanc.network.network import Input, Network, spell
from qkanc.network.rows import channel_columns, target_columns, weight_column
from qkanc.network.scaling import shifted


@dataclass(frozen=True)
class Hasher:
    """Hashes rows so that a row keeps its hash when the model gains categories or its fences move.

    A category is hashed by its index at the first compile, or by its text if it came later.
    """

    network: Network
    recipe: Recipe

    @property
    def is_as_kernels(self) -> bool:
        """Whether the kernels that sum the rows give them these hashes too."""
        moved = (each.growth and each.growth.fence != each.fence for each in self.network.inputs)
        return not (self.recipe.late_categories or any(moved))

    def fingerprint(self, rows: Selection) -> int:
        return sum(int(self.hashes(table).sum()) for table in rows.batches()) % 2**64

    def hashes(self, table: Table) -> np.ndarray:
        network, weight = self.network, self.recipe.weight
        inputs = (replace(e, fence=e.growth.fence) if e.growth else e for e in network.inputs)
        columns = channel_columns(replace(network, inputs=tuple(inputs)), table)
        for at, channel in enumerate(network.channels):
            if (codes := self._lasting_codes(network.inputs[channel.input])) is not None:
                columns[at] = codes[np.nan_to_num(columns[at], nan=-1).astype(int)]
        columns = columns[: sum(not each.marks_empty for each in network.channels)]
        columns += target_columns(network.target, table)
        columns += [
            weight_column(name, table) for name in (weight, network.target.exposure) if name
        ]
        return Scaler([shifted()] * len(columns)).bind(columns).hashes()

    def _lasting_codes(self, column: Input) -> np.ndarray | None:
        """The value to hash for each category, then for an empty cell; None if none was added."""
        if not (late := self.recipe.late_categories.get(column.name)):
            return None
        is_late = np.isin(column.categories, late)
        texts = [-1.0 - crc32(spell(each).encode(errors="replace")) for each in column.categories]
        return np.append(np.where(is_late, texts, np.cumsum(~is_late) - 1), np.nan)

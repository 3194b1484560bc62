"""Dividing a source into folds, for cross-validation."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np

from qkanc.data.holdout import Division, Pick, Rule, SideSource, hash_rows, hashed_columns
from qkanc.data.source import PiecedSource
from qkanc.data.table import Column, Kind, Source

# At random; at random, but with equal rows together; or each fold after all that it is trained on,
# or before it, in a table whose newest rows are at the top.
Dealing = Literal["random", "grouped", "in order", "in reverse"]
# The end of the table that has the newest rows.
NEWEST: dict[Dealing, Pick] = {"in order": "last", "in reverse": "first"}


@dataclass(frozen=True)
class _Even(Rule):
    """Each run of as many rows as there are sides gives one to each, from a random start."""

    def sides(self, values: dict[str, Column], rows: range, total: int) -> np.ndarray:
        runs, places = np.divmod(np.arange(rows.start, rows.stop), count := len(self.picks) + 1)
        starts = hash_rows({"run": runs.astype(float)}, len(rows), self.seed) % np.uint64(count)
        return ((places + starts.astype(int)) % count).astype(np.int8)


def folds(
    source: Source, count: int, dealing: Dealing, seed: int, columns: Mapping[str, Kind | None]
) -> Iterator[tuple[Source, Source]]:
    """For each fold, the rows to train on and the rows to score. Equal rows agree in `columns`.

    In order, the rows are cut into one part more than `count`, and the oldest is never scored.
    """
    assert isinstance(source, PiecedSource)
    parts = count + (dealing in NEWEST)
    shares = (Fraction(1, parts),) * (parts - 1)
    pick: Pick = "random" if dealing == "grouped" else NEWEST.get(dealing, "last")
    hashed = hashed_columns(source, columns) if dealing == "grouped" else {}
    kind = _Even if dealing == "random" else Rule
    division = Division(source, kind(shares, (pick,) * len(shares), hashed, seed, 0))
    for side in range(parts - count, parts):
        others = range(side) if dealing in NEWEST else set(range(parts)) - {side}
        yield SideSource(division, *others), SideSource(division, side)

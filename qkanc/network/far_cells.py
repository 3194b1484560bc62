"""Finds input cells that lie far from all the others, such as typing errors and -999."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import exp, inf, sqrt

import numpy as np

from qkanc.base.days import iso_of_days
from qkanc.base.errors import Diagnostic, Place
from qkanc.data import NumberSummary, Selection, Survey, Table
from qkanc.network.network import Input, Network, spell
from qkanc.network.scaling import Scaling, continued

# A far cell is this many times as distant as the last usual one, or more if the tail is heavy: so
# much more that the tail would leave such a gap once in exp(_SURPRISE) columns.
_LEAST_RATIO, _SURPRISE = 3.0, 10.0
_FEWEST_ROWS = 12
# Beyond these shares, far cells are a group of rows in their own right.
_MOST_VARIED, _MOST_ALIKE = 0.02, 0.05
# A constant has no width to judge later cells by, so its size stands in, or 1, times this.
_WIDTH_OF_A_CONSTANT = 50
_MOST_KEPT = 256


@dataclass
class _Side:
    """One end of a column. Values are multiplied by `sign`, so that the far ones are the greatest.

    Distances count from `anchor`. `end` is the last value within `limit`, and `nearest` the first
    beyond it, which is in the row at `place`.
    """

    sign: int
    anchor: float
    ratio: float
    limit: float
    end: float = -inf
    nearest: float = inf
    count: int = 0
    place: Place | None = None

    def read(self, table: Table, name: str) -> None:
        cells = self.sign * np.asarray(table.columns[name])
        far = np.flatnonzero(cells >= self.limit)
        if len(far) and cells[row := int(far[cells[far].argmin()])] < self.nearest:
            self.nearest, self.place = float(cells[row]), table.locate(row)
        cells[far], self.count = -inf, self.count + len(far)
        self.end = float(np.fmax.reduce(cells, initial=self.end))

    @property
    def is_apart(self) -> bool:
        """Whether all the rows leave a gap, and not only the sample."""
        reach = (self.end - self.anchor) * sqrt(self.ratio)
        return self.count > 0 and self.nearest - self.anchor > reach


@dataclass(frozen=True)
class FarCells:
    """A column's `summary` without its far cells, and a `fence` halfway between them and it."""

    summary: NumberSummary
    fence: tuple[float, float]
    sides: tuple[_Side, ...]

    def notes(self, column: Input, is_clamped: bool) -> Iterable[Diagnostic]:
        name, usual, is_date = column.name, column.span, column.kind == "date"
        domain = f'{name} in ["FIRST", "LAST"]: date' if is_date else f"{name} in [LOW, HIGH]"
        for side in self.sides:
            value, others = (
                (iso_of_days if is_date else spell)(side.sign * side.nearest),
                side.count - 1,
            )
            more = f" and as far out in {others:,} more row{'s' * (others > 1)}" * (others > 0)
            fate = "clamped, to keep its `shape`" if is_clamped else "taken as empty"
            yield Diagnostic(
                f"`{name}` is {value} here{more}, far from its other values in {usual}; "
                f"such cells are {fate}",
                side.place,
                f"correct or empty them; if they are right, declare `{domain}`",
            )


def far_cells(names: Iterable[str], survey: Survey, rows: Selection) -> dict[str, FarCells]:
    """Those of these columns that have far cells. Rows are read only if the survey shows a gap."""
    summaries = {n: own for n in names if isinstance(own := survey.columns[n], NumberSummary)}
    suspects = {name: sides for name, own in summaries.items() if (sides := _suspects(own))}
    for table in rows.batches() if suspects else ():
        for name, sides in suspects.items():
            for side in sides:
                side.read(table, name)
    return {
        name: _without(summaries[name], apart)
        for name, sides in suspects.items()
        if (apart := tuple(side for side in sides if side.is_apart))
    }


def _suspects(summary: NumberSummary) -> list[_Side]:
    sample = summary.sample
    if len(sample) < _FEWEST_ROWS:
        return []
    # Most columns end soon after their usual values, which takes next to no time to see.
    outer = 1 + int(_MOST_ALIKE * len(sample))
    low, high = sample.item(outer), sample.item(-1 - outer)
    if max(low - summary.low, summary.high - high) <= high - low:
        return []
    distinct = np.append(sample[:-1][sample[:-1] < sample[1:]], sample[-1])
    # Distances count from the other end, short of any far cells there.
    inner = len(distinct) // 10
    sides = (
        _suspect(-1, sample[::-1], summary.low, float(distinct[-1 - inner])),
        _suspect(1, sample, summary.high, float(distinct[inner])),
    )
    return [side for side in sides if side]


def _suspect(sign: int, sample: np.ndarray, extreme: float, anchor: float) -> _Side | None:
    """The innermost gap that could set far cells apart. `sample` runs towards `extreme`."""
    usual = sample.item(-2 - int(_MOST_ALIKE * len(sample)))
    if sign * (extreme - anchor) < _LEAST_RATIO * sign * (usual - anchor):
        return None
    distances = sign * (sample - anchor)
    if len(distances := distances[distances > 0]) < _FEWEST_ROWS - 2:
        return None
    # A long column's sample may lack its extreme.
    rows, logs = len(distances), np.log(np.append(distances, sign * (extreme - anchor)))
    first = rows - max(int(_MOST_ALIKE * rows), 1) - 1
    for last in (first + np.flatnonzero(np.diff(logs[first:]) > np.log(_LEAST_RATIO))).tolist():
        if rows - last - 1 > max(_MOST_VARIED * rows, 2) and len(set(logs[last + 1 :])) > 2:
            continue
        tail = logs[last - max(rows // 10, min(rows // 4, 10)) : last + 1]
        heaviness = float(np.mean(tail[1:] - tail[0]))  # Hill's estimate
        if logs[last + 1] - logs[last] > _SURPRISE * heaviness:
            ratio = max(exp(min(_SURPRISE * heaviness, 300)), _LEAST_RATIO)
            return _Side(sign, sign * anchor, ratio, sign * anchor + ratio * distances[last])
    return None


def _without(summary: NumberSummary, sides: tuple[_Side, ...]) -> FarCells:
    ends, fence = [summary.low, summary.high], [-inf, inf]
    for side in sides:
        ends[side.sign > 0] = side.sign * side.end + 0.0
        fence[side.sign > 0] = side.sign * (side.end + side.nearest) / 2
    (low, high), sample = ends, summary.sample
    usual = replace(summary, low=low, high=high, sample=sample[(sample >= low) & (sample <= high)])
    return FarCells(usual, (fence[0], fence[1]), sides)


def usual_extents(network: Network, rows: Selection) -> dict[str, tuple[float, float]]:
    """The ends that each number's domain needs to hold these rows, but for their far cells.

    Only inputs that need wider ones are listed. Cells beyond a wide gap or the fence are far,
    unless they are many and varied, as when a stream has jumped.
    """
    sides = [
        _Beyond(column.name, network.channels[at].scaling, sign, column.fence[sign > 0])
        for at, column in network.clamped_channels.items()
        for sign in (-1, 1)
    ]
    count, extents = 0, dict[str, tuple[float, float]]()
    for table in rows.batches():
        count += table.rows
        for side in sides:
            side.read(table)
    for below, above in zip(sides[::2], sides[1::2], strict=True):
        if (ends := (below.usual_end(count), above.usual_end(count))) != (below.end, above.end):
            extents[below.name] = ends
    return extents


class _Beyond:
    """The cells beyond one end of a domain, thinned out in a way that keeps their gaps."""

    def __init__(self, name: str, scale: Scaling, sign: int, fence: float) -> None:
        self.name, self._scale, self._sign, self._fence = name, scale, sign, fence
        self.end = scale.parameters[1 + (sign > 0)]
        self._cells: list[np.ndarray] = []
        self._counts: list[np.ndarray] = []

    def _reaches(self, cells: np.ndarray) -> np.ndarray:
        """How many times as wide the domain would get, in its own units or else in t."""
        _, low, high, _, slope = self._scale.parameters[:5]
        distances = np.abs(cells - self.end)
        if not slope:
            return 1 + distances / (_WIDTH_OF_A_CONSTANT * max(abs(low), 1))
        with np.errstate(over="ignore"):
            in_t = np.abs(continued(self._scale, cells) - (self._sign > 0))
            return 1 + np.maximum(distances / (high - low), in_t)

    def read(self, table: Table) -> None:
        column = np.asarray(table.columns[self.name])
        cells = column[column > self.end if self._sign > 0 else column < self.end]
        if not len(cells):
            return
        cells = np.sort(cells)[:: self._sign]
        cells = cells[np.isfinite(reaches := self._reaches(cells))]
        bands = np.floor(4 * np.log2(reaches[np.isfinite(reaches)]))
        bands += 0.5 * (self._sign * cells >= self._sign * self._fence)
        is_kept = (np.diff(bands, prepend=-1) != 0) | (np.diff(bands, append=-1) != 0)
        is_kept[:: len(cells) // _MOST_KEPT + 1] = True
        self._cells.append(cells[is_kept])
        self._counts.append(np.diff(np.flatnonzero(is_kept), prepend=-1))

    def usual_end(self, rows: int) -> float:
        if not self._cells:
            return self.end
        cells, counts = (
            np.concatenate([[self.end], *self._cells]),
            np.concatenate([[0], *self._counts]),
        )
        order = np.argsort(self._sign * cells)
        cells, counts = cells[order], counts[order]
        reaches, is_fenced = self._reaches(cells), self._sign * cells >= self._sign * self._fence
        gaps = 1 + np.flatnonzero((reaches[1:] > _LEAST_RATIO * reaches[:-1]) | np.diff(is_fenced))
        groups = list(zip(np.split(cells, gaps), np.split(counts, gaps), strict=True))
        real = [own for own, n in groups if n.sum() > _MOST_ALIKE * rows and len(set(own)) > 2]
        return float((real[-1] if real else groups[0][0])[-1])

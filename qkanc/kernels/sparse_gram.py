"""JᵀJ for a sparse Jacobian, whose rows hold one short run of values for each bundle.

A run covers the control points in the curve's window. For a pair of bundles, rows whose windows
start at the same places add to the same block of the matrix. Sorting the rows by those places lets
a tile of the block stay in registers.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from qkanc.kernels.curve_loops import jacobian, window_length
from qkanc.kernels.emitter import INTEGER, LANES, REAL, REALS, Function, Pointer, Register
from qkanc.kernels.jit import address
from qkanc.kernels.kernel import kernel
from qkanc.kernels.layers import Group

# For each bundle: where its runs start, their padded length, its first line of the matrix, the
# lines from one window to the next, and how many windows it has.
_FIELDS = 5
# With fewer vectors than this in a block, sorting costs more than it saves.
_SORTED_FROM = 33
_TILE_LINES = 4
_MOST_TILES = 1024


class _Side:
    """The table entry, runs and window starts of one bundle in a pair."""

    def __init__(self, function: Function, index: Register) -> None:
        table, _, rows, runs, starts = function.arguments[:5]
        first, self.length, self.line, self.width, self.windows = (
            table[index * _FIELDS + field] for field in range(_FIELDS)
        )
        self.runs: Pointer = runs + first * rows
        self.starts: Pointer = starts + index * rows

    def run(self, row: Register) -> Pointer:
        return self.runs + row * self.length

    def first_line(self, row: Register) -> Register:
        return self.line + self.starts[row] * self.width


@kernel("innrirniii")
def gram_kernel(function: Function) -> None:
    _, bundles, rows, _, _, _, _, by_left, by_both, _ = function.arguments
    with function.loop(bundles) as first:
        left = _Side(function, first)
        _sort(function, left, None, by_left)
        with function.loop(bundles, first) as second:
            right = _Side(function, second)
            vectors = (left.length * right.length).binary("sdiv", LANES)
            with function.when(vectors.compare("<", _SORTED_FROM)):
                _scatter(function, left, right)
            with function.when(vectors.compare(">=", _SORTED_FROM)):
                _sort(function, right, by_left, by_both)
                _add_sorted(function, left, right, by_both, rows)


@kernel("rninr")
def _mirror(function: Function) -> None:
    """Expand an upper triangle to a symmetric matrix, permuted on both sides by `places`."""
    upper, stride, places, size, full = function.arguments
    # A cache line's worth of rows at a time, so that the transposed stores fall together.
    with function.loop(size, step=8) as first, function.loop(size, first) as column:
        place = places[column]
        with function.loop((first + 8).minimum(column + 1), first) as row:
            value = upper[row * stride + column]
            full[places[row] * size + place] = value
            full[place * size + places[row]] = value


def _sort(function: Function, side: _Side, order: Pointer | None, out: Pointer) -> None:
    """A stable counting sort of the rows, by where this side's window starts."""
    rows, counts = function.arguments[2], function.arguments[9]
    with function.loop(side.windows + 1) as window:
        counts[window] = 0
    with function.loop(rows) as row:
        counts.add_to(side.starts[row] + 1, function.widen(1, INTEGER))
    with function.loop(side.windows) as window:
        counts.add_to(window + 1, counts[window])
    with function.loop(rows) as place:
        row = place if order is None else order[place]
        key = side.starts[row]
        out[counts[key]] = row
        counts.add_to(key, function.widen(1, INTEGER))


def _scatter(function: Function, left: _Side, right: _Side) -> None:
    """Add each row's outer product to the matrix, without sorting the rows.

    Windows overlap, and a processor stalls on a load that straddles an earlier store. So where
    there are few pairs of windows, each gets a tile of its own first.
    """
    rows, (matrix, stride) = function.arguments[2], function.arguments[5:7]
    pairs, tile = left.windows * right.windows, _TILE_LINES * LANES
    tiles = function.scratch(REAL, _MOST_TILES * tile)
    apart = pairs.compare("<=", rows.binary("sdiv", 4).minimum(_MOST_TILES))
    with (
        function.loop(left.length, step=_TILE_LINES) as down,
        function.loop(right.length, step=LANES) as across,
    ):

        def corner(left_start: Register, right_start: Register) -> Pointer:
            line = left.line + left_start * left.width + down
            return matrix + line * stride + right.line + right_start * right.width + across

        def add(row: Register, place: Pointer, gap: Register | int) -> None:
            vector, scalars = right.run(row).vector(across), left.run(row) + down
            for line, scalar in enumerate([scalars[line] for line in range(_TILE_LINES)]):
                place.add_to(gap * line, vector * scalar)

        with function.loop(apart.choose(function.widen(0, INTEGER), rows)) as row:
            add(row, corner(left.starts[row], right.starts[row]), stride)
        with function.when(apart):
            with function.loop(pairs * tile, step=LANES) as place:
                tiles[place] = function.widen(0, REALS)
            with function.loop(rows) as row:
                add(
                    row,
                    tiles + (left.starts[row] * right.windows + right.starts[row]) * tile,
                    LANES,
                )
            with function.loop(left.windows) as first, function.loop(right.windows) as second:
                own = tiles + (first * right.windows + second) * tile
                for line in range(_TILE_LINES):
                    corner(first, second).add_to(stride * line, own.vector(line * LANES))


def _add_sorted(
    function: Function, left: _Side, right: _Side, order: Pointer, rows: Register
) -> None:
    matrix, stride = function.arguments[5:7]
    begin = function.variable(INTEGER)

    def key(place: Register) -> Register:
        row = order[place.minimum(rows - 1)]
        return place.compare("<", rows).choose(
            left.starts[row] * right.windows + right.starts[row], -1
        )

    with function.loop(rows + 1, 1) as end, function.when(key(end).compare("!=", key(end - 1))):
        row = order[begin.value]
        corner = matrix + left.first_line(row) * stride + right.first_line(row)
        with function.loop(left.length, step=_TILE_LINES) as down:
            # On the diagonal, only the upper triangle is wanted.
            across = function.variable(INTEGER, left.line.compare("==", right.line).choose(down, 0))
            for vectors in (3, 2, 1):
                span = vectors * LANES
                with function.loop(right.length - (span - 1), across.value, span) as at:
                    tile = _tile(
                        function, left, right, order, (begin.value, end), down, at, vectors
                    )
                    for (line, vector), total in np.ndenumerate(tile):
                        corner.add_to((down + line) * stride + at + vector * LANES, total.value)
                    across.value = at + span
        begin.value = end


def _tile(
    function: Function,
    left: _Side,
    right: _Side,
    order: Pointer,
    places: tuple[Register, Register],
    down: Register,
    across: Register,
    vectors: int,
) -> np.ndarray:
    tile = np.array(
        [[function.variable(REALS) for _ in range(vectors)] for _ in range(_TILE_LINES)]
    )
    with function.loop(places[1], places[0]) as place:
        row = order[place]
        scalars, run = left.run(row) + down, right.run(row) + across
        loaded = [run.vector(vector * LANES) for vector in range(vectors)]
        for (line, vector), total in np.ndenumerate(tile):
            total.value += loaded[vector] * scalars[line]
    return tile


class SparseGram:
    """Accumulates JᵀJ over groups of bundles. `points` has the control point of each row of it."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self._groups = groups
        bundles = [bundle for group in groups for bundle in group.bundles]
        self.points = np.concatenate([each.offset + np.arange(each.size) for each in bundles])
        self._places = np.argsort(np.argsort(self.points)).astype(np.int64)
        windows = [window_length(bundle.curve) for bundle in bundles]
        lengths = [
            -(-k * each.width // LANES) * LANES for k, each in zip(windows, bundles, strict=True)
        ]
        self.run_length = sum(lengths)
        self._is_padded = any(
            k * each.width % LANES for k, each in zip(windows, bundles, strict=True)
        )
        self._table = np.column_stack(
            [
                list(accumulate(lengths[:-1], initial=0)),
                lengths,
                list(accumulate((bundle.size for bundle in bundles[:-1]), initial=0)),
                [bundle.width for bundle in bundles],
                [each.curve.size - k + 1 for k, each in zip(windows, bundles, strict=True)],
            ]
        ).astype(np.int64)

    def empty(self) -> np.ndarray:
        """A zero accumulator for `add`, with a margin for the zeros that pad the runs."""
        side = len(self.points) + LANES
        return np.zeros((side, side + (4 - side) % 8))

    def add(self, matrix: np.ndarray, ends: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        """Add rows to `matrix`. `ends` has each group's inputs and the derivatives by its nodes."""
        rows = len(ends[0][0])
        runs = (np.zeros if self._is_padded else np.empty)(rows * self.run_length)
        starts = np.empty((len(self._table), rows), np.int64)
        first = 0
        for group, (inputs, by_nodes) in zip(self._groups, ends, strict=True):
            offset, length = self._table[first, :2].tolist()
            out = address(runs[offset * rows :]), length, address(starts[first])
            group.call(jacobian, inputs, by_nodes, *out)
            first += len(group.bundles)
        scratch = [np.empty(size, np.int64) for size in (rows, rows, len(self.points) + 1)]
        gram_kernel().run(
            address(self._table),
            len(self._table),
            rows,
            address(runs),
            address(starts),
            address(matrix),
            matrix.shape[1],
            *map(address, scratch),
        )

    def finish(self, matrix: np.ndarray) -> np.ndarray:
        """The full symmetric matrix from an accumulator, in the order of the control points."""
        size = len(self.points)
        full, places = np.empty((size, size)), self._places
        _mirror().run(address(matrix), matrix.shape[1], address(places), size, address(full))
        return full

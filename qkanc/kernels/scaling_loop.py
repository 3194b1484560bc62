"""The loop that scales raw columns and fingerprints their rows, for kernels to include."""

from collections.abc import Callable
from math import inf

from qkanc.curves.expression import Expr, variable
from qkanc.kernels.emitter import (
    INTEGER,
    INTEGERS,
    LANES,
    REALS,
    Function,
    Pointer,
    Register,
)
from qkanc.kernels.graphs import compute
from qkanc.network.scaling import EMPTY, MOST_PARAMETERS, SHAPES, admitted

# Rows scaled at a time, so that the results stay in the first-level cache.
STRIP_ROWS = 128
# One kind for each shape, since several share theirs.
_BY_SHAPE = {shape: kind for kind, shape in reversed(SHAPES.items())}
_EMITTED = tuple(_BY_SHAPE.values())
KINDS = {kind: _EMITTED.index(_BY_SHAPE[shape]) for kind, shape in SHAPES.items()}
_GOLDEN = -0x61C8864680B583EB
_LOW_HALF = 0xFFFFFFFF
_EMPTY = -1e300


class ScalingLoop:
    """Emits the scaling of strips of rows, and at the end the tally.

    `table` holds each column's address and kind. The tally is two integers: one that is not zero if
    any cell was filled or clamped, and the sum of the rows' hashes, which ignores their order.
    """

    def __init__(self, function: Function, table: Pointer, parameters: Pointer, columns: Register):
        self._function, self._table = function, table
        self._parameters, self._columns = parameters, columns
        self._hashes = function.scratch(INTEGER, STRIP_ROWS)
        self._hashed = function.variable(INTEGER)  # how many of the strip's columns, so far
        self._altered = function.variable(INTEGER)
        self._fingerprint = function.variable(INTEGERS)

    def strip(self, first: Register, rows: Register, out: Pointer, stride: Register | int) -> None:
        """Write t for `rows` rows from `first` on, repeating the last to fill a vector."""
        function = self._function
        with function.loop(rows, step=LANES) as row:
            self._hashes[row] = function.widen(0, INTEGERS)
        self._hashed.value = function.widen(0, INTEGER)
        with function.loop(self._columns) as column:
            for index, kind in enumerate(_EMITTED):
                with function.when(self._table[column * 2 + 1].compare("==", index)):
                    self._column(kind, column, first, rows, out + column * stride)
        with function.loop(rows, step=LANES) as row:
            hashes = _mix(self._hashes.vector(row))
            self._fingerprint.value += _live_lanes(function, rows - row).choose(hashes, 0)

    def store_hashes(self, rows: Register, out: Pointer) -> None:
        """Write the hash of each row of the last strip, in whole vectors."""
        with self._function.loop(rows, step=LANES) as row:
            out[row] = _mix(self._hashes.vector(row))

    def add_tally(self, tally: Pointer) -> None:
        tally.add_to(0, self._altered.value)
        tally.add_to(1, self._fingerprint.value.total())

    def _column(
        self, kind: str, column: Register, first: Register, rows: Register, out: Pointer
    ) -> None:
        function = self._function
        cells = self._table.reals_at(column * 2) + first
        x, symbols = variable(), [variable() for _ in range(MOST_PARAMETERS)]
        bindings = {
            symbol: function.pack([self._parameters[column * MOST_PARAMETERS + index]] * LANES)
            for index, symbol in enumerate(symbols)
        }
        least, most = function.variable(REALS, inf), function.variable(REALS, -inf)

        def scale(row: Register, raw: Register, cell: Expr) -> None:
            (out[row],) = compute([SHAPES[kind](cell, symbols[3:])], {x: raw, **bindings})

        def scale_and_hash(row: Register, raw: Register) -> None:
            scale(row, raw, x)
            # Adding zero clears the sign of -0, and the maximum makes all NaNs alike.
            plain = (raw + 0.0).maximum(_EMPTY)
            least.value, most.value = plain.minimum(least.value), plain.maximum(most.value)
            # Each cell is mixed with all before it: hashes summed over columns would cancel.
            bits = plain.cast("bitcast", INTEGERS).binary("xor", key)
            self._hashes[row] = _mix(self._hashes.vector(row) + bits)

        def sweep(visit: Callable[[Register, Register], None]) -> None:
            whole = rows.binary("and_", -LANES)
            with function.loop(whole, step=LANES) as row:
                (cells + row + STRIP_ROWS).prefetch()
                visit(row, cells.vector(row))
            with function.when(whole.compare("<", rows)):
                last = [cells[(whole + lane).minimum(rows - 1)] for lane in range(LANES)]
                visit(whole, function.pack(last))

        if kind == EMPTY.kind:  # not hashed, so that rows keep their hashes when a model gains one
            sweep(lambda row, raw: scale(row, raw, x))
            return
        self._hashed.value += 1
        key = self._hashed.value * _GOLDEN
        # Most strips need no filling or clamping, so that is left to a second sweep.
        sweep(scale_and_hash)
        low, high = bindings[symbols[1]].maximum(_EMPTY / 2), bindings[symbols[2]].minimum(-_EMPTY)
        outside = least.value.compare("<", low).binary("or_", most.value.compare(">", high))
        with function.when(outside.cast("sext", INTEGERS).total().compare("!=", 0)):
            self._altered.value = function.widen(1, INTEGER)
            sweep(lambda row, raw: scale(row, raw, admitted(x, symbols)))


def _live_lanes(function: Function, rows_left: Register) -> Register:
    lanes = function.pack([function.widen(lane, INTEGER) for lane in range(LANES)])
    return lanes.compare("<", rows_left)


def _mix(bits: Register) -> Register:
    """A hash step: multiply the 32-bit halves, in one vector instruction, and keep both too."""
    high = bits.binary("lshr", 32)
    return bits.binary("and_", _LOW_HALF) * high + bits.binary("xor", high)

"""Several kernels, called in turn on each strip of rows without a return to Python.

A strip stays in the cache from one kernel to the next, and threads never wait for the GIL.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qkanc.kernels.emitter import Function
from qkanc.kernels.jit import address, function_address
from qkanc.kernels.kernel import kernel

# Every kernel is passed this many arguments. C's calling conventions let it ignore the extra ones.
_ARGUMENTS = 9


class Moving(NamedTuple):
    """An argument that varies by strip: `base + by_first * first row + by_rows * row count`."""

    base: int
    by_first: int = 0
    by_rows: int = 0


FIRST, ROWS, STOP = Moving(0, 1, 0), Moving(0, 0, 1), Moving(0, 1, 1)
# An array stands for its address.
Argument = int | np.ndarray | Moving
Call = tuple[Callable[..., Any], Sequence[Argument]]


@kernel("innnn")
def strips_kernel(function: Function) -> None:
    table, count, strip, start, stop = function.arguments
    with function.loop(stop, start, strip) as first, function.loop(count) as index:
        rows, call = (stop - first).minimum(strip), table + index * (3 * _ARGUMENTS + 1)
        terms = [call + (1 + 3 * place) for place in range(_ARGUMENTS)]
        function.call(call[0], [own[0] + own[1] * first + own[2] * rows for own in terms])


class Strips:
    """Runs a list of calls on each strip of rows. It keeps their arrays alive; not thread-safe."""

    def __init__(self, calls: Sequence[Call], strip_rows: int) -> None:
        table: list[int] = []
        for run, arguments in calls:
            table.append(function_address(run))
            for each in arguments:
                fixed = address(each) if isinstance(each, np.ndarray) else each
                table += fixed if isinstance(fixed, Moving) else (fixed, 0, 0)
            table += (0, 0, 0) * (_ARGUMENTS - len(arguments))
        self._calls, self._table = calls, np.array(table, np.int64)
        self._kernel = strips_kernel().run
        self._arguments = address(self._table), len(calls), strip_rows

    def run(self, start: int, stop: int) -> None:
        self._kernel(*self._arguments, start, stop)

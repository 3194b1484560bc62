"""The kernel of the minibatch optimiser's steps: Adam, with weight decay and a group lasso.

Adam moves *amplitudes*, and each line of points is a sum of some of them. Like the lines, they are
single-precision vectors with a hidden node in each lane. A *group* is the amplitudes of one sheet.
"""

from typing import NamedTuple

import numpy as np
from llvmlite import ir

from qkanc.kernels.emitter import INTEGER, SINGLE, Function, Pointer, Register
from qkanc.kernels.kernel import kernel

MOMENTUM, MEMORY = 0.82, 0.99
# Added to every gradient, so that a node which has died never sinks into slow denormal numbers.
_TRICKLE = 1e-12
_LEAST_SQUARE = 1e-12
# Below this size the lasso fades into plain decay, so that a flat curve can still come back.
SOFTNESS = 0.01


class Sparse(NamedTuple):
    """A matrix by compressed rows."""

    starts: np.ndarray
    places: np.ndarray
    values: np.ndarray


class Arrays(NamedTuple):
    """What the kernel reads and changes. It is given their addresses, in this order.

    `habits` has each amplitude's rate, decay, lasso and lower bound. `bounds` has where each group
    starts, `shares` the weight of its squares, `live` its lanes in use, and `pressure` one over its
    size. A row of `schedule` is a step's rate, lasso, and corrections of the two moments.
    The points are `base` plus the amplitudes' patterns, and `softness` adds to a squared size.
    """

    amplitudes: np.ndarray
    momenta: np.ndarray
    squares: np.ndarray
    pressure: np.ndarray
    points: np.ndarray
    gradient: np.ndarray
    habits: np.ndarray
    shares: np.ndarray
    live: np.ndarray
    base: np.ndarray
    softness: np.ndarray
    bounds: np.ndarray
    to_lines: Sparse
    to_amplitudes: Sparse

    def flattened(self) -> list[np.ndarray]:
        return [*self[:-2], *self.to_lines, *self.to_amplitudes]


# The arguments of the gradient's kernel, and which of them is the order of the rows.
_PASSED, _ORDER = 12, 3


@kernel("innnrni")
def adam_kernel(function: Function, lanes: int) -> None:
    """Take `steps` steps, each on the next `batch` rows. With none, only the points are set.

    `call` is the address of the gradient's kernel, and then its arguments for the first step.
    """
    table, groups, lines, steps, schedule, batch, call = function.arguments
    floats = (table.reals_at(index, SINGLE) for index in range(11))
    amplitudes, momenta, squares, pressure, points, gradient, habits, shares, live, *rest = floats
    base, softness = rest
    bounds, vector = table.reals_at(11, INTEGER), ir.VectorType(SINGLE, lanes)

    def product(matrix: int, row: Register, given: Pointer) -> Register:
        starts, places = (table.reals_at(matrix + k, INTEGER) for k in range(2))
        values, total = table.reals_at(matrix + 2, SINGLE), function.variable(vector)
        with function.loop(starts[row + 1], starts[row]) as entry:
            total.value += given.vector(places[entry] * lanes, lanes) * values[entry]
        return total.value

    def set_points() -> None:
        with function.loop(lines) as line:
            points[line * lanes] = product(12, line, amplitudes) + base.vector(line * lanes, lanes)
            gradient[line * lanes] = function.widen(_TRICKLE, vector)

    set_points()
    with function.loop(steps) as step:
        arguments = [call[1 + k] for k in range(_PASSED)]
        arguments[_ORDER] += step * batch * 8
        function.call(call[0], arguments)
        rate, lasso, first, second = (schedule.of(SINGLE)[step * 4 + k] for k in range(4))
        with function.loop(groups) as group:
            size, lasso_here = (
                function.variable(vector),
                pressure.vector(group * lanes, lanes) * lasso,
            )
            speed = live.vector(group * lanes, lanes) * (rate * first)
            with function.loop(bounds[group + 1], bounds[group]) as index:
                own_rate, decay, own_lasso, floor = (habits[index * 4 + k] for k in range(4))
                slope, place = product(15, index, gradient), index * lanes
                momentum = momenta.vector(place, lanes) * MOMENTUM + slope * (1 - MOMENTUM)
                square = squares.vector(place, lanes) * MEMORY + slope * slope * (1 - MEMORY)
                momenta[place], squares[place] = momentum, square
                root = (square * second + _LEAST_SQUARE).sqrt()
                shrink = (lasso_here * own_lasso + decay) * rate + 1
                moved = amplitudes.vector(place, lanes) * root - momentum * speed * own_rate
                amplitudes[place] = new = (moved / (root * shrink)).maximum(floor)
                size.value += new * new
            root = (size.value * shares[group] + softness.vector(group * lanes, lanes)).sqrt()
            pressure[group * lanes] = root.like(1) / root
        set_points()

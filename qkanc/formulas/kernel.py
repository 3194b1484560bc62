"""Levenberg-Marquardt on the numbers of any formula, as one compiled loop."""

import math

from qkanc.formulas.tree import FUNCTIONS
from qkanc.kernels.fixed_loops import Integers, Reals, reordered_loop

KINDS = {name: kind for kind, name in enumerate(FUNCTIONS)}
TERM = -1
_GROUP, _EXP, _LOG, _SIN, _COS, _TANH, _ATAN, _ASIN, _ACOS, _COSH, _SINH, _ABS = KINDS.values()
# Stands in for zero, so that a product can be divided by one of its factors.
TINY = 1e-100
# Whole powers up to this one are multiplied out.
_MOST_REPEATS = 50


def _curve(kind: int, u: float) -> tuple[float, float]:
    """The value and the slope. Outside its domain a curve stays at the edge."""
    if kind == _GROUP:
        return u, 1.0
    if kind in (_EXP, _COSH):
        up = math.exp(u)
        return (up, up) if kind == _EXP else (up / 2 + 0.5 / up, up / 2 - 0.5 / up)
    if kind == _SINH:
        value = math.sinh(u)
        return value, math.sqrt(1 + value * value)
    if kind == _LOG:
        return (math.log(u), 1 / u) if u > 0 else (math.log(TINY), 0.0)
    if kind in (_SIN, _COS):
        sine, cosine = math.sin(u), math.cos(u)
        return (sine, cosine) if kind == _SIN else (cosine, -sine)
    if kind == _TANH:
        value = math.tanh(u)
        return value, 1 - value * value
    if kind == _ATAN:
        return math.atan(u), 1 / (1 + u * u)
    if kind == _ABS:
        return abs(u), math.copysign(1.0, u)
    value = math.asin(u if abs(u) < 1 else math.copysign(1.0, u))
    slope = 1 / math.sqrt(1 - u * u) if abs(u) < 1 else 0.0
    return (value, slope) if kind == _ASIN else (math.pi / 2 - value, -slope)


def _call(
    kind: int, power: float, is_free: bool, traces: Reals, own: int, parent: int, rows: int
) -> None:
    """Multiply the parent term by this call, and leave the slope of the call's logarithm."""
    is_whole = power == math.floor(power) and abs(power) <= _MOST_REPEATS
    for row in range(rows):
        base, slope = _curve(kind, traces[own + row])
        if base == 0 or (base < 0 and not is_whole):
            base, slope = TINY, slope * is_whole
        is_free &= base > 0
        log = math.log(base) if is_free or not is_whole else 0.0
        value = 1.0 if is_whole else math.exp(power * log)
        for _ in range(int(abs(power)) if is_whole else 0):
            value *= base
        traces[parent + row] *= 1 / value if is_whole and power < 0 else value
        traces[own + rows + row], traces[own + 2 * rows + row] = power * slope / base, log
    for row in range(0 if is_free else rows):  # so a negative base keeps its whole exponent
        traces[own + 2 * rows + row] = 0.0


def _term(
    numbers: Reals, start: int, table: Reals, width: int, traces: Reals, own: int, rows: int
) -> None:
    """Multiply a term by its powers of columns."""
    any_real = False
    for column in range(width):
        power = numbers[start + 1 + column]
        if power != math.floor(power) or abs(power) > _MOST_REPEATS:
            any_real = True
            for row in range(rows):
                traces[own + 2 * rows + row] += power * table[(width + column) * rows + row]
            continue
        for _ in range(int(abs(power))):
            for row in range(rows):
                x = table[column * rows + row]
                traces[own + row] *= x if power > 0 else 1 / x
    for row in range(rows if any_real else 0):
        traces[own + row] *= math.exp(traces[own + 2 * rows + row])


def _exponent_line(
    logs: Reals, log: int, is_centred: bool, traces: Reals, share: int, line: int, rows: int
) -> float:
    """Write an exponent's line of the Jacobian, and return the centre of its logarithm."""
    along, norm = 0.0, 1e-300
    for row in range(rows if is_centred else 0):
        square = traces[share + row] * traces[share + row]
        along, norm = along + square * logs[log + row], norm + square
    for row in range(rows):
        traces[line + row] = traces[share + row] * (logs[log + row] - along / norm)
    return along / norm


def _damped_step(results: Reals, gram: int, step: int, unknowns: int, damping: float) -> float:
    """Solve by Cholesky, in the room after the Gram matrix. Return about what the step gains."""
    side, gain = unknowns + 1, 0.0
    factor = gram + side * side
    for i in range(side):
        for j in range(i + 1 if i < unknowns else i):
            left = results[gram + i * side + j]
            floor = left * damping + 1e-300
            for k in range(j):
                left -= results[factor + i * side + k] * results[factor + j * side + k]
            results[factor + i * side + j] = (
                left / results[factor + j * side + j] if j < i else math.sqrt(abs(left) + floor)
            )
    for i in range(unknowns - 1, -1, -1):
        left = results[factor + unknowns * side + i]
        gain += left * left
        for k in range(i + 1, unknowns):
            left -= results[factor + k * side + i] * results[step + k]
        results[step + i] = left / results[factor + i * side + i]
    return gain


def _forward(
    nodes: Integers, count: int, trial: Reals, table: Reals, width: int, traces: Reals, rows: int
) -> None:
    for node in range(count):
        first = trial[nodes[4 * node + 2]] if nodes[4 * node] == TERM else 0.0
        for row in range(rows):
            traces[3 * node * rows + row], traces[(3 * node + 2) * rows + row] = first, 0.0
    for node in range(count - 1, 0, -1):
        own, parent, start = 3 * node * rows, 3 * nodes[4 * node + 1] * rows, nodes[4 * node + 2]
        if nodes[4 * node] == TERM:
            _term(trial, start, table, width, traces, own, rows)
            for row in range(rows):
                traces[parent + row] += traces[own + row]
        else:
            _call(nodes[4 * node], trial[start], nodes[4 * node + 3] > 0, traces, own, parent, rows)


def _backward(nodes: Integers, count: int, traces: Reals, rows: int) -> None:
    """A call's slope is by its argument, and a term's is by its own logarithm."""
    for node in range(1, count):
        own, parent = (3 * node + 1) * rows, (3 * nodes[4 * node + 1] + 1) * rows
        local = own - rows if nodes[4 * node] == TERM else own
        for row in range(rows):
            traces[own + row] = traces[parent + row] * traces[local + row]


def _gram(traces: Reals, first: int, rows: int, results: Reals, gram: int, side: int) -> None:
    for i in range(side):
        for j in range(i + 1):
            total = 0.0
            for row in range(rows):
                total += traces[first + i * rows + row] * traces[first + j * rows + row]
            results[gram + i * side + j] = results[gram + j * side + i] = total


@reordered_loop
def levenberg_marquardt(
    nodes: Integers,
    count: int,
    numbers: Reals,
    size: int,
    free: Integers,
    unknowns: int,
    table: Reals,
    width: int,
    rows: int,
    steps: int,
    tolerance: float,
    traces: Reals,
    results: Reals,
) -> None:
    """Fit the numbers that `free` lists.

    `nodes` has four entries a node, parents first: its kind, its parent, where its numbers start,
    and scratch. A call has one number, its exponent. A term has a coefficient, then `width`
    exponents. `numbers` has the start, and after it room for the best. `free` has the place and
    the node of each unknown. `table` has the columns, their logarithms, the target and the weights.

    `traces` gets three lines of rows a node (its value, its slope and its logarithm), then the
    Jacobian and the residuals. `results` gets the sum of squares, the steps taken, each unknown's
    centre, and the Gram matrix of the Jacobian and the residuals; the rest is scratch.

    An exponent's step scales the coefficient, so that the term stays as it is where the logarithm
    is at its centre. Otherwise the two would lie in a valley that curves with the columns' units.
    """
    side, jacobian, target = unknowns + 1, 3 * count * rows, 2 * width * rows
    gram = 2 + side
    step = gram + 2 * side * side
    for node in range(count):
        nodes[4 * node + 3] = 0
    for k in range(unknowns):  # mark each node whose first number is free
        nodes[4 * free[2 * k + 1] + 3] += free[2 * k] == nodes[4 * free[2 * k + 1] + 2]
    results[0], damping, slow = math.inf, 1e-4, 0
    for taken in range(steps + 1):
        _forward(nodes, count, numbers, table, width, traces, rows)
        squares, results[1] = 0.0, taken + 1
        for row in range(rows):
            weight = traces[rows + row] = table[target + rows + row]
            residual = (table[target + row] - traces[row]) * weight
            traces[jacobian + unknowns * rows + row] = residual
            squares += residual * residual
        if squares < results[0]:
            slow = slow + 1 if squares > results[0] * (1 - 10 * tolerance) else 0
            results[0], damping = squares, max(damping / 8, 1e-15)
            for k in range(size):
                numbers[size + k] = numbers[k]
            _backward(nodes, count, traces, rows)
            for k in range(unknowns):
                node, line = free[2 * k + 1], jacobian + k * rows
                term = node if nodes[4 * node] == TERM else nodes[4 * node + 1]
                share, place = (3 * term + 1) * rows, free[2 * k] - nodes[4 * term + 2]
                results[step + side + k] = nodes[4 * term + 2]
                if place == 0:
                    for row in range(rows):
                        traces[line + row] = traces[share + row] * (1 / numbers[free[2 * k]])
                    continue
                logs = table if node == term else traces
                log = (width + place - 1 if node == term else 3 * node + 2) * rows
                is_centred = nodes[4 * term + 3] > 0
                results[2 + k] = _exponent_line(logs, log, is_centred, traces, share, line, rows)
            _gram(traces, jacobian, rows, results, gram, side)
        else:
            damping = max(damping * 10, 1e-9)
        if results[0] == math.inf or damping > 1e4 or slow > 2:
            break
        gain = _damped_step(results, gram, step, unknowns, damping)
        if not gain > tolerance * results[0] * (1.0 if damping < 1e-6 else 0.01):
            break
        for k in range(unknowns):
            numbers[free[2 * k]] = numbers[size + free[2 * k]] + results[step + k]
            numbers[int(results[step + side + k])] *= math.exp(-results[step + k] * results[2 + k])

"""Levenberg-Marquardt on the numbers of any formula, as one compiled loop."""

import math

from qkanc.formulas.tree import FUNCTIONS
from qkanc.kernels.fixed_loops import Integers, Reals, reordered_loop

KINDS = {name: kind for kind, name in enumerate(FUNCTIONS)}
TERM = -1
_GROUP, _EXP, _LOG, _SIN, _COS, _TANH, _ATAN, _ASIN, _ACOS, _COSH, _ABS = KINDS.values()
# Stands in for zero, so that a product can be divided by one of its factors.
TINY = 1e-100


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
    """Fit the `numbers` that `free` lists, in place.

    `nodes` has three entries a node, parents first: its kind, its parent, and where its numbers
    start. A call has one number, its exponent. A term has a coefficient, then `width` exponents.
    `table` has the columns, their logarithms, the target and the weights.

    `traces` gets a line of rows for each node's value, then for its slope and for its logarithm,
    then the Jacobian and the residuals. `results` gets the sum of squares, the steps taken, each
    unknown's centre, and the Gram matrix of the Jacobian and the residuals; the rest is scratch.

    An exponent's step leaves its term unchanged where the logarithm is at its centre, by scaling
    the coefficient. Otherwise the two would lie in a valley that curves with the columns' units.
    """
    side = unknowns + 1
    slopes, logs, jacobian = count * rows, 2 * count * rows, 3 * count * rows
    target, weights = 2 * width * rows, (2 * width + 1) * rows
    centres, gram = 2, 2 + side
    factor = gram + side * side
    step = factor + side * side
    owners, trial = step + side, step + 2 * side

    def multiply_out(node: int, start: int) -> None:
        own, exponents, any_real = node * rows, logs + node * rows, False
        for column in range(width):
            power, x = results[trial + start + 1 + column], column * rows
            if power != math.floor(power) or abs(power) > 12:
                for row in range(rows):
                    traces[exponents + row] += power * table[width * rows + x + row]
                any_real = True
                continue
            for _ in range(int(abs(power))):
                for row in range(rows):
                    traces[own + row] *= table[x + row] if power > 0 else 1 / table[x + row]
        if any_real:
            for row in range(rows):
                traces[own + row] *= math.exp(traces[exponents + row])

    def curve(kind: int, u: float) -> tuple[float, float]:
        """The value and the slope. Outside its domain a curve stays at the edge."""
        if kind == _GROUP:
            return u, 1.0
        if kind == _EXP:
            value = math.exp(u)
            return value, value
        if kind == _LOG:
            return math.log(max(u, TINY)), 1 / max(u, 1e-30)
        if kind == _SIN:
            return math.sin(u), math.cos(u)
        if kind == _COS:
            return math.cos(u), -math.sin(u)
        if kind == _TANH:
            value = math.tanh(u)
            return value, 1 - value * value
        if kind == _ATAN:
            return math.atan(u), 1 / (1 + u * u)
        if kind == _COSH:
            value = math.exp(u) / 2
            return value + 0.25 / value, value - 0.25 / value
        if kind == _ABS:
            return abs(u), math.copysign(1.0, u)
        value = math.asin(min(max(u, -1.0), 1.0))
        slope = 1 / math.sqrt(1 - u * u) if abs(u) < 1 else 0.0
        return (value, slope) if kind == _ASIN else (math.pi / 2 - value, -slope)

    def apply(node: int, kind: int, parent: int, start: int) -> None:
        own, power = node * rows, results[trial + start]
        is_whole, wants_log = power == math.floor(power), False
        for k in range(unknowns):
            wants_log |= free[k] == start
        for row in range(rows):
            base, slope = curve(kind, traces[own + row])
            if base == 0 or (base < 0 and not is_whole):
                base, slope = TINY, slope if is_whole else 0.0
            log = math.log(abs(base)) if wants_log or not is_whole else 0.0
            if base < 0:
                wants_log = False
            traces[parent + row] *= (
                base
                if power == 1
                else base ** int(power)
                if is_whole and abs(power) < 99
                else math.exp(power * log)
            )
            traces[slopes + own + row], traces[logs + own + row] = power * slope / base, log
        if is_whole and not wants_log:  # a negative base keeps its whole exponent
            for row in range(rows):
                traces[logs + own + row] = 0.0

    def forward() -> float:
        for node in range(count):
            first = results[trial + nodes[3 * node + 2]] if nodes[3 * node] == TERM else 0.0
            for row in range(rows):
                traces[node * rows + row], traces[logs + node * rows + row] = first, 0.0
        for node in range(count - 1, 0, -1):
            kind, parent, start = nodes[3 * node], nodes[3 * node + 1] * rows, nodes[3 * node + 2]
            if kind == TERM:
                multiply_out(node, start)
                for row in range(rows):
                    traces[parent + row] += traces[node * rows + row]
            else:
                apply(node, kind, parent, start)
        squares = 0.0
        for row in range(rows):
            residual = (table[target + row] - traces[row]) * table[weights + row]
            traces[jacobian + unknowns * rows + row] = residual
            traces[slopes + row] = table[weights + row]
            squares += residual * residual
        return squares

    def dot(first: int, second: int) -> float:
        total = 0.0
        for row in range(rows):
            total += traces[first + row] * traces[second + row]
        return total

    def differentiate() -> None:
        """A call's slope is by its argument, and a term's is by its logarithm."""
        for node in range(1, count):
            own, parent = slopes + node * rows, slopes + nodes[3 * node + 1] * rows
            local = node * rows if nodes[3 * node] == TERM else own
            for row in range(rows):
                traces[own + row] = traces[parent + row] * traces[local + row]
        node = 0
        for k in range(unknowns):
            while node + 1 < count and nodes[3 * node + 5] <= free[k]:
                node += 1
            is_term, place = nodes[3 * node] == TERM, free[k] - nodes[3 * node + 2]
            term = node if is_term else nodes[3 * node + 1]
            line, share, owner = jacobian + k * rows, slopes + term * rows, nodes[3 * term + 2]
            results[centres + k], results[owners + k] = 0.0, owner
            if free[k] == owner:
                for row in range(rows):
                    traces[line + row] = traces[share + row] * (1 / numbers[owner])
                continue
            source, log = (table, (width + place - 1) * rows) if is_term else (traces, logs + node * rows)
            along, norm = 0.0, 1e-300
            for row in range(rows):
                square = traces[share + row] * traces[share + row]
                along, norm = along + square * source[log + row], norm + square
            for other in range(k):
                if free[other] == owner:
                    results[centres + k] = along / norm
            centre = results[centres + k]
            for row in range(rows):
                traces[line + row] = traces[share + row] * (source[log + row] - centre)
        for i in range(side):
            for j in range(i + 1):
                product = dot(jacobian + i * rows, jacobian + j * rows)
                results[gram + i * side + j] = results[gram + j * side + i] = product

    def propose(damping: float) -> float:
        """Take the damped step into `trial`, by Cholesky, and return about what it should gain."""
        gain = 0.0
        for i in range(side):
            for j in range(min(i + 1, unknowns)):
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
        for k in range(unknowns):
            results[trial + free[k]] = numbers[free[k]] + results[step + k]
            results[trial + int(results[owners + k])] *= math.exp(
                -results[step + k] * results[centres + k]
            )
        return gain

    for k in range(size):
        results[trial + k] = numbers[k]
    results[0], damping, slow = math.inf, 1e-4, 0
    for taken in range(steps + 1):
        squares, results[1] = forward(), taken + 1
        if squares < results[0]:
            slow = slow + 1 if squares > results[0] * (1 - 10 * tolerance) else 0
            results[0], damping = squares, max(damping / 8, 1e-15)
            for k in range(size):
                numbers[k] = results[trial + k]
            differentiate()
        else:
            damping = max(damping * 10, 1e-9)
        if results[0] == math.inf or damping > 1e4 or slow > 2:
            break
        if not propose(damping) > tolerance * results[0] * min(1.0, 1e-6 / damping + 0.01):
            break

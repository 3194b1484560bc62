"""Generated rows: a `sample` block as a straight-line program over whole columns."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from qkanc.base.errors import InputError, Place, QkancError
from qkanc.language import limits
from qkanc.language.distributions import Distribution, Grid
from qkanc.language.problems import Problems, quoted
from qkanc.language.values import Varying

if TYPE_CHECKING:
    import numpy as np


class SampleStep(NamedTuple):
    """A distribution or a NumPy function's name, with operands. An int is an earlier step."""

    operation: Distribution | str
    operands: tuple[int | float, ...]


@dataclass(frozen=True)
class Sample:
    """A compiled `sample`, in which each column is a step's result. Equal ones give equal rows."""

    rows: int
    seed: int | None
    steps: tuple[SampleStep, ...]
    columns: tuple[tuple[str, int], ...]
    place: Place = field(compare=False)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.columns)

    def generate(self, auto_seed: int) -> "dict[str, np.ndarray]":
        """Draw the rows, as columns of float64 or of str objects."""
        try:
            return self._draw(auto_seed if self.seed is None else self.seed)
        except MemoryError:
            message = f"there is not enough memory for {self.rows:,} rows"
            raise QkancError(message, self.place, "draw fewer rows") from None

    def _draw(self, seed: int) -> "dict[str, np.ndarray]":
        import numpy as np

        random = np.random.default_rng(seed)
        last_use = {
            operand: index
            for index, step in enumerate(self.steps)
            for operand in step.operands
            if isinstance(operand, int)
        }
        last_use.update((step, len(self.steps)) for _, step in self.columns)
        results: dict[int, np.ndarray] = {}
        with np.errstate(all="ignore"):
            for index, (operation, operands) in enumerate(self.steps):
                given = [results[each] if isinstance(each, int) else each for each in operands]
                if isinstance(operation, str):
                    results[index] = getattr(np, operation)(*given).astype(float, copy=False)
                else:
                    results[index] = operation.draw(random, self.rows, *given)
                for each in operands:
                    if isinstance(each, int) and last_use[each] == index:
                        results.pop(each, None)
        owners = {step: name for name, step in self.columns}  # after `b = a`, two share a step
        return {
            name: self._finite(
                name, results[step] if owners[step] == name else results[step].copy()
            )
            for name, step in self.columns
        }

    def _finite(self, name: str, column: "np.ndarray") -> "np.ndarray":
        import numpy as np

        if column.dtype != object and not (finite := np.isfinite(column)).all():
            row = int(finite.argmin())
            raise InputError(
                f"column {quoted(name)} of this sample is {column[row]} in row {row + 1}",
                self.place,
                "look for an overflow, a division by 0, or the root or log of a negative number",
            )
        return column


def assemble(
    columns: dict[str, Varying],
    rows: int | None,
    seed: int | None,
    place: Place,
    problems: Problems,
) -> Sample:
    """Compile columns to a Sample. Those whose names start with `_` are left out of its rows."""
    numbers = _ordered(list(columns.values()))
    shown = tuple((name, numbers[node]) for name, node in columns.items() if name[:1] != "_")
    if not shown:
        problems.fail("this sample has no columns", place, "add one, such as `x ~ uniform(0, 1)`")
    grids = [node for node in numbers if isinstance(node.operation, Grid)]
    rows = _row_count(rows, [node.operation.points for node in grids], place, problems)
    for count, limit, what in (
        (len(columns), limits.SAMPLE_CELLS, "values"),
        (len(numbers), limits.SAMPLE_OPERATIONS, "operations"),
    ):
        if rows * count > limit:
            message = f"this sample takes {rows * count:,} {what}; the limit is {limit:,}"
            problems.fail(message, place, "draw fewer rows")
    steps = {node: _step(node, numbers) for node in numbers}
    stride = 1
    for node in reversed(grids):
        steps[node] = SampleStep(node.operation, (float(stride),))
        stride *= node.operation.points
    return Sample(rows, seed, tuple(steps.values()), shown, place)


def _step(node: Varying, numbers: dict[Varying, int]) -> SampleStep:
    operation = node.operation
    if isinstance(operation, Distribution) and node.operands:
        operation = type(operation)()  # its options are in the operands
    operands = (numbers[each] if isinstance(each, Varying) else each for each in node.operands)
    return SampleStep(operation, tuple(operands))


def _ordered(roots: list[Varying]) -> dict[Varying, int]:
    """Number the nodes in topological order, without recursion, since chains can be long."""
    numbers: dict[Varying, int] = {}
    stack = roots[::-1]
    while stack:
        node = stack[-1]
        waiting = [each for each in node.operands if type(each) is Varying and each not in numbers]
        if waiting:
            stack.extend(reversed(waiting))
        else:
            numbers.setdefault(stack.pop(), len(numbers))
    return numbers


def _row_count(rows: int | None, grids: list[int], place: Place, problems: Problems) -> int:
    if rows is None and not grids:
        problems.fail("this sample does not say how many rows", place, "write `sample(1000)`")
    if sum(map(math.log, grids)) > math.log(limits.SAMPLE_ROWS + 0.5):
        message = f"these grids cross in more than the limit of {limits.SAMPLE_ROWS:,} rows"
        problems.fail(message, place, "use fewer points")
    points = math.prod(grids)
    if rows is not None and rows < points:
        message = f"these grids cross in {points:,} points, but the sample has {rows:,} rows"
        problems.fail(message, place, "write `sample()` to get one row for each point")
    return rows or points

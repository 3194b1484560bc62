"""A fast path that predicts one row without building a table.

It takes only plain cases. It asks the general reader once what a class's cell or an array's layout
means, and caches the answer. Anything doubtful or wrong is left to that reader.
"""

import re
from math import nan
from typing import Any

import numpy as np

from qkanc.base.days import days_of_iso
from qkanc.base.errors import InputError
from qkanc.data import find_column, open_source
from qkanc.data.selection import LARGEST
from qkanc.kernels.forward import RowRunner
from qkanc.model.fitted import Fitted
from qkanc.model.sets import open_for
from qkanc.network.network import NO_FENCE, Input
from qkanc.network.rows import UNKNOWN, category_codes

_NUMBERS = frozenset({float, int, bool, *(np.dtype(code).type for code in "?bhilqBHILQefd")})
_SCALARS = _NUMBERS | {str, np.str_, type(None)}
_ANY = -LARGEST, LARGEST
_MOST_REMEMBERED = 10_000
_ISO_DAY = re.compile(r"[1-9]\d{3}-\d\d-\d\d", re.ASCII)


class OneRow:
    def __init__(self, fitted: Fitted) -> None:
        self._fitted, self._inputs = fitted, fitted.network.inputs
        self._names = [each.name for each in self._inputs]
        clamped = fitted.network.clamped_channels.values()
        trends = fitted.network.extended_inputs
        noted = {e.name for e in clamped if e.kind == "number" or e.name not in trends}
        self._endless = {each.name for each in self._inputs if each.fence == NO_FENCE} - noted
        self._idle: list[RowRunner] = []
        self._codes: dict[tuple[str, type, object], float | None] = {}
        self._layouts: dict[int, list[int] | None] = {}

    def __reduce__(self) -> tuple[type, tuple[Fitted]]:
        return OneRow, (self._fitted,)  # the runners hold addresses

    def outputs(self, data: Any) -> np.ndarray | None:
        """The output nodes for one row, or None if `data` must go to the general reader."""
        if self._fitted.network.target.exposure:
            return None
        if type(data) is dict:
            cells = self._cells_of_dict(data)
        elif type(data) is np.ndarray and data.ndim == 2 and len(data) == 1:
            cells = self._cells_of_array(data)
        else:
            return None
        if cells is None or (numbers := self._numbers(cells)) is None:
            return None
        try:
            runner = self._idle.pop()
        except IndexError:  # the first call, or another thread has the runner
            runner = RowRunner(self._fitted.averaged.network, self._fitted.averaged.points)
        outputs = runner(numbers)
        self._idle.append(runner)
        return outputs

    def _cells_of_dict(self, data: dict[Any, Any]) -> list[Any] | None:
        cells = {}
        for name, cell in data.items():
            kind = type(cell)
            if kind not in _SCALARS:
                is_vector = kind is list or (kind is np.ndarray and cell.ndim == 1)
                if not is_vector or len(cell) != 1 or type(cell := cell[0]) not in _SCALARS:
                    return None
            if type(name) is not str:
                return None
            cells[name] = cell
        try:
            return [cells[name] for name in self._names]
        except KeyError:
            return None

    def _cells_of_array(self, data: np.ndarray) -> list[Any] | None:
        if data.dtype.type not in _NUMBERS:
            return None
        if (width := data.shape[1]) not in self._layouts:
            self._layouts[width] = self._layout(width)
        if (places := self._layouts[width]) is None:
            return None
        row = data[0].tolist()
        return [row[place] for place in places]

    def _layout(self, width: int) -> list[int] | None:
        """Where each input is in an array of this width."""
        try:
            source = open_for(self._fitted.network, self._fitted.recipe, np.zeros((1, width)))
        except InputError:
            return None
        found = [find_column(source, name) for name in self._names]
        return None if None in found else [source.names.index(str(name)) for name in found]

    def _numbers(self, cells: list[Any]) -> list[float] | None:
        numbers = []
        for column, cell in zip(self._inputs, cells, strict=True):
            if cell is None or cell != cell:
                number: float | None = nan
            elif column.categories:
                number = self._code(column, cell)
            elif type(cell := self._days(column, cell)) in _NUMBERS:
                exact = cell if type(cell) is int else float(cell)  # an int may outgrow a float
                is_endless = column.name in self._endless
                low, high = _ANY if is_endless else (column.low, column.high)
                number = exact if low <= exact <= high else None
            else:
                return None
            if number is None:
                return None
            numbers.append(number)
        return numbers

    def _days(self, column: Input, cell: Any) -> Any:
        """The days of a date such as 2024-12-31. Any other cell stays as it is."""
        is_date = type(cell) is str and column.kind == "date" and _ISO_DAY.fullmatch(cell)
        return (
            days_of_iso(cell) if is_date and cell not in self._fitted.recipe.schema.empty else cell
        )

    def _code(self, column: Input, cell: Any) -> float | None:
        """The cell's category index, NaN if it is empty, or None if it needs a warning or error."""
        key = column.name, type(cell), cell
        try:
            return self._codes[key]
        except KeyError:
            pass
        kinds = {column.name: self._fitted.network.input_kinds[column.name]}
        try:
            table = open_source({column.name: cell}).select(kinds).whole()
            index = int(category_codes(table.columns[column.name], column.categories)[0])
            code: float | None = None if index == UNKNOWN else float(index) if index >= 0 else nan
        except InputError:
            code = None
        if len(self._codes) < _MOST_REMEMBERED:
            self._codes[key] = code
        return code

"""Which columns should not be inputs: those that name a row, and those that give away a target."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from qkanc.data import CategorySummary
from qkanc.drafting.profile import Cells
from qkanc.network.columns import why_left_out

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key)$|^id[\W_]|^(index|idx|row|no\.?|#|unnamed: \d+)$)|[a-z]I[dD]$"
)
FEW_CATEGORIES = 20
# Fewer rows than this can agree with a target by chance.
_ENOUGH_ROWS = 30
# The share of the target's variance that is left by a copy with noise, and by a rounded formula.
_NEAR_COPY, _EXACT = 5e-4, 1e-5
_MOST_COLUMNS_FITTED = 300
# Values on either side of a cut lie closer than this many of their usual gaps.
_NARROW_GAPS = 10
_UNIX_TIMES = 5e8, 4e9


def is_named_as_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def _is_sorted(cells: Cells) -> bool:
    steps = np.diff(cells.filled)
    return bool(min(np.mean(steps < 0), np.mean(steps > 0)) < 0.01)


def _groups(cells: Cells) -> np.ndarray:
    """Each row's category, or its tenth of the numbers. Empty cells are a group of their own."""
    values = cells.values
    if cells.categories is None and len(cells.distinct) > FEW_CATEGORIES:
        tenths = np.searchsorted(np.quantile(cells.filled, np.arange(1, 10) / 10), values)
        values = np.where(np.isnan(values), -1, tenths)
    return np.unique(values, return_inverse=True)[1]


def _is_cut_from(numbers: np.ndarray, groups: np.ndarray) -> bool:
    """Whether the groups are bands of the numbers, with no overlap and no real gap between."""
    order = np.argsort(numbers)
    gaps, changes = np.diff(numbers[order]), np.diff(groups[order]) != 0
    counts = np.unique(groups, return_counts=True)[1]
    if len(counts) < 2 or changes.sum() != len(counts) - 1 or np.sort(counts)[-2] < 10:
        return False
    usual = np.ptp(numbers) / max(np.count_nonzero(gaps), 1)
    return bool(gaps[changes].min() > 0 and np.median(gaps[changes]) < _NARROW_GAPS * usual)


def _standard(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=0)
    return centred / np.maximum(centred.std(axis=0), 1e-300)


def _exact_terms(columns: Mapping[str, np.ndarray], target: np.ndarray) -> dict[str, float]:
    """The columns of which the target is a weighted sum in nearly every row, with the weights."""
    names = [name for name, values in columns.items() if np.isnan(values).mean() < 0.2]
    if not names:
        return {}
    matrix = np.column_stack([*(columns[name] for name in names), target])
    matrix = matrix[~np.isnan(matrix).any(axis=1)][:: 1 + len(matrix) // 10_000]
    if len(matrix) < 2 * len(names) + 10:
        return {}
    kept = np.ones(len(matrix), bool)
    for _ in range(3):  # a few mistyped rows must not hide the formula
        rows = matrix[kept]
        spreads = np.maximum(rows.std(axis=0), 1e-300)
        scaled = (matrix - rows.mean(axis=0)) / spreads
        weights = np.linalg.lstsq(scaled[kept, :-1], scaled[kept, -1], rcond=1e-8)[0]
        misses = np.abs(scaled[:, :-1] @ weights - scaled[:, -1])
        if spreads[-1] > 1e-300 and np.mean(misses[kept] ** 2) < _EXACT:
            terms = zip(names, weights, weights * spreads[-1] / spreads[:-1], strict=True)
            return {name: float(raw) for name, weight, raw in terms if abs(weight) > 3e-3}
        kept = misses <= np.quantile(misses, 0.98)
    return {}


@dataclass
class Screening:
    """After `run`, `ignored` and `doubts` hold a reason for each of their columns.

    A column that settles the target may be its true cause. It is kept, as a doubt, where no
    other column says anything, unless it is a plain copy or one of the parts of a sum.
    """

    inputs: dict[str, Cells]
    target: Cells
    has_classes: bool
    ignored: dict[str, str] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)

    def run(self) -> "Screening":
        for name, cells in list(self.inputs.items()):
            if reason := self._why_useless(cells):
                self._ignore({name: reason})
        names = {name: self._why_a_name(name, cells) for name, cells in self.inputs.items()}
        self._weigh({name: reason for name, reason in names.items() if reason}, is_plain=True)
        if len(self.target.values) >= 10:
            copies = [name for name, cells in self.inputs.items() if self._is_copy(cells)]
            self._weigh(dict.fromkeys(copies, "is the target under another name"), is_plain=True)
        if len(self.target.values) >= _ENOUGH_ROWS:
            alone = {name: self._why_a_leak(cells) for name, cells in self.inputs.items()}
            self._weigh({name: reason for name, reason in alone.items() if reason})
        while not self.has_classes and not self.doubts and self._weigh_formula():
            pass
        return self

    def _ignore(self, reasons: Mapping[str, str]) -> None:
        self.ignored |= reasons
        self.inputs = {name: cells for name, cells in self.inputs.items() if name not in reasons}

    def _weigh(self, reasons: Mapping[str, str], is_plain: bool = False) -> None:
        others = [cells for name, cells in self.inputs.items() if name not in reasons]
        if reasons and others and (is_plain or any(map(self._informs, others))):
            self._ignore(reasons)
        else:
            self.doubts = dict(reasons) | self.doubts

    @cached_property
    def _outcomes(self) -> np.ndarray:
        """Rows by the commonest classes, or by one column of ranks."""
        values = self.target.values
        if not self.has_classes:
            return _standard(np.searchsorted(np.sort(values), values)[:, None])
        labels, counts = np.unique(values, return_counts=True)
        return _standard(values[:, None] == labels[np.argsort(-counts)[:FEW_CATEGORIES]])

    def _informs(self, cells: Cells) -> bool:
        """Whether the target differs between the column's groups by clearly more than chance."""
        groups = _groups(cells)
        counts = np.bincount(groups)
        between = [np.sum(np.bincount(groups, each) ** 2 / counts) for each in self._outcomes.T]
        chance = len(counts) - 1
        return bool(np.mean(between) > chance + 4 * np.sqrt(2 * chance) + 0.01 * len(groups))

    def _why_useless(self, cells: Cells) -> str | None:
        if len(cells.distinct) < 2:
            return "never changes" if len(cells.distinct) else "is empty"
        if cells.categories is None:
            return None
        codes, counts = np.unique(cells.filled, return_counts=True)
        # Judged as the training rows will be, which are fewer than these.
        summary = CategorySummary(dict(zip(codes.tolist(), counts.tolist(), strict=True)), 0)
        is_unique = len(codes) == counts.sum()
        cause = why_left_out(summary, len(codes) if is_unique else int(0.8 * len(cells.filled)))
        return cause and f"is {cause}"

    def _why_a_name(self, name: str, cells: Cells) -> str | None:
        rows, distinct = len(cells.filled), cells.distinct
        is_unique = len(distinct) > 0.99 * rows
        is_time = _UNIX_TIMES[0] < distinct[0] and distinct[-1] < _UNIX_TIMES[1]
        if (cells.is_date or is_time) and len(distinct) > FEW_CATEGORIES and _is_sorted(cells):
            return "is a date that follows the rows' order, so later rows would lie outside it"
        if cells.is_date:
            is_id = len(distinct) > 0.5 * rows and not self._informs(cells)
            return "is a date that seldom repeats, like an id" if is_id else None
        if not cells.is_whole:
            return None
        if is_named_as_id(name) and (is_unique or len(distinct) > FEW_CATEGORIES):
            return "is an id, whose size means nothing"
        span, are_years = distinct[-1] - distinct[0] + 1, 1500 < distinct[0] < distinct[-1] < 2200
        if not is_unique or are_years or np.diff(distinct).min() > 1:
            return None
        # Measurements that lay this close together would often be equal.
        if rows**2 / (2 * span) > 10 + 0.02 * rows or (span == rows >= 5 and distinct[0] in (0, 1)):
            return "numbers the rows" if _is_sorted(cells) else "has a number for each row: an id"
        return None

    def _left_by_line(self, cells: Cells) -> float:
        """The share of the target's variance that a straight line in this column leaves."""
        known = ~np.isnan(cells.values)
        if cells.categories is not None or known.sum() < 10:
            return 1.0
        both = _standard(cells.values[known]) * _standard(self.target.values[known])
        return 1 - float(both.mean()) ** 2

    def _pairs(self, groups: np.ndarray) -> int:
        """How many different pairs of a group and a target there are."""
        targets = np.searchsorted(self.target.distinct, self.target.values)
        return len(np.unique(groups * len(self.target.distinct) + targets))

    def _is_copy(self, cells: Cells) -> bool:
        if self.target.categories is None and self._left_by_line(cells) < 1e-9:
            return True
        count = len(self.target.distinct)
        if not self.has_classes or len(cells.distinct) != count:
            return False
        return self._pairs(np.searchsorted(cells.distinct, cells.values)) == count

    def _why_a_leak(self, cells: Cells) -> str | None:
        known = ~np.isnan(cells.values)
        values, target = cells.values[known], self.target.values[known]
        if self._left_by_line(cells) < _NEAR_COPY:
            return "is all but a copy of the target"
        if self.has_classes:
            groups = _groups(cells)
            counts = np.bincount(groups)
            if self._pairs(np.isnan(cells.values)) == 2 and not known.all():
                return "is empty for just one class"
            is_coded = cells.categories is not None or len(cells.distinct) <= FEW_CATEGORIES
            if is_coded and self._pairs(groups) == len(counts) <= len(groups) / 5:
                return "tells the class without fail"
            if cells.categories is None and _is_cut_from(values, target):
                return "has the classes as bands of its values"
            return None
        if cells.categories is None and len(cells.distinct) > FEW_CATEGORIES:
            for sign in (1, -1):
                if (np.diff(sign * values[np.lexsort((sign * values, target))]) >= 0).all():
                    return "ranks the rows exactly as the target does"
        elif _is_cut_from(target, values):
            return "is the target cut into bands"
        return None

    def _weigh_formula(self) -> bool:
        """Look for columns that add up, or multiply, to the target. True if there were some."""
        numbers = [name for name, cells in self.inputs.items() if cells.categories is None]
        numbers.sort(key=lambda name: self._left_by_line(self.inputs[name]))
        most = min(_MOST_COLUMNS_FITTED, max((len(self.target.values) - 10) // 3, 0))
        columns = {name: self.inputs[name].values for name in numbers[:most]}
        target, what = self.target.values, "sum"
        terms = _exact_terms(columns, target)
        if not terms and target.min() > 0:
            logs = {name: np.log(each) for name, each in columns.items() if np.nanmin(each) > 0}
            terms, what = _exact_terms(logs, np.log(target)), "product"
        is_plain = all(abs(abs(weight) - 1) < 0.01 for weight in terms.values())
        reason = f"is one of {len(terms)} columns of which the target is an exact {what}"
        self._weigh(dict.fromkeys(terms, reason), is_plain and what == "sum")
        return bool(terms)

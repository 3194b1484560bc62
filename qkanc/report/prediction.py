"""One row's prediction, as steps from the baseline: in the terminal, and as JSON."""

from dataclasses import dataclass
from functools import cached_property
from math import floor, log10
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.data import Source, Table, Text, find_column
from qkanc.data.rows import take
from qkanc.language.problems import counted
from qkanc.model.contributions import Contributions
from qkanc.model.fitted import Fitted
from qkanc.model.prediction import Predictor
from qkanc.network.network import spell
from qkanc.network.rows import count_lines, log_exposures
from qkanc.report.behaviour import answers_of
from qkanc.report.evidence import INTERVAL_LEVEL, intervals_of, label_of
from qkanc.report.factors import EMPTY, scale_of
from qkanc.report.scales import SCALES, quoted
from qkanc.report.terminal import show, table
from qkanc.report.units import Units

_MOST_STEPS, _MOST_OUTPUTS, _BAR, _DIGITS = 12, 4, 16, 12


class Step(NamedTuple):
    """An input, its cell, and the prediction before and after it is counted."""

    name: str
    cell: str
    before: float
    after: float


@dataclass(frozen=True, eq=False)
class RowExplanation:
    """`table` holds the row alone, with its target if that is known. `number` counts from 1."""

    fitted: Fitted
    table: Table
    number: int
    label: str

    @cached_property
    def units(self) -> Units:
        return Units.of(self.fitted)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.fitted)

    @cached_property
    def _contributor(self) -> Contributions:
        return Contributions(self.fitted)

    @cached_property
    def _parts(self) -> np.ndarray:
        return self._contributor.of(self.table)[0]

    @cached_property
    def _outputs(self) -> np.ndarray:
        return self._predictor.outputs(self.table)

    def _answers(self, outputs: np.ndarray) -> np.ndarray:
        return answers_of(self.fitted, self._predictor, outputs)

    @cached_property
    def answer(self) -> np.ndarray:
        return self._answers(self._outputs)[0]

    @cached_property
    def interval(self) -> np.ndarray | None:
        """Outputs by 2, for a model that has intervals."""
        intervals = intervals_of(self.fitted)
        return None if intervals is None else intervals.of(self.table, self._outputs)[0]

    @property
    def predicted_class(self) -> str:
        return spell(self.fitted.network.target.labels[self._predictor.classes(self._outputs)[0]])

    @property
    def columns(self) -> list[int]:
        """The answers to explain: the likeliest class, or the first outputs."""
        if self.units.are_chances:
            return [int(self.answer.argmax())]
        return list(range(min(len(self.answer), _MOST_OUTPUTS)))

    def cell(self, name: str) -> str | None:
        if (column := self.table.columns.get(name)) is None:
            return None
        if isinstance(column, Text):
            return column.categories[column.codes[0]] if column.codes[0] >= 0 else None
        if np.isnan(column[0]):
            return None
        scale = scale_of(self.fitted, name)
        return (
            scale.spell(column[0]) if scale is SCALES["date"] else spell(float(f"{column[0]:.10g}"))
        )

    def steps(self, column: int, most: int | None = _MOST_STEPS) -> list[Step]:
        """The largest contribution first. Under a link, each step depends on those before it."""
        names, answers = self._contributor.names, self._answers
        network, start, parts = self.fitted.network, self._contributor.baseline, self._parts.copy()
        if exposure := network.target.exposure:  # so the steps are of the count, not the rate
            offset = np.ravel(log_exposures(network.target, self.table))[0]
            parts[names.index(exposure)] -= offset
            start, parts = start + offset, parts[: len(network.inputs)]
        sizes = np.abs(answers(start + parts) - answers(start[None]))[:, column]
        order = np.argsort(-sizes, kind="stable")
        totals = answers(np.cumsum([start, *parts[order]], axis=0))[:, column].tolist()
        steps = [
            Step(names[index], self.cell(names[index]) or EMPTY, *totals[at : at + 2])
            for at, index in enumerate(order)
        ]
        if most and len(others := steps[most:]) > 1:
            steps[most:] = [Step(f"{len(others):,} more", "", others[0].before, totals[-1])]
        return steps

    @cached_property
    def _decimals(self) -> dict[int, int]:
        """For each column, enough for three digits of its largest step."""
        if self.units.are_chances:
            return dict.fromkeys(self.columns, 3)
        sizes = {
            at: max(abs(e.after - e.before) for e in self.steps(at, None)) for at in self.columns
        }
        sizes = {at: max(size, 1e-9 * abs(self.answer[at])) or 1 for at, size in sizes.items()}
        return {at: max(2 - floor(log10(size)), 0) for at, size in sizes.items()}

    def written(self, value: float, column: int) -> str:
        return self.units.value(round(value, self._decimals[column]), column, _DIGITS)

    def change(self, step: Step, column: int) -> str:
        """The difference of the totals as they are written, so that a reader's sum comes out."""
        decimals = self._decimals[column]
        change = round(round(step.after, decimals) - round(step.before, decimals), decimals)
        return self.units.change(change, column, digits=_DIGITS)

    def verdict(self, column: int) -> str:
        name, own = self.units.series[column], self.written(self.answer[column], column)
        if self.units.are_chances:
            target = self.fitted.network.target.names[0]
            said = f"The model answers {quoted(self.predicted_class)}. "
            said += f"It gives {quoted(name)} a chance of {own}"
            if len(self.answer) == 1:
                threshold = self.fitted.recipe.decision.threshold
                said += f", where the threshold is {100 * threshold:.3g}%"
        else:
            target, said = name, f"The model predicts {own} for {name}"
            if self.interval is not None:
                low, high = (self.written(each, column) for each in self.interval[column])
                said += f", with a {INTERVAL_LEVEL:.0%} interval from {low} to {high}"
        truth = self.cell(target)
        truth = quoted(truth) if truth and self.units.are_chances else truth
        return f"{said}." + (f" The table has {truth}." if truth else "")

    def notes(self) -> list[str]:
        target = self.fitted.network.target
        exposure = target.exposure and self.cell(target.exposure)
        unit = f", for this row's {target.exposure} of {exposure}" if exposure else ""
        found = [
            f"The start is the prediction with every input at its average effect{unit}.",
            "The steps describe the model, not cause and effect.",
        ]
        if self.fitted.recipe.loss.name != "mse" and self.fitted.recipe.loss.has_link(target.width):
            found.append(
                "The strongest input is counted first. In another order, the steps would differ."
            )
        if self.units.are_chances and len(self.answer) > 1:
            likeliest = np.argsort(-self.answer, kind="stable")[1:_MOST_STEPS]
            others = (f"{self.units.series[at]} {self.answer[at]:.1%}" for at in likeliest)
            found.append(f"The other classes: {', '.join(others)}.")
        tally = self._predictor.counted_outputs(self.table)[1]
        unusual = count_lines(vars(tally) | {"empty": 0})
        return [*found, *(f"This is {line.replace('1 row', 'a row', 1)}." for line in unusual)]

    @property
    def title(self) -> str:
        return f"Row {self.number:,} of {self.label}"

    def to_json(self) -> dict[str, Any]:
        """The contributions are on the link's scale, as those of `predict`."""
        is_first = (
            len(self.fitted.network.target.labels) == 2 and not self.fitted.recipe.decision.positive
        )
        own = Contributions(self.fitted, of_first=True) if is_first else self._contributor
        parts = own.of(self.table)[0] if is_first else self._parts
        inputs = [
            {"input": name, "cell": self.cell(name), "contribution": part.tolist()}
            for name, part in zip(own.names, parts, strict=True)
        ]
        return {
            "row": self.number,
            "outputs": list(self.units.series),
            "prediction": self.answer.tolist(),
            "class": self.predicted_class if self.units.are_chances else None,
            "interval": None if self.interval is None else self.interval.tolist(),
            "baseline": own.baseline.tolist(),
            "contributions": inputs,
        }


def show_row(row: RowExplanation, full: bool) -> None:
    for column in row.columns:
        steps = row.steps(column, None if full else _MOST_STEPS)
        longest = max(abs(each.after - each.before) for each in steps) or 1.0
        lines = [["start", "", "", row.written(steps[0].before, column), ""]] + [
            [
                each.name,
                each.cell,
                row.change(each, column),
                row.written(each.after, column),
                "+-"[each.after < each.before]
                * round(_BAR * abs(each.after - each.before) / longest),
            ]
            for each in steps
        ]
        header = ["input", "value", "step", "so far", ""]
        show(row.verdict(column), "", table(row.title, header, lines, right=(2, 3)))
    show(*row.notes())


def explained_row(fitted: Fitted, source: Source, number: int) -> RowExplanation:
    network, count = fitted.network, 0
    if not isinstance(number, Integral) or number < 1:
        raise InputError(f"there is no row {number!r}", hint="rows are counted from 1")
    targets = {name: own for name, own in network.target_kinds.items() if find_column(source, name)}
    for rows in source.select(network.input_kinds | targets).batches():
        if count + rows.rows >= number:
            own = take(rows, range(number - count - 1, number - count))
            return RowExplanation(fitted, own, int(number), label_of(source))
        count += rows.rows
    message = f"there is no row {number:,}: this table has {counted(count, 'row')}"
    raise InputError(message, Place(source.label), "rows are counted from 1, without the header")

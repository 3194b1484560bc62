"""A scorecard for a reader: as Markdown, or as CSV."""

import re
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any

import numpy as np

from qkanc.export.scorecard import Card
from qkanc.export.scorecard_lines import Characteristic
from qkanc.export.source_text import two_digits
from qkanc.network.network import spell

_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_OFF = "off the card"


def _code(text: str) -> str:
    """A user's text as a code span, in which no markup is read."""
    text = _UNSAFE.sub("\ufffd", text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text or not text else f"`{text}`"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A table whose columns line up as plain text too. All but the first hold numbers."""
    cells = [[cell.replace("|", "\\|") for cell in row] for row in [header, *rows]]
    first, *others = (max(3, *map(len, column)) for column in zip(*cells, strict=True))
    cells.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in others)])
    padded = ([row[0].ljust(first), *map(str.rjust, row[1:], others)] for row in cells)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


class Scorecard:
    """Whole points for each band and category. `markdown()` and `csv()` give the card itself.

    `worst_error` is a bound on the distance from the model, and `typical_error` a root mean square
    over rows like the training rows, or None if the model does not know those. Both are in the
    prediction's units, or shares of it under a logarithmic link, or for classes probabilities.
    With several outputs they are lists.
    """

    def __init__(self, card: Card) -> None:
        self._card, self._rule = card, card.rule
        self._target = target = card.rule.fitted.network.target
        self._nodes = list(map(spell, target.labels) if len(target.labels) > 2 else target.names)
        self._shown = [
            each
            for each in card.characteristics
            if any(line.points is None or any(line.points) for line in each.lines)
        ]

    def _errors(self, points: np.ndarray, is_bound: bool = True) -> list[float]:
        own = self._rule.error(points).tolist()
        wanted = self._card.wanted if points is self._card.worst else np.inf
        own = [max(own)] if self._target.labels else own
        return [min(two_digits(each, is_bound), wanted) for each in own]

    @property
    def worst_error(self) -> float | list[float]:
        errors = self._errors(self._card.worst)
        return errors if len(errors) > 1 else errors[0]

    @property
    def typical_error(self) -> float | list[float] | None:
        if self._card.typical is None:
            return None
        errors = self._errors(self._card.typical, is_bound=False)
        return errors if len(errors) > 1 else errors[0]

    def as_json(self) -> dict[str, Any]:
        return {
            "lines": sum(len(each.lines) for each in self._shown),
            "worst_error": self.worst_error,
            "typical_error": self.typical_error,
        }

    @property
    def summary(self) -> list[str]:
        """What the command prints."""
        inputs = len({each.column.name for each in self._shown})
        size = f"{self.as_json()['lines']:,} lines for {inputs:,} input{'s' * (inputs != 1)}"
        return [
            f"It has {size}. `--bands N` or `--error E` sets how fine it is.",
            *self._accuracy(),
        ]

    def _distance(self, points: np.ndarray, is_bound: bool = True) -> str:
        """Such as `12 (120 points)`."""
        errors, rule = self._errors(points, is_bound), self._rule
        figures = [f"{e * 100:.12g}%" if rule.kind == "factor" else f"{e:.12g}" for e in errors]
        most = [points.max()] if self._target.labels else points
        words = [
            f"{figure} ({two_digits(own, is_bound):.12g} points)"
            for figure, own in zip(figures, most, strict=True)
        ]
        if len(words) > 1:
            words = [f"{e} for {_code(n)}" for e, n in zip(words, self._nodes, strict=True)]
        return ", ".join(words)

    def _accuracy(self) -> Iterator[str]:
        card, kind, target = self._card, self._rule.kind, self._target
        what = "prediction" if kind != "custom" else "value before the link"
        if target.labels and kind != "custom":
            what = "probability" if kind == "odds" or target.width == 1 else "score"
        yield f"Worst error: the {what} is within {self._distance(card.worst)} of the model's."
        if self._distance(card.loose) != self._distance(card.worst):
            names = dict.fromkeys(e.column.name for e in card.characteristics if e.is_whole)
            yield (
                f"That is for whole values of {', '.join(map(_code, names))}. Round any other "
                f"down; the worst error is then {self._distance(card.loose)}."
            )
        if card.typical is not None:
            at = ", where it is near a half" * (kind == "odds")
            typical = self._distance(card.typical, is_bound=False)
            yield f"Typical error: about {typical} on rows like the training rows{at}."

    def _use(self) -> Iterator[str]:
        """How to get from a row to the prediction."""
        target, formulas = self._target, [f"`{each}`" for each in self._rule.formulas()]
        each = f" Keep a total for each {'class' if target.labels else 'output'}."
        yield (
            "Add up the start and, for each input, the points of the line that holds its value."
            + each * (target.width > 1)
        )
        if not target.labels:
            for name, formula in zip(self._nodes, formulas, strict=True):
                yield f"For {_code(name)}: {formula}"
            if target.exposure:
                yield f"The exposure is {_code(target.exposure)}."
        elif target.width > 1:
            own = "weight" if self._rule.kind == "odds" else "score, if above 0,"
            yield "The class with the highest total wins."
            yield f"For each class: {formulas[0]}. Its probability is its {own} over their sum."
        else:
            positive = self._rule.fitted.recipe.decision.positive
            yes, no = (_code(spell(target.labels[at])) for at in (positive, 1 - positive))
            yield f"A total of {self._rule.cut_off} or more gives {yes}, and a lower one {no}."
            yield f"For {yes}: {', and '.join(formulas)}"

    def _remarks(self) -> Iterator[str]:
        shown = {each.column.name for each in self._shown}
        for column in dict.fromkeys(e.column for e in self._shown if e.column.kind == "periodic"):
            low, high, period = map(spell, (column.low, column.high, column.high - column.low))
            name = _code(column.name)
            yield f"Add or subtract {period} until {name} is from {low} to under {high}."
        if any(line.points is None for each in self._shown for line in each.lines):
            yield f"A row with a value that is {_OFF} has no total: the model's curve goes on."
        idle = [e.column.name for e in self._card.characteristics if e.column.name not in shown]
        if idle:
            yield f"No points for {', '.join(map(_code, dict.fromkeys(idle)))}."

    def _points(self, points: Sequence[int] | None) -> list[str]:
        return [_OFF] * len(self._nodes) if points is None else list(map(str, points))

    def _section(self, each: Characteristic, header: list[str]) -> str:
        rows = [
            [_code(line.text) if line.kind == "category" else line.text, *self._points(line.points)]
            for line in each.lines
        ]
        part = f", {each.part}" * bool(each.part)
        return f"## {_code(each.column.name)}{part}\n\n{_table(header, rows)}"

    def _chances(self) -> Iterator[str]:
        if self._rule.kind != "odds" or self._target.width > 1:
            return
        (start,) = self._card.start
        most = sum(max(line.points or (0,) for line in each.lines)[0] for each in self._shown)
        rows = [[str(n), f"{p:.1%}"] for n, p in self._rule.chances(start, start + most)]
        if rows:
            yield f"## From the total\n\n{_table(['Total', 'Probability'], rows)}"

    def markdown(self) -> str:
        header = ["Value", *(map(_code, self._nodes) if len(self._nodes) > 1 else ["Points"])]
        title = f"# Scorecard for {', '.join(map(_code, self._target.names))}, written by qkanc"
        start = _table(["", *header[1:]], [["every row", *self._points(self._card.start.tolist())]])
        blocks = [title, *self._use(), *self._remarks(), *self._accuracy(), f"## Start\n\n{start}"]
        blocks += [*(self._section(each, header) for each in self._shown), *self._chances()]
        return "\n\n".join(blocks) + "\n"

    _repr_markdown_ = __str__ = markdown

    def csv(self) -> str:
        """A row for the start and for each line, and then the notes."""
        from qkanc.data.writing import write_csv

        points = [f"points({name})" for name in self._nodes] if len(self._nodes) > 1 else ["points"]
        header = ["kind", "input", "part", "value", "from", "under", *points, "written by qkanc"]
        rows: list[list[Any]] = [["start", *[None] * 5, *self._card.start.tolist(), None]]
        for each in self._shown:
            for kind, text, start, stop, own in each.lines:
                place = kind, each.column.name, each.part, text, start, stop
                given = [*own, None] if own else [*[None] * len(points), _OFF]
                rows.append([*(cell or None for cell in place), *given])
        notes = *self._use(), *self._remarks(), *self._accuracy()
        rows += [["note", *[None] * (len(header) - 2), note] for note in notes]
        write_csv(file := BytesIO(), [dict(zip(header, np.array(rows, object).T, strict=True))])
        return file.getvalue().decode()

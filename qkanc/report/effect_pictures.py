"""A card for each effect: a curve over a number's rows, or a bar for each level by name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from qkanc.report.effects import Effect
from qkanc.report.factors import MOST_LEVELS
from qkanc.report.layout import card, folded, grid, line_of, stretch, strip
from qkanc.report.markup import Content, Markup, tag
from qkanc.report.svg import FAINT, RULE, SHADE, Axes, Span, canvas, colour, hatching, padded
from qkanc.report.units import Units

_OPEN_LEVELS, _LEVELS_A_COLUMN, _BINS = 30, 12, 40
# A weak effect is not magnified more than this, beside the strongest.
_MOST_ZOOM = 5
_RARE, _FEW_ROWS = 0.005, 3


def extremes(effect: Effect, units: Units, columns: Sequence[int]) -> tuple[str, str] | None:
    """Where an effect is lowest and highest, for the output that it moves most; None if flat."""
    column = columns[int(np.ptp(effect.changes[:, columns], axis=0).argmax())]
    own, factor = effect.changes[:, column], effect.factor
    if not np.ptp(own):
        return None
    # A level of a row or two says little, and would take the place of one that matters.
    is_common = shares_of(effect) >= _RARE if factor.levels else ~np.isnan(effect.values)
    places = np.flatnonzero(is_common) if is_common.sum() > 1 else np.arange(len(own))
    word = f"in {units.series[column]}, " * (len(columns) > 1) + ("for" if factor.levels else "at")
    low, high = (
        f"{units.change(own[at], column)} {word} {factor.spell(effect.values[at])}"
        for at in (places[own[places].argmin()], places[own[places].argmax()])
    )
    return low, high


def shares_of(effect: Effect) -> np.ndarray:
    """The share of the rows at each level."""
    codes = effect.factor.values.astype(int)
    return np.bincount(codes)[effect.values.astype(int)] / len(codes)


@dataclass(frozen=True)
class EffectCards:
    """Draws the `columns` of effects that have one unit. `widest` is the range of the strongest."""

    units: Units
    columns: Sequence[int]
    widest: float
    has_rows: bool

    def card(self, effect: Effect, note: str) -> Markup:
        title = [effect.name, " ", tag("small", note)]
        if effect.factor.levels:
            is_wide = len(effect.values) > _LEVELS_A_COLUMN
            return card(title, None, self._levels(effect), is_wide=is_wide)
        ends = extremes(effect, self.units, self.columns)
        words = [f"Lowest: {ends[0]}", tag("br"), f"Highest: {ends[1]}"] if ends else "No effect."
        return card(title, words, self._curve(effect), self._empty(effect))

    def _bounds(self, effect: Effect) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The changes and the ends of their band, in the units of an axis."""
        own, times = effect.changes[:, self.columns], self.units.factor
        margins = 0 if effect.margins is None else effect.margins[:, self.columns]
        return own * times, (own - margins) * times, (own + margins) * times

    def _span(self, lows: np.ndarray, highs: np.ndarray) -> Span:
        low, high = lows.min(initial=0), highs.max(initial=0)
        more = max(self.widest * self.units.factor / _MOST_ZOOM - (high - low), 0) / 2
        return padded([low - more, high + more], 0.04)

    def _curve(self, effect: Effect) -> Markup | None:
        factor, is_full = effect.factor, ~np.isnan(effect.values)
        if not is_full.any():
            return None
        xs = effect.values[is_full]
        own, lows, highs = (each[is_full] for each in self._bounds(effect))
        across = padded(factor.span, 0.05 * factor.is_discrete)
        axes = Axes(42, 6, 292, 150, across, self._span(lows, highs))
        foot = Axes(42, 156, 292, 22, across, (0, 1))
        parts: list[Content] = [axes.y_ticks(), self._rows(effect, foot)]
        parts.append(axes.line(np.array(across), np.zeros(2), FAINT, stroke_width=0.7))
        for start, stop in axes.x(np.reshape(factor.gaps, (-1, 2))):
            parts.append(hatching(start, axes.top, stop - start, axes.height + foot.height))
        runs = np.split(np.arange(len(xs)), np.searchsorted(xs, [stop for _, stop in factor.gaps]))
        for place in reversed(range(len(self.columns))):
            hue = colour(place)
            for run in runs:
                if effect.margins is not None:
                    parts.append(axes.band(xs[run], lows[run, place], highs[run, place], hue))
                width = 1 if factor.is_discrete or len(xs) > 200 else 2
                parts.append(axes.line(xs[run], own[run, place], hue, stroke_width=width))
                if factor.is_discrete or len(run) == 1:
                    parts.append(axes.dots(xs[run], own[run, place], hue, 6))
        parts += [foot.x_ticks(marks_of=factor.ticks), axes.box(), foot.box()]
        return canvas(340, 198, f"The effect of {effect.name}", parts)

    def _rows(self, effect: Effect, foot: Axes) -> Markup | None:
        factor = effect.factor
        if not self.has_rows:
            return None
        if factor.is_discrete:
            half = min(np.diff(factor.distinct).min(initial=np.inf) / 2.5, np.ptp(foot.across) / 50)
            edges = (factor.distinct[:, None] + [-half, half]).ravel()
        else:
            # Each bin holds as many of the possible values, or whole numbers would make a comb.
            step = np.diff(factor.inside).min()
            width = step * np.ceil(np.ptp(factor.span) / _BINS / step)
            edges = np.append(np.arange(*factor.span, width) - step / 2, factor.span[1])
        counts = np.histogram(factor.values[~np.isnan(factor.values)], edges)[0]
        return foot.bars(edges.clip(*foot.across), counts, foot.height - 2, SHADE)

    def _empty(self, effect: Effect) -> Markup | None:
        is_empty = np.isnan(effect.factor.values)
        if is_empty.sum() < min(_FEW_ROWS, len(is_empty)):
            return None
        changes = (
            self.units.change(effect.changes[-1, column], column)
            + f" in {self.units.series[column]}" * (len(self.columns) > 1)
            for column in self.columns
        )
        return tag(
            "p", f"Where it is empty ({_percent(is_empty.mean())} of rows): {', '.join(changes)}."
        )

    def _levels(self, effect: Effect) -> Iterator[Markup]:
        factor, shares = effect.factor, shares_of(effect)
        own, lows, highs = self._bounds(effect)
        low, high = self._span(lows, highs)
        own, lows, highs = ((each - low) / (high - low) for each in (own, lows, highs))
        zero = -low / (high - low)
        pitch = 14 if len(self.columns) == 1 else 8

        def line(at: int) -> Markup:
            marks = [stretch(zero, zero, -3, pitch * len(self.columns) + 6, RULE)]
            for place in range(len(self.columns)):
                hue, top = colour(place), place * pitch
                if effect.margins is not None:
                    ends = lows[at, place], highs[at, place]
                    marks.append(stretch(*ends, top, pitch - 1, hue, opacity=0.2))
                marks.append(stretch(zero, own[at, place], top + pitch / 4, pitch / 2 - 1, hue))
            column = self.columns[int(np.abs(effect.changes[at, self.columns]).argmax())]
            tint = f"color: {colour(self.columns.index(column))}" if self.columns[1:] else None
            change = tag("span", self.units.change(effect.changes[at, column], column), style=tint)
            rows = tag("span", _percent(shares[at]) * self.has_rows, class_="faint")
            name = factor.spell(effect.values[at])
            return line_of("td", name, strip(pitch * len(self.columns), marks), change, rows)

        def table(places: np.ndarray) -> Markup:
            order = (
                places if factor.is_ordered else places[np.argsort(-own[places, 0], kind="stable")]
            )
            header = line_of("th", "", "", "effect", "rows" * self.has_rows)
            parts = np.array_split(order, 3 if len(effect.values) > _LEVELS_A_COLUMN else 1)
            tables = [tag("table", header, map(line, e), class_="bars") for e in parts if len(e)]
            return grid(tables) if parts[1:] else tables[0]

        commonest = np.argsort(-shares, kind="stable")
        yield table(np.sort(commonest[:_OPEN_LEVELS]))
        if len(rest := np.sort(commonest[_OPEN_LEVELS:])):
            yield folded(_categories(len(rest), "rarer "), table(rest))
        absent = np.setdiff1d(np.arange(factor.named), factor.values)
        if len(effect.values) == MOST_LEVELS:
            yield tag("p", f"Only the {MOST_LEVELS} commonest categories are shown.")
        elif len(absent):
            names = ", ".join(map(factor.spell, absent[:MOST_LEVELS]))
            words = f"{_categories(len(absent))} with none of these rows"
            yield (
                folded(words, tag("p", names))
                if len(absent) > 5
                else tag("p", f"No rows: {names}.")
            )


def _categories(count: int, kind: str = "") -> str:
    return f"{count:,} {kind}categor{'y' if count == 1 else 'ies'}"


def _percent(share: float) -> str:
    return "<1%" if share < _RARE else f"{share:.0%}"

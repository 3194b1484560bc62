"""One row's prediction as a page: a waterfall from the baseline."""

from qkanc.report.layout import Page, line_of, page, section, stretch, strip
from qkanc.report.markup import Markup, tag
from qkanc.report.prediction import RowExplanation
from qkanc.report.svg import FAINT, INK, colour, padded


def _waterfall(row: RowExplanation, column: int) -> Markup:
    steps = row.steps(column)
    start, end = steps[0].before, steps[-1].after
    ends = [] if row.interval is None else row.interval[column].tolist()
    low, high = padded([start, *ends, *(each.after for each in steps)], 0.02)

    def bar(first: float, second: float, hue: str, **more: object) -> Markup:
        return stretch(
            (first - low) / (high - low), (second - low) / (high - low), 0, 16, hue, **more
        )

    def total(name: str, value: float, *marks: Markup) -> Markup:
        mark = bar(value, value, INK, stroke=INK)
        cells = name, strip(16, marks, mark), "", row.written(value, column)
        return line_of("td", *cells, class_="total")

    lines = (
        line_of(
            "td",
            [each.name, tag("span", f" = {each.cell}" * bool(each.cell), class_="faint")],
            strip(16, bar(each.before, each.after, colour(int(each.after < each.before)))),
            row.change(each, column),
            row.written(each.after, column),
        )
        for each in steps
    )
    interval = [bar(ends[0], ends[1], FAINT, opacity=0.25)] if ends else []
    last = total("prediction" + ", and interval" * bool(ends), end, *interval)
    header = line_of("th", "", "", "step", "so far")
    return tag("table", header, total("start", start), lines, last, class_="bars steps")


def row_page(row: RowExplanation) -> Page:
    """It shows no other row, so it can go to the person whom this one is about."""
    sections = (
        section(
            "Why this prediction?",
            tag("p", row.verdict(column), class_="lead"),
            _waterfall(row, column),
            tag("p", " ".join(row.notes())),
        )
        for column in row.columns
    )
    return page(f"Predicting {', '.join(row.fitted.network.target.names)}", row.title, sections)

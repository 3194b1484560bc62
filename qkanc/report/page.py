"""The report: how good a model is, what drives it, and last how it is built."""

from collections.abc import Iterator, Sequence

import numpy as np

from qkanc.language.problems import counted
from qkanc.network.defaults import is_wide
from qkanc.report import explain_text
from qkanc.report.bqm_picture import bqm_picture, bqm_view
from qkanc.report.effect_pictures import EffectCards
from qkanc.report.explain_text import formula_text
from qkanc.report.explanation import MOST_EFFECTS, Explanation
from qkanc.report.fit_pictures import MOST_DOTS, class_cards, number_cards
from qkanc.report.layout import (
    Page,
    card,
    folded,
    grid,
    key,
    line_of,
    page,
    scrolled,
    section,
    stretch,
    strip,
)
from qkanc.report.markup import Content, Markup, tag
from qkanc.report.network_picture import network_picture
from qkanc.report.pair_pictures import pair_picture
from qkanc.report.pairs import MOST_BINS, fewest_rows
from qkanc.report.results import objective_line, shown_figures
from qkanc.report.scales import amount
from qkanc.report.svg import SHADE, colour
from qkanc.report.verdict import Score, details, headline, measure_words, rows_words, written

_OPEN_INPUTS, _MOST_OUTPUTS = 12, 4
_FORMULA_LINES, _FORMULA_COLUMNS = 300, 130


def _open_inputs(explanation: Explanation) -> int:
    """How many inputs are in view. A few more are not worth folding away."""
    count = len(explanation.importances)
    return count if count <= _OPEN_INPUTS + 3 else _OPEN_INPUTS


def _bars(header: Sequence[str], lines: Sequence[tuple[str, float, str, str]]) -> Markup:
    """Each line has a name, a length, a colour and a figure."""
    longest = max(each[1] for each in lines) or 1.0
    rows = (
        line_of("td", name, strip(14, stretch(0, max(length / longest, 0), 0, 14, hue)), words)
        for name, length, hue, words in lines
    )
    return tag("table", line_of("th", header[0], "", header[1]), rows, class_="bars")


def _comparison(explanation: Explanation, score: Score) -> Markup | None:
    if score.trivial is None:
        return None
    sides = ("this model", score.value, colour(0)), (score.guess, score.trivial, SHADE)
    lines = [(*each, written(explanation.units, score.measure, each[1])) for each in sides]
    return _bars(["", measure_words(score.measure)], lines)


def _figures(explanation: Explanation) -> Markup | None:
    if not (metrics := explain_text.all_metrics(explanation)):
        return None
    keys = shown_figures(metrics.values(), explanation.units.are_chances)

    def cells(own: dict) -> list[str]:
        return ["–" if own.get(each) is None else amount(own[each], 4) for each in keys]

    rows = (line_of("td", name, f"{own['rows']:,}", *cells(own)) for name, own in metrics.items())
    table = tag("table", line_of("th", "set", "rows", *keys), rows, class_="figures")
    notes = (tag("p", each) for each in explain_text.row_notes(explanation))
    return folded("All the figures", scrolled(table), notes)


def _quality(explanation: Explanation) -> Markup:
    ranked, units = explanation.scores, explanation.units
    lead = [
        [tag("p", headline(units, first), class_="lead"), _comparison(explanation, first)]
        for first in ranked[:1]
    ]
    more = tag("ul", (tag("li", each) for each in details(explanation.fitted, units, ranked)))
    missing = (tag("p", each, class_="missing") for each in explain_text.missing(explanation))
    return section("How good is it?", lead, more, _figures(explanation), missing)


def _importance(explanation: Explanation) -> Markup | None:
    if len(explanation.importances) < 2:
        return None
    ranked, shown = explanation.importances, _open_inputs(explanation)
    lines = [(each.name, each.share, colour(0), f"{each.share:.1%}") for each in ranked]
    if others := lines[shown:]:
        share = sum(each[1] for each in others)
        lines[shown:] = [(f"{len(others):,} more, together", share, SHADE, f"{share:.1%}")]
    words = (
        "An input's share is how much the predictions change when it alone is shuffled. This "
        "describes the model, not cause and effect: inputs that say the same thing split a share."
    )
    return section("What matters most?", tag("p", words), _bars(["input", "share"], lines))


def _effect_cards(explanation: Explanation, columns: Sequence[int]) -> Iterator[Markup]:
    effects, ranked = explanation.effects, explanation.importances
    widest = max(np.ptp(each.changes[:, columns]) for each in effects)
    drawer = EffectCards(explanation.effect_units, columns, widest, explanation.origin != "domains")
    shares = {each.input: f"{each.share:.0%}" if each.share >= 0.005 else "<1%" for each in ranked}
    first = {each.input for each in ranked[: _open_inputs(explanation)]}
    cards: dict[bool, list[Markup]] = {True: [], False: []}
    for each in effects:
        index = each.factor.input
        is_whole = each.name == explanation.network.inputs[index].name
        cards[index in first].append(drawer.card(each, f"share {shares[index]}" * is_whole))
    yield grid(cards[True])
    if others := len(ranked[len(first) : MOST_EFFECTS]):
        which = "The other" if len(ranked) <= MOST_EFFECTS else "The next"
        yield folded(f"{which} {counted(others, 'input')}", grid(cards[False]))


def _effects(explanation: Explanation) -> Iterator[Markup]:
    units, views = explanation.effect_units, [explanation.shown]
    if not units.are_chances:
        views = [[each] for each in range(min(len(units.series), _MOST_OUTPUTS))]
    for columns in views:
        unit = ", in percentage points (pts)" * units.are_chances
        mean = units.value(explanation.mean[columns[0]], columns[0], digits=4)
        average = "its average" + f" of {mean}" * (len(columns) == 1)
        words = (
            f"How far each input moves {units.subject(columns[0])} from {average}{unit}, with the "
            f"other inputs as they are. Measured over {explanation.basis}."
        )
        guide = ["Each picture has its own scale."]
        if explanation.effects[0].margins is not None:
            guide.append(
                "The pale band is an approximate 95% confidence band: how much the broad shape "
                "could differ, had the model been trained on another sample of as many rows."
            )
        if explanation.origin != "domains":
            guide.append(
                "Grey bars show where the rows lie. Nothing is drawn where there are none "
                "(hatched), and an axis may leave out the furthest 1 in 200."
            )
        legend = key(enumerate(units.series[each] for each in columns)) if columns[1:] else None
        title = f" to {units.series[columns[0]]}" * (len(views) > 1)
        yield section(
            f"What does each input do{title}?",
            tag("p", words),
            tag("p", " ".join(guide)),
            legend,
            _effect_cards(explanation, columns),
        )


def _pairs(explanation: Explanation) -> Iterator[Markup]:
    if not (pairs := explanation.pairs):
        return
    units, shown = explanation.effect_units, explanation.shown
    cards = (
        card(
            " and ".join(each.names),
            f"On a typical row they add ±{units.change(each.strength, signed=False)} to their "
            "separate effects." * bool(each.strength),
            pair_picture(explanation.map_of(each), units, shown),
        )
        for each in pairs
    )
    is_many, fewest = len(shown) > 1, fewest_rows(len(explanation.predictions))
    what = f"how far the two move {units.subject()} from the average"
    what = "the class that the two favour most, deeper for a greater gain" if is_many else what
    words = [
        "In these pairs, what one input does depends on the other."
        if pairs[0].strength
        else "No pair does much more together than apart, so this shows the two largest effects.",
        f"For the rows in it, a cell shows {what}.",
        f"Hatched cells have {'no rows' if fewest == 1 else f'fewer than {fewest} rows'}.",
    ]
    if any(each.levels and len(each.distinct) > MOST_BINS for own in pairs for each in own.factors):
        words.append(f"Of many levels, the {MOST_BINS} commonest are shown.")
    legend = key(enumerate(units.series[each] for each in shown)) if is_many else None
    yield section(
        "Which inputs act together?", tag("p", " ".join(words)), legend, grid(cards, is_wide=True)
    )


def _fit(explanation: Explanation) -> Iterator[Markup]:
    score = next((each for each in explanation.scores if each.scored), None)
    if not (score and (scored := score.scored)):
        return
    target, cards = explanation.network.target, list[Content]()
    if target.labels:
        positive = [explanation.fitted.recipe.decision.positive]
        cards += class_cards(scored, explanation.shown if target.width > 1 else positive)
    else:
        cards += (number_cards(scored, each) for each in range(min(target.width, _MOST_OUTPUTS)))
    drawn = scored.sample.rows if target.labels else MOST_DOTS
    words = f"On {rows_words(score)}{', which flatters it' * (score.standing == 'trained')}."
    words += " Of so many, a sample is drawn." * (score.metrics["rows"] > drawn)
    yield section("Where is it right, and where wrong?", tag("p", words), grid(cards))


def _build(explanation: Explanation, full: bool) -> Markup:
    fitted, view = explanation.fitted, bqm_view(explanation)
    words = (
        "Each card holds the curves that leave one node, about their means and coloured by the "
        "node that they feed. A thicker link varies more."
    )
    if is_wide(explanation.network.widths):
        words = "Each input sends a curve to each hidden node, and each of those one to the output."
    formula = formula_text(fitted, full, _FORMULA_LINES, _FORMULA_COLUMNS)
    short = explanation.short_formula
    bqm = None if view.bqm is None else bqm_picture(view.bqm, view.bits)
    return section(
        "How is it built?",
        tag("p", "This part is for those who maintain the model."),
        tag(
            "ul",
            (tag("li", each) for each in [*explain_text.headlines(fitted), objective_line(fitted)]),
        ),
        card("A short formula", short.remark, tag("pre", str(short))) if short else None,
        card("Network", words, scrolled(network_picture(explanation))),
        card("BQM", view.words + " Linear biases lie on the diagonal." * bool(bqm), bqm),
        folded("Formula", tag("p", " ".join(formula.notes)), tag("pre", "\n".join(formula.lines))),
    )


def report_page(explanation: Explanation, full: bool = False) -> Page:
    """With `full`, the formula is exact and whole."""
    network, rows = explanation.network, round(explanation.training_rows)
    learnt = f", and was trained on {counted(rows, 'row')}" * bool(rows)
    return page(
        f"Predicting {', '.join(network.target.names)}",
        f"The model reads {counted(len(network.inputs), 'input')}{learnt}.",
        tag("div", _quality(explanation), _importance(explanation), class_="sides"),
        _effects(explanation),
        _pairs(explanation),
        _fit(explanation),
        _build(explanation, full),
    )

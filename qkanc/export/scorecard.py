"""A model of one layer as whole points for each band and category, with a bound on its error."""

from dataclasses import dataclass
from math import inf, isfinite
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from qkanc.base.errors import InputError
from qkanc.export.scorecard_axes import axes_of
from qkanc.export.scorecard_bands import TypicalBands, WorstBands
from qkanc.export.scorecard_extents import Curves, Extents
from qkanc.export.scorecard_lines import Characteristic, Term, axis_term, banded, class_term
from qkanc.export.scorecard_rule import Rule, kind_of, node_error
from qkanc.model.fitted import Fitted

BANDS, MOST_BANDS = 12, 200
# The cells of an axis, for a number of bands and for an error.
_FEWEST_CELLS, _CELLS_A_BAND, _MOST_CELLS = 384, 4, 2000
# A band must lower the variance, in squared points, by this much, and by this share of what the
# last band of any other input does.
_LEAST_PRICE, _PRICE_SHARE = 0.01, 0.25
# The share of a wanted error that whole points may cost.
_FOR_ROUNDING = 0.2
# A band with less than this share of the rows keeps near its middle.
_RARE = 1e-3
_MOST_POINTS = 1e14
# A range that is a smaller share of the values than this comes from their rounding.
_NOISE = 1e-11


@dataclass(frozen=True, eq=False)
class Card:
    """A row's total is the `start` and the points of one line of each characteristic.

    The errors are in points, for each node. `worst` is for rows whose whole inputs are whole, and
    `loose` for any. `typical` is a root mean square over rows like the training rows.
    """

    rule: Rule
    start: np.ndarray
    characteristics: list[Characteristic]
    worst: np.ndarray
    loose: np.ndarray
    typical: np.ndarray | None
    wanted: float = inf


class _Scored(NamedTuple):
    """A term's lines, the points that they leave to the start, and their errors in points.

    `worst` and `loose` have the least and the most error; `moments` its mean and its variance.
    """

    characteristic: Characteristic
    left: np.ndarray
    worst: np.ndarray
    loose: np.ndarray
    moments: np.ndarray | None


def card_of(
    fitted: Fitted,
    bands: int | None = None,
    error: float | None = None,
    pdo: float | None = None,
    base: tuple[float, float] | None = None,
) -> Card:
    _check(fitted, bands, error, pdo, base)
    bands = int(bands or BANDS)
    terms = _terms(fitted, _MOST_CELLS if error else max(bands * _CELLS_A_BAND, _FEWEST_CELLS))
    spans = np.max([np.ptp(each.samples, axis=0) for each in terms], axis=0)
    sizes = np.sum([np.abs(each.samples).max(axis=0) for each in terms], axis=0)
    spans *= spans > _NOISE * sizes
    allowed, halves = node_error(fitted, error) if error else inf, (len(terms) + 1) / 2
    rule = Rule.of(fitted, spans, allowed * _FOR_ROUNDING / halves, pdo, base)
    if error:
        cuts = _cuts_within(terms, np.maximum(allowed - rule.units * halves, allowed / 100))
    else:
        cuts = _cuts_of(terms, rule.units, bands)
    if not (sizes / rule.units + np.abs(rule.origin)).max() < _MOST_POINTS:
        hint = "ask for a larger error, or a smaller scale of points"
        raise InputError("this card's points would have over 14 digits", hint=hint)
    scored = [
        _scored(term, own, rule.per_node, not error) for term, own in zip(terms, cuts, strict=True)
    ]
    card = _added_up(rule, scored, error or inf)
    if error and (reached := float(rule.error(card.worst).max())) > error:
        hint = "ask for a larger error" + ", or a larger `--pdo`" * bool(pdo)
        raise InputError(
            f"no card is within {error:g}: the finest is within {reached:.2g}", hint=hint
        )
    return card


def _check(fitted: Fitted, bands: object, error: object, pdo: object, base: object) -> None:
    if (network := fitted.network).wiring.depth > 1:
        raise InputError(
            f"a scorecard needs a model of one layer, and this one is {network.widths}",
            hint="train with `layer * -> *` as the only layer in the `model` block; or keep this "
            "model, and see each input's share of a row with `qkanc predict --contributions`",
        )
    if bands is not None and error is not None:
        raise InputError("the number of bands settles the error", hint="give only one of the two")
    if bands is not None and not (isinstance(bands, Integral) and 1 <= int(bands) <= MOST_BANDS):
        raise InputError(f"`bands` is {bands!r}", hint=f"give a number from 1 to {MOST_BANDS}")
    for name, value in (("error", error), ("pdo", pdo)):
        if value is not None and not (isinstance(value, Real) and 1e-100 < float(value) < 1e100):
            raise InputError(f"`{name}` is {value!r}", hint="give a number above 0")
    if kind_of(fitted) != "odds" and (pdo is not None or base is not None):
        hint = "leave it out, or train a class with `minimize logloss(train)`"
        raise InputError(f"`{'pdo' if pdo else 'base'}` is for a model of log odds", hint=hint)
    if base is None:
        return
    if network.target.width > 1:
        raise InputError("`base` is for two classes", hint="leave it out")
    pair = base if isinstance(base, tuple | list) and len(base) == 2 else ()
    own = [float(each) for each in pair if isinstance(each, Real) and isfinite(each)]
    if len(own) < 2 or own[1] <= 0:
        raise InputError(f"`base` is {base!r}", hint="give a total and its odds, as 600 and 50")


def _terms(fitted: Fitted, cells: int) -> list[Term]:
    curves, found = Curves(fitted), []
    for index, column in enumerate(fitted.network.inputs):
        if column.categories:
            found.append(class_term(fitted, curves, index))
        else:
            axes = axes_of(fitted, index, cells, curves.along)
            found += [axis_term(fitted, curves, axis) for axis in axes]
    return found


def _cuts_of(terms: list[Term], units: np.ndarray, most: int) -> list[np.ndarray]:
    """At most so many bands for each input. One that matters less than another may get fewer."""

    def bands(term: Term) -> TypicalBands:
        assert term.axis
        cells = slice(len(term.cells.low))
        shares = None if term.shares is None else term.shares[cells]
        return TypicalBands(term.samples[cells] / units, shares, term.axis.steps)

    cuts, least = [np.zeros(1, int)] * len(terms), _LEAST_PRICE
    prices = {}
    for at in sorted(range(len(terms)), key=lambda at: -np.ptp(terms[at].samples / units)):
        if terms[at].axis:
            prices[at] = bands(terms[at]).price_of(most, least)
            least = max(least, prices[at] * _PRICE_SHARE)
    for at, price in prices.items():
        own = bands(terms[at])  # made again, since each holds a matrix of cells by cells
        cuts[at] = own.cuts(own.price_of(most, least) if price < least else price)
    return cuts


def _cuts_within(terms: list[Term], allowed: np.ndarray) -> list[np.ndarray]:
    """Few bands whose errors add up to no more than is allowed. What one leaves, the next gets.

    The lines are fewest if each input's error goes with the root of its range.
    """
    choices = {
        at: WorstBands(
            Extents(term.cells.low / allowed, term.cells.high / allowed), term.axis.steps
        )
        for at, term in enumerate(terms)
        if term.axis
    }
    cuts, left = [np.zeros(1, int)] * len(terms), 1.0
    for at in sorted(choices, key=lambda at: (len(terms[at].cells.low), choices[at].coarsest)):
        roots = sum(np.sqrt(each.coarsest) for each in choices.values())
        own = choices.pop(at)
        spare = left - sum(each.finest for each in choices.values())
        cuts[at] = own.cuts(min(left * np.sqrt(own.coarsest) / (roots or 1), spare))
        low, high = terms[at].cells.joined(cuts[at])
        left -= ((high - low) / allowed).max() / 2
    return cuts


def _scored(term: Term, cuts: np.ndarray, per_node: np.ndarray, by_rows: bool) -> _Scored:
    """Give each band the whole points nearest to its middle, or `by_rows` to its rows' mean.

    The lowest line gets 0.
    """
    count, axis = len(term.cells.low), term.axis
    singles = term.samples[count:]
    middles = np.mean(term.cells.joined(cuts), axis=0)
    if by_rows and axis and term.shares is not None:
        shares = term.shares[:count, None]
        sums = np.add.reduceat(shares * term.samples[:count], cuts[:-1]) + _RARE * middles
        middles = sums / (np.add.reduceat(shares, cuts[:-1]) + _RARE)
    middles = np.vstack([middles, singles]) * per_node
    left = middles.min(axis=0)
    points = np.rint(middles - left)
    line_of = np.r_[np.arange(len(cuts) - 1).repeat(np.diff(cuts)), np.arange(-len(singles), 0)]

    def errors(exact: np.ndarray) -> np.ndarray:
        return points[line_of] + left - exact * per_node

    def ends(cells: Extents) -> np.ndarray:
        both = np.vstack([errors(np.vstack([side, singles])) for side in cells])
        return np.array([both.min(axis=0), both.max(axis=0)])

    moments = None
    if term.shares is not None:
        mean = term.shares @ (own := errors(term.samples))
        moments = np.array([mean, term.shares @ (own - mean) ** 2])
    whole = [tuple(each) for each in points.astype(np.int64).tolist()]
    bands, others = whole[: len(cuts) - 1], whole[len(cuts) - 1 :]
    lines = [line._replace(points=own) for line, own in zip(term.singles, others, strict=True)]
    if axis:
        firsts = [at for at, own in enumerate(bands) if not at or own != bands[at - 1]]
        lines[:0] = banded(axis, cuts[[*firsts, -1]], [bands[at] for at in firsts], others[0])
    part, is_whole = (axis.part, axis.is_whole) if axis else ("", False)
    characteristic = Characteristic(term.column, part, is_whole, lines)
    return _Scored(characteristic, left, ends(term.cells), ends(term.loose), moments)


def _added_up(rule: Rule, scored: list[_Scored], wanted: float) -> Card:
    """The card. Its start leaves no bias, or for a `wanted` error is as far off up as down."""
    exact = rule.origin + sum(each.left for each in scored)
    worst, loose = np.sum([(each.worst, each.loose) for each in scored], axis=0)
    moments = [each.moments for each in scored if each.moments is not None]
    is_known = len(moments) == len(scored)
    mean, variance = np.sum(moments, axis=0) if is_known else (0, 0)
    start = np.rint(exact - (mean if is_known and wanted == inf else worst.mean(axis=0)))
    # The margin is for the rounding of floating point, here and in the model.
    shift, margin = start - exact, 1e-6 + 1e-13 * np.abs(exact)
    typical = np.sqrt((mean + shift) ** 2 + variance) if is_known else None
    worst, loose = (np.abs(each + shift).max(axis=0) + margin for each in (worst, loose))
    lines = [each.characteristic for each in scored]
    return Card(rule, start.astype(np.int64), lines, worst, loose, typical, wanted)

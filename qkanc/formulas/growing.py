"""Propose the ways in which a formula could grow, guided by what it leaves unexplained."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from qkanc.formulas.dictionary import Dictionary, inners, listed, products
from qkanc.formulas.fitting import COEFFICIENT, EXPONENT, FREE, NEW_EXPONENT, Rows, Tape, Trace
from qkanc.formulas.naming import Names
from qkanc.formulas.reading import envelope, least_squares, ridges
from qkanc.formulas.scoring import DEGREE, Curves, Residual, factor_scores, pair_scores, residual_of
from qkanc.formulas.tree import (
    GROUP,
    ONE,
    Call,
    Path,
    Sum,
    Term,
    as_term,
    evaluate,
    outline,
    power_of,
    replaced,
    spliced,
    sums,
)

# A proposal's error is weighed against its length as if there were this many rows.
EVIDENCE = 60
# How many proposals of each kind are fitted.
_RIGID, _ADDED, _MULTIPLIED = 5, 6, 3
# How many families of named curves are tried on each of the best inners.
_NAMES = 14, 6, 3, 3
# A gain of fewer bits than this is what chance gives the best of a dictionary.
_CHANCE = 9.0


class Proposal(NamedTuple):
    formula: Sum
    new: Term | Call | None = None
    level: int = NEW_EXPONENT  # of the numbers that are fitted


class _Site(NamedTuple):
    """A sum that may gain a multiple of `prefix`, which would move the formula by `slope`."""

    path: Path
    terms: Sum
    prefix: Term
    place: int | None  # where the prefix is among the terms
    slope: np.ndarray
    reach: float  # the weight at which the prefix is as large as the sum


class _Find(NamedTuple):
    worth: float
    site: _Site
    factor: Term
    weight: float


class Grower:
    """Holds the dictionaries of some rows."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self._products = rows, products(rows)
        self._curves = Curves(inners(rows), rows)
        self._names = lru_cache(max(4, 8000 // rows.count))(partial(Names, rows=rows))
        self._renamed: set[tuple[Any, ...]] = set()

    def proposals(self, formula: Sum) -> Iterator[Proposal]:
        """None are made if the residual looks like noise."""
        rows = self.rows
        tape = Tape(formula, rows)
        level = EXPONENT if len(tape.up_to(EXPONENT)) < rows.count / 2 else COEFFICIENT
        free = tape.up_to(level)
        if (trace := tape.trace(rows, free)) is None:
            return
        relaxed = residual_of(trace.residuals, trace.jacobian)
        rigid = residual_of(trace.residuals, trace.jacobian[tape.levels[free] <= COEFFICIENT])
        sites = [site for site in self._sites(tape, trace) if 0 < np.abs(site.slope).max() < 1e100]
        dictionaries = self._products, listed(self._reused(formula), rows)
        finds = self._best(sites, dictionaries, rigid, 2)
        for find in finds[:_RIGID]:
            yield from (each._replace(level=COEFFICIENT) for each in self._added(formula, find))
        plain = [site for site in sites if not site.path and site.prefix.is_constant]
        for site in {id(each): each for each in [*plain, *(f.site for f in finds[:1])]}.values():
            yield from self._paired(formula, site, rigid)
        finds = self._best(sites, dictionaries, relaxed, 2)
        for find in finds[:_ADDED]:
            yield from self._added(formula, find)
        for find in [each for each in finds if each.site.place is not None][:_MULTIPLIED]:
            yield from self._multiplied(formula, find)
        for rank, (site, inner) in enumerate(self._bends(formula, sites, relaxed)):
            named = self._named(formula, site, inner, trace, _NAMES[rank])
            yield from (each._replace(level=min(each.level, EXPONENT)) for each in named)

    def renamings(self, formula: Sum) -> Iterator[Proposal]:
        """The formula with one of its curves taken out, and named afresh."""
        tape = Tape(formula, self.rows)
        if (trace := tape.trace(self.rows, tape.up_to(FREE))) is None:
            return
        for (path, _, terms), node in zip(sums(formula), tape.sum_nodes, strict=True):
            for index, term in enumerate(terms):
                whole = Term(1.0, tuple((column, float(round(own))) for column, own in term.powers))
                for place, call in enumerate(term.calls):
                    rest = Term(1.0, (), spliced(term.calls, place)).times(whole)
                    old, new = (evaluate((own,), self.rows.x) for own in (term, rest))
                    size, slope = float(old @ new / (new @ new)), trace.slopes[node]
                    bare = spliced(terms, index, rest.scaled(size))
                    site = _Site(path, bare, bare[index], index, slope * size * new, np.inf)
                    residuals = trace.residuals + slope * old - site.slope
                    yield from self._renamed_call(formula, site, call, residuals)

    def _renamed_call(
        self, formula: Sum, site: _Site, call: Call, residuals: np.ndarray
    ) -> Iterator[Proposal]:
        """The site's term has lost this call. The residuals are linear about the whole formula."""
        bare = replaced(formula, site.path, site.terms)
        for inner in _products_within(call)[:2] if site.slope.any() else ():
            if (key := (outline(bare), site.path, site.place, inner)) not in self._renamed:
                self._renamed.add(key)
                tape = Tape(bare, self.rows)
                if trace := tape.trace(self.rows, tape.up_to(COEFFICIENT)):
                    names, count = self._names((inner,)), _NAMES[bool(site.path)]
                    trace = trace._replace(residuals=residuals)
                    yield from self._named_factors(bare, site, names, trace, count)

    def _sites(self, tape: Tape, trace: Trace) -> Iterator[_Site]:
        rows = self.rows
        for (path, function, terms), node in zip(sums(tape.formula), tape.sum_nodes, strict=True):
            slope, total = trace.slopes[node], trace.values[node]
            size = float(np.linalg.norm(slope * total)) if path else np.inf

            def site(terms: Sum, prefix: Term, index: int | None, own: np.ndarray) -> _Site:
                return _Site(path, terms, prefix, index, own, size / np.linalg.norm(own))  # noqa: B023

            for index, term_node in enumerate(tape.term_nodes[node]):
                yield site(terms, terms[index], index, trace.slopes[term_node])
            if len(terms) > 1 and function != GROUP:
                yield site((as_term(terms),), as_term(terms), 0, slope * total)
            if not any(term.is_constant for term in terms):
                yield site(terms, ONE, None, slope)
            if trace.residuals.any():
                size_of = envelope(trace.residuals / slope, np.abs(trace.residuals) ** 0.5, rows)
                if size_of.powers and all(size_of[1:] != term[1:] for term in terms):
                    yield site(terms, size_of, None, slope * evaluate((size_of,), rows.x))

    def _reused(self, formula: Sum) -> list[Term]:
        """The formula's own curves, since a law often has the same one twice."""
        calls = {c[:2]: None for *_, terms in sums(formula) for term in terms for c in term.calls}
        columns = [ONE, *(power_of(column) for column in self.rows.active)]
        found = [Call(*call, power).alone() for call in calls for power in (-1.0, 2.0)]
        found += [each.times(Call(*call).alone()) for call in calls for each in columns]
        self.rows.meter.work += 40 * len(found)
        return found

    def _worth(self, shares: np.ndarray, bits: np.ndarray, unknowns: int = 1) -> np.ndarray:
        """Bits saved, less those spent. Minus infinity where the gain could be chance."""
        count = self.rows.count
        saved = -np.log2(np.clip(1 - shares, 1e-5, 1)) / 2
        is_real = saved * count > min(_CHANCE + 1.2 * (unknowns - 1), count / 4)
        return np.where(is_real, saved * EVIDENCE - bits / 2, -np.inf)

    def _best(
        self, sites: list[_Site], dictionaries: tuple[Dictionary, ...], left: Residual, each: int
    ) -> list[_Find]:
        """The best factors of each site, with every site's first before any second."""
        ranked: list[tuple[int, float, int, _Find]] = []
        for site in sites:
            finds = []
            for dictionary in dictionaries:
                shares, weights = factor_scores(dictionary, site.slope, left, self.rows)
                worth = self._worth(shares, dictionary.bits)
                finds += [
                    _Find(worth[k], site, dictionary.term(k), float(weights[k]))
                    for k in _top(worth, each)
                ]
            for rank, find in enumerate(sorted(finds, key=lambda find: -find.worth)[:each]):
                ranked.append((0, 3 * rank - find.worth, len(ranked), find))
        return [find for *_, find in sorted(ranked)]

    def _added(self, formula: Sum, find: _Find) -> Iterator[Proposal]:
        _, site, factor, weight = find
        if site.reach < np.inf:  # inside a curve, a long first step may leave its domain
            values = evaluate((factor,), self.rows.x)
            limit = (
                0.3 * site.reach * np.linalg.norm(site.slope) / np.linalg.norm(site.slope * values)
            )
            weight = float(np.clip(weight, -limit, limit))
        new = site.prefix.times(factor).scaled(weight)
        yield Proposal(replaced(formula, site.path, (*site.terms, new)), new)

    def _paired(self, formula: Sum, site: _Site, left: Residual) -> Iterator[Proposal]:
        shares, weights = pair_scores(self._products, site.slope, left, self.rows)
        bits = self._products.bits[: len(shares)]
        best = np.array(_top(shares.ravel(), 50))
        first, second = np.divmod(best, len(shares))
        for k in _top(self._worth(shares.ravel()[best], bits[first] + bits[second], 5), 2):
            pair = (first[k], second[k]), (second[k], first[k])
            new = [self._products.term(a).scaled(float(weights[a, b])) for a, b in pair]
            terms = *site.terms, *map(site.prefix.times, new)
            yield Proposal(replaced(formula, site.path, terms), None, COEFFICIENT)

    def _multiplied(self, formula: Sum, find: _Find) -> Iterator[Proposal]:
        """The factors that are 1 + weight * factor to first order."""
        _, site, factor, weight = find
        values = evaluate((factor,), self.rows.x) * np.sign(weight)
        typical = float(np.sqrt(np.mean(values**2)))
        if factor.is_constant or not typical > 0:
            return
        rate = np.sign(weight) * min(abs(weight), 1 / typical)
        yield self._with_call(formula, site, Call("exp", (factor.scaled(float(rate)),)))
        for power in (0.5, -1.0):
            lowest = float((values * np.sign(power)).min())
            size = min(1 / typical, -0.6 / lowest if lowest < 0 else np.inf)
            inside = ONE, factor.scaled(float(size * np.sign(weight * power)))
            yield self._with_call(formula, site, Call(GROUP, inside, power))

    def _with_call(self, formula: Sum, site: _Site, call: Call, more: Term = ONE) -> Proposal:
        """The site's term times a call, and scaled to stay as near as it can to what it was."""
        assert site.place is not None
        factor = more.times(call.alone())
        moved = site.slope * evaluate((factor,), self.rows.x)
        size = np.copysign(np.linalg.norm(site.slope) / np.linalg.norm(moved), site.slope @ moved)
        terms = spliced(site.terms, site.place, site.prefix.times(factor).scaled(float(size)))
        return Proposal(replaced(formula, site.path, terms), call)

    def _bends(self, formula: Sum, sites: list[_Site], left: Residual) -> list[tuple[_Site, Sum]]:
        """Where a free curve gains most, and of what."""
        own: list[Sum] = []
        for _, _, terms in sums(formula):
            own += [terms] * (len(terms) > 1)
            own += [(term.raised(1.0),) for term in terms if term.calls or len(term.powers) > 1]
        for site in sites[:3]:
            own += ridges(site.slope, left, self.rows)
        known = set(self._curves.inners)
        extra = Curves([each for each in dict.fromkeys(own) if each not in known], self.rows)
        extra.bits = np.minimum(extra.bits, 12)
        ranked = []
        for number, site in enumerate(sites):
            for curves in (self._curves, extra):
                worth = self._worth(curves.scores(site.slope, left), curves.bits, DEGREE)
                ranked += [(-worth[k], number, curves.inners[k]) for k in _top(worth, 2)]
        found: list[tuple[_Site, Sum]] = []
        for _, number, inner in sorted(ranked):
            if sum(inner == other for _, other in found) < 2:
                found.append((sites[number], inner))
        return found[: len(_NAMES)]

    def _named(
        self, formula: Sum, site: _Site, inner: Sum, trace: Trace, count: int
    ) -> Iterator[Proposal]:
        names, rows = self._names(inner), self.rows
        left = residual_of(trace.residuals, np.vstack([trace.jacobian, site.slope]))
        shares, weights = factor_scores(names.curves, site.slope, left, rows)
        worth = self._worth(shares, names.curves.bits)
        for k in _top_families(worth, names.families)[: count // 3 + 1]:
            find = _Find(0.0, site, names.curves.term(k), float(weights[k]))
            yield from self._added(formula, find)
            if site.place is not None:
                yield self._with_call(formula, site, find.factor.calls[0])
            else:
                new = site.prefix.times(find.factor).scaled(find.weight)
                offset = site.prefix.scaled(1e-3 * find.weight)
                yield Proposal(replaced(formula, site.path, (*site.terms, offset, new)), new)
        if site.place is not None:
            yield from self._named_factors(formula, site, names, trace, count)

    def _named_factors(
        self, formula: Sum, site: _Site, names: Names, trace: Trace, count: int
    ) -> Iterator[Proposal]:
        """On logarithms, a named curve and the term's exponents are one linear fit."""
        rows, wanted = self.rows, site.slope + trace.residuals
        ratios = np.nan_to_num(np.log(np.abs(wanted / site.slope)), posinf=0, neginf=0)
        weights, positive = np.abs(wanted), sorted(rows.positive)
        lines = np.vstack([np.log(rows.x[positive]), np.ones(rows.count)]) * weights
        others = trace.jacobian * np.minimum(np.exp(ratios), 3) * np.sign(site.slope)
        is_alone = len(formula) == 1 and not site.path and not site.prefix.calls
        left = residual_of(ratios * weights, lines if is_alone else np.vstack([lines, others]))
        shares, powers = factor_scores(names.logs, weights, left, rows)
        old = np.array([dict(site.prefix.powers).get(column, 0.0) for column in positive])

        def with_factor(call: Call, step: float) -> Proposal:
            """The term's exponents make way for the call, to the nearest step."""
            logs = np.nan_to_num(np.log(np.abs(evaluate((call.alone(),), rows.x))), neginf=0)
            new = old + least_squares(lines, (ratios - logs) * weights)[:-1]
            shifts = (np.rint(new / step) * step - old).tolist()
            more = Term(1.0, tuple(zip(positive, shifts, strict=True)))
            return self._with_call(formula, site, call, more)

        for k in _top_families(self._worth(shares, names.logs.bits), names.families)[:count]:
            call = names.logs.term(k).calls[0]
            power = float(np.clip(powers[k] * call.exponent, -4, 4))
            is_whole = names.is_signed[k] or abs(power) > 0.7
            power = np.sign(power) * (max(round(abs(power)), 1) if is_whole else 0.5)
            yield with_factor(call._replace(exponent=float(power)), 0.5)._replace(level=EXPONENT)
        # Under noise many curves fit alike once their exponents are free, so each is also tried
        # just as it is named.
        as_named = np.nan_to_num(shares * (2 * powers - 1) / powers**2)
        for k in _top_families(as_named, names.families)[: 2 * count]:
            yield with_factor(names.logs.term(k).calls[0], 1.0)._replace(level=COEFFICIENT)


def _products_within(call: Call) -> list[Term]:
    """The products of columns that a call is a curve of, in their least whole powers."""
    found: Counter[Term] = Counter()
    for _, function, terms in sums(call.terms, function=call.function):
        if function == GROUP:
            terms = tuple(term.times(terms[0].raised(-1.0)) for term in terms[1:])
        for term in terms:
            sizes = [abs(exponent) for _, exponent in term.powers]
            if large := [each for each in sizes if each > 0.3 * max(sizes)]:
                powers = [(column, float(round(own / min(large)))) for column, own in term.powers]
                product = ONE.times(Term(1.0, tuple(powers)))
                found[product.raised(1.0 if product.powers[0][1] > 0 else -1.0)] += 1
    return [product for product, _ in found.most_common()]


def _top(worth: np.ndarray, count: int) -> list[int]:
    best = np.argpartition(-worth, count)[:count] if len(worth) > count else range(len(worth))
    return [int(k) for k in best if worth[k] > -np.inf]


def _top_families(worth: np.ndarray, families: np.ndarray) -> list[int]:
    """The best curve of each of the best families."""
    order = np.argsort(-worth, kind="stable")
    firsts = np.sort(np.unique(families[order], return_index=True)[1])
    return [int(k) for k in order[firsts] if worth[k] > -np.inf]

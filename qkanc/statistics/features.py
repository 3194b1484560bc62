"""The fixed functions of the inputs in which a network's output is linear, if there are any."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from math import comb

from qkanc.curves import Curve, Window
from qkanc.curves.continued import Continued
from qkanc.curves.expression import Expr, lift
from qkanc.network.wiring import Wiring

MOST_FEATURES = 3000
# Beyond this degree in one input, a polynomial cannot be rebuilt accurately from its values.
HIGHEST_DEGREE = 100


@dataclass(frozen=True)
class Chebyshev(Curve):
    """T₁ … Tₙ on [0, 1]: the polynomials of a Bézier curve, but well conditioned."""

    name = "chebyshev"

    degree: int

    @property
    def size(self) -> int:
        return self.degree

    def window(self, t: Expr) -> Window:
        x = t * 2 - 1
        twice, values = x * 2, [lift(1), x]
        for _ in range(self.degree - 1):
            values.append(twice * values[-1] - values[-2])
        return Window(lift(0), tuple(values[1:]))


# One basis function: the index of its curve among `Features.bases`, and its index there.
Factor = tuple[int, int]
Feature = tuple[Factor, ...]


@dataclass(frozen=True, eq=False)
class Features:
    """Products of up to `degree` of the first layer's basis functions, the constant first.

    `bases` pairs a channel with a curve. A channel's polynomials are one Chebyshev curve that
    already holds their products. Saved statistics follow the order of `products`. The t of the
    `extended` channels may lie outside [0, 1].
    """

    bases: tuple[tuple[int, Curve], ...]
    degree: int
    channels: int
    extended: frozenset[int] = frozenset()

    def __len__(self) -> int:
        return len(self.products)

    @cached_property
    def _generators(self) -> list[list[Factor]]:
        """Each base's functions, without the one that the constant makes redundant."""
        factors = []
        for index, (_, curve) in enumerate(self.bases):
            if isinstance(curve, Chebyshev):
                factors.append([(index, k) for k in range(curve.degree // self.degree)])
                continue
            in_constant = [k for k, point in enumerate(curve.constant) if point]
            redundant = in_constant[len(in_constant) // 2] if in_constant else None
            factors.append([(index, k) for k in range(curve.size) if k != redundant])
        return factors

    def count(self) -> int:
        """How many products there are, without listing them."""
        by_grade = [1] + [0] * self.degree
        others = 0
        for (_, curve), own in zip(self.bases, self._generators, strict=True):
            if not isinstance(curve, Chebyshev):
                others += len(own)
            else:
                each, below, grown = curve.degree // self.degree, 0, []
                for ways in by_grade:
                    grown.append(ways + each * below)
                    below += ways
                by_grade = grown
        return sum(
            ways * comb(others + self.degree - grade, others) for grade, ways in enumerate(by_grade)
        )

    def grade(self, feature: Feature) -> int:
        """A feature's total degree in the first layer's basis functions."""
        return sum(
            k * self.degree // curve.degree + 1 if isinstance(curve, Chebyshev) else 1
            for curve, k in ((self.bases[index][1], k) for index, k in feature)
        )

    def _powers(self, index: int, most: int) -> Iterator[Feature]:
        curve = self.bases[index][1]
        if isinstance(curve, Chebyshev):
            yield from (((index, k),) for k in range(curve.degree // self.degree * most))
            return
        for count in range(1, most + 1):
            yield from combinations_with_replacement(self._generators[index], count)

    @cached_property
    def products(self) -> tuple[Feature, ...]:
        """Every feature, ordered so that one without its last factor is listed earlier."""
        found: list[Feature] = [()]
        room: dict[Feature, int] = {(): self.degree}
        for index in range(len(self.bases)):
            for feature, left in list(room.items()):
                for power in self._powers(index, left):
                    found.append(feature + power)
                    if spare := left - self.grade(power):
                        room[feature + power] = spare
        return tuple(found)


@lru_cache(maxsize=64)
def features_of(wiring: Wiring) -> Features | None:
    """A network's features, or None if it has no statistics; `why_no_statistics` says why."""
    features = _all_features(wiring)
    return features if features is not None and features.count() <= MOST_FEATURES else None


def why_no_statistics(wiring: Wiring) -> tuple[str, str]:
    """The cause, and the change that would give the network statistics."""
    if wiring.outer_degree is None:
        return (
            "a layer after the first has curves that are not Bézier"
            + ", or that go on straight"
            * any(isinstance(r.first.curve, Continued) for r in wiring.runs),
            "set `curve = bezier(2)` in every layer after the first, or use one layer",
        )
    if (features := _all_features(wiring)) is None:
        return f"its degrees multiply to over {HIGHEST_DEGREE}", "lower the degrees"
    count = f"{features.count():,}"
    return (
        f"its output mixes {count} functions of the inputs, and the limit is {MOST_FEATURES:,}",
        "lower the degrees after the first layer, or use fewer inputs or control points",
    )


def _all_features(wiring: Wiring) -> Features | None:
    degree = wiring.outer_degree
    if degree is None or degree > HIGHEST_DEGREE:
        return None
    polynomials: dict[int, int] = {}
    others: dict[tuple[int, Curve], None] = {}
    for bundle in wiring.bundles[0]:
        if own := bundle.curve.polynomial_degree:
            polynomials[bundle.source] = max(own, polynomials.get(bundle.source, 0))
        else:
            others[bundle.source, bundle.curve] = None
    if max(polynomials.values(), default=1) * degree > HIGHEST_DEGREE:
        return None
    bases = [(source, Chebyshev(own * degree)) for source, own in polynomials.items()]
    extended = frozenset(run.first.source for run in wiring.runs if run.first.is_extended)
    return Features((*bases, *others), degree, wiring.widths[0], extended)

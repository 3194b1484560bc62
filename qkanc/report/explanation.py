"""What a model does: each input's importance and effect, and the pairs that act together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from qkanc.base.threads import serial_blas
from qkanc.network.rows import target_columns
from qkanc.report.additive import AdditiveFit, groups_of
from qkanc.report.behaviour import Behaviour
from qkanc.report.effects import Effect, effect_of
from qkanc.report.factors import Factor, factors_of
from qkanc.report.pairs import CANDIDATES, Pair, PairMap, pair_map, strongest_pairs
from qkanc.report.short_formula import ShortFormula, short_formula
from qkanc.report.units import Units
from qkanc.report.verdict import Score, saved_metrics, scores

MOST_EFFECTS, _MOST_CLASSES = 100, 6
_ROWS_FOR_IMPORTANCE, _ROWS_FOR_A_VARIANCE, _MOST_VARIANCES = 2000, 30, 20


@dataclass(frozen=True)
class Importance:
    """How much one input matters to the prediction.

    `effect` is the standard deviation that the input gives the prediction, the others held still.
    `share` is its square over the sum of all the inputs' squares. With several outputs there is no
    single effect, and their shares are averaged.
    """

    input: int
    name: str
    share: float
    effect: float | None


class Explanation(Behaviour):
    """A model's `importances`, `effects` and `pairs`, each worked out when first asked for."""

    @cached_property
    def units(self) -> Units:
        return Units.of(self.fitted)

    @cached_property
    def effect_units(self) -> Units:
        """With an exposure, effects are of the rate, and scores of the count."""
        return self.units.for_rate(float(self.mean.max()))

    @cached_property
    def scores(self) -> list[Score]:
        """How the model does beside the trivial one, on the fairest rows first."""
        return scores(self.fitted, self.evidence)

    @cached_property
    def shown(self) -> list[int]:
        """The answers that one picture shows: the likeliest classes, or the first output."""
        likeliest = np.argsort(-self.predictions.mean(axis=0), kind="stable")[:_MOST_CLASSES]
        return sorted(likeliest.tolist()) if self.units.are_chances else [0]

    @cached_property
    def importances(self) -> list[Importance]:
        """The inputs, most important first, by Sobol's total effects (Jansen's estimator)."""
        order = np.random.default_rng(1).permutation(self.cells.shape[1])[:_ROWS_FOR_IMPORTANCE]
        first, before, variances = self.values[1].T[order], self.predictions[order], []
        for index, own in enumerate(self.cells):
            sent = self.sent(0, index, own[order])
            after = self.answers(first + (np.roll(sent, 1, axis=0) - sent))
            variances.append(np.mean((after - before) ** 2, axis=0) / 2)
        parts = np.array(variances)
        if has_effect := len(self.network.target.names) == 1:
            parts = parts.mean(axis=1, keepdims=True)
        shares = (parts / np.maximum(parts.sum(axis=0), 1e-300)).mean(axis=1)
        effects = np.sqrt(parts[:, 0]).tolist() if has_effect else [None] * len(parts)
        return [
            Importance(index, self.network.inputs[index].name, float(shares[index]), effects[index])
            for index in np.argsort(-shares, kind="stable").tolist()
        ]

    @cached_property
    def factors(self) -> list[Factor]:
        """The most important inputs first, and a date as its trend and its cycles."""
        ranked = self.importances[:MOST_EFFECTS]
        return [factor for each in ranked for factor in factors_of(self, each.input)]

    @cached_property
    def _effect(self) -> Callable[[Factor], Effect]:
        with serial_blas:
            free = set() if self._fits[1:] else self._fits[0][0].free
        return cache(lambda factor: effect_of(self, factor, factor in free))

    def effects_of(self, index: int) -> list[Effect]:
        """One input's `effects`, without their bands."""
        return [self._effect(each) for each in self.factors if each.input == index]

    @cached_property
    def effects(self) -> list[Effect]:
        """Each factor's effect, with its band if the rows and their scatter are known."""
        curves = [self._effect(each) for each in self.factors]
        if self._noise is None:
            return curves
        found: list[Effect] = []
        with serial_blas:
            for fit, count in self._fits:
                own = curves[len(found) : len(found) + count]
                margins = fit.margins([each.values for each in own], self._noise, self.predictions)
                found += [replace(e, margins=m) for e, m in zip(own, margins, strict=True)]
        return found

    @cached_property
    def pairs(self) -> list[Pair]:
        """The pairs that act together most on the first output. Without any, the two strongest."""
        usable = [each for each in self.factors if len(each.distinct) > 1][:CANDIDATES]
        if self.origin == "domains" or len(usable) < 2:
            return []
        answers, found = self._paired, list[Pair]()
        if self.network.wiring.depth > 1:
            with serial_blas:
                found += strongest_pairs(usable, self._fits[0][0].leftover(answers), answers)
        if found:
            return found
        first, second, *_ = sorted(usable, key=lambda each: -self._effect(each).by_rows.std())
        return [Pair((first, second), 0.0)]

    @cached_property
    def short_formula(self) -> ShortFormula | None:
        """A short closed formula that is as good as the model, if a brief search finds one."""
        shares = {each.input: each.share for each in self.importances}
        return short_formula(self, self.scores[0], shares) if self.scores else None

    def map_of(self, pair: Pair) -> PairMap:
        return pair_map(
            self._effect(pair.factors[0]), self._effect(pair.factors[1]), self._unexplained
        )

    @property
    def _paired(self) -> np.ndarray:
        return self.predictions if self.network.target.labels else self.predictions[:, :1]

    @cached_property
    def _unexplained(self) -> np.ndarray:
        """How far each row's prediction is from the mean and its inputs' effects."""
        left = self.predictions - self.mean
        for factor in self.factors:
            left -= self._effect(factor).by_rows
        return left[:, : self._paired.shape[1]]

    @cached_property
    def _fits(self) -> list[tuple[AdditiveFit, int]]:
        weights = self.weights * (self.training_rows / len(self.weights) or 1)
        return [(AdditiveFit(own, weights), len(own)) for own in groups_of(self.factors)]

    @cached_property
    def _noise(self) -> np.ndarray | None:
        """The variance of a row of weight 1 about its prediction, as rows by outputs."""
        target, answers = self.network.target, self.predictions
        if self.origin == "domains" or not self.training_rows:
            return None
        if target.labels:
            return answers * (1 - answers)
        saved = [own["mse"] for own in saved_metrics(self.fitted).values() if own.get("mse")]
        whole = self.evidence and self.origin == "rows" and self.evidence.whole
        if not whole:
            is_known = saved and target.width == 1 and not target.exposure
            return np.full(answers.shape, max(saved)) if is_known else None
        truth = np.column_stack(target_columns(replace(target, is_logged=False), whole.sample))
        squares = self.weights[:, None] * (truth - answers) ** 2
        groups = int(np.clip(len(answers) // _ROWS_FOR_A_VARIANCE, 1, _MOST_VARIANCES))
        for own, predicted in zip(squares.T, answers.T, strict=True):
            for rows in np.array_split(np.argsort(predicted), groups):
                own[rows] = own[rows].mean()
        # A model fits its own rows too closely, so the scatter is raised to that of the others.
        own = np.average((whole.truth - whole.predicted) ** 2, 0, whole.weights).mean()
        return squares * max(max(saved, default=0) / (own or np.inf), 1)

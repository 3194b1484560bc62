"""One layer on many inputs, fitted by empirical Bayes.

A curve's prior is a mixture of sizes and smoothnesses, whose shares are learnt from all the curves.
So the fit finds out whether few inputs matter or many do, and whether they bend. Only directions
that the priors leave room for enter the normal equations, which keeps those small.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg.blas import dsyrk, dtrmm
from scipy.linalg.lapack import dpotrf, dtrtri

from qkanc.base import progress
from qkanc.fitting import tuning
from qkanc.fitting.spectrum import Spectrum
from qkanc.objective.objective import Objective


class Relevance:
    """The state of the fit. Arrays are directions by outputs.

    A direction's `room` is its prior variance over the noise: one over its weight in the objective.
    Errors on new rows are `optimism` times those on its own. That is generalised cross-validation,
    which suits many inputs, since all rows then have about the same leverage.
    """

    styles = ()

    def __init__(self, objective: Objective) -> None:
        self._objective, self._spectrum = objective, (spectrum := Spectrum(objective))
        loss, roughness = objective.loss, spectrum.roughness
        self._heights, self.optimism = loss.scale.means.copy(), 1.0
        self._amplitudes = np.zeros((len(roughness), len(self._heights)))
        self._nodes = np.outer(spectrum.ones, self._heights)
        self._noise = loss.noise(self._points(), spectrum.derivatives(self._nodes)[0], 0)
        self._curves = np.cumsum(np.diff(spectrum.owners, prepend=-1) > 0) - 1
        least = np.minimum.reduceat(np.where(roughness > 0, roughness, np.inf), spectrum.starts)
        shapes = 1 / (1 + np.outer(tuning.SMOOTHNESSES, roughness / least[self._curves]))
        shapes /= shapes[:, spectrum.starts][:, self._curves]
        self._shapes = shapes / np.maximum(spectrum.reaches * tuning.LEAST_DEVIATION, 1) ** 2
        # At first, straight lines are expected to explain as much as the noise does.
        first = self._shapes[-1] * loss.rows / len(spectrum.starts)
        self._usual = loss.weight * loss.scale.worth / len(self._heights)
        self._room = np.maximum(first, tuning.PRIOR_SIZES[0])[:, None] / self._usual

    def train(self) -> None:
        loss, outputs = self._objective.loss, range(len(self._heights))
        cells = loss.rows * len(outputs)
        pace, change = np.full(self._room.shape, tuning.RELEVANCE_PACE), np.zeros(self._room.shape)
        with progress.task("Fitting", tuning.RELEVANCE_ROUNDS) as advance:
            for _ in range(tuning.RELEVANCE_ROUNDS):
                seen, pulls, freedom = zip(*map(self._step, outputs), strict=True)
                # With the priors' term, this tells the noise even where the fit meets every row.
                value = self._spectrum.derivatives(self._nodes)[0]
                value += np.sum(self._amplitudes**2 / self._room) + 1e-13 * loss.variance
                points = self._points() if loss.per_row.measures_noise else np.empty(0)
                self._noise = loss.noise(points, value, sum(freedom) * loss.per_row.measures_noise)
                room, extra = zip(*map(self._matching_room, seen, pulls, self._usual), strict=True)
                self.optimism = (cells + sum(extra)) / max(cells - sum(freedom), 0.01 * cells)
                # Inputs that are alike all answer to the same errors, and would swing together.
                before, change = change, np.log(np.column_stack(room) / self._room)
                pace /= 1 + np.clip(-before * change / (before**2 + 0.01), 0, 1)
                self._room *= np.exp(pace * change)
                advance(1)
        for output in outputs:
            self._step(output)

    def _step(self, output: int) -> tuple[np.ndarray, np.ndarray, float]:
        """Take a Newton step for one output, and return its degrees of freedom last.

        Before them come the curvature and the pull on each direction, were it alone left out.
        """
        spectrum, room = self._spectrum, self._room[:, output]
        before, gradient, curvatures = spectrum.derivatives(self._nodes)
        roots = np.sqrt(curvatures[:, output] + 1e-9 * curvatures[:, output].mean() + 1e-300)
        level = roots * spectrum.ones
        curvature = float(level @ level)
        count = max(
            np.count_nonzero(room * curvature > tuning.LEAST_ROOM), tuning.FEWEST_DIRECTIONS
        )
        active = np.sort(np.argsort(-room, kind="stable")[:count])
        columns = spectrum.columns[active] * roots
        means = columns @ level / curvature
        columns -= np.outer(means, level)
        columns *= (sizes := np.sqrt(room[active]))[:, None]
        wanted = roots * self._nodes[:, output] - gradient[:, output] / roots
        height = float(wanted @ level) / curvature
        found, left = _ridge(columns, wanted - height * level)
        nodes = (found @ columns + height * level) / roots
        amplitudes = np.zeros(len(room))
        amplitudes[active] = found * sizes
        self._move(output, amplitudes, height - means @ amplitudes[active], nodes, before)

        freedom = float(np.sum(1 - left)) + 1
        seen = np.full(len(room), curvature * max(1 - freedom / self._objective.loss.rows, 0.01))
        residuals = roots * (wanted - roots * nodes)
        unit = np.abs(residuals).max() + 1e-300  # the target's units may overflow single precision
        pulls = (spectrum.columns @ (residuals / unit).astype(np.float32)).astype(float) * unit
        seen[active], pulls[active] = (1 - left) / left / room[active], found / sizes / left
        return seen, pulls, freedom

    def _move(
        self, output: int, amplitudes: np.ndarray, height: float, nodes: np.ndarray, before: float
    ) -> None:
        """Move an output as far towards these as lowers the objective."""
        room, old = self._room[:, output], self._amplitudes[:, output]
        before += old**2 @ (1 / room) if not self._objective.is_quadratic else np.inf
        for share in tuning.SHORTENING ** np.arange(tuning.MOST_SHORTENINGS):
            moved, new = self._nodes.copy(), old + share * (amplitudes - old)
            moved[:, output] += share * (nodes - moved[:, output])
            if self._spectrum.derivatives(moved)[0] + new**2 @ (1 / room) < before:
                self._nodes, self._amplitudes[:, output] = moved, new
                self._heights[output] += share * (height - self._heights[output])
                return

    def _matching_room(
        self, seen: np.ndarray, pulls: np.ndarray, usual: float
    ) -> tuple[np.ndarray, float]:
        """Learn the mixture, and return the room that shrinks each direction as much as it does.

        Also return the degrees of freedom that go into choosing among the mixture's parts.
        """
        rooms = np.multiply.outer(tuning.PRIOR_SIZES, self._shapes / usual).reshape(-1, len(seen))
        kept = 1 / (1 + rooms * seen)
        rooms *= kept
        logs = np.add.reduceat(
            rooms * (pulls**2 / self._noise) + np.log(kept), self._spectrum.starts, 1
        )
        chances = np.exp(np.maximum((logs - logs.max(axis=0)) / 2, -200))
        shares = np.ones(len(chances))
        for _ in range(tuning.MIXTURE_STEPS):
            shares *= chances @ (1 / (shares @ chances))
            shares += 1e-30
        chances = (chances * shares[:, None])[:, self._curves]
        chances /= chances.sum(axis=0)
        mean, left = (np.einsum("ij,ij->j", chances, each) for each in (rooms, kept))
        doubt = np.einsum("ij,ij,ij->j", chances, rooms, rooms) - mean**2
        extra = float(np.sum(doubt * seen * (pulls**2 / self._noise)))
        return np.maximum(mean / left, tuning.PRIOR_SIZES[0] / usual), extra

    def _points(self) -> np.ndarray:
        return self._spectrum.points(self._amplitudes, self._heights)

    def fit(self) -> tuple[Objective, np.ndarray]:
        """The objective with the `auto` weights that are nearest to these priors, and the fit."""
        objective, spectrum = self._objective, self._spectrum
        outputs, left, weights = len(self._heights), 1 / self._room, {}
        low, high = np.multiply(tuning.WEIGHT_RANGE, objective.loss.weight)
        for kind, sizes in ("ridge", spectrum.spreads), ("roughness", spectrum.roughness):
            if kind in objective.weights:
                own = np.full((len(objective.units) // outputs, outputs), np.inf)
                np.minimum.at(own, spectrum.owners, left / (sizes[:, None] + 1e-100))
                weights[kind] = np.clip(own.ravel() / objective.units, low, high)
                left = np.maximum(left - own[spectrum.owners] * sizes[:, None], left / 4)
        return replace(objective, weights=weights), self._points()


def _ridge(columns: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The b that minimises |b·columns - wanted|² + |b|², and the diagonal of the inverse Hessian.

    It is worked out over the directions or over the rows, whichever are fewer.
    """
    is_wide = len(columns) > len(wanted)
    gram = dsyrk(1.0, columns.T, trans=not is_wide, lower=True)
    gram[np.diag_indices(len(gram))] = gram.diagonal() * (1 + 1e-13) + 1
    root = dtrtri(dpotrf(gram, lower=True, overwrite_a=True)[0], lower=True, overwrite_c=True)[0]
    if not is_wide:
        left = np.einsum("ij,ij->j", root, root)
        return root @ (columns @ wanted) @ root, np.minimum(left, 1)
    halves = dtrmm(1.0, root, columns.T, lower=True)
    return root @ wanted @ halves, np.maximum(1 - np.einsum("ij,ij->j", halves, halves), 1e-12)

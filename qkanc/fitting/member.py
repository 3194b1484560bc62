"""A member: some of a network's hidden nodes, fitted alone by minibatch Adam."""

from itertools import chain

import numpy as np

from qkanc.fitting import tuning
from qkanc.fitting.amplitudes import first_arrays
from qkanc.fitting.course import Course, Lesson
from qkanc.fitting.sheets import first_curves
from qkanc.fitting.tuning import Resuming
from qkanc.kernels.adam import MEMORY, MOMENTUM, adam_kernel
from qkanc.kernels.batch_gradient import STRIP, Layout, gradient_kernel
from qkanc.kernels.jit import address, aligned_zeros, function_address

# The rows that one call of the kernel visits, which bounds the memory for their order.
_VISITS_A_CALL = 1 << 20


class Member:
    """The optimiser's state. It holds no address, so it can be sent to a cluster and back."""

    def __init__(self, course: Course, lesson: Lesson) -> None:
        self.lesson, self._done, self._random = lesson, 0, np.random.default_rng(lesson.seed)
        self._order = np.empty(0, np.int64)
        layers, widths = course.sheets, course.widths
        lanes = max(1 << (max([len(lesson.nodes), *widths[2:-1]]) - 1).bit_length(), 4)
        curves = first_curves(layers[0])
        later = tuple(
            tuple(sheet.curve for sheet in sheets if not sheet.node) for sheets in layers[1:]
        )
        loss, stretches = course.standard[:2]
        self._layout = Layout(lanes, tuple(curves), later, widths[-1], loss, stretches)
        self._counts = np.array([*curves.values(), *widths[2:]], np.int64)
        self._first_sheets = len(layers[0])
        sizes = [sheet.curve.size for sheets in layers for sheet in sheets]
        self._lines = np.cumsum([1, *sizes, *[0] * STRIP], dtype=np.int32)
        self._arrays = first_arrays(course, lesson, lanes, self._lines, self._random)

    def resume(
        self, course: Course, points: np.ndarray, share: float, rate: float, how: Resuming
    ) -> None:
        """Start from these control points, of which this member gives that `share` of the output.

        A curve that is large already is held back less by the lasso.
        """
        arrays, depth, padded = self._arrays, len(course.sheets), np.append(points, 0)
        for group, sheet in enumerate(chain.from_iterable(course.sheets), 1):
            own, line = padded[self.lesson.places(sheet)], self._lines[group - 1]
            unit, lanes = 0.5 / tuning.HIDDEN_REACH_IN_UNITS, own.shape[1]
            if depth == 1:
                own, unit = own / course.units, 1.0
            elif sheet.layer == depth - 1:
                height = np.outer(sheet.curve.constant, course.origins[sheet.node] / lanes)
                own = (own / share - height) / course.units[sheet.node]
                unit = tuning.HIDDEN_CURVE_SIZE / np.sqrt(lanes)
            arrays.base[line : line + len(own), :lanes] = own
            own -= own.sum(axis=0) / len(own)
            sizes = np.einsum("ij,ij->j", own, own) / len(own)
            arrays.softness[group, :lanes] += sizes * (how.relevance / unit**2)
        if depth == 1:
            arrays.base[0, : len(course.units)] = -course.origins / course.units
        arrays.habits[:] *= [rate, rate * how.decay, rate * how.lasso, 1]
        self._set_points()

    def _set_points(self) -> None:
        self._step(np.zeros((1, 1), np.float32), self._order, np.zeros((0, 4), np.float32))

    def train(
        self,
        cells: np.ndarray,
        rows: np.ndarray | None = None,
        until: float = 1,
        is_new: bool = True,
    ) -> None:
        """Take steps on these rows of `cells`, or on all, until that share of the lesson is done.

        Unless the rows are new, it goes on with the last call's epoch.
        """
        lesson, stop = self.lesson, round(until * self.lesson.steps)
        order, weights = self._order[: 0 if is_new else None], cells[:, -1].copy()
        rows, weights = (np.arange(len(cells)), weights) if rows is None else (rows, weights[rows])
        is_even = weights.min() == weights.max()
        ends = None if is_even else np.cumsum(weights / weights.mean(dtype=float), dtype=float)
        while steps := min(stop - self._done, _VISITS_A_CALL // lesson.batch):
            epochs = range(-((len(order) - steps * lesson.batch) // len(rows)))
            more = [self._epoch(rows, ends) for _ in epochs]
            order = np.concatenate([order, *more]) if more else order
            self._step(cells, order, self._schedule(steps))
            order, self._done = order[steps * lesson.batch :], self._done + steps
        self._order = order

    def _epoch(self, rows: np.ndarray, ends: np.ndarray | None) -> np.ndarray:
        """As many rows in random order: each once, or as often as its stretch of `ends` is long."""
        if ends is not None:
            rows = rows[
                np.searchsorted(ends[:-1], np.arange(len(rows)) + self._random.random(len(rows)))
            ]
        return self._random.permutation(rows)

    def _schedule(self, steps: int) -> np.ndarray:
        taken = self._done + np.arange(1, steps + 1)
        share = (taken - 0.5) / self.lesson.steps
        rate = tuning.RATE * np.minimum(share / tuning.WARM_UP, 1 - share)
        lasso = np.minimum(share / tuning.LASSO_DELAY, 1)
        corrections = (1 / (1 - memory**taken) for memory in (MOMENTUM, MEMORY))
        return np.column_stack([rate, lasso, *corrections]).astype(np.float32)

    def _pass(
        self, cells: np.ndarray, order: np.ndarray, count: int, out: np.ndarray | None = None
    ) -> list[np.ndarray | int]:
        """The arguments of the gradient's kernel."""
        arrays, sheets = self._arrays, self._first_sheets
        room = aligned_zeros(1, self._layout.room(sheets), np.float32)
        given = arrays.points, arrays.gradient, cells, order, count, self._counts, cells.shape[1]
        return [*given, room, self._lines, sheets, int(out is not None), 0 if out is None else out]

    def _step(self, cells: np.ndarray, order: np.ndarray, schedule: np.ndarray) -> None:
        arrays, batch = self._arrays, self.lesson.batch
        run = function_address(gradient_kernel(self._layout).run)
        passed = self._pass(cells, order, batch)
        table, call = (np.array(_addresses(own)) for own in (arrays.flattened(), [run, *passed]))
        counts = len(arrays.live), len(arrays.points), len(schedule)
        adam_kernel(self._layout.lanes).run(*_addresses([table, *counts, schedule, batch, call]))

    def nodes_at(self, cells: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The output nodes on these rows, in the units of the cells' targets."""
        order = np.append(rows, np.zeros(-len(rows) % STRIP, np.int64))
        out = np.empty((len(order) // STRIP, self._layout.outputs, STRIP), np.float32)
        passed = self._pass(cells, order, len(order), out)
        gradient_kernel(self._layout).run(*_addresses(passed))
        return out.transpose(0, 2, 1).reshape(len(order), -1)[: len(rows)].astype(float)

    def write(self, course: Course, points: np.ndarray, terms: np.ndarray, share: float) -> None:
        """Set this member's control points, so that it gives that `share` of the output.

        `terms` gets, at each curve's first point, what a quadratic regulariser would amount to if
        it held the curve as the shrinking does. Both arrays have a spare last entry.
        """
        arrays, depth = self._arrays, len(course.sheets)
        if not self._done:  # only the kernel sets the points
            self._set_points()
        found, lines = arrays.points.astype(float), iter(self._lines.tolist())
        rate, decay, lasso, _ = arrays.habits.T[:, :, None]
        shrinking = decay + lasso * arrays.pressure.repeat(np.diff(arrays.bounds), axis=0)
        pulls = shrinking / rate * np.sqrt(arrays.squares) * arrays.amplitudes**2
        held = iter(np.add.reduceat(pulls, arrays.bounds[1:-1]) * (share / 2 / self.lesson.batch))
        heights = found[0]  # each goes to the first curve into its node that can be constant
        if depth == 1:
            heights[: len(course.units)] += course.origins / course.units
        for sheet in chain.from_iterable(course.sheets):
            places, line, constant = self.lesson.places(sheet), next(lines), sheet.curve.constant
            lanes, used = places.shape[1], places[0] >= 0
            own = found[line : line + len(places), :lanes]
            if not sheet.layer and any(constant):
                own += np.outer(constant, heights[:lanes] * used)
                heights[:lanes] *= ~used
            if depth == 1:
                own *= course.units
            elif sheet.layer == depth - 1:
                height = np.outer(constant, course.origins[sheet.node] / lanes)
                own = (own * course.units[sheet.node] + height) * share
            points[places], terms[places[0]] = own, next(held)[:lanes]


def _addresses(arguments: list) -> list[int]:
    return [address(each) if isinstance(each, np.ndarray) else each for each in arguments]

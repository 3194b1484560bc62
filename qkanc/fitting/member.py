"""A member: some of a network's hidden nodes, fitted alone by minibatch Adam."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qkanc.base.threads import ordered_map
from qkanc.fitting import tuning
from qkanc.fitting.frames import Patterns, hidden_frame, input_frame
from qkanc.fitting.sheets import Sheet, first_curves, sheets_of, stencil
from qkanc.fitting.tuning import Style
from qkanc.kernels.adam import MEMORY, MOMENTUM, Arrays, Sparse, adam_kernel
from qkanc.kernels.batch_gradient import STRIP, Layout, gradient_kernel
from qkanc.kernels.jit import address, aligned_zeros, function_address
from qkanc.losses import Loss
from qkanc.losses.squared import Mse
from qkanc.network.wiring import Wiring
from qkanc.objective.mean_loss import MeanLoss
from qkanc.objective.rows import Rows

# The rows that one call of the kernel visits, which bounds the memory for their order.
_VISITS_A_CALL = 1 << 20
_MOMENTS_ROWS = 4096
# Rows are rearranged in blocks that stay in the cache, and a thread takes several.
_CACHE_ROWS, _THREAD_ROWS = 1 << 12, 1 << 16


class Course:
    """What the members of one fit share: the sheets, the units, and the scale of each input.

    Squared errors are fitted in units of the target's spread, which single precision can hold.
    """

    def __init__(self, wiring: Wiring, loss: MeanLoss, sample: Rows) -> None:
        self.sheets, self.widths, self.per_row = sheets_of(wiring), wiring.widths, loss.per_row
        means, ones = loss.scale.means, np.ones(wiring.widths[-1])
        is_scaled = loss.per_row.is_squared_error
        self.origins: np.ndarray = means * is_scaled
        self.first_nodes = means - self.origins
        self.units = np.sqrt(loss.scale.variances) if is_scaled else ones
        some = sample.channels[:, :: len(sample.weights) // _MOMENTS_ROWS + 1]
        self.moments = np.column_stack([some.mean(axis=1), some.std(axis=1)]).astype(np.float32)

    def cells(self, rows: Rows) -> np.ndarray:
        """The rows as the kernel reads them. One more row's worth of vector lanes lies beyond."""
        first, count = self.sheets[0], len(rows.weights)
        width = len(first) + len(self.units) + 1
        cells = np.zeros(count * width + STRIP, np.float32)[: count * width].reshape(count, width)
        channels = [sheet.node for sheet in first]
        stretches = np.array([stencil(sheet.curve)[1] for sheet in first])
        unit = rows.weights.mean()

        def fill(first_row: int) -> None:
            for start in range(first_row, min(first_row + _THREAD_ROWS, count), _CACHE_ROWS):
                own = cells[some := slice(start, start + _CACHE_ROWS)].T
                own[: len(first)] = rows.channels[channels, some] * stretches[:, None]
                own[len(first) : -1] = ((rows.targets[some] - self.origins) / self.units).T
                own[-1] = rows.weights[some] / unit

        list(ordered_map(fill, range(0, count, _THREAD_ROWS)))
        return cells


@dataclass(frozen=True)
class Lesson:
    """How one member is trained. `rows` is the effective number of rows that it will meet."""

    style: Style
    nodes: range
    rows: float
    seed: int

    @property
    def batch(self) -> int:
        return tuning.BATCH_ROWS * (2 if self.rows > tuning.ROWS_FOR_LARGE_BATCHES else 1)

    @property
    def steps(self) -> int:
        rows = max(self.rows, tuning.FEWEST_EPOCH_ROWS)
        fading = min(tuning.MOST_EPOCH_ROWS / rows, 1) ** tuning.EPOCHS_FADING
        return int(max(self.style.epochs * fading, 1) * rows / self.batch)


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
        self._layout = Layout(lanes, tuple(curves), later, widths[-1], _plain(course.per_row))
        self._counts = np.array([*curves.values(), *widths[2:]], np.int64)
        self._first_sheets = len(layers[0])
        sizes = [sheet.curve.size for sheets in layers for sheet in sheets]
        self._lines = np.cumsum([1, *sizes, *[0] * STRIP], dtype=np.int32)
        self._arrays = self._start(course, list(self._frames(course)))

    def places(self, sheet: Sheet) -> np.ndarray:
        """The sheet's places that are this member's. Only the first hidden layer is shared out."""
        nodes = self.lesson.nodes
        return sheet.places[:, nodes.start : nodes.stop] if sheet.layer < 2 else sheet.places

    def _frames(self, course: Course) -> Iterator[tuple[np.ndarray, list[Patterns]]]:
        """For line 0 and then each sheet: the lanes in use, and the frame."""
        style, depth, nodes = self.lesson.style, len(course.sheets), len(self.lesson.nodes)
        hidden_unit, channels = 0.5 / tuning.HIDDEN_REACH_IN_UNITS, course.widths[0]
        unit, middle = (hidden_unit, tuning.HIDDEN_REACH_IN_UNITS) if depth > 1 else (1.0, 0.0)
        height = tuning.HIDDEN_HEIGHT if depth > 1 else tuning.HEIGHT
        yield np.ones(nodes, bool), [Patterns(np.full((1, 1), unit), height, middle)]
        # Many inputs move a node together, so each starts smaller and moves more slowly.
        pace, start = (tuning.USUAL_INPUTS / channels) ** 0.25, (depth > 1) / np.sqrt(channels)
        for sheet in course.sheets[0]:
            frame = input_frame(sheet, style, *course.moments[sheet.node].tolist())
            yield (
                self.places(sheet)[0] >= 0,
                [
                    Patterns(points * unit, habit.scaled(pace, start), 0.0, rises)
                    for points, habit, _, rises in frame
                ],
            )
        for layer in range(1, depth):
            is_last = layer == depth - 1
            for sheet in course.sheets[layer]:
                live = self.places(sheet)[0] >= 0
                middle = course.first_nodes[sheet.node] if is_last else tuning.HIDDEN_REACH_IN_UNITS
                constant = np.array(sheet.curve.constant)[:, None] / len(live)
                frame = [
                    Patterns(constant, tuning.HEIGHT, middle),
                    *hidden_frame(sheet, style, len(live)),
                ]
                unit = 1.0 if is_last else hidden_unit
                yield live, [each._replace(points=each.points * unit) for each in frame]

    def _start(self, course: Course, frames: list[tuple[np.ndarray, list[Patterns]]]) -> Arrays:
        style, lanes = self.lesson.style, self._layout.lanes
        live, entries, kinds, bounds = _zeros(len(frames), lanes), [], [], [0]
        for group, ((used, frame), line) in enumerate(zip(frames, [0, *self._lines], strict=False)):
            live[group, : len(used)], count = used, bounds[-1]
            for points, habit, middle, rises in frame:
                lines, patterns = points.nonzero()
                entries.append((lines + line, patterns + count, points[lines, patterns]))
                kinds.append((*habit, middle, 0 if rises else -np.inf, points.shape[1]))
                count += points.shape[1]
            bounds.append(count)
        table = np.array(kinds)
        rate, decay, lasso, spread, middle, floor = (
            table[:, :-1].repeat(table[:, -1].astype(int), 0).T
        )
        # More rows need less shrinking.
        scarcity, sizes = tuning.USUAL_ROWS / self.lesson.rows, np.diff(bounds)
        decay, lasso = decay * style.decay * scarcity**0.7, lasso * style.lasso * scarcity**0.5
        total, length = bounds[-1], int(self._lines[-1]) + 1  # a window may reach one line too far
        amplitudes = _zeros(total, lanes)
        moved, noise = spread > 0, self._random.standard_normal((np.count_nonzero(spread), lanes))
        amplitudes[moved] = (
            np.where(floor[moved, None] < 0, noise, abs(noise)) * spread[moved, None]
        )
        amplitudes += middle[:, None]
        if len(course.sheets) == 1:
            amplitudes[0, : len(course.first_nodes)] = course.first_nodes
        amplitudes *= live.repeat(sizes, axis=0)
        lines, patterns, values = map(np.concatenate, zip(*entries, strict=True))
        return Arrays(
            amplitudes,
            _zeros(total, lanes),
            _zeros(total, lanes),
            _zeros(len(frames), lanes),
            _zeros(length, lanes),
            _zeros(length, lanes),
            np.column_stack([rate, decay, lasso, floor]).astype(np.float32),
            (sizes**-tuning.GROUP_POWER).astype(np.float32),
            live,
            np.array(bounds, np.int64),
            _compressed(lines, patterns, values, length),
            _compressed(patterns, lines, values, total),
        )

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
        order, count = self._order[: 0 if is_new else None], len(cells if rows is None else rows)
        while steps := min(stop - self._done, _VISITS_A_CALL // lesson.batch):
            epochs = range(-((len(order) - steps * lesson.batch) // count))
            more = [self._random.permutation(count if rows is None else rows) for _ in epochs]
            order = np.concatenate([order, *more]) if more else order
            self._step(cells, order, self._schedule(steps))
            order, self._done = order[steps * lesson.batch :], self._done + steps
        self._order = order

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
        room = _zeros(1, self._layout.room(sheets))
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
            self._step(np.zeros((1, 1), np.float32), self._order, np.zeros((0, 4), np.float32))
        found, lines = arrays.points.astype(float), iter(self._lines.tolist())
        rate, decay, lasso, _ = arrays.habits.T[:, :, None]
        shrinking = decay + lasso * arrays.pressure.repeat(np.diff(arrays.bounds), axis=0)
        pulls = shrinking / rate * np.sqrt(arrays.squares) * arrays.amplitudes**2
        held = iter(np.add.reduceat(pulls, arrays.bounds[1:-1]) * (share / 2 / self.lesson.batch))
        for layer, sheets in enumerate(course.sheets):
            # What is left to add to each node's curves, which the first that can be constant takes.
            heights = found[0] if layer == 0 else np.zeros_like(found[0])
            for sheet in sheets:
                places, line, constant = self.places(sheet), next(lines), sheet.curve.constant
                own, used = found[line : line + len(places), : places.shape[1]], places[0] >= 0
                if layer == depth - 1:
                    node = slice(None) if depth == 1 else sheet.node
                    unit, origin = course.units[node], course.origins[node]
                    heights[: len(used)] += 0 if layer else origin / unit * (sheet is sheets[0])
                if any(constant) and heights.any():
                    own += np.outer(constant, heights[: len(used)] * used)
                    heights[: len(used)] *= ~used
                if layer == depth - 1:
                    own = (
                        own * unit + np.outer(constant, origin / len(used) * bool(layer))
                    ) * share
                points[places] = own
                terms[places[0]] = next(held)[: len(used)]


def _plain(loss: Loss) -> Loss:
    """The loss, or the plain one if it is a squared error, so that all those share kernels."""
    return Mse() if loss.is_squared_error else loss


def _zeros(lines: int, lanes: int) -> np.ndarray:
    return aligned_zeros(lines, lanes, np.float32)


def _compressed(rows: np.ndarray, places: np.ndarray, values: np.ndarray, count: int) -> Sparse:
    order, starts = np.argsort(rows, kind="stable"), np.bincount(rows + 1, minlength=count + 1)
    return Sparse(starts.cumsum(), places[order], values[order].astype(np.float32))


def _addresses(arguments: list) -> list[int]:
    return [address(each) if isinstance(each, np.ndarray) else each for each in arguments]

"""A member's first amplitudes, and the sparse maps between them and its points."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from qkanc.fitting import tuning
from qkanc.fitting.course import Course, Lesson
from qkanc.fitting.frames import Patterns, hidden_frame, input_frame
from qkanc.fitting.tuning import Style
from qkanc.kernels.adam import SOFTNESS, Arrays, Sparse
from qkanc.kernels.jit import aligned_zeros


def first_arrays(
    course: Course, lesson: Lesson, lanes: int, first_lines: np.ndarray, random: np.random.Generator
) -> Arrays:
    """A member's arrays before its first step. `first_lines` says where each sheet starts."""
    style, sheets = lesson.style, [sheet for own in course.sheets for sheet in own]
    habits, bounds, to_lines, to_amplitudes = _patterns(
        course, style, len(lesson.nodes), tuple(first_lines.tolist())
    )
    live = _zeros(1 + len(sheets), lanes)
    live[0, : len(lesson.nodes)] = 1
    for own, sheet in zip(live[1:], sheets, strict=True):
        is_used = lesson.places(sheet)[0] >= 0
        own[: len(is_used)] = is_used
    rate, decay, lasso, spread, pace, shrinking, middle, floor = habits
    if lesson.length is not None:  # it learns a change, from none, and may go against a shape
        rate, decay, lasso = rate * pace, decay * pace * shrinking, lasso * pace * shrinking
        spread, middle, floor = 0 * spread, 0 * middle, np.full(len(floor), -np.inf)
    # More rows need less shrinking.
    scarcity, sizes = tuning.USUAL_ROWS / lesson.rows, np.diff(bounds)
    decay, lasso = (
        decay * style.decay * scarcity**tuning.DECAY_FADING,
        lasso * style.lasso * scarcity**tuning.LASSO_FADING,
    )
    total, length = bounds[-1], len(to_lines.starts) - 1
    amplitudes = _zeros(total, lanes)
    moved, noise = spread > 0, random.standard_normal((np.count_nonzero(spread), lanes))
    amplitudes[moved] = np.where(floor[moved, None] < 0, noise, abs(noise)) * spread[moved, None]
    amplitudes += middle[:, None]
    if len(course.sheets) == 1 and lesson.length is None:
        amplitudes[0, : len(course.first_nodes)] = course.first_nodes
    amplitudes *= live.repeat(sizes, axis=0)
    return Arrays(
        amplitudes,
        _zeros(total, lanes),
        _zeros(total, lanes),
        _zeros(len(live), lanes),
        _zeros(length, lanes),
        _zeros(length, lanes),
        np.column_stack([rate, decay, lasso, floor]).astype(np.float32),
        (sizes**-tuning.GROUP_POWER).astype(np.float32),
        live,
        _zeros(length, lanes),
        np.add(softness := _zeros(len(live), lanes), SOFTNESS**2, out=softness),
        np.array(bounds, np.int64),
        to_lines,
        to_amplitudes,
    )


@lru_cache(maxsize=8)
def _patterns(
    course: Course, style: Style, nodes: int, first_lines: tuple[int, ...]
) -> tuple[np.ndarray, list[int], Sparse, Sparse]:
    """What like members share: each amplitude's habit, where each group starts, and the maps."""
    entries, kinds, bounds = [], [], [0]
    for frame, line in zip(_frames(course, style, nodes), [0, *first_lines], strict=False):
        count = bounds[-1]
        for points, habit, middle, rises in frame:
            lines, patterns = points.nonzero()
            entries.append((lines + line, patterns + count, points[lines, patterns]))
            kinds.append((*habit, middle, 0 if rises else -np.inf, points.shape[1]))
            count += points.shape[1]
        bounds.append(count)
    table, length = np.array(kinds), first_lines[-1] + 1  # a window may reach one line too far
    lines, patterns, values = map(np.concatenate, zip(*entries, strict=True))
    return (
        table[:, :-1].repeat(table[:, -1].astype(int), 0).T,
        bounds,
        _compressed(lines, patterns, values, length),
        _compressed(patterns, lines, values, bounds[-1]),
    )


def _frames(course: Course, style: Style, nodes: int) -> Iterator[list[Patterns]]:
    """The frame of line 0, and then of each sheet, for a member of this many nodes."""
    depth = len(course.sheets)
    hidden_unit, channels = 0.5 / tuning.HIDDEN_REACH_IN_UNITS, course.widths[0]
    unit, middle = (hidden_unit, tuning.HIDDEN_REACH_IN_UNITS) if depth > 1 else (1.0, 0.0)
    height = tuning.HIDDEN_HEIGHT if depth > 1 else tuning.HEIGHT
    yield [Patterns(np.full((1, 1), unit), height, middle)]
    # Many inputs move a node together, so each starts smaller and moves more slowly.
    pace, start = (
        (tuning.USUAL_INPUTS / channels) ** tuning.PACE_FADING,
        (depth > 1) / np.sqrt(channels),
    )
    for sheet in course.sheets[0]:
        frame = input_frame(sheet, style, *course.moments[sheet.node].tolist())
        yield [
            Patterns(points * unit, habit.scaled(pace, start), 0.0, rises)
            for points, habit, _, rises in frame
        ]
    goes_on = any(sheet.is_extended for sheet in course.sheets[0])
    for layer in range(1, depth):
        is_last = layer == depth - 1
        for sheet in course.sheets[layer]:
            sources = nodes if layer == 1 else sheet.places.shape[1]
            middle = course.first_nodes[sheet.node] if is_last else tuning.HIDDEN_REACH_IN_UNITS
            constant = np.array(sheet.curve.constant)[:, None] / sources
            frame = [
                Patterns(constant, tuning.HEIGHT, middle),
                *hidden_frame(sheet, style, sources, goes_on),
            ]
            unit = 1.0 if is_last else hidden_unit
            yield [each._replace(points=each.points * unit) for each in frame]


def _zeros(lines: int, lanes: int) -> np.ndarray:
    return aligned_zeros(lines, lanes, np.float32)


def _compressed(rows: np.ndarray, places: np.ndarray, values: np.ndarray, count: int) -> Sparse:
    order, starts = np.argsort(rows, kind="stable"), np.bincount(rows + 1, minlength=count + 1)
    return Sparse(starts.cumsum(), places[order], values[order].astype(np.float32))

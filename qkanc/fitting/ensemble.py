"""Fitting a network by minibatches: a trial of each style on held-out rows, and then the members.

The members' outputs are averaged, so side by side they are one wide network.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, product
from typing import Any

import numpy as np

from qkanc.base import progress
from qkanc.base.seeds import derive
from qkanc.base.threads import ordered_map
from qkanc.data.table import Spread
from qkanc.fitting import tuning
from qkanc.fitting.course import Course, Lesson
from qkanc.fitting.evidence import groups_of
from qkanc.fitting.held_out import SAMPLE_ROWS, HeldOut
from qkanc.fitting.member import Member
from qkanc.fitting.tuning import Style
from qkanc.losses import RowOutputs
from qkanc.network.defaults import MANY_INPUTS
from qkanc.network.wiring import Wiring
from qkanc.objective.mean_loss import MeanLoss
from qkanc.objective.objective import Objective
from qkanc.objective.regularisers import regulariser_of
from qkanc.objective.rows import Rows

# The rows that a member visits before progress is shown, and Ctrl-C is noticed.
_VISITS_A_LEG = 1 << 22

# A member in a trial: its style, and which of that style's members it is.
Entrant = tuple[Style, int]


def styles_for(loss: MeanLoss, styles: Sequence[Style] = tuning.STYLES) -> list[Style]:
    """The styles, shrinking harder for log odds, whose gradients fade as they overfit."""
    more = tuning.LIKELIHOOD_SHRINKING if loss.per_row.gives_probabilities else 1
    return [each._replace(lasso=each.lasso * more, decay=each.decay * more) for each in styles]


def member_nodes(wiring: Wiring) -> list[range]:
    """Each member's hidden nodes. Only a network with one hidden layer has several members."""
    width = wiring.widths[1]
    count = -(-width // tuning.MEMBER_NODES) if wiring.depth == 2 else 1
    return [range(*ends) for ends in pairwise(width * k // count for k in range(count + 1))]


Folds = Sequence[tuple[np.ndarray, np.ndarray]]


def folds_of(rows: int, seed: int, inputs: int = 1) -> Folds:
    """The rows to train on and to hold out, for each fold that is tried. Large tables get one."""
    places = np.random.default_rng(derive(seed, "folds")).permutation(rows) % tuning.FOLDS
    size = rows * max(inputs / MANY_INPUTS, 1)
    count = sum(size <= most for most in tuning.MOST_ROWS_FOR_ANOTHER_FOLD) + 1
    return [(np.flatnonzero(places != k), np.flatnonzero(places == k)) for k in range(count)]


class Trial:
    """What one member of each style predicts for rows that it was not trained on."""

    def __init__(
        self, wiring: Wiring, loss: MeanLoss, styles: Sequence[Style], seed: int, inputs: int
    ) -> None:
        sample = loss.subsample(tuning.TRIAL_SAMPLE_ROWS)
        ((rows, _),) = sample.stretches()
        course, folds = Course(wiring, loss, rows), folds_of(len(rows.weights), seed, inputs)
        cells, nodes = course.cells(rows), member_nodes(wiring)[0]
        trained = sample.rows * (1 - 1 / tuning.FOLDS)

        def attempt(job: tuple[Entrant, int]) -> np.ndarray:
            (style, twin), (own, held) = job[0], folds[job[1]]
            member = Member(course, Lesson(style, nodes, trained, derive(seed, twin, repr(style))))
            member.train(cells, own)
            return member.nodes_at(cells, held) * course.units + course.origins

        def enter(entrants: Sequence[Entrant]) -> None:
            longest_first = sorted(entrants, key=lambda each: -each[0].epochs)
            found = ordered_map(attempt, product(longest_first, range(len(folds))))
            self._nodes |= {e: np.concatenate([next(found) for _ in folds]) for e in longest_first}

        self._nodes: dict[Entrant, np.ndarray] = {}
        self._rows, self._held = rows, np.concatenate([own for _, own in folds])
        self._error_of = held_out_error(loss, rows, folds)
        enter([(style, 0) for style in styles])
        if wiring.depth == 2:  # twins of the best show what averaging gains within one style
            ranked = sorted(self._nodes, key=lambda each: self._error([each]))
            left = self._error(ranked[:1]) / loss.variance if loss.per_row.is_squared_error else 1
            best = [style for style, _ in ranked[:2]]
            longer = [_lengthened(style, left, trained) for style in best]
            enter([(style, 1) for style in best] + [(e, 2) for e in longer if e not in best])

    def best(self, members: int) -> tuple[tuple[Style, ...], float]:
        """That many styles, each the best to add to those before it, and their held-out error."""
        if members == 1:  # judged by the mean of its twins, since the luckiest would flatter it
            alone = {
                style: float(np.mean([self._error([e]) for e in self._nodes if e[0] == style]))
                for style, _ in self._nodes
            }
            return (style := min(alone, key=alone.__getitem__),), alone[style]
        chosen: list[Entrant] = []
        for _ in range(members):
            errors = {each: self._error([*chosen, each]) for each in self._nodes}
            chosen.append(min(errors, key=errors.__getitem__))
        return tuple(style for style, _ in chosen), errors[chosen[-1]]

    def held_out(self, styles: Sequence[Style], rows: int) -> HeldOut:
        """What members of these styles predict, for a model of that many rows."""
        twins = [[own for (e, _), own in self._nodes.items() if e == style] for style in styles]
        nodes = [own[styles[:at].count(styles[at]) % len(own)] for at, own in enumerate(twins)]
        count = len(self._rows.weights)
        seen = np.flatnonzero(np.bincount(self._held, minlength=count) == 0)
        some, others = (slice(None, None, len(e) // SAMPLE_ROWS + 1) for e in (self._held, seen))
        sample = self._rows.at(np.concatenate([self._held[some], seen[others]]))
        share = tuning.TRIAL_EXCESS * min(count / rows, 1)
        return HeldOut(sample, np.mean(nodes, axis=0)[some], share)

    def _error(self, entrants: Sequence[Entrant]) -> float:
        return self._error_of(np.mean([self._nodes[each] for each in entrants], axis=0))


def _lengthened(style: Style, unexplained: float, rows: float) -> Style:
    """The style for a short table with little noise, which repays more steps and less shrinking."""
    affordable = tuning.MOST_LONG_VISITS / (style.epochs * max(rows, tuning.FEWEST_EPOCH_ROWS))
    times = min(tuning.LONG_NOISE / (unexplained + 1e-300), affordable)
    if times < 2:
        return style
    less = tuning.LONG_SHRINKING
    return style._replace(
        epochs=round(style.epochs * times), lasso=style.lasso * less, decay=style.decay * less
    )


def held_out_error(loss: MeanLoss, rows: Rows, folds: Folds) -> Callable[[np.ndarray], float]:
    """The function from the output nodes on the folds' held-out rows to their mean loss."""
    held = np.concatenate([own for _, own in folds])
    targets, weights = rows.targets[held], rows.weights[held] / rows.weights[held].sum()
    targets = loss.scale.fenced(targets)

    def error_of(nodes: np.ndarray) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            value = loss.per_row.value(RowOutputs(nodes, targets, weights, loss.scale.importance))
        return value if value < np.inf else np.inf

    return error_of


class Ensemble:
    """The members of one fit. `styles` has one for each, and `spread` runs them on a cluster."""

    def __init__(
        self, objective: Objective, styles: Sequence[Style], seed: int, spread: Spread | None = None
    ) -> None:
        wiring, loss = objective.wiring, objective.loss
        self._objective, self._spread, self.styles = objective, spread, tuple(styles)
        self._stretches = loss.stretches()
        self._stretch = next(self._stretches)
        self._course = Course(wiring, loss, self._stretch[0])
        lessons = [
            Lesson(*own, loss.rows, derive(seed, "member", k))
            for k, own in enumerate(zip(styles, member_nodes(wiring), strict=True))
        ]
        # The longest go first, so that threads end together.
        self._members = [self._member(e) for e in sorted(lessons, key=lambda e: -e.steps)]

    def _member(self, lesson: Lesson) -> Member:
        return Member(self._course, lesson)

    def train(self) -> None:
        """Train on each stretch of rows in turn. Only one is in memory at a time."""
        visits = max(each.lesson.steps * each.lesson.batch for each in self._members)
        done, spread = 0.0, self._spread or _on_threads
        with progress.task("Fitting", 1) as advance:
            while done < 1:
                cells, until = self._course.cells(self._stretch[0]), self._stretch[1]
                del self._stretch
                legs = 1 if self._spread else int((until - done) * visits / _VISITS_A_LEG) + 1
                for leg, end in enumerate(np.linspace(done, until, legs + 1)[1:].tolist()):
                    self._members = list(spread(_trained, self._members, cells, end, not leg))
                    advance(end - done)
                    done = end
                del cells
                if done < 1:
                    self._stretch = next(self._stretches)

    def written(self) -> tuple[np.ndarray, np.ndarray]:
        """The coordinates so far, and the terms that `Member.write` gives."""
        wiring = self._objective.wiring
        points, terms = np.zeros((2, wiring.size + 1))
        for member in self._members:
            member.write(self._course, points, terms, 1 / len(self._members))
        coordinates = wiring.to_coordinates(points[:-1])
        np.maximum(coordinates, 0, out=coordinates, where=wiring.is_rise)
        return coordinates, terms[:-1]

    def fit(self) -> tuple[Objective, np.ndarray]:
        """The coordinates so far, and the objective with `auto` weights that suit them.

        Those are the weights under which no group of curves would gain by growing or shrinking as a
        whole. They keep a sampler's windows from undoing the regularisation.
        """
        objective, wiring = self._objective, self._objective.wiring
        (coordinates, terms), groups = self.written(), groups_of(wiring)[0]
        points = wiring.to_points(coordinates)
        held = np.bincount(groups[wiring.edge_of_point], terms) / max(len(objective.weights), 1)
        held *= objective.loss.weight * np.mean(self._course.units**2 * objective.loss.scale.worth)
        weights, (low, high) = {}, np.multiply(tuning.WEIGHT_RANGE, objective.loss.weight)
        for kind in objective.weights:
            sizes = regulariser_of(kind, wiring).by_edge(points) * objective.units
            weights[kind] = np.clip(held / (np.bincount(groups, sizes) + 1e-300), low, high)[groups]
        return replace(objective, weights=weights), coordinates


def _on_threads(
    work: Callable[..., Member], members: Sequence[Member], *common: Any
) -> Iterator[Member]:
    return ordered_map(lambda member: work(member, *common), members)


def _trained(member: Member, cells: np.ndarray, until: float, is_new: bool) -> Member:
    member.train(cells, until=until, is_new=is_new)
    return member

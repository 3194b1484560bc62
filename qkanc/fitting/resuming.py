"""The fit of an approximate update, which goes on from the fit so far."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qkanc.base.seeds import derive
from qkanc.base.threads import ordered_map
from qkanc.fitting import tuning
from qkanc.fitting.course import Lesson
from qkanc.fitting.descent import descend
from qkanc.fitting.ensemble import Ensemble
from qkanc.fitting.evidence import Evidence
from qkanc.fitting.member import Member
from qkanc.fitting.planning import Plan, make_plan, plan_of_ensemble
from qkanc.fitting.state import FitState
from qkanc.fitting.tuning import Style
from qkanc.model.journal import Journal
from qkanc.model.recipe import Recipe
from qkanc.objective.blocks import blocks_of
from qkanc.objective.objective import Objective
from qkanc.objective.rehearsal import RehearsalLoss


def plan_of_rehearsal(
    objective: Objective, recipe: Recipe, seed: int, journal: Journal, styles: Sequence[Style]
) -> Plan:
    """Fit by members if there are `styles`, and else by Gauss-Newton; then round."""
    loss, wiring = objective.loss, objective.wiring
    assert isinstance(loss, RehearsalLoss)
    anchor, tuned = loss.anchor, {term.kind for term in recipe.terms if term.weight is None}
    # An `auto` weight stands for a prior belief, which counts for less as the rows grow.
    # Members never shrink the old curves again, so theirs only fade.
    fading = anchor.share if styles else anchor.old_rows / anchor.rows
    weights = {
        kind: anchor.weights[kind] * fading if kind in tuned & anchor.weights.keys() else own
        for kind, own in objective.weights.items()
    }
    objective = loss.tilted(replace(objective, weights=weights))
    if styles:
        return plan_of_ensemble(_Resumed(objective, styles, seed), seed, journal)

    def resume(fit: FitState) -> None:
        sweeps, rounds = tuning.RESUMED_LINEAR if wiring.depth == 1 else tuning.RESUMED_DEEP
        descend(fit, sweeps)
        if anchor.share == 1 or not loss.shows_noise or not (kinds := tuned & weights.keys()):
            return
        # The new rows may show an effect where the old ones showed none.
        fit.evidence, blocks = Evidence(wiring, kinds, ~is_off), blocks_of(wiring)
        for _ in range(rounds):
            for block in blocks:
                fit.quadratic_model(block, observe=True, reweigh=block is blocks[-1])
            fit.objective = loss.tilted(fit.objective)
            descend(fit, sweeps)
            if fit.evidence.change < tuning.SETTLED_WEIGHTS:
                break

    start, is_off = wiring.to_coordinates(anchor.points), np.array([e.is_off for e in wiring.edges])
    return make_plan(objective, recipe, seed, journal, start, resume=resume)


class _Resumed(Ensemble):
    """Members that learn a change to their curves, which is shrunk as the curves were at first.

    Each labels the made-up rows itself, so that the members stay as different as they were.
    """

    def _member(self, lesson: Lesson) -> Member:
        loss = self._objective.loss
        assert isinstance(loss, RehearsalLoss)
        anchor, how = loss.anchor, tuning.RESUMING
        news = 1 - anchor.share
        visits = how.epochs * lesson.style.epochs * news**how.brevity * len(loss.is_made_up)
        seed = derive(lesson.seed, round(anchor.rows))
        steps = round(max(visits, how.fewest_visits) / lesson.batch) if news else 0
        # Decay means that the curves may have to move, so it must not shrink their change harder.
        member = Member(
            self._course, replace(lesson, rows=anchor.undecayed_rows, seed=seed, length=steps)
        )
        rate = how.rate * (news or 1) ** how.caution
        member.resume(self._course, anchor.points, 1 / len(self.styles), rate, how)
        return member

    def train(self) -> None:
        loss, rows, course = self._objective.loss, self._stretch[0], self._course
        assert isinstance(loss, RehearsalLoss)
        weights = rows.weights * np.where(loss.is_made_up, tuning.RESUMING.trust, 1)
        cells = course.cells(replace(rows, weights=weights))
        made_up = np.flatnonzero(loss.is_made_up)

        def train(member: Member) -> None:
            nodes = member.nodes_at(cells, made_up) * course.units + course.origins
            own, labels = course.copied(cells), course.standard.targets(loss.per_row.labels(nodes))
            own[made_up, -1 - nodes.shape[1] : -1] = labels
            member.train(own)

        list(ordered_map(train, self._members))

    def fit(self) -> tuple[Objective, np.ndarray]:
        return self._objective, self.written()[0]

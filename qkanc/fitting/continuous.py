"""The course of a Gauss-Newton fit: a good start, and then ever more rows."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from qkanc.base.seeds import derive
from qkanc.fitting import tuning
from qkanc.fitting.descent import descend, start_fit, stepper_for
from qkanc.fitting.ensemble import Ensemble, member_nodes, styles_for
from qkanc.fitting.evidence import Evidence
from qkanc.fitting.refinement import coarser_objectives
from qkanc.fitting.starts import random_start
from qkanc.fitting.state import FitState
from qkanc.fitting.widths import sharpen, smooth
from qkanc.losses.robust import Quantile
from qkanc.network.lattice import Lattice
from qkanc.network.wiring import Wiring
from qkanc.objective.mean_loss import MeanLoss
from qkanc.objective.objective import Objective


def fit_continuously(
    fit: FitState,
    lattice: Lattice,
    tuned: Collection[str],
    seed: int,
    is_fresh: bool,
    is_started: bool,
) -> None:
    """Fit in place. `tuned` are the `auto` regularisers.

    If the fit `is_fresh`, it looks for a better start first: by minibatches, if it `is_started`.
    """
    loss, wiring = fit.objective.loss, fit.objective.wiring
    if has_kink := isinstance(loss.per_row, Quantile):
        fit.objective = replace(fit.objective, loss=loss.under(smooth(loss.per_row)))
    objective = fit.objective
    if is_started:
        _start_by_minibatches(fit, tuned, seed)
    elif is_fresh:
        coarser = [] if "roughness" in tuned else coarser_objectives(objective)
        _try_starts(fit, [*coarser, objective][0], lattice, seed)
        _refine(fit, coarser)
    if tuned:
        fit.evidence = Evidence(wiring, tuned, lattice.edges_in_use(wiring))
    _fit_growing_subsamples(fit, tuned, is_started)
    if has_kink:
        sharpen(fit, loss)
    elif objective.is_plain:
        descend(fit, tuning.GAUSS_NEWTON_FINISHING, tuning.PLAIN_SHARE)


def _start_by_minibatches(fit: FitState, tuned: Collection[str], seed: int) -> None:
    objective = fit.objective
    rough = replace(objective, loss=objective.loss.subsample(_rough_rows(objective.wiring)))
    styles = styles_for(rough.loss, [tuning.START_STYLE] * len(member_nodes(objective.wiring)))
    ensemble = Ensemble(rough, styles, seed)
    ensemble.train()
    found, fit.coordinates = ensemble.fit()
    chosen = {kind: found.weights[kind] * tuning.START_WEIGHTS for kind in tuned}
    fit.objective = replace(objective, weights={**objective.weights, **chosen})


def _try_starts(fit: FitState, objective: Objective, lattice: Lattice, seed: int) -> None:
    """Multistart: set `fit.coordinates` to the best of some short fits, even on Ctrl-C."""
    wiring, start = objective.wiring, fit.coordinates
    is_free = lattice.is_open.all() and objective.loss.lower_bound is not None
    if wiring.depth == 1 or wiring.size > tuning.MOST_POINTS_TRIED or is_free:
        return
    rough = replace(objective, loss=objective.loss.subsample(tuning.TRIAL_ROWS))
    random, trials = np.random.default_rng(derive(seed, "trials")), []
    try:
        for _ in range(tuning.TRIAL_STARTS * (2 if lattice.is_open.all() else 1)):
            trials.append(start_fit(rough, start, lattice.bounds(wiring)))
            descend(trials[-1], tuning.TRIAL_SWEEPS)
            anywhere = lattice.values(random.random(wiring.size) * lattice.top)
            if lattice.is_open.any():
                start = random_start(objective, lattice, derive(seed, "start", len(trials)))
            start = np.where(lattice.is_open, start, anywhere)
    finally:
        ends = (trial.coordinates for trial in trials)
        fit.coordinates = min(ends, key=rough.value, default=start)


def _refine(fit: FitState, coarser: Sequence[Objective]) -> None:
    """Move `fit.coordinates` through short fits of these objectives, on a subsample."""
    for objective in coarser:
        rough = replace(objective, loss=objective.loss.subsample(_rough_rows(objective.wiring)))
        stage = start_fit(rough, fit.coordinates, (fit.low, fit.high))
        stage.damping = fit.damping
        before = rough.value(fit.coordinates)
        descend(stage, tuning.COARSE_SWEEPS)
        fit.coordinates, fit.damping = stage.coordinates, stage.damping
        if rough.value(fit.coordinates) > (1 - tuning.COARSE_GAIN) * before:
            break


def _rough_rows(wiring: Wiring) -> int:
    return max(tuning.ROUGH_ROWS_A_POINT * wiring.size, tuning.FEWEST_ROUGH_ROWS)


def _ever_more_rows(objective: Objective) -> list[MeanLoss]:
    """The loss on ever larger subsamples, and last on all the rows."""
    whole, rows = objective.loss, _rough_rows(objective.wiring)
    losses = [whole.subsample(rows)]
    while (rows := rows * tuning.ROWS_GROWTH) < min(whole.rows / 3, objective.ample_rows):
        losses.append(whole.subsample(rows))
    return list(dict.fromkeys([*losses, whole]))


def _descend_briefly(fit: FitState, sweeps: int) -> bool:
    """Go on from a good start while the error falls fast. Return whether noise has ended that."""
    loss, wiring = fit.objective.loss, fit.objective.wiring
    error = loss.value(wiring.to_points(fit.coordinates))
    for done in range(0, sweeps, tuning.BRIEF_SWEEPS):
        if error < tuning.NOISE_FREE * loss.variance * loss.weight:
            descend(fit, sweeps - done, reweigh=True)
            return False
        descend(fit, tuning.BRIEF_SWEEPS, reweigh=True)
        before, error = error, loss.value(wiring.to_points(fit.coordinates))
        if error > (1 - tuning.BRIEF_GAIN) * before:
            break
    return True


def _fit_growing_subsamples(fit: FitState, tuned: Collection[str], is_started: bool) -> None:
    """Fit ever larger subsamples, and then all the rows. `tuned` are the `auto` regularisers."""
    objective, reweigh = fit.objective, bool(tuned)
    rough, *finer = _ever_more_rows(objective)
    fit.objective = replace(objective, loss=rough)
    sweeps = stepper_for(fit.objective).sweeps(objective.wiring)
    is_brief = False
    if is_started:
        is_brief = _descend_briefly(fit, sweeps)
    else:
        descend(fit, sweeps, reweigh=reweigh)
    for before, loss in pairwise([rough, *finer]):
        # The weights that the evidence chose fall in proportion as the rows grow.
        weights = {
            kind: each * (before.effective_rows / loss.effective_rows if kind in tuned else 1)
            for kind, each in fit.objective.weights.items()
        }
        fit.objective = replace(objective, loss=loss, weights=weights)
        descend(fit, stepper_for(fit.objective).finishing_sweeps, reweigh=reweigh)
    if reweigh and objective.wiring.depth > 1 and (finer or not is_brief):
        descend(fit, stepper_for(fit.objective).settling_sweeps)

"""The classical groundwork for any solver: weights, curves in use, ranges, and a first model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from qkanc.base.seeds import derive
from qkanc.base.threads import serial_blas
from qkanc.data.table import Spread
from qkanc.fitting import tuning
from qkanc.fitting.alternation import alternate
from qkanc.fitting.candidates import Candidate, lowest, scored
from qkanc.fitting.continuous import fit_continuously
from qkanc.fitting.descent import descend, start_fit
from qkanc.fitting.ensemble import Ensemble, Trial, member_nodes, styles_for
from qkanc.fitting.evidence import bearable_weights, first_weight
from qkanc.fitting.held_out import HeldOut
from qkanc.fitting.levelling import levelled
from qkanc.fitting.monotone import at_risk, ceilings, hold_shapes, strays
from qkanc.fitting.nearest_rounding import round_to_nearest
from qkanc.fitting.precision import round_finely
from qkanc.fitting.pruning import auto_edge_weight, prune
from qkanc.fitting.ranges import learnt_points, refit_ranges
from qkanc.fitting.relevance import Relevance
from qkanc.fitting.ridge_rounding import round_fit
from qkanc.fitting.starts import random_start
from qkanc.fitting.state import FitState
from qkanc.fitting.suitability import starts_by_minibatches
from qkanc.fitting.tuning import Style
from qkanc.model.fitted import Fitted
from qkanc.model.journal import Journal
from qkanc.model.recipe import Recipe
from qkanc.network.lattice import Lattice
from qkanc.network.wiring import Wiring
from qkanc.objective.mean_loss import MeanLoss
from qkanc.objective.objective import Objective
from qkanc.objective.regularisers import regulariser_of
from qkanc.objective.rehearsal import RehearsalLoss


@dataclass(frozen=True, eq=False)
class Plan:
    """What a solver starts from: the final objective and lattice, and first levels on it.

    If it `is_settled`, the lattice is so fine and so large that annealing is not worth its time.
    `fit` has the coordinates of a new continuous fit, and `styles` those of its members. If a
    trial picked those, `held_out` has its predictions. `Relevance` gives its `optimism` instead.
    """

    objective: Objective
    lattice: Lattice
    levels: np.ndarray
    value: float
    relaxed_value: float | None
    journal: Journal
    is_settled: bool = False
    fit: np.ndarray | None = None
    styles: tuple[Style, ...] = ()
    held_out: HeldOut | None = None
    optimism: float | None = None

    @property
    def model(self) -> Candidate:
        return Candidate(self.lattice, self.levels, self.value)

    @property
    def learns_ranges(self) -> bool:
        return bool(learnt_points(self.objective.wiring, self.lattice).any())

    @property
    def has_few_bits(self) -> bool:
        """Whether a learnt range has so few levels that any solver must refit it as it goes.

        With more, the plan's ranges hold every good model, and all solvers share one BQM.
        """
        is_learnt = learnt_points(self.objective.wiring, self.lattice)
        return bool((self.lattice.top[is_learnt] < tuning.FEW_LEVELS).any())

    def at(self, model: Candidate) -> "Plan":
        """The same plan, with this model's ranges and levels."""
        return replace(self, lattice=model.lattice, levels=model.levels, value=model.value)


def first_objective(wiring: Wiring, loss: MeanLoss, recipe: Recipe) -> Objective:
    """The objective, with a first guess for each `auto` weight."""
    weights: dict[str, np.ndarray] = {}
    for term in recipe.terms:
        if term.kind in ("roughness", "ridge") and term.weight != 0:
            weight = first_weight(wiring, loss) if term.weight is None else term.weight
            weights[term.kind] = weights.get(term.kind, 0.0) + np.full(len(wiring.edges), weight)
    # Straight lines have no roughness to weigh.
    nonzero = {
        kind: each for kind, each in weights.items() if regulariser_of(kind, wiring).ranks.any()
    }
    return Objective(wiring, loss, nonzero)


def promising(objective: Objective, recipe: Recipe, start: np.ndarray | None) -> np.ndarray | None:
    """`start`, or None if its loss is so high that random curves are a better start."""
    if start is None:
        return None
    loss, weights = objective.loss, sum(term.weight or 1 for term in recipe.errors)
    with serial_blas, np.errstate(over="ignore", invalid="ignore"):
        value = loss.value(objective.wiring.to_points(start))
    return start if value < tuning.HOPELESS * weights * loss.variance else None


def plan_of_saved(objective: Objective, saved: Fitted, journal: Journal) -> Plan:
    """The plan of a trained model: its own lattice, weights and levels, with no new fit."""
    objective = replace(objective, weights=saved.weights)
    if isinstance(objective.loss, RehearsalLoss):
        objective = objective.loss.tilted(objective)
    value, outcome = objective.value(saved.coordinates), saved.outcome
    if any(term.kind == "edges" for term in saved.recipe.terms):
        objective, value = replace(objective, constant=outcome.value - value), outcome.value
    journal.record("saved model", value)
    is_settled = bool(saved.memory and saved.memory.styles) and _is_fine(saved.lattice)
    return Plan(objective, saved.lattice, saved.levels, value, outcome.relaxed, journal, is_settled)


def plan_without_fit(
    objective: Objective, recipe: Recipe, journal: Journal, start: np.ndarray | None
) -> Plan | None:
    """A plan with no continuous fit, or None unless the lattice is small and nothing is `auto`."""
    wiring = objective.wiring
    if wiring.bit_count > tuning.MOST_BITS_UNFITTED or any(
        term.kind == "edges" or (term.weight is None and term.kind in objective.weights)
        for term in recipe.terms
    ):
        return None
    lattice = Lattice.declared(wiring)
    if lattice.is_open.any() or ceilings(wiring):  # annealing alone knows nothing of ceilings
        return None
    levels = lattice.top // 2 if start is None else lattice.nearest(start)
    levels = hold_shapes(wiring, lattice, levels)
    return Plan(objective, lattice, levels, objective.value(lattice.values(levels)), None, journal)


def plan_of_members(
    objective: Objective,
    seed: int,
    journal: Journal,
    styles: Sequence[Style] = (),
    spread: Spread | None = None,
) -> Plan:
    """Fit by minibatches alone, and round. Without `styles`, a trial picks them."""
    wiring, loss, held_out = objective.wiring, objective.loss, None
    if not styles:
        tried = styles_for(loss, tuning.STYLES if wiring.depth > 1 else tuning.ONE_LAYER_STYLES)
        styles = tried[:1] * len(member_nodes(wiring))
        if loss.rows >= tuning.FOLDS:
            trial = Trial(wiring, loss, tried, seed, wiring.widths[0])
            styles = trial.best(len(styles))[0]
            held_out = trial.held_out(styles, loss.rows)
    plan = plan_of_ensemble(Ensemble(objective, styles, seed, spread), seed, journal)
    return replace(plan, held_out=held_out)


def plan_of_relevance(objective: Objective, seed: int, journal: Journal) -> Plan:
    """Fit one layer on many inputs, and round. Without statistics, a member will update it."""
    plan = plan_of_ensemble(fit := Relevance(objective), seed, journal, "empirical Bayes")
    styles = styles_for(objective.loss, tuning.ONE_LAYER_STYLES[:1])
    return replace(plan, optimism=fit.optimism, styles=tuple(styles))


def plan_of_ensemble(
    ensemble: Ensemble | Relevance, seed: int, journal: Journal, stage: str = "minibatches"
) -> Plan:
    """Train the members, and round."""
    try:
        ensemble.train()
    except KeyboardInterrupt:
        journal.interrupted = True
    objective, coordinates = ensemble.fit()
    wiring, loss = objective.wiring, objective.loss
    if loss.per_row.measures_noise and not journal.interrupted:
        coordinates = levelled(objective, coordinates)
    lattice = Lattice.declared(wiring)
    # A pass over a long table takes much of the fit's time, so a sample judges the rounding.
    rough = replace(objective, loss=loss.subsample(tuning.ROUNDING_ROWS))
    relaxed_value = rough.value(coordinates)
    is_fine = _is_fine(lattice)
    rounding = (
        partial(round_to_nearest, rough, coordinates)
        if is_fine
        else partial(
            round_fit, start_fit(rough, coordinates, lattice.bounds(wiring)), relaxed_value
        )
    )
    rounded, lattice, levels, value = round_finely(rough, relaxed_value, lattice, rounding)
    objective = replace(rounded, loss=loss)
    if rough.loss is not loss:
        relaxed_value += (whole := objective.value(lattice.values(levels))) - value
        value = whole
    journal.record(f"{stage} and rounding", value)
    plan = Plan(
        objective,
        lattice,
        levels,
        value,
        relaxed_value,
        journal,
        is_fine,
        coordinates,
        ensemble.styles,
    )
    return _with_learnt_ranges(plan, seed)


def make_plan(
    objective: Objective,
    recipe: Recipe,
    seed: int,
    journal: Journal,
    start: np.ndarray | None = None,
    most_bits: int = tuning.MOST_BITS,
    resume: Callable[[FitState], None] | None = None,
) -> Plan:
    """Fit, prune and round, from `start` or random curves. Ctrl-C ends the fit, and rounds it.

    `resume` takes the place of the usual fit, where the start is nearly right.
    """
    wiring = objective.wiring
    # One layer has one best fit, so its automatic ranges need not depend on the seed.
    seed = seed if wiring.depth > 1 else 0
    lattice = Lattice.declared(wiring)
    bounds = lattice.bounds(wiring)
    first = random_start(objective, lattice, derive(seed, "start")) if start is None else start
    fit = start_fit(objective, np.clip(first, *bounds), bounds)
    tuned = {term.kind for term in recipe.terms if term.weight is None} & set(objective.weights)
    edge_weights = [term.weight for term in recipe.terms if term.kind == "edges"]
    edge_weight = sum(filter(None, edge_weights)) * objective.loss.variance
    is_started = start is None and starts_by_minibatches(objective, tuned)
    try:
        if resume:
            resume(fit)
        else:
            fit_continuously(fit, lattice, tuned, seed, start is None, is_started)
        if capped := bearable_weights(fit.objective, fit.coordinates, lattice, tuned):
            fit.objective = (
                capped.loss.tilted(capped) if isinstance(capped.loss, RehearsalLoss) else capped
            )
            descend(fit, tuning.GAUSS_NEWTON_SETTLING)
        if None in edge_weights:
            edge_weight += auto_edge_weight(fit)
        if edge_weight:
            lattice = prune(fit, lattice, edge_weight)
        for _ in range(5):
            if strays(objective, wiring.to_points(fit.coordinates)):
                fit.stiffness *= 5
                descend(fit, tuning.GAUSS_NEWTON_FINISHING)
    except KeyboardInterrupt:
        journal.interrupted = True
    fit.low, fit.high = lattice.bounds(wiring)
    fit.coordinates = np.clip(fit.coordinates, fit.low, fit.high)
    constant = edge_weight * int(lattice.edges_in_use(wiring).sum())
    loss = fit.objective.loss if resume else objective.loss  # Ctrl-C may have left a subsample
    objective = fit.objective = replace(fit.objective, loss=loss, constant=constant)
    relaxed_value = objective.value(fit.coordinates)
    journal.record("continuous fit", relaxed_value)

    # Annealing finds next to nothing on the fine lattice of a large network.
    is_large = is_started or (resume is not None and wiring.depth > 1)
    is_settled, coordinates = is_large and _is_fine(lattice), fit.coordinates
    rounding = partial(_round_quickly if is_settled else round_fit, fit, relaxed_value)
    if start is not None and wiring.depth > 1 and any(edge.is_budgeted for edge in wiring.edges):
        # A budget's start allows for rounding, and the fit may have moved to where it costs more.
        unfitted = start_fit(objective, np.clip(start, fit.low, fit.high), (fit.low, fit.high))
        rounding = partial(_round_best, (fit, unfitted), relaxed_value)
    try:
        objective, lattice, levels, value = round_finely(
            objective, relaxed_value, lattice, rounding, most_bits
        )
    except KeyboardInterrupt:  # only a rounded model can be kept; a second Ctrl-C gives it up
        journal.interrupted = True
        lattice, levels, value = rounding(lattice)
    journal.record("rounding", value)
    plan = Plan(objective, lattice, levels, value, relaxed_value, journal, is_settled, coordinates)
    return _with_learnt_ranges(plan, seed)


def _with_learnt_ranges(plan: Plan, seed: int) -> Plan:
    """The plan with better ranges and levels, if it learns any. Ctrl-C leaves it as it is."""
    objective, journal = plan.objective, plan.journal
    shows = _shows(objective, plan.value, plan.relaxed_value or 0.0)
    if journal.interrupted or not (shows and plan.learns_ranges):
        return plan
    rough = replace(objective, loss=objective.loss.subsample(tuning.ROUNDING_ROWS))
    try:
        found = alternate(rough, scored(rough, plan.lattice, plan.levels), 1.0, seed)
        found = lowest(plan.model, refit_ranges(objective, scored(objective, *found[:2])))
    except KeyboardInterrupt:
        journal.interrupted = True
        return plan
    journal.record("learning ranges", found.value)
    return plan.at(found)


def _shows(objective: Objective, rounded: float, relaxed: float) -> bool:
    return rounded - relaxed > tuning.ROUNDING_SHARE * objective.loss.tame(relaxed)


def _is_fine(lattice: Lattice) -> bool:
    return bool(lattice.top.min() >= tuning.FINE_LEVELS)


def _round_best(
    fits: Sequence[FitState], relaxed: float, lattice: Lattice
) -> tuple[Lattice, np.ndarray, float]:
    return lowest(*(Candidate(*round_fit(fit, relaxed, lattice)) for fit in fits))


def _round_quickly(
    fit: FitState, relaxed: float, lattice: Lattice
) -> tuple[Lattice, np.ndarray, float]:
    """Round to the nearest levels, or if that shows, curve by curve."""
    wiring = fit.objective.wiring
    if not at_risk(wiring):
        nearest = round_to_nearest(fit.objective, fit.coordinates, lattice)
        if not _shows(fit.objective, nearest[2], relaxed):
            return nearest
    return round_fit(fit, relaxed, lattice)

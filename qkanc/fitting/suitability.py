"""Which fits take minibatches: alone, or as a start for Gauss-Newton."""

from collections.abc import Collection

from qkanc.fitting import tuning
from qkanc.losses.robust import RobustLoss
from qkanc.model.recipe import Recipe
from qkanc.network.defaults import MANY_INPUTS, is_wide
from qkanc.network.wiring import Wiring
from qkanc.objective.objective import Objective


def takes_minibatches(wiring: Wiring) -> bool:
    """Whether the kernel can fit the network. It knows nothing of declared ranges."""
    in_lanes = wiring.widths[1:-1] if wiring.depth > 2 else wiring.widths[1:] * (wiring.depth == 1)
    has_ranges = any(encoding.span for encoding in wiring.encodings)
    return max(in_lanes, default=0) <= tuning.MOST_LANES and not has_ranges


def starts_by_minibatches(objective: Objective, tuned: Collection[str]) -> bool:
    """Whether one quick member should spare Gauss-Newton most of its sweeps."""
    wiring = objective.wiring
    is_costly = wiring.depth > 1 and wiring.size > tuning.MOST_POINTS_TRIED
    has_rows = objective.loss.lower_bound is None
    if not (is_costly and has_rows and "roughness" in tuned and takes_minibatches(wiring)):
        return False
    ((rows, _),) = objective.loss.subsample(tuning.FEWEST_ROUGH_ROWS).stretches()
    return not objective.loss.per_row.is_squared_error or rows.kurtosis < tuning.MOST_KURTOSIS


def _is_all_auto(recipe: Recipe) -> bool:
    terms = recipe.regularisers
    return bool(terms) and all(term.weight is None and term.kind != "edges" for term in terms)


def suits_relevance(wiring: Wiring, recipe: Recipe, rows: float) -> bool:
    """Whether `Relevance` can fit the network on this many rows, and has inputs to learn from."""
    if wiring.depth > 1 or wiring.widths[0] < MANY_INPUTS or not _is_all_auto(recipe):
        return False
    outputs, edges = wiring.widths[-1], wiring.edges
    is_plain = all(
        (edge.source, edge.curve) == (edges[at - edge.target].source, edges[at - edge.target].curve)
        and edge.target == at % outputs
        and edge.chooses_bits
        and not (edge.shape or edge.is_budgeted)
        for at, edge in enumerate(edges)
    )
    fits = rows * wiring.size <= tuning.MOST_RELEVANCE_CELLS
    fits &= outputs <= tuning.MOST_RELEVANCE_OUTPUTS
    return is_plain and fits and not isinstance(recipe.loss, RobustLoss)


def suits_members(wiring: Wiring, recipe: Recipe) -> bool:
    """Whether members alone fit this network from its rows.

    They shrink the curves in their own way, so all the regularisers must be `auto`. A Bézier
    curve of a hidden node needs Gauss-Newton to keep a `shape`.
    """
    if not _is_all_auto(recipe):
        return False
    is_large = (
        is_wide(wiring.widths)
        or wiring.size * wiring.widths[-1] > tuning.MOST_POINTS_TIMES_OUTPUTS
        or (wiring.depth > 1 and wiring.size > tuning.MOST_POINTS_IN_BLOCKS)
    )
    shaped = (wiring.edges[index] for index in wiring.chains)
    is_at_risk = any(edge.layer and edge.curve.polynomial_degree for edge in shaped)
    return is_large and takes_minibatches(wiring) and not is_at_risk

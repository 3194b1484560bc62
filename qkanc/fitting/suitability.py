"""Which fits take minibatches: alone, or as a start for Gauss-Newton."""

from collections.abc import Collection

from qkanc.fitting import tuning
from qkanc.model.recipe import Recipe
from qkanc.network.defaults import is_wide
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


def suits_members(wiring: Wiring, recipe: Recipe) -> bool:
    """Whether members alone fit this network from its rows.

    They shrink the curves in their own way, so all the regularisers must be `auto`. A Bézier
    curve of a hidden node needs Gauss-Newton to keep a `shape`.
    """
    terms = recipe.regularisers
    if not terms or any(term.weight is not None or term.kind == "edges" for term in terms):
        return False
    is_large = (
        is_wide(wiring.widths)
        or wiring.size * wiring.widths[-1] > tuning.MOST_POINTS_TIMES_OUTPUTS
        or (wiring.depth > 1 and wiring.size > tuning.MOST_POINTS_IN_BLOCKS)
    )
    shaped = (wiring.edges[index] for index in wiring.chains)
    is_at_risk = any(edge.layer and edge.curve.polynomial_degree for edge in shaped)
    return is_large and takes_minibatches(wiring) and not is_at_risk

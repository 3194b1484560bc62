"""Warnings about what is legal but unwise."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from qkanc.base.errors import Diagnostic
from qkanc.data import NumberSummary, Survey
from qkanc.language.spec import Spec
from qkanc.lowering.size import bqm_variables
from qkanc.model.recipe import Recipe
from qkanc.network.lattice import Lattice
from qkanc.network.network import Network, spell
from qkanc.strategies.contract import needs_exact_bqm

if TYPE_CHECKING:
    from qkanc.model.fitted import Fitted
    from qkanc.objective.objective import Objective

# A curve is flat if it rises by less than this share of its node's spread.
_FLAT = 0.01
# Rounding is costly if it loses this share of what the continuous fit gains on a constant.
_COSTLY = 0.05


def cautions(spec: Spec, network: Network, recipe: Recipe, survey: Survey) -> list[Diagnostic]:
    return [
        *(_out_of_reach(spec, network, survey) if recipe.loss.is_squared_error else ()),
        *_too_large(spec, network, recipe),
        *_empty_intervals(spec, network, recipe, survey),
    ]


def _out_of_reach(spec: Spec, network: Network, survey: Survey) -> Iterator[Diagnostic]:
    """Warn if the ranges of the last layer's encodings cannot reach the target's values."""
    wiring = network.wiring
    last = [edge for edge in wiring.edges if edge.layer == wiring.depth - 1]
    is_bounded = all(edge.encoding.span for edge in last)
    if network.target.labels or network.target.is_logged or not is_bounded:
        return
    assert spec.model
    for node, name in enumerate(network.target.names):
        summary = survey.columns[name]
        assert isinstance(summary, NumberSummary)
        low, high = np.array([edge.encoding.span for edge in last if edge.target == node]).sum(0)
        if low <= summary.low and summary.high <= high:
            continue
        middle, half = (low + high) / 2, (high - low) / 2 * _hidden_stretch(network)
        if np.mean(np.abs(summary.sample - middle) > half * 1.001) > 0.2:
            yield Diagnostic(
                f"the model can reach about {middle - half:.4g} to {middle + half:.4g}, "
                f"but `{name}` runs from {summary.low:.4g} to {summary.high:.4g}",
                spec.model.layers[-1].place,
                "widen the encoding's range, or use `binary(bits)`, which chooses its own",
            )


def _hidden_stretch(network: Network) -> float:
    """The factor by which hidden values outside [0, 1] can widen the output's range."""
    wiring = network.wiring
    if wiring.depth == 1:
        return 1.0
    if wiring.depth > 2 or Lattice.declared(wiring).is_open.any():
        return np.inf
    spans = np.zeros((wiring.widths[1], 2))
    for edge in wiring.edges:
        if edge.layer == 0:
            spans[edge.target] += edge.encoding.span
    return max(float(np.abs(2 * spans - 1).max()), 1.0) ** (wiring.outer_degree or 1)


def _too_large(spec: Spec, network: Network, recipe: Recipe) -> Iterator[Diagnostic]:
    limit = recipe.solver.comfortable_variables
    if not (limit and needs_exact_bqm(recipe.strategy) and network.wiring.outer_degree):
        return
    if (size := bqm_variables(network.wiring)) > limit:
        yield Diagnostic(
            f"the BQM has up to {size:,} variables, and `{recipe.solver.name}` "
            f"copes with about {limit:,}",
            spec.solve.strategy.place if spec.solve.strategy else None,
            "use `strategy = stepwise`, or fewer bits",
        )


def _empty_intervals(
    spec: Spec, network: Network, recipe: Recipe, survey: Survey
) -> Iterator[Diagnostic]:
    smoothed = any(term.kind == "roughness" and term.weight != 0 for term in recipe.terms)
    largest = max(network.wiring.edges, key=lambda edge: edge.curve.size)
    if not smoothed and largest.curve.size > survey.rows:
        assert spec.model
        yield Diagnostic(
            f"`{largest.curve}` has more control points than there are rows ({survey.rows}), "
            "so some of its intervals are empty and nothing settles it there",
            spec.model.layers[largest.layer].place if spec.model.layers else spec.model.place,
            "use a simpler curve, or add `auto * roughness` to the objective",
        )


def costly_rounding(fitted: "Fitted", objective: "Objective") -> Iterator[Diagnostic]:
    """Warn if the lattice has lost much of the continuous fit. A sampler's loss is not counted."""
    from qkanc.fitting.starts import constant_value

    parts, relaxed, rounded = (
        fitted.outcome.usage.get("error"),
        fitted.outcome.relaxed,
        fitted.outcome.value,
    )
    if isinstance(parts, dict):
        relaxed, rounded = parts["model"], parts["model"] + parts["lattice"]
    if relaxed is None or rounded < (1 + _COSTLY) * relaxed:
        return
    gain = constant_value(objective) - relaxed
    if gain > _COSTLY * relaxed and rounded - relaxed > _COSTLY * gain:
        yield Diagnostic(
            f"rounding has cost {min((rounded - relaxed) / gain, 1):.0%} of the fit: the objective "
            f"is {rounded:.4g}, and would be {relaxed:.4g} with real numbers",
            hint="give the curves more bits, or fewer points with more bits each",
        )


def flattened(fitted: "Fitted", spreads: np.ndarray) -> Iterator[Diagnostic]:
    """Warn of inputs that a `shape` has left with no effect. `spreads` is indexed by edge."""
    network, wiring = fitted.network, fitted.network.wiring
    in_use, rises = fitted.lattice.edges_in_use(wiring), dict[tuple[str, str], float]()
    for index, chain in wiring.chains.items():
        if in_use[index] and not (edge := wiring.edges[index]).layer:
            key = network.node_name(0, edge.source), str(edge.shape)
            rises[key] = max(rises.get(key, 0), np.ptp(fitted.points[chain]) / spreads[index])
    for (name, shape), rise in rises.items():
        if rise < _FLAT:
            of = f" `{spell(network.target.labels[-1])}`" if len(network.target.labels) == 2 else ""
            yield Diagnostic(
                f"`shape = {shape}` has left `{name}` with no effect on the output{of}",
                hint="the rows may go the other way: reverse the shape, or drop it",
            )

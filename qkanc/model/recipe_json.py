"""A recipe as plain data, and back. Nothing read here is trusted."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, get_args

from qkanc.base.builtin import Builtin
from qkanc.base.untrusted import expect, is_number
from qkanc.data import Pick
from qkanc.language import evaluate_builtin
from qkanc.language.notation import notation
from qkanc.language.scope import Scope
from qkanc.losses import Loss
from qkanc.lowering.penalty import Penalty
from qkanc.model.decision import Decision
from qkanc.model.recipe import Holdout, Recipe, Term
from qkanc.model.schema import Schema


def recipe_to_json(recipe: Recipe) -> dict[str, Any]:
    return {
        **vars(recipe),
        "terms": [asdict(term) for term in recipe.terms],
        "loss": notation(recipe.loss),
        "schema": recipe.schema.to_json(),
        "solver": notation(recipe.solver),
        "strategy": recipe.strategy and notation(recipe.strategy),
        "penalty": recipe.penalty and asdict(recipe.penalty),
        "holdouts": [asdict(each) for each in recipe.holdouts],
        "budget": recipe.budget and notation(recipe.budget),
        "decision": asdict(recipe.decision),
    }


def recipe_from_json(data: dict[str, Any], builtins: Sequence[type[Builtin]]) -> Recipe:
    scope = Scope.empty(builtins)
    recipe = Recipe(
        **{
            **data,
            "terms": tuple(Term(**each) for each in data["terms"]),
            "loss": evaluate_builtin(scope, data["loss"], "term"),
            "solver": evaluate_builtin(scope, data["solver"], "solver"),
            "strategy": evaluate_builtin(scope, data["strategy"], "strategy")
            if data["strategy"]
            else None,
            "budget": evaluate_builtin(scope, data["budget"], "budget")
            if data.get("budget")
            else None,
            "decision": Decision(**data.get("decision", {})),
            "penalty": Penalty(**data["penalty"]) if data["penalty"] else None,
            "holdouts": tuple(Holdout(**each) for each in data["holdouts"]),
            "schema": Schema.from_json(data["schema"]),
            "hashed_columns": tuple(data["hashed_columns"]),
            **{
                part: {key: tuple(each) for key, each in data.get(part, {}).items()}
                for part in ("late_categories", "wild_targets", "target_ranges")
            },
        }
    )
    _verify_recipe(recipe)
    return recipe


def _verify_recipe(recipe: Recipe) -> None:
    expect(isinstance(recipe.loss, Loss), "the loss is unknown")
    for term in recipe.terms:
        kinds = (recipe.loss.name,) if term.set else ("roughness", "ridge", "edges")
        is_known = term.kind in kinds and term.set in ("train", "validation", None)
        expect(is_known, "a term is unknown")
        expect(term.weight is None or (is_number(term.weight) and term.weight >= 0), "a weight")
    expect(recipe.errors, "the objective has no error")
    for each in recipe.holdouts:
        is_known = each.set in ("validation", "test") and each.pick in get_args(Pick)
        expect(is_known and is_number(each.fraction) and 0 < each.fraction < 1, "a holdout")
    expect(len({each.set for each in recipe.holdouts}) == len(recipe.holdouts), "a holdout")
    targets = [*recipe.wild_targets.values(), *recipe.target_ranges.values()]
    expect(all(is_number(value) for each in targets for value in each), "a target is no number")
    expect(all(len(each) == 2 for each in recipe.target_ranges.values()), "a target's range")
    positive, threshold = recipe.decision.positive, recipe.decision.threshold
    expect(type(positive) is int and positive in (0, 1), "the positive class is unknown")
    expect(is_number(threshold) and 0 < 1 - threshold < 1, "the threshold is no probability")
    penalty = recipe.penalty
    expect(not penalty or (is_number(penalty.value) and penalty.value >= 0), "the penalty")
    expect(type(recipe.seed) is int, "the seed is no whole number")
    weights = [] if recipe.weight is None else [recipe.weight]
    columns = [*weights, *recipe.hashed_columns]
    expect(all(isinstance(name, str) and name for name in columns), "a column has no name")

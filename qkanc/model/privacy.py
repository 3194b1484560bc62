"""Removes private details from a saved model, so that it can be shared."""

import ntpath
import posixpath
import re
from collections.abc import Collection
from dataclasses import replace

from qkanc.base.deferred import Deferred
from qkanc.language import Scope
from qkanc.language.notation import notation
from qkanc.language.problems import Problems
from qkanc.language.tokens import lines_of, scan
from qkanc.model.fitted import Fitted, Outcome
from qkanc.model.recipe import Recipe, Term
from qkanc.model.terms import mean_terms
from qkanc.solvers.lattice import LatticeSolver

_ABSOLUTE = re.compile(r"[/\\~]|[A-Za-z]:[/\\]")


def source_to_save(fitted: Fitted) -> Scope:
    """The model's source with no comments, and with each absolute path cut down to a name."""
    network, scope = fitted.network, fitted.scope
    names = {*fitted.recipe.schema.columns, *network.target.labels}
    names.update(*(each.categories for each in network.inputs))
    # Keep the imports' relative paths, so that they can still import each other.
    outside = [key for key in scope.sources if key.startswith("/")]
    root = posixpath.commonpath(list(map(posixpath.dirname, outside))) if outside else ""
    moved = {key: posixpath.join("imported", posixpath.relpath(key, root)) for key in outside}
    sources = {
        moved.get(key, key): _cleaned(text, moved.get(key, key), moved, names)
        for key, text in scope.sources.items()
    }
    params = {
        name: ntpath.basename(text) if _ABSOLUTE.match(text) else _cleaned(text, "", moved, names)
        for name, text in scope.params.items()
    }
    return replace(scope, sources=sources, params=params)


def _cleaned(text: str, key: str, moved: dict[str, str], names: Collection[object]) -> str:
    """Source text without comments or absolute paths. Strings in `names` are never paths."""
    lines = lines_of(text)
    for token in reversed(scan(text, key, Problems())):
        is_path = token.kind == "STRING" and _ABSOLUTE.match(token.value)
        if token.kind == "comment":
            new = ""
        elif is_path and (target := moved.get(posixpath.normpath(token.value))):
            new = notation(posixpath.relpath(target, posixpath.dirname(key) or "."))
        elif is_path and token.value not in names:
            new = notation(ntpath.basename(token.value.rstrip("/\\")) or ".")
        else:
            continue
        at, start = token.place.line - 1, token.place.column - 1
        lines[at] = (lines[at][:start] + new + lines[at][start + len(token.text) :]).rstrip()
    return "\n".join(lines)


def for_prediction(fitted: Fitted) -> Fitted:
    """A copy of the model that only predicts: no statistics, source, metrics or history."""
    network, schema, loss = fitted.network, fitted.recipe.schema, fitted.recipe.loss
    own = {*network.target.names, *network.given_names}
    # Unused columns lose their names but keep their positions, for tables without a header.
    columns = tuple(name if name in own else f"\0{at}" for at, name in enumerate(schema.columns))
    formats = {name: each for name, each in schema.formats.items() if name in own}
    schema = replace(schema, columns=columns, formats=formats)
    terms = (Term(loss.name, 1.0, "train"),)
    recipe = Recipe(terms, loss, LatticeSolver(), None, None, 0, None, schema=schema)
    recipe = replace(recipe, decision=fitted.recipe.decision)
    target = replace(network.target, centres=(0.0,) * network.target.width)
    inputs = network.inputs
    if any(term.set != "train" for term in fitted.recipe.errors):
        # Other rows may have taught a category that has no share, so it must keep its point.
        inputs = tuple(replace(e, shares=tuple(s or 1e-300 for s in e.shares)) for e in inputs)
    calibration = fitted.calibration and fitted.calibration.get()
    if calibration and not calibration.is_usable:  # it would only tell the errors of its few rows
        calibration = None
    return Fitted(
        replace(network, inputs=inputs, target=target),
        fitted.lattice,
        fitted.levels,
        recipe,
        Scope.empty(fitted.scope.builtins),
        {},
        {},
        Outcome(0.0, None, None, "exported", ()),
        mean_terms=mean_terms(fitted),
        calibration=Deferred.of(calibration.for_prediction()) if calibration else None,
    )

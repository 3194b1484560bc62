"""Checks a whole file, and turns it into a Spec."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from qkanc.base.builtin import Builtin
from qkanc.base.errors import Diagnostic, InputError, Place
from qkanc.base.files import PathLike
from qkanc.language import limits, sections, syntax
from qkanc.language.evaluator import Evaluator, Frame
from qkanc.language.modules import Loader, Module, read_source
from qkanc.language.notation import notation
from qkanc.language.problems import Problems, attempt, quoted
from qkanc.language.reopening import FileEvaluator, reopened
from qkanc.language.scope import Scope
from qkanc.language.signatures import Type
from qkanc.language.spec import DataSpec, ModelSpec, SolveSpec, Spec
from qkanc.language.syntax import may_hide
from qkanc.language.values import Value, Word

_CHECKS: dict[str, Any] = {
    "data": sections.check_data,
    "minimize": sections.check_objective,
    "solve": sections.check_solve,
    "search": sections.check_search,
}
_WORDS = {"auto": None, "true": True, "false": False}


def check_file(
    path: PathLike,
    *,
    params: Mapping[str, object] = {},
    builtins: Sequence[type[Builtin]] = (),
    allow_library: bool = False,
) -> Spec:
    """Read a model file and check it, as `check_text` does."""
    return check_text(
        read_source(path),
        file=os.fspath(path),
        folder=Path(path).parent,
        params=params,
        builtins=builtins,
        allow_library=allow_library,
    )


def check_text(
    text: str,
    *,
    file: str = "<source>",
    folder: Path = Path(),
    params: Mapping[str, object] = {},
    builtins: Sequence[type[Builtin]] = (),
    allow_library: bool = False,
) -> Spec:
    """Check a model file, or raise one InputError that holds all its errors.

    `params` replaces the values of `param`s, with Python values or Expressions. `builtins` are
    those of later stages, such as solvers. With `allow_library`, a file that holds only
    definitions passes, and its Spec has neither a model nor a search.
    """
    written = tuple((str(name), _written(name, value)) for name, value in params.items())
    key: Any = text, file, Path(folder), written, tuple(builtins), allow_library
    spec, imports = _cached_check(*key)
    if not all(_is_unchanged(path, source) for path, source in imports.items()):
        _cached_check.cache_clear()
        spec, _ = _cached_check(*key)
    return spec


def check_scope(scope: Scope, params: Mapping[str, object] | None = None) -> Spec:
    """Check a saved source again, with more `params`. Its imports are the saved ones."""
    written = {str(name): _written(name, value) for name, value in (params or {}).items()}
    scope = replace(scope, params={**scope.params, **written})
    with reopened(scope) as evaluator:
        return _check(evaluator, scope, False)


@lru_cache(maxsize=32)
def _cached_check(
    text: str,
    file: str,
    folder: Path,
    params: tuple[tuple[str, str], ...],
    builtins: tuple[type[Builtin], ...],
    allow_library: bool,
) -> tuple[Spec, dict[str, str]]:
    """The file's Spec, and the text of each file that it imported, to tell when it is stale."""
    problems = Problems()
    with problems.raised():
        loader = Loader(problems)
        root = loader.load(text, file, folder)
        scope = Scope(file, loader.sources, dict(params), builtins, folder)
        spec = _check(FileEvaluator(loader, root, scope), scope, allow_library)
    return spec, loader.read


def _is_unchanged(path: str, source: str) -> bool:
    try:
        return os.path.isfile(path) and read_source(path) == source
    except InputError:
        return False


def _written(name: str, value: object) -> str:
    try:
        return notation(value)
    except InputError as error:
        (cause,) = error.diagnostics
        raise InputError(cause.message, Place(f"<param {name}>"), cause.hint) from None


def _check(evaluator: Evaluator, scope: Scope, allow_library: bool) -> Spec:
    root, problems = evaluator.root, evaluator.problems
    found: dict[str, Any] = {}
    parts: dict[str, Any] = {}
    models: list[syntax.Section] = []
    for statement in root.program.statements:
        keyword = statement.keyword
        if isinstance(statement, syntax.Definition):
            _check_parameters(statement, problems)
        elif isinstance(statement, syntax.Section) and keyword == "model":
            models.append(statement)
        elif keyword in _CHECKS and not isinstance(statement, syntax.Broken):
            if first := found.get(keyword):
                hint = f"the first is on line {first.place.line}; join them"
                problems.add(f"a file has one `{keyword}`", statement.place, hint)
            found.setdefault(keyword, statement)
            parts[keyword] = attempt(_CHECKS[keyword], statement, evaluator, Frame(root))
    checked = [attempt(evaluator.model, root, section) for section in models]
    model = None
    if "search" in found:
        _check_search_file(found, models, checked, problems)
    elif found or not allow_library or not all(section.name for section in models):
        model = _trained_model(evaluator, models, checked)
    data, objective = parts.get("data") or DataSpec(), parts.get("minimize") or ()
    if model and not objective:
        objective = sections.default_objective(model.place, data)
    sections.check_exposure(data, objective, problems)
    params = _params(evaluator)
    _check_calls(evaluator)
    return Spec(
        root.file,
        params,
        data,
        model,
        objective,
        parts.get("solve") or SolveSpec(),
        parts.get("search"),
        tuple(_unused(root, models if "search" in found else [])),
        scope,
        "minimize" not in found and not data.exposure,
    )


def _check_parameters(definition: syntax.Definition, problems: Problems) -> None:
    seen = set()
    for name, _ in definition.parameters:
        if name.text in seen:
            problems.add(f"{quoted(name.text)} is given twice", name.place, "rename one")
        seen.add(name.text)


def _check_search_file(
    found: dict[str, Any],
    models: list[syntax.Section],
    checked: list[ModelSpec | None],
    problems: Problems,
) -> None:
    for keyword, statement in found.items():
        if keyword != "search":
            hint = "a file either trains a model or searches for a circuit"
            problems.add(f"`{keyword}` has no meaning beside `search`", statement.place, hint)
    for section, model in zip(models, checked, strict=True):
        if not section.name:
            hint = "write `model policy { ... }`, and `agent = ddqn(policy)` in the search"
            problems.add("a model beside `search` needs a name", section.place, hint)
        elif model and (model.inputs or model.outputs or model.ignored):
            hint = "the search gives it its inputs and outputs; keep only the layers"
            problems.add("a model beside `search` has no columns", section.place, hint)


def _trained_model(
    evaluator: Evaluator, models: list[syntax.Section], checked: list[ModelSpec | None]
) -> ModelSpec | None:
    root, problems = evaluator.root, evaluator.problems
    if may_hide(root.program.statements, "search"):
        return None  # it may be a search after all
    for section in models[1:]:
        hint = f"the first is on line {models[0].place.line}; use a `param` for what differs"
        problems.add("a file trains one model", section.place, hint)
    if not models and len(root.models) == 1:
        ((module, section),) = root.models.values()
        models, checked = [section], [attempt(evaluator.model, module, section)]
    if not models:
        if root.complete:
            hint = "add one, such as `model { outputs y; layer * -> 1 }`"
            problems.add("this file has no `model`", Place(root.file, 1, 1), hint)
        return None
    body = models[0].body
    settings = [each.name.text for each in body if isinstance(each, syntax.Setting)]
    if "outputs" not in [*settings, *(s.keyword for s in body)] and not may_hide(body, "outputs"):
        hint = "name the column to predict, as in `outputs price`"
        problems.add("this model has no `outputs`", models[0].place, hint)
    return checked[0]


def _params(evaluator: Evaluator) -> dict[str, object]:
    params = {}
    for name, (module, definition) in evaluator.root.names.items():
        if isinstance(definition, syntax.Definition) and definition.keyword == "param":
            value = evaluator.param(module, definition)
            params[name] = value and attempt(_plain, value, name, evaluator)
    return params


def _plain(value: Value, name: str, evaluator: Evaluator) -> object:
    """A param's value for Python. What has no plain form is given as its source text."""
    data, place = value.data, value.place
    if isinstance(data, list):
        evaluator.enter(place, len(data))
        try:
            return tuple(_plain(item, name, evaluator) for item in data)
        finally:
            evaluator.leave()
    if isinstance(data, Word) and data.arguments is None:
        return _WORDS.get(data.text, data.text)
    if isinstance(data, Word) and len(evaluator.vocabulary.named.get(data.text, ())) < 2:
        return evaluator.convert(value, Type("builtin"), quoted(name))
    if not isinstance(data, int | float | complex | str):
        return place.text[place.column - 1 :][: place.length]
    return data


def _check_calls(evaluator: Evaluator) -> None:
    """Find unknown calls in the file's defs, which are evaluated only where they are used."""
    root, problems = evaluator.root, evaluator.problems
    reported = {diagnostic.place for diagnostic in problems.ordered()}
    known = {**evaluator.vocabulary.named, **root.names}
    for statement in root.program.statements if root.complete else ():
        if isinstance(statement, syntax.Definition):
            for name, place in syntax.calls(statement.value):
                if name not in known and place not in reported:
                    hint = evaluator.hint_for(name, islice(known, limits.SUGGESTIONS))
                    problems.add(f"{quoted(name)} is not defined", place, hint)


def _unused(root: Module, models: list[syntax.Section]) -> Iterator[Diagnostic]:
    names = [
        (statement.keyword, statement.name)
        for statement in root.program.statements
        if isinstance(statement, syntax.Definition) and statement.keyword == "param"
    ]
    for keyword, name in [*names, *(("model", model.name) for model in models)]:
        if name and root.program.mentions[name.text] == 1:
            message = f"the {keyword} {quoted(name.text)} is never used"
            yield Diagnostic(message, name.place, "use it, or remove it")

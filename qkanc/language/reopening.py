"""Evaluates later text, such as a solver's options or a set of rows, in a file's scope."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from qkanc.base.builtin import Builtin
from qkanc.base.errors import InputError, Place, suggest
from qkanc.language import syntax
from qkanc.language.evaluator import Evaluator, Frame
from qkanc.language.models import check_model
from qkanc.language.modules import Loader, Module
from qkanc.language.parser import parse_expression
from qkanc.language.problems import Problems, Reported, attempt, quoted
from qkanc.language.scope import Scope
from qkanc.language.sections import data_set
from qkanc.language.signatures import Type
from qkanc.language.spec import ModelSpec, SetSpec
from qkanc.language.values import Value
from qkanc.language.vocabulary import vocabulary


def evaluate_builtin(scope: Scope, text: str, family: str) -> Builtin:
    """Evaluate text such as `neal(reads = 200)`."""
    with _evaluated(scope, text, f"<{family}>") as (evaluator, value):
        return evaluator.convert(value, Type("builtin", label=family), "this")


def evaluate_data(scope: Scope, text: str) -> SetSpec:
    """Evaluate text such as `rings(1000, seed = 2)`."""
    with _evaluated(scope, text, "<data>") as (evaluator, value):
        return data_set(value, "this", evaluator)


@contextmanager
def reopened(scope: Scope) -> Iterator[Evaluator]:
    """An evaluator of the scope's sources. All the errors that it finds are raised at the end."""
    problems = Problems()
    with problems.raised():
        loader = Loader(problems, scope.sources)
        root = loader.load(scope.sources[os.path.basename(scope.file)], scope.file, scope.folder)
        yield FileEvaluator(loader, root, scope)


@contextmanager
def _evaluated(scope: Scope, text: str, origin: str) -> Iterator[tuple[Evaluator, Value]]:
    node = parse_expression(text, origin)
    with reopened(scope) as evaluator:
        yield evaluator, evaluator.evaluate(node, Frame(evaluator.root))


class FileEvaluator(Evaluator):
    """The evaluator of a loaded file, with the scope's `params` in place of the file's own."""

    def __init__(self, loader: Loader, root: Module, scope: Scope) -> None:
        overrides = {
            name: node
            for name, text in scope.params.items()
            if (node := attempt(_override, root, name, text, loader.problems))
        }
        super().__init__(loader, root, vocabulary(cast(Any, scope.builtins)), overrides)
        self._models: dict[int, ModelSpec | None] = {}

    def model(self, module: Module, section: syntax.Section) -> ModelSpec:
        if id(section) not in self._models:
            self._models[id(section)] = attempt(check_model, self, module, section)
        if (spec := self._models[id(section)]) is None:
            raise Reported
        return spec


def _override(root: Module, name: str, text: str, problems: Problems) -> syntax.Expr:
    known = {key: entry[1] for key, entry in root.names.items() if entry[1].keyword == "param"}
    if name not in known:
        if not root.complete:
            raise Reported
        hint = suggest(name[:60], known) or f"declare it: `param {name[:60]} = ...`"
        problems.fail(f"there is no `param` called {quoted(name)}", Place(root.file), hint)
    origin, default = f"<param {name}>", getattr(known[name], "value", None)
    is_text = isinstance(default, syntax.Constant) and isinstance(default.value, str)
    if is_text and not text.startswith(('"', "'")) and "\0" not in text:  # a shell takes quotes off
        return syntax.Constant(text, Place(origin, 1, 1, len(text), text))
    try:
        return parse_expression(text, origin)
    except InputError as error:
        problems.extend(error.diagnostics)
        raise Reported from None

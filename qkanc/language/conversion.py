"""Converts values to the types that built-ins declare, and reports those that do not fit."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

from qkanc.base.builtin import Builtin, Option
from qkanc.base.errors import InputError, Located, Place, suggest
from qkanc.language import limits, syntax
from qkanc.language.functions import CONSTANTS
from qkanc.language.modules import Loader, Module, library_defining
from qkanc.language.problems import Reported, counted, each, quoted
from qkanc.language.signatures import Slot, Type, article, slots
from qkanc.language.spec import ModelSpec
from qkanc.language.values import NUMBERS, Given, Sum, Value, Varying, Word, describe, is_word
from qkanc.language.vocabulary import Vocabulary

_ANY = Option("")
_MISFIT = object()  # the value is of another kind altogether
_LARGEST_WHOLE = 2**64 - 1


class Converter(ABC):
    """Type checking and argument binding, within limits on steps and depth.

    In its methods, `what` is how messages name the value wanted, such as "`degree` of `bezier`".
    """

    def __init__(self, loader: Loader, root: Module, vocabulary: Vocabulary) -> None:
        self.root, self.vocabulary, self.problems = root, vocabulary, loader.problems
        # Paths in any other text start from the current folder.
        self._folders = {module.file: module.folder for module in loader.modules.values()}
        self._steps = 0
        self._depth = 0

    @abstractmethod
    def model(self, module: Module, section: syntax.Section) -> ModelSpec:
        """Check a `model` block, which a value can name."""

    def spend(self, steps: int, place: Place) -> None:
        self._steps += steps
        if self._steps > limits.STEPS:
            message = f"working this out takes more than the limit of {limits.STEPS:,} steps"
            self.problems.stop(message, place, "look for `def`s that each call another many times")

    def enter(self, place: Place, steps: int = 1) -> None:
        """Count `steps` of work, and nest one deeper. `leave` must follow."""
        self.spend(steps, place)
        self._depth += 1
        if self._depth > limits.DEPTH:
            message = f"values and calls are nested deeper than the limit of {limits.DEPTH}"
            self.problems.stop(message, place, "write it with fewer levels")

    def leave(self) -> None:
        self._depth -= 1

    def convert(self, value: Value, wanted: Type, what: str, option: Option = _ANY) -> Any:
        self.enter(value.place)
        try:
            result = self._fit(value, wanted, what, option)
        finally:
            self.leave()
        if result is _MISFIT:
            self.refuse(value, wanted, what)
        return result

    def _fit(self, value: Value, wanted: Type, what: str, option: Option) -> Any:
        data, form = value.data, wanted.form
        if form == "union":
            if is_word(value, "auto") and any(part.form == "auto" for part in wanted.parts):
                return None
            for part in wanted.parts:
                if (result := self._fit(value, part, what, option)) is not _MISFIT:
                    return result
        elif form in ("int", "float", "complex"):
            return self._number(value, form, what, option)
        elif form == "located":
            result = self._fit(value, wanted.parts[0], what, option)
            return result if result is _MISFIT else Located(result, value.place)
        elif form == "builtin":
            return self._builtin(value, wanted)
        elif form in ("list", "tuple"):
            return self._items(value, wanted, what, option)
        elif form == "words":
            return next((w for w in (*_spellings(value), data) if w in wanted.words), _MISFIT)
        elif form == "bool":
            return {"true": True, "false": False}.get(next(iter(_spellings(value)), ""), _MISFIT)
        elif form == "model":
            models = (data.module if isinstance(data, Word) else self.root).models
            name = next((name for name in _spellings(value) if name in models), None)
            return self.model(*models[name]) if name else _MISFIT
        elif form == "path" and isinstance(data, str):
            if not data:
                self.problems.fail(f"{what} is empty", value.place, "name a file")
            return self._folders.get(value.place.file, Path()) / os.path.expanduser(data)
        elif form == "raw":
            return value
        elif (form == "str" and isinstance(data, str)) or (
            form == "varying" and isinstance(data, Varying) and not data.is_text
        ):
            return data
        return _MISFIT

    def _number(self, value: Value, form: str, what: str, option: Option) -> Any:
        number: Any = value.data
        if not isinstance(number, NUMBERS):
            return _MISFIT
        if form == "complex":
            return complex(number)
        if isinstance(number, complex) or (form == "int" and number != int(number)):
            return _MISFIT
        low, high = option.low, option.high
        if form == "int":
            low = -_LARGEST_WHOLE if low is None else low
            high = _LARGEST_WHOLE if high is None else high
        for bound, words, passed in ((low, "at least", -1), (high, "at most", 1)):
            if bound is not None and (number > bound) - (number < bound) == passed:
                limit = describe(Value(bound, value.place))
                self.problems.fail(
                    f"{what} must be {words} {limit}, not {describe(value)}", value.place
                )
        return int(number) if form == "int" else float(number)

    def _items(self, value: Value, wanted: Type, what: str, option: Option) -> Any:
        items = value.data
        if option.summed and not isinstance(items, list):
            terms = items.terms if isinstance(items, Sum) else [(1.0, value)]
            if any(weight != 1 for weight, _ in terms):
                self.problems.fail(f"the parts of {what} can only be added", value.place)
            items = [term for _, term in terms]
        if not isinstance(items, list):
            return _MISFIT
        types = wanted.parts * len(items) if wanted.form == "list" else wanted.parts
        if len(types) != len(items):
            return _MISFIT
        inner, what = Option("", option.low, option.high), f"an item of {what}"
        pairs = zip(items, types, strict=True)
        return tuple(each(lambda pair: self.convert(*pair, what, inner), pairs))

    def _builtin(self, value: Value, wanted: Type) -> Any:
        data = value.data
        called = isinstance(data, Word) and data.arguments is not None
        for name in [data.text] if called else _spellings(value):
            for builtin in self.vocabulary.named.get(name, ()):
                if wanted.admits(builtin):
                    return self.build(builtin, data.arguments if called else [], value.place)
        return _MISFIT

    def build(
        self, builtin: type[Builtin], given: Sequence[Given], place: Place, complete: bool = True
    ) -> Any:
        """Call a built-in. `complete` is false if a syntax error may have hidden an option."""
        options, is_block = slots(builtin), builtin.family == "block"
        bound, sound = self.bind(builtin.name, options.values(), given, place, is_block, complete)

        def convert(name: str) -> tuple[str, Any]:
            if (value := bound[name]) is None:
                raise Reported
            what = f"`{name}`" if is_block else f"`{name}` of `{builtin.name}`"
            return name, self.convert(value, options[name].type, what, options[name].option)

        arguments = dict(each(convert, bound))
        if not sound:
            raise Reported
        try:
            return builtin(**arguments)
        except InputError as error:
            for cause in error.diagnostics:
                self.problems.add(cause.message, cause.place or place, cause.hint)
            raise Reported from None

    def bind(
        self,
        callee: str,
        options: Collection[Slot],
        given: Sequence[Given],
        place: Place,
        is_block: bool = False,
        complete: bool = True,
    ) -> tuple[dict[str, Value | None], bool]:
        """Match arguments to options. Return them by name, and whether there was no error."""
        bound: dict[str, Value | None] = {}
        wrong: list[tuple[str, Place, str]] = []
        names = dict.fromkeys(slot.name for slot in options)
        free = [slot for slot in options if slot.positional][::-1]
        takes, by_name = len(free), False
        for index, (name, at, value) in enumerate(given):
            by_name |= name is not None
            if name is None and by_name:
                wrong.append(("this value needs a name, as one before it has", at, ""))
            elif name is None and not free:
                hint = f"its options are {', '.join(map(quoted, names))}" if names else ""
                wrong.append((f"{quoted(callee)} takes {counted(takes, 'value')}", at, hint))
                break
            elif name is None and free[-1].option.variadic:
                if free[-1].name not in bound:
                    bound[free[-1].name] = _gathered(given[index:], place)
            elif name is None:
                bound[free.pop().name] = value
            elif name not in names:
                kind = "setting" if is_block else "option"
                message = f"{quoted(callee)} has no {kind} {quoted(name)}"
                wrong.append((message, at, suggest(name[:60], names)))
            elif name in bound:
                wrong.append((f"{quoted(name)} is given twice", at, "remove one"))
            else:
                bound[name] = value
        for slot in options if complete and not wrong else ():
            if slot.required and slot.name not in bound:
                doc = slot.option.doc
                hint = doc and f"`{slot.name}`: {doc[0].lower()}{doc[1:].rstrip('.')}"
                wrong.append((f"{quoted(callee)} needs {quoted(slot.name)}", place, hint))
        for problem in wrong:
            self.problems.add(*problem)
        return bound, complete and not wrong

    def refuse(self, value: Value, wanted: Type, what: str) -> NoReturn:
        """Report why a value is not of the type wanted, and raise."""
        data = value.data
        for word in [term.data for _, term in data.terms] if isinstance(data, Sum) else [data]:
            if isinstance(word, Word):
                self._refuse_word(word, wanted, what)
        hint = ""
        if wanted.form == "list" and not isinstance(data, list):
            hint = "a list goes in square brackets"
        self.problems.fail(f"{what} must be {wanted}, not {describe(value)}", value.place, hint)

    def _refuse_word(self, word: Word, wanted: Type, what: str) -> None:
        text, module, leaves = word.text, word.module, wanted.leaves()
        forms = {leaf.form for leaf in leaves}
        if text in module.names:
            hint = f"call it, as in `{text[:60]}(...)`"
            self.problems.fail(f"{quoted(text)} needs its arguments", word.place, hint)
        choices = [str(each) for leaf in leaves for each in leaf.words]
        choices += [b.name for b in self.vocabulary.all if any(t.admits(b) for t in leaves)]
        choices += [*module.models] if "model" in forms else []
        choices += ["true", "false"] if "bool" in forms else []
        if text in choices or text in ("auto", "true", "false"):
            return
        if others := self.vocabulary.named.get(text):
            message = f"{what} must be {wanted}, but `{text}` is {article(others[0].family)}"
            self.problems.fail(message, word.place, suggest("", choices))
        if not module.complete:
            raise Reported
        nearby = [
            *choices,
            *islice(module.names, limits.SUGGESTIONS),
            *["auto"] * ("auto" in forms),
        ]
        if forms & {"int", "float", "complex"}:
            functions = [b.name for b in self.vocabulary.all if b.family in _NUMERIC]
            nearby += (
                [*CONSTANTS, *islice(self.locals(), limits.SUGGESTIONS)]
                if word.arguments is None
                else functions
            )
        if not (hint := self.hint_for(text, nearby)):
            hint = suggest("", choices) or f"{what} must be {wanted}"
            if forms & {"str", "path"} and word.arguments is None:
                hint = f'text goes in quotes: "{text[:60]}"'
        self.problems.fail(f"{quoted(text)} is not defined", word.place, hint)

    def locals(self) -> Collection[str]:
        """The names of the arguments and columns in scope for the expression being evaluated."""
        return ()

    def hint_for(self, name: str, known: Iterable[str]) -> str:
        """A hint for an unknown name: the import that defines it, a similar name, or ""."""
        if library := library_defining(name):
            return f"add `import {library}`"
        hint = suggest(name[:60], known)
        return hint if hint.startswith("did") else ""


_NUMERIC = ("function", "distribution")


def _spellings(value: Value) -> Sequence[str]:
    """The words that a value may stand for."""
    data = value.data
    if isinstance(data, Word):
        return [data.text] if data.arguments is None else value.names
    return [data, *value.names] if isinstance(data, str) else value.names


def _gathered(given: Sequence[Given], place: Place) -> Value | None:
    """The positional arguments as one list, unless they are one list already."""
    values = [argument.value for argument in given if argument.name is None]
    if any(value is None for value in values):
        return None
    first = values[0]
    is_list = len(values) == 1 and first is not None and isinstance(first.data, list)
    return first if is_list else Value(values, place)

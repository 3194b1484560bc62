"""Evaluates expressions. The language has no loops or branches, so evaluation always ends."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import MISSING
from typing import Any, NamedTuple

from qkanc.base.builtin import Option
from qkanc.base.errors import Place, suggest
from qkanc.language import syntax
from qkanc.language.arithmetic import QUANTITY, apply, operate
from qkanc.language.conversion import Converter
from qkanc.language.distributions import DISTRIBUTIONS, Choice, Distribution
from qkanc.language.functions import CONSTANTS, FUNCTIONS, MathFunction
from qkanc.language.modules import Loader, Module, misplaced
from qkanc.language.problems import Reported, attempt, each, quoted
from qkanc.language.sample import assemble
from qkanc.language.signatures import Slot, Type
from qkanc.language.values import Given, Value, Varying, Word, describe
from qkanc.language.vocabulary import SampleSize, Vocabulary

_NUMERIC: dict[str, Any] = {builtin.name: builtin for builtin in (*FUNCTIONS, *DISTRIBUTIONS)}
_UNTYPED, _UNDOCUMENTED = Type("raw"), Option("")
_NAMES_KEPT = 4


class Frame(NamedTuple):
    """The scope of an expression. Errors in the standard library are shown at the call, `site`."""

    module: Module
    locals: Mapping[str, Value | None] = {}  # None stands for one that had an error
    site: Place | None = None


class Evaluator(Converter):
    def __init__(
        self,
        loader: Loader,
        root: Module,
        vocabulary: Vocabulary,
        overrides: Mapping[str, syntax.Expr],
    ) -> None:
        super().__init__(loader, root, vocabulary)
        self.overrides = overrides
        self._constants: dict[tuple[Module, str], Value | None] = {}
        self._calling: list[syntax.Definition] = []
        self._frame = Frame(root)

    def evaluate(self, node: syntax.Expr, frame: Frame) -> Value:
        place = frame.site or node.place
        self.enter(place)
        try:
            if isinstance(node, syntax.Constant):
                return Value(node.value, place)
            if isinstance(node, syntax.Name):
                return self._name(node.text, frame, place)
            if isinstance(node, syntax.Call):
                return self._call(node, frame, place)
            if isinstance(node, syntax.Chain):
                nodes = [node.first, *(operand for _, operand in node.rest)]
                result, *operands = each(lambda each: self.evaluate(each, frame), nodes)
                self._frame = frame
                for (sign, _), operand in zip(node.rest, operands, strict=True):
                    result = operate(sign, result, operand, place, self)
                return result
            if isinstance(node, syntax.Items):
                return Value(each(lambda item: self.evaluate(item, frame), node.items), place)
            return self._sample(node, frame, place)
        finally:
            self.leave()

    def settings(self, body: Sequence[syntax.Statement], block: str, frame: Frame) -> list[Given]:
        """The `name = value` lines of a block. Any other statement is an error."""
        given = []
        for statement in body:
            if not isinstance(statement, syntax.Setting):
                misplaced(statement, block, self.problems)
                continue
            if statement.keyword == "~":
                self.problems.add("`~` draws a column of a `sample`", statement.place, "use `=`")
            value = attempt(self.evaluate, statement.value, frame)
            given.append(Given(statement.name.text, statement.place, value))
        return given

    def _name(self, text: str, frame: Frame, place: Place) -> Value:
        if text in frame.locals:
            value = frame.locals[text]
        elif text in frame.module.names:
            module, definition = frame.module.names[text]
            if isinstance(definition, syntax.Broken):
                raise Reported
            if any(parameter.default is None for parameter in definition.parameters):
                return Value(Word(text, frame.module, place), place)
            if definition.keyword == "param":
                value = self.param(module, definition)
            else:
                value = self._expand(module, definition, [], place)
        elif text in CONSTANTS:
            value = Value(CONSTANTS[text], place)
        else:
            return Value(Word(text, frame.module, place), place)
        if value is None:
            raise Reported
        return Value(value.data, value.place, (*value.names[:_NAMES_KEPT], text))

    def param(self, module: Module, definition: syntax.Definition) -> Value | None:
        key = module, definition.name.text
        if key not in self._constants:
            given = self.overrides.get(definition.name.text)
            frame = Frame(module if given is None else self.root)
            self._constants[key] = attempt(
                self._body, definition, given or definition.value, frame, definition.name.place
            )
        return self._constants[key]

    def _call(self, node: syntax.Call, frame: Frame, place: Place) -> Value:
        text, given = node.name.text, self._arguments(node, frame)
        module, definition = frame.module.names.get(text, (frame.module, None))
        if isinstance(definition, syntax.Broken):
            raise Reported
        # A def may wrap the built-in whose name it takes.
        wraps = text in self.vocabulary.named and any(definition is d for d in self._calling)
        if definition and definition.keyword == "def" and not wraps:
            return self._expand(module, definition, given, place)
        if text in _NUMERIC and not self._is_map(text, frame):
            self._frame = frame
            builtin = self.build(_NUMERIC[text], given, place)
            if isinstance(builtin, MathFunction):
                return apply(builtin, place, self.problems)
            is_text = isinstance(builtin, Choice) and isinstance(builtin.values[0], str)
            return Value(Varying(builtin, builtin.operands(), place, is_text), place)
        if (definition or text in frame.locals) and text not in self.vocabulary.named:
            hint = "to multiply, write `*`; to take arguments, define it with `def`"
            self.problems.fail(f"{quoted(text)} is a value, and cannot be called", place, hint)
        return Value(Word(text, frame.module, frame.site or node.name.place, given), place)

    def _is_map(self, text: str, frame: Frame) -> bool:
        """`grid` is a distribution, except in a circuit search, which has no samples."""
        if frame.module.is_library or len(self.vocabulary.named.get(text, ())) < 2:
            return False
        sections = (s for s in self.root.program.statements if isinstance(s, syntax.Section))
        is_map = any(each.family == "map" for each in self.vocabulary.named[text])
        return is_map and any(section.keyword == "search" for section in sections)

    def _arguments(self, node: syntax.Call, frame: Frame) -> list[Given]:
        return [
            Given(
                name and name.text,
                frame.site or (name or value).place,
                attempt(self.evaluate, value, frame),
            )
            for name, value in node.arguments
        ]

    def _expand(
        self, module: Module, definition: syntax.Definition, given: list[Given], place: Place
    ) -> Value:
        """Call a def."""
        options = [
            Slot(name.text, _UNTYPED, _UNDOCUMENTED, default or MISSING, True)
            for name, default in definition.parameters
        ]
        self.enter(place, len(options))
        try:
            bound, sound = self.bind(definition.name.text, options, given, place)
            if not sound:
                raise Reported
            frame = Frame(module, bound, place if module.is_library else None)
            for slot in options:
                if slot.name not in bound:
                    bound[slot.name] = self._body(definition, slot.default, frame, place)
            return self._body(definition, definition.value, frame, place)
        finally:
            self.leave()

    def _body(
        self, definition: syntax.Definition, node: syntax.Expr, frame: Frame, place: Place
    ) -> Value:
        for index, caller in enumerate(self._calling):
            if caller is definition:
                names = [each.name.text for each in (*self._calling[index:], definition)]
                message = f"{quoted(names[0])} is defined by itself: {' -> '.join(names)}"
                self.problems.fail(message, place, "the language has no recursion")
        self._calling.append(definition)
        try:
            return self.evaluate(node, frame)
        finally:
            self._calling.pop()

    def _sample(self, node: syntax.SampleBlock, frame: Frame, place: Place) -> Value:
        size = attempt(self.build, SampleSize, self._arguments(node.call, frame), place)
        self.spend(len(frame.locals), place)
        known = dict(frame.locals)
        inner = frame._replace(locals=known)
        columns: dict[str, Varying] = {}
        seen: set[str] = set()

        def add(statement: syntax.Statement) -> None:
            if not isinstance(statement, syntax.Setting):
                misplaced(statement, "sample", self.problems)
                if isinstance(statement, syntax.Broken):
                    known[statement.name] = None
                raise Reported
            name = statement.name.text
            if name in seen:
                self.problems.fail(f"{quoted(name)} is given twice", statement.place, "rename one")
            seen.add(name)
            try:
                columns[name] = self._column(statement, inner)
                known[name] = Value(columns[name], frame.site or statement.place)
            except Reported:
                known[name] = None
                raise

        each(add, node.body)
        if size is None:
            raise Reported
        sample = assemble(columns, size.rows, size.seed, place, self.problems)
        self.spend(len(sample.steps), place)
        return Value(sample, place)

    def _column(self, statement: syntax.Setting, frame: Frame) -> Varying:
        value = self.evaluate(statement.value, frame)
        data, self._frame = value.data, frame
        if statement.keyword == "~":
            if isinstance(data, Varying) and isinstance(data.operation, Distribution):
                return Varying(data.operation, data.operands, value.place, data.is_text)
            if isinstance(data, Word) and data.text not in frame.module.names:
                hint = suggest(data.text[:60], [each.name for each in DISTRIBUTIONS])
                if data.text in _NUMERIC:
                    hint = f"call it, as in `{data.text}(...)`"
                self.problems.fail(f"{describe(value)} is not a distribution", data.place, hint)
            hint = "for a column that is worked out, write `=` in place of `~`"
            self.problems.fail("`~` must be followed by a distribution", value.place, hint)
        if isinstance(data, Varying):
            return data
        if not isinstance(data, str):
            data = self.convert(value, QUANTITY, quoted(statement.name.text))
        return Varying(Choice((data,)), (), value.place, isinstance(data, str))

    def locals(self) -> Collection[str]:
        return self._frame.locals

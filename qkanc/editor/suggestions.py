"""Completions: what may be written at the cursor, each with its documentation."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from qkanc.base.builtin import Builtin
from qkanc.editor.context import Bracket, Context
from qkanc.language import reference, syntax
from qkanc.language.columns import KINDS
from qkanc.language.functions import CONSTANTS
from qkanc.language.modules import Module, libraries, library_source
from qkanc.language.notation import notation
from qkanc.language.signatures import Slot, Type, slots
from qkanc.language.stream import HOMES
from qkanc.language.syntax_errors import FORMS
from qkanc.language.tokens import NAME
from qkanc.language.vocabulary import Vocabulary

_COLUMN_LISTS = ("inputs", "outputs", "ignore", "edge")


class Suggestion(NamedTuple):
    """One completion. `kind` is the name of an LSP `CompletionItemKind`."""

    label: str
    kind: str
    usage: str = ""
    doc: str = ""


def of_builtin(builtin: type[Builtin]) -> Suggestion:
    doc = reference.explain_builtin(builtin)
    return Suggestion(builtin.name, "Function", reference.signature(builtin), doc)


def of_slot(slot: Slot) -> Suggestion:
    doc = f"{reference.sentence(slot.option.doc)} It takes {reference.accepted(slot)}."
    return Suggestion(slot.name, "Property", f"{slot.name} = ...", doc.strip())


def of_definitions(module: Module) -> Iterator[Suggestion]:
    for name, (home, definition) in module.names.items():
        if isinstance(definition, syntax.Definition):
            yield Suggestion(
                name,
                "Function" if definition.parameters else "Variable",
                f"{definition.keyword} {reference.heading(definition, home.lines)}",
                reference.comment_above(definition.place.line, home.lines),
            )


class Suggester:
    def __init__(self, vocabulary: Vocabulary, module: Module, columns: Sequence[str]) -> None:
        self.vocabulary = vocabulary
        self.module = module
        self.columns = columns

    def at(self, context: Context) -> Iterable[Suggestion]:
        block, call = context.block, context.call
        words = [token.text for token in block.tokens]
        if call:
            return self._in_call(call, context)
        if not words:
            return self._statements(block.owner)
        if block.setting in ("weight", "exposure"):
            return self._columns()
        if block.setting and (slot := self._settings(block.owner).get(block.setting)):
            is_set = block.owner == "data"
            return self._values(_family("data set") if is_set else slot.type, context)
        if words[1:] == ["~"]:
            return self._builtins(_family("distribution"))
        if words[0] == "import":
            return self._libraries("".join(words[1:]))
        if words[0] == "minimize":
            return self._values(Type("union", (_family("term"), Type("auto"))), context)
        if words[0] in _COLUMN_LISTS and context.brackets[-1] is block:
            if words[-1] == ":":
                return [Suggestion(kind, "TypeParameter") for kind in KINDS]
            return self._columns()
        if words[0] in ("param", "def") and block.owner == "":
            return self._values(Type("builtin"), context) if "=" in words else []
        return self._values(Type("float"), context)

    def _settings(self, block: str) -> dict[str, Slot]:
        builtin = self.vocabulary.blocks.get("layer" if block == "edge" else block)
        return slots(builtin) if builtin else {}

    def _statements(self, block: str) -> Iterator[Suggestion]:
        for keyword, home in HOMES.items():
            if home == block:
                builtin = self.vocabulary.blocks.get(keyword)
                doc = reference.explain_builtin(builtin) if builtin else reference.KEYWORDS[keyword]
                yield Suggestion(keyword, "Keyword", FORMS[keyword].replace("` or `", "\n"), doc)
        yield from map(of_slot, self._settings(block).values())

    def _in_call(self, call: Bracket, context: Context) -> Iterator[Suggestion]:
        _, definition = self.module.names.get(call.owner, (None, None))
        if isinstance(definition, syntax.Definition) and definition.keyword == "def":
            if not call.tokens:
                yield from (Suggestion(name.text, "Property") for name, _ in definition.parameters)
            yield from self._values(Type("float"), context)
            return
        for builtin in self.vocabulary.named.get(call.owner, ()):
            options = slots(builtin)
            if not call.tokens and builtin.family != "function":
                yield from map(of_slot, options.values())
            by_place = [slot for slot in options.values() if slot.positional][call.commas :]
            slot = options.get(call.setting) if call.setting else next(iter(by_place), None)
            if slot:
                yield from self._values(slot.type, context)

    def _values(self, wanted: Type, context: Context) -> Iterator[Suggestion]:
        for leaf in wanted.leaves():
            words = {"auto": ["auto"], "bool": ["true", "false"], "raw": ["largest"]}
            for word in words.get(leaf.form, leaf.words):
                yield Suggestion(str(word), "EnumMember")
            if leaf.form == "model":
                yield from (Suggestion(name, "Class") for name in self.module.models)
            elif leaf.form in ("int", "float", "complex"):
                yield from self._builtins(_family("function"))
                for name, value in CONSTANTS.items():
                    yield Suggestion(name, "Constant", f"{name} = {value}")
            else:
                yield from self._builtins(leaf)
        yield from (Suggestion(name, "Variable") for name in context.locals)
        yield from of_definitions(self.module)

    def _builtins(self, wanted: Type) -> Iterator[Suggestion]:
        for builtin in self.vocabulary.all:
            if builtin.family != "block" and wanted.admits(builtin):
                yield of_builtin(builtin)

    def _columns(self) -> Iterator[Suggestion]:
        for name in self.columns:
            yield Suggestion(name if NAME.fullmatch(name) else notation(name), "Field")

    def _libraries(self, written: str) -> Iterator[Suggestion]:
        for library in libraries():
            doc = reference.opening_comment(library_source(library))
            yield Suggestion(library.removeprefix(written), "Module", f"import {library}", doc)


def _family(name: str) -> Type:
    return Type("builtin", label=name)

"""One version of a file in an editor. Lines and columns count from 0, in characters."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from qkanc.base.builtin import Builtin
from qkanc.base.errors import Diagnostic, InputError
from qkanc.editor.context import context_after
from qkanc.editor.cost import declared_cost, resolved_cost
from qkanc.editor.study import Study
from qkanc.editor.suggestions import Suggester, Suggestion, of_builtin, of_definitions
from qkanc.language import check_text
from qkanc.language.modules import Loader
from qkanc.language.problems import Problems
from qkanc.language.spec import Spec
from qkanc.language.tokens import LINE_BREAK, NAME
from qkanc.language.vocabulary import Vocabulary

_WORD = re.compile(r"\w+")


class Document:
    """A checked version of a file, which answers requests for completion and hover.

    `columns` are the table's names as last read, so they outlast edits that break the file.
    """

    def __init__(
        self, text: str, path: Path, builtins: Sequence[type[Builtin]], columns: Sequence[str] = ()
    ) -> None:
        self.text, self.path, self.builtins, self.columns = text, path, builtins, columns
        self.lines = LINE_BREAK.split(text)
        self.study = Study()
        self.spec: Spec | None = None
        self._errors: tuple[Diagnostic, ...] = ()
        try:
            self.spec = check_text(
                text, file=str(path), folder=path.parent, builtins=builtins, allow_library=True
            )
        except InputError as error:
            self._errors = error.diagnostics

    @property
    def errors(self) -> tuple[Diagnostic, ...]:
        return self._errors + self.study.errors

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        return tuple(dict.fromkeys((self.spec.warnings if self.spec else ()) + self.study.warnings))

    def complete(self, line: int, column: int) -> list[Suggestion]:
        start, _ = self._word(line, column)
        try:
            context = context_after("\n".join([*self.lines[:line], self.lines[line][:start]]))
            found = self._suggester.at(context) if context else ()
            return list({(each.label, each.kind): each for each in found}.values())
        except InputError:  # the file is past a limit
            return []

    def layer_at(self, line: int, column: int) -> int | None:
        """The index of the layer whose heading is at this place."""
        layers = self.spec.model.layers if self.spec and self.spec.model else ()
        for index, layer in enumerate(layers):
            place = layer.place
            is_here = place.file == str(self.path) and place.line == line + 1
            if is_here and 0 <= column + 1 - place.column < place.length:
                return index
        return None

    def hover(self, line: int, column: int) -> str | None:
        """Markdown about what is at this place."""
        if (index := self.layer_at(line, column)) is not None and self.spec and self.spec.model:
            wiring = self.study.wiring
            return resolved_cost(wiring, index) if wiring else declared_cost(self.spec.model, index)
        start, end = self._word(line, column)
        word, after = self.lines[line][start:end], self.lines[line][end:].lstrip()
        if not NAME.fullmatch(word) or not (offered := self.complete(line, column)):
            return self._definition_at(word, line)
        is_setting = after.startswith("=")
        matches = [
            each
            for each in offered
            if each.label == word and (each.kind == "Property") == is_setting
        ]
        if not matches and after.startswith("("):
            matches = list(map(of_builtin, self._suggester.vocabulary.named.get(word, ())))
        return _markdown(matches[0]) if matches else None

    def _definition_at(self, word: str, line: int) -> str | None:
        """The documentation of a definition, asked for on its own name."""
        if not re.match(rf"\s*(param|def)\s+{word}\b", self.lines[line]):
            return None
        found = (each for each in of_definitions(self._suggester.module) if each.label == word)
        return next(map(_markdown, found), None)

    def _word(self, line: int, column: int) -> tuple[int, int]:
        spans = (match.span() for match in _WORD.finditer(self.lines[line]))
        return next((span for span in spans if span[0] <= column <= span[1]), (column, column))

    @cached_property
    def _suggester(self) -> Suggester:
        module = Loader(Problems()).load(self.text, str(self.path), self.path.parent)
        return Suggester(Vocabulary(self.builtins), module, self.study.columns or self.columns)


def _markdown(suggestion: Suggestion) -> str | None:
    usage = suggestion.usage and f"```qkan\n{suggestion.usage}\n```"
    return f"{usage}\n\n{suggestion.doc}".strip() or None

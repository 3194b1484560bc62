"""A file with its imports, and the names that each can see."""

import os
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path

from qkanc.base.errors import InputError, Place, suggest
from qkanc.base.files import PathLike
from qkanc.language import limits, syntax
from qkanc.language.parser import parse
from qkanc.language.problems import Problems, attempt, quoted
from qkanc.language.stream import HOMES
from qkanc.language.syntax import SET_NAMES
from qkanc.language.syntax_errors import FORMS
from qkanc.language.tokens import lines_of, too_large, too_many_tokens


@dataclass(eq=False)
class Module:
    """One file. `names` and `models` hold what it imports, shadowed by its own definitions."""

    file: str
    folder: Path
    text: str
    is_library: bool = False
    names: "dict[str, tuple[Module, syntax.Definition | syntax.Broken]]" = field(
        default_factory=dict
    )
    models: "dict[str, tuple[Module, syntax.Section]]" = field(default_factory=dict)
    complete: bool = True  # false after a failed import, when any name might have been defined

    @cached_property
    def program(self) -> syntax.Program:
        return parse(self.text, self.file)

    @cached_property
    def lines(self) -> list[str]:
        return lines_of(self.text)


def read_source(path: PathLike) -> str:
    """The text of a model file."""
    file = os.fspath(path)
    try:
        with open(file, "rb") as stream:
            content = stream.read(1 << 14)  # most files end here, and a large buffer costs time
            if len(content) == 1 << 14:
                content += stream.read(limits.FILE_BYTES)
        if len(content) > limits.FILE_BYTES:
            raise InputError(*too_large(file))
        return content.decode("utf-8-sig")
    except OSError as error:
        hint = "name a .qkan file; `qkanc init` writes one for a table"
        raise InputError(f"cannot read this file: {error.strerror}", Place(file), hint) from None
    except UnicodeDecodeError as error:
        place = Place(file, error.object.count(b"\n", 0, error.start) + 1)
        raise InputError("this file is not UTF-8 text", place, "save it as UTF-8") from None


@cache
def library_folder() -> Path:
    return Path(import_module("qkanc.stdlib").__path__[0])


def libraries() -> list[str]:
    """The names that `import` takes without quotes."""
    return sorted(f"std.{path.stem}" for path in library_folder().glob("*.qkan"))


def library_source(library: str) -> str:
    return read_source(library_folder() / f"{library.removeprefix('std.')}.qkan")


def library_defining(name: str) -> str | None:
    for library in libraries():
        for statement in parse(library_source(library), library).statements:
            if isinstance(statement, syntax.Definition) and statement.name.text == name:
                return library
    return None


def misplaced(statement: syntax.Statement, block: str, problems: Problems) -> None:
    """Report a statement that has no meaning in the block that holds it."""
    if isinstance(statement, syntax.Broken):
        return
    here = f"in a `{block}` block" if block else "at the top of a file"
    if isinstance(statement, syntax.Setting):
        name = statement.name.text
        hint = f"to name a value, write `param {name[:60]} = ...` at the top of the file"
        if home := _SETTING_HOMES.get(name):
            hint = f"move it into a `{home}` block"
        elif name in HOMES:
            hint = f"it is written like `{FORMS[name]}`"
        problems.add(f"{quoted(name)} cannot be set {here}", statement.place, hint)
    else:
        home = HOMES[statement.keyword]
        hint = f"move it into a `{home}` block" if home else "move it out of the block"
        problems.add(f"`{statement.keyword}` cannot stand {here}", statement.place, hint)


_SETTING_HOMES = {
    **dict.fromkeys([*SET_NAMES, "weight", "exposure"], "data"),
    **dict.fromkeys(["budget", "positive", "threshold"], "model"),
    **dict.fromkeys(["curve", "encoding", "scale", "shape"], "layer"),
    **dict.fromkeys(["solver", "strategy", "penalty", "seed"], "solve"),
}


class Loader:
    """Loads a file and its imports: relative to the first file, or only from `stored` if given."""

    def __init__(self, problems: Problems, stored: Mapping[str, str] | None = None) -> None:
        self.problems = problems
        self.stored = stored
        self.sources: dict[str, str] = {}  # by path from the first file's folder
        self.read: dict[str, str] = {}  # what came from the disk, libraries included
        self.modules: dict[str, Module] = {}
        self._loading: list[str] = []
        self._tokens = 0

    def load(self, text: str, file: str, folder: Path) -> Module:
        self._folder = folder
        key = os.path.basename(file)
        self.sources[key] = text
        return self._module(key, Module(file, folder, text))

    def _module(self, key: str, module: Module) -> Module:
        self._tokens += module.program.size
        if self._tokens > limits.TOKENS:
            self.problems.stop(*too_many_tokens(module.file))
        self.problems.extend(module.program.errors)
        self.modules[key] = module
        self._loading.append(key)
        imports = [each for each in module.program.statements if self._declare(module, each)]
        own = {*module.names}, {*module.models}
        for statement in imports:
            assert isinstance(statement, syntax.Import)
            if imported := attempt(self._import, key, statement):
                self._merge(module.names, imported.names, own[0], statement)
                self._merge(module.models, imported.models, own[1], statement)
            module.complete &= bool(imported and imported.complete)
        self._loading.pop()
        return module

    def _declare(self, module: Module, statement: syntax.Statement) -> bool:
        """Record what a statement defines. Return true for an import, which is loaded later."""
        if isinstance(statement, syntax.Definition):
            self._define(module.names, statement.name, module, statement)
        elif isinstance(statement, syntax.Section) and statement.name:
            self._define(module.models, statement.name, module, statement)
        elif isinstance(statement, syntax.Broken):
            if statement.keyword in ("param", "def") and statement.name:
                module.names.setdefault(statement.name, (module, statement))
                statement = statement._replace(words=statement.words - {statement.keyword})
            defining = ("import", "param", "def", "model")
            module.complete &= not any(syntax.may_hide([statement], word) for word in defining)
        elif isinstance(statement, syntax.Import):
            return True
        elif HOMES.get(statement.keyword) != "":
            misplaced(statement, "", self.problems)
        elif len(self._loading) > 1:
            hint = "an imported file holds only `import`, `param`, `def` and named models"
            self.problems.add(f"`{statement.keyword}` cannot be imported", statement.place, hint)
        return False

    def _define(self, table: dict, name: syntax.Name, module: Module, statement: object) -> None:
        if name.text in table:
            hint = f"the first is on line {table[name.text][1].place.line}; rename or remove one"
            self.problems.add(f"{quoted(name.text)} is defined twice", name.place, hint)
        else:
            table[name.text] = module, statement

    def _merge(self, table: dict, imported: dict, own: set[str], at: syntax.Import) -> None:
        for name, entry in imported.items():
            if name not in own and table.setdefault(name, entry)[0] is not entry[0]:
                message = f"{quoted(name)} is in both {table[name][0].file} and {entry[0].file}"
                self.problems.add(message, at.place, "rename one of them")

    def _import(self, importer: str, statement: syntax.Import) -> Module:
        target, place = statement.target, statement.place
        if statement.is_library:
            key = f"<{target}>"
        else:
            key = posixpath.normpath(posixpath.join(posixpath.dirname(importer), target))
        if key in self._loading:
            circle = " -> ".join([*self._loading[self._loading.index(key) :], key])
            hint = "move what they share into a file of its own"
            self.problems.fail(f"these files import each other: {circle}", place, hint)
        if key in self.modules:
            return self.modules[key]
        if len(self.modules) >= limits.FILES:
            self.problems.stop(f"the imports pass the limit of {limits.FILES} files", place)
        if statement.is_library:
            text = self._library(statement)
            return self._module(key, Module(target, self._folder, text, is_library=True))
        path = self._folder / key
        text = self.sources[key] = self._file(key, path, statement)
        return self._module(key, Module(str(path), path.parent, text))

    def _library(self, statement: syntax.Import) -> str:
        package, _, name = statement.target.partition(".")
        path = f"{library_folder()}/{name}.qkan"
        if package != "std" or not os.path.isfile(path):
            hint = suggest(statement.target, libraries())
            if package != "std" and not hint.startswith("did"):
                hint = f'a file of your own goes in quotes, as in `import "{package[:60]}.qkan"`'
            message = f"there is no library {quoted(statement.target)}"
            self.problems.fail(message, statement.place, hint)
        return self.read.setdefault(path, read_source(path))

    def _file(self, key: str, path: Path, statement: syntax.Import) -> str:
        if self.stored is not None and key in self.stored:
            return self.stored[key]
        if self.stored is not None or not os.path.isfile(path):
            hint = "the path starts from the folder of the file that imports it"
            self.problems.fail(
                f"there is no file {quoted(statement.target)}", statement.place, hint
            )
        try:
            return self.read.setdefault(str(path), read_source(path))
        except InputError as error:
            (cause,) = error.diagnostics
            message = f"cannot import {quoted(statement.target)}: {cause.message}"
            self.problems.fail(message, statement.place, cause.hint)

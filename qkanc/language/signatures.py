"""A built-in's options and their types, found by reflection, and how messages name them."""

import inspect
from dataclasses import MISSING, dataclass, fields
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

from qkanc.base.builtin import Builtin, Option
from qkanc.base.errors import Located
from qkanc.language.spec import ModelSpec
from qkanc.language.values import Value, Varying


@dataclass(frozen=True)
class Type:
    """A parsed type annotation. `form` says which of the other fields matter."""

    form: str
    parts: "tuple[Type, ...]" = ()
    words: tuple[Any, ...] = ()
    base: type[Builtin] = Builtin
    label: str = ""  # the family of a built-in, or what a raw value should be

    def admits(self, builtin: type[Builtin]) -> bool:
        if self.form == "builtin":
            return issubclass(builtin, self.base) and self.label in ("", builtin.family)
        return self.form in ("union", "located") and any(p.admits(builtin) for p in self.parts)

    def leaves(self) -> "list[Type]":
        """The types with no parts that this one is made of."""
        return [leaf for part in self.parts for leaf in part.leaves()] if self.parts else [self]

    def __str__(self) -> str:
        return _either(self._choices())

    def _choices(self, plural: bool = False) -> list[str]:
        if self.form in ("union", "located"):
            return [choice for part in self.parts for choice in part._choices(plural)]
        if self.form == "words":
            return [f"`{word}`" for word in self.words]
        if self.form in ("list", "tuple"):
            count = f"{len(self.parts)} " if self.form == "tuple" else ""
            items = [choice for part in self.parts for choice in part._choices(True)]
            return [f"{'lists' if plural else 'a list'} of {count}{_either(items)}"]
        if self.form == "builtin" and "name" in vars(self.base):
            return [f"`{self.base.name}(...)`"]
        if self.form == "builtin":
            family = self.label or getattr(self.base, "family", "built-in")
            return [f"{family}s" if plural else article(family)]
        return [self.label or _PLAIN_NAMES[self.form][-1 if plural else 0]]


class Slot(NamedTuple):
    """One option of a built-in."""

    name: str
    type: Type
    option: Option
    default: Any
    positional: bool

    @property
    def required(self) -> bool:
        return self.default is MISSING


_FORMS: dict[type, str] = {kind: kind.__name__ for kind in (int, float, complex, bool, str)}
_FORMS |= {Path: "path", NoneType: "auto", ModelSpec: "model", Varying: "varying", Value: "raw"}
_PLAIN_NAMES = {
    "int": ("a whole number", "whole numbers"),
    "float": ("a number", "numbers"),
    "complex": ("a number", "numbers"),
    "bool": ("`true` or `false`",),
    "str": ("text in quotes", "texts"),
    "path": ("a path in quotes", "paths"),
    "auto": ("`auto`",),
    "model": ("the name of a `model` block",),
    "varying": ("a column of numbers",),
}


def article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def _either(choices: list[str]) -> str:
    *others, last = dict.fromkeys(choices)
    comma = "," if others and " or " in others[-1] else ""
    return f"{', '.join(others)}{comma} or {last}" if others else last


def type_of(annotation: Any) -> Type:
    """Read an annotation. `Annotated[Builtin, "solver"]` is any built-in of that family."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return Type("builtin" if arguments[0] is Builtin else "raw", label=arguments[1])
    if origin in (Union, UnionType):
        return Type("union", tuple(map(type_of, arguments)))
    if origin is Literal:
        return Type("words", words=arguments)
    if origin is Located:
        return Type("located", (type_of(arguments[0]),))
    if origin is tuple:
        if arguments[-1] is ...:
            return Type("list", (type_of(arguments[0]),))
        return Type("tuple", tuple(map(type_of, arguments)))
    if annotation in _FORMS:
        return Type(_FORMS[annotation])
    if isinstance(annotation, type) and issubclass(annotation, Builtin):
        return Type("builtin", base=annotation)
    raise TypeError(f"a built-in's option cannot have the type {annotation}")


def slots(builtin: type[Builtin]) -> dict[str, Slot]:
    """The options of a built-in, in the order in which a call gives them."""
    return _slots(cast(Any, builtin))


@cache
def _slots(builtin: Any) -> dict[str, Slot]:
    hints = get_type_hints(builtin, localns={"ModelSpec": ModelSpec}, include_extras=True)
    return {
        entry.name: Slot(
            entry.name,
            type_of(hints[entry.name]),
            entry.metadata.get("option", Option("")),
            entry.default if entry.default_factory is MISSING else entry.default_factory(),
            not entry.kw_only,
        )
        for entry in sorted(fields(builtin), key=lambda entry: bool(entry.kw_only))
        if entry.init
    }


def summary(builtin: type[Builtin]) -> str:
    """A built-in's docstring."""
    return inspect.cleandoc(builtin.__doc__ or "")

"""Built-ins of the language: frozen dataclasses whose fields are their options.

The checker, hover, `--help` and the manual all read these classes, so a curve, an encoding or a
solver is declared once. An option's annotation says what the source may give for it:

    int, float, complex, bool, str    a constant
    Path                              a string, taken relative to the model file
    Literal["a", "b"]                 one of these bare words
    tuple[T, ...], tuple[T, U]        a list in square brackets
    T | None                          T, or `auto` for None
    a subclass of Builtin             a call of any built-in derived from it
    ModelSpec                         the name of a `model` block
    Located[T]                        T, with its place in the source

A rule that spans options raises InputError in `__post_init__`, and the checker adds the place.
"""

import json
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar

from qkanc.base.errors import Located


@dataclass(frozen=True)
class Option:
    """An option's documentation, its limits, and how it may be written."""

    doc: str
    low: float | None = None
    high: float | None = None
    variadic: bool = False  # takes all positional arguments: mlp(30, 30)
    summed: bool = False  # a tuple written with plus signs: bitflip(0.1) + depolarizing(0.01)


def option(default: Any = MISSING, *, by_name: bool = False, **details: Any) -> Any:
    """Declare a field of a built-in. One `by_name` has no position. The rest are `Option`'s."""
    return field(default=default, kw_only=by_name, metadata={"option": Option(**details)})


@dataclass(frozen=True)
class Builtin:
    """Something a model file can call. The subclass's docstring is its documentation."""

    name: ClassVar[str]
    family: ClassVar[str]

    def __str__(self) -> str:
        """The call in the language's own notation, without the options left at their defaults."""
        arguments = [
            _notation(value) if index == 0 else f"{entry.name} = {_notation(value)}"
            for index, entry in enumerate(fields(self))
            if (value := getattr(self, entry.name)) != entry.default
        ]
        return f"{self.name}({', '.join(arguments)})" if arguments else self.name


def _notation(value: object) -> str:
    if isinstance(value, Located):
        return _notation(value.value)
    if isinstance(value, tuple):
        return f"[{', '.join(map(_notation, value))}]"
    if isinstance(value, bool | Path) or (isinstance(value, str) and not value.isidentifier()):
        return json.dumps(value, default=str)
    return "auto" if value is None else str(value)
